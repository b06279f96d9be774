/*
 * Folding takes two steps: each member is given the identity of its folded row, and then rows of
 * equal id are joined.
 */
#include "model/fold.h"

#include <string.h>

#include "base/hash.h"
#include "base/mem.h"
#include "model/gaps.h"
#include "model/keyed_rows.h"

/* Keeps folded ids apart from those of real tasks, which count up from 1. */
#define FOLDED_ID_BIT (UINT64_C(1) << 63)
#define POOL_ID UINT64_MAX

struct rule {
    uint64_t born_from_ns;
    uint64_t lifetime_ns;
};

/* What the rows of an exited process say about it together. */
struct process {
    uint64_t fold_id;
    uint64_t born_ns;
    uint64_t ended_ns;
    bool has_leader;
    bool counted;
};

struct folding {
    const struct frame *frame;
    struct rule rule;
    VEC(struct process) processes;
    struct map process_index; /* by process id */
    struct map members;       /* how many, by folded id */
};

static uint64_t folded_id(uint64_t seed, const struct task_info *info)
{
    return hash_text(hash_mix(seed, info->uid), info->cgroup) | FOLDED_ID_BIT;
}

static uint64_t process_fold_id(const struct task_info *info)
{
    return folded_id(hash_text(hash_text(0, task_process_name(info)), task_parent_name(info)),
                     info);
}

static uint64_t thread_fold_id(const struct task_info *info)
{
    return folded_id(hash_text(info->process_id, info->name), info);
}

/* What a process did under an earlier name, user or cgroup folds with others of that label. */
static uint64_t process_key(const struct task_info *info)
{
    return info->relabelled ? hash_mix(info->process_id, process_fold_id(info)) : info->process_id;
}

static bool rule_takes(struct rule rule, uint64_t born_ns, uint64_t ended_ns)
{
    return born_ns >= rule.born_from_ns && u64_excess(ended_ns, born_ns) < rule.lifetime_ns;
}

static bool has_ended(const struct task_info *info)
{
    return info->ended_ns || info->process_exited;
}

static uint32_t u32_sum(uint32_t a, uint32_t b)
{
    return (uint32_t)u64_min((uint64_t)a + b, UINT32_MAX);
}

void fold_join(struct task_info *folded, const struct task_info *other)
{
    folded->folded = u32_sum(folded->folded, other->folded);
    folded->born_ns = u64_min(folded->born_ns, other->born_ns);
    folded->ended_ns = u64_max(folded->ended_ns, other->ended_ns);
    if (folded->pid == 0 && folded->ppid != other->ppid)
        folded->ppid = 0;
    if (!folded->command || !other->command || strcmp(folded->command, other->command) != 0)
        folded->command = NULL;
    if (folded->matched_filter != other->matched_filter)
        folded->matched_filter = 0;
}

static void join_rows(struct frame *frame, struct row *sum, const struct row *row)
{
    field_set gaps = fields_without(row_fields_to_add(frame, sum), field_values_given(sum->fields));
    row_combine_fields(frame, sum, NULL, gaps, OVER_TASKS);
    row_combine_fields(frame, sum, row->fields, row_fields_to_add(frame, row), OVER_TASKS);
    row_add(sum, row, frame->event_count);
}

/*
 * The id by which keys name each task, for the caller to free; NULL if no key names any. A row with
 * an earlier label has 0, since keys follow the task's latest row.
 */
static uint64_t *list_ids(const struct frame *frame)
{
    if (!keys_name_tasks(frame))
        return NULL;
    uint64_t *ids = mem_zeroed(frame->tasks.count, sizeof *ids);
    for (size_t i = 0; i < frame->tasks.count; i++)
        ids[i] = frame->tasks.items[i].info.relabelled ? 0 : frame->tasks.items[i].info.id;
    return ids;
}

static void redirect_keys(struct frame *frame, const uint64_t *former_ids, const uint32_t *new_task,
                          size_t former_count)
{
    struct arena arena = {0};
    struct map successors = {0};
    for (size_t i = 0; i < former_count; i++) {
        struct task_key key = task_key_of(&frame->tasks.items[new_task[i]].info);
        if (former_ids[i] && former_ids[i] != key.id)
            map_insert(&successors, former_ids[i], NULL)->pointer =
                arena_copy(&arena, &key, sizeof key);
    }
    keys_replace_tasks(frame, &successors);
    map_free(&successors);
    arena_free(&arena);
}

