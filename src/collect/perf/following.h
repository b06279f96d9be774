/*
 * Which tasks have perf events of their own, where CPU-wide ones are not used. A task is adopted
 * by opening events on it; its descendants inherit them. All of these are in `tracking->followed`.
 */
#pragma once

#include "collect/perf/record_event.h"

struct following {
    struct context *context;
    struct tracking *tracking; /* the tracker's, like the records */
    struct record_event *records;
    size_t descriptors_per_task;
    size_t capacity;    /* how many tasks the descriptors allow */
    bool changed;       /* tasks have joined or ended since following_announce */
    struct map refused; /* the ids of tasks that we may not adopt */
    struct map spared;  /* by task id: until when it is left alone, for switching too often */
    task_list departed; /* leaders whose exit may have been a setuid exec */
    task_list detached; /* those for which it was, and which we may no longer count */
};

/* Whether the events of so many threads, on every CPU, take few enough descriptors. */
bool following_is_cheap(const struct context *context, const struct collector_config *config,
                        size_t thread_count);

void following_init(struct following *following, struct tracking *tracking,
                    struct record_event *records, const struct collector_config *config);
void following_free(struct following *following);
/* Adopts the target, and sets `tracking->reach`. Fails with the cause and its fix. */
bool following_attach(struct following *following, struct error *error);
/* Sets `error` to why events could not be opened on that task, and returns false. */
bool following_explain(const struct context *context, const struct task *task, int status,
                       struct error *error);

/* Follows a task that has inherited our events from `giver`, which is itself if none is known. */
void following_inherit(struct following *following, struct task *task, const struct task *giver);
void following_note_exit(struct following *following, struct task *task);
/* Tells the sources of a change, if there was one, and drops the tasks that have ended. */
void following_announce(struct following *following);

/*
 * Where only some of the target is followed: lets go of the tasks that pay too much for it
 * (following_cost.h), and adopts the busiest of the interval's others.
 */
void following_review(struct following *following, const struct interval *interval);
/* Adopts again the tasks that a setuid exec has detached. Returns whether counts were missed. */
bool following_recover_detached(struct following *following);
/* After lost records: follows the threads whose births were missed. */
void following_recover_births(struct following *following);
