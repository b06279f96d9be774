#include "ui/state/listed_tasks.h"

#include "base/hash.h"
#include "model/row_sum.h"
#include "table/row.h"

/* What stays true of a task while it does not run. */
#define THREAD_LASTING                                                                             \
    fields_union(FIELDS(FIELD_STATE, FIELD_LAST_CPU, FIELD_UID), FIELDS_MEMORY_LIMIT)
#define PROCESS_LASTING                                                                            \
    fields_union(FIELDS(FIELD_THREADS, FIELD_RSS_BYTES, FIELD_ANON_BYTES), FIELDS_FDS)

#define LOOK_AHEAD 4

struct builder {
    struct listed_tasks *listed;
    const struct listing_rules *rules;
    struct row nothing;
    struct map sampled; /* the ids of tasks with a sample on the subset's CPU */
};

static bool is_on_cpu(const struct builder *builder, const struct frame *frame,
                      const struct task_row *task)
{
    const struct subset *subset = builder->rules->subset;
    if (!subset->by_cpu || map_find(&builder->sampled, task->info.id))
        return true;
    struct cell cpu = row_get(frame, &task->row, FIELD_LAST_CPU);
    return quality_has_value(cpu.quality) && cpu.value == (uint64_t)subset->cpu;
}

static void find_sampled(struct builder *builder, const struct frame *frame)
{
    if (!builder->rules->subset->by_cpu || !frame->profile)
        return;
    VEC_FOREACH (hit, &frame->profile->hits)
        if (hit->cpu == builder->rules->subset->cpu)
            map_insert(&builder->sampled, frame->tasks.items[hit->task].info.id, NULL);
}

/* Whether the task is the first of its row. */
static bool claim_row(struct builder *builder, const struct task_info *task)
{
    bool added = false;
    if (subset_has_task(builder->rules->subset, task))
        map_insert(&builder->listed->rows, table_row_key(task, builder->rules->group_by), &added);
    return added;
}

static void add_present(struct builder *builder, const struct task_row *task)
{
    vec_push(&builder->listed->frame.tasks, *task);
    claim_row(builder, &task->info);
}

static struct row resting_row(struct builder *builder, const struct frame *past,
                              const struct task_row *task)
{
    struct arena *arena = &builder->listed->arena;
    const struct frame *frame = &builder->listed->frame;
    struct row row = builder->nothing;
    /* One task cannot speak for a group's memory. */
    if (builder->rules->group_by > GROUP_BY_THREAD || task->info.process_exited ||
        task->info.ended_ns)
        return row;
    field_set zeroes = field_values_given(row.fields);
    row.fields = field_values_create(fields_union(zeroes, THREAD_LASTING), arena);
    FIELD_FOREACH (id, zeroes) {
        struct cell last = row_get(past, &task->row, id);
        field_values_set(
            row.fields, id,
            last.quality == QUALITY_DENIED ? last : field_values_get(builder->nothing.fields, id));
    }
    FIELD_FOREACH (id, fields_common(THREAD_LASTING, frame->fields)) {
        struct cell last = row_get(past, &task->row, id);
        if (id == FIELD_CGROUP_MEMORY_CHARGED_BYTES) /* others in its cgroup may have run since */
            last.quality = quality_worse(last.quality, QUALITY_ESTIMATED);
        field_values_set(row.fields, id, last);
    }
    row.process = arena_alloc(arena, sizeof *row.process);
    row.process->fields = field_values_create(fields_union(PROCESS_LASTING, FIELDS_RSS), arena);
    FIELD_FOREACH (id, fields_common(PROCESS_LASTING, frame->fields)) {
        struct cell last = row_get(past, &task->row, id);
        if (id == FIELD_RSS_BYTES && last.value) /* reclaim may have shrunk it since */
            last.quality = quality_worse(last.quality, QUALITY_ESTIMATED);
        field_values_set(row.process->fields, id, last);
    }
    return row;
}

static void add_resting(struct builder *builder, const struct frame *past,
                        const struct task_row *task)
{
    struct frame *frame = &builder->listed->frame;
    struct arena *arena = &builder->listed->arena;
    bool born =
        task->info.born_ns <= frame->start_ns + frame->elapsed_ns || frame->interval_count > 1;
    if (!born || !is_on_cpu(builder, past, task) || !claim_row(builder, &task->info))
        return;
    struct task_row resting = {task->info, resting_row(builder, past, task)};
    const char **texts[] = {&resting.info.user, &resting.info.cgroup, &resting.info.full_name,
                            &resting.info.full_parent_name, &resting.info.command};
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        *texts[i] = arena_strdup(arena, *texts[i]);
    vec_push(&frame->tasks, resting);
}

static bool was_fleeting(const struct task_info *task)
{
    return task->ended_ns && task->born_ns && task->ended_ns - task->born_ns < NS_PER_S;
}

static bool is_young(const struct frame *frame, const struct task_info *task)
{
    return task->born_ns &&
           u64_excess(frame->start_ns + frame->elapsed_ns, task->born_ns) < NS_PER_S;
}

