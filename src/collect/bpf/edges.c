#include "collect/bpf/edges.h"

#include "collect/bpf/peers.h"
#include "collect/bpf/probe_states.h"
#include "collect/probes/wait_causes.h"
#include "collect/stuck/chains.h"
#include "model/wait_edges.h"

/* A task gets a row outside the totals for waits of one part in this many of the interval. */
#define OUTSIDER_SHARE 1000
#define MOST_OUTSIDERS 64
/* Unasked, a task's rivals are listed only if it is queued for one part in this many. */
#define CONTENDED_SHARE 25

struct linking {
    const struct rows *rows;
    const struct interval *interval;
    struct frame *frame;
    struct peers peers;
    struct cause_list causes;
};

/* A chain is as strong as its weakest edge. */
struct waiter {
    struct known_task *known;
    struct row *row;
    uint64_t weight_ns;
};

static void add_rival(struct linking *linking, const struct waiter *waiter, const struct edge *edge,
                      struct task_key task)
{
    char process_name[NAME_BYTES] = "";
    task.name = memcpy(process_name, edge->peer.name.text, NAME_BYTES - 1);
    row_add_entry(linking->frame, waiter->row, FIELD_QUEUED_BEHIND,
                  KEY_OF({.number = edge->number}, {.task = &task}), (uint64_t[]){edge->ns});
}

static void add_listed(struct linking *linking, const struct waiter *waiter,
                       const struct listed_edge *listed)
{
    const struct edge *edge = &listed->edge;
    if (!edge->ns && (edge->via == VIA_CPU || !(edge->count || listed->earlier_ns)))
        return;
    struct task_key task = {.name = ""};
    if (edge->via == VIA_CPU || edge->via < VIA_TIMER)
        task = peers_name(&linking->peers, edge,
                          u64_min(edge->ns + listed->earlier_ns, waiter->weight_ns));
    if (edge->via == VIA_CPU) {
        add_rival(linking, waiter, edge, task);
        return;
    }
    struct wait_edge named = {&task,       edge->via,        listed->what,
                              edge->count, edge->blocked_ns, edge->ns};
    row_add_wait_edge(linking->frame, waiter->row, &named);
    named.blocked_ns = listed->earlier_blocked_ns;
    named.ns = listed->earlier_ns;
    row_add_earlier_edge(linking->frame, waiter->row, &named);
}

/* Completes what the call tells with what a look at the sleep has found. `task` is room for a key.
 */
static void add_owner(struct linking *linking, const struct waiter *waiter, struct wait_edge *edge,
                      struct task_key *task)
{
    const struct census *census = &linking->rows->view->context->census;
    const struct sleeper *sleeper = census_find(census, (pid_t)waiter->known->last.tid);
    const struct owner *owner = sleeper ? sleeper->owner : NULL;
    if (!owner || (edge->via != VIA_UNKNOWN && !owner->pid && !owner->stopped))
        return;
    bool blocked = sleeper_is_blocked(census, sleeper) || (edge->blocked_ns && !owner->stopped);
    edge->blocked_ns = blocked ? edge->ns : 0;
    *task = peers_name_thread(&linking->peers, (uint32_t)(owner->tid ? owner->tid : owner->pid),
                              u64_min(edge->ns, waiter->weight_ns));
    task->tid = owner->tid;
    edge->task = task->id ? task : NULL;
    edge->via = task->id || !owner->pid ? owner->via : VIA_UNKNOWN;
    /* An idle wait that stays unknown can still be given to its waker when it ends. */
    if (edge->via != VIA_UNKNOWN || blocked || sleeper->seen.state != 'S' || owner->stopped)
        edge->what = owner->what;
}

/* The one place where a sleep that has not ended is charged. */
static void add_open_sleep(struct linking *linking, const struct waiter *waiter,
                           struct wait_causes *causes)
{
    const struct open_sleep *open = &linking->causes.open;
    struct task_key owner;
    struct wait_edge edge = {NULL,    open->via, open->what, 0, open->blocked ? open->ns : 0,
                             open->ns};
    if (!open->ns)
        return;
    add_owner(linking, waiter, &edge, &owner);
    row_add_wait_edge(linking->frame, waiter->row, &edge);
    bool known = !wait_edge_is_unknown(&edge);
    wait_causes_note_open(causes, open, known);
    edge.blocked_ns = edge.blocked_ns ? open->earlier_ns : 0;
    edge.ns = open->earlier_ns;
    row_add_earlier_edge(linking->frame, waiter->row, &edge);
}

