/*
 * The rings of every CPU as one stream of records in time order. Rings belong to idle events of
 * their own, so the events that write to them can come and go. Samples have their own rings: a
 * flood of them must not cost the counters a record.
 */
#pragma once

#include "base/cpulist.h"
#include "base/vec.h"
#include "os/record.h"
#include "os/ring.h"

enum channel {
    CHANNEL_TASKS,
    CHANNEL_SAMPLES,
    CHANNEL_COUNT,
};

struct stream_ring {
    struct ring ring;
    int fd;
    int cpu;
    enum channel channel;
    const struct perf_event_header *header; /* of `next`, during a drain */
    struct record next;
};

typedef void stream_handler(void *context, const struct record *record, int cpu,
                            enum channel channel);

/* Puts right the time of a sample, before it is ordered among the other records. */
typedef void stream_restamper(void *context, struct record *record, int cpu);

/* A CPU-wide event's own clock read `own_ns` at some time between the other two, on our clock. */
struct clock_anchor {
    uint64_t own_ns;
    uint64_t earliest_ns, latest_ns; /* 0 where the event has been stopped since */
};

struct stream {
    const struct perf_port *port;
    int epoll_fd;             /* each ring is added to it */
    bool cpu_wide;            /* whether we may open CPU-wide events */
    uint64_t clock_offset_ns; /* from a record's stamp to our clock, modulo 2^64 */
    stream_handler *handle;
    void *context;
    uint64_t horizon_ns, previous_horizon_ns; /* when the last two drains began */
    VEC(struct stream_ring) rings;
    VEC(struct stream_ring *) heap;
    struct {
        size_t pages;
        bool prompt;     /* wake us for every record, not only when a ring is filling */
        int shortage;    /* the -errno that allowed fewer pages than were asked for, or 0 */
        bool overflowed; /* a ring was found nearly full; its reader clears this */
        stream_restamper *restamp; /* or NULL */
        void *restamp_context;
    } channels[CHANNEL_COUNT];
};

void stream_free(struct stream *stream);
/* They are mapped first, so they take at most half the locked memory; samples get the rest. */
void stream_size_task_rings(struct stream *stream, uint64_t wanted_bytes, size_t cpu_count);

/* Adds the channel's missing rings, with fewer pages if need be. Returns 0 or -errno, which is
 * -ENOBUFS at the limit on locked memory. */
int stream_cover(struct stream *stream, enum channel channel, const struct cpulist *cpus);
/* Sends the event's records to its CPU's ring. Returns 0 or -errno. */
int stream_connect(const struct stream *stream, enum channel channel, int cpu, int fd);

/*
 * For a restamper. A shared sample may bear another program's clock (os/record.h). Returns its
 * stamp if that can be ours, and else the time that its event's own clock, `own_ns`, stands for.
 */
uint64_t stream_check_stamp(const struct stream *stream, uint64_t stamp_ns,
                            struct clock_anchor anchor, uint64_t own_ns);

/*
 * Hands over every record from before this call: at most one ringful from each. Whatever caused a
 * record comes before it. The handler must not drain or cover.
 */
void stream_drain(struct stream *stream);
