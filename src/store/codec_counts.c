#include <math.h>
#include <string.h>

#include "base/cpulist.h"
#include "store/codec.h"
#include "store/codec_rows.h"
#include "store/section.h"

/* Recordings store these. Sections come in this order. */
enum run_section {
    RUN_DESCRIPTION = 1,
    RUN_EVENTS,
    RUN_METRICS,
    RUN_FIELDS,
};

enum task_flag {
    TASK_PROCESS_EXITED = 1,
    TASK_OURS = 2,
    TASK_RELABELLED = 4,
};

static void put_event(struct wire_out *out, const struct frame_event *event)
{
    uint64_t scale_bits;
    memcpy(&scale_bits, &event->scale, sizeof scale_bits);
    wire_put_text(out, event->name, WIRE_NAME_LIMIT);
    wire_put_text(out, event->unit, WIRE_NAME_LIMIT);
    wire_put_text(out, event->why, WIRE_TEXT_LIMIT);
    wire_put(out, scale_bits);
    wire_put(out, event->level);
    wire_put(out, event->state);
    wire_put(out, event->enabled_ns);
    wire_put(out, event->running_ns);
    wire_put(out, event->measured_ns);
}

static struct frame_event get_event(struct wire_in *in)
{
    struct frame_event event = {0};
    event.name = wire_get_required_text(in, WIRE_NAME_LIMIT);
    event.unit = wire_get_text(in, WIRE_NAME_LIMIT);
    event.why = wire_get_text(in, WIRE_TEXT_LIMIT);
    uint64_t scale_bits = wire_get(in);
    memcpy(&event.scale, &scale_bits, sizeof scale_bits);
    if (!isfinite(event.scale) || signbit(event.scale))
        wire_refuse(in, "an event's scale is negative or not finite");
    event.level = wire_get_up_to(in, 1);
    event.state = (enum quality)wire_get_up_to(in, QUALITY_DENIED);
    event.enabled_ns = wire_get(in);
    event.running_ns = wire_get(in);
    event.measured_ns = wire_get(in);
    return event;
}

static void put_events(struct wire_out *out, const struct frame_event *events, size_t count)
{
    wire_put_count(out, count, FRAME_EVENT_LIMIT, "too many events");
    for (size_t i = 0; i < count; i++)
        put_event(out, &events[i]);
}

static void put_metrics(struct wire_out *out, const struct run_metric *metrics, size_t count)
{
    wire_put_count(out, count, CODEC_METRIC_LIMIT, "too many derived columns");
    for (size_t i = 0; i < count; i++) {
        wire_put_text(out, metrics[i].name, WIRE_NAME_LIMIT);
        wire_put_text(out, metrics[i].formula, WIRE_TEXT_LIMIT);
    }
}

static struct run_metric get_metric(struct wire_in *in)
{
    const char *name = wire_get_required_text(in, WIRE_NAME_LIMIT);
    return (struct run_metric){name, wire_get_required_text(in, WIRE_TEXT_LIMIT)};
}

void codec_put_run(struct wire_out *part, const struct run_info *run)
{
    struct wire_out out = {0};
    const char *texts[] = {run->version, run->clock, run->source, run->target, run->host};
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        wire_put_text(&out, texts[i] ? texts[i] : "", WIRE_TEXT_LIMIT);
    wire_put(&out, run->whole_machine);
    wire_put(&out, run->has_pmu);
    wire_put(&out, run->launched);
    section_put(part, RUN_DESCRIPTION, &out);
    put_events(&out, run->events.items, run->events.count);
    section_put(part, RUN_EVENTS, &out);
    put_metrics(&out, run->metrics.items, run->metrics.count);
    section_put(part, RUN_METRICS, &out);
    struct arena arena = {0};
    codec_put_declarations(&out, &arena);
    codec_put_field_set(&out, run->fields);
    section_put(part, RUN_FIELDS, &out);
    arena_free(&arena);
}

static void get_description(struct wire_in *in, struct run_info *run)
{
    const char **texts[] = {&run->version, &run->clock, &run->source, &run->target, &run->host};
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        *texts[i] = wire_get_required_text(in, WIRE_TEXT_LIMIT);
    run->whole_machine = wire_get_up_to(in, 1);
    run->has_pmu = wire_get_up_to(in, 1);
    run->launched = wire_get_up_to(in, 1);
}

/* Whether to read the section: it is known, and in its place. */
static bool is_next(struct wire_in *in, uint64_t tag, uint64_t last_known, uint64_t *reached)
{
    if (tag == 0 || tag > last_known)
        return false;
    if (tag <= *reached)
        wire_refuse(in, "a section is repeated or out of order");
    *reached = tag;
    return !in->fault;
}

