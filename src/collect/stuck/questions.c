#include "collect/stuck/questions.h"

#include "base/mem.h"

/* A shorter sleep of the machine's tasks will most likely end, and its waker then tells more. */
#define MACHINE_SLEEP_NS (900 * NS_PER_MS)
#define SURVEYED_SLEEP_NS (50 * NS_PER_MS)
#define TARGET_SLEEP_NS (20 * NS_PER_MS)
/* Before its stack is worth the copy. */
#define STACK_SLEEP_NS (50 * NS_PER_MS)
#define MOST_STACKS 2048
#define STACKS_KEPT_FOR_CHAINS 512
#define CHEAP_RECHECK_NS (500 * NS_PER_MS)
#define DEAR_RECHECK_NS (5 * NS_PER_S)
#define MOST_RECHECKS 48

struct candidate {
    struct sleeper *sleeper;
    enum look_depth depth;
    bool listed;
    bool again;
    int urgency;   /* the lowest goes first */
    uint64_t rank; /* among its process's: a pool of 10,000 threads must not hold up the others */
    uint64_t age_ns;
};

typedef VEC(struct candidate) candidate_list;

static bool has_row(const struct context *context, const struct interval *interval,
                    const struct sleeper *sleeper)
{
    const struct task *task = registry_find(&context->registry, sleeper->seen.tid);
    return context->run->list_idle || (task && interval_has_task(interval, task));
}

static enum look_depth depth_wanted(const struct context *context, const struct interval *interval,
                                    const struct candidate *candidate)
{
    const struct sleeper *sleeper = candidate->sleeper;
    const struct sighting *seen = &sleeper->seen;
    bool named = scope_is_named(&context->scope);
    bool lasting = candidate->age_ns >= STACK_SLEEP_NS && context->symbols;
    size_t stacks = context->census.stack_count;
    if (candidate->listed)
        return lasting && stacks < MOST_STACKS ? LOOK_STACK : LOOK_OWNER;
    bool had_request = sleeper->request.server &&
                       sleeper->request.last_round + 1 == (uint32_t)context->census.round;
    uint64_t least_ns = interval->baseline || had_request ? 0
                        : named                           ? TARGET_SLEEP_NS
                        : context->census.surveys
                            ? SURVEYED_SLEEP_NS
                            : u64_min(context->run->interval_ns, MACHINE_SLEEP_NS);
    if (candidate->age_ns < least_ns || seen->kernel_thread)
        return LOOK_NONE;
    bool wants_stack =
        lasting && stacks < MOST_STACKS - STACKS_KEPT_FOR_CHAINS &&
        (named || (interval_profiles_waits(interval) && has_row(context, interval, sleeper)));
    return wants_stack ? LOOK_STACK : named || context->run->list_idle ? LOOK_OWNER : LOOK_BLOCKED;
}

/* A lock can change hands, and a descriptor be closed, without waking the sleeper. */
static bool is_due_again(const struct sleeper *sleeper, uint64_t time_ns)
{
    const struct owner *owner = sleeper->owner;
    if (!owner || (!owner->pid && owner->blocking == NOT_BLOCKED && !owner->stopped))
        return false;
    return u64_excess(time_ns, sleeper->looked_ns) >=
           (owner->cheap ? CHEAP_RECHECK_NS : DEAR_RECHECK_NS);
}

static int compare_urgency(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    if (a->urgency != b->urgency)
        return ORDER(a->urgency, b->urgency);
    if (a->again)
        return ORDER(a->sleeper->looked_ns, b->sleeper->looked_ns);
    if (a->rank != b->rank)
        return ORDER(a->rank, b->rank);
    /* Whole seconds only, which keeps most threads of a process together. */
    if (a->age_ns / NS_PER_S != b->age_ns / NS_PER_S)
        return ORDER(b->age_ns, a->age_ns);
    return ORDER(a->sleeper->seen.pid, b->sleeper->seen.pid);
}

static void list_candidates(const struct context *context, const struct chains *chains,
                            const struct interval *interval, uint64_t time_ns,
                            candidate_list *candidates)
{
    const uint64_t threads_of_a_rank = 32;
    struct map counts = {0};
    size_t listed = chains->listed.count;
    for (size_t i = 0; i < listed + (interval ? chains->open.count : 0); i++) {
        struct sleeper *sleeper =
            census_find(&context->census,
                        i < listed ? chains->listed.items[i] : chains->open.items[i - listed]);
        if (!sleeper || !sleeper_is_asleep(sleeper) || sleeper->asked || sleeper->missed ||
            (i >= listed && chains_have(chains, sleeper)))
            continue;
        struct candidate candidate = {sleeper, .listed = i < listed,
                                      .age_ns = sleeper_age_ns(sleeper, time_ns)};
        candidate.depth = depth_wanted(context, interval, &candidate);
        if (candidate.depth <= sleeper->depth) {
            if (!candidate.listed || (!interval && sleeper->looked_ns) ||
                !is_due_again(sleeper, time_ns))
                continue;
            candidate.depth = LOOK_OWNER;
            candidate.again = true;
        }
        /* Where the budget does not cover both, first looks and rechecks take turns. */
        candidate.urgency = !candidate.again            ? (candidate.listed ? 0 : 2)
                            : context->census.round % 2 ? 1
                                                        : 3;
        candidate.rank =
            map_insert(&counts, (uint64_t)sleeper->seen.pid, NULL)->number++ / threads_of_a_rank;
        vec_push(candidates, candidate);
    }
    map_free(&counts);
}

