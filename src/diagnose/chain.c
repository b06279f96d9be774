#include "diagnose/chain.h"

#include <math.h>

#include "base/hash.h"
#include "model/wait_edges.h"

/* A ring of waits is a deadlock once each of its threads has slept this long. */
#define DEADLOCK_NS (0.8 * NS_PER_S)

struct awaited {
    const struct survey_thread *thread; /* NULL if it has no row */
    const struct task_key *task;
    double ns;
};

/* The sleeps of one step that lead one way: to the workers of one name, or to one device. */
struct way {
    uint64_t key;
    enum wait_via via;
    const char *what;
    double what_ns; /* of the longest edge, which gave `what` */
    double ns, blocked_ns, count;
    double waiters_lived_ns;
    const struct survey_thread *last_waiter;
    VEC(struct awaited) awaited;
};

typedef VEC(struct way) way_list;

struct walk {
    const struct survey *survey;
    struct map passed; /* threads, by their addresses */
    enum chain_start start;
    size_t depth;
};

static const struct map_entry *find_passed(const struct walk *walk,
                                           const struct survey_thread *thread)
{
    return map_find(&walk->passed, (uintptr_t)thread);
}

static bool is_stopped(const struct survey *survey, const struct survey_thread *thread)
{
    return survey_gauge(survey, thread->row, FIELD_STATE) == 'T' ||
           survey_count(survey, thread->row, FIELD_WAIT_STOPPED) > thread->lived_ns / 2;
}

/* The writer of a quiet pipe holds nobody up. */
static bool has_more_to_write(const struct survey *survey, const struct wait_edge *edge)
{
    const struct survey_thread *writer = edge->task ? survey_find_thread(survey, edge->task) : NULL;
    return edge->via == VIA_PIPE && writer &&
           (work_times_total(&writer->times) > writer->lived_ns / 2 || is_stopped(survey, writer));
}

/* How much of the edge belongs to this step. */
static double weigh(const struct walk *walk, const struct wait_edge *edge)
{
    double ns = (double)edge->ns, blocked_ns = (double)edge->blocked_ns;
    if (walk->depth)
        return edge->via == VIA_CHILD || edge->via == VIA_TIMER ||
                       has_more_to_write(walk->survey, edge)
                   ? ns
                   : blocked_ns;
    switch (walk->start) {
    case CHAIN_FROM_BLOCKED:
        return edge->via == VIA_DISK ? 0 : blocked_ns;
    case CHAIN_FROM_CHILD:
        return edge->via == VIA_CHILD ? ns : 0;
    case CHAIN_FROM_PIPE:
        return has_more_to_write(walk->survey, edge) ? ns : 0;
    default:
        return ns;
    }
}

static struct way *way_with_key(way_list *ways, struct map *index, uint64_t key)
{
    bool added;
    struct map_entry *entry = map_insert(index, key, &added);
    if (added) {
        entry->number = ways->count;
        vec_push(ways, (struct way){.key = key, .what = ""});
    }
    return &ways->items[entry->number];
}

static void add_awaited(struct way *way, struct map *index, struct awaited awaited)
{
    bool added;
    uint64_t key = hash_text(hash_mix(way->key, awaited.task->id), awaited.task->name);
    struct map_entry *entry = map_insert(index, key, &added);
    if (added) {
        entry->number = way->awaited.count;
        vec_push(&way->awaited, awaited);
    } else {
        way->awaited.items[entry->number].ns += awaited.ns;
    }
}

static void add_ways(way_list *ways, struct map *index, const struct walk *walk,
                     const struct survey_thread *waiter)
{
    double stretch = survey_stretch(walk->survey, FIELD_WAITS_FOR);
    ENTRIES_FOREACH(entry, waiter->row, FIELD_WAITS_FOR)
    {
        struct wait_edge edge = wait_edge_of(entry);
        double ns = weigh(walk, &edge) * stretch;
        if (ns <= 0 || key_is_rest(&field_table[FIELD_WAITS_FOR].key, entry->key))
            continue;
        const struct survey_thread *thread =
            edge.task ? survey_find_thread(walk->survey, edge.task) : NULL;
        const char *name = thread ? thread->party.name : edge.task ? edge.task->name : edge.what;
        struct way *way = way_with_key(ways, index, hash_text(edge.via, name));
        way->via = edge.via;
        way->ns += ns;
        way->blocked_ns += (double)edge.blocked_ns * stretch;
        way->count += (double)edge.count * stretch;
        if (*edge.what && ns > way->what_ns) {
            way->what = edge.what;
            way->what_ns = ns;
        }
        if (way->last_waiter != waiter)
            way->waiters_lived_ns += waiter->lived_ns;
        way->last_waiter = waiter;
        if (edge.task)
            add_awaited(way, index, (struct awaited){thread, edge.task, ns});
    }
}

/*
 * Whether these sleeps can be why the step before waited `awaited_ns` for these threads. Sleeps
 * without work in hand may be the pauses between requests, unless they must overlap that wait or
 * are about as long.
 */
static bool explains(const struct way *way, double awaited_ns, double lived_ns)
{
    double wanted_ns = fmin(awaited_ns, lived_ns);
    if (way->ns < wanted_ns / 2)
        return false;
    return way->blocked_ns >= wanted_ns / 2 || way->ns <= 2 * wanted_ns ||
           way->ns + wanted_ns - lived_ns >= wanted_ns / 2;
}

