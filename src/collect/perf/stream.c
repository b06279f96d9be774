#include "collect/perf/stream.h"

#include <errno.h>
#include <sys/epoll.h>

/* How far a stamp may be from its event's own clock: the two are read apart, and NTP slews ours. */
#define STAMP_SLACK_NS (200 * NS_PER_US)
#define STAMP_DRIFT_PARTS 1000
/* How long a record may take from its stamp to the ring, and a drain to reach the ring. */
#define STAMP_DELAY_NS (10 * NS_PER_MS)

static void close_ring(const struct stream *stream, struct stream_ring *ring)
{
    ring_unmap(&ring->ring, stream->port->os);
    perf_close(stream->port, &ring->fd);
}

void stream_free(struct stream *stream)
{
    VEC_FOREACH (ring, &stream->rings)
        close_ring(stream, ring);
    vec_free(&stream->rings);
    vec_free(&stream->heap);
}

void stream_size_task_rings(struct stream *stream, uint64_t wanted_bytes, size_t cpu_count)
{
    const struct os *os = stream->port->os;
    uint64_t share = u64_excess(ring_budget_bytes(os, cpu_count) / 2, ring_page_size(os));
    stream->channels[CHANNEL_TASKS].pages = ring_pages_for(os, u64_min(wanted_bytes, share));
}

static const struct stream_ring *find_ring(const struct stream *stream, enum channel channel,
                                           int cpu)
{
    VEC_FOREACH (ring, &stream->rings)
        if (ring->channel == channel && ring->cpu == cpu)
            return ring;
    return NULL;
}

static int add_ring(struct stream *stream, enum channel channel, int cpu)
{
    size_t pages = stream->channels[channel].pages;
    uint64_t bytes = pages * ring_page_size(stream->port->os);
    struct perf_event_attr owner = perf_software_attr(PERF_COUNT_SW_DUMMY);
    owner.disabled = 1;
    owner.exclude_kernel = 1;
    owner.watermark = 1;
    owner.wakeup_watermark =
        stream->channels[channel].prompt ? 1 : (uint32_t)u64_min(bytes / 4, UINT32_MAX);
    struct stream_ring ring = {.cpu = cpu, .channel = channel};
    ring.fd = perf_open(stream->port, &owner, stream->cpu_wide ? -1 : 0, cpu, -1);
    if (ring.fd < 0)
        return ring.fd;
    int status = ring_map(&ring.ring, stream->port->os, ring.fd, pages);
    if (status == -EPERM) /* of the open, that means something else */
        status = -ENOBUFS;
    if (status == 0 && epoll_ctl(stream->epoll_fd, EPOLL_CTL_ADD, ring.fd,
                                 &(struct epoll_event){.events = EPOLLIN}) < 0)
        status = -errno;
    if (status < 0)
        close_ring(stream, &ring);
    else
        vec_push(&stream->rings, ring);
    return status;
}

static int add_missing_rings(struct stream *stream, enum channel channel,
                             const struct cpulist *cpus)
{
    size_t count_before = stream->rings.count;
    int status = 0;
    CPULIST_FOREACH (cpu, cpus) {
        if (status == 0 && !find_ring(stream, channel, cpu))
            status = add_ring(stream, channel, cpu);
        if (status == -ENODEV) /* it has just gone offline */
            status = 0;
    }
    while (status < 0 && stream->rings.count > count_before)
        close_ring(stream, &stream->rings.items[--stream->rings.count]);
    return status;
}

int stream_cover(struct stream *stream, enum channel channel, const struct cpulist *cpus)
{
    for (int shortage = 0;;) {
        int status = add_missing_rings(stream, channel, cpus);
        if (status == 0 && shortage)
            stream->channels[channel].shortage = shortage;
        shortage = status;
        if ((status != -ENOBUFS && status != -ENOMEM) || stream->channels[channel].pages <= 1)
            return status;
        stream->channels[channel].pages /= 2;
    }
}

int stream_connect(const struct stream *stream, enum channel channel, int cpu, int fd)
{
    const struct stream_ring *ring = find_ring(stream, channel, cpu);
    return ring ? perf_set_output(stream->port, fd, ring->fd) : -ENODEV;
}

