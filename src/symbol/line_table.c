#include "symbol/line_table.h"

#include <dwarf.h>

#define DEBUG_DATA_LIMIT ((uint64_t)8 << 30)

static bool find_unit(struct line_table *table, uint64_t address)
{
    if (dwarf_addrdie(table->data.dwarf, address, &table->unit) &&
        dwarf_haspc(&table->unit, address) > 0)
        return true;
    /* clang leaves out the index of addresses. */
    size_t header_size;
    for (Dwarf_Off at = 0, next;
         dwarf_nextcu(table->data.dwarf, at, &next, &header_size, NULL, NULL, NULL) == 0; at = next)
        if (dwarf_offdie(table->data.dwarf, at + header_size, &table->unit) &&
            dwarf_haspc(&table->unit, address) > 0)
            return true;
    return false;
}

bool line_table_open(struct line_table *table, const struct elf_file *binary,
                     const struct debug_search *search, uint64_t address)
{
    *table = (struct line_table){0};
    if (!debug_data_open(&table->data, binary, search, DEBUG_FOR_LINES, DEBUG_DATA_LIMIT) ||
        !find_unit(table, address))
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
    debug_data_close(&table->data);
}