void codec_get_run(struct wire_in *part, struct run_info *run, struct field_numbering *numbering)
{
    part->arena = &run->arena;
    *numbering = (struct field_numbering){.declared = true};
    struct wire_in in;
    for (uint64_t tag, reached = 0; section_open(part, &tag, &in); section_close(part, &in)) {
        if (!is_next(&in, tag, RUN_FIELDS, &reached))
            continue;
        if (tag == RUN_DESCRIPTION) {
            get_description(&in, run);
        } else if (tag == RUN_EVENTS) {
            for (size_t left = wire_get_count(&in, FRAME_EVENT_LIMIT); left > 0; left--)
                vec_push(&run->events, get_event(&in));
        } else if (tag == RUN_METRICS) {
            for (size_t left = wire_get_count(&in, CODEC_METRIC_LIMIT); left > 0; left--)
                vec_push(&run->metrics, get_metric(&in));
        } else {
            codec_get_declarations(&in, numbering);
            run->fields = codec_get_field_set(&in, numbering);
        }
    }
    if (!run->version)
        wire_refuse(part, "the run is not described");
}

static void put_columns(struct wire_out *out, const struct frame *frame)
{
    put_events(out, frame->events, frame->event_count);
    codec_put_field_set(out, frame->fields);
}

/* The frame's rows depend on this section, so it makes the frame. */
static struct frame *get_columns(struct wire_in *in, const struct field_numbering *numbering)
{
    static const struct frame_event blank_events[FRAME_EVENT_LIMIT];
    struct frame *frame = frame_create(blank_events, wire_get_count(in, FRAME_EVENT_LIMIT));
    in->arena = &frame->arena;
    for (size_t i = 0; i < frame->event_count; i++)
        frame->events[i] = get_event(in);
    frame->fields = codec_get_field_set(in, numbering);
    return frame;
}

static void put_counts(struct wire_out *out, const struct frame *frame)
{
    for (size_t i = 0; i < codec_row_count(frame); i++)
        codec_put_row_counts(out, frame, codec_row(frame, i));
}

static void get_counts(struct wire_in *in, struct frame *frame)
{
    for (size_t i = 0; i < codec_row_count(frame) && !in->fault; i++)
        codec_get_row_counts(in, frame, codec_row(frame, i));
}

static void put_times(struct wire_out *out, const struct frame *frame)
{
    wire_put(out, frame->seq);
    wire_put(out, frame->interval_count);
    wire_put(out, frame->start_ns);
    wire_put(out, frame->elapsed_ns);
    wire_put(out, frame->read_error_ns);
    wire_put(out, frame->interval_ns);
    wire_put(out, frame->suspended_ns);
    wire_put(out, frame->own_cpu_ns);
    wire_put(out, frame->induced_cpu_ns);
    for (size_t i = 0; i < FRAME_CLOCK_COUNT; i++) {
        wire_put_near(out, frame->clocks[i].reference_ns, frame->start_ns + frame->elapsed_ns);
        wire_put_near(out, frame->clocks[i].value_ns, frame->clocks[i].reference_ns);
        wire_put(out, frame->clocks[i].error_ns);
    }
    codec_put_cell(out, frame->spawns);
    wire_put(out, frame->induced_unknown);
    wire_put(out, frame->run_number);
    wire_put(out, frame->exact_cpu_intervals);
}

static void get_times(struct wire_in *in, struct frame *frame)
{
    frame->seq = wire_get(in);
    frame->interval_count = wire_get(in);
    frame->start_ns = wire_get(in);
    frame->elapsed_ns = wire_get(in);
    frame->read_error_ns = wire_get(in);
    frame->interval_ns = wire_get(in);
    frame->suspended_ns = wire_get(in);
    frame->own_cpu_ns = wire_get(in);
    frame->induced_cpu_ns = wire_get(in);
    for (size_t i = 0; i < FRAME_CLOCK_COUNT; i++) {
        frame->clocks[i].reference_ns = wire_get_near(in, frame->start_ns + frame->elapsed_ns);
        frame->clocks[i].value_ns = wire_get_near(in, frame->clocks[i].reference_ns);
        frame->clocks[i].error_ns = wire_get(in);
    }
    frame->spawns = codec_get_cell(in);
    frame->induced_unknown = wire_get_up_to(in, 1);
    frame->run_number = wire_get(in);
    /* The frames of older recordings end here. */
    frame->exact_cpu_intervals = in->at < in->end ? wire_get(in) : 0;
}

