/* Where an output's bytes go: stdout, a file that grows, or a file that is replaced whole. */
#pragma once

#include "base/destination.h"
#include "output/config.h"

struct sink {
    char *path;          /* NULL for stdout */
    int fd;              /* -1 for a file that is replaced */
    int lock_fd;         /* the newest copy of a file that is replaced, or -1 */
    struct spool *spool; /* or NULL */
};

/* Needs no sink_close if it fails. */
bool sink_open(struct sink *sink, const char *path, struct destination_rules rules,
               struct error *error);
void sink_close(struct sink *sink);
enum output_status sink_write(struct sink *sink, const struct strbuf *text, struct error *error);
