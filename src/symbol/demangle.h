/* C++ and Rust symbols as their authors wrote them, without parameters or hashes, as in perf. */
#pragma once

#include "base/strbuf.h"

/* Longer names, mangled or not, are cut and end in "...". */
#define SYMBOL_NAME_LIMIT 2048

/* Replaces the content of `out`. False for a name that is not validly mangled. */
bool demangle(const char *name, struct strbuf *out);

/* The same with all that tells functions apart: C++'s parameters, and the hash of older Rust. */
bool demangle_signature(const char *name, struct strbuf *out);

/* Appends the name within the limit. */
void symbol_name_append(struct strbuf *out, const char *name, size_t length);
