/* The screen's findings: those of the newest frame, and of any that its history still has. */
#pragma once

#include "diagnose/examiner.h"
#include "store/history.h"

struct findings_log;

struct findings_log *findings_log_create(struct history *history, bool whole_machine);
/* Accepts NULL. */
void findings_log_destroy(struct findings_log *log);
/* When the history is cleared. */
void findings_log_clear(struct findings_log *log);

/* Its index tells how old a trouble is that the history begins with. Borrowed; may be NULL. */
void findings_log_use_folder(struct findings_log *log, const struct folder_index *folder);

/* Call it just before the frame is added to the history. */
void findings_log_add(struct findings_log *log, struct frame *frame);
/* Valid until the next call of any of these, unless retained. NULL out of range. */
struct findings *findings_log_at(struct findings_log *log, uint64_t position);
/* Those of a sum of all frames so far, for the caller to release. */
struct findings *findings_log_summarize(struct findings_log *log, struct frame *sum);
