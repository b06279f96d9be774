/*
 * The sum is itself a frame, still being filled. An arena cannot shrink and a row cannot widen, so
 * when events come, tasks are folded or replaced text piles up, that frame is copied to a new one.
 */
#include "model/sum.h"

#include <string.h>
#include <strings.h>

#include "base/mem.h"
#include "model/fold.h"
#include "model/levels.h"
#include "model/profile_merge.h"

enum {
    ENDED_TASKS_KEPT = SUM_TASK_LIMIT / 4,
    TASKS_KEPT = SUM_TASK_LIMIT * 8,
    NOTE_LIMIT = 32,
    SPARE_ARENA_BYTES = 256 << 10,
    NO_EVENT = -1,
};

struct sum {
    struct frame *frame;
    struct map task_index;    /* place in the frame, by id */
    struct map newest_thread; /* place of the row last described, by process id */
    struct levels levels;
    size_t profile_limit_bytes;
    size_t pool_at_bytes, fold_at_count, copy_at_bytes; /* when each is next due */
    bool pooled_tasks, pooled_profile, changed_profile, dropped_events;
};

/* For each event of one frame, the index of the same event in another, or NO_EVENT. */
struct event_match {
    size_t count;
    int source[FRAME_EVENT_LIMIT];
};

struct sum *sum_create(size_t profile_limit_bytes)
{
    struct sum *sum = mem_zeroed(1, sizeof *sum);
    sum->profile_limit_bytes = profile_limit_bytes;
    return sum;
}

void sum_clear(struct sum *sum)
{
    frame_release(sum->frame);
    map_free(&sum->task_index);
    map_free(&sum->newest_thread);
    levels_free(&sum->levels);
    *sum = (struct sum){.profile_limit_bytes = sum->profile_limit_bytes};
}

void sum_destroy(struct sum *sum)
{
    if (sum)
        sum_clear(sum);
    free(sum);
}

static void combine_row(struct row *sum, const struct row *row, const struct event_match *match,
                        bool first)
{
    struct cell counts[FRAME_EVENT_LIMIT];
    for (size_t i = 0; i < match->count; i++)
        counts[i] = match->source[i] == NO_EVENT ? (struct cell){0, QUALITY_NOT_COUNTED}
                                                 : row->counts[match->source[i]];
    struct row aligned = {.cpu_ns = row->cpu_ns, .system_ns = row->system_ns, .counts = counts};
    (first ? row_copy : row_add)(sum, &aligned, match->count);
}

static void combine_totals(struct frame *sum, const struct frame *frame,
                           const struct event_match *match, bool first)
{
    if (first) {
        sum->start_ns = frame->start_ns;
        sum->interval_count = 0;
    }
    sum->seq = frame->seq;
    sum->interval_ns = frame->interval_ns;
    memcpy(sum->clocks, frame->clocks, sizeof sum->clocks);
    sum->interval_count = u64_sum(sum->interval_count, frame->interval_count);
    sum->elapsed_ns = u64_sum(sum->elapsed_ns, frame->elapsed_ns);
    sum->read_error_ns = u64_max(sum->read_error_ns, frame->read_error_ns);
    sum->suspended_ns = u64_sum(sum->suspended_ns, frame->suspended_ns);
    sum->own_cpu_ns = u64_sum(sum->own_cpu_ns, frame->own_cpu_ns);
    sum->induced_cpu_ns = u64_sum(sum->induced_cpu_ns, frame->induced_cpu_ns);
    sum->spawns = first ? frame->spawns : cell_add(sum->spawns, frame->spawns);
    combine_row(&sum->total, &frame->total, match, first);
    combine_row(&sum->idle, &frame->idle, match, first);
    combine_row(&sum->unattributed, &frame->unattributed, match, first);
}

