/*
 * The sum is itself a frame, still being filled. An arena cannot shrink and a row cannot widen, so
 * when events come, tasks are folded or replaced text piles up, that frame is copied to a new one.
 */
#include "model/sum.h"

#include <string.h>
#include <strings.h>

#include "base/hash.h"
#include "base/mem.h"
#include "model/combine.h"
#include "model/fold.h"
#include "model/gaps.h"
#include "model/keyed_rows.h"
#include "model/levels.h"
#include "model/profile_merge.h"

enum {
    ENDED_TASKS_KEPT = SUM_TASK_LIMIT / 4,
    TASKS_KEPT = SUM_TASK_LIMIT * 8,
    NOTE_LIMIT = 32,
    SPARE_ARENA_BYTES = 256 << 10,
};

struct sum {
    struct frame *frame;
    struct map task_index;    /* place in the frame, by id */
    struct map former_index;  /* the same for relabelled rows, by id and label */
    struct map newest_thread; /* place of the row last described, by process id */
    struct levels levels;
    struct gaps gaps, total_gaps;
    field_set asked; /* in any frame */
    uint64_t field_ns[FIELD_COUNT];
    uint64_t run_intervals;      /* how many of the latest run's have been added */
    enum quality cpu_before_run; /* the quality of the total CPU time before that run */
    size_t profile_limit_bytes;
    bool keeps_idle, skips_unasked;
    size_t pool_at_bytes, fold_at_count, copy_at_bytes; /* when each is next due */
    bool pooled_tasks, pooled_profile, changed_profile, dropped_events;
};

struct sum *sum_create(size_t profile_limit_bytes)
{
    struct sum *sum = mem_zeroed(1, sizeof *sum);
    sum->profile_limit_bytes = profile_limit_bytes;
    return sum;
}

void sum_keep_idle(struct sum *sum)
{
    sum->keeps_idle = true;
}

void sum_skip_unasked(struct sum *sum)
{
    sum->skips_unasked = true;
}

void sum_clear(struct sum *sum)
{
    frame_release(sum->frame);
    map_free(&sum->task_index);
    map_free(&sum->former_index);
    map_free(&sum->newest_thread);
    levels_free(&sum->levels);
    gaps_free(&sum->gaps);
    gaps_free(&sum->total_gaps);
    *sum = (struct sum){.profile_limit_bytes = sum->profile_limit_bytes,
                        .keeps_idle = sum->keeps_idle,
                        .skips_unasked = sum->skips_unasked};
}

void sum_destroy(struct sum *sum)
{
    if (sum)
        sum_clear(sum);
    free(sum);
}

