/*
 * Who waits for whom. An edge is an entry of a row's FIELD_WAITS_FOR.
 *
 * A task that an edge or FIELD_QUEUED_BEHIND names has a row with the same id: among the frame's
 * tasks, or else among ROWS_OUTSIDE, which no total includes. It has none if the wait for it was
 * very short, or if there are too many. A key with a name and no pid stands for several processes,
 * and one with no tid for several threads.
 */
#pragma once

#include "model/frame.h"

#define OUTSIDE_ROW_LIMIT 256

/* The `what` of a task that may not run. Only one that is traced has a task at the other end. */
#define WAIT_WHAT_STOPPED "stopped"
#define WAIT_WHAT_FROZEN "frozen"
#define WAIT_WHAT_TRACED "traced"
/* Of a timeout on a futex that is not one on which tasks wake the thread. */
#define WAIT_WHAT_PAUSE "pause"

struct wait_edge {
    const struct task_key *task; /* NULL where no task of this machine is known at the other end */
    enum wait_via via;
    const char *what; /* a device, an address, a port or a path; or "". Untrusted */
    uint64_t count;   /* of the sleeps that ended */
    /*
     * The part of `ns` in which the waiter had work in hand: it awaited the reply to its request, a
     * mutex or a file lock, room to write, or a disk.
     */
    uint64_t blocked_ns;
    uint64_t ns;
};

/* As outputs have it: "file-lock". */
const char *wait_via_word(enum wait_via via);

/* It borrows from the entry. */
struct wait_edge wait_edge_of(const struct breakdown_entry *entry);
/* Copies its text. Edges with the same task, `via` and `what` add up. */
void row_add_wait_edge(struct frame *frame, struct row *row, const struct wait_edge *edge);
/* The same for FIELD_WAITS_FOR_EARLIER: see model/earlier_edges.h. It takes no unknown edge. */
void row_add_earlier_edge(struct frame *frame, struct row *row, const struct wait_edge *edge);
/* Whether it tells nothing of the other end. */
bool wait_edge_is_unknown(const struct wait_edge *edge);

/* The row of the task with that id among ROWS_OUTSIDE, or NULL. */
const struct keyed_row *frame_find_outside(const struct frame *frame, uint64_t id);
