#include "store/format1.h"

#include <math.h>
#include <string.h>

#include "base/cpulist.h"
#include "store/codec.h"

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

/* Format 1 does not say, but its target names what was attached to, or else is the command. */
static bool was_launched(const struct run_info *run)
{
    static const char *const attached[] = {"pid ",     "pids ", "thread ",
                                           "threads ", "user ", "cgroup "};
    for (size_t i = 0; i < ARRAY_COUNT(attached); i++)
        if (strncmp(run->target, attached[i], strlen(attached[i])) == 0)
            return false;
    return !run->whole_machine;
}

void format1_get_run(struct wire_in *in, struct run_info *run)
{
    in->arena = &run->arena;
    const char **texts[] = {&run->version, &run->clock, &run->source, &run->target, &run->host};
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        *texts[i] = wire_get_required_text(in, WIRE_TEXT_LIMIT);
    run->whole_machine = wire_get_up_to(in, 1);
    run->has_pmu = wire_get_up_to(in, 1);
    run->launched = was_launched(run);
    run->fields = FIELDS(FIELD_SYSTEM_NS);
    for (size_t left = wire_get_count(in, FRAME_EVENT_LIMIT); left > 0; left--)
        vec_push(&run->events, get_event(in));
    for (size_t left = wire_get_count(in, CODEC_METRIC_LIMIT); left > 0; left--) {
        const char *name = wire_get_required_text(in, WIRE_NAME_LIMIT);
        const char *formula = wire_get_required_text(in, WIRE_TEXT_LIMIT);
        vec_push(&run->metrics, (struct run_metric){name, formula});
    }
}

static struct cell get_cell(struct wire_in *in)
{
    enum quality quality = (enum quality)wire_get_up_to(in, QUALITY_DENIED);
    return (struct cell){quality_has_value(quality) ? wire_get(in) : 0, quality};
}

static void get_row(struct wire_in *in, struct frame *frame, struct row *row)
{
    row->cpu_ns = get_cell(in);
    row_set(frame, row, FIELD_SYSTEM_NS, get_cell(in));
    for (size_t i = 0; i < frame->event_count; i++)
        row->counts[i] = get_cell(in);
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
        get_row(in, frame, &cpu->row);
    }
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

static void get_tasks(struct wire_in *in, struct frame *frame)
{
    size_t count = wire_get_count(in, CODEC_TASK_LIMIT);
    for (size_t i = 0; i < count && !in->fault; i++) {
        struct task_info info = {0};
        get_task(in, &info, i == 0 ? &no_task : &frame->tasks.items[i - 1].info);
        frame_add_task(frame, &no_task)->info = info;
    }
    VEC_FOREACH (task, &frame->tasks)
        get_row(in, frame, &task->row);
}

struct frame *format1_get_counts(struct wire_in *in)
{
    static const struct frame_event blank_events[FRAME_EVENT_LIMIT];
    struct frame *frame = frame_create(blank_events, wire_get_count(in, FRAME_EVENT_LIMIT));
    in->arena = &frame->arena;
    for (size_t i = 0; i < frame->event_count; i++)
        frame->events[i] = get_event(in);
    get_times(in, frame);
    frame->spawns = get_cell(in);
    get_row(in, frame, &frame->total);
    get_row(in, frame, &frame->idle);
    get_row(in, frame, &frame->unattributed);
    get_cpus(in, frame);
    get_tasks(in, frame);
    for (size_t left = wire_get_count(in, CODEC_NOTE_LIMIT); left > 0; left--)
        vec_push(&frame->notes, wire_get_required_text(in, WIRE_TEXT_LIMIT));
    map_free(&frame->process_index);
    return frame;
}
