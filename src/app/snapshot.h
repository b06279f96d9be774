/* Saves a flame graph while the run goes on, which does not stop for a slow directory. */
#pragma once

#include "app/diagnostics.h"
#include "profile/diff.h"

/* All zeroes is idle. */
struct snapshot {
    struct spool *spool; /* while a file is being saved */
    struct strbuf path;  /* the spool's thread has it meanwhile */
    int early_failure;   /* known as soon as it was handed over */
};

/*
 * To a new file in the working directory, whose name it puts in `path`. That stays empty if the
 * file takes too long: snapshot_report then says how it ended.
 */
bool snapshot_save_flamegraph(struct snapshot *snapshot, const struct profile_side *profile,
                              const struct profile_side *baseline, const char *subject,
                              struct strbuf *path, struct error *error);
/* Says what became of a slow save, if that has ended. */
void snapshot_report(struct snapshot *snapshot, struct diagnostics *diagnostics);
/* Waits for a slow save, reports it, and frees all. */
void snapshot_finish(struct snapshot *snapshot, struct diagnostics *diagnostics);
