/*
 * Keeps the records of births, names, mappings and exits coming, also while counting is stopped.
 * Under the task source that takes events on each task, so it also keeps the list of followed
 * tasks: those that it adopted, and their descendants, which inherit.
 */
#pragma once

#include "collect/tap.h"

struct follower {
    struct collection *collection;
    struct tap tracker;
    size_t descriptors_per_task;
    size_t capacity;    /* how many tasks the descriptors allow */
    bool changed;       /* tasks have joined or ended since follower_prune */
    task_list departed; /* leaders whose exit may have been a setuid exec */
    task_list detached; /* those for which it was, and which we may no longer count */
};

/* How many tasks could be followed with so many counters, and a profile or not. */
size_t follower_capacity(const struct collection *collection, size_t counter_count, bool profile);

/* Starts following the target. Fails, with the cause and its fix, where that is not permitted. */
bool follower_open(struct follower *follower, struct collection *collection, size_t counter_count,
                   bool profile, struct error *error);
void follower_close(struct follower *follower);
/* Opens the tracker anew, for other CPUs or to add mappings. Returns 0 or -errno. */
int follower_reopen(struct follower *follower, bool mappings);

static inline bool follower_tracks_mappings(const struct follower *follower)
{
    return follower->tracker.attr.mmap2;
}

/* Follows a task that inherits nothing from us, if we may and there is room. */
bool follower_adopt(struct follower *follower, struct task *task);
/* Follows a task that has inherited our events. */
void follower_inherit(struct follower *follower, struct task *task);
void follower_note_exit(struct follower *follower, struct task *task);
/* Drops the ended tasks from the list. */
void follower_prune(struct follower *follower);

/* Appends the tasks that live on after an exit was reported, and so have lost their events. */
void follower_find_survivors(struct follower *follower, task_list *survivors);
/* Remembers a survivor that could not be adopted again. */
void follower_note_detached(struct follower *follower, struct task *task);
bool follower_has_detached(struct follower *follower);
/* After lost records: follows the threads whose births were missed. */
void follower_recover(struct follower *follower);
