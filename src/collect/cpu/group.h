/*
 * One CPU's pinned group. Two of its members sample, at every context switch and on a slow timer,
 * and each of their records carries all the group's counts and names the task that ran up to it.
 * Hardware members that take turns are disabled outside theirs, along with a clock that times it.
 */
#pragma once

#include "collect/cpu/layout.h"

#define SLOT_NONE SLOT_LIMIT

/* A later member is counted first, so a switch goes to the task that it takes off the CPU. */
enum fixed_member {
    MEMBER_CLOCK,
    MEMBER_SWITCH_SAMPLER,
    MEMBER_TIMER,
    MEMBER_SWITCHES,
    MEMBER_FIRST_EVENT,
};

struct member {
    int fd;
    uint64_t id;
    size_t slot;
    size_t place;     /* among the values of a read */
    uint64_t carried; /* what it had counted in the group that this one replaced */
    uint64_t charged; /* a running maximum: reads are not atomic, so a later one can be lower */
    uint64_t at_cut;

    bool hardware;
    size_t clock;          /* the member that runs whenever this one does */
    int64_t correction_ns; /* to that clock's uncharged time, where the replaced group differed */
};

struct cpu_group {
    const struct stream *stream;
    int cpu;
    int leader_fd;
    struct perf_event_attr sampler_attr;
    VEC(struct member) members; /* empty while closed */
    struct layout layout;
    size_t turn;                /* the current one */
    struct clock_anchor anchor; /* of MEMBER_CLOCK, from the last read */
};

/* Opens the fixed members and the layout's, disabled. These return 0 or -errno. */
int cpu_group_open(struct cpu_group *group, const struct context *context, int cpu,
                   const struct layout *layout, uint64_t timer_ns);
void cpu_group_close(struct cpu_group *group);
/* These are for software members, which come after all others. */
int cpu_group_add(struct cpu_group *group, const struct perf_event_attr *attr, size_t slot);
void cpu_group_remove(struct cpu_group *group, size_t index);
/* Makes the counts of `group` go on from those of `old`, whose last read gave `counts`. */
void cpu_group_continue(struct cpu_group *group, const struct cpu_group *old,
                        const uint64_t *counts);

void cpu_group_set_enabled(struct cpu_group *group, bool enabled);
/* A member that is added to or enabled in a running group stays silent until this. */
void cpu_group_restart(struct cpu_group *group);
void cpu_group_next_turn(struct cpu_group *group);
void cpu_group_set_timer(const struct cpu_group *group, uint64_t period_ns);
void cpu_group_sample_switches(const struct cpu_group *group, bool wanted);

/* One count for each member. -ENODEV for a group that hotplug has broken up. */
int cpu_group_read(const struct cpu_group *group, uint64_t counts[PERF_GROUP_LIMIT]);
/* The same from a record, which may predate a change of members. */
void cpu_group_match(const struct cpu_group *group, const struct perf_value *values,
                     size_t value_count, uint64_t counts[PERF_GROUP_LIMIT]);
/* False for a sample that is not this group's. Only the timer's can be told by their writer_id. */
bool cpu_group_parse(const struct cpu_group *group, const struct record *record,
                     struct sample *sample);
/* A stream_restamper's work, for the samples of switches. */
void cpu_group_restamp(const struct cpu_group *group, struct record *record);
/* How long the member has counted since it was last charged. */
uint64_t cpu_group_seen_ns(const struct cpu_group *group, const struct member *member,
                           const uint64_t *counts);
/* How many counters the kernel reads for a record. */
size_t cpu_group_counters_in_use(const struct cpu_group *group);
