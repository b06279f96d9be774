#include "table/tree.h"

#include <string.h>

#include "base/mem.h"
#include "model/row_sum.h"
#include "table/order.h"

#define NO_ROW UINT32_MAX

static uint64_t born_ns(const struct table *table, const struct table_row *row)
{
    return table->frame->tasks.items[row->tasks[0]].info.born_ns;
}

static bool is_leader(const struct table_row *row, enum group_by group_by)
{
    return row->pid > 0 && (group_by == GROUP_BY_PROCESS || row->tid == row->pid);
}

static uint32_t find_row(const struct map *rows, uint64_t key)
{
    const struct map_entry *entry = map_find(rows, key);
    return entry ? (uint32_t)entry->number : NO_ROW;
}

/* Pids are reused, so a loop is possible: the link that closes one is dropped. */
static void break_loops(uint32_t *parents, uint32_t count)
{
    uint32_t *walk_of = mem_zeroed(count + 1, sizeof *walk_of);
    for (uint32_t start = 0; start < count; start++) {
        for (uint32_t at = start; at != NO_ROW && !walk_of[at]; at = parents[at]) {
            walk_of[at] = start + 1;
            if (parents[at] != NO_ROW && walk_of[parents[at]] == start + 1)
                parents[at] = NO_ROW;
        }
    }
    free(walk_of);
}

/* A thread goes under its process's first thread, and that under its parent's. */
static uint32_t *find_parents(const struct table *table, enum group_by group_by)
{
    const struct table_row *rows = table->rows.items;
    uint32_t count = (uint32_t)table->rows.count;
    struct map leaders = {0};
    for (uint32_t i = 0; i < count; i++) {
        if (!is_leader(&rows[i], group_by) || !(rows[i].key & TABLE_KEY_CHOSEN))
            continue;
        bool added;
        struct map_entry *entry = map_insert(&leaders, (uint32_t)rows[i].pid, &added);
        if (added || rows[entry->number].exited)
            entry->number = i;
    }
    uint32_t *parents = mem_zeroed(count + 1, sizeof *parents);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t parent =
            is_leader(&rows[i], group_by) ? NO_ROW : find_row(&leaders, (uint32_t)rows[i].pid);
        if (parent == NO_ROW)
            parent = find_row(&leaders, (uint32_t)rows[i].ppid);
        bool too_young = parent != NO_ROW && rows[i].exited && !rows[i].folded &&
                         born_ns(table, &rows[parent]) > born_ns(table, &rows[i]);
        parents[i] = too_young ? NO_ROW : parent;
    }
    map_free(&leaders);
    break_loops(parents, count);
    return parents;
}

/* For each row, its outermost collapsed ancestor, or NO_ROW. */
static uint32_t *find_covers(const struct table *table, const uint32_t *parents)
{
    uint32_t count = (uint32_t)table->rows.count;
    uint32_t *covers = mem_zeroed(count + 1, sizeof *covers);
    bool *done = mem_zeroed(count + 1, sizeof *done);
    VEC(uint32_t) path = {0};
    for (uint32_t start = 0; start < count; start++) {
        for (uint32_t at = start; at != NO_ROW && !done[at]; at = parents[at])
            vec_push(&path, at);
        while (path.count > 0) {
            uint32_t at = path.items[--path.count], parent = parents[at];
            covers[at] = parent == NO_ROW                      ? NO_ROW
                         : covers[parent] != NO_ROW            ? covers[parent]
                         : table->rows.items[parent].collapsed ? parent
                                                               : NO_ROW;
            done[at] = true;
        }
    }
    vec_free(&path);
    free(done);
    return covers;
}

