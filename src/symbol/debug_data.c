#include "symbol/debug_data.h"

#include <elfutils/libdwelf.h>
#include <endian.h>
#include <string.h>
#include <unistd.h>

static bool is_needed(const char *name, enum debug_purpose purpose)
{
    static const char *const always[] = {"info",     "abbrev", "str",    "str_offsets",
                                         "line_str", "addr",   "ranges", "rnglists"};
    for (size_t i = 0; i < ARRAY_COUNT(always); i++)
        if (strcmp(name, always[i]) == 0)
            return true;
    return purpose == DEBUG_FOR_LINES && (!strcmp(name, "line") || !strcmp(name, "aranges"));
}

/* What a section takes in memory. Its own header says so, where it is compressed. */
static uint64_t unpacked_size(const struct elf_file *file, const GElf_Shdr *header, bool gnu_style)
{
    unsigned char start[sizeof(Elf64_Chdr)];
    if (!(header->sh_flags & SHF_COMPRESSED) && !gnu_style)
        return header->sh_size;
    if (pread(file->fd, start, sizeof start, (off_t)header->sh_offset) != sizeof start)
        return UINT64_MAX;
    uint64_t size = 0;
    if (gnu_style) { /* "ZLIB", then the size */
        memcpy(&size, start + 4, sizeof size);
        size = be64toh(size);
    } else if (gelf_getclass(file->elf) == ELFCLASS64) {
        memcpy(&size, start + offsetof(Elf64_Chdr, ch_size), sizeof(Elf64_Xword));
    } else {
        memcpy(&size, start + offsetof(Elf32_Chdr, ch_size), sizeof(Elf32_Word));
    }
    return u64_max(size, header->sh_size);
}

static Dwarf *open_dwarf(struct debug_data *data, const struct elf_file *file,
                         enum debug_purpose purpose, uint64_t limit_bytes)
{
    GElf_Shdr header;
    const char *name;
    for (Elf_Scn *at = NULL; (at = elf_file_next_section(file, at, &header, &name));) {
        bool gnu_style = strncmp(name, ".zdebug_", strlen(".zdebug_")) == 0;
        if (!gnu_style && strncmp(name, ".debug_", strlen(".debug_")) != 0)
            continue;
        if (is_needed(strchr(name, '_') + 1, purpose)) {
            data->bytes = u64_sum(data->bytes, unpacked_size(file, &header, gnu_style));
        } else {
            header.sh_type = SHT_NOBITS; /* only in libelf's copy */
            gelf_update_shdr(at, &header);
        }
    }
    return data->bytes <= limit_bytes ? dwarf_begin_elf(file->elf, DWARF_C_READ, NULL) : NULL;
}

/* Left to itself, libdw would open whatever path the file names, a FIFO included. */
static bool attach_shared(struct debug_data *data, const struct debug_search *search,
                          enum debug_purpose purpose, uint64_t limit_bytes)
{
    const char *path;
    const void *bytes;
    ssize_t size = dwelf_dwarf_gnu_debugaltlink(data->dwarf, &path, &bytes);
    if (size <= 0)
        return true;
    struct build_id id = {.size = (size_t)size};
    if (id.size > sizeof id.bytes)
        return false;
    memcpy(id.bytes, bytes, id.size);
    if (!debug_file_open_shared(&data->shared, path, &id, search))
        return false;
    data->shared_dwarf = open_dwarf(data, &data->shared, purpose, limit_bytes);
    dwarf_setalt(data->dwarf, data->shared_dwarf);
    return data->shared_dwarf != NULL;
}

bool debug_data_open(struct debug_data *data, const struct elf_file *binary,
                     const struct debug_search *search, enum debug_purpose purpose,
                     uint64_t limit_bytes)
{
    *data = (struct debug_data){0};
    if (!elf_file_section(binary, ".debug_info") && !elf_file_section(binary, ".zdebug_info")) {
        if (!debug_file_open(&data->debug, binary, search, ".debug_info"))
            return false;
        binary = &data->debug;
    }
    data->dwarf = open_dwarf(data, binary, purpose, limit_bytes);
    bool opened = data->dwarf && attach_shared(data, search, purpose, limit_bytes);
    elf_file_detach(&data->debug);
    elf_file_detach(&data->shared);
    return opened;
}

void debug_data_close(struct debug_data *data)
{
    dwarf_end(data->dwarf);
    dwarf_end(data->shared_dwarf);
    elf_file_close(&data->debug);
    elf_file_close(&data->shared);
    *data = (struct debug_data){0};
}
