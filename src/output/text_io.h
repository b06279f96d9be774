/* What tasks read and wrote, in text output. */
#pragma once

#include "output/writer.h"
#include "table/table.h"

/* The `limit` largest entries among the table's rows. Nothing unless the frame has FIELD_IO. */
void text_write_io(const struct writer_context *context, const struct table *table, size_t limit);
