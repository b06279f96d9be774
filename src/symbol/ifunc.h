/* Finds the code that an ifunc such as memcpy stands for, without running the file's resolver. */
#pragma once

#include "symbol/code_index.h"

/* Returns NULL, or why it cannot be probed. */
const char *ifunc_add_entries(const struct code_index *index, const struct function_symbol *ifunc,
                              uprobe_site_list *sites);