static int by_time(const void *untyped_a, const void *untyped_b)
{
    const struct awaited *a = untyped_a, *b = untyped_b;
    if (a->ns != b->ns)
        return a->ns > b->ns ? -1 : 1;
    return (a->task->id > b->task->id) - (a->task->id < b->task->id);
}

/* The longest way on from the waiters, for the caller to free. Its `ns` is 0 if there is none. */
static struct way choose_way(const struct walk *walk, const thread_list *waiters, double awaited_ns)
{
    way_list ways = {0};
    struct map index = {0};
    double lived_ns = 0;
    VEC_FOREACH (waiter, waiters) {
        add_ways(&ways, &index, walk, *waiter);
        lived_ns += (*waiter)->lived_ns;
    }
    struct way *best = NULL;
    VEC_FOREACH (way, &ways)
        if ((!best || way->ns > best->ns) && (!walk->depth || explains(way, awaited_ns, lived_ns)))
            best = way;
    struct way chosen = best ? *best : (struct way){0};
    VEC_FOREACH (way, &ways)
        if (way != best)
            vec_free(&way->awaited);
    vec_free(&ways);
    map_free(&index);
    vec_sort(&chosen.awaited, by_time);
    return chosen;
}

static struct hop hop_of(const struct way *way)
{
    struct hop hop = {
        .via = wait_via_word(way->via),
        .what = way->what,
        .share_pct = fmin(100 * way->ns / fmax(way->waiters_lived_ns, 1), 100),
        .ns = (uint64_t)fmin(way->ns, 0x1p62),
        .count = (uint64_t)fmin(round(way->count), 0x1p62),
    };
    const struct awaited *longest = way->awaited.count ? way->awaited.items : NULL;
    if (longest && longest->thread)
        hop.task = longest->thread->party;
    else if (longest)
        hop.task = (struct party){longest->task->name, longest->task->pid, longest->task->tid, 0};
    return hop;
}

/* The thread that this one's sleep is for, if that sleep is long and has one owner. */
static const struct survey_thread *stuck_behind(const struct survey *survey,
                                                const struct survey_thread *thread, struct hop *hop)
{
    double asleep_ns = survey_gauge(survey, thread->row, FIELD_ASLEEP_FOR_NS);
    if (!(asleep_ns >= DEADLOCK_NS))
        return NULL;
    struct walk walk = {.survey = survey, .depth = 1};
    thread_list alone = {&thread, 1, 1};
    struct way way = choose_way(&walk, &alone, fmin(asleep_ns, survey->span_ns));
    const struct survey_thread *owner = way.awaited.count ? way.awaited.items->thread : NULL;
    /* Edges that ended often may be older than the sleep, unless it fills the whole span. */
    if (way.count > 1 && asleep_ns < survey->span_ns / 2)
        owner = NULL;
    *hop = hop_of(&way);
    vec_free(&way.awaited);
    return owner;
}

/* Thread by thread, since a ring of groups need not be a ring of threads. */
static bool find_deadlock(struct chain *chain, const struct survey *survey,
                          const struct survey_thread *thread)
{
    const struct survey_thread *path[CHAIN_LIMIT];
    for (size_t count = 0; thread && count < CHAIN_LIMIT;) {
        path[count] = thread;
        thread = stuck_behind(survey, thread, &chain->hops[count++]);
        for (size_t i = 0; i < count; i++) {
            if (path[i] != thread)
                continue;
            chain->count = count;
            chain->deadlock = true;
            chain->ring_start = i;
            chain->end = (int)i;
            vec_push(&chain->end_threads, i + 1 < count ? path[i + 1] : thread);
            return true;
        }
    }
    return false;
}

/* Takes the threads that the way leads to, and that are not passed yet, as the new end. */
static void advance(struct chain *chain, const struct walk *walk, const struct way *way)
{
    chain->end = (int)chain->count - 1;
    chain->end_awaited_ns = way->ns;
    chain->end_threads.count = 0;
    VEC_FOREACH (awaited, &way->awaited)
        if (awaited->thread && awaited->ns >= way->awaited.items->ns / 4 &&
            !find_passed(walk, awaited->thread))
            vec_push(&chain->end_threads, awaited->thread);
}

void chain_follow(struct chain *chain, const struct survey *survey, const thread_list *waiters,
                  enum chain_start start)
{
    *chain = (struct chain){.end = -1};
    VEC_FOREACH (waiter, waiters)
        if ((*waiter)->times.blocked_ns > 0 && find_deadlock(chain, survey, *waiter))
            return;
    struct walk walk = {.survey = survey, .start = start};
    for (const thread_list *from = waiters; from->count && walk.depth < CHAIN_LIMIT; walk.depth++) {
        struct way way = choose_way(&walk, from, chain->end_awaited_ns);
        const struct survey_thread *next = way.awaited.count ? way.awaited.items->thread : NULL;
        /* Threads that take turns with a lock wait for each other, and that ends the chain. */
        bool goes_on = way.ns > 0 && !(next && find_passed(&walk, next));
        if (goes_on)
            chain->hops[chain->count++] = hop_of(&way);
        goes_on &= way.awaited.count > 0;
        VEC_FOREACH (waiter, from)
            if (*waiter != next)
                map_insert(&walk.passed, (uintptr_t)*waiter, NULL);
        if (goes_on)
            advance(chain, &walk, &way);
        vec_free(&way.awaited);
        if (!goes_on)
            break;
        from = &chain->end_threads;
    }
    map_free(&walk.passed);
}

void chain_free(struct chain *chain)
{
    vec_free(&chain->end_threads);
}
