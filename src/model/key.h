/*
 * What tells apart the entries of a breakdown, or the rows of a kind: one to four typed members,
 * such as a CPU's number and a task. The field or the kind declares the members in a key_layout.
 */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/strbuf.h"

#define KEY_MEMBER_LIMIT 4
/* The text of the key under which all that found no room is added up. */
#define KEY_REST_TEXT "(others)"

enum key_type {
    KEY_TYPE_NONE,
    KEY_TYPE_NUMBER, /* below zero for none */
    KEY_TYPE_TEXT,   /* untrusted; "" for none */
    KEY_TYPE_TASK,
    KEY_TYPE_BOOLEAN, /* 0 or 1, in `number`; below zero where it is not known */
};

struct key_layout {
    struct key_member {
        const char *name; /* in JSON and as a label of Prometheus */
        enum key_type type;
        bool no_label;  /* it has too many values for Prometheus, which gets their sum */
        bool has_pools; /* with `keeps_largest`: each of its few values has its own pool */
    } members[KEY_MEMBER_LIMIT];
    /* If set, JSON has one item for each text of key_append_text, which it gives this name. */
    const char *joined_name;
    /* Keys keep coming, as paths do: a full breakdown pools its smaller half to make room. */
    bool keeps_largest;
};

/* KEY_MEMBER("port", NUMBER), perhaps with more of its members. */
#define KEY_MEMBER(member_name, member_type, ...)                                                  \
    {                                                                                              \
        .name = (member_name), .type = KEY_TYPE_##member_type, __VA_ARGS__                         \
    }

/* A task need not have a row in the frame, so the key describes it too. */
struct task_key {
    uint64_t id; /* as in task_info; 0 for a task that is known only by its name */
    int32_t pid, tid;
    const char *name; /* untrusted */
};

/* A key of one member is that member. A key of more points to them: see KEY_OF. */
union key {
    int32_t number;
    const char *text;
    const struct task_key *task;
    const union key *members;
};

#define KEY_TEXT(string) ((union key){.text = (string)})
/* KEY_OF({.number = 3}, {.task = &task}). It lives as long as the enclosing block. */
#define KEY_OF(...) ((union key){.members = (const union key[]){__VA_ARGS__}})

size_t key_member_count(const struct key_layout *layout);
union key key_member(const struct key_layout *layout, union key key, size_t index);
bool key_has_task(const struct key_layout *layout);

/* Member by member. Tasks go by their ids, and those without one by their names. */
int key_compare(const struct key_layout *layout, union key a, union key b);
union key key_copy(const struct key_layout *layout, union key key, struct arena *arena);
/* Of two equal keys: `known`, or a copy of `later` if one of its tasks has changed its name. */
union key key_updated(const struct key_layout *layout, union key known, union key later,
                      struct arena *arena);

/* The key for all that found no room. It may point into `spare`. */
union key key_rest(const struct key_layout *layout, union key spare[KEY_MEMBER_LIMIT]);
bool key_is_rest(const struct key_layout *layout, union key key);

/*
 * Replaces the tasks that `successors` lists, which maps a task's id to a struct task_key. Returns
 * whether there were any. The key may then point into `spare` and to those structs.
 */
bool key_replace_tasks(const struct key_layout *layout, union key *key,
                       const struct map *successors, union key spare[KEY_MEMBER_LIMIT]);

/*
 * For people: the members that it has, parted by spaces. A task goes by its name, and a true
 * boolean by the member's. Untrusted.
 */
void key_append_text(struct strbuf *out, const struct key_layout *layout, union key key);
