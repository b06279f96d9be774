/* Why perf_event_open or a ring's mmap was refused, and the smallest change that would allow it. */
#pragma once

#include "base/strbuf.h"
#include "os/os.h"

#define REFUSAL_SILENT_COUNTERS                                                                    \
    "the counters open but count nothing; in a VM, the host may be using them itself"

/* What the refused call asked for, from least to most privileged. */
enum perf_access {
    ACCESS_OWN_TASKS,
    ACCESS_KERNEL,
    ACCESS_OTHER_TASKS,
    ACCESS_CPU_WIDE,
};

/* Appends one line without a full stop, for the errno `code` of an open that was really tried. */
void refusal_explain(const struct os *os, int code, enum perf_access access, struct strbuf *out);
/* The same for an open on this task, which may be another user's, setuid or not dumpable. */
void refusal_explain_task(const struct os *os, int code, pid_t pid, struct strbuf *out);
/* Whether perf_event_paranoid is at a level where CAP_PERFMON opens nothing, only CAP_SYS_ADMIN. */
bool refusal_level_wants_admin(const struct os *os);
/* For ENOMEM, which a limit on address space also gives. */
void refusal_explain_memory(struct strbuf *out);
/* Names both limits on locked ring memory, and how to raise them. */
void refusal_explain_ring(const struct os *os, struct strbuf *out);
