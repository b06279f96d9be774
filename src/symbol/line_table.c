#include "symbol/line_table.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <string.h>

/* Left to itself, libdw would open whatever path the file names, a FIFO included. */
static bool attach_shared(struct line_table *table, const struct debug_search *search)
{
    const char *path;
    const void *bytes;
    ssize_t size = dwelf_dwarf_gnu_debugaltlink(table->dwarf, &path, &bytes);
    if (size <= 0)
        return true;
    struct build_id id = {.size = (size_t)size};
    if (id.size > sizeof id.bytes)
        return false;
    memcpy(id.bytes, bytes, id.size);
    if (!debug_file_open_shared(&table->shared, path, &id, search))
        return false;
    table->shared_dwarf = dwarf_begin_elf(table->shared.elf, DWARF_C_READ, NULL);
    dwarf_setalt(table->dwarf, table->shared_dwarf);
    return table->shared_dwarf != NULL;
}

static bool find_unit(struct line_table *table, uint64_t address)
{
    if (dwarf_addrdie(table->dwarf, address, &table->unit) &&
        dwarf_haspc(&table->unit, address) > 0)
        return true;
    /* clang leaves out the index of addresses. */
    size_t header_size;
    for (Dwarf_Off at = 0, next;
         dwarf_nextcu(table->dwarf, at, &next, &header_size, NULL, NULL, NULL) == 0; at = next)
        if (dwarf_offdie(table->dwarf, at + header_size, &table->unit) &&
            dwarf_haspc(&table->unit, address) > 0)
            return true;
    return false;
}

bool line_table_open(struct line_table *table, const struct elf_file *binary,
                     const struct debug_search *search, uint64_t address)
{
    *table = (struct line_table){0};
    if (!elf_file_section(binary, ".debug_line") &&
        debug_file_open(&table->debug, binary, search, ".debug_line"))
        binary = &table->debug;
    table->dwarf = dwarf_begin_elf(binary->elf, DWARF_C_READ, NULL);
    if (!table->dwarf || !attach_shared(table, search) || !find_unit(table, address))
        return false;
    Dwarf_Attribute attribute;
    table->directory = dwarf_formstring(dwarf_attr(&table->unit, DW_AT_comp_dir, &attribute));
    return true;
}

const char *line_table_find(struct line_table *table, uint64_t address, uint32_t *line)
{
    Dwarf_Line *row = dwarf_getsrc_die(&table->unit, address);
    int number;
    if (!row || dwarf_lineno(row, &number) != 0 || number <= 0)
        return NULL;
    *line = (uint32_t)number;
    return dwarf_linesrc(row, NULL, NULL);
}

void line_table_close(struct line_table *table)
{
    dwarf_end(table->dwarf);
    dwarf_end(table->shared_dwarf);
    elf_file_close(&table->debug);
    elf_file_close(&table->shared);
}
