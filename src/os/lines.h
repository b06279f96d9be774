/* Reads text that is too large to hold, or still growing, line by line. Safe on any thread. */
#pragma once

#include "base/common.h"

#define LINES_LENGTH_LIMIT 32768

/* Gets a line without its newline, which it may change. Returns false to stop. */
typedef bool line_handler(void *context, char *line);

/*
 * Reads from offset `from` to about `until`. Longer lines than the limit are skipped, and a last
 * one without its newline is left. Returns the offset after the last line that was dealt with.
 */
uint64_t lines_read(int fd, uint64_t from, uint64_t until, line_handler *handle, void *context);

/* Reads up to 16 hexadecimal digits, and moves past them and the `separator` that must follow. */
bool lines_take_hex(char **at, char separator, uint64_t *value);
