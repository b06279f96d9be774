/* An event as the user named it, with everything needed to open it. */
#pragma once

#include <linux/perf_event.h>

#include "base/cpulist.h"
#include "base/vec.h"
#include "os/uprobe_site.h"

#define EVENT_NAME_LIMIT 256
#define INTEL_SLOTS_CONFIG 0x400

enum event_kind {
    EVENT_SOFTWARE,     /* never multiplexed */
    EVENT_CLOCK,        /* cpu-clock and task-clock: ns on CPU */
    EVENT_TRACEPOINT,   /* never multiplexed */
    EVENT_HARDWARE,     /* takes a counter of a core PMU */
    EVENT_FREE_RUNNING, /* follows tasks but takes no counter and cannot sample: msr */
    EVENT_DEVICE,       /* uncore, RAPL, i915: counted on its own CPUs, never for a task */
    EVENT_UPROBE,       /* call: and usdt:, which have sites in place of parts */
};

/* What /proc can supply in the event's place. None for an event limited by :u or :k. */
enum event_role {
    ROLE_NONE,
    ROLE_CPU_TIME,
    ROLE_SWITCHES,
    ROLE_MIGRATIONS,
    ROLE_FAULTS,
    ROLE_MINOR_FAULTS,
    ROLE_MAJOR_FAULTS,
};

/* Where a tracepoint fires. Any other event counts for the task that is running. */
enum event_fires {
    FIRES_IN_TASKS,
    FIRES_ANYWHERE,
    FIRES_IN_INTERRUPTS,
};

/* Intel's top-down shares open only in a group that its `slots` event leads. */
enum slots_role {
    SLOTS_UNRELATED,
    SLOTS_LEADER,
    SLOTS_FOLLOWER,
};

/* One open: a hybrid CPU has a part for each core PMU, an uncore event one for each box. */
struct event_part {
    struct perf_event_attr attr; /* only type, size, config*, exclude_* and precise_ip are set */
    uint32_t pmu;                /* parts can share a group only where this is equal */
    struct cpulist cpus;         /* where to open it; empty for every CPU */
    enum slots_role slots;
};

struct event {
    char *name; /* as typed, without stray spaces; a glob's matches have their own names */
    enum event_kind kind;
    enum event_role role;
    enum event_fires fires;
    char *unit; /* or NULL */
    double scale;
    bool level;           /* sysfs's .snapshot */
    bool privilege_typed; /* :u or :k was given, so it must not be narrowed to user mode */
    bool needs_kernel;    /* it fires only in the kernel: in user mode it would read a false 0 */
    bool averaged;        /* a level that each CPU has for itself: the total is their mean */
    bool counts_all_work; /* cycles and instructions */
    bool some_cores;      /* on a hybrid CPU, a kind of core has no part of it */
    bool of_whole_core;   /* it is right only for all threads of a core together */
    bool unasked;         /* only the default preset wants it, so the budget may ration it */
    const char *caveat;   /* static text: what it does not mean on this CPU; or NULL */
    uint32_t group;       /* equal and not 0 for events that must be scheduled together */
    /*
     * A name that may be right but cannot be resolved here (tracefs is missing or closed to this
     * user) has no parts, and says why and whether permission is the cause.
     */
    char *unavailable;
    bool denied;
    VEC(struct event_part) parts;
    uprobe_site_list sites;
};

typedef VEC(struct event) event_list;

void event_copy(struct event *copy, const struct event *event);
void event_free(struct event *event);
void event_list_free(event_list *list);
/* Whether both open the same counter, whatever their names. */
bool event_same(const struct event *a, const struct event *b);
/* The leader that a part with SLOTS_FOLLOWER needs, in the modes of `follower`. */
struct perf_event_attr event_slots_attr(const struct perf_event_attr *follower);
