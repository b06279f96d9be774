#include "store/scanner.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

enum {
    READ_SIZE = 32 << 10,
    SKIP_LIMIT = 1 << 20,
};

const char *scanner_bytes(const struct scanner *scanner)
{
    return strbuf_text(&scanner->buffer) + scanner->at;
}

size_t scanner_available(const struct scanner *scanner)
{
    return scanner->buffer.length - scanner->at;
}

void scanner_consume(struct scanner *scanner, size_t size)
{
    scanner->at += size;
    scanner->offset += size;
}

/* Asks poll rather than setting O_NONBLOCK, which would change the pipe for other processes. */
static bool read_more(struct scanner *scanner)
{
    if (!scanner->can_seek &&
        poll(&(struct pollfd){.fd = scanner->fd, .events = POLLIN}, 1, 0) <= 0)
        return false;
    struct strbuf *buffer = &scanner->buffer;
    size_t kept = scanner_available(scanner);
    if (scanner->at > kept) {
        memmove(buffer->bytes, buffer->bytes + scanner->at, kept);
        strbuf_set_length(buffer, kept);
        scanner->at = 0;
    }
    ssize_t got = read(scanner->fd, strbuf_reserve(buffer, READ_SIZE), READ_SIZE);
    if (got > 0) {
        strbuf_set_length(buffer, buffer->length + (size_t)got);
        return true;
    }
    if (got < 0 && (errno == EINTR || errno == EAGAIN))
        return scanner->can_seek;
    scanner->read_errno = got < 0 ? errno : 0;
    scanner->ended = true;
    return true;
}

enum scan_result scanner_fill(struct scanner *scanner, size_t size)
{
    while (scanner_available(scanner) < size) {
        if (scanner->ended)
            return SCAN_ENDED;
        if (!read_more(scanner))
            return SCAN_WAIT;
    }
    return SCAN_FOUND;
}

bool scanner_has_record(struct scanner *scanner, struct envelope *envelope)
{
    return scanner_fill(scanner, ENVELOPE_HEADER_SIZE) == SCAN_FOUND &&
           envelope_parse(scanner_bytes(scanner), envelope) &&
           scanner_fill(scanner, ENVELOPE_HEADER_SIZE + (size_t)envelope->size) == SCAN_FOUND &&
           envelope_holds(envelope, scanner_bytes(scanner) + ENVELOPE_HEADER_SIZE);
}

/*
 * Where bytes were cut out of a record, the next one starts inside it, so the search goes on from
 * its second byte. Input made of nested headers would make that quadratic: hence the allowance.
 */
static void skip_damaged_record(struct scanner *scanner, size_t size)
{
    scanner->wasted_bytes += size;
    scanner_consume(scanner, scanner->wasted_bytes <= 4 * (scanner->offset + size) ? 1 : size);
}

enum scan_result scanner_find_record(struct scanner *scanner, struct envelope *envelope)
{
    for (uint64_t start = scanner->offset;;) {
        /* Input full of rubbish must not keep the caller from its other work. */
        if (!scanner->ended && scanner->offset - start > SKIP_LIMIT &&
            scanner_available(scanner) < ENVELOPE_HEADER_SIZE)
            return SCAN_WAIT;
        enum scan_result result = scanner_fill(scanner, ENVELOPE_HEADER_SIZE);
        if (result == SCAN_ENDED)
            scanner_consume(scanner, scanner_available(scanner));
        if (result != SCAN_FOUND)
            return result;
        if (!envelope_parse(scanner_bytes(scanner), envelope)) {
            scanner_consume(scanner, 1);
            continue;
        }
        size_t size = ENVELOPE_HEADER_SIZE + (size_t)envelope->size;
        result = scanner_fill(scanner, size);
        if (result == SCAN_WAIT)
            return result;
        if (result == SCAN_ENDED)
            scanner_consume(scanner, 1);
        else if (envelope_holds(envelope, scanner_bytes(scanner) + ENVELOPE_HEADER_SIZE))
            return SCAN_FOUND;
        else
            skip_damaged_record(scanner, size);
    }
}

void scanner_free(struct scanner *scanner)
{
    strbuf_free(&scanner->buffer);
}
