#include "tests/support/scenes.h"

#include <stdio.h>

#include "tests/support/frames.h"

#define MANY_CPUS 256

static void add_thread(struct frame *frame, int32_t tid, const char *name, uint64_t cpu_ms,
                       uint64_t faults)
{
    struct task_info *info =
        &frames_task(frame, 700, "server", cpu_ms * NS_PER_MS, COUNTS(faults, 100))->info;
    info->id = (uint64_t)tid;
    info->tid = tid;
    info->thread_count = 3;
    info->user = "www";
    snprintf(info->name, sizeof info->name, "%s", name);
}

static void split_over_two_cpus(struct frame *frame)
{
    for (int32_t cpu = 0; cpu < 2; cpu++) {
        struct row *row = &frame_add_cpu(frame, cpu)->row;
        uint64_t first_ns = frame->total.cpu_ns.value * 2 / 3;
        row->cpu_ns.value = cpu == 0 ? first_ns : frame->total.cpu_ns.value - first_ns;
        for (size_t i = 0; i < frame->event_count; i++)
            row->counts[i].value = (frame->total.counts[i].value + (uint64_t)cpu) / 2;
    }
}

struct frame *scene_build(uint64_t seq)
{
    struct frame *frame = frames_begin(seq, "page-faults,context-switches");
    bool spike = seq == SCENE_SPIKE_SEQ;
    add_thread(frame, 701, "accept", 20, 0);
    frames_samples(frame, "poll_once,serve,main", 20);
    add_thread(frame, 702, "worker", spike ? 680 : 80, spike ? 90000 : 6000);
    frames_samples(frame, "app::Index<std::basic_string<char>>::lookup(int),serve,main", 80);
    if (spike)
        frames_samples(frame, "rebuild_cache,serve,main", 600);

    frames_task(frame, 810, "make", 110 * NS_PER_MS, COUNTS(9200, 794));
    frames_samples(frame, "update_goal,main", 110);
    struct task_info *folded =
        &frames_task(frame, 900, "cc1", 600 * NS_PER_MS, COUNTS(24100, 410))->info;
    folded->pid = folded->tid = 0;
    folded->folded = 397;
    snprintf(folded->parent_name, sizeof folded->parent_name, "make");
    frames_samples(frame, "parse_unit,compile,main", 450);
    frames_samples(frame, "emit_code,compile,main", 150);
    if (seq == SCENE_FRAME_COUNT - 2) {
        frames_task(frame, 55, "cron", 30 * NS_PER_MS, COUNTS(40, 2));
        frames_samples(frame, "main", 30);
    }

    frame->spawns = (struct cell){397, QUALITY_EXACT};
    frame->own_cpu_ns = 2 * NS_PER_MS;
    frame->induced_cpu_ns = NS_PER_MS;
    frame->suspended_ns = seq == 5 ? 3600 * NS_PER_S : 0;
    split_over_two_cpus(frame);
    frame_add_note(frame, "no PMU, so only software events are counted");
    frame_seal(frame);
    return frame;
}

static void blur(struct row *row)
{
    row->counts[0].quality = QUALITY_SCALED;
    row->counts[1] = (struct cell){0, QUALITY_NOT_COUNTED};
}

struct frame *scene_many_cpus(uint64_t seq)
{
    struct frame *frame = frames_begin(seq, "cache-misses,branch-misses");
    frame->events[0].enabled_ns = frame->events[1].enabled_ns = NS_PER_S;
    frame->events[0].running_ns = NS_PER_S / 4;
    frame->events[1].why = "its group never ran";
    uint64_t busy_ns = 0;
    for (int32_t cpu = 0; cpu < MANY_CPUS; cpu++) {
        struct keyed_row *row = frame_add_cpu(frame, cpu);
        row->core_type = cpu < MANY_CPUS / 2 ? 'P' : 'E';
        row->offline = cpu == 3;
        row->row.cpu_ns.value = row->offline ? 0 : (uint64_t)(cpu % 11) * 100 * NS_PER_MS;
        row->row.counts[0].value = row->offline ? 0 : 1000;
        blur(&row->row);
        if (row->offline)
            row->row.cpu_ns.quality = row->row.counts[0].quality = QUALITY_NOT_COUNTED;
        busy_ns += row->row.cpu_ns.value;
    }
    blur(&frames_task(frame, 4194303, "solver", busy_ns, COUNTS(255000, 0))->row);
    frames_samples(frame, "relax", 9);
    frame->profile->lost = 7;
    frame->profile->throttled = 1;
    frame->profile->setup.asked = 200000;
    blur(&frame->total);
    blur(&frame->idle);
    blur(&frame->unattributed);
    frame_seal(frame);
    return frame;
}

struct frame *scene_hostile_names(uint64_t seq)
{
    static const char *const names[] = {
        "\033[31mred", "a\nb", "日本語", "a日本語日本", "🔥 hot", "a) R 1 (b", "e\xcc\x81%s%n", "",
    };
    struct frame *frame = frames_begin(seq, "page-faults");
    for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
        frames_task(frame, 100 + (int32_t)i, names[i], (90 - 10 * i) * NS_PER_MS, COUNTS(1000));
        frames_samples(frame, *names[i] ? names[i] : "\xff\x9b", 90 - 10 * i);
    }
    frame_add_note(frame, "a note with \033]0;a title\a in it");
    frame_seal(frame);
    return frame;
}
