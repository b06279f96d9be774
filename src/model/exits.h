/* How processes ended: the entries of FIELD_EXITS. */
#pragma once

#include "model/frame.h"

enum oom_kill {
    OOM_UNKNOWN = -1, /* a SIGKILL whose sender the source cannot tell */
    OOM_NO,
    OOM_YES,
};

struct exit_entry {
    int32_t status;     /* below zero after a signal */
    const char *signal; /* "SIGSEGV", or "" after an exit. Untrusted */
    enum oom_kill oom;
    uint64_t count;
};

/* It borrows from the entry. */
struct exit_entry exit_entry_of(const struct breakdown_entry *entry);
/* Adds one process. `wait_status` is as wait(2) gives it. */
void row_add_exit(struct frame *frame, struct row *row, int wait_status, enum oom_kill oom);

/* Whether any of the row's processes ended otherwise than with status 0. */
bool row_has_failed_exits(const struct row *row);
/* The same for a signal. */
bool row_has_killed_exits(const struct row *row);
/*
 * Appends the failed ends, the gravest first, as safe text: "12 SIGSEGV, 3 exit 1". Without
 * `counted` it is "SIGSEGV", for the row of one process.
 */
void row_describe_exits(const struct row *row, bool counted, bool ascii, struct strbuf *out);