/* Idle descendants count too, since they hold memory. */
static void collapse(struct table *table, const uint32_t *parents, uint8_t *fates)
{
    struct table_row *rows = table->rows.items;
    uint32_t count = (uint32_t)table->rows.count, *covers = find_covers(table, parents);
    size_t *sizes = mem_zeroed(count + 1, sizeof *sizes);
    for (uint32_t i = 0; i < count; i++) {
        if (covers[i] != NO_ROW && (fates[i] == FATE_SHOWN || !rows[i].active)) {
            fates[i] = FATE_IN_BRANCH;
            sizes[covers[i]] += rows[i].task_count;
        }
    }
    uint32_t **lists = mem_zeroed(count + 1, sizeof *lists);
    for (uint32_t i = 0; i < count; i++) {
        if (!sizes[i])
            continue;
        lists[i] = arena_alloc(&table->arena, (sizes[i] + rows[i].task_count) * sizeof(uint32_t));
        rows[i].tasks = memcpy(lists[i], rows[i].tasks, rows[i].task_count * sizeof(uint32_t));
    }
    for (uint32_t i = 0; i < count; i++) {
        if (fates[i] != FATE_IN_BRANCH || !lists[covers[i]])
            continue;
        struct table_row *cover = &rows[covers[i]];
        memcpy(lists[covers[i]] + cover->task_count, rows[i].tasks,
               rows[i].task_count * sizeof(uint32_t));
        cover->task_count += rows[i].task_count;
        cover->hidden_count += rows[i].folded ? rows[i].folded : 1;
    }
    for (uint32_t i = 0; i < count; i++) {
        if (!sizes[i])
            continue;
        rows[i].row = row_of_tasks(table->frame, rows[i].tasks, rows[i].task_count, &table->arena);
        rows[i].active = row_is_active(&rows[i].row, table->frame->event_count);
    }
    free(lists);
    free(sizes);
    free(covers);
}

void tree_link(struct table *table, const struct view *view, uint8_t *fates)
{
    struct table_row *rows = table->rows.items;
    uint32_t *parents = find_parents(table, view->group_by);
    bool any_collapsed = false;
    for (uint32_t i = 0; i < table->rows.count; i++) {
        rows[i].parent_key = parents[i] == NO_ROW ? 0 : rows[parents[i]].key;
        if (fates[i] != FATE_SHOWN)
            continue;
        for (uint32_t at = parents[i]; at != NO_ROW && !rows[at].has_children; at = parents[at]) {
            fates[at] = FATE_SHOWN;
            rows[at].has_children = true;
            rows[at].collapsed = view->collapsed && map_find(view->collapsed, rows[at].key);
            any_collapsed |= rows[at].collapsed;
        }
    }
    if (any_collapsed)
        collapse(table, parents, fates);
    free(parents);
}

struct links {
    uint32_t parent, first_child, last_child, next_sibling;
};

static void append_child(struct links *links, uint32_t child)
{
    struct links *parent = &links[links[child].parent];
    if (parent->first_child == NO_ROW)
        parent->first_child = child;
    else
        links[parent->last_child].next_sibling = child;
    parent->last_child = child;
}

static bool is_linked(const struct links *links, uint32_t row)
{
    return links[row].next_sibling != NO_ROW || links[links[row].parent].last_child == row;
}

/* The last one stands for the parent of all roots. */
static struct links *link_rows(const struct table *table)
{
    const struct table_row *rows = table->rows.items;
    uint32_t count = (uint32_t)table->rows.count;
    struct map places = {0};
    for (uint32_t i = 0; i < count; i++)
        if (rows[i].has_children)
            map_insert(&places, rows[i].key, NULL)->number = i;
    struct links *links = mem_resize(NULL, count + 1, sizeof *links);
    memset(links, 0xff, (count + 1) * sizeof *links);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t parent = find_row(&places, rows[i].parent_key);
        links[i].parent = parent == NO_ROW ? count : parent;
    }
    /* Under a number, a row pulls its ancestors up: an idle shell may head the busiest branch. */
    bool pulls = table->columns.list.items[table->sort_column].get != NULL;
    for (uint32_t i = 0; i < count; i++)
        for (uint32_t at = i; at != count && !is_linked(links, at);
             at = pulls ? links[at].parent : count)
            append_child(links, at);
    map_free(&places);
    return links;
}

void tree_arrange(struct table *table)
{
    struct table_row *rows = table->rows.items;
    uint32_t count = (uint32_t)table->rows.count, placed = 0;
    struct links *links = link_rows(table);
    uint32_t *from = mem_zeroed(count + 1, sizeof *from);
    for (uint32_t at = links[count].first_child; rows && at != NO_ROW;) {
        struct table_row *row = &rows[at];
        const struct table_row *parent = links[at].parent == count ? NULL : &rows[links[at].parent];
        row->depth = parent ? parent->depth + 1 : 0;
        row->last_sibling = links[at].next_sibling == NO_ROW;
        row->branches = parent ? parent->branches : 0;
        if (parent && parent->depth > 0 && parent->depth < 32 && !parent->last_sibling)
            row->branches |= UINT32_C(1) << parent->depth;
        from[placed++] = at;
        if (links[at].first_child != NO_ROW) {
            at = links[at].first_child;
            continue;
        }
        while (at != count && links[at].next_sibling == NO_ROW)
            at = links[at].parent;
        at = links[at].next_sibling;
    }
    order_apply(table, from);
    free(from);
    free(links);
}
