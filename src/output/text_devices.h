/* Disks, interfaces and the machine's troubles in text output. */
#pragma once

#include "output/writer.h"

/* The machine's counters that text_write_devices names. */
field_set text_devices_troubles(void);
/* A table for each kind of row that has columns, of the rows that did anything. */
void text_write_devices(const struct writer_context *context, const struct frame *frame);
