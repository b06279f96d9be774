#include "compare/task_changes.h"

#include <math.h>
#include <string.h>

#include "table/table.h"

static struct value mean_for_basis(const struct quantity *quantity, enum basis basis,
                                   const struct side *side, const struct row *row)
{
    if (basis == BASIS_SECOND)
        return quantity_rate(quantity, side->summary, row);
    struct value value = quantity_amount(quantity, side->summary, row);
    value.number /= (double)side->series->runs.count;
    return value;
}

static bool is_rate_of(const struct quantity *quantity, const struct side *side)
{
    return value_is_known(quantity_rate(quantity, side->summary, &side->summary->total));
}

static struct task_change *add_task(struct task_changes *changes, const struct table_row *row,
                                    enum presence presence)
{
    size_t bytes = changes->quantities.count * sizeof(struct value);
    bool by_path = changes->group_by == GROUP_BY_CGROUP && row->cgroup;
    return vec_push(&changes->list,
                    (struct task_change){
                        .name = arena_strdup(&changes->arena, by_path ? row->cgroup : row->name),
                        .presence = presence,
                        .before = arena_alloc(&changes->arena, bytes),
                        .after = arena_alloc(&changes->arena, bytes),
                    });
}

static void add_tasks(struct task_changes *changes, struct map *index, const struct sides *sides,
                      enum presence presence, const struct view *view)
{
    const struct side *side = presence == PRESENT_BEFORE ? &sides->before : &sides->after;
    struct table table;
    table_build(&table, side->summary, view);
    VEC_FOREACH (row, &table.rows) {
        bool added;
        struct map_entry *entry = map_insert(index, row->key, &added);
        if (added)
            entry->number = changes->list.count;
        struct task_change *task =
            added ? add_task(changes, row, presence) : &changes->list.items[entry->number];
        if (!added)
            task->presence = PRESENT_ON_BOTH;
        struct value *values = presence == PRESENT_BEFORE ? task->before : task->after;
        VEC_FOREACH (quantity, &changes->quantities)
            *values++ = mean_for_basis(*quantity, sides_basis(sides), side, &row->row);
    }
    table_free(&table);
}

static int order_tasks(const void *left, const void *right)
{
    const struct task_change *a = left, *b = right;
    int order = ORDER(fabs(b->after->number - b->before->number),
                      fabs(a->after->number - a->before->number));
    return order ? order : strcmp(a->name, b->name);
}

void task_changes_build(struct task_changes *changes, const struct sides *sides,
                        const quantity_list *quantities, const struct view *view)
{
    bool lasts = view->group_by == GROUP_BY_USER || view->group_by == GROUP_BY_CGROUP;
    *changes = (struct task_changes){.group_by = lasts ? view->group_by : GROUP_BY_NAME};
    VEC_FOREACH (quantity, quantities) {
        if (quantity->kind == QUANTITY_CPU ||
            (quantity->kind == QUANTITY_EVENT && is_rate_of(quantity, &sides->before) &&
             is_rate_of(quantity, &sides->after)))
            vec_push(&changes->quantities, quantity);
    }
    struct view grouped = {.group_by = changes->group_by, .filter = view->filter};
    struct map index = {0};
    add_tasks(changes, &index, sides, PRESENT_BEFORE, &grouped);
    add_tasks(changes, &index, sides, PRESENT_AFTER, &grouped);
    map_free(&index);
    vec_sort(&changes->list, order_tasks);
    if (view->top)
        changes->list.count = u64_min(changes->list.count, view->top);
}

void task_changes_free(struct task_changes *changes)
{
    vec_free(&changes->quantities);
    vec_free(&changes->list);
    arena_free(&changes->arena);
}
