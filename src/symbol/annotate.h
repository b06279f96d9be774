/* A function's instructions with their source lines, prepared on the symbol worker. */
#pragma once

#include "symbol/listing_lines.h"
#include "symbol/symbols.h"

/*
 * The function around `offset` in the object of that id. NULL while it is being prepared: ask
 * again when symbols_ready_fd turns readable. Valid until another function is asked for.
 */
const struct listing *symbols_annotate(struct symbols *symbols, uint64_t object_id,
                                       uint64_t offset);
