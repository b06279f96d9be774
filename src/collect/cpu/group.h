/*
 * One CPU's pinned group. Two of its members sample, at every context switch and on a slow timer,
 * and each of their records carries all the group's counts and names the task that ran up to it.
 */
#pragma once

#include "collect/event_table.h"
#include "collect/perf/stream.h"

#define SLOT_NONE SIZE_MAX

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
    uint64_t charged; /* a running maximum: reads are not atomic, so a later one can be lower */
    uint64_t at_cut;
};

struct cpu_group {
    const struct stream *stream;
    int cpu;
    struct perf_event_attr sampler_attr;
    VEC(struct member) members; /* empty while closed */
};

/* Opens the fixed members, disabled. These return 0 or -errno. */
int cpu_group_open(struct cpu_group *group, const struct stream *stream, int cpu,
                   uint64_t timer_ns);
void cpu_group_close(struct cpu_group *group);
int cpu_group_add(struct cpu_group *group, const struct perf_event_attr *attr, size_t slot);
void cpu_group_remove(struct cpu_group *group, size_t index);

void cpu_group_set_enabled(const struct cpu_group *group, bool enabled);
/* A member that is added to or enabled in a running group stays silent until this. */
void cpu_group_restart(const struct cpu_group *group);
void cpu_group_set_timer(const struct cpu_group *group, uint64_t period_ns);
void cpu_group_sample_switches(const struct cpu_group *group, bool wanted);

/* One count for each member. -ENODEV for a group that hotplug has broken up. */
int cpu_group_read(const struct cpu_group *group, uint64_t counts[PERF_GROUP_LIMIT]);
/* The same from a record, which may predate a change of members. */
void cpu_group_match(const struct cpu_group *group, const struct perf_value *values,
                     size_t value_count, uint64_t counts[PERF_GROUP_LIMIT]);
