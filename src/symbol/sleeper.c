/* Stacks that come from /proc, of tasks that are asleep, and belong to no frame's profile. */
#include "symbol/state.h"
#include "symbol/symbols.h"

size_t symbols_unwind_sleeper(struct symbols *symbols, pid_t pid,
                              const struct sleeper_snapshot *snapshot, uint64_t *addresses,
                              size_t limit, enum stack_cut *cut)
{
    struct processes *processes = &symbols->processes;
    struct mapped_process *process = processes_get(processes, pid);
    processes_take_maps(processes, process, snapshot->maps);
    uint64_t registers[64] = {0};
    symbols_fill_registers(snapshot, registers);
    struct user_snapshot sampled = {snapshot->narrow ? PERF_SAMPLE_REGS_ABI_32
                                                     : PERF_SAMPLE_REGS_ABI_64,
                                    registers, snapshot->stack, snapshot->stack_size};
    size_t count = symbols_unwind(symbols, pid, &sampled, addresses, limit, cut);
    for (size_t i = 0; i < count && snapshot->may_wait; i++)
        if (processes_locate(processes, process, addresses[i] - (i > 0)).object->awaits_cfi)
            return 0;
    addresses[0] = snapshot->pc;
    return count ? count : 1;
}

uint32_t symbols_add_kernel_name(struct profile *profile, const char *name)
{
    struct profile_object kernel = {
        .id = KERNEL_OBJECT_ID, .name = KERNEL_OBJECT_NAME, .kernel = true};
    return profile_add_named_site(profile, profile_add_object(profile, &kernel),
                                  PROFILE_OFFSET_POOLED, name);
}

/* With a serial of its own it would take the late names that are due to the next frame. */
bool symbols_name_apart(struct symbols *symbols, struct profile *profile)
{
    if (!profile->naming_serial)
        profile->naming_serial =
            symbols->objects.naming_serial ? symbols->objects.naming_serial : 1;
    return symbols_name_sites(symbols, profile);
}

void symbols_collect(struct symbols *symbols)
{
    worker_collect(symbols->objects.worker);
}