/*
 * Whether the task is active in the newer frame, and so has been dealt with. Frames list tasks in
 * much the same order, so it only looks a little past `*cursor`; a miss costs only time.
 */
static bool is_active_in(const struct frame *newer, size_t *cursor, uint64_t id)
{
    for (size_t i = *cursor; i < u64_min(*cursor + LOOK_AHEAD, newer->tasks.count); i++) {
        if (newer->tasks.items[i].info.id == id) {
            *cursor = i + 1;
            return row_is_active(&newer->tasks.items[i].row, newer->event_count);
        }
    }
    return false;
}

static void add_recent(struct builder *builder, const struct frame *frame,
                       const struct playhead *playhead)
{
    struct map folded_names = {0}; /* a young task's end may be in one of these rows */
    struct map fleeting = {0};     /* older frames still list these as alive */
    for (size_t i = playhead->window_count; i-- > 0;) {
        const struct frame *past = playhead->window[i];
        /* Zoomed into a CPU, a task that is active now may still be listed for where it was. */
        bool has_newer = i + 1 < playhead->window_count && !builder->rules->subset->by_cpu;
        size_t cursor = 0;
        VEC_FOREACH (task, &past->tasks) {
            if (has_newer && is_active_in(playhead->window[i + 1], &cursor, task->info.id))
                continue;
            if (task->info.folded)
                map_insert(&folded_names, hash_text(0, task->info.name), NULL);
            else if (was_fleeting(&task->info) ||
                     (past != frame && is_young(past, &task->info) &&
                      map_find(&folded_names, hash_text(0, task->info.name))))
                map_insert(&fleeting, task->info.id, NULL);
            else if (past != frame && row_is_active(&task->row, past->event_count) &&
                     !map_find(&fleeting, task->info.id))
                add_resting(builder, past, task);
        }
    }
    map_free(&fleeting);
    map_free(&folded_names);
}

static void add_ancestors(struct builder *builder, const struct frame *frame)
{
    struct map idle_leaders = {0}; /* by pid */
    VEC_FOREACH (task, &frame->tasks)
        if (task->info.pid && task->info.tid == task->info.pid &&
            !map_find(&builder->listed->rows, table_row_key(&task->info, builder->rules->group_by)))
            map_insert(&idle_leaders, (uint64_t)task->info.pid, NULL)->pointer = task;
    /* The list grows as it is walked, which reaches the grandparents. */
    for (size_t i = 0; i < builder->listed->frame.tasks.count; i++) {
        const struct task_info *child = &builder->listed->frame.tasks.items[i].info;
        const uint64_t pids[] = {(uint64_t)child->pid, (uint64_t)child->ppid};
        for (size_t j = 0; j < ARRAY_COUNT(pids); j++) {
            const struct task_row *parent = map_pointer(&idle_leaders, pids[j]);
            if (parent) {
                map_remove(&idle_leaders, pids[j]);
                add_present(builder, parent);
            }
        }
    }
    map_free(&idle_leaders);
}

void listed_tasks_build(struct listed_tasks *listed, const struct frame *frame,
                        const struct playhead *playhead, const struct listing_rules *rules)
{
    __typeof__(listed->frame.tasks) tasks = listed->frame.tasks;
    tasks.count = 0;
    listed->frame = *frame;
    listed->frame.tasks = tasks;
    arena_free(&listed->arena);

    struct builder builder = {listed, rules, row_of_nothing(frame, &listed->arena), {0}};
    map_clear(&listed->rows);
    find_sampled(&builder, frame);
    VEC_FOREACH (task, &frame->tasks) {
        bool wanted = rules->idle || (rules->leaders && task->info.tid == task->info.pid) ||
                      row_is_active(&task->row, frame->event_count);
        if (wanted && is_on_cpu(&builder, frame, task))
            add_present(&builder, task);
    }
    add_recent(&builder, frame, playhead);
    for (size_t i = 0; i < rules->kept_count; i++)
        for (size_t j = 0; rules->kept[i] && j < rules->kept[i]->tasks.count; j++)
            add_resting(&builder, rules->kept[i], &rules->kept[i]->tasks.items[j]);
    if (rules->ancestors && !rules->idle)
        add_ancestors(&builder, frame);
    map_free(&builder.sampled);
}

void listed_tasks_free(struct listed_tasks *listed)
{
    map_free(&listed->rows);
    vec_free(&listed->frame.tasks);
    arena_free(&listed->arena);
}

struct frame *listed_tasks_create_kept(void)
{
    return frame_create_with_fields(
        NULL, 0,
        fields_union(fields_union(THREAD_LASTING, PROCESS_LASTING), FIELDS(FIELD_COMMAND)));
}

void listed_tasks_keep(struct frame *kept, const struct frame *frame, const struct task_row *task)
{
    struct task_row *copy = frame_add_task(kept, &task->info);
    copy->info.folded = 0;
    FIELD_FOREACH (id, fields_union(THREAD_LASTING, PROCESS_LASTING))
        row_set(kept, &copy->row, id, row_get(frame, &task->row, id));
}
