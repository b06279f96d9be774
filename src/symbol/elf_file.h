/*
 * An open ELF file. It is read and never mapped: a mapped file that is cut short raises SIGBUS,
 * and every page touched would count as ours.
 */
#pragma once

#include <gelf.h>

#include "base/vec.h"

#define ELF_SECTION_LIMIT ((uint64_t)1 << 30)

struct elf_file {
    Elf *elf; /* NULL when closed */
    int fd;
    void *memory;
};

struct build_id {
    unsigned char bytes[64];
    size_t size; /* 0 for none */
};

/* An executable part of the file, and the address that the linker gave it. */
struct segment {
    uint64_t offset;
    uint64_t size;
    uint64_t address;
};

typedef VEC(struct segment) segment_list;

/* Once, before any thread opens a file. */
void elf_file_prepare(void);

/* Both own their argument from then on, also when they fail. `fd` may be negative. */
bool elf_file_open(struct elf_file *file, int fd);
bool elf_file_open_memory(struct elf_file *file, void *memory, size_t size);
/* Gives up the descriptor; only what has been read stays readable. */
void elf_file_detach(struct elf_file *file);
void elf_file_close(struct elf_file *file);

/* The next section after `after` (NULL for the first) that has content, with its name. */
Elf_Scn *elf_file_next_section(const struct elf_file *file, Elf_Scn *after, GElf_Shdr *header,
                               const char **name);
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name);
Elf_Scn *elf_file_section_of_type(const struct elf_file *file, uint32_t type);
/* NULL for no section, and for one that is empty, damaged or beyond the limit. */
Elf_Data *elf_file_data(Elf_Scn *section);

unsigned elf_file_machine(const struct elf_file *file);
struct build_id elf_file_build_id(const struct elf_file *file);
void elf_file_segments(const struct elf_file *file, segment_list *segments);
bool segments_find_address(const segment_list *segments, uint64_t offset, uint64_t *address);
