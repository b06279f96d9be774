#include "model/key.h"

#include <string.h>

size_t key_member_count(const struct key_layout *layout)
{
    size_t count = 0;
    while (count < KEY_MEMBER_LIMIT && layout->members[count].type != KEY_TYPE_NONE)
        count++;
    return count;
}

static bool is_single(const struct key_layout *layout)
{
    return layout->members[1].type == KEY_TYPE_NONE;
}

union key key_member(const struct key_layout *layout, union key key, size_t index)
{
    return is_single(layout) ? key : key.members[index];
}

static union key key_of_members(const struct key_layout *layout, const union key *members)
{
    return is_single(layout) ? members[0] : (union key){.members = members};
}

bool key_has_task(const struct key_layout *layout)
{
    for (size_t i = 0; i < KEY_MEMBER_LIMIT; i++)
        if (layout->members[i].type == KEY_TYPE_TASK)
            return true;
    return false;
}

static inline int compare_members(enum key_type type, union key a, union key b)
{
    if (type == KEY_TYPE_TEXT)
        return a.text == b.text ? 0 : strcmp(a.text, b.text);
    if (type != KEY_TYPE_TASK)
        return ORDER(a.number, b.number);
    if (a.task->id || b.task->id)
        return ORDER(a.task->id, b.task->id);
    return strcmp(a.task->name, b.task->name);
}

int key_compare(const struct key_layout *layout, union key a, union key b)
{
    if (is_single(layout))
        return compare_members(layout->members[0].type, a, b);
    for (size_t i = 0; i < KEY_MEMBER_LIMIT && layout->members[i].type != KEY_TYPE_NONE; i++) {
        int order = compare_members(layout->members[i].type, a.members[i], b.members[i]);
        if (order)
            return order;
    }
    return 0;
}

/* Most edges have an empty text. */
static const char *copy_text(const char *text, struct arena *arena)
{
    return text && !*text ? "" : arena_strdup(arena, text);
}

static union key copy_member(enum key_type type, union key member, struct arena *arena)
{
    if (type == KEY_TYPE_NUMBER || type == KEY_TYPE_BOOLEAN)
        return member;
    if (type == KEY_TYPE_TEXT)
        return (union key){.text = copy_text(member.text, arena)};
    struct task_key *task = arena_copy(arena, member.task, sizeof *task);
    task->name = copy_text(task->name, arena);
    return (union key){.task = task};
}

union key key_copy(const struct key_layout *layout, union key key, struct arena *arena)
{
    if (is_single(layout))
        return copy_member(layout->members[0].type, key, arena);
    size_t count = key_member_count(layout);
    union key *members = arena_alloc(arena, count * sizeof *members);
    for (size_t i = 0; i < count; i++)
        members[i] = copy_member(layout->members[i].type, key.members[i], arena);
    return (union key){.members = members};
}

union key key_updated(const struct key_layout *layout, union key known, union key later,
                      struct arena *arena)
{
    for (size_t i = 0; i < KEY_MEMBER_LIMIT; i++) {
        if (layout->members[i].type == KEY_TYPE_TASK &&
            strcmp(key_member(layout, known, i).task->name,
                   key_member(layout, later, i).task->name) != 0)
            return key_copy(layout, later, arena);
    }
    return known;
}

union key key_rest(const struct key_layout *layout, union key spare[KEY_MEMBER_LIMIT])
{
    static const struct task_key other_tasks = {.name = KEY_REST_TEXT};
    static const union key by_type[] = {
        [KEY_TYPE_NUMBER] = {.number = -1},
        [KEY_TYPE_TEXT] = {.text = KEY_REST_TEXT},
        [KEY_TYPE_TASK] = {.task = &other_tasks},
        [KEY_TYPE_BOOLEAN] = {.number = 0},
    };
    for (size_t i = 0; i < KEY_MEMBER_LIMIT; i++)
        spare[i] = by_type[layout->members[i].type];
    return key_of_members(layout, spare);
}

bool key_is_rest(const struct key_layout *layout, union key key)
{
    union key spare[KEY_MEMBER_LIMIT];
    return key_compare(layout, key, key_rest(layout, spare)) == 0;
}

bool key_replace_tasks(const struct key_layout *layout, union key *key,
                       const struct map *successors, union key spare[KEY_MEMBER_LIMIT])
{
    bool replaced = false;
    for (size_t i = 0; i < key_member_count(layout); i++) {
        spare[i] = key_member(layout, *key, i);
        const struct map_entry *successor = layout->members[i].type == KEY_TYPE_TASK
                                                ? map_find(successors, spare[i].task->id)
                                                : NULL;
        if (successor)
            spare[i].task = successor->pointer;
        replaced |= successor != NULL;
    }
    if (replaced)
        *key = key_of_members(layout, spare);
    return replaced;
}

void key_append_text(struct strbuf *out, const struct key_layout *layout, union key key)
{
    if (key_is_rest(layout, key)) {
        strbuf_puts(out, KEY_REST_TEXT);
        return;
    }
    size_t start = out->length;
    for (size_t i = 0; i < key_member_count(layout); i++) {
        enum key_type type = layout->members[i].type;
        union key member = key_member(layout, key, i);
        const char *gap = out->length > start ? " " : "";
        if (type == KEY_TYPE_NUMBER && member.number >= 0)
            strbuf_printf(out, "%s%d", gap, member.number);
        else if (type == KEY_TYPE_TEXT && *member.text)
            strbuf_printf(out, "%s%s", gap, member.text);
        else if (type == KEY_TYPE_TASK)
            strbuf_printf(out, "%s%s", gap, member.task->name);
        else if (type == KEY_TYPE_BOOLEAN && member.number > 0)
            strbuf_printf(out, "%s%s", gap, layout->members[i].name);
    }
}
