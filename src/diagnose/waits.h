/* Where a row's time went, read once for all the rules about waiting. */
#pragma once

#include "diagnose/finding.h"
#include "table/row.h"

/* A wait holds a row up when it takes this share of the row's busy time... */
#define HELD_UP_BUSY_SHARE 0.25
/* ...and this share of the frame, or of the thread's life in it. */
#define HELD_UP_LIFE_SHARE 0.1

struct row_waits {
    const struct frame *frame;
    const struct row *row;
    const struct row *quota_row; /* the row whose cgroup's quota applies */
    bool one_thread;
    double lived_ns; /* the part of the frame that one thread lived through; else all of it */
    double busy_ns;  /* running, ready to run, or waiting for the disk */
    double disk_ns, throttled_ns;
    double queued_ns; /* includes the throttled time where that was not measured apart */
};

/* False if the row's CPU time is unknown, or it did not live in the frame. */
bool row_waits_read(struct row_waits *waits, const struct frame *frame,
                    const struct table_row *row);

/* The time in a state over the whole frame, also where it was measured for a part. */
double row_waits_ns(const struct row_waits *waits, enum field_id state);
/* Whether `ns` is the longest of the disk, throttled and queued times, and long enough. */
bool row_waits_holds_up(const struct row_waits *waits, double ns);
/* Sets what every finding about a wait has. `state` is the field that `ns` came from. */
void row_waits_set_loss(const struct row_waits *waits, enum field_id state, double ns,
                        struct finding *finding);
/* 0 if unknown. */
double row_waits_quota_cpus(const struct row_waits *waits);
/* The entry with the most time. NULL if there is none, or if it is the sum of the rest. */
const struct breakdown_entry *row_waits_longest(const struct row_waits *waits,
                                                enum field_id breakdown);
/* The system call that more than half of the time in `state` was in; or NULL. */
const char *row_waits_main_call(const struct row_waits *waits, enum field_id state);
