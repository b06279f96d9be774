#include "collect/stuck/stuck.h"

#include "base/mem.h"
#include "collect/stuck/looks.h"
#include "collect/stuck/questions.h"
#include "collect/stuck/sleeper_fields.h"

/* How long a frame waits for answers. No later frame will have what the last one misses. */
#define PATIENCE_NS (20 * NS_PER_MS)
#define LAST_PATIENCE_NS (200 * NS_PER_MS)
/* A client that polls with a timeout never has a long sleep, however long it waits. */
#define SURVEY_EVERY_NS (3 * NS_PER_S)
#define MOST_LOOKS_IN_AN_INTERVAL 8192
/* A chain is followed to its end, even in an interval that has had its looks. */
#define SPARE_LOOKS 64

struct stuck {
    struct source base;
    struct looks *looks;
    struct proc_census reader;
    struct chains chains;
    pid_list unnamed; /* the tids whose stacks await their names */
    size_t looks_left;
    uint64_t surveyed_ns;

    enum {
        STAGE_NOT_BEGUN,
        STAGE_CENSUS,
        STAGE_LOOKS,
        STAGE_DONE,
    } stage; /* of the closing interval */
    uint64_t until_ns;
};

static bool take_answers(struct stuck *stuck)
{
    struct context *context = stuck->base.context;
    look_list answers = {0};
    bool any = false;
    looks_take(stuck->looks, &answers);
    VEC_FOREACH (look, &answers) {
        any |= look->outcome >= LOOK_RELEASED;
        questions_take_answer(context, look);
        if (look->depth == LOOK_STACK && look->outcome == LOOK_ANSWERED)
            vec_push(&stuck->unnamed, look->tid);
        look_free(look);
    }
    vec_free(&answers);
    return any;
}

static bool is_followed(const struct context *context, pid_t pid)
{
    const struct task *leader = registry_find(&context->registry, pid);
    return context->tracking->mappings && leader && context_tracks(context, leader) &&
           (leader->chosen || !scope_is_named(&context->scope) ||
            context->scope.target->tids.count);
}

/* Returns whether it has tried them all. Those that it has not come first the next time. */
static bool name_stacks(struct stuck *stuck)
{
    struct context *context = stuck->base.context;
    uint64_t until_ns = context_now_ns(context) + SOURCE_SLICE_NS;
    pid_list later = {0};
    size_t tried = 0;
    while (tried < stuck->unnamed.count && context_now_ns(context) <= until_ns) {
        pid_t tid = stuck->unnamed.items[tried++];
        const struct sleeper *sleeper = census_find(&context->census, tid);
        if (sleeper && sleeper->stack &&
            !sleeper_stack_name(sleeper->stack, context->symbols,
                                is_followed(context, sleeper->seen.pid)))
            vec_push(&later, tid);
    }
    size_t left = stuck->unnamed.count - tried;
    if (left)
        memmove(stuck->unnamed.items, stuck->unnamed.items + tried, left * sizeof(pid_t));
    stuck->unnamed.count = left;
    VEC_FOREACH (tid, &later)
        vec_push(&stuck->unnamed, *tid);
    vec_free(&later);
    return !left;
}

static void ask(struct stuck *stuck, const struct interval *interval, uint64_t time_ns)
{
    struct context *context = stuck->base.context;
    look_list questions = {0};
    chains_follow(&stuck->chains, context, &stuck->reader);
    if (looks_have_time(stuck->looks))
        questions_choose(context, &stuck->chains, interval, time_ns, stuck->looks_left, &questions);
    stuck->looks_left -= questions.count;
    looks_ask(stuck->looks, &questions);
    vec_free(&questions);
}

/* Between frames only chains are followed: the census is too old to say who else still sleeps. */
static void on_drained(struct source *source)
{
    struct stuck *stuck = (struct stuck *)source;
    const struct run_state *run = source->context->run;
    if (run->closing || !take_answers(stuck) || !run->open)
        return;
    stuck->looks_left = SPARE_LOOKS;
    ask(stuck, NULL, context_now_ns(source->context));
    name_stacks(stuck);
}

static void add_row(struct context *context, struct interval *interval, struct sleeper *sleeper)
{
    struct task *task = sleeper && sleeper_is_in_scope(context, sleeper)
                            ? sleeper_task(context, sleeper->seen.pid, sleeper->seen.tid)
                            : NULL;
    if (task && task->born_ns < interval->end_ns &&
        scope_contains(&context->scope, task, interval->end_ns))
        interval_row_index(interval, task);
}

static void add_rows(struct stuck *stuck, struct interval *interval)
{
    struct context *context = stuck->base.context;
    VEC_FOREACH (tid, &stuck->chains.listed)
        add_row(context, interval, census_find(&context->census, *tid));
    /* A stack in the profile needs a row, which only --waits gives every thread of a target. */
    for (size_t i = 0; scope_is_named(&context->scope) && i < stuck->chains.open.count; i++) {
        struct sleeper *sleeper = census_find(&context->census, stuck->chains.open.items[i]);
        if (sleeper && sleeper_stack_is_named(sleeper->stack))
            add_row(context, interval, sleeper);
    }
}

