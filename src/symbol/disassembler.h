/* Machine code as text, by capstone, which is loaded only here and only for the call. */
#pragma once

#include "symbol/listing_lines.h"

struct code {
    unsigned machine; /* EM_* */
    const unsigned char *bytes;
    size_t size;
    uint64_t offset; /* in the file */
    uint64_t address;
};

/* Appends a line for each instruction. Returns NULL, or why there are none. */
const char *disassemble(const struct code *code, struct listing *listing);
