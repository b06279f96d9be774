#include "collect/bpf/relocations.h"

#include <bpf/btf.h>
#include <elf.h>
#include <string.h>

/* The section .BTF.ext, as the kernel's Documentation/bpf/btf.rst describes it. */
struct ext_header {
    __u16 magic;
    __u8 version, flags;
    __u32 header_size;
    struct {
        __u32 offset, size;
    } functions, lines, relocations;
};

/* The relocations are the size of a record, and then one of these for each section of code. */
struct ext_section {
    __u32 name;
    __u32 count; /* of the records that follow */
};

struct ext_relocation {
    __u32 instruction, type; /* more follows */
};

/* The image is our own, so it has that section. */
static Elf64_Shdr find_section(const char *image, const char *name)
{
    const Elf64_Ehdr *file = (const void *)image;
    const Elf64_Shdr *section = (const void *)(image + file->e_shoff);
    const char *names = image + section[file->e_shstrndx].sh_offset;
    while (strcmp(names + section->sh_name, name) != 0)
        section++;
    return *section;
}

/* See probes/kernel_types.h. */
static bool is_for_probes(const struct btf *types, const char *record)
{
    struct ext_relocation relocation;
    memcpy(&relocation, record, sizeof relocation);
    return strstr(btf__name_by_offset(types, btf__type_by_id(types, relocation.type)->name_off),
                  "___probe");
}

/* Moves those that stay to the front, and returns their size. Nothing here is aligned. */
static __u32 filter(const struct btf *types, char *start, __u32 size)
{
    __u32 record_size;
    memcpy(&record_size, start, sizeof record_size);
    char *kept_end = start + sizeof record_size;
    for (const char *at = kept_end; at < start + size;) {
        struct ext_section section;
        memcpy(&section, at, sizeof section);
        at += sizeof section;
        char *to = kept_end + sizeof section;
        struct ext_section kept = {section.name, 0};
        for (__u32 i = 0; i < section.count; i++, at += record_size)
            if (!is_for_probes(types, at))
                memmove(to + (size_t)kept.count++ * record_size, at, record_size);
        if (kept.count) { /* libbpf refuses an empty section */
            memcpy(kept_end, &kept, sizeof kept);
            kept_end = to + (size_t)kept.count * record_size;
        }
    }
    return (__u32)(kept_end - start);
}

void relocations_drop_probes(char *image)
{
    Elf64_Shdr of_types = find_section(image, ".BTF");
    struct btf *types = btf__new(image + of_types.sh_offset, (__u32)of_types.sh_size);
    if (!types)
        return;
    char *ext = image + find_section(image, ".BTF.ext").sh_offset;
    struct ext_header header;
    memcpy(&header, ext, sizeof header);
    header.relocations.size = filter(types, ext + header.header_size + header.relocations.offset,
                                     header.relocations.size);
    memcpy(ext, &header, sizeof header);
    btf__free(types);
}
