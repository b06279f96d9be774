/* Threads that are stuck, gathered by their stacks and described for people. Text is untrusted. */
#pragma once

#include "base/strbuf.h"
#include "model/sleep_stack.h"

struct sleep_group {
    const char *name; /* this and the next two are of the thread that has slept longest */
    int32_t tid;
    struct cell asleep_ns;
    size_t count;
    bool blocked;
    const char *frames;
};

/* It borrows from the frame. */
typedef VEC(struct sleep_group) sleep_group_list;

/* Does nothing for a thread that is not in a lasting sleep with a known stack. */
void sleep_groups_add(sleep_group_list *groups, const struct frame *frame, const struct row *row,
                      struct task_key task);
/* Those with work in hand first, then the longest. */
void sleep_groups_sort(sleep_group_list *groups);

/* "worker (41) and 3 more, the longest asleep for 43.0s" */
void sleep_group_append_title(struct strbuf *out, const struct sleep_group *group, bool ascii);
/* Its kernel or its user functions, innermost first: "read < fetch < main". May be nothing. */
void sleep_group_append_frames(struct strbuf *out, const struct sleep_group *group, bool kernel);