/* Both lists ascend, so one walk pairs them. */
static void combine_cpus(struct frame *sum, const struct frame *frame,
                         const struct event_match *match)
{
    size_t at = 0;
    VEC_FOREACH (cpu, &frame->cpus) {
        while (at < sum->cpus.count && sum->cpus.items[at].cpu < cpu->cpu)
            at++;
        bool first = at == sum->cpus.count || sum->cpus.items[at].cpu != cpu->cpu;
        if (first) {
            struct cpu_row added = *frame_add_cpu(sum, cpu->cpu);
            struct cpu_row *gap = &sum->cpus.items[at];
            memmove(gap + 1, gap, (sum->cpus.count - 1 - at) * sizeof *gap);
            *gap = added;
        }
        struct cpu_row *summed = &sum->cpus.items[at];
        summed->core_type = cpu->core_type;
        summed->offline = cpu->offline && (first || summed->offline);
        combine_row(&summed->row, &cpu->row, match, first);
    }
}

static struct event_match match_events(const struct frame_event *events, size_t count,
                                       const struct frame *frame)
{
    struct event_match match = {.count = count};
    bool taken[FRAME_EVENT_LIMIT] = {0};
    for (size_t i = 0; i < count; i++) {
        match.source[i] = NO_EVENT;
        for (size_t at = 0; at < frame->event_count && match.source[i] == NO_EVENT; at++) {
            if (!taken[at] && strcasecmp(events[i].name, frame->events[at].name) == 0) {
                taken[at] = true;
                match.source[i] = (int)at;
            }
        }
    }
    return match;
}

/* All but the profile, with columns for these events. Tasks keep their places. */
static struct frame *copy_counts(const struct frame *frame, const struct frame_event *events,
                                 size_t event_count)
{
    struct frame *copy = frame_create(events, event_count);
    struct event_match match = match_events(events, event_count, frame);
    combine_totals(copy, frame, &match, true);
    combine_cpus(copy, frame, &match);
    vec_reserve(&copy->tasks, frame->tasks.count);
    VEC_FOREACH (task, &frame->tasks)
        combine_row(&frame_add_task(copy, &task->info)->row, &task->row, &match, true);
    VEC_FOREACH (note, &frame->notes)
        frame_add_note(copy, *note);
    return copy;
}

static void replace_frame(struct sum *sum, const struct frame_event *events, size_t event_count)
{
    struct frame *old = sum->frame;
    sum->frame = copy_counts(old, events, event_count);
    sum->frame->profile = old->profile;
    old->profile = NULL;
    frame_release(old);
    sum->copy_at_bytes = 2 * sum->frame->arena.total_bytes;
}

static struct frame_event unmeasured(struct frame_event event)
{
    event.enabled_ns = event.running_ns = event.measured_ns = 0;
    return event;
}

/* Past the limit, the events that came first and are no longer counted make room. */
static void adopt_events(struct sum *sum, const struct frame *frame)
{
    const struct frame *old = sum->frame;
    struct event_match known = match_events(frame->events, frame->event_count, old);
    size_t new_count = 0;
    for (size_t i = 0; i < known.count; i++)
        new_count += known.source[i] == NO_EVENT;
    if (new_count == 0)
        return;

    struct event_match current = match_events(old->events, old->event_count, frame);
    size_t excess = u64_excess(old->event_count + new_count, FRAME_EVENT_LIMIT);
    sum->dropped_events |= excess > 0;
    struct frame_event events[FRAME_EVENT_LIMIT];
    size_t count = 0;
    for (size_t i = 0; i < current.count; i++) {
        if (excess > 0 && current.source[i] == NO_EVENT)
            excess--;
        else
            events[count++] = old->events[i];
    }
    for (size_t i = 0; i < known.count; i++)
        if (known.source[i] == NO_EVENT)
            events[count++] = unmeasured(frame->events[i]);
    replace_frame(sum, events, count);
}

static const char *newer_text(struct frame *sum, const char *old, const char *text)
{
    return !text || (old && strcmp(old, text) == 0) ? old : arena_strdup(&sum->arena, text);
}

static void add_event_times(struct frame *sum, const struct frame *frame,
                            const struct event_match *match)
{
    for (size_t i = 0; i < match->count; i++) {
        if (match->source[i] == NO_EVENT)
            continue;
        const struct frame_event *event = &frame->events[match->source[i]];
        struct frame_event *summed = &sum->events[i];
        if (quality_has_value(event->state) || summed->measured_ns == 0)
            summed->state = event->state;
        summed->why = newer_text(sum, summed->why, event->why);
        summed->enabled_ns = u64_sum(summed->enabled_ns, event->enabled_ns);
        summed->running_ns = u64_sum(summed->running_ns, event->running_ns);
        summed->measured_ns = u64_sum(summed->measured_ns, event->measured_ns);
    }
}