/* A client that polls with a timeout, and hears nothing, waits for its server all the time. */
static void join_timeouts(struct linking *linking, const struct waiter *waiter)
{
    const struct census *census = &linking->rows->view->context->census;
    const struct sleeper *sleeper = census_find(census, (pid_t)waiter->known->last.tid);
    struct cause_list *causes = &linking->causes;
    if (!sleeper || !causes->open.ns || !sleeper_still_awaits_reply(census, sleeper) ||
        row_get(linking->frame, waiter->row, FIELD_WAIT_TIMER).value)
        return;
    VEC_FOREACH (listed, &causes->edges)
        if (listed->edge.via == VIA_SOCKET)
            return;
    VEC_FOREACH (listed, &causes->edges) {
        if (listed->edge.via != VIA_TIMER)
            continue;
        causes->open.ns += listed->edge.ns;
        causes->open.earlier_ns += listed->earlier_ns;
        listed->edge.ns = listed->edge.count = listed->earlier_ns = 0;
    }
}

static void add_edges_of(struct linking *linking, const struct waiter *waiter)
{
    struct probe_states *states = waiter->known->probes;
    struct wait_causes none = {0};
    struct wait_causes *causes =
        states && states->of[PROBE_WAITS] ? waits_causes_of(states->of[PROBE_WAITS]) : &none;
    wait_causes_list(causes, linking->frame, waiter->row, &linking->peers.arena, &linking->causes);
    join_timeouts(linking, waiter);
    bool lists_rivals = !fields_have(linking->frame->unasked, FIELD_QUEUED_BEHIND) ||
                        row_get(linking->frame, waiter->row, FIELD_WAIT_QUEUED).value >=
                            linking->frame->elapsed_ns / CONTENDED_SHARE;
    VEC_FOREACH (listed, &linking->causes.edges)
        if (lists_rivals || listed->edge.via != VIA_CPU)
            add_listed(linking, waiter, listed);
    add_open_sleep(linking, waiter, causes);
}

static void add_outsider(struct linking *linking, const struct outsider *outsider)
{
    struct frame *frame = linking->frame;
    union key key = KEY_OF({.task = &outsider->key}, {.text = outsider->process_name});
    struct row *row = &frame_add_row(frame, ROWS_OUTSIDE, key)->row;
    if (outsider->ppid)
        row_set(frame, row, FIELD_OUTSIDE_PPID, (struct cell){outsider->ppid, QUALITY_EXACT});
    if (outsider->ended) /* whoever keeps starting such tasks is to blame for them */
        peers_name_parent(&linking->peers, outsider);
    struct known_task *known = outsider->known;
    if (!known)
        return;
    char state = known->exited_ns ? 'X' : totals_state_letter(&known->last);
    row_set(frame, row, FIELD_STATE, (struct cell){(uint64_t)state, QUALITY_EXACT});
    struct probed_task task =
        rows_describe_probed(linking->rows, linking->interval, known, PROBE_WAITS, QUALITY_EXACT);
    waits_bpf_probe.add_fields(known->probes ? known->probes->of[PROBE_WAITS] : NULL, &task, frame,
                               row);
    /* What a rival for a CPU waits for is no part of any chain. */
    add_edges_of(linking,
                 &(struct waiter){known, row, outsider->awaited ? outsider->weight_ns : 0});
}

/* Those outside the target that it has held up. */
static void name_waiters(struct linking *linking)
{
    VEC_FOREACH (known, &linking->rows->listed) {
        void *state = (*known)->probes ? (*known)->probes->of[PROBE_WAITS] : NULL;
        uint64_t blocked_ns = 0;
        if (!state || peers_have_row(&linking->peers, (*known)->last.tid))
            continue;
        VEC_FOREACH (edge, &waits_causes_of(state)->edges)
            if (edge->blocked_ns && peers_have_row(&linking->peers, edge->peer.tid))
                blocked_ns += edge->blocked_ns;
        if (blocked_ns)
            peers_name_waiter(&linking->peers, (*known)->last.tid, blocked_ns);
    }
}

/* The heaviest first. */
static void add_outsiders(struct linking *linking)
{
    const struct frame *frame = linking->frame;
    struct outsider outsider;
    while (frame->keyed[ROWS_OUTSIDE].count < MOST_OUTSIDERS &&
           peers_take_outsider(&linking->peers, frame->elapsed_ns / OUTSIDER_SHARE, &outsider))
        add_outsider(linking, &outsider);
}

void edges_add(const struct rows *rows, const struct interval *interval, struct frame *frame)
{
    if (!(rows->hooks->probed & 1U << PROBE_WAITS) || !fields_overlap(frame->fields, FIELDS_WAITS))
        return;
    struct linking linking = {rows, interval, .frame = frame};
    peers_init(&linking.peers, rows, frame);
    for (size_t i = 0; i < rows->by_row.count; i++)
        if (rows->by_row.items[i])
            add_edges_of(&linking, &(struct waiter){rows->by_row.items[i],
                                                    &frame->tasks.items[i].row, UINT64_MAX});
    /* A crowd of clients must not take the rows of the target's own chains. */
    add_outsiders(&linking);
    name_waiters(&linking);
    add_outsiders(&linking);
    vec_free(&linking.causes.edges);
    peers_free(&linking.peers);
}
