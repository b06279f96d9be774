#include <math.h>
#include <string.h>

#include "base/cpulist.h"
#include "store/codec.h"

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

void codec_put_run(struct wire_out *out, const struct run_info *run)
{
    const char *texts[] = {run->version, run->clock, run->source, run->target, run->host};
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        wire_put_text(out, texts[i] ? texts[i] : "", WIRE_TEXT_LIMIT);
    wire_put(out, run->whole_machine);
    wire_put(out, run->has_pmu);
    put_events(out, run->events.items, run->events.count);
    wire_put_count(out, run->metrics.count, CODEC_METRIC_LIMIT, "too many derived columns");
    VEC_FOREACH (metric, &run->metrics) {
        wire_put_text(out, metric->name, WIRE_NAME_LIMIT);
        wire_put_text(out, metric->formula, WIRE_TEXT_LIMIT);
    }
}

void codec_get_run(struct wire_in *in, struct run_info *run)
{
    in->arena = &run->arena;
    const char **texts[] = {&run->version, &run->clock, &run->source, &run->target, &run->host};
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        *texts[i] = wire_get_required_text(in, WIRE_TEXT_LIMIT);
    run->whole_machine = wire_get_up_to(in, 1);
    run->has_pmu = wire_get_up_to(in, 1);
    for (size_t left = wire_get_count(in, FRAME_EVENT_LIMIT); left > 0; left--)
        vec_push(&run->events, get_event(in));
    for (size_t left = wire_get_count(in, CODEC_METRIC_LIMIT); left > 0; left--) {
        const char *name = wire_get_required_text(in, WIRE_NAME_LIMIT);
        const char *formula = wire_get_required_text(in, WIRE_TEXT_LIMIT);
        vec_push(&run->metrics, (struct run_metric){name, formula});
    }
}

static void put_cell(struct wire_out *out, struct cell cell)
{
    wire_put(out, cell.quality);
    if (quality_has_value(cell.quality))
        wire_put(out, cell.value);
}

static struct cell get_cell(struct wire_in *in)
{
    enum quality quality = (enum quality)wire_get_up_to(in, QUALITY_DENIED);
    return (struct cell){quality_has_value(quality) ? wire_get(in) : 0, quality};
}

static void put_row(struct wire_out *out, const struct row *row, size_t event_count)
{
    put_cell(out, row->cpu_ns);
    put_cell(out, row->system_ns);
    for (size_t i = 0; i < event_count; i++)
        put_cell(out, row->counts[i]);
}

static void get_row(struct wire_in *in, struct row *row, size_t event_count)
{
    row->cpu_ns = get_cell(in);
    row->system_ns = get_cell(in);
    for (size_t i = 0; i < event_count; i++)
        row->counts[i] = get_cell(in);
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
}

static void put_cpus(struct wire_out *out, const struct frame *frame)
{
    wire_put_count(out, frame->cpus.count, CPULIST_LIMIT, "too many CPUs");
    int32_t next = 0;
    VEC_FOREACH (cpu, &frame->cpus) {
        wire_put(out, (uint32_t)(cpu->cpu - next));
        wire_put(out, (uint8_t)cpu->core_type);
        wire_put(out, cpu->offline);
        put_row(out, &cpu->row, frame->event_count);
        next = cpu->cpu + 1;
    }
}

static void get_cpus(struct wire_in *in, struct frame *frame)
{
    uint64_t next = 0;
    for (size_t left = wire_get_count(in, CPULIST_LIMIT); left > 0 && !in->fault; left--) {
        next = wire_check(in, next + wire_get_up_to(in, CPULIST_LIMIT), CPULIST_LIMIT - 1);
        struct cpu_row *cpu = frame_add_cpu(frame, (int32_t)next++);
        cpu->core_type = (char)wire_get_up_to(in, 'P');
        if (cpu->core_type && cpu->core_type != 'P' && cpu->core_type != 'E')
            wire_refuse(in, "a CPU is of an unknown type");
        cpu->offline = wire_get_up_to(in, 1);
        get_row(in, &cpu->row, frame->event_count);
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
    wire_put(out, info->process_exited);
    wire_put_text(out, info->name, TASK_NAME_SIZE - 1);
    wire_put_text(out, info->process_name, TASK_NAME_SIZE - 1);
    wire_put_text(out, info->parent_name, TASK_NAME_SIZE - 1);
    wire_put_text(out, info->user, WIRE_NAME_LIMIT);
    wire_put_text(out, info->cgroup, WIRE_NAME_LIMIT);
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
    info->process_exited = wire_get_up_to(in, 1);
    get_task_name(in, info->name);
    get_task_name(in, info->process_name);
    get_task_name(in, info->parent_name);
    info->user = wire_get_text(in, WIRE_NAME_LIMIT);
    info->cgroup = wire_get_text(in, WIRE_NAME_LIMIT);
}

static const struct task_info no_task;

/* Descriptions first and counts after, since like compresses best beside like. */
static void put_tasks(struct wire_out *out, const struct frame *frame)
{
    wire_put_count(out, frame->tasks.count, CODEC_TASK_LIMIT, "too many tasks");
    VEC_FOREACH (task, &frame->tasks)
        put_task(out, &task->info, task == frame->tasks.items ? &no_task : &task[-1].info);
    VEC_FOREACH (task, &frame->tasks)
        put_row(out, &task->row, frame->event_count);
}

static void get_tasks(struct wire_in *in, struct frame *frame)
{
    size_t count = wire_get_count(in, CODEC_TASK_LIMIT);
    for (size_t i = 0; i < count && !in->fault; i++) {
        struct task_row *task = frame_add_task(frame, &no_task);
        get_task(in, &task->info, i == 0 ? &no_task : &task[-1].info);
    }
    VEC_FOREACH (task, &frame->tasks)
        get_row(in, &task->row, frame->event_count);
}

void codec_put_counts(struct wire_out *out, const struct frame *frame)
{
    put_events(out, frame->events, frame->event_count);
    put_times(out, frame);
    put_cell(out, frame->spawns);
    put_row(out, &frame->total, frame->event_count);
    put_row(out, &frame->idle, frame->event_count);
    put_row(out, &frame->unattributed, frame->event_count);
    put_cpus(out, frame);
    put_tasks(out, frame);
    wire_put_count(out, frame->notes.count, CODEC_NOTE_LIMIT, "too many notes");
    VEC_FOREACH (note, &frame->notes)
        wire_put_text(out, *note, WIRE_TEXT_LIMIT);
}

struct frame *codec_get_counts(struct wire_in *in)
{
    static const struct frame_event blank_events[FRAME_EVENT_LIMIT];
    struct frame *frame = frame_create(blank_events, wire_get_count(in, FRAME_EVENT_LIMIT));
    in->arena = &frame->arena;
    for (size_t i = 0; i < frame->event_count; i++)
        frame->events[i] = get_event(in);
    get_times(in, frame);
    frame->spawns = get_cell(in);
    get_row(in, &frame->total, frame->event_count);
    get_row(in, &frame->idle, frame->event_count);
    get_row(in, &frame->unattributed, frame->event_count);
    get_cpus(in, frame);
    get_tasks(in, frame);
    for (size_t left = wire_get_count(in, CODEC_NOTE_LIMIT); left > 0; left--)
        vec_push(&frame->notes, wire_get_required_text(in, WIRE_TEXT_LIMIT));
    return frame;
}