static void add_levels(struct sum *sum, const struct frame *frame, const struct event_match *match)
{
    for (size_t i = 0; i < match->count; i++) {
        const struct frame_event *event = &sum->frame->events[i];
        if (event->level && match->source[i] != NO_EVENT)
            levels_add(&sum->levels, event->name, frame, (size_t)match->source[i]);
    }
}

static void describe_task(struct frame *sum, struct task_info *known, const struct task_info *info)
{
    struct task_info newest = *info;
    newest.user = newer_text(sum, known->user, info->user);
    newest.cgroup = newer_text(sum, known->cgroup, info->cgroup);
    if (info->folded)
        fold_join(&newest, known);
    *known = newest;
}

/* The task's place in the sum. One that did nothing gets a row only if it has been sampled. */
static uint32_t add_task(struct sum *sum, const struct frame *frame, const struct task_row *task,
                         const struct event_match *match, bool sampled)
{
    /* A task that vanished before its last work was read has no values, but its sum is short. */
    bool vanished = task->info.ended_ns && task->row.cpu_ns.quality == QUALITY_NOT_COUNTED;
    bool active = sampled || vanished || row_is_active(&task->row, frame->event_count);
    struct map_entry *entry = map_find(&sum->task_index, task->info.id);
    if (!entry && !active)
        return 0;
    uint32_t place = (uint32_t)(entry ? entry->number : sum->frame->tasks.count);
    if (entry) {
        describe_task(sum->frame, &sum->frame->tasks.items[place].info, &task->info);
    } else {
        map_insert(&sum->task_index, task->info.id, NULL)->number = place;
        frame_add_task(sum->frame, &task->info);
    }
    if (active)
        combine_row(&sum->frame->tasks.items[place].row, &task->row, match, !entry);
    map_insert(&sum->newest_thread, task->info.process_id, NULL)->number = place;
    return place;
}

static bool same_weights(const struct profile_setup *a, const struct profile_setup *b)
{
    return a->unit == b->unit && strcasecmp(a->event, b->event) == 0;
}

static void add_profile(struct sum *sum, const struct profile *profile, const uint32_t *new_task)
{
    struct profile *summed = sum->frame->profile;
    if (summed && !same_weights(&summed->setup, &profile->setup)) {
        profile_destroy(summed);
        summed = NULL;
        sum->changed_profile = true;
        sum->pooled_profile = false;
    }
    if (!summed)
        summed = profile_create(&profile->setup);
    profile_merge(summed, profile, new_task);
    if (profile_bytes(summed) > u64_max(sum->profile_limit_bytes, sum->pool_at_bytes)) {
        summed = profile_pool(summed, sum->profile_limit_bytes);
        sum->pool_at_bytes = profile_bytes(summed) / 2 * 3;
        sum->pooled_profile = true;
    }
    sum->frame->profile = summed;
}

static void add_tasks(struct sum *sum, const struct frame *frame, const struct event_match *match)
{
    const struct profile *profile = sum->profile_limit_bytes ? frame->profile : NULL;
    bool *sampled = mem_zeroed(frame->tasks.count, sizeof *sampled);
    uint32_t *new_task = mem_zeroed(frame->tasks.count, sizeof *new_task);
    if (profile) {
        VEC_FOREACH (hit, &profile->hits)
            sampled[hit->task] = true;
    }
    for (size_t i = 0; i < frame->tasks.count; i++)
        new_task[i] = add_task(sum, frame, &frame->tasks.items[i], match, sampled[i]);
    if (profile)
        add_profile(sum, profile, new_task);
    free(sampled);
    free(new_task);
}

