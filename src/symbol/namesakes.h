/* Finds the functions of a table that have the same symbol, so that each gets its own signature. */
#pragma once

#include "symbol/symtab.h"

/* The source file of the function at `start`, or NULL. The text must last as long as the table. */
typedef const char *source_file_finder(void *context, uint64_t start);

/* Once the table is full, and before it is sealed. `find_file` may be NULL. */
void namesakes_find(struct symtab *table, source_file_finder *find_file, void *context);
