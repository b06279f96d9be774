/* Turns the kernel's totals for a task into its traffic in one interval. */
#include <stdio.h>

#include "base/mem.h"
#include "base/text.h"
#include "collect/bpf/program.h"
#include "collect/probes/call_names.h"
#include "collect/probes/net_records.h"
#include "collect/probes/probe.h"
#include "collect/probes/tallies.h"

/* See docs/reference/performance.md. */
#define COST_OF_TRANSFER_NS 100
/* With the hooks on its packets, which pause only after an interval of such traffic. */
#define COST_OF_METERED_TRANSFER_NS 200

struct net_state {
    struct traffic traffic[2];
    struct overflows *overflows; /* two, or NULL */
};

static struct net_call describe_call(uint32_t key)
{
    char spare[CALL_NAME_SIZE];
    const char *name = call_name(key, spare);
    if (strcmp(name, "splice") == 0)
        return (struct net_call){.read_from = 1, .sent_to = 3, .splices = true};
    if (text_matches_words(name, "sendfile"))
        return (struct net_call){.read_from = 2, .sent_to = 1, .splices = true};
    enum call_kind kind =
        text_matches_words(name, "accept connect") ? CALL_PLAIN : call_kind_of(key);
    return (struct net_call){.read_from = kind == CALL_READS, .sent_to = kind == CALL_WRITES};
}

static void configure(void *opaque)
{
    struct net_settings *settings = opaque;
    for (uint32_t number = 0; number < CALL_NUMBER_LIMIT; number++) {
        settings->calls[0][number] = describe_call(number);
        settings->calls[1][number] = describe_call(number | KEY_32_BIT);
    }
}

/* An automatic probe has no budget for a hook on every call. Returns whether that is attached. */
static bool govern_splice_hook(struct program *program)
{
    const struct splice_watch *watch = program_variable(program, "net_splices");
    bool wanted = (watch->has_mptcp || watch->was_missed) &&
                  !program_settings(program)->probes[PROBE_NET].allowance;
    return program_pause(program, "net_splice", !wanted) && wanted;
}

static void before_attach(struct program *program)
{
    program_run(program, "net_begin", 0);
}

static void after_attach(struct program *program)
{
    struct splice_watch *watch = program_variable(program, "net_splices");
    program_run(program, "net_adopt_sockets", 0);
    program_run(program, "net_old_find_calls", 0); /* it is loaded only where it is needed */
    watch->attached = govern_splice_hook(program);
}

static void govern_packet_hooks(struct program *program)
{
    struct traffic_mix *mix = program_variable(program, "net_mix");
    bool pause = mix->stream_transfers >= MANY_STREAM_TRANSFERS &&
                 mix->loose_datagrams < MANY_LOOSE_DATAGRAMS;
    bool done = program_pause(program, "net_departure_hint", pause);
    done &= program_pause(program, "net_new_arrival_hint", pause);
    *mix = (struct traffic_mix){.packets_unseen = pause || !done};
}

static void before_read(struct program *program)
{
    struct splice_watch *watch = program_variable(program, "net_splices");
    govern_packet_hooks(program);
    if (watch->has_mptcp && !watch->attached)
        program_run(program, "net_doubt_splices", 0);
    watch->attached = govern_splice_hook(program);
    if (program_run(program, "net_check_listeners", false) <= 0)
        return;
    program_run(program, "net_find_holders", 0);
    program_run(program, "net_check_listeners", true);
}

static void take(void *opaque, const struct report *report)
{
    struct net_state *state = opaque;
    if (report->kind == REPORT_TRAFFIC) {
        state->traffic[NOW] = *(const struct traffic *)report;
        return;
    }
    state->overflows =
        state->overflows ? state->overflows : mem_zeroed(2, sizeof *state->overflows);
    state->overflows[NOW] = *(const struct overflows *)report;
}

static uint64_t new_overflows(const struct net_state *state, size_t slot)
{
    return state->overflows ? state->overflows[NOW].ports[slot].count -
                                  state->overflows[BEFORE].ports[slot].count
                            : 0;
}

static bool needs_row(const void *opaque)
{
    const struct net_state *state = opaque;
    const struct traffic *now = &state->traffic[NOW], *before = &state->traffic[BEFORE];
    bool changed = memcmp(&now->own_segments, &before->own_segments,
                          sizeof *now - offsetof(struct traffic, own_segments)) != 0;
    for (size_t slot = 0; slot < PORT_SLOTS; slot++)
        changed |= new_overflows(state, slot) > 0;
    return changed;
}

static void add_interface(struct frame *frame, struct row *row,
                          const struct interface_traffic *interface, const uint64_t *bytes)
{
    char name[NAME_BYTES + 32];
    int length = snprintf(name, sizeof name, "%.*s", NAME_BYTES, interface->name);
    if (interface->foreign_namespace)
        snprintf(name + length, sizeof name - (size_t)length, " in net:[%llu]",
                 (unsigned long long)interface->foreign_namespace);
    row_add_entry(frame, row, FIELD_NET_BY_INTERFACE, KEY_TEXT(name), bytes);
}

