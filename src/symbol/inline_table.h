/*
 * The functions that were inlined at the sampled addresses of one binary, from its DWARF. Only
 * compilation units that were hit are read through. One thread at a time may use a table.
 */
#pragma once

#include "model/profile.h"
#include "symbol/debug_file.h"

typedef VEC(uint64_t) offset_list;

struct inline_table;

/* A binary with more than `limit_bytes` of unpacked debug data gets no inlined functions. */
struct inline_table *inline_table_create(uint64_t limit_bytes);
/* These three accept NULL. */
void inline_table_destroy(struct inline_table *table);
size_t inline_table_bytes(const struct inline_table *table);
/* The part of those bytes that inline_table_rest frees. */
size_t inline_table_debug_bytes(const struct inline_table *table);
/* Frees the debug data, and keeps the answers. */
void inline_table_rest(struct inline_table *table);

/* These three are for the worker. The descriptor is taken, and may be negative. */
bool inline_table_needs_file(const struct inline_table *table);
void inline_table_open(struct inline_table *table, int fd, const struct debug_search *search);
void inline_table_resolve(struct inline_table *table, const offset_list *offsets);

/* Gives the site its inlined functions. False if its offset has yet to be resolved. */
bool inline_table_apply(const struct inline_table *table, struct profile *profile, uint32_t site);
