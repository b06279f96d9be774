/* The states that a thread's time is split into, and a row's time in them as a stacked bar. */
#pragma once

#include "ui/state/task_view.h"
#include "ui/widgets/chart.h"

/* How one of FIELDS_WAIT_STATES looks in a bar. */
struct stack_part wait_state_part(enum field_id state);

/*
 * The time of a row's busy threads: those that wanted a CPU or the disk at least a fiftieth as much
 * as its busiest. A pool of idle threads would otherwise hide the one that works.
 */
struct busy_waits {
    double ns[FIELD_COUNT]; /* by state */
    double unknown_ns;      /* asleep, where the source cannot tell on what */
    double all_ns;
    uint64_t busy_threads, threads;
};

struct busy_waits waits_of_busy_threads(const struct task_view *tasks, const struct table_row *row);
void waits_draw_bar(struct pen pen, const struct busy_waits *waits);
