/* Finds the intact records in a file or a pipe, holding no more than one of them in memory. */
#pragma once

#include "store/envelope.h"

/* Set `fd` and `can_seek`, and leave the rest zero. The descriptor stays the caller's. */
struct scanner {
    int fd;
    bool can_seek;
    struct strbuf buffer;
    size_t at;             /* the first byte of the buffer that is not yet consumed */
    uint64_t offset;       /* of that byte in the input */
    uint64_t wasted_bytes; /* checksummed in vain */
    bool ended;
    int read_errno; /* why it ended, if not at the end of the input */
};

enum scan_result {
    SCAN_FOUND,
    SCAN_WAIT, /* a pipe has no more for now */
    SCAN_ENDED,
};

/* Makes `size` bytes available at scanner_bytes. Never blocks. */
enum scan_result scanner_fill(struct scanner *scanner, size_t size);
const char *scanner_bytes(const struct scanner *scanner);
size_t scanner_available(const struct scanner *scanner);
void scanner_consume(struct scanner *scanner, size_t size);

/* Whether an intact record is at scanner_bytes. Consumes nothing. Only for a file. */
bool scanner_has_record(struct scanner *scanner, struct envelope *envelope);
/* Consumes whatever comes before the next intact record, which is then at scanner_bytes. */
enum scan_result scanner_find_record(struct scanner *scanner, struct envelope *envelope);

void scanner_free(struct scanner *scanner);
