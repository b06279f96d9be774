/* Turns the kernel's totals for a task into its traffic in one interval. */
#include "collect/probes/net.h"

#include "collect/probes/probe.h"
#include "collect/probes/tallies.h"

struct net_state {
    struct traffic traffic[2];
};

static void take(void *state, const struct report *report)
{
    ((struct net_state *)state)->traffic[NOW] = *(const struct traffic *)report;
}

static void add_fields(const void *opaque, const struct probed_task *task, struct frame *frame,
                       struct row *row)
{
    const struct net_state *state = opaque ? opaque : &(struct net_state){0};
    const __u64 *now = state->traffic[NOW].bytes, *before = state->traffic[BEFORE].bytes;
    row_set(frame, row, FIELD_NET_SENT_BYTES,
            (struct cell){now[SENT] - before[SENT], task->reports});
    row_set(frame, row, FIELD_NET_RECEIVED_BYTES,
            (struct cell){now[RECEIVED] - before[RECEIVED], task->reports});
}

static void roll(void *opaque)
{
    struct net_state *state = opaque;
    state->traffic[BEFORE] = state->traffic[NOW];
}

static void release(void *state)
{
    (void)state;
}

const struct bpf_probe net_bpf_probe = {
    .state_size = sizeof(struct net_state),
    .take = take,
    .add_fields = add_fields,
    .roll = roll,
    .release = release,
};
