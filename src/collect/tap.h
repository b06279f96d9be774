/*
 * One event that writes records, opened wherever the target can run: on each CPU under the cpu
 * source, and otherwise on each CPU for each followed task, whose descendants inherit it.
 */
#pragma once

#include "collect/collection.h"

struct tap_event {
    int fd;
    uint64_t id;
    struct task *root; /* NULL for a CPU-wide one */
    uint64_t lost;     /* records that it could not write, as far as it has been asked */
};

struct tap {
    struct collection *collection;
    enum channel channel;
    struct perf_event_attr attr;
    const struct event *event; /* if set, it supplies each CPU's type and config */
    uint64_t serial; /* 0 where repeats do no harm; else its lowest bit differs from its twin's */
    bool enabled;
    VEC(struct tap_event) events;
    struct map root_ids; /* by event id */
};

/* The attribute that the tap opens on that CPU; false where its event does not exist. */
bool tap_attr_on(const struct tap *tap, int cpu, struct perf_event_attr *attr);

/* Set the fields up to `enabled` first. May drain the stream. Returns 0 or -errno. */
int tap_open(struct tap *tap, const struct cpulist *cpus);
/* Adds a task that does not inherit it: on every CPU or on none. Returns 0 or -errno. */
int tap_add_root(struct tap *tap, struct task *task);
void tap_close(struct tap *tap);
void tap_enable(struct tap *tap, bool enabled);
/* Closes the events whose task has ended with all its descendants. */
void tap_collect_garbage(struct tap *tap);

bool tap_wrote(const struct tap *tap, const struct record *record);
/* A task born while the tap was being opened has it twice. This is true for one of the two. */
bool tap_speaks_for(const struct tap *tap, const struct record *record, struct task *task);
