#include "symbol/function_starts.h"

#include <dwarf.h>
#include <string.h>

/* The start of .eh_frame_hdr as linkers write it. `count` entries follow. */
struct index_header {
    uint8_t version, rules_encoding, count_encoding, entry_encoding;
    int32_t rules;
    uint32_t count;
};

struct index_entry {
    int32_t start, rule;
};

void function_starts_read(struct function_starts *starts, const struct elf_file *file)
{
    Elf_Scn *section = elf_file_section(file, ".eh_frame_hdr");
    const Elf_Data *data = elf_file_data(section);
    GElf_Shdr place;
    struct index_header header;
    if (!data || data->d_size < sizeof header || !gelf_getshdr(section, &place))
        return;
    const char *bytes = data->d_buf;
    memcpy(&header, bytes, sizeof header);
    if (header.version != 1 || header.rules_encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4) ||
        header.count_encoding != DW_EH_PE_udata4 ||
        header.entry_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
        header.count > (data->d_size - sizeof header) / sizeof(struct index_entry))
        return;
    starts->base = place.sh_addr;
    vec_reserve(&starts->distances, header.count);
    for (size_t i = 0; i < header.count; i++) {
        struct index_entry entry;
        memcpy(&entry, bytes + sizeof header + i * sizeof entry, sizeof entry);
        vec_push(&starts->distances, entry.start);
    }
}

bool function_starts_find(const struct function_starts *starts, uint64_t address, uint64_t *start)
{
    int64_t distance = (int64_t)(address - starts->base);
    size_t low = 0, high = starts->distances.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (starts->distances.items[middle] <= distance)
            low = middle + 1;
        else
            high = middle;
    }
    if (low > 0)
        *start = starts->base + (uint64_t)(int64_t)starts->distances.items[low - 1];
    return low > 0;
}