/* `former_ids` is from list_ids, before the members were renamed. */
static void join_equal_rows(struct frame *frame, const uint64_t *former_ids)
{
    uint32_t *new_task = mem_zeroed(frame->tasks.count, sizeof *new_task);
    struct map places = {0};
    struct gaps gaps = {0};
    uint32_t kept = 0;
    for (size_t i = 0; i < frame->tasks.count; i++) {
        const struct task_row *task = &frame->tasks.items[i];
        new_task[i] = kept;
        if (task->info.id & FOLDED_ID_BIT) {
            bool added;
            struct map_entry *place = map_insert(&places, task->info.id, &added);
            if (added)
                place->number = kept;
            new_task[i] = (uint32_t)place->number;
            gaps_add(&gaps, task->info.id, frame, &task->row);
        }
        struct task_row *joined = &frame->tasks.items[new_task[i]];
        if (new_task[i] == kept) {
            *joined = *task;
            if (joined->info.pid == 0 && joined->info.id & FOLDED_ID_BIT)
                joined->row.process = NULL; /* the memory of one would pass for that of all */
            kept++;
        } else {
            fold_join(&joined->info, &task->info);
            join_rows(frame, &joined->row, &task->row);
        }
    }
    size_t former_count = frame->tasks.count;
    frame->tasks.count = kept;
    if (former_ids)
        redirect_keys(frame, former_ids, new_task, former_count);
    MAP_FOREACH (place, &places)
        gaps_settle(&gaps, place->key, frame, &frame->tasks.items[place->number].row,
                    &frame->unattributed);
    gaps_free(&gaps);
    if (frame->profile)
        profile_move_hits(frame->profile, new_task);
    map_free(&places);
    free(new_task);
}

static void count_members(struct folding *folding, uint64_t id, uint32_t count)
{
    map_insert(&folding->members, id, NULL)->number += count;
}

static bool is_shared(const struct folding *folding, uint64_t id)
{
    const struct map_entry *members = map_find(&folding->members, id);
    return members && members->number >= 2;
}

static void note_process(struct folding *folding, const struct task_row *task)
{
    const struct task_info *info = &task->info;
    bool added;
    struct map_entry *place = map_insert(&folding->process_index, process_key(info), &added);
    if (added) {
        place->number = folding->processes.count;
        vec_push(&folding->processes, (struct process){.born_ns = info->born_ns});
    }
    struct process *process = &folding->processes.items[place->number];
    process->born_ns = u64_min(process->born_ns, info->born_ns);
    process->ended_ns = u64_max(process->ended_ns, info->ended_ns);
    if (added || info->tid == info->pid)
        process->fold_id =
            process_fold_id(info) ^ row_get(folding->frame, &task->row, FIELD_CHOSEN).value;
    process->has_leader |= info->tid == info->pid;
}

/* A process whose first thread has no row did not start within the frame. */
static bool process_may_fold(const struct folding *folding, const struct process *process)
{
    return (process->has_leader || folding->rule.born_from_ns == 0) &&
           rule_takes(folding->rule, process->born_ns, process->ended_ns);
}

static struct process *folding_process(const struct folding *folding, const struct task_info *info)
{
    const struct map_entry *place = map_find(&folding->process_index, process_key(info));
    if (!place || !folding->processes.items)
        return NULL;
    struct process *process = &folding->processes.items[place->number];
    return process_may_fold(folding, process) && is_shared(folding, process->fold_id) ? process
                                                                                      : NULL;
}

static bool thread_may_fold(const struct folding *folding, const struct task_info *info)
{
    return info->ended_ns && info->tid != 0 && info->tid != info->pid &&
           rule_takes(folding->rule, info->born_ns, info->ended_ns);
}

static void find_members(struct folding *folding, const struct frame *frame)
{
    VEC_FOREACH (task, &frame->tasks) {
        const struct task_info *info = &task->info;
        if (info->folded)
            count_members(folding, info->id, info->folded);
        if (info->process_exited && info->pid != 0)
            note_process(folding, task);
        if (thread_may_fold(folding, info))
            count_members(folding, thread_fold_id(info), 1);
    }
    VEC_FOREACH (process, &folding->processes)
        if (process_may_fold(folding, process))
            count_members(folding, process->fold_id, 1);
}

