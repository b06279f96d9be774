/* Opening, switching and reading perf events. Failures are -errno. */
#pragma once

#include "base/error.h"
#include "os/os.h"

/* The most members of any group: every event of a frame, a clock for each, and a few more. */
#define PERF_GROUP_LIMIT 136

#define PERF_GROUP_FORMAT                                                                          \
    (PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING |         \
     PERF_FORMAT_ID)

struct perf_value {
    uint64_t count;
    uint64_t id;
};

/* What read() gives for PERF_GROUP_FORMAT. */
struct perf_group_reading {
    uint64_t member_count;
    uint64_t enabled_ns;
    uint64_t running_ns;
    struct perf_value values[PERF_GROUP_LIMIT];
};

/* How to reach perf: every event of a group or a ring must be on the same clock. */
struct perf_port {
    const struct os *os;
    clockid_t clock;
    int descriptor_limit; /* opens stop short of the real limit, so that /proc stays readable */
};

/* Raises the soft limit on descriptors to the hard one. */
void perf_port_init(struct perf_port *port, const struct os *os, clockid_t clock);
/* Without a few for /proc and the outputs, tasks would seem to have gone. Raises the limit too. */
bool perf_check_spare_descriptors(const struct os *os, struct error *error);

struct perf_event_attr perf_software_attr(enum perf_sw_ids config);

/* Which hits of a tracepoint count. perf_open takes this out of the attr and sets a filter. */
enum perf_hits {
    PERF_HITS_ALL,
    PERF_HITS_IN_TASKS,
    PERF_HITS_IN_INTERRUPTS, /* hard, soft and non-maskable ones */
};

/* A tracepoint has no other use for config2. */
static inline void perf_attr_set_hits(struct perf_event_attr *attr, enum perf_hits hits)
{
    attr->config2 = hits;
}

int perf_open(const struct perf_port *port, const struct perf_event_attr *attr, pid_t tid, int cpu,
              int group_fd);
/* Sets *fd to -1, and does nothing if it is already. */
void perf_close(const struct perf_port *port, int *fd);
int perf_set_enabled(const struct perf_port *port, int fd, bool enabled);
int perf_set_period(const struct perf_port *port, int fd, uint64_t period);
int perf_set_output(const struct perf_port *port, int fd, int ring_fd);
int perf_get_id(const struct perf_port *port, int fd, uint64_t *id);

/* -EBUSY for a pinned group that could not be scheduled. */
int perf_read_group(const struct perf_port *port, int fd, struct perf_group_reading *reading);
/* For an event with a ring: whether its task and all that inherited it have ended. */
bool perf_is_orphaned(int fd);

/* A CPU that has been offline, however briefly, leaves its events frozen without an error. */
bool perf_has_stalled(uint64_t enabled_ns, uint64_t waited_ns);

/* The kernel lowers this by itself, so read it before each open. */
uint64_t perf_max_sample_rate(const struct os *os);

bool perf_is_denial(int status);

/* What the cycle counter does when this thread tries it. */
struct counter_probe {
    bool opened;
    bool silent;      /* it runs and counts nothing, as a guest's may */
    uint64_t read_ns; /* beyond a software event's: tens of ns, or microseconds where it traps */
};

/* Takes under a millisecond. */
struct counter_probe perf_probe_counter(const struct os *os);
