/* From a function's name, as a profile shows it, to its entries in some files. */
#pragma once

#include "base/error.h"
#include "symbol/code_index.h"

struct function_search {
    const char *name;
    uprobe_site_list sites; /* none if no file has the function */
    const char *caveat;     /* static text: what else the count holds or lacks; or NULL */
};

/*
 * Fails for a name that several functions have, and lists them; and for a function that cannot be
 * probed. A library's exported function goes before another's static one. Files of one name, such
 * as the libc of two containers, are all taken, and so are all programs.
 */
bool function_search_run(struct function_search *search, const code_file_list *files,
                         struct error *error);

/* The name under which a symbol is offered. It is valid as long as both arguments. */
const char *function_shown_name(const struct function_symbol *function, bool with_parameters,
                                struct strbuf *scratch);
