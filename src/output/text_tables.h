/* The tables of tasks in text output. */
#pragma once

#include "output/writer.h"
#include "table/table.h"

/* Rates, as the view has them. */
void text_write_tasks(const struct writer_context *context, const struct table *table);
/* CPU time and counts in full. `table` must be built with `totals`. */
void text_write_totals(const struct writer_context *context, const struct table *table);
/* These two write nothing unless the frame has such fields. */
void text_write_waits(const struct writer_context *context, const struct table *table);
void text_write_syscalls(const struct writer_context *context, const struct frame *frame,
                         size_t limit);
