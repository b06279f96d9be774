/* The table of functions that Go's runtime needs, and that stripping therefore leaves: pclntab. */
#pragma once

#include "symbol/elf_file.h"
#include "symbol/symtab.h"

/* Adds nothing for other binaries. The names last as long as the file is open. */
void go_table_add_drafts(const struct elf_file *binary, draft_list *drafts);

/*
 * Reads a little-endian table of Go 1.2 or later, and borrows its names. From Go 1.18 on, its
 * addresses count from `text_start`. False, with nothing added, if it is damaged.
 */
bool go_table_parse(const unsigned char *bytes, size_t size, uint64_t text_start,
                    draft_list *drafts);
