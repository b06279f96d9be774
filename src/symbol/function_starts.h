/*
 * Where a binary's functions start, from the index of its unwind rules. Stripping leaves that in
 * place, so it tells apart the functions that have no name.
 */
#pragma once

#include "symbol/elf_file.h"

/* All zeroes is an empty one. */
struct function_starts {
    uint64_t base;
    VEC(int32_t) distances; /* from the base, in rising order */
};

/* Leaves it empty where the binary has no such index, or one of an unusual form. */
void function_starts_read(struct function_starts *starts, const struct elf_file *file);
/* The last start at or before the address. */
bool function_starts_find(const struct function_starts *starts, uint64_t address, uint64_t *start);
