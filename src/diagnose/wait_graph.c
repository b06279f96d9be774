#include "diagnose/wait_graph.h"

#include <math.h>

#include "base/hash.h"
#include "base/mem.h"
#include "diagnose/functions.h"
#include "model/sleep_stack.h"
#include "model/wait_edges.h"

/* Of the span, for waiters to be listed. */
#define LEAST_BLOCKED_SHARE 0.01
#define LEAST_IDLE_SHARE 0.1
/* Each takes a pass over the profile. */
#define HOT_FUNCTION_LIMIT 16

/* An edge, from the side of the thread that it leads to. */
struct incoming {
    const struct survey_thread *waiter;
    const struct breakdown_entry *entry;
    const struct incoming *next;
};

struct node {
    const struct incoming *incoming;
    double stretch;
    uint64_t reading; /* the last one whose row had this thread */
};

struct wait_graph {
    struct survey survey;
    struct frame *const *sampled;
    size_t sampled_count;
    struct node *nodes; /* one for each of the survey's threads */
    uint64_t reading;
    struct map hot_functions; /* by process id */
    wait_cycle_list cycles;
    bool knows_cycles;
    struct arena arena;
};

static struct node *node_of(const struct wait_graph *graph, const struct survey_thread *thread)
{
    return &graph->nodes[thread - graph->survey.threads];
}

static void index_edges(struct wait_graph *graph, const struct survey_thread *waiter)
{
    if (waiter->process->of_kernel && waiter->times.blocked_ns <= 0)
        return;
    node_of(graph, waiter)->stretch = chain_stretch(&graph->survey, waiter);
    ENTRIES_FOREACH (entry, waiter->row, FIELD_WAITS_FOR) {
        const struct task_key *task = wait_edge_of(entry).task;
        const struct survey_thread *awaited =
            task ? survey_find_thread(&graph->survey, task) : NULL;
        if (!awaited)
            continue;
        struct incoming *incoming = arena_alloc(&graph->arena, sizeof *incoming);
        *incoming = (struct incoming){waiter, entry, node_of(graph, awaited)->incoming};
        node_of(graph, awaited)->incoming = incoming;
    }
}

struct wait_graph *wait_graph_create(const struct frame *frame, struct frame *const *sampled,
                                     size_t sampled_count)
{
    if (!fields_have(frame->fields, FIELD_WAITS_FOR))
        return NULL;
    struct wait_graph *graph = mem_zeroed(1, sizeof *graph);
    survey_init(&graph->survey, frame, false);
    graph->sampled = sampled;
    graph->sampled_count = sampled_count;
    graph->nodes = mem_zeroed(graph->survey.thread_count, sizeof *graph->nodes);
    for (size_t i = 0; i < graph->survey.thread_count; i++)
        index_edges(graph, &graph->survey.threads[i]);
    return graph;
}

void wait_graph_destroy(struct wait_graph *graph)
{
    if (!graph)
        return;
    VEC_FOREACH (cycle, &graph->cycles)
        vec_free(cycle);
    vec_free(&graph->cycles);
    map_free(&graph->hot_functions);
    arena_free(&graph->arena);
    survey_free(&graph->survey);
    free(graph->nodes);
    free(graph);
}

const struct survey *wait_graph_survey(const struct wait_graph *graph)
{
    return &graph->survey;
}

static void add_cycle(struct wait_graph *graph, const struct survey_thread *first)
{
    wait_cycle cycle = {0};
    const struct survey_thread *thread = first;
    do {
        struct hop hop;
        struct link link;
        thread = chain_stuck_behind(&graph->survey, thread, &hop, &link);
        vec_push(&cycle, hop);
    } while (thread != first);
    vec_push(&graph->cycles, cycle);
}

/* A thread is stuck behind at most one other, so each needs only one visit. */
const wait_cycle_list *wait_graph_cycles(struct wait_graph *graph)
{
    if (graph->knows_cycles)
        return &graph->cycles;
    const struct survey *survey = &graph->survey;
    size_t *walk_of = mem_zeroed(survey->thread_count, sizeof *walk_of);
    for (size_t i = 0; i < survey->thread_count; i++) {
        const struct survey_thread *thread = &survey->threads[i];
        if (thread->times.blocked_ns <= 0)
            continue;
        while (thread && !walk_of[thread - survey->threads]) {
            struct hop hop;
            struct link link;
            walk_of[thread - survey->threads] = i + 1;
            thread = chain_stuck_behind(survey, thread, &hop, &link);
        }
        if (thread && walk_of[thread - survey->threads] == i + 1)
            add_cycle(graph, thread);
    }
    free(walk_of);
    graph->knows_cycles = true;
    return &graph->cycles;
}

