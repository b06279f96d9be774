/* Evaluates the DWARF expressions that compilers and linkers put in call frame information. */
#pragma once

#include <elfutils/libdw.h>

#include "symbol/machine.h"

/* False if an operation is unknown, or needs a register or memory that the sample lacks. */
bool expression_evaluate(const Dwarf_Op *operations, size_t count, const struct machine *machine,
                         uint64_t frame_address, uint64_t *result);
/* The value that a location holds. */
bool expression_load(const Dwarf_Op *operations, size_t count, const struct machine *machine,
                     uint64_t frame_address, uint64_t *value);
