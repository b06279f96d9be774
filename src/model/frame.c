#include "model/frame.h"

#include <string.h>
#include <strings.h>

#include "base/mem.h"
#include "model/fold.h"

static struct row new_row(struct frame *frame)
{
    return (struct row){
        .system_ns = {0, QUALITY_NOT_COUNTED},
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

struct frame *frame_create(const struct frame_event *events, size_t event_count)
{
    struct frame *frame = mem_zeroed(1, sizeof *frame);
    frame->references = 1;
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
    vec_free(&frame->cpus);
    vec_free(&frame->tasks);
    vec_free(&frame->notes);
    arena_free(&frame->arena);
    free(frame);
}

struct cpu_row *frame_add_cpu(struct frame *frame, int32_t cpu)
{
    return vec_push(&frame->cpus, (struct cpu_row){.cpu = cpu, .row = new_row(frame)});
}

/* Neighbouring tasks mostly share their user and cgroup, so they share the copy too. */
static const char *copy_unless_same(struct frame *frame, const char *text, const char *earlier)
{
    if (text && earlier && strcmp(text, earlier) == 0)
        return earlier;
    return arena_strdup(&frame->arena, text);
}

struct task_row *frame_add_task(struct frame *frame, const struct task_info *info)
{
    const struct task_info *last =
        frame->tasks.count ? &frame->tasks.items[frame->tasks.count - 1].info : NULL;
    struct task_row task = {*info, new_row(frame)};
    task.info.user = copy_unless_same(frame, info->user, last ? last->user : NULL);
    task.info.cgroup = copy_unless_same(frame, info->cgroup, last ? last->cgroup : NULL);
    return vec_push(&frame->tasks, task);
}

void frame_add_note(struct frame *frame, const char *note)
{
    VEC_FOREACH (known, &frame->notes)
        if (strcmp(*known, note) == 0)
            return;
    vec_push(&frame->notes, arena_strdup(&frame->arena, note));
}

void frame_seal(struct frame *frame)
{
    for (size_t i = 0; i < frame->event_count; i++)
        if (frame->events[i].measured_ns == 0 && quality_has_value(frame->total.counts[i].quality))
            frame->events[i].measured_ns = frame->elapsed_ns;
    if (frame->profile && frame->profile->measured_ns == 0)
        frame->profile->measured_ns = frame->elapsed_ns;
    fold_short_lived(frame);
    if (frame->profile)
        profile_seal(frame->profile);
}

int frame_find_event(const struct frame *frame, const char *name)
{
    for (size_t i = 0; i < frame->event_count; i++)
        if (strcasecmp(frame->events[i].name, name) == 0)
            return (int)i;
    return -1;
}

size_t frame_bytes(const struct frame *frame)
{
    return sizeof *frame + frame->arena.total_bytes +
           frame->cpus.capacity * sizeof(struct cpu_row) +
           frame->tasks.capacity * sizeof(struct task_row) +
           (frame->profile ? profile_bytes(frame->profile) : 0);
}

bool row_is_active(const struct row *row, size_t event_count)
{
    if (row->cpu_ns.value || row->system_ns.value)
        return true;
    for (size_t i = 0; i < event_count; i++)
        if (row->counts[i].value)
            return true;
    return false;
}

void row_copy(struct row *copy, const struct row *row, size_t event_count)
{
    copy->cpu_ns = row->cpu_ns;
    copy->system_ns = row->system_ns;
    for (size_t i = 0; i < event_count; i++)
        copy->counts[i] = row->counts[i];
}

void row_add(struct row *sum, const struct row *row, size_t event_count)
{
    sum->cpu_ns = cell_add(sum->cpu_ns, row->cpu_ns);
    sum->system_ns = cell_add(sum->system_ns, row->system_ns);
    for (size_t i = 0; i < event_count; i++)
        sum->counts[i] = cell_add(sum->counts[i], row->counts[i]);
}
