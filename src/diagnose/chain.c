#include "diagnose/chain.h"

#include <ctype.h>
#include <math.h>

#include "base/hash.h"
#include "diagnose/rule.h"
#include "model/wait_edges.h"

/* A ring of waits is a deadlock once each of its threads has slept this long. */
#define DEADLOCK_NS (0.8 * NS_PER_S)
#define START_SHARE 0.05
#define FEW_SLEEPS 5
/* A step goes on from at most so many threads, which bounds the cost of a chain. */
#define STEP_THREAD_LIMIT 64
/* Of workers that are awaited nearly as long as the longest, the oldest is named every time. */
#define NEAR_SHARE 0.75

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
    waiting_list waiters;
    VEC(struct awaited) awaited;
};

typedef VEC(struct way) way_list;

struct walk {
    const struct survey *survey;
    struct map passed; /* threads, by their addresses */
    enum chain_start start;
    size_t depth;
};

bool hop_is_via(const struct hop *hop, enum wait_via via)
{
    return strcmp(hop->via, wait_via_word(via)) == 0;
}

static const struct map_entry *find_passed(const struct walk *walk,
                                           const struct survey_thread *thread)
{
    return map_find(&walk->passed, (uintptr_t)thread);
}

static bool is_stopped(const struct survey *survey, const struct survey_thread *thread)
{
    return survey_time_in(survey, thread, FIELD_WAIT_STOPPED) > thread->lived_ns / 2;
}

/* The writer of a quiet pipe holds nobody up. */
static bool has_more_to_write(const struct survey *survey, const struct wait_edge *edge)
{
    const struct survey_thread *writer = edge->task ? survey_find_thread(survey, edge->task) : NULL;
    return edge->via == VIA_PIPE && writer &&
           (work_times_total(&writer->times) > writer->lived_ns / 2 || is_stopped(survey, writer));
}

/* A wait on a condition or a signal: for a lock that a program built itself, or for more work. */
static bool is_on_condition(enum wait_via via)
{
    return via == VIA_FUTEX || via == VIA_OTHER;
}

/* How much of the edge belongs to this step. */
static double weigh(const struct walk *walk, const struct wait_edge *edge)
{
    double ns = (double)edge->ns, blocked_ns = (double)edge->blocked_ns;
    if (walk->depth)
        return edge->via == VIA_CHILD || edge->via == VIA_TIMER ||
                       (edge->task && is_on_condition(edge->via)) ||
                       has_more_to_write(walk->survey, edge)
                   ? ns
                   : blocked_ns;
    switch (walk->start) {
    case CHAIN_FROM_BLOCKED:
        return edge->via == VIA_DISK ? 0 : blocked_ns;
    case CHAIN_FROM_CHILD:
        return edge->task && edge->via == VIA_CHILD ? ns : 0;
    case CHAIN_FROM_PIPE:
        return has_more_to_write(walk->survey, edge) ? ns : 0;
    case CHAIN_FROM_DISK:
        return edge->via == VIA_DISK ? ns : 0;
    case CHAIN_FROM_TASK:
        /* A join that goes on is a main thread with nothing left to do. */
        return edge->task && (edge->count || edge->via != VIA_FUTEX) ? ns : 0;
    default:
        return wait_edge_is_unknown(edge) ? 0 : ns;
    }
}

/*
 * A thread that has slept throughout may have had its row for only a part of the span.
 * What is known of that sleep is true of all of it.
 */
static bool slept_throughout(const struct survey *survey, const struct survey_thread *thread)
{
    return !thread->folded && thread->times.cpu_ns == 0 &&
           survey_gauge(survey, thread->row, FIELD_ASLEEP_FOR_NS) >= thread->lived_ns;
}

double chain_stretch(const struct survey *survey, const struct survey_thread *thread)
{
    double told_ns = 0;
    if (slept_throughout(survey, thread)) {
        ENTRIES_FOREACH (entry, thread->row, FIELD_WAITS_FOR)
            told_ns += (double)wait_edge_of(entry).ns;
    }
    return told_ns > 0 ? thread->lived_ns / told_ns : survey_stretch(survey, FIELD_WAITS_FOR);
}

