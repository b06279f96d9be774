/*
 * One event that writes records, opened wherever the target can run: on each CPU where that is
 * allowed, and otherwise on each CPU for each followed task, whose descendants inherit it.
 */
#pragma once

#include "collect/context.h"

struct record_fd {
    int fd;
    int cpu;
    uint64_t id;
    struct task *root; /* NULL for a CPU-wide one */
    uint64_t family;   /* the root's */
    uint64_t lost;     /* records that it could not write, as far as it has been asked */
};

struct record_event {
    struct context *context;
    enum channel channel;
    struct perf_event_attr attr;
    const struct event *event; /* if set, it supplies each CPU's type and config */
    const task_list *roots;    /* if set, it is opened on these alone, and never CPU-wide */
    bool enabled;
    VEC(struct record_fd) events;
    struct map root_ids; /* by event id */
    struct map claims;   /* by task: the id of the one root whose records count for it */
    VEC(struct clock_anchor) anchors; /* by CPU number, for CPU-wide events that share samples */
};

/* The attribute that is opened on that CPU; false where its event does not exist. */
bool record_event_attr_on(const struct record_event *records, int cpu,
                          struct perf_event_attr *attr);

/* Set the fields up to `enabled` first. May drain the stream. Returns 0 or -errno. */
int record_event_open(struct record_event *records, const struct cpulist *cpus);
/* Adds a task that does not inherit it: on every CPU or on none. Returns 0 or -errno. */
int record_event_add_root(struct record_event *records, struct task *task);
/* Closes the events of that family's roots, which also takes them from their descendants. */
void record_event_drop_family(struct record_event *records, uint64_t family);
void record_event_close(struct record_event *records);
void record_event_enable(struct record_event *records, bool enabled);
/* Closes the events whose task has ended with all its descendants. */
void record_event_collect_garbage(struct record_event *records);

/* Reads the clocks that shared samples are checked against. Do it in each interval. */
void record_event_anchor(struct record_event *records);
/*
 * If the sample is a shared one (os/record.h) and its values name this event, gives it that id and
 * a time on our clock.
 */
bool record_event_restamp(const struct record_event *records, struct record *record, int cpu);
bool record_event_wrote(const struct record_event *records, const struct record *record);
/* A task born while the event was being opened has it twice. This is true for one of the two. */
bool record_event_speaks_for(struct record_event *records, const struct record *record,
                             const struct task *task);