static uint64_t await_answers(struct stuck *stuck, struct interval *interval, bool hurry)
{
    struct context *context = stuck->base.context;
    if (take_answers(stuck)) {
        stuck->looks_left = u64_max(stuck->looks_left, SPARE_LOOKS);
        ask(stuck, interval, interval->end_ns);
    }
    bool tried_all = name_stacks(stuck);
    uint64_t now_ns = context_now_ns(context);
    bool under_way = looks_are_under_way(stuck->looks);
    if (hurry || now_ns >= stuck->until_ns)
        return SOURCE_SETTLED;
    if (!tried_all)
        return now_ns;
    if (stuck->unnamed.count) {
        symbols_collect(context->symbols);
        return now_ns + SOURCE_SLICE_NS;
    }
    return under_way ? stuck->until_ns : SOURCE_SETTLED;
}

uint64_t stuck_settle(struct stuck *stuck, struct interval *interval, bool hurry)
{
    struct context *context = stuck->base.context;
    uint64_t again_ns;
    if (!context->census.wanted || stuck->stage == STAGE_DONE)
        return SOURCE_SETTLED;
    if (stuck->stage == STAGE_NOT_BEGUN && !context->census.reported)
        proc_census_begin(&stuck->reader, context, interval);
    if (stuck->stage < STAGE_LOOKS) {
        stuck->stage = STAGE_CENSUS;
        if (!context->census.reported &&
            (again_ns = proc_census_continue(&stuck->reader, context)) != SOURCE_SETTLED)
            return again_ns;
        stuck->stage = STAGE_LOOKS;
        stuck->looks_left = MOST_LOOKS_IN_AN_INTERVAL;
        stuck->until_ns =
            context_now_ns(context) + (context->run->open ? PATIENCE_NS : LAST_PATIENCE_NS);
        take_answers(stuck);
        chains_begin(&stuck->chains, context,
                     scope_is_named(&context->scope) || context->run->list_idle ||
                         interval_profiles_waits(interval));
        ask(stuck, interval, interval->end_ns);
    }
    again_ns = await_answers(stuck, interval, hurry || interval->baseline);
    if (again_ns != SOURCE_SETTLED)
        return again_ns;
    stuck->stage = STAGE_DONE;
    if (!interval->baseline)
        add_rows(stuck, interval);
    return SOURCE_SETTLED;
}

/* An off-cpu profile sees no switch of a task that was asleep before it began. */
void stuck_begin_round(struct stuck *stuck, const struct interval *interval)
{
    struct context *context = stuck->base.context;
    struct census *census = &context->census;
    bool wanted =
        fields_have(fields_union(context->run->fields, interval->unasked), FIELD_ASLEEP_FOR_NS) ||
        interval_profiles_waits(interval);
    if (!wanted || interval->baseline) { /* tasks ran unseen while counting was stopped */
        census_clear(census);
        proc_census_free(&stuck->reader);
    }
    census->wanted = wanted;
    census->round++;
    census->rechecks = 0;
    uint64_t now_ns = context_now_ns(context);
    census->surveys = now_ns - stuck->surveyed_ns >= SURVEY_EVERY_NS;
    stuck->surveyed_ns = census->surveys ? now_ns : stuck->surveyed_ns;
    stuck->stage = STAGE_NOT_BEGUN;
}

static void add_fields(struct source *source, struct interval *interval, struct frame *frame)
{
    struct stuck *stuck = (struct stuck *)source;
    if (source->context->census.wanted)
        sleeper_fields_add(source->context, &stuck->chains, interval, frame);
}

static void close_stuck(struct source *source)
{
    struct stuck *stuck = (struct stuck *)source;
    looks_destroy(stuck->looks);
    proc_census_free(&stuck->reader);
    census_clear(&source->context->census);
    chains_free(&stuck->chains);
    vec_free(&stuck->unnamed);
    free(stuck);
}

struct stuck *stuck_open(struct context *context)
{
    static const struct source_ops ops = {
        .close = close_stuck,
        .add_fields = add_fields,
        .on_drained = on_drained,
    };
    struct stuck *stuck = mem_zeroed(1, sizeof *stuck);
    stuck->base = (struct source){.ops = &ops, .context = context};
    stuck->looks = looks_create(context->port.os);
    vec_push(&context->sources, &stuck->base);
    return stuck;
}

int stuck_fd(const struct stuck *stuck)
{
    return looks_fd(stuck->looks);
}

bool stuck_is_waiting(const struct stuck *stuck)
{
    return stuck->stage == STAGE_LOOKS;
}