/* The row of a thread that ended early does not know what became of its process. */
static void update_processes(const struct sum *sum, struct frame *frame)
{
    VEC_FOREACH (task, &frame->tasks) {
        const struct map_entry *place = map_find(&sum->newest_thread, task->info.process_id);
        if (!place)
            continue;
        struct task_info newest = frame->tasks.items[place->number].info;
        task->info.ppid = newest.ppid;
        task->info.thread_count = newest.thread_count;
        task->info.process_exited |= newest.process_exited;
        memcpy(task->info.process_name, newest.process_name, TASK_NAME_SIZE);
        memcpy(task->info.parent_name, newest.parent_name, TASK_NAME_SIZE);
    }
}

static void shrink_tasks(struct sum *sum)
{
    struct frame *frame = sum->frame;
    update_processes(sum, frame);
    fold_short_lived(frame);
    if (frame->tasks.count > SUM_TASK_LIMIT / 2) {
        fold_ended(frame);
        sum->pooled_tasks |= fold_pool_smallest(frame, ENDED_TASKS_KEPT, TASKS_KEPT);
    }
    map_clear(&sum->newest_thread);
    map_clear(&sum->task_index);
    for (size_t i = 0; i < frame->tasks.count; i++)
        map_insert(&sum->task_index, frame->tasks.items[i].info.id, NULL)->number = i;
    sum->fold_at_count = 2 * frame->tasks.count;
    replace_frame(sum, frame->events, frame->event_count);
}

/* The earliest notes say what is missing from the run, the latest what just happened: keep both. */
static void add_notes(struct frame *sum, const struct frame *frame)
{
    VEC_FOREACH (note, &frame->notes) {
        frame_add_note(sum, *note);
        if (sum->notes.count > NOTE_LIMIT) {
            const char **middle = &sum->notes.items[NOTE_LIMIT / 2];
            memmove(middle, middle + 1, (NOTE_LIMIT / 2) * sizeof *middle);
            sum->notes.count--;
        }
    }
}

void sum_add(struct sum *sum, const struct frame *frame)
{
    bool first = !sum->frame;
    if (first) {
        sum->frame = frame_create(frame->events, frame->event_count);
        for (size_t i = 0; i < frame->event_count; i++)
            sum->frame->events[i] = unmeasured(sum->frame->events[i]);
    } else {
        adopt_events(sum, frame);
    }
    struct event_match match = match_events(sum->frame->events, sum->frame->event_count, frame);
    combine_totals(sum->frame, frame, &match, first);
    combine_cpus(sum->frame, frame, &match);
    add_event_times(sum->frame, frame, &match);
    add_levels(sum, frame, &match);
    add_tasks(sum, frame, &match);
    add_notes(sum->frame, frame);

    if (sum->frame->tasks.count > u64_max(SUM_TASK_LIMIT, sum->fold_at_count))
        shrink_tasks(sum);
    if (sum->frame->arena.total_bytes > sum->copy_at_bytes + SPARE_ARENA_BYTES)
        replace_frame(sum, sum->frame->events, sum->frame->event_count);
}

static struct frame *finish(const struct sum *sum, struct frame *frame)
{
    levels_settle(&sum->levels, frame);
    update_processes(sum, frame);
    if (sum->pooled_tasks)
        frame_add_note(frame, "too many tasks to list: the smallest are pooled in " FOLD_POOL_NAME
                              " and " FOLD_THREAD_POOL_NAME);
    if (sum->pooled_profile)
        frame_add_note(frame, "the profile grew too large: its lightest samples lost their offsets "
                              "or went to " PROFILE_POOL_NAME);
    if (sum->changed_profile)
        frame_add_note(frame, "the sampled event changed: the profile covers only the latest one");
    if (sum->dropped_events)
        frame_add_note(frame, "too many different events were counted: the earliest are left out");
    frame_seal(frame);
    return frame;
}

struct frame *sum_snapshot(const struct sum *sum)
{
    if (!sum->frame)
        return NULL;
    struct frame *copy = copy_counts(sum->frame, sum->frame->events, sum->frame->event_count);
    if (sum->frame->profile) {
        copy->profile = profile_create(&sum->frame->profile->setup);
        profile_merge(copy->profile, sum->frame->profile, NULL);
    }
    return finish(sum, copy);
}

struct frame *sum_take(struct sum *sum)
{
    struct frame *frame = sum->frame ? finish(sum, sum->frame) : NULL;
    sum->frame = NULL;
    sum_clear(sum);
    return frame;
}
