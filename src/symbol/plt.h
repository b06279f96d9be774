/*
 * Names the stubs through which a binary calls others. Linkers lay them out in different orders
 * and sizes, so each stub is decoded for the slot that it jumps through. x86-64 and arm64.
 */
#pragma once

#include "symbol/elf_file.h"
#include "symbol/symtab.h"

/* `drafts` holds the file's functions already. The new names go into `names`. */
void plt_add_drafts(const struct elf_file *file, draft_list *drafts, struct arena *names);
