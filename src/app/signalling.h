/* Signalling and renicing the process of a row, however long ago that row was measured. */
#pragma once

#include "base/error.h"
#include "model/frame.h"

/* Fails if that process has ended, also where another now has its pid. */
bool signalling_send(const struct frame *frame, const struct task_info *task, int number,
                     struct error *error);

struct renice {
    int step;        /* 1 or -1 */
    bool one_thread; /* the task's own; else all of its process, since Linux keeps a value for each
                      */
    int nice;        /* afterwards, of that thread or of the process's first */
};

/* Fails likewise, and if any thread's value could not be changed. */
bool signalling_renice(const struct frame *frame, const struct task_info *task,
                       struct renice *renice, struct error *error);
