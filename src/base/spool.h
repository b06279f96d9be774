/*
 * Writes that do not wait for their reader. A thread does the waiting, so a stalled terminal, a
 * full pipe or a hung mount holds up nothing else. Bytes keep their order and none is dropped: the
 * caller bounds the memory by making no more while spool_backlog is large.
 */
#pragma once

#include "base/strbuf.h"

struct spool;

/* For one descriptor. Until spool_start, its writes are ordinary ones. */
struct spool *spool_create(void);
/* Stops it first. Accepts NULL, like all that follow. */
void spool_destroy(struct spool *spool);

void spool_start(struct spool *spool);
/* Waits until all is written, and makes writes ordinary again. Call it before closing the file. */
int spool_stop(struct spool *spool);

/* Returns 0 or an errno, which may be that of an earlier write. A failure is final. */
int spool_write(struct spool *spool, int fd, const struct strbuf *bytes);
/* The same for a file that is rewritten whole: only the newest content waits for its turn. */
typedef int spool_replacer(void *file, const struct strbuf *content);
int spool_replace(struct spool *spool, spool_replacer *replace, void *file,
                  const struct strbuf *content);
/* The bytes that are not written yet. */
size_t spool_backlog(struct spool *spool);
/* Waits up to that long for an empty backlog, and says if it came. Allocates nothing. */
bool spool_flush(struct spool *spool, uint64_t patience_ns);