bool chain_can_start(const struct survey *survey, const struct survey_thread *thread,
                     enum chain_start start)
{
    const struct walk walk = {.survey = survey, .start = start};
    double ns = 0;
    ENTRIES_FOREACH (entry, thread->row, FIELD_WAITS_FOR) {
        struct wait_edge edge = wait_edge_of(entry);
        ns += weigh(&walk, &edge);
    }
    return ns > 0 && ns * chain_stretch(survey, thread) >= START_SHARE * thread->lived_ns;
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

static void add_waiter(struct way *way, const struct survey_thread *waiter, double ns)
{
    if (!way->waiters.count || way->waiters.items[way->waiters.count - 1].thread != waiter)
        vec_push(&way->waiters, (struct waiting){waiter, 0});
    way->waiters.items[way->waiters.count - 1].ns += ns;
}

static void way_free(struct way *way)
{
    vec_free(&way->waiters);
    vec_free(&way->awaited);
}

struct main_waiters main_waiters_of(const waiting_list *waiters)
{
    struct main_waiters chief = {0};
    double longest_ns = 0, ns = 0, lived_ns = 0;
    VEC_FOREACH (waiter, waiters)
        longest_ns = fmax(longest_ns, waiter->ns);
    VEC_FOREACH (waiter, waiters) {
        if (waiter->ns < longest_ns / 4)
            continue;
        if (waiter->ns >= NEAR_SHARE * longest_ns &&
            (!chief.longest || waiter->thread->id < chief.longest->id))
            chief.longest = waiter->thread;
        chief.count++;
        ns += waiter->ns;
        lived_ns += waiter->thread->lived_ns;
    }
    chief.share = fmin(ns / fmax(lived_ns, 1), 1);
    return chief;
}

/*
 * Within a process, threads go by their own names, and those of a pool differ only in a number. The
 * waits for a lock stay together whoever ends them, so that skip_convoy can find its holder.
 */
static uint64_t key_of_way(const struct wait_edge *edge, const struct survey_thread *waiter,
                           const struct survey_thread *awaited)
{
    if (!awaited)
        return hash_text(edge->via, edge->task ? edge->task->name : edge->what);
    if (edge->via == VIA_FILE_LOCK && *edge->what)
        return hash_text(edge->via, edge->what);
    if (edge->via == VIA_FUTEX && edge->blocked_ns && awaited->party.pid == waiter->party.pid)
        return hash_mix(edge->via, (uint64_t)waiter->party.pid);
    uint64_t key = hash_text(edge->via, awaited->party.name);
    for (const char *at = awaited->thread_name; awaited->party.pid == waiter->party.pid && *at;
         at++)
        key = isdigit((unsigned char)*at) ? key : hash_mix(key, (uint64_t)*at);
    return key;
}

static void add_ways(way_list *ways, struct map *index, const struct walk *walk,
                     const struct survey_thread *waiter)
{
    double stretch = chain_stretch(walk->survey, waiter);
    ENTRIES_FOREACH (entry, waiter->row, FIELD_WAITS_FOR) {
        struct wait_edge edge = wait_edge_of(entry);
        double ns = weigh(walk, &edge) * stretch;
        if (ns <= 0 || key_is_rest(&field_table[FIELD_WAITS_FOR].key, entry->key))
            continue;
        const struct survey_thread *thread =
            edge.task ? survey_find_thread(walk->survey, edge.task) : NULL;
        struct way *way = way_with_key(ways, index, key_of_way(&edge, waiter, thread));
        way->via = edge.via;
        way->ns += ns;
        way->blocked_ns += (double)edge.blocked_ns * stretch;
        way->count += (double)edge.count * stretch;
        if (*edge.what && ns > way->what_ns) {
            way->what = edge.what;
            way->what_ns = ns;
        }
        add_waiter(way, waiter, ns);
        if (edge.task)
            add_awaited(way, index, (struct awaited){thread, edge.task, ns});
    }
}

/*
 * Whether these sleeps can be why the step before waited `awaited_ns` for these threads. Sleeps
 * without work in hand may be the pauses between requests. They count if they must overlap that
 * wait, or if they are about as long and the threads' own work does not explain it.
 */
static bool explains(const struct way *way, double awaited_ns, double lived_ns, double work_ns)
{
    double wanted_ns = fmin(awaited_ns, lived_ns);
    if (way->ns < wanted_ns / 2)
        return false;
    if (way->blocked_ns >= wanted_ns / 2 || way->ns + wanted_ns - lived_ns >= wanted_ns / 2)
        return true;
    bool may_be_pool = is_on_condition(way->via) && way->count > 0;
    return !may_be_pool && way->ns <= 2 * wanted_ns && work_ns < wanted_ns / 2;
}

/*
 * Without work in hand, the size of a pool must not decide. A lock's waiter sleeps again and again
 * for one that is occupied, and an idle worker seldom, for one that waits for input itself.
 */
static double rank_of(const struct walk *walk, const struct way *way)
{
    if (walk->depth || walk->start != CHAIN_FROM_TASK || !way->awaited.count)
        return way->ns;
    struct main_waiters waiters = main_waiters_of(&way->waiters);
    const struct survey_thread *awaited = way->awaited.items->thread;
    double input_ns = awaited ? survey_count(walk->survey, awaited->row, FIELD_WAIT_INPUT) : 0;
    double idle_share = awaited ? fmin(input_ns / fmax(awaited->lived_ns, 1), 0.9) : 0;
    double sleeps = 1 + way->count / (double)waiters.count;
    return waiters.share * sleeps / (sleeps + FEW_SLEEPS) * (1 - idle_share);
}

static int by_time(const void *untyped_a, const void *untyped_b)
{
    const struct awaited *a = untyped_a, *b = untyped_b;
    if (a->ns != b->ns)
        return a->ns > b->ns ? -1 : 1;
    return (a->task->id > b->task->id) - (a->task->id < b->task->id);
}

static void put_steadiest_first(struct way *way)
{
    struct awaited *first = way->awaited.items, *oldest = first;
    VEC_FOREACH (awaited, &way->awaited)
        if (awaited->ns >= NEAR_SHARE * first->ns && awaited->thread &&
            awaited->task->id < oldest->task->id)
            oldest = awaited;
    if (oldest == first)
        return;
    struct awaited longest = *first;
    *first = *oldest;
    *oldest = longest;
}

static double time_outside_locks(const struct survey *survey, const struct awaited *awaited)
{
    const struct survey_thread *thread = awaited->thread;
    return thread ? thread->lived_ns - survey_time_in(survey, thread, FIELD_WAIT_LOCK) : 0;
}

/*
 * Those who queue for a lock hand it on to each other, so most wake-ups come from fellow waiters.
 * The one that keeps it is the one that does not spend its own time in that queue.
 */
static void skip_convoy(const struct survey *survey, struct way *way)
{
    if ((way->via != VIA_FUTEX && way->via != VIA_FILE_LOCK) || way->awaited.count < 2)
        return;
    struct awaited *first = way->awaited.items, *holder = first;
    VEC_FOREACH (awaited, &way->awaited)
        if (awaited->ns >= way->ns / 10 &&
            time_outside_locks(survey, awaited) > time_outside_locks(survey, holder))
            holder = awaited;
    if (holder == first || !first->thread ||
        time_outside_locks(survey, holder) < 4 * time_outside_locks(survey, first))
        return;
    *first = *holder;
    first->ns = way->ns;
    way->awaited.count = 1;
}

/* The longest way on from the waiters, for the caller to free. Its `ns` is 0 if there is none. */
static struct way choose_way(const struct walk *walk, const thread_list *waiters, double awaited_ns)
{
    way_list ways = {0};
    struct map index = {0};
    double lived_ns = 0, work_ns = 0;
    VEC_FOREACH (waiter, waiters) {
        add_ways(&ways, &index, walk, *waiter);
        lived_ns += (*waiter)->lived_ns;
        work_ns += work_times_total(&(*waiter)->times);
    }
    struct way *best = NULL;
    VEC_FOREACH (way, &ways)
        if ((!best || rank_of(walk, way) > rank_of(walk, best)) &&
            (!walk->depth || explains(way, awaited_ns, lived_ns, work_ns)))
            best = way;
    struct way chosen = best ? *best : (struct way){0};
    VEC_FOREACH (way, &ways)
        if (way != best)
            way_free(way);
    vec_free(&ways);
    map_free(&index);
    vec_sort(&chosen.awaited, by_time);
    put_steadiest_first(&chosen);
    skip_convoy(walk->survey, &chosen);
    return chosen;
}

static struct hop hop_of(const struct way *way)
{
    struct hop hop = {
        .via = wait_via_word(way->via),
        .what = way->what,
        .share_pct = 100 * main_waiters_of(&way->waiters).share,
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

static bool is_main_part(const struct way *way, const struct awaited *awaited)
{
    return awaited->ns >= way->awaited.items->ns / 4;
}

static struct link link_of(const struct way *way)
{
    struct main_waiters waiters = main_waiters_of(&way->waiters);
    struct link link = {
        .thread = way->awaited.count ? way->awaited.items->thread : NULL,
        .waiter = waiters.longest,
        .waiter_count = waiters.count,
        .blocked_ns = (uint64_t)fmin(way->blocked_ns, 0x1p62),
    };
    VEC_FOREACH (awaited, &way->awaited)
        link.thread_count += is_main_part(way, awaited);
    return link;
}

const struct survey_thread *chain_stuck_behind(const struct survey *survey,
                                               const struct survey_thread *thread, struct hop *hop,
                                               struct link *link)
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
    *link = link_of(&way);
    way_free(&way);
    return owner;
}

/* Thread by thread, since a ring of groups need not be a ring of threads. */
static bool find_deadlock(struct chain *chain, const struct survey *survey,
                          const struct survey_thread *thread)
{
    const struct survey_thread *path[CHAIN_LIMIT];
    for (size_t count = 0; thread && count < CHAIN_LIMIT;) {
        path[count] = thread;
        thread = chain_stuck_behind(survey, thread, &chain->hops[count], &chain->links[count]);
        count++;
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
        if (awaited->thread && is_main_part(way, awaited) &&
            chain->end_threads.count < STEP_THREAD_LIMIT && !find_passed(walk, awaited->thread))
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
        if (goes_on) {
            chain->links[chain->count] = link_of(&way);
            chain->hops[chain->count++] = hop_of(&way);
        }
        goes_on &= way.awaited.count > 0;
        VEC_FOREACH (waiter, from)
            if (*waiter != next)
                map_insert(&walk.passed, (uintptr_t)*waiter, NULL);
        if (goes_on)
            advance(chain, &walk, &way);
        way_free(&way);
        if (!goes_on)
            break;
        from = &chain->end_threads;
    }
    map_free(&walk.passed);
}

static double time_in(const struct survey *survey, const struct survey_thread *thread,
                      enum field_id state)
{
    double ns = survey_time_in(survey, thread, state);
    return ns * chain_stretch(survey, thread) / fmax(survey_stretch(survey, FIELD_WAITS_FOR), 1);
}

/* A server's wait for its next request says nothing, if it does anything else for long enough. */
struct activity chain_end_activity(const struct chain *chain, const struct survey *survey)
{
    struct activity activity = {FIELD_COUNT, 0, NAN, NULL};
    if (!chain->end_threads.count)
        return activity;
    double lived_ns = 0, best_claim = 0;
    VEC_FOREACH (thread, &chain->end_threads)
        lived_ns += (*thread)->lived_ns;
    double awaited_ns = fmin(chain->end_awaited_ns, lived_ns);
    FIELD_FOREACH (state, FIELDS_WAIT_STATES) {
        double ns = 0;
        VEC_FOREACH (thread, &chain->end_threads)
            ns += time_in(survey, *thread, state);
        bool idles = state == FIELD_WAIT_INPUT || state == FIELD_WAIT_LOCK;
        double claim = idles ? fmin(ns, awaited_ns / 3) : ns;
        if (claim > best_claim && ns >= awaited_ns / 4) {
            best_claim = claim;
            activity.state = state;
            activity.share = fmin(ns / lived_ns, 1);
        }
    }
    const struct row *row = chain->end_threads.items[0]->row;
    activity.asleep_for_ns = survey_gauge(survey, row, FIELD_ASLEEP_FOR_NS);
    bool sleeps = activity.state != FIELD_COUNT && activity.state != FIELD_WAIT_RUNNING;
    activity.syscall =
        sleeps ? rule_call_in_state(row, survey->frame, activity.state) : rule_main_call(row);
    return activity;
}

void chain_free(struct chain *chain)
{
    vec_free(&chain->end_threads);
}
