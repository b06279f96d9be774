/* Finds the key by which a frame names the task at the other end of a wait. */
#pragma once

#include "collect/bpf/rows.h"
#include "collect/probes/waits_records.h"

/* A task, or a group of them, that has no row among the frame's tasks. */
struct outsider {
    struct task_key key;
    const char *process_name;
    struct known_task *known; /* NULL for a group, and for one that is long gone */
    uint32_t ppid;
    bool ended;
    uint64_t weight_ns; /* of the waits that lead to it */
    bool awaited;       /* a sleep leads to it, and not only a wait for its CPU */
    bool has_row;
};

struct peers {
    const struct rows *rows;
    const struct frame *frame;
    struct arena arena;
    struct map rows_by_tid, known_by_tid, outsiders_by_id;
    VEC(struct outsider) outsiders;
};

void peers_init(struct peers *peers, const struct rows *rows, const struct frame *frame);
void peers_free(struct peers *peers);

/* The key of the edge's task. It lives as long as `peers`. */
struct task_key peers_name(struct peers *peers, const struct edge *edge, uint64_t weight_ns);
/* The same for a live thread that is known by its id. The key's id is 0 if there is none. */
struct task_key peers_name_thread(struct peers *peers, uint32_t tid, uint64_t weight_ns);
/* Whether that thread has a row among the frame's tasks. */
bool peers_have_row(const struct peers *peers, uint32_t tid);
/* Lists a thread that waits for one with a row. Its other waits are not followed. */
void peers_name_waiter(struct peers *peers, uint32_t tid, uint64_t weight_ns);
void peers_name_parent(struct peers *peers, const struct outsider *child);

/* Takes the heaviest outsider that has not been taken, if it weighs at least so much. */
bool peers_take_outsider(struct peers *peers, uint64_t least_ns, struct outsider *taken);