static void replace_frame(struct sum *sum, const struct frame_event *events, size_t event_count,
                          field_set fields)
{
    struct frame *old = sum->frame;
    sum->frame = combine_copy(old, events, event_count, fields);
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
static void adopt_columns(struct sum *sum, const struct frame *frame)
{
    const struct frame *old = sum->frame;
    struct event_match known = combine_match_events(frame->events, frame->event_count, old);
    size_t new_count = 0;
    for (size_t i = 0; i < known.count; i++)
        new_count += known.source[i] == NO_EVENT;
    if (new_count == 0 && !fields_any(fields_without(frame->fields, old->fields)))
        return;

    struct event_match current = combine_match_events(old->events, old->event_count, frame);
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
    replace_frame(sum, events, count, fields_union(old->fields, frame->fields));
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

/* Rows can have counts where the total has none. Their time and their sum belong in the whole. */
static void add_rows_without_total(struct frame *sum, const struct frame *frame,
                                   const struct event_match *match)
{
    for (size_t i = 0; i < match->count; i++) {
        int event = match->source[i];
        if (event == NO_EVENT || frame->events[event].measured_ns || frame->events[event].level ||
            frame->total.counts[event].quality != QUALITY_NOT_COUNTED)
            continue;
        bool counted = false;
        VEC_FOREACH (task, &frame->tasks) {
            struct cell count = task->row.counts[event];
            counted |= quality_has_value(count.quality);
            if (quality_has_value(count.quality))
                sum->total.counts[i] =
                    cell_add(sum->total.counts[i], (struct cell){count.value, QUALITY_ESTIMATED});
        }
        if (counted)
            sum->events[i].measured_ns = u64_sum(sum->events[i].measured_ns, frame->elapsed_ns);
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
    bool same_process = strcmp(known->process_name, info->process_name) == 0;
    bool same_parent = strcmp(known->parent_name, info->parent_name) == 0;
    newest.full_name = newer_text(sum, same_process ? known->full_name : NULL, info->full_name);
    newest.full_parent_name =
        newer_text(sum, same_parent ? known->full_parent_name : NULL, info->full_parent_name);
    newest.command = newer_text(sum, same_process ? known->command : NULL, info->command);
    if (info->folded)
        fold_join(&newest, known);
    *known = newest;
}

static bool texts_differ(const char *a, const char *b)
{
    return a && b && strcmp(a, b) != 0;
}

static bool names_differ(const struct task_info *a, const struct task_info *b)
{
    return texts_differ(a->process_name, b->process_name) ||
           texts_differ(a->full_name, b->full_name);
}

/* Learning what was unknown is no change; nor is the exec or setuid that follows a fork. */
static bool is_relabelled(const struct task_info *known, const struct task_info *info,
                          uint64_t now_ns)
{
    if (info->folded || (info->born_ns && u64_excess(now_ns, info->born_ns) < FOLD_LIFETIME_NS))
        return false;
    bool both_uids = known->uid != TASK_UID_UNKNOWN && info->uid != TASK_UID_UNKNOWN;
    return (both_uids && known->uid != info->uid) || texts_differ(known->cgroup, info->cgroup) ||
           names_differ(known, info);
}

static uint64_t label_key(const struct task_info *info)
{
    return hash_text(hash_text(hash_mix(info->id, info->uid), info->cgroup),
                     task_process_name(info));
}

static uint64_t gap_key(const struct task_info *info)
{
    return hash_text(info->id, info->process_name);
}

/* Sets the task's row aside, and gives the entry of the one for its new label, if it had that
 * before. */
static const struct map_entry *relabel(struct sum *sum, uint64_t place,
                                       const struct task_info *info)
{
    struct task_info *known = &sum->frame->tasks.items[place].info;
    known->relabelled = true;
    map_insert(&sum->former_index, label_key(known), NULL)->number = place;
    return map_find(&sum->former_index, label_key(info));
}

/* The task's place in the sum. One that did nothing gets a row only if it has been sampled. */
static uint32_t add_task(struct sum *sum, const struct frame *frame, const struct task_row *task,
                         const struct event_match *match, bool sampled, struct map *processes)
{
    /* A task that vanished before its last work was read has no values, but its sum is short. */
    bool vanished = task->info.ended_ns && task->row.cpu_ns.quality == QUALITY_NOT_COUNTED;
    bool active = sampled || vanished || row_is_active(&task->row, frame->event_count);
    const struct map_entry *entry = map_find(&sum->task_index, task->info.id);
    const struct map_entry *current = entry;
    if (!entry && !active && !sum->keeps_idle)
        return 0;
    if (entry &&
        is_relabelled(&sum->frame->tasks.items[entry->number].info, &task->info, frame->start_ns))
        entry = relabel(sum, entry->number, &task->info);
    bool first = !entry, moved = first || entry != current;
    uint32_t place = (uint32_t)(first ? sum->frame->tasks.count : entry->number);
    if (first)
        frame_add_task(sum->frame, &task->info);
    else
        describe_task(sum->frame, &sum->frame->tasks.items[place].info, &task->info);
    struct row *row = &sum->frame->tasks.items[place].row;
    if (active)
        gaps_add(&sum->gaps, gap_key(&task->info), frame, &task->row);
    if (first)
        combine_open_gaps(sum->frame, row, frame, &task->row);
    if (active || first)
        combine_row(sum->frame, row, frame, &task->row, match, first);
    else
        row_combine_fields(sum->frame, row, task->row.fields,
                           fields_common(field_values_given(task->row.fields), fields_of_moment()),
                           OVER_TIME);
    combine_process(sum->frame, row, &task->row, processes);
    if (moved)
        map_insert(&sum->task_index, task->info.id, NULL)->number = place;
    if (!task->info.relabelled)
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
    /* The largest is the whole run's, which only files show: they have no offsets or CPUs. */
    if (sum->profile_limit_bytes == SUM_LARGE_PROFILE)
        profile_merge_functions(summed, profile, new_task);
    else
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
    struct map processes = {0};
    for (size_t i = 0; i < frame->tasks.count; i++)
        new_task[i] = add_task(sum, frame, &frame->tasks.items[i], match, sampled[i], &processes);
    map_free(&processes);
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
        task->info.relabelled |= names_differ(&task->info, &newest);
        task->info.full_parent_name = newest.full_parent_name;
        if (!task->info.relabelled && newest.full_name)
            task->info.full_name = newest.full_name;
        if (!task->info.relabelled && newest.command)
            task->info.command = newest.command;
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
    map_clear(&sum->former_index);
    struct gaps gaps = {.one_task = true};
    for (size_t i = 0; i < frame->tasks.count; i++) {
        const struct task_info *info = &frame->tasks.items[i].info;
        bool added;
        struct map_entry *entry = map_insert(&sum->task_index, info->id, &added);
        if (added)
            gaps_copy(&gaps, &sum->gaps, gap_key(info), frame);
        if (added || !info->relabelled)
            entry->number = i;
        if (info->relabelled)
            map_insert(&sum->former_index, label_key(info), NULL)->number = i;
    }
    gaps_free(&sum->gaps);
    sum->gaps = gaps;
    sum->fold_at_count = 2 * frame->tasks.count;
    replace_frame(sum, frame->events, frame->event_count, frame->fields);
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

static void add_totals(struct sum *sum, const struct frame *frame, const struct event_match *match,
                       bool first)
{
    struct cell *cpu_ns = &sum->frame->total.cpu_ns;
    if (frame->run_number != sum->frame->run_number) {
        sum->run_intervals = 0;
        sum->cpu_before_run = cpu_ns->quality;
    }
    combine_totals(sum->frame, frame, match, first);
    sum->run_intervals += frame->interval_count;
    if (frame->exact_cpu_intervals && frame->exact_cpu_intervals == sum->run_intervals)
        cpu_ns->quality =
            quality_has_value(sum->cpu_before_run) ? sum->cpu_before_run : QUALITY_ESTIMATED;
}

void sum_add(struct sum *sum, const struct frame *frame)
{
    struct frame narrowed;
    if (sum->skips_unasked) {
        narrowed = *frame;
        narrowed.fields = fields_without(frame->fields, fields_without(frame->unasked, sum->asked));
        frame = &narrowed;
    }
    bool first = !sum->frame;
    if (first) {
        sum->gaps.one_task = true;
        sum->frame = frame_create_with_fields(frame->events, frame->event_count, frame->fields);
        for (size_t i = 0; i < frame->event_count; i++)
            sum->frame->events[i] = unmeasured(sum->frame->events[i]);
    } else {
        adopt_columns(sum, frame);
    }
    struct event_match match =
        combine_match_events(sum->frame->events, sum->frame->event_count, frame);
    if (first)
        combine_open_gaps(sum->frame, &sum->frame->total, frame, &frame->total);
    add_totals(sum, frame, &match, first);
    gaps_add(&sum->total_gaps, 0, frame, &frame->total);
    combine_keyed_rows(sum->frame, frame, &match);
    add_event_times(sum->frame, frame, &match);
    add_rows_without_total(sum->frame, frame, &match);
    FIELD_FOREACH (id, frame->fields)
        sum->field_ns[id] = u64_sum(sum->field_ns[id], frame_field_ns(frame, id));
    sum->asked = fields_union(sum->asked, fields_without(frame->fields, frame->unasked));
    add_levels(sum, frame, &match);
    add_tasks(sum, frame, &match);
    add_notes(sum->frame, frame);
    if (first) /* nothing has been replaced yet, so a copy would be no smaller */
        sum->copy_at_bytes = 2 * sum->frame->arena.total_bytes;

    if (sum->frame->tasks.count > u64_max(SUM_TASK_LIMIT, sum->fold_at_count))
        shrink_tasks(sum);
    for (enum row_kind_id kind = 0; row_kind_exists(kind); kind++)
        if (sum->frame->keyed[kind].count > 2 * row_kind_table[kind].limit)
            keyed_rows_pool(sum->frame, kind);
    if (sum->frame->arena.total_bytes > sum->copy_at_bytes + SPARE_ARENA_BYTES)
        replace_frame(sum, sum->frame->events, sum->frame->event_count, sum->frame->fields);
}

static void settle_rows(const struct sum *sum, struct frame *frame)
{
    frame->unasked = fields_without(frame->fields, sum->asked);
    FIELD_FOREACH (id, frame->fields)
        frame_set_missed_ns(frame, id, u64_excess(frame->elapsed_ns, sum->field_ns[id]));
    VEC_FOREACH (task, &frame->tasks) {
        gaps_settle(&sum->gaps, gap_key(&task->info), frame, &task->row, &frame->unattributed);
        if (!task->info.relabelled)
            continue;
        /* How things stand now is not part of what a task did under an earlier label. */
        task->row.process = NULL;
        field_set moment = fields_without(fields_of_moment(), FIELDS(FIELD_UID));
        FIELD_FOREACH (id, fields_common(field_values_given(task->row.fields), moment))
            row_set(frame, &task->row, id, (struct cell){0, QUALITY_NOT_COUNTED});
    }
    gaps_settle_total(&sum->total_gaps, frame);
}

static struct frame *finish(const struct sum *sum, struct frame *frame)
{
    levels_settle(&sum->levels, frame);
    update_processes(sum, frame);
    settle_rows(sum, frame);
    if (frame->run_number > 1) /* one row for the command, not one for each run */
        fold_ended(frame);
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
    struct frame *copy =
        combine_copy(sum->frame, sum->frame->events, sum->frame->event_count, sum->frame->fields);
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
