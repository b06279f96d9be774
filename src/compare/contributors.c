#include "compare/contributors.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/hash.h"
#include "profile/report.h"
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

static void add_functions(struct function_changes *changes, struct map *index,
                          const struct sides *sides, enum presence presence)
{
    const struct side *side = presence == PRESENT_BEFORE ? &sides->before : &sides->after;
    struct profile_report report;
    profile_report_build(&report,
                         &(struct profile_query){.frames = &side->summary, .frame_count = 1},
                         PROFILE_BY_FUNCTION);
    double divisor = sides_basis(sides) == BASIS_RUN ? (double)side->series->runs.count
                                                     : (double)report.totals.elapsed_ns / 1e9;
    VEC_FOREACH (entry, &report.entries) {
        if (!entry->samples)
            continue;
        uint64_t key =
            hash_text(hash_text(0, entry->function.object->name), entry->function.symbol);
        bool added;
        struct map_entry *slot = map_insert(index, key, &added);
        if (added) {
            slot->number = changes->list.count;
            vec_push(&changes->list,
                     (struct function_change){.function = entry->function, .presence = presence});
        }
        struct function_change *change = &changes->list.items[slot->number];
        if (change->presence != presence)
            change->presence = PRESENT_ON_BOTH;
        bool before = presence == PRESENT_BEFORE;
        *(before ? &change->before : &change->after) += (double)entry->weight / divisor;
        *(before ? &change->before_samples : &change->after_samples) += entry->samples;
    }
    profile_report_free(&report);
}

static int order_functions(const void *left, const void *right)
{
    const struct function_change *a = left, *b = right;
    int order = ORDER(fabs(b->after - b->before), fabs(a->after - a->before));
    return order ? order : ORDER(a->function.key, b->function.key);
}

void function_changes_build(struct function_changes *changes, const struct sides *sides)
{
    *changes = (struct function_changes){0};
    const struct profile *before = sides->before.summary->profile;
    const struct profile *after = sides->after.summary->profile;
    if (!before || !after || strcasecmp(before->setup.event, after->setup.event) != 0 ||
        before->setup.user_only != after->setup.user_only)
        return;
    changes->setup = &after->setup;
    struct map index = {0};
    add_functions(changes, &index, sides, PRESENT_AFTER);
    add_functions(changes, &index, sides, PRESENT_BEFORE);
    map_free(&index);
    vec_sort(&changes->list, order_functions);
}

void function_changes_free(struct function_changes *changes)
{
    vec_free(&changes->list);
}