static int oldest_first(const void *untyped_a, const void *untyped_b)
{
    const struct survey_thread *const *a = untyped_a, *const *b = untyped_b;
    return ORDER((*a)->id, (*b)->id);
}

/*
 * A lock that keeps no owner is unknown while the wait goes on, and shows no work in hand once it
 * has ended. So the same thread's longer waits on a condition name the holder.
 */
static void prefer_ended_waits(const struct survey *survey, struct row_waits *waits)
{
    const struct survey_thread *waiter = waits->chain.links->waiter;
    struct chain chain;
    chain_follow(&chain, survey, &(thread_list){&waiter, 1, 1}, CHAIN_FROM_TASK);
    bool better = chain.count && chain.hops->ns > waits->chain.hops->ns &&
                  (hop_is_via(chain.hops, VIA_FUTEX) || hop_is_via(chain.hops, VIA_OTHER));
    chain_free(better ? &waits->chain : &chain);
    if (better) {
        waits->chain = chain;
        waits->start = CHAIN_FROM_TASK;
    }
}

/* Work in hand comes first, so that a row's idle threads do not hide the one that is held up. */
static void follow_chain(const struct survey *survey, const thread_list *threads,
                         struct row_waits *waits)
{
    static const enum chain_start starts[] = {CHAIN_FROM_BLOCKED, CHAIN_FROM_DISK, CHAIN_FROM_CHILD,
                                              CHAIN_FROM_PIPE,    CHAIN_FROM_TASK, CHAIN_FROM_ANY};
    thread_list waiters = {0};
    for (size_t i = 0; i < ARRAY_COUNT(starts); i++) {
        if (starts[i] == CHAIN_FROM_TASK && waits->chain.count)
            break;
        waiters.count = 0;
        VEC_FOREACH (thread, threads)
            if (chain_can_start(survey, *thread, starts[i]))
                vec_push(&waiters, *thread);
        if (!waiters.count)
            continue;
        vec_sort(&waiters, oldest_first); /* so that a ring is always entered at one thread */
        struct chain chain;
        chain_follow(&chain, survey, &waiters, starts[i]);
        /* A brief wait for a reply gives way to a long one for a disk or a child. */
        bool better = chain.count && (!waits->chain.count || chain.deadlock ||
                                      chain.hops->ns / 4 > waits->chain.hops->ns);
        chain_free(better ? &waits->chain : &chain);
        if (better) {
            waits->chain = chain;
            waits->start = starts[i];
        }
        if (waits->chain.deadlock || waits->chain.hops->share_pct >= 25)
            break;
    }
    vec_free(&waiters);
    if (waits->chain.count && waits->start == CHAIN_FROM_BLOCKED &&
        hop_is_via(waits->chain.hops, VIA_UNKNOWN))
        prefer_ended_waits(survey, waits);
}

static const char *find_function(struct wait_graph *graph, const struct row_waits *waits)
{
    enum field_id state = waits->activity.state;
    if (state != FIELD_WAIT_RUNNING && state != FIELD_WAIT_QUEUED &&
        state != FIELD_WAIT_THROTTLED) {
        const char *function = row_sleep_stack(waits->end->row).function;
        return *function ? function : NULL;
    }
    uint64_t process_id = waits->end->party.process_id;
    const struct map_entry *known = map_find(&graph->hot_functions, process_id);
    if (known || !process_id || graph->hot_functions.count >= HOT_FUNCTION_LIMIT)
        return known ? known->pointer : NULL;
    const char *function =
        functions_find_hottest(graph->sampled, graph->sampled_count, process_id, &graph->arena);
    map_insert(&graph->hot_functions, process_id, NULL)->pointer = (void *)function;
    return function;
}

/* A waiter_group while it is added up. */
struct tally {
    struct waiter_group group;
    waiting_list waiters;
    double ns, blocked_ns, count, what_ns;
};

typedef VEC(struct tally) tally_list;