static void add_bytes(const struct net_state *state, enum quality quality, struct frame *frame,
                      struct row *row)
{
    uint64_t gains[INTERFACE_SLOTS][FIELD_PART_LIMIT] = {0}, sums[TRAFFIC_DIRECTIONS] = {0};
    for (size_t slot = 0; slot < INTERFACE_SLOTS; slot++) {
        for (enum traffic_direction way = 0; way < TRAFFIC_DIRECTIONS; way++) {
            gains[slot][way] = state->traffic[NOW].interfaces[slot].bytes[way] -
                               state->traffic[BEFORE].interfaces[slot].bytes[way];
            sums[way] += gains[slot][way];
        }
    }
    bool missed_send = state->traffic[NOW].missed_sends != state->traffic[BEFORE].missed_sends;
    bool missed_read = state->traffic[NOW].missed_reads != state->traffic[BEFORE].missed_reads;
    row_set(frame, row, FIELD_NET_SENT_BYTES,
            (struct cell){sums[TRAFFIC_SENT], missed_send ? QUALITY_ESTIMATED : quality});
    row_set(frame, row, FIELD_NET_RECEIVED_BYTES,
            (struct cell){sums[TRAFFIC_RECEIVED], missed_read ? QUALITY_ESTIMATED : quality});
    const uint64_t *unplaced = gains[INTERFACE_SLOTS - 1];
    if (missed_send || missed_read || unplaced[TRAFFIC_SENT] || unplaced[TRAFFIC_RECEIVED])
        quality = QUALITY_ESTIMATED;
    row_set(frame, row, FIELD_NET_BY_INTERFACE, (struct cell){0, quality});
    for (size_t slot = 0; slot < INTERFACE_SLOTS; slot++)
        if (gains[slot][TRAFFIC_SENT] || gains[slot][TRAFFIC_RECEIVED])
            add_interface(frame, row, &state->traffic[NOW].interfaces[slot], gains[slot]);
}

static void add_overflows(const struct net_state *state, enum quality quality, struct frame *frame,
                          struct row *row)
{
    row_set(frame, row, FIELD_NET_OVERFLOWS, (struct cell){0, quality});
    for (size_t slot = 0; slot < PORT_SLOTS; slot++) {
        uint64_t count[FIELD_PART_LIMIT] = {new_overflows(state, slot)};
        if (!count[0])
            continue;
        int32_t port = (int32_t)state->overflows[NOW].ports[slot].port;
        row_add_entry(frame, row, FIELD_NET_OVERFLOWS, (union key){.number = port ? port : -1},
                      count);
    }
}

static void add_fields(const void *opaque, const struct probed_task *task, struct frame *frame,
                       struct row *row)
{
    static const struct net_state silent;
    const struct net_state *state = opaque ? opaque : &silent;
    const struct traffic *now = &state->traffic[NOW], *before = &state->traffic[BEFORE];
    uint64_t retransmits = now->retransmits - before->retransmits;
    uint64_t segments = now->own_segments - before->own_segments + now->late_segments -
                        before->late_segments + retransmits;
    add_bytes(state, task->reports, frame, row);
    row_set(frame, row, FIELD_NET_RETRANSMITS, (struct cell){retransmits, task->reports});
    bool followed = now->unfollowed_sends == before->unfollowed_sends;
    row_set(frame, row, FIELD_NET_SEGMENTS,
            (struct cell){segments, followed ? task->reports : QUALITY_ESTIMATED});
    add_overflows(state, task->reports, frame, row);
}

static uint64_t cost_ns(const void *opaque)
{
    const struct net_state *state = opaque;
    return (state->traffic[NOW].transfers - state->traffic[BEFORE].transfers) * COST_OF_TRANSFER_NS;
}

static void roll(void *opaque)
{
    struct net_state *state = opaque;
    state->traffic[BEFORE] = state->traffic[NOW];
    if (state->overflows)
        state->overflows[BEFORE] = state->overflows[NOW];
}

static void release(void *state)
{
    free(((struct net_state *)state)->overflows);
}

const struct bpf_probe net_bpf_probe = {
    .makes_own_records = true,
    .metered_cost_ns = COST_OF_METERED_TRANSFER_NS,
    .state_size = sizeof(struct net_state),
    .settings_name = "net_settings",
    .configure = configure,
    .before_attach = before_attach,
    .after_attach = after_attach,
    .before_read = before_read,
    .take = take,
    .needs_row = needs_row,
    .add_fields = add_fields,
    .cost_ns = cost_ns,
    .roll = roll,
    .release = release,
};