static void put_cpus(struct wire_out *out, const struct frame *frame)
{
    wire_put_count(out, frame->cpus.count, CPULIST_LIMIT, "too many CPUs");
    int32_t next = 0;
    VEC_FOREACH (cpu, &frame->cpus) {
        wire_put(out, (uint32_t)(cpu->cpu - next));
        wire_put(out, (uint8_t)cpu->core_type);
        wire_put(out, cpu->offline);
        next = cpu->cpu + 1;
    }
}

static void get_cpus(struct wire_in *in, struct frame *frame)
{
    uint64_t next = 0;
    for (size_t left = wire_get_count(in, CPULIST_LIMIT); left > 0 && !in->fault; left--) {
        next = wire_check(in, next + wire_get_up_to(in, CPULIST_LIMIT), CPULIST_LIMIT - 1);
        struct keyed_row *cpu = frame_add_cpu(frame, (int32_t)next++);
        cpu->core_type = (char)wire_get_up_to(in, 'P');
        if (cpu->core_type && cpu->core_type != 'P' && cpu->core_type != 'E')
            wire_refuse(in, "a CPU is of an unknown type");
        cpu->offline = wire_get_up_to(in, 1);
    }
}

static void put_task(struct wire_out *out, const struct task_info *info,
                     const struct task_info *before)
{
    wire_put_near(out, info->id, before->id);
    wire_put_near(out, info->process_id, info->id);
    wire_put_near(out, (uint32_t)info->pid, (uint32_t)before->pid);
    wire_put_near(out, (uint32_t)info->tid, (uint32_t)info->pid);
    wire_put(out, (uint32_t)info->ppid);
    wire_put(out, info->uid);
    wire_put(out, info->folded);
    wire_put(out, info->thread_count);
    wire_put(out, info->born_ns);
    wire_put(out, info->ended_ns);
    wire_put(out, info->process_exited * TASK_PROCESS_EXITED | info->ours * TASK_OURS |
                      info->relabelled * TASK_RELABELLED);
    wire_put_text(out, info->name, TASK_NAME_SIZE - 1);
    wire_put_text(out, info->process_name, TASK_NAME_SIZE - 1);
    wire_put_text(out, info->parent_name, TASK_NAME_SIZE - 1);
    wire_put_text(out, info->user, WIRE_NAME_LIMIT);
    wire_put_text(out, info->cgroup, WIRE_NAME_LIMIT);
    wire_put_text(out, info->full_name, WIRE_NAME_LIMIT);
    wire_put_text(out, info->full_parent_name, WIRE_NAME_LIMIT);
    wire_put_text(out, info->command, WIRE_TEXT_LIMIT);
}

static void get_task_name(struct wire_in *in, char name[TASK_NAME_SIZE])
{
    const char *text = wire_get_required_text(in, TASK_NAME_SIZE - 1);
    memcpy(name, text, strlen(text) + 1);
}

static void get_task(struct wire_in *in, struct task_info *info, const struct task_info *before)
{
    info->id = wire_get_near(in, before->id);
    info->process_id = wire_get_near(in, info->id);
    info->pid = (int32_t)wire_check(in, wire_get_near(in, (uint32_t)before->pid), UINT32_MAX);
    info->tid = (int32_t)wire_check(in, wire_get_near(in, (uint32_t)info->pid), UINT32_MAX);
    info->ppid = (int32_t)wire_get_up_to(in, UINT32_MAX);
    info->uid = (uint32_t)wire_get_up_to(in, UINT32_MAX);
    info->folded = (uint32_t)wire_get_up_to(in, UINT32_MAX);
    info->thread_count = (uint32_t)wire_get_up_to(in, UINT32_MAX);
    info->born_ns = wire_get(in);
    info->ended_ns = wire_get(in);
    uint64_t flags = wire_get(in);
    info->process_exited = flags & TASK_PROCESS_EXITED;
    info->ours = flags & TASK_OURS;
    info->relabelled = flags & TASK_RELABELLED;
    get_task_name(in, info->name);
    get_task_name(in, info->process_name);
    get_task_name(in, info->parent_name);
    info->user = wire_get_text(in, WIRE_NAME_LIMIT);
    info->cgroup = wire_get_text(in, WIRE_NAME_LIMIT);
    info->full_name = wire_get_text(in, WIRE_NAME_LIMIT);
    info->full_parent_name = wire_get_text(in, WIRE_NAME_LIMIT);
    info->command = wire_get_text(in, WIRE_TEXT_LIMIT);
}

