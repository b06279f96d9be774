/* Turns the kernel's edges for a task into the causes of its waits in one interval. */
#pragma once

#include "collect/probes/waits_records.h"
#include "model/frame.h"

/* A probe's state for one task. All zeroes is an empty one. */
struct wait_causes {
    VEC(struct edge) edges;
    VEC(struct wait_path) paths;
    uint32_t open_key; /* of the sleep that is going on, or 0 */
    bool open_is_old;  /* it was going on when the interval began */
    uint64_t open_ns, open_untold_ns;
    union what open_disk;
    /* How much of the last such sleep earlier frames have as unknown, and how much this one. */
    uint64_t unknown_before_ns, unknown_now_ns;
    /* Earlier frames have so much of this edge's wait as timeouts. */
    size_t retried_edge;
    uint64_t retried_ns;
    struct told_rival {
        uint32_t tid;
        uint64_t ns;
    } rival_before, rival_now;
};

/* Those of a state of waits_bpf_probe. */
struct wait_causes *waits_causes_of(void *state);

void wait_causes_take(struct wait_causes *causes, const struct report *report);
void wait_causes_roll(struct wait_causes *causes);
void wait_causes_free(struct wait_causes *causes);

/* An edge that fits into the row's states. Its `via` may be VIA_CPU. */
struct listed_edge {
    struct edge edge;
    const char *what;
    uint64_t earlier_ns, earlier_blocked_ns; /* see FIELD_WAITS_FOR_EARLIER */
};

/* The sleep that is going on at the end of the interval. It has no waker yet. */
struct open_sleep {
    uint32_t key;        /* as in tally_records.h; 0 if there is none */
    uint64_t lasted_ns;  /* but no longer than the probe has been on */
    uint64_t ns;         /* of this interval. No listed edge has any of it */
    uint64_t earlier_ns; /* what earlier frames have of it as unknown */
    /* What the call alone tells: a timer, a disk or VIA_UNKNOWN. */
    enum wait_via via;
    const char *what;
    bool blocked;
};

struct cause_list {
    VEC(struct listed_edge) edges;
    struct open_sleep open;
};

/* For a row that has its wait states. The sleeps add up to its FIELD_ASLEEP_IN. */
void wait_causes_list(const struct wait_causes *causes, const struct frame *frame,
                      const struct row *row, struct arena *texts, struct cause_list *list);
/* Says how the frame has the open sleep: as unknown, or with its earlier part under a cause. */
void wait_causes_note_open(struct wait_causes *causes, const struct open_sleep *open, bool known);
