/* The stacks of stuck threads in text output. */
#pragma once

#include "output/writer.h"
#include "table/table.h"

/* Those of the table's rows and of the tasks outside the target, at most `limit` different ones. */
void text_write_sleeps(const struct writer_context *context, const struct table *table,
                       size_t limit);
