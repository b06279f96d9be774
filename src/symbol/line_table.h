/* The source positions of one function's addresses, from the binary's DWARF or its debug file. */
#pragma once

#include "symbol/debug_data.h"

struct line_table {
    struct debug_data data;
    Dwarf_Die unit;
    const char *directory; /* of the compilation, or NULL */
};

/* For the unit that holds `address`. The table must be closed whatever the result. */
bool line_table_open(struct line_table *table, const struct elf_file *binary,
                     const struct debug_search *search, uint64_t address);
/* The file, valid until the table is closed, or NULL. */
const char *line_table_find(struct line_table *table, uint64_t address, uint32_t *line);
void line_table_close(struct line_table *table);
