/* Puts a function's instructions, source positions and source text together. */
#pragma once

#include "symbol/debug_file.h"
#include "symbol/listing_lines.h"

#define LISTING_CODE_LIMIT ((uint64_t)1 << 20)

/* Lists the code between two file offsets, and takes the descriptor. Slow: for the worker. */
void listing_build(struct listing *listing, int fd, const struct debug_search *search,
                   uint64_t start, uint64_t end);
void listing_free(struct listing *listing);
