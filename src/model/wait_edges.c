#include "model/wait_edges.h"

#include <string.h>

static const char *const via_words[VIA_COUNT] = {
    [VIA_FUTEX] = "futex",         [VIA_FILE_LOCK] = "file-lock", [VIA_PIPE] = "pipe",
    [VIA_SOCKET] = "socket",       [VIA_CHILD] = "child",         [VIA_OTHER] = "other",
    [VIA_TIMER] = "timer",         [VIA_DISK] = "disk",           [VIA_NETWORK] = "network",
    [VIA_INTERRUPT] = "interrupt", [VIA_UNKNOWN] = "unknown",
};

const char *wait_via_word(enum wait_via via)
{
    return via_words[via];
}

static enum wait_via via_of_word(const char *word)
{
    enum wait_via via = 0;
    while (via < VIA_UNKNOWN && (*via_words[via] != *word || strcmp(via_words[via], word) != 0))
        via++;
    return via;
}

struct wait_edge wait_edge_of(const struct breakdown_entry *entry)
{
    const union key *members = entry->key.members;
    bool is_rest = key_is_rest(&field_table[FIELD_WAITS_FOR].key, entry->key);
    const struct task_key *task = members[0].task;
    return (struct wait_edge){
        .task = task->id && !is_rest ? task : NULL,
        .via = via_of_word(members[1].text),
        .what = is_rest ? "" : members[2].text,
        .count = entry->values[0],
        .blocked_ns = entry->values[1],
        .ns = entry->values[2],
    };
}

bool wait_edge_is_unknown(const struct wait_edge *edge)
{
    return edge->via == VIA_UNKNOWN && !(edge->what && *edge->what);
}

static void add_edge(struct frame *frame, struct row *row, enum field_id id,
                     const struct wait_edge *edge, const uint64_t *values)
{
    static const struct task_key nobody = {.name = ""};
    row_add_entry(frame, row, id,
                  KEY_OF({.task = edge->task ? edge->task : &nobody},
                         {.text = wait_via_word(edge->via)},
                         {.text = edge->what ? edge->what : ""}),
                  values);
}

void row_add_wait_edge(struct frame *frame, struct row *row, const struct wait_edge *edge)
{
    add_edge(frame, row, FIELD_WAITS_FOR, edge,
             (uint64_t[]){edge->count, edge->blocked_ns, edge->ns});
}

void row_add_earlier_edge(struct frame *frame, struct row *row, const struct wait_edge *edge)
{
    if (edge->ns && !wait_edge_is_unknown(edge))
        add_edge(frame, row, FIELD_WAITS_FOR_EARLIER, edge,
                 (uint64_t[]){edge->blocked_ns, edge->ns});
}

const struct keyed_row *frame_find_outside(const struct frame *frame, uint64_t id)
{
    VEC_FOREACH (row, &frame->keyed[ROWS_OUTSIDE])
        if (row->key.members[0].task->id == id)
            return row;
    return NULL;
}
