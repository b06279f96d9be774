/* A row's chain and its waiters as lines for people, the same on screen and in text. */
#pragma once

#include "base/strbuf.h"
#include "diagnose/wait_graph.h"

#define WAIT_LABEL_WIDTH 10

enum wait_line_kind {
    WAIT_LINE_HOP,
    WAIT_LINE_END,
    WAIT_LINE_DEADLOCK,
    WAIT_LINE_WAITER,
};

/* "waits for", 92, "gunicorn (77)", "over TCP port 8000". The last two are untrusted. */
struct wait_line {
    enum wait_line_kind kind;
    const char *label; /* "" where it is that of the line before */
    double share_pct;  /* NAN for none */
    const char *mark;  /* before the share: "~" for an estimate, ">" for a lower bound */
    bool idle;         /* the waiter is not known to have work in hand */
    const char *subject, *detail;
    const struct survey_thread *thread; /* that the line is about, if it has a row; or NULL */
};

/* All zeroes is an empty one. */
struct wait_lines {
    VEC(struct wait_line) list;
    struct arena arena;
};

void wait_lines_add_chain(struct wait_lines *lines, const struct survey *survey,
                          const struct row_waits *waits, bool ascii);
void wait_lines_add_waiters(struct wait_lines *lines, const struct survey *survey,
                            const struct row_waits *waits);
void wait_lines_free(struct wait_lines *lines);

/* "gunicorn (77)", or for one of several threads "java (41, thread 45 worker-1)". */
void thread_describe(const struct survey_thread *thread, struct strbuf *out);