static struct look question_about(const struct candidate *candidate, uint64_t now_ns)
{
    const struct sleeper *sleeper = candidate->sleeper;
    struct look look = {
        .pid = sleeper->seen.pid,
        .tid = sleeper->seen.tid,
        .state = sleeper->seen.state,
        .in_iowait = sleeper->seen.in_iowait,
        .had_request = sleeper->request.server && !candidate->again,
        .switches = sleeper->seen.switches,
        .depth = candidate->depth,
        .asked_ns = now_ns,
        .facts_since_ns =
            u64_excess(now_ns, candidate->again ? 0 : u64_min(candidate->age_ns, DEAR_RECHECK_NS)),
    };
    if (sleeper->owner) {
        look.owner = *sleeper->owner;
        look.owner.what = look.owner.what ? mem_strdup(look.owner.what) : NULL;
    }
    return look;
}

void questions_choose(struct context *context, const struct chains *chains,
                      const struct interval *interval, uint64_t time_ns, size_t limit,
                      look_list *questions)
{
    candidate_list candidates = {0};
    list_candidates(context, chains, interval, time_ns, &candidates);
    vec_sort(&candidates, compare_urgency);
    uint64_t now_ns = os_now_ns(os_real(), CLOCK_MONOTONIC);
    size_t stacks = context->census.stack_count;
    for (size_t i = 0; i < candidates.count && questions->count < limit; i++) {
        struct candidate *candidate = &candidates.items[i];
        if (candidate->again && context->census.rechecks++ >= MOST_RECHECKS)
            continue;
        if (candidate->depth == LOOK_STACK &&
            stacks++ >= MOST_STACKS - (candidate->listed ? 0 : STACKS_KEPT_FOR_CHAINS))
            candidate->depth = LOOK_OWNER;
        vec_push(questions, question_about(candidate, now_ns));
        candidate->sleeper->asked = true;
        candidate->sleeper->asked_ns = time_ns;
    }
    vec_free(&candidates);
}

/* The other waiters for a lock that has changed hands must not go on naming its last holder. */
static void doubt_owner(struct census *census, struct owner former)
{
    MAP_FOREACH (entry, &census->by_tid) {
        struct sleeper *other = entry->pointer;
        struct owner *owner = other->owner;
        if (!owner || owner->pid != former.pid || owner->tid != former.tid ||
            owner->via != former.via || !owner->what || strcmp(owner->what, former.what) != 0)
            continue;
        *owner = (struct owner){VIA_UNKNOWN, owner->blocking, .what = owner->what, .cheap = true};
        other->looked_ns = 0;
    }
}

static void note_request(struct sleeper *sleeper, const struct owner *owner, uint32_t round)
{
    struct request *request = &sleeper->request;
    bool due = owner->via == VIA_SOCKET && owner->plain_request && owner->blocking != NOT_BLOCKED;
    if (!due || request->server != owner->pid || round - request->last_round > 1)
        *request = (struct request){due ? owner->pid : 0, round, round};
    request->last_round = round;
}

void questions_take_answer(struct context *context, struct look *look)
{
    struct census *census = &context->census;
    struct sleeper *sleeper = census_find(census, look->tid);
    if (!sleeper || !sleeper->asked || sleeper->seen.switches != look->switches ||
        sleeper->seen.state != look->state)
        return;
    sleeper->asked = false;
    sleeper->missed = look->outcome == LOOK_WOKEN;
    if (look->outcome == LOOK_RELEASED && sleeper->owner && sleeper->owner->link_hash)
        doubt_owner(census, *sleeper->owner);
    if (look->outcome != LOOK_ANSWERED)
        return;
    const struct owner *former = sleeper->owner;
    if (former && former->what && (former->via == VIA_FUTEX || former->via == VIA_FILE_LOCK) &&
        (former->pid != look->owner.pid || former->tid != look->owner.tid))
        doubt_owner(census, *former);
    note_request(sleeper, &look->owner, (uint32_t)census->round);
    sleeper_set_owner(sleeper, &look->owner);
    sleeper->looked_ns = sleeper->asked_ns;
    sleeper->depth = look->depth > sleeper->depth ? look->depth : sleeper->depth;
    if (look->depth == LOOK_STACK && !sleeper->stack) {
        sleeper->stack = sleeper_stack_create(&look->stack, look->pid, sleeper->seen.registers);
        census->stack_count++;
    }
}
