#include "store/stitch.h"

#include "base/hash.h"
#include "model/keyed_rows.h"

/* The ids of real tasks count up from 1; those of folded rows are hashes with the top bit set. */
#define RUN_SHIFT 40
#define FOLDED_BIT (UINT64_C(1) << 63)
/* Stands for the process, whose ids are counted apart from those of its threads. */
#define PROCESS_TID (-1)

struct stitching {
    struct stitch *stitch;
    const struct folder_chunk *chunk;
    struct map successors; /* as for keys_replace_tasks */
    struct arena arena;
};

static uint64_t id_in_run(const struct folder_chunk *chunk, uint64_t id)
{
    if (id & FOLDED_BIT)
        return chunk->run ? hash_mix(id, chunk->run) | FOLDED_BIT : id;
    return id + ((uint64_t)chunk->run << RUN_SHIFT);
}

static uint64_t heir_key(uint64_t id, int32_t tid)
{
    return hash_mix(id, tid == PROCESS_TID);
}

/* The pid may have been reused while no recorder ran, so the name must be the same too. */
static uint64_t life_key(const struct folder_chunk *chunk, const struct task_info *task,
                         int32_t tid)
{
    const struct chunk_origin *origin = &chunk->entry.origin;
    uint64_t boot = origin->boot_id ? origin->boot_id : origin->run_id;
    return hash_text(hash_mix(hash_mix(boot, (uint32_t)task->pid), (uint32_t)tid),
                     task->process_name);
}

static uint64_t follow(struct stitch *stitch, const struct folder_chunk *chunk,
                       const struct task_info *task, uint64_t own_id, int32_t tid)
{
    uint64_t id = id_in_run(chunk, own_id), key = life_key(chunk, task, tid);
    if (own_id & FOLDED_BIT)
        return id;
    const struct map_entry *heir = map_find(&stitch->inherited, heir_key(id, tid));
    const struct map_entry *earlier = map_find(&stitch->living, key);
    if (heir) {
        id = heir->number;
    } else if (earlier && !task->born_ns && earlier->number >> RUN_SHIFT < chunk->run) {
        uint64_t earlier_id = earlier->number;
        map_insert(&stitch->inherited, heir_key(id, tid), NULL)->number = earlier_id;
        id = earlier_id;
    }
    if (task->process_exited || (task->ended_ns && tid != PROCESS_TID))
        map_remove(&stitch->living, key);
    else
        map_insert(&stitch->living, key, NULL)->number = id;
    return id;
}

static void replace_in_keys(struct stitching *stitching, struct task_key key, uint64_t id)
{
    uint64_t own_id = key.id;
    key.id = id;
    map_insert(&stitching->successors, own_id, NULL)->pointer =
        arena_copy(&stitching->arena, &key, sizeof key);
}

/* A key may name a task that has no row in the frame. */
static void visit_key(struct stitching *stitching, const struct key_layout *layout, union key key)
{
    for (size_t i = 0; i < key_member_count(layout); i++) {
        if (layout->members[i].type != KEY_TYPE_TASK)
            continue;
        const struct task_key *task = key_member(layout, key, i).task;
        if (!task->id || !task->pid)
            continue;
        uint64_t id = id_in_run(stitching->chunk, task->id);
        const struct map_entry *heir =
            map_find(&stitching->stitch->inherited, heir_key(id, task->tid));
        replace_in_keys(stitching, *task, heir ? heir->number : id);
    }
}

static void visit_values(struct stitching *stitching, const struct field_values *values)
{
    FIELD_FOREACH (id, fields_common(field_values_given(values), fields_of_kind(FIELD_BREAKDOWN))) {
        const struct breakdown *breakdown = field_values_breakdown(values, id);
        for (size_t i = 0; i < breakdown_count(breakdown); i++)
            visit_key(stitching, &field_table[id].key, breakdown->entries[i].key);
    }
}

static void stitch_keys(struct stitch *stitch, const struct folder_chunk *chunk,
                        struct frame *frame)
{
    struct stitching stitching = {.stitch = stitch, .chunk = chunk};
    const struct field_values *blocks[] = {frame->machine, frame->total.fields, frame->idle.fields,
                                           frame->unattributed.fields};
    for (size_t i = 0; i < ARRAY_COUNT(blocks); i++)
        visit_values(&stitching, blocks[i]);
    VEC_FOREACH (task, &frame->tasks) {
        visit_values(&stitching, task->row.fields);
        if (task->row.process)
            visit_values(&stitching, task->row.process->fields);
    }
    for (enum row_kind_id kind = 0; row_kind_exists(kind); kind++) {
        VEC_FOREACH (row, &frame->keyed[kind]) {
            visit_key(&stitching, &row_kind_table[kind].key, row->key);
            visit_values(&stitching, row->row.fields);
        }
    }
    keys_replace_tasks(frame, &stitching.successors);
    map_free(&stitching.successors);
    arena_free(&stitching.arena);
}

static void shift(uint64_t *ns, const struct folder_chunk *chunk)
{
    if (*ns)
        *ns += chunk->shift_ns;
}

void stitch_frame(struct stitch *stitch, const struct folder_chunk *chunk, struct frame *frame)
{
    frame->seq += chunk->entry.origin.seq_base;
    frame->start_ns += chunk->shift_ns;
    for (size_t i = 0; i < FRAME_CLOCK_COUNT; i++)
        shift(&frame->clocks[i].reference_ns, chunk);
    VEC_FOREACH (task, &frame->tasks) {
        struct task_info *info = &task->info;
        /* Folded processes go by their names, which mean the same in every run. */
        if (info->pid) {
            info->id = follow(stitch, chunk, info, info->id, info->tid);
            info->process_id = follow(stitch, chunk, info, info->process_id, PROCESS_TID);
        }
        shift(&info->born_ns, chunk);
        shift(&info->ended_ns, chunk);
    }
    if (chunk->run && keys_name_tasks(frame))
        stitch_keys(stitch, chunk, frame);
}

void stitch_free(struct stitch *stitch)
{
    map_free(&stitch->living);
    map_free(&stitch->inherited);
}
