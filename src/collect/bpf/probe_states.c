#include "collect/bpf/probe_states.h"

#include "base/mem.h"

const struct bpf_probe *bpf_probe_of(enum probe_id probe)
{
#define LIST_BPF_PROBE(id, name, ...) &name##_bpf_probe,
    static const struct bpf_probe *const probes[PROBE_COUNT] = {PROBE_TABLE(LIST_BPF_PROBE)};
    return probes[probe];
}

struct probe_states *probe_states_ensure(struct probe_states **place)
{
    return *place = *place ? *place : mem_zeroed(1, sizeof **place);
}

bool probe_states_take(struct probe_states **place, const struct report *report)
{
    enum probe_id probe = (report->kind - REPORT_OF_PROBE) / PARTS_PER_PROBE;
    void **state = &probe_states_ensure(place)->of[probe];
    *state = *state ? *state : mem_zeroed(1, bpf_probe_of(probe)->state_size);
    bpf_probe_of(probe)->take(*state, report);
    return bpf_probe_of(probe)->needs_row && bpf_probe_of(probe)->needs_row(*state);
}

void probe_states_roll(struct probe_states *states)
{
    if (!states)
        return;
    for (enum probe_id probe = 0; probe < PROBE_COUNT; probe++)
        if (states->of[probe])
            bpf_probe_of(probe)->roll(states->of[probe]);
    states->cpu_ns = states->runq_ns = 0;
}

void probe_states_destroy(struct probe_states *states)
{
    for (enum probe_id probe = 0; states && probe < PROBE_COUNT; probe++) {
        if (states->of[probe])
            bpf_probe_of(probe)->release(states->of[probe]);
        free(states->of[probe]);
    }
    free(states);
}