static const struct task_info no_task;

static void put_tasks(struct wire_out *out, const struct frame *frame)
{
    wire_put_count(out, frame->tasks.count, CODEC_TASK_LIMIT, "too many tasks");
    VEC_FOREACH (task, &frame->tasks)
        put_task(out, &task->info, task == frame->tasks.items ? &no_task : &task[-1].info);
}

static void get_tasks(struct wire_in *in, struct frame *frame)
{
    size_t count = wire_get_count(in, CODEC_TASK_LIMIT);
    for (size_t i = 0; i < count && !in->fault; i++) {
        struct task_info info = {0};
        get_task(in, &info, i == 0 ? &no_task : &frame->tasks.items[i - 1].info);
        /* Its text is in the frame already. */
        struct task_row *task =
            frame_add_task(frame, &(struct task_info){.process_id = info.process_id});
        task->info = info;
        if (info.relabelled)
            task->row.process = NULL;
    }
    map_free(&frame->process_index);
}

static void put_notes(struct wire_out *out, const struct frame *frame)
{
    wire_put_count(out, frame->notes.count, CODEC_NOTE_LIMIT, "too many notes");
    VEC_FOREACH (note, &frame->notes)
        wire_put_text(out, *note, WIRE_TEXT_LIMIT);
}

static void get_notes(struct wire_in *in, struct frame *frame)
{
    for (size_t left = wire_get_count(in, CODEC_NOTE_LIMIT); left > 0; left--)
        vec_push(&frame->notes, wire_get_required_text(in, WIRE_TEXT_LIMIT));
}

static void put_frame_metrics(struct wire_out *out, const struct frame *frame)
{
    put_metrics(out, frame->metrics, frame->metric_count);
}

static void get_frame_metrics(struct wire_in *in, struct frame *frame)
{
    frame->metric_count = wire_get_count(in, CODEC_METRIC_LIMIT);
    struct run_metric *metrics = arena_alloc(&frame->arena, frame->metric_count * sizeof *metrics);
    for (size_t i = 0; i < frame->metric_count; i++)
        metrics[i] = get_metric(in);
    frame->metrics = metrics;
}

static const struct {
    void (*put)(struct wire_out *out, const struct frame *frame);
    void (*get)(struct wire_in *in, struct frame *frame);
} sections[SECTION_FIELD] = {
    [SECTION_COLUMNS] = {put_columns, NULL},
    [SECTION_TIMES] = {put_times, get_times},
    [SECTION_CPUS] = {put_cpus, get_cpus},
    [SECTION_TASKS] = {put_tasks, get_tasks},
    [SECTION_COUNTS] = {put_counts, get_counts},
    [SECTION_NOTES] = {put_notes, get_notes},
    [SECTION_METRICS] = {put_frame_metrics, get_frame_metrics},
};

void codec_put_counts(struct wire_out *part, const struct frame *frame)
{
    for (unsigned tag = SECTION_COLUMNS; tag < SECTION_FIELD; tag++) {
        if (tag == SECTION_METRICS && !frame->metrics)
            continue;
        struct wire_out out = {0};
        sections[tag].put(&out, frame);
        section_put(part, tag, &out);
    }
    size_t entry_count = 0;
    codec_put_fields(part, SECTION_FIELD, frame, &entry_count);
    codec_put_rows(part, SECTION_ROWS, frame, &entry_count);
}

struct frame *codec_get_counts(struct wire_in *part, const struct field_numbering *numbering)
{
    struct frame *frame = NULL;
    struct field_reading fields = {.numbering = numbering};
    bool has_counts = false;
    struct wire_in in;
    for (uint64_t tag, reached = 0; section_open(part, &tag, &in); section_close(part, &in)) {
        reached -= tag >= SECTION_FIELD && tag == reached;
        if (!is_next(&in, tag, SECTION_ROWS, &reached))
            continue;
        if (tag == SECTION_COLUMNS) {
            frame = get_columns(&in, numbering);
            part->arena = &frame->arena;
        } else if (frame && tag == SECTION_FIELD) {
            codec_get_field(&in, frame, &fields);
        } else if (frame && tag == SECTION_ROWS) {
            codec_get_rows(&in, frame, &fields);
        } else if (frame) {
            sections[tag].get(&in, frame);
            has_counts |= tag == SECTION_COUNTS;
        }
    }
    if (!has_counts)
        wire_refuse(part, "a frame has no counts");
    return frame ? frame : frame_create(NULL, 0);
}
