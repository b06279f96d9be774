/* Where an output's bytes go: stdout, a file that grows, or a file that is replaced whole. */
#pragma once

#include "base/strbuf.h"
#include "output/config.h"

struct sink {
    char *path;          /* NULL for stdout */
    int fd;              /* -1 for a file that is replaced */
    struct spool *spool; /* or NULL */
};

/* Needs no sink_close if it fails. */
bool sink_open(struct sink *sink, const char *path, bool replaced, struct error *error);
void sink_close(struct sink *sink);
enum output_status sink_write(const struct sink *sink, const struct strbuf *text,
                              struct error *error);
