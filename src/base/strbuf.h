/* A growable run of bytes, always followed by a NUL. All zeroes is an empty one. */
#pragma once

#include <stdarg.h>

#include "base/common.h"

struct strbuf {
    char *bytes; /* NULL until the first append; strbuf_text never is */
    size_t length;
    size_t capacity;
};

void strbuf_append(struct strbuf *buffer, const void *bytes, size_t length);
void strbuf_puts(struct strbuf *buffer, const char *text);
void strbuf_putc(struct strbuf *buffer, char byte);
void strbuf_printf(struct strbuf *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
void strbuf_vprintf(struct strbuf *buffer, const char *format, va_list arguments) PRINTF_LIKE(2, 0);

/* Room for `extra` more bytes, to be filled in place and then claimed with strbuf_set_length. */
char *strbuf_reserve(struct strbuf *buffer, size_t extra);
void strbuf_set_length(struct strbuf *buffer, size_t length);
void strbuf_clear(struct strbuf *buffer);

const char *strbuf_text(const struct strbuf *buffer);
/* Hands the text to the caller to free, and leaves the buffer empty. */
char *strbuf_take(struct strbuf *buffer);
void strbuf_free(struct strbuf *buffer);

/* Writes all of it, waiting where `fd` is full. Returns 0 or an errno. */
int strbuf_write(const struct strbuf *text, int fd);
