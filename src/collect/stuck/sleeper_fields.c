#include "collect/stuck/sleeper_fields.h"

#include "base/mem.h"

struct task *sleeper_task(struct context *context, pid_t pid, pid_t tid)
{
    struct task *task = registry_get(&context->registry, pid, tid, context_now_ns(context));
    return task->ended_ns ? NULL : task;
}

/* Where any thread of the owner may be meant, the key has no tid, and the id of its first. */
static bool describe_owner(struct context *context, const struct owner *owner, struct task_key *key)
{
    const struct task *task =
        owner->pid ? sleeper_task(context, owner->pid, owner->tid ? owner->tid : owner->pid) : NULL;
    if (!task)
        return false;
    struct task_info info = labels_describe(&context->labels, task);
    *key = task_key_of(&info);
    key->tid = owner->tid;
    key->name = task_is_leader(task) && info.full_name ? info.full_name : task->name;
    return true;
}

static void add_edge(struct context *context, const struct sleeper *sleeper, uint64_t ns,
                     struct frame *frame, struct row *row)
{
    const struct owner *owner =
        sleeper->owner ? sleeper->owner : &(struct owner){.via = VIA_UNKNOWN};
    struct task_key key;
    bool named = describe_owner(context, owner, &key);
    row_add_wait_edge(frame, row,
                      &(struct wait_edge){
                          .task = named ? &key : NULL,
                          .via = named || !owner->pid ? owner->via : VIA_UNKNOWN,
                          .what = owner->what,
                          .blocked_ns = sleeper_is_blocked(&context->census, sleeper) ? ns : 0,
                          .ns = ns,
                      });
}

/* The bpf source charges every sleep itself, and asks the census for the owners. */
static bool has_hooked_edges(const struct frame *frame, const struct row *row)
{
    return quality_has_value(row_get(frame, row, FIELD_WAITS_FOR).quality);
}

/* `sleeper` is NULL for a task that has ended. */
static void describe(struct context *context, const struct chains *chains,
                     const struct interval *interval, const struct sleeper *sleeper,
                     struct frame *frame, struct row *row)
{
    uint64_t age_ns = sleeper ? sleeper_age_ns(sleeper, interval->end_ns) : 0;
    uint64_t ns = u64_min(age_ns, frame->elapsed_ns);
    bool at_least = sleeper && sleeper_is_asleep(sleeper) && sleeper->seen.began_unseen;
    row_set(frame, row, FIELD_ASLEEP_FOR_NS,
            (struct cell){age_ns, at_least ? QUALITY_ESTIMATED : QUALITY_EXACT});
    row_set(frame, row, FIELD_ASLEEP_AT, (struct cell){0, QUALITY_EXACT});
    bool hooked = has_hooked_edges(frame, row);
    if (!hooked) /* nothing then sees the sleeps that end */
        row_set(frame, row, FIELD_WAITS_FOR,
                (struct cell){0, ns == frame->elapsed_ns ? QUALITY_EXACT : QUALITY_ESTIMATED});
    if (!ns)
        return;
    if (!hooked && (sleeper->depth != LOOK_NONE || chains_have(chains, sleeper)))
        add_edge(context, sleeper, ns, frame, row);
    if (sleeper_stack_is_named(sleeper->stack)) {
        struct sleep_stack stack = sleeper_stack_text(sleeper->stack);
        stack.ns = ns;
        row_add_sleep_stack(frame, row, &stack);
    }
}

static const struct sleeper *sleeper_of(const struct context *context, const struct task *task)
{
    const struct sleeper *sleeper = census_find(&context->census, task->tid);
    return sleeper && !task->ended_ns && sleeper->seen.pid == task->process->pid ? sleeper : NULL;
}

static void add_outside_row(struct context *context, const struct task *task,
                            const struct sleeper *sleeper, struct frame *frame)
{
    struct task_info info = labels_describe(&context->labels, task);
    struct task_key key = task_key_of(&info);
    struct row *row = &frame_add_row(frame, ROWS_OUTSIDE,
                                     KEY_OF({.task = &key}, {.text = task_process_name(&info)}))
                           ->row;
    row_set(frame, row, FIELD_STATE, (struct cell){(uint64_t)sleeper->seen.state, QUALITY_EXACT});
    row_set(frame, row, FIELD_OUTSIDE_PPID, (struct cell){(uint64_t)info.ppid, QUALITY_EXACT});
}

static void add_outside_rows(struct context *context, const struct chains *chains,
                             const struct interval *interval, struct frame *frame)
{
    VEC_FOREACH (tid, &chains->listed) {
        const struct sleeper *sleeper = census_find(&context->census, *tid);
        const struct task *task = sleeper ? sleeper_task(context, sleeper->seen.pid, *tid) : NULL;
        if (task && !interval_has_task(interval, task) &&
            frame->keyed[ROWS_OUTSIDE].count < OUTSIDE_ROW_LIMIT)
            add_outside_row(context, task, sleeper, frame);
    }
}

/* The sampler has the sleeps that began after it did. Any other fills its task's whole interval. */
static void add_to_profile(const struct context *context, struct interval *interval)
{
    struct profile *profile = interval->profile;
    bool *sampled = mem_zeroed(interval->tasks.count + 1, sizeof *sampled);
    uint64_t elapsed_ns = interval_elapsed_ns(interval);
    VEC_FOREACH (hit, &profile->hits)
        sampled[hit->task] = true;
    for (uint32_t i = 0; i < interval->tasks.count; i++) {
        const struct sleeper *sleeper = sleeper_of(context, interval->tasks.items[i]);
        if (!sampled[i] && sleeper && sleeper_stack_is_named(sleeper->stack) &&
            sleeper_age_ns(sleeper, interval->end_ns) >= elapsed_ns)
            profile_add_hit(profile,
                            &(struct profile_hit){i, sleeper->seen.cpu,
                                                  sleeper_stack_add_to(sleeper->stack, profile),
                                                  .samples = 1, .weight = elapsed_ns});
    }
    free(sampled);
}

void sleeper_fields_add(struct context *context, const struct chains *chains,
                        struct interval *interval, struct frame *frame)
{
    if (interval_profiles_waits(interval))
        add_to_profile(context, interval);
    if (!fields_have(frame->fields, FIELD_ASLEEP_FOR_NS))
        return;
    bool hooked = false;
    for (size_t i = 0; i < interval->tasks.count; i++) {
        struct row *row = &frame->tasks.items[i].row;
        hooked |= has_hooked_edges(frame, row);
        describe(context, chains, interval, sleeper_of(context, interval->tasks.items[i]), frame,
                 row);
    }
    if (!hooked)
        add_outside_rows(context, chains, interval, frame);
    VEC_FOREACH (row, &frame->keyed[ROWS_OUTSIDE]) {
        const struct task_key *key = row->key.members[0].task;
        const struct sleeper *sleeper = census_find(&context->census, key->tid);
        if (sleeper && sleeper->seen.pid == key->pid)
            describe(context, chains, interval, sleeper, frame, &row->row);
    }
}
