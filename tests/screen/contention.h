/* Frames in which one process keeps another from its CPU. */
#pragma once

#include "tests/support/frames.h"

static inline struct frame *begin_frame(uint64_t seq)
{
    struct frame *frame = frames_begin(seq, "context-switches");
    frame->fields = fields_union(
        fields_union(fields_without(FIELDS_DEFAULT, FIELDS_MACHINE), FIELDS_WAIT_STATES),
        FIELDS(FIELD_RUNQ_NS, FIELD_QUEUED_BEHIND, FIELD_EXITS, FIELD_RSS_BYTES));
    return frame;
}

static inline struct task_row *add_process(struct frame *frame, int32_t pid, const char *name,
                                           uint64_t cpu_ns)
{
    struct task_row *task = frames_task(frame, pid, name, cpu_ns, COUNTS(cpu_ns ? 100 : 0));
    FIELD_FOREACH (id, fields_union(FIELDS_WAIT_STATES, FIELDS(FIELD_RUNQ_NS)))
        frames_set(frame, task, id, 0);
    frames_set(frame, task, FIELD_WAIT_RUNNING, cpu_ns);
    frames_set(frame, task, FIELD_RSS_BYTES, 1 << 20);
    return task;
}

/* The victim has the pid, and the culprit the next. */
static inline void add_contention(struct frame *frame, int32_t pid, const char *victim,
                                  const char *culprit, uint64_t queued_ns)
{
    struct task_row *task = add_process(frame, pid, victim, NS_PER_S - queued_ns);
    frames_set(frame, task, FIELD_WAIT_QUEUED, queued_ns);
    frames_set(frame, task, FIELD_RUNQ_NS, queued_ns);
    frames_set(frame, task, FIELD_QUEUED_BEHIND, 0);
    struct task_key key = {pid + 1, pid + 1, pid + 1, ""};
    if (queued_ns)
        row_add_entry(frame, &task->row, FIELD_QUEUED_BEHIND,
                      KEY_OF({.number = pid}, {.task = &key}), COUNTS(queued_ns));
    add_process(frame, pid + 1, "hog", queued_ns)->info.full_name = culprit;
}
