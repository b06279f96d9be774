#include "symbol/cfi.h"

#include <string.h>

#include "base/map.h"
#include "base/mem.h"
#include "symbol/elf_file.h"
#include "symbol/expression.h"

/* A sample's stack cannot be kept, so the event loop waits for the rules; these bound the pause. */
#define EH_FRAME_LIMIT ((uint64_t)64 << 20)
#define DEBUG_DATA_LIMIT ((uint64_t)8 << 20)

enum {
    CACHED_FRAME_LIMIT = 2048,
    CACHED_FRAME_BYTES = 512, /* roughly */
};

struct cfi {
    struct elf_file file;
    segment_list segments;
    Dwarf_CFI *eh_frame;
    Dwarf *dwarf; /* only for .debug_frame */
    Dwarf_CFI *debug_frame;
    struct map frames; /* from an address to its rules, or to NULL */
    size_t section_bytes;
};

static uint64_t size_of_sections(const struct elf_file *file, const char *prefix)
{
    uint64_t size = 0;
    GElf_Shdr header;
    GElf_Chdr packed;
    const char *name;
    for (Elf_Scn *at = NULL; (at = elf_file_next_section(file, at, &header, &name));) {
        if (strncmp(name, prefix, strlen(prefix)) != 0)
            continue;
        bool small_and_packed = (header.sh_flags & SHF_COMPRESSED) &&
                                header.sh_size < DEBUG_DATA_LIMIT && gelf_getchdr(at, &packed);
        size = u64_sum(size, small_and_packed ? packed.ch_size : header.sh_size);
    }
    return size;
}

struct cfi *cfi_create(int fd)
{
    struct cfi *cfi = mem_zeroed(1, sizeof *cfi);
    if (!elf_file_open(&cfi->file, fd))
        return cfi;
    elf_file_segments(&cfi->file, &cfi->segments);
    uint64_t size = size_of_sections(&cfi->file, ".eh_frame");
    if (size <= EH_FRAME_LIMIT && (cfi->eh_frame = dwarf_getcfi_elf(cfi->file.elf)))
        cfi->section_bytes += size;
    if (elf_file_section(&cfi->file, ".debug_frame") &&
        (size = size_of_sections(&cfi->file, ".debug_")) <= DEBUG_DATA_LIMIT &&
        (cfi->dwarf = dwarf_begin_elf(cfi->file.elf, DWARF_C_READ, NULL))) {
        cfi->debug_frame = dwarf_getcfi(cfi->dwarf);
        cfi->section_bytes += size;
    }
    elf_file_detach(&cfi->file);
    return cfi;
}

static void forget_frames(struct cfi *cfi)
{
    MAP_FOREACH (entry, &cfi->frames)
        free(entry->pointer);
    map_free(&cfi->frames);
}

void cfi_destroy(struct cfi *cfi)
{
    if (!cfi)
        return;
    forget_frames(cfi);
    dwarf_cfi_end(cfi->eh_frame);
    dwarf_end(cfi->dwarf);
    elf_file_close(&cfi->file);
    vec_free(&cfi->segments);
    free(cfi);
}

size_t cfi_bytes(const struct cfi *cfi)
{
    return cfi ? sizeof *cfi + cfi->section_bytes + cfi->frames.count * CACHED_FRAME_BYTES : 0;
}

static Dwarf_Frame *frame_at(struct cfi *cfi, uint64_t address)
{
    const struct map_entry *known = map_find(&cfi->frames, address);
    if (known)
        return known->pointer;
    if (cfi->frames.count >= CACHED_FRAME_LIMIT)
        forget_frames(cfi);
    Dwarf_Frame *frame;
    if (dwarf_cfi_addrframe(cfi->eh_frame, address, &frame) != 0 &&
        dwarf_cfi_addrframe(cfi->debug_frame, address, &frame) != 0)
        frame = NULL;
    map_insert(&cfi->frames, address, NULL)->pointer = frame;
    return frame;
}

/* The caller's value of a register. False if it is lost. */
static bool recover(Dwarf_Frame *frame, int number, bool is_return_address,
                    const struct machine *callee, uint64_t frame_address, uint64_t *value)
{
    Dwarf_Op room[3], *operations;
    size_t count;
    if (dwarf_frame_register(frame, number, room, &operations, &count) != 0)
        return false;
    if (count)
        return expression_load(operations, count, callee, frame_address, value);
    /* libdw's defaults call some preserved registers undefined, so only this one is believed. */
    bool undefined = operations != NULL;
    return !(undefined && is_return_address) && machine_get(callee, (uint64_t)number, value);
}

static bool ends_the_stack(Dwarf_Frame *frame, int return_register)
{
    Dwarf_Op room[3], *operations;
    size_t count;
    return dwarf_frame_register(frame, return_register, room, &operations, &count) == 0 && !count &&
           operations;
}

enum cfi_step cfi_step(struct cfi *cfi, uint64_t offset, struct machine *machine)
{
    uint64_t address, frame_address;
    Dwarf_Frame *frame =
        segments_find_address(&cfi->segments, offset, &address) ? frame_at(cfi, address) : NULL;
    if (!frame)
        return CFI_NO_RULE;
    bool signal_frame;
    int return_register = dwarf_frame_info(frame, NULL, NULL, &signal_frame);
    Dwarf_Op *operations;
    size_t count;
    if (return_register < 0 || return_register >= MACHINE_REGISTERS ||
        dwarf_frame_cfa(frame, &operations, &count) != 0 ||
        !expression_evaluate(operations, count, machine, 0, &frame_address))
        return CFI_BROKEN;

    struct machine caller = *machine;
    caller.known = 0;
    uint64_t wanted =
        signal_frame ? UINT64_MAX : MACHINE_PRESERVED | UINT64_C(1) << return_register;
    for (int number = 0; number < MACHINE_REGISTERS; number++) {
        uint64_t value;
        if ((wanted >> number & 1) &&
            recover(frame, number, number == return_register, machine, frame_address, &value))
            machine_set(&caller, number, value);
    }
    if (!signal_frame)
        machine_set(&caller, MACHINE_SP, frame_address);
    if (!machine_get(&caller, (uint64_t)return_register, &caller.pc))
        return ends_the_stack(frame, return_register)                       ? CFI_OUTERMOST
               : frame_address - machine->stack_start > machine->stack_size ? CFI_BEYOND_COPY
                                                                            : CFI_BROKEN;
    *machine = caller;
    return signal_frame ? CFI_INTERRUPTED : CFI_CALLER;
}