static void tally_edge(tally_list *tallies, struct map *index, const struct incoming *incoming,
                       double stretch)
{
    const struct survey_thread *waiter = incoming->waiter;
    struct wait_edge edge = wait_edge_of(incoming->entry);
    /* Blocked and idle threads of one program are kept apart. */
    uint64_t key = hash_text(hash_mix(edge.via, edge.blocked_ns > edge.ns / 2), waiter->party.name);
    bool added;
    struct map_entry *entry = map_insert(index, key, &added);
    if (added)
        entry->number = tallies->count;
    if (entry->number >= tallies->count)
        vec_push(tallies,
                 (struct tally){.group.hop = {.via = wait_via_word(edge.via), .what = ""}});
    struct tally *tally = &tallies->items[entry->number];
    entry = map_insert(index, hash_mix(key, (uintptr_t)waiter), &added);
    if (added)
        entry->number = tally->waiters.count;
    if (entry->number >= tally->waiters.count)
        vec_push(&tally->waiters, (struct waiting){waiter, 0});
    tally->waiters.items[entry->number].ns += (double)edge.ns * stretch;
    if (*edge.what && (double)edge.ns > tally->what_ns) {
        tally->group.hop.what = edge.what;
        tally->what_ns = (double)edge.ns;
    }
    tally->ns += (double)edge.ns * stretch;
    tally->blocked_ns += (double)edge.blocked_ns * stretch;
    tally->count += (double)edge.count * stretch;
}

bool waiter_group_is_blocked(const struct waiter_group *group)
{
    return group->blocked_ns > group->hop.ns / 2;
}

static int blocked_and_longest_first(const void *untyped_a, const void *untyped_b)
{
    const struct waiter_group *a = untyped_a, *b = untyped_b;
    int order = ORDER(waiter_group_is_blocked(b), waiter_group_is_blocked(a));
    /* In steps, so that waiters with about the same time keep their places. */
    order = order ? order
                  : ORDER(lround(2 * log2((double)b->hop.ns + 1)),
                          lround(2 * log2((double)a->hop.ns + 1)));
    order = order ? order : ORDER(a->thread->id, b->thread->id);
    return order ? order : strcmp(a->hop.via, b->hop.via);
}

static void find_waiters(struct wait_graph *graph, const thread_list *threads,
                         struct row_waits *waits)
{
    tally_list tallies = {0};
    struct map index = {0};
    graph->reading++;
    VEC_FOREACH (thread, threads)
        node_of(graph, *thread)->reading = graph->reading;
    VEC_FOREACH (thread, threads)
        for (const struct incoming *in = node_of(graph, *thread)->incoming; in; in = in->next)
            if (node_of(graph, in->waiter)->reading != graph->reading)
                tally_edge(&tallies, &index, in, node_of(graph, in->waiter)->stretch);

    VEC(struct waiter_group) groups = {0};
    VEC_FOREACH (tally, &tallies) {
        struct waiter_group group = tally->group;
        struct main_waiters chief = main_waiters_of(&tally->waiters);
        vec_free(&tally->waiters);
        if (tally->blocked_ns < LEAST_BLOCKED_SHARE * graph->survey.span_ns &&
            tally->ns < LEAST_IDLE_SHARE * graph->survey.span_ns)
            continue;
        group.thread = chief.longest;
        group.thread_count = chief.count;
        group.hop.task = group.thread->party;
        group.hop.share_pct = 100 * chief.share;
        group.hop.ns = (uint64_t)fmin(tally->ns, 0x1p62);
        group.hop.count = (uint64_t)fmin(round(tally->count), 0x1p62);
        group.blocked_ns = (uint64_t)fmin(tally->blocked_ns, 0x1p62);
        vec_push(&groups, group);
    }
    vec_sort(&groups, blocked_and_longest_first);
    for (; waits->waiter_count < u64_min(groups.count, WAITER_LIMIT); waits->waiter_count++)
        waits->waiters[waits->waiter_count] = groups.items[waits->waiter_count];
    waits->waiters_left_out = groups.count - waits->waiter_count;
    vec_free(&groups);
    vec_free(&tallies);
    map_free(&index);
}

void wait_graph_read(struct wait_graph *graph, const thread_list *threads, struct row_waits *waits)
{
    const struct survey *survey = &graph->survey;
    const struct chain *chain = &waits->chain;
    *waits = (struct row_waits){.chain.end = -1, .thread_count = threads->count};
    follow_chain(survey, threads, waits);
    if (chain->end_threads.count && !chain->deadlock) {
        waits->end = chain->end_threads.items[0];
        waits->activity = chain_end_activity(chain, survey);
        waits->function = find_function(graph, waits);
    }
    find_waiters(graph, threads, waits);
}

void wait_graph_read_tasks(struct wait_graph *graph, const uint32_t *tasks, size_t count,
                           struct row_waits *waits)
{
    thread_list threads = {0};
    for (size_t i = 0; i < count; i++)
        vec_push(&threads, &graph->survey.threads[tasks[i]]);
    wait_graph_read(graph, &threads, waits);
    vec_free(&threads);
}

void row_waits_free(struct row_waits *waits)
{
    chain_free(&waits->chain);
}

bool row_waits_is_held_up(const struct row_waits *waits)
{
    return waits->chain.count && waits->start != CHAIN_FROM_TASK && waits->start != CHAIN_FROM_ANY;
}