static void report_damage(const struct stream *stream, const struct stream_ring *ring,
                          uint64_t now_ns)
{
    struct record lost = {.kind = RECORD_LOST, .time_ns = now_ns, .lost = 1};
    stream->handle(stream->context, &lost, ring->cpu, ring->channel);
}

uint64_t stream_check_stamp(const struct stream *stream, uint64_t stamp_ns,
                            struct clock_anchor anchor, uint64_t own_ns)
{
    if (!anchor.latest_ns) { /* late rather than early, so that it follows its task's fork */
        bool possible = stamp_ns + STAMP_DELAY_NS >= stream->previous_horizon_ns &&
                        stamp_ns <= stream->horizon_ns + STAMP_DELAY_NS;
        return possible ? stamp_ns : stream->horizon_ns;
    }
    uint64_t since_ns = own_ns - anchor.own_ns; /* modulo 2^64: it may predate the anchor */
    uint64_t slack_ns = STAMP_SLACK_NS + u64_min(since_ns, -since_ns) / STAMP_DRIFT_PARTS;
    bool possible = stamp_ns + slack_ns >= anchor.earliest_ns + since_ns &&
                    stamp_ns <= anchor.latest_ns + since_ns + slack_ns;
    return possible ? stamp_ns : u64_min(anchor.latest_ns + since_ns, stream->horizon_ns);
}

/* Whether the ring's next record is older than the horizon. */
static bool load_next(const struct stream *stream, struct stream_ring *ring, uint64_t horizon_ns)
{
    bool damaged = false;
    while ((ring->header = ring_peek(&ring->ring, &damaged))) {
        bool sound = record_parse(ring->header, &ring->next);
        ring->next.time_ns += stream->clock_offset_ns;
        stream_restamper *restamp = stream->channels[ring->channel].restamp;
        if (sound && restamp && ring->next.kind == RECORD_SAMPLE)
            restamp(stream->channels[ring->channel].restamp_context, &ring->next, ring->cpu);
        /* A stamp far ahead would block the ring for good. */
        if (sound && ring->next.time_ns < horizon_ns + 60 * NS_PER_S)
            break;
        damaged = true;
        ring_consume(&ring->ring, ring->header);
    }
    if (damaged)
        report_damage(stream, ring, horizon_ns);
    return ring->header && ring->next.time_ns <= horizon_ns;
}

static void sift_down(struct stream *stream, size_t at)
{
    struct stream_ring **heap = stream->heap.items;
    for (size_t child; (child = 2 * at + 1) < stream->heap.count; at = child) {
        if (child + 1 < stream->heap.count &&
            heap[child + 1]->next.time_ns < heap[child]->next.time_ns)
            child++;
        if (heap[at]->next.time_ns <= heap[child]->next.time_ns)
            return;
        struct stream_ring *later = heap[at];
        heap[at] = heap[child];
        heap[child] = later;
    }
}

void stream_drain(struct stream *stream)
{
    /*
     * Read before any ring is: the cause of a record older than this was written before it, and so
     * is there in whichever ring holds it.
     */
    uint64_t horizon_ns = os_now_ns(stream->port->os, stream->port->clock);
    stream->previous_horizon_ns = stream->horizon_ns;
    stream->horizon_ns = horizon_ns;
    VEC_FOREACH (ring, &stream->rings) {
        if (ring_refresh(&ring->ring) > ring->ring.size / 2)
            stream->channels[ring->channel].overflowed = true;
        if (load_next(stream, ring, horizon_ns))
            vec_push(&stream->heap, ring);
    }
    for (size_t at = stream->heap.count / 2; at-- > 0;)
        sift_down(stream, at);
    while (stream->heap.count) {
        struct stream_ring *ring = stream->heap.items[0];
        stream->handle(stream->context, &ring->next, ring->cpu, ring->channel);
        ring_consume(&ring->ring, ring->header);
        if (!load_next(stream, ring, horizon_ns))
            vec_remove_unordered(&stream->heap, 0);
        sift_down(stream, 0);
    }
    VEC_FOREACH (ring, &stream->rings)
        ring_release(&ring->ring);
}
