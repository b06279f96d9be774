#include "model/frame.h"

#include <string.h>
#include <strings.h>

#include "base/mem.h"
#include "model/event_name.h"

static struct row new_row(struct frame *frame)
{
    return (struct row){
        .counts = arena_alloc(&frame->arena, frame->event_count * sizeof(struct cell)),
    };
}

struct frame_event frame_event_copy(const struct frame_event *event, struct arena *arena)
{
    struct frame_event copy = *event;
    copy.name = arena_strdup(arena, event->name);
    copy.unit = arena_strdup(arena, event->unit);
    copy.why = arena_strdup(arena, event->why);
    return copy;
}

struct frame *frame_create_with_fields(const struct frame_event *events, size_t event_count,
                                       field_set fields)
{
    struct frame *frame = mem_zeroed(1, sizeof *frame);
    frame->references = 1;
    frame->fields = fields;
    frame->interval_count = 1;
    frame->event_count = event_count;
    frame->events = arena_alloc(&frame->arena, event_count * sizeof *events);
    for (size_t i = 0; i < event_count; i++)
        frame->events[i] = frame_event_copy(&events[i], &frame->arena);
    frame->total = new_row(frame);
    frame->idle = new_row(frame);
    frame->unattributed = new_row(frame);
    return frame;
}

struct frame *frame_create(const struct frame_event *events, size_t event_count)
{
    return frame_create_with_fields(events, event_count, FIELDS_CPU_TIME);
}

struct frame *frame_retain(struct frame *frame)
{
    frame->references++;
    return frame;
}

void frame_release(struct frame *frame)
{
    if (!frame || --frame->references > 0)
        return;
    profile_destroy(frame->profile);
    for (enum row_kind_id kind = 0; row_kind_exists(kind); kind++)
        vec_free(&frame->keyed[kind]);
    vec_free(&frame->tasks);
    vec_free(&frame->notes);
    map_free(&frame->process_index);
    arena_free(&frame->arena);
    free(frame);
}

struct keyed_row *frame_add_row(struct frame *frame, enum row_kind_id kind, union key key)
{
    const struct row_kind *declared = &row_kind_table[kind];
    struct row row = new_row(frame);
    /* Format 2 lets a CPU's row hold any field of a task. */
    if (kind != ROWS_OF_CPUS)
        row.fields =
            field_values_create(fields_common(row_kind_fields(kind), frame->fields), &frame->arena);
    if (!declared->has_counts) {
        row.cpu_ns.quality = QUALITY_NOT_COUNTED;
        for (size_t i = 0; i < frame->event_count; i++)
            row.counts[i].quality = QUALITY_NOT_COUNTED;
    }
    return vec_push(
        &frame->keyed[kind],
        (struct keyed_row){.key = key_copy(&declared->key, key, &frame->arena), .row = row});
}

struct keyed_row *frame_add_cpu(struct frame *frame, int32_t cpu)
{
    return frame_add_row(frame, ROWS_OF_CPUS, (union key){.number = cpu});
}

bool frame_has_kind(const struct frame *frame, enum row_kind_id kind)
{
    field_set own = fields_common(row_kind_fields(kind), fields_of_owner(OWNER_ROW));
    return kind == ROWS_OF_CPUS || frame->keyed[kind].count || fields_overlap(frame->fields, own);
}

/* Neighbouring tasks mostly share their text, so they share the copy too. */
static const char *copy_unless_same(struct frame *frame, const char *text, const char *earlier)
{
    if (text && earlier && strcmp(text, earlier) == 0)
        return earlier;
    return arena_strdup(&frame->arena, text);
}

static struct process_row *process_of(struct frame *frame, uint64_t process_id)
{
    struct map_entry *entry = map_insert(&frame->process_index, process_id, NULL);
    if (!entry->pointer)
        entry->pointer = arena_alloc(&frame->arena, sizeof(struct process_row));
    return entry->pointer;
}