static bool rename_member(const struct folding *folding, struct task_info *info)
{
    struct process *process = folding_process(folding, info);
    if (process) {
        info->id = info->process_id = process->fold_id;
        info->pid = info->tid = 0;
        info->folded = !process->counted;
        info->thread_count = 0;
        info->relabelled = false;
        info->process_exited = true;
        memcpy(info->name, info->process_name, TASK_NAME_SIZE);
        process->counted = true;
        return true;
    }
    if (!thread_may_fold(folding, info) || !is_shared(folding, thread_fold_id(info)))
        return false;
    info->id = thread_fold_id(info);
    info->tid = 0;
    info->folded = 1;
    info->relabelled = false;
    return true;
}

static void fold(struct frame *frame, struct rule rule)
{
    struct folding folding = {.frame = frame, .rule = rule};
    find_members(&folding, frame);
    if (folding.members.count) {
        uint64_t *former_ids = list_ids(frame);
        bool renamed = false;
        VEC_FOREACH (task, &frame->tasks)
            renamed |= rename_member(&folding, &task->info);
        if (renamed)
            join_equal_rows(frame, former_ids);
        free(former_ids);
    }
    vec_free(&folding.processes);
    map_free(&folding.process_index);
    map_free(&folding.members);
}

void fold_short_lived(struct frame *frame)
{
    fold(frame, (struct rule){u64_max(frame->start_ns, 1), FOLD_LIFETIME_NS});
}

void fold_ended(struct frame *frame)
{
    fold(frame, (struct rule){0, UINT64_MAX});
}

static void rename_to_pool(struct task_info *info)
{
    *info = (struct task_info){
        .id = POOL_ID,
        .process_id = POOL_ID,
        .uid = TASK_UID_UNKNOWN,
        .folded = info->pid == 0 ? info->folded : info->tid == info->pid,
        .born_ns = info->born_ns,
        .ended_ns = info->ended_ns,
        .process_exited = true,
        .name = FOLD_POOL_NAME,
        .process_name = FOLD_POOL_NAME,
    };
}

static void rename_to_thread_pool(struct task_info *info)
{
    _Static_assert(sizeof FOLD_THREAD_POOL_NAME == TASK_NAME_SIZE, "it fills the name");
    memcpy(info->name, FOLD_THREAD_POOL_NAME, TASK_NAME_SIZE);
    info->id = thread_fold_id(info);
    info->tid = 0;
    info->folded = (uint32_t)u64_max(info->folded, 1);
    info->relabelled = false;
}

static int most_cpu_first(const void *left, const void *right)
{
    const struct task_row *a = *(struct task_row *const *)left;
    const struct task_row *b = *(struct task_row *const *)right;
    if (a->row.cpu_ns.value != b->row.cpu_ns.value)
        return ORDER(b->row.cpu_ns.value, a->row.cpu_ns.value);
    return ORDER(a, b);
}

static bool pool(struct frame *frame, size_t limit, bool only_ended)
{
    VEC(struct task_row *) ranked = {0};
    VEC_FOREACH (task, &frame->tasks)
        if (task->info.id != POOL_ID && (!only_ended || has_ended(&task->info)))
            vec_push(&ranked, task);
    bool pooled = ranked.count > limit;
    if (pooled) {
        uint64_t *former_ids = list_ids(frame);
        vec_sort(&ranked, most_cpu_first);
        for (size_t i = limit; i < ranked.count; i++) {
            struct task_info *info = &ranked.items[i]->info;
            if (only_ended && !info->process_exited)
                rename_to_thread_pool(info);
            else
                rename_to_pool(info);
        }
        join_equal_rows(frame, former_ids);
        free(former_ids);
        VEC_FOREACH (task, &frame->tasks)
            if (task->info.id == POOL_ID && task->info.folded == 0)
                task->info.folded = 1;
    }
    vec_free(&ranked);
    return pooled;
}

bool fold_pool_smallest(struct frame *frame, size_t ended_limit, size_t limit)
{
    bool pooled_ended = pool(frame, ended_limit, true);
    return pool(frame, limit, false) || pooled_ended;
}
