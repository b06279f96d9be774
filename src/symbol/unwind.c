/* Walks a copied user stack: by call frame information, and by frame pointers where it has none. */
#include "symbol/cfi.h"
#include "symbol/loader.h"
#include "symbol/state.h"
#include "symbol/symbols.h"

#define LINK_REGISTER 30 /* only arm64 has one */

/* For each register of the mask, in perf's order, its DWARF number. */
#if defined(__x86_64__)
#define SAMPLED_MASK UINT64_C(0xff01ff)
#define SAMPLED_PC 8
static const int8_t dwarf_numbers[] = {0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15};
#elif defined(__aarch64__)
#define SAMPLED_MASK UINT64_C(0x1ffffffff)
#define SAMPLED_PC 32
static const int8_t dwarf_numbers[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                       11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                       22, 23, 24, 25, 26, 27, 28, 29, 30, 31};
#else
#define SAMPLED_MASK 0
#define SAMPLED_PC 0
static const int8_t dwarf_numbers[] = {0};
#endif

uint64_t symbols_register_mask(void)
{
    return SAMPLED_MASK;
}

void symbols_fill_registers(const struct sleeper_snapshot *snapshot, uint64_t *registers)
{
    for (size_t i = 0; i < ARRAY_COUNT(dwarf_numbers); i++)
        registers[i] = dwarf_numbers[i] == MACHINE_SP      ? snapshot->stack_pointer
                       : dwarf_numbers[i] == MACHINE_FP    ? snapshot->frame_pointer
                       : dwarf_numbers[i] == LINK_REGISTER ? snapshot->return_address
                                                           : 0;
    registers[SAMPLED_PC] = snapshot->pc;
}

/* Further up the stack than this, a would-be frame pointer is just a number. */
#define FRAME_SIZE_LIMIT ((uint64_t)8 << 20)

static enum cfi_step step_by_frame_pointer(struct machine *machine)
{
    uint64_t frame, stack, caller_frame;
    if (!machine_get(machine, MACHINE_FP, &frame) || !machine_get(machine, MACHINE_SP, &stack) ||
        frame - stack > FRAME_SIZE_LIMIT)
        return CFI_NO_RULE;
    if (!machine_read(machine, frame, &caller_frame) ||
        !machine_read(machine, frame + 8, &machine->pc))
        return CFI_BEYOND_COPY;
    machine->known = 0;
    machine_set(machine, MACHINE_FP, caller_frame);
    machine_set(machine, MACHINE_SP, frame + 16);
    return CFI_CALLER;
}

/*
 * The stub that Python puts before each function under -X perf has no rules, and on x86-64 before
 * 3.14 no frame pointer. It only keeps 16 bytes of stack around a call of the interpreter.
 */
static enum cfi_step step_over_python_stub(struct machine *machine)
{
    uint64_t stack = machine->registers[MACHINE_SP], frame, saved_frame;
    if (!machine_read(machine, stack, &saved_frame) ||
        !machine_read(machine, stack + 8, &machine->pc))
        return CFI_BEYOND_COPY;
    if (machine_get(machine, MACHINE_FP, &frame) && frame == stack)
        machine_set(machine, MACHINE_FP, saved_frame);
    machine_set(machine, MACHINE_SP, stack + 16);
    return CFI_CALLER;
}

static bool is_python(const struct object *object)
{
    return object && (strncmp(object->name, "python", strlen("python")) == 0 ||
                      strncmp(object->name, "libpython3", strlen("libpython3")) == 0);
}

/* `callee` is NULL for the innermost frame. */
static enum cfi_step step(struct objects *objects, const struct location *location,
                          const struct object *callee, struct machine *machine)
{
    struct object *object = location->object;
    if (object->kind == OBJECT_JIT && is_python(callee))
        return step_over_python_stub(machine);
    struct cfi *cfi = object->kind == OBJECT_BINARY || object->kind == OBJECT_VDSO
                          ? loader_unwind_rules(objects, object)
                          : NULL;
    enum cfi_step result = cfi ? cfi_step(cfi, location->offset, machine) : CFI_NO_RULE;
    return result == CFI_NO_RULE ? step_by_frame_pointer(machine) : result;
}

size_t symbols_unwind(struct symbols *symbols, pid_t pid, const struct user_snapshot *snapshot,
                      uint64_t *addresses, size_t limit, enum stack_cut *cut)
{
    *cut = limit ? STACK_WHOLE : STACK_CUT_OWN_LIMIT;
    if (!SAMPLED_MASK || limit == 0 || snapshot->abi == PERF_SAMPLE_REGS_ABI_NONE)
        return 0;
    struct machine machine = {.pc = snapshot->registers[SAMPLED_PC],
                              .stack = snapshot->stack,
                              .stack_size = snapshot->stack_size};
    for (size_t i = 0; i < ARRAY_COUNT(dwarf_numbers); i++)
        machine_set(&machine, dwarf_numbers[i], snapshot->registers[i]);
    machine.stack_start = machine.registers[MACHINE_SP];

    struct mapped_process *process = processes_get(&symbols->processes, pid);
    struct location location = processes_locate(&symbols->processes, process, machine.pc);
    size_t count = 0;
    addresses[count++] = machine.pc;
    *cut = snapshot->abi == PERF_SAMPLE_REGS_ABI_64 ? STACK_CUT_UNWIND_RULE : STACK_CUT_32_BIT;
    for (const struct object *callee = NULL; snapshot->abi == PERF_SAMPLE_REGS_ABI_64;) {
        uint64_t stack_before = machine.registers[MACHINE_SP];
        enum cfi_step result = step(&symbols->objects, &location, callee, &machine);
        if (result == CFI_OUTERMOST || result == CFI_BEYOND_COPY)
            *cut = result == CFI_OUTERMOST ? STACK_WHOLE : STACK_CUT_COPY;
        /* Only the innermost function may be without a frame of its own. */
        if ((result != CFI_CALLER && result != CFI_INTERRUPTED) ||
            machine.registers[MACHINE_SP] < stack_before + (count > 1))
            break;
        /* A return address is just past its call. An interrupted pc is made to look like one. */
        uint64_t address = (machine.pc & MACHINE_ADDRESS_MASK) + (result == CFI_INTERRUPTED);
        callee = location.object;
        location = processes_locate(&symbols->processes, process, address - 1);
        if (!location.origin)
            break;
        if (count == limit) {
            *cut = STACK_CUT_OWN_LIMIT;
            break;
        }
        addresses[count++] = address;
    }
    return count;
}
