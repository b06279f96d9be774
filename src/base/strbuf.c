#include "base/strbuf.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/vec.h"

char *strbuf_reserve(struct strbuf *buffer, size_t extra)
{
    size_t wanted = buffer->length + extra + 1;
    if (!buffer->bytes || wanted > buffer->capacity) {
        buffer->bytes = vec_grow(buffer->bytes, &buffer->capacity, u64_max(wanted, 64), 1);
        buffer->bytes[buffer->length] = '\0';
    }
    return buffer->bytes + buffer->length;
}

void strbuf_set_length(struct strbuf *buffer, size_t length)
{
    buffer->length = length;
    if (buffer->bytes)
        buffer->bytes[length] = '\0';
}

void strbuf_clear(struct strbuf *buffer)
{
    strbuf_set_length(buffer, 0);
}

void strbuf_append(struct strbuf *buffer, const void *bytes, size_t length)
{
    char *end = strbuf_reserve(buffer, length);
    if (length)
        memcpy(end, bytes, length);
    strbuf_set_length(buffer, buffer->length + length);
}

void strbuf_puts(struct strbuf *buffer, const char *text)
{
    strbuf_append(buffer, text, strlen(text));
}

void strbuf_putc(struct strbuf *buffer, char byte)
{
    *strbuf_reserve(buffer, 1) = byte;
    strbuf_set_length(buffer, buffer->length + 1);
}

void strbuf_vprintf(struct strbuf *buffer, const char *format, va_list arguments)
{
    va_list first_try;
    va_copy(first_try, arguments);
    char *end = strbuf_reserve(buffer, 32);
    size_t room = buffer->capacity - buffer->length;
    int printed = vsnprintf(end, room, format, first_try);
    va_end(first_try);
    size_t length = printed > 0 ? (size_t)printed : 0;
    if (length >= room)
        vsnprintf(strbuf_reserve(buffer, length), length + 1, format, arguments);
    strbuf_set_length(buffer, buffer->length + length);
}

void strbuf_printf(struct strbuf *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    strbuf_vprintf(buffer, format, arguments);
    va_end(arguments);
}

const char *strbuf_text(const struct strbuf *buffer)
{
    return buffer->bytes ? buffer->bytes : "";
}

char *strbuf_take(struct strbuf *buffer)
{
    char *text = buffer->bytes ? buffer->bytes : mem_strdup("");
    *buffer = (struct strbuf){0};
    return text;
}

void strbuf_free(struct strbuf *buffer)
{
    free(buffer->bytes);
    *buffer = (struct strbuf){0};
}

int strbuf_write(const struct strbuf *text, int fd)
{
    for (size_t done = 0; done < text->length;) {
        ssize_t written = write(fd, text->bytes + done, text->length - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN) /* a launched command can make a shared stdout non-blocking */
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}
