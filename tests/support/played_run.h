/* Plays a scene to an examiner, second after second, on frames that have every field. */
#pragma once

#include "model/wait_edges.h"
#include "tests/support/examined_run.h"
#include "tests/support/frames.h"

#define MS NS_PER_MS

/* Fills one second. `amount` is whatever the scene varies. */
typedef void scene(struct frame *frame, uint64_t amount);

static inline void play(struct run *run, scene *fill, uint64_t amount, int seconds)
{
    while (seconds--) {
        struct frame *frame = frames_begin(++run->seq, "context-switches");
        frame->fields = fields_without(FIELDS_ALL, FIELDS(FIELD_CHOSEN));
        fill(frame, amount);
        frame_seal(frame);
        run_take(run, frame);
    }
}

static inline void assert_scene(scene *fill, uint64_t amount, bool whole_machine,
                                const char *expected)
{
    struct run run = run_begin(whole_machine);
    play(&run, fill, amount, 5);
    assert_finds(run.now, expected);
    assert_finds(run_summarize(&run), expected);
    run_end(&run);
}

/* A process under the hooks, which spends the rest of its second in `state`. */
static inline struct task_row *add_process(struct frame *frame, int32_t pid, const char *name,
                                           uint64_t cpu_ns, enum field_id state)
{
    struct task_row *task = frames_task(frame, pid, name, cpu_ns, COUNTS(100));
    FIELD_FOREACH (id, FIELDS_WAIT_STATES)
        frames_set(frame, task, id, 0);
    frames_set(frame, task, FIELD_WAIT_RUNNING, cpu_ns);
    frames_set(frame, task, state, NS_PER_S - cpu_ns);
    return task;
}

#define TASK(pid) (&(struct task_key){pid, pid, pid, ""})

static inline void add_edge(struct frame *frame, struct task_row *task, struct wait_edge edge)
{
    edge.what = edge.what ? edge.what : "";
    frames_set(frame, task, FIELD_WAITS_FOR, 0);
    row_add_wait_edge(frame, &task->row, &edge);
}

static inline void queue_behind(struct frame *frame, struct task_row *task, int32_t pid,
                                uint64_t ns)
{
    frames_set(frame, task, FIELD_WAIT_QUEUED, ns);
    frames_set(frame, task, FIELD_RUNQ_NS, ns);
    frames_set(frame, task, FIELD_QUEUED_BEHIND, 0);
    row_add_entry(frame, &task->row, FIELD_QUEUED_BEHIND,
                  KEY_OF({.number = 0}, {.task = TASK(pid)}), COUNTS(ns));
}
