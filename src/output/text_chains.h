/* "Who waits for whom" in text: the chains and the waiters of a table's rows, and every cycle. */
#pragma once

#include "output/writer.h"
#include "table/table.h"

/* `table` is of `frame`. At most `limit` rows are written, those that lose most first. */
void text_write_chains(const struct writer_context *context, struct frame *frame,
                       const struct table *table, size_t limit);