struct task_row *frame_add_task(struct frame *frame, const struct task_info *info)
{
    static const struct task_info none;
    const struct task_info *last =
        frame->tasks.count ? &frame->tasks.items[frame->tasks.count - 1].info : &none;
    struct task_row task = {*info, new_row(frame)};
    task.info.user = copy_unless_same(frame, info->user, last->user);
    task.info.cgroup = copy_unless_same(frame, info->cgroup, last->cgroup);
    task.info.full_name = copy_unless_same(frame, info->full_name, last->full_name);
    task.info.full_parent_name =
        copy_unless_same(frame, info->full_parent_name, last->full_parent_name);
    task.info.command = copy_unless_same(frame, info->command, last->command);
    task.row.process = process_of(frame, info->process_id);
    task.row.process->row_count++;
    return vec_push(&frame->tasks, task);
}

void frame_describe_process(struct frame *frame, struct task_row *task, const char *full_name,
                            const char *command)
{
    struct process_row *process = task->row.process;
    if (full_name)
        process->full_name = copy_unless_same(frame, full_name, process->full_name);
    if (command && fields_have(frame->fields, FIELD_COMMAND))
        process->command = copy_unless_same(frame, command, process->command);
    task->info.full_name = process->full_name;
    task->info.command = process->command;
}

void frame_set_metrics(struct frame *frame, const struct run_metric *metrics, size_t count)
{
    struct run_metric *copies = arena_alloc(&frame->arena, count * sizeof *copies);
    for (size_t i = 0; i < count; i++)
        copies[i] = (struct run_metric){arena_strdup(&frame->arena, metrics[i].name),
                                        arena_strdup(&frame->arena, metrics[i].formula)};
    frame->metrics = copies;
    frame->metric_count = count;
}

void frame_add_note(struct frame *frame, const char *note)
{
    VEC_FOREACH (known, &frame->notes)
        if (strcmp(*known, note) == 0)
            return;
    vec_push(&frame->notes, arena_strdup(&frame->arena, note));
}

int frame_find_event(const struct frame *frame, const char *name)
{
    for (size_t i = 0; i < frame->event_count; i++)
        if (event_names_equal(frame->events[i].name, name))
            return (int)i;
    return -1;
}

size_t frame_bytes(const struct frame *frame)
{
    size_t keyed_count = 0;
    for (enum row_kind_id kind = 0; row_kind_exists(kind); kind++)
        keyed_count += frame->keyed[kind].capacity;
    return sizeof *frame + frame->arena.total_bytes + keyed_count * sizeof(struct keyed_row) +
           frame->tasks.capacity * sizeof(struct task_row) +
           (frame->profile ? profile_bytes(frame->profile) : 0);
}

struct task_key task_key_of(const struct task_info *task)
{
    return (struct task_key){task->id, task->pid, task->tid, task_name(task)};
}

const char *task_name(const struct task_info *task)
{
    return strcmp(task->name, task->process_name) == 0 ? task_process_name(task) : task->name;
}

const char *task_process_name(const struct task_info *task)
{
    return task->full_name ? task->full_name : task->process_name;
}

const char *task_parent_name(const struct task_info *task)
{
    return task->full_parent_name ? task->full_parent_name : task->parent_name;
}

bool row_is_active(const struct row *row, size_t event_count)
{
    if (row->cpu_ns.value)
        return true;
    for (size_t i = 0; i < event_count; i++)
        if (row->counts[i].value)
            return true;
    field_set work = fields_common(fields_of_kind(FIELD_COUNTER), fields_of_owner(OWNER_THREAD));
    FIELD_FOREACH (id, fields_common(field_values_given(row->fields), work))
        if (field_values_get(row->fields, id).value)
            return true;
    return breakdown_count(row_breakdown(row, FIELD_EXITS)) > 0 ||
           breakdown_count(row_breakdown(row, FIELD_WAITS_FOR)) > 0 ||
           breakdown_count(row_breakdown(row, FIELD_NET_OVERFLOWS)) > 0;
}

void row_copy(struct row *copy, const struct row *row, size_t event_count)
{
    copy->cpu_ns = row->cpu_ns;
    for (size_t i = 0; i < event_count; i++)
        copy->counts[i] = row->counts[i];
}

void row_add(struct row *sum, const struct row *row, size_t event_count)
{
    sum->cpu_ns = cell_add(sum->cpu_ns, row->cpu_ns);
    for (size_t i = 0; i < event_count; i++)
        sum->counts[i] = cell_add(sum->counts[i], row->counts[i]);
}
