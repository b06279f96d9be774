#include "os/lines.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/mem.h"

uint64_t lines_read(int fd, uint64_t from, uint64_t until, line_handler *handle, void *context)
{
    char *buffer = mem_resize(NULL, LINES_LENGTH_LIMIT, 1);
    uint64_t done = from;
    size_t held = 0;
    bool skipping = false, wanted = true;
    while (wanted && from < until) {
        ssize_t got = pread(fd, buffer + held, LINES_LENGTH_LIMIT - held, (off_t)from);
        if (got <= 0)
            break;
        from += (uint64_t)got;
        char *line = buffer, *end = buffer + held + got, *newline;
        while (wanted && (newline = memchr(line, '\n', (size_t)(end - line)))) {
            *newline = '\0';
            wanted = skipping || handle(context, line);
            skipping = false;
            line = newline + 1;
            done = from - (uint64_t)(end - line);
        }
        held = (size_t)(end - line);
        if (held == LINES_LENGTH_LIMIT) {
            skipping = true;
            held = 0;
            done = from;
        }
        memmove(buffer, line, held);
    }
    free(buffer);
    return done;
}

bool lines_take_hex(char **at, char separator, uint64_t *value)
{
    char *next = *at;
    if (next[0] == '0' && next[1] == 'x')
        next += 2;
    const char *first = next;
    uint64_t sum = 0;
    for (;; next++) {
        unsigned digit = (unsigned)(*next - '0'), letter = (unsigned)((*next | 0x20) - 'a');
        if (digit > 9 && letter > 5)
            break;
        sum = sum << 4 | (digit <= 9 ? digit : letter + 10);
    }
    if (next == first || next - first > 16 || *next != separator)
        return false;
    *at = next + (separator != '\0');
    *value = sum;
    return true;
}
