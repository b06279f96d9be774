/*
 * A string table that stays in its file. A large program has megabytes of names, and holding them
 * all beside the table that they are packed into would set the peak of our memory.
 */
#pragma once

#include "symbol/symtab.h"

/* A smaller one is cheaper to read whole. */
#define NAME_TABLE_LARGE_BYTES ((uint64_t)256 << 10)

struct name_table {
    int fd;
    uint64_t offset;
    uint64_t size; /* 0 if no draft needs it */
};

/* As symtab_append_drafts, where a draft without a name has it at `name_at` in the table. */
void name_table_append_drafts(const struct name_table *names, struct symtab *table,
                              draft_list *drafts);
/* One name, copied to `arena`. */
const char *name_table_read(const struct name_table *names, uint64_t at, struct arena *arena);
