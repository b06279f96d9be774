#include "ui/state/trend.h"

#include <math.h>
#include <string.h>

#include "base/hash.h"
#include "base/mem.h"
#include "model/row_sum.h"
#include "store/history.h"

#define TASKS_PER_SLICE 5000
#define CROWD_ROWS 256

struct filling {
    struct trend *trend;
    const struct task_view *tasks;
    struct view view;
};

static void drop_detail(struct trend_point *point)
{
    map_free(&point->rows);
    vec_free(&point->values);
    free(point->loads);
    point->rows = (struct map){0};
    point->loads = NULL;
    point->cpu_count = 0;
    point->detailed = false;
}

static void clear_point(struct trend_point *point)
{
    drop_detail(point);
    free(point->sums);
    *point = (struct trend_point){0};
}

void trend_free(struct trend *trend)
{
    for (size_t i = 0; i < TREND_LIMIT; i++)
        clear_point(&trend->points[i]);
}

static double number_of(struct value value)
{
    return value_is_known(value) ? value.number : NAN;
}

/* An older frame may have had other columns. Gives -1 for one that it lacks. */
static int *match_columns(const struct columns *shown, const struct columns *own,
                          struct arena *arena)
{
    int *matches = arena_alloc(arena, shown->list.count * sizeof *matches);
    for (size_t i = 0; i < shown->list.count; i++) {
        const char *name = shown->list.items[i].name;
        bool same = i < own->list.count && strcmp(own->list.items[i].name, name) == 0;
        matches[i] = same ? (int)i : columns_find(own, name, NULL);
    }
    return matches;
}

static void keep_row(struct trend_point *point, const struct columns *columns, const int *kept,
                     size_t count, const struct row *row)
{
    for (size_t i = 0; i < count; i++)
        vec_push(&point->values,
                 kept[i] < 0 ? NAN
                             : (float)number_of(columns_value(columns, (size_t)kept[i], row)));
}

static void keep_rows(struct trend_point *point, const struct table *table, const int *kept,
                      size_t count, size_t active, struct arena *arena)
{
    struct row nothing = row_of_nothing(table->frame, arena);
    map_reserve(&point->rows, active);
    keep_row(point, &table->columns, kept, count, &nothing);
    const struct table_row *const sums[] = {&table->idle, &table->unattributed};
    for (size_t i = 0; i < table->rows.count + ARRAY_COUNT(sums); i++) {
        const struct table_row *row =
            i < table->rows.count ? &table->rows.items[i] : sums[i - table->rows.count];
        if (!row->active)
            continue;
        map_insert(&point->rows, row->key, NULL)->number = point->values.count;
        keep_row(point, &table->columns, kept, count, &row->row);
    }
}

static void fill_detail(struct trend_point *point, const struct filling *filling,
                        const struct table *table, const int *matches, struct arena *arena)
{
    const struct frame *frame = table->frame;
    size_t active = 0;
    VEC_FOREACH (row, &table->rows)
        active += row->active;
    point->detailed = true;
    point->crowded = active > CROWD_ROWS;
    point->charted = task_view_charted_column(filling->tasks);
    if (point->crowded)
        keep_rows(point, table, &matches[point->charted], 1, active, arena);
    else
        keep_rows(point, table, matches, filling->tasks->table.columns.list.count, active, arena);

    point->cpu_count = frame->cpus.count;
    point->loads = mem_zeroed(point->cpu_count + 1, sizeof *point->loads);
    for (size_t i = 0; i < point->cpu_count; i++) {
        const struct keyed_row *cpu = &frame->cpus.items[i];
        point->loads[i] =
            cpu->offline ? NAN : number_of(value_percent(frame, cpu->row.cpu_ns)) / 100;
    }
}

/* Whether the table on screen holds all of that frame's rows, which saves building another. */
static bool has_same_rows(const struct task_view *tasks, const struct frame *frame)
{
    const struct zoom_level *level = &tasks->levels[tasks->depth];
    return !tasks->totals && tasks->table.frame->seq == frame->seq && !level->filter.text[0] &&
           !level->subset.by_cpu && !tasks->top && !(tasks->tree && tasks->collapsed.count > 0);
}

static void fill_point(void *context, uint64_t position, const struct frame *frame)
{
    const struct filling *filling = context;
    const struct task_view *tasks = filling->tasks;
    const struct columns *shown = &tasks->table.columns;
    struct trend_point *point = &filling->trend->points[position % TREND_LIMIT];
    clear_point(point);
    point->filled = true;
    point->position = position;
    point->seq = frame->seq;
    point->elapsed_ns = (double)frame->elapsed_ns;

    struct table own = {0};
    const struct table *table = &own;
    bool detailed = filling->trend->newest - position < TREND_SPARK_LIMIT;
    if (has_same_rows(tasks, frame))
        table = &tasks->table;
    else if (detailed)
        table_build(&own, frame, &filling->view);
    else
        columns_build(&own.columns, frame, &filling->view);
    struct arena arena = {0};
    const int *matches = match_columns(shown, &table->columns, &arena);
    if (detailed)
        fill_detail(point, filling, table, matches, &arena);
    struct row sum = subset_sum(&tasks->levels[tasks->depth].subset, frame, &arena);
    point->sums = mem_zeroed(shown->list.count, sizeof *point->sums);
    for (size_t i = 0; i < shown->list.count; i++) {
        struct value value = {.quality = QUALITY_NOT_COUNTED};
        if (matches[i] >= 0)
            value = columns_value(&table->columns, (size_t)matches[i], &sum);
        point->sums[i] = (struct figure){number_of(value), value.quality};
    }
    arena_free(&arena);
    table_free(&own);
}

static const struct trend_point *point_at(const struct trend *trend, uint64_t age)
{
    const struct trend_point *point = &trend->points[(trend->newest - age) % TREND_LIMIT];
    bool there = age <= trend->newest && point->filled && point->position == trend->newest - age;
    return there ? point : NULL;
}

static bool is_missing(const struct trend *trend, const struct history *history, uint64_t age)
{
    const struct frame_digest *digest =
        age <= trend->newest ? history_digest(history, trend->newest - age) : NULL;
    const struct trend_point *point = point_at(trend, age);
    if (!digest || !point || point->seq != digest->seq)
        return digest != NULL;
    return age < TREND_SPARK_LIMIT &&
           (!point->detailed || (point->crowded && point->charted != trend->charted));
}

static uint64_t stamp_of(const struct task_view *tasks)
{
    const struct zoom_level *level = &tasks->levels[tasks->depth];
    const uint64_t inputs[] = {level->group_by, tasks->per_cpu_second};
    uint64_t stamp = subset_hash(hash_bytes(0, inputs, sizeof inputs), &level->subset);
    VEC_FOREACH (column, &tasks->table.columns.list)
        stamp = hash_text(stamp, column->name);
    return stamp;
}

void trend_sync(struct trend *trend, struct session *session, const struct playhead *playhead,
                const struct task_view *tasks, int depth, bool hurried)
{
    trend->unfinished = false;
    if (!tasks->table.frame || !playhead_frame(playhead))
        return;
    uint64_t stamp = stamp_of(tasks);
    if (stamp != trend->stamp)
        trend_free(trend);
    trend->stamp = stamp;
    trend->charted = task_view_charted_column(tasks);
    trend->newest = playhead->position;
    for (size_t i = 0; i < TREND_LIMIT; i++)
        if (trend->points[i].detailed &&
            trend->newest - trend->points[i].position >= TREND_SPARK_LIMIT)
            drop_detail(&trend->points[i]);

    struct history *history = session_history(session);
    uint64_t reach = (uint64_t)int_clamp(depth, TREND_SPARK_LIMIT, TREND_LIMIT);
    uint64_t slice = 1 + TASKS_PER_SLICE / (playhead_frame(playhead)->tasks.count + 20);
    uint64_t first_age = 0;
    while (first_age < reach && !is_missing(trend, history, first_age))
        first_age++;
    uint64_t end_age = first_age;
    while (end_age < u64_min(reach, first_age + slice) && is_missing(trend, history, end_age))
        end_age++;
    trend->unfinished = end_age > first_age && hurried && slice < TREND_SPARK_LIMIT;
    if (end_age == first_age || trend->unfinished)
        return;

    struct filling filling = {trend, tasks, task_view_view(tasks, session_state(session))};
    filling.view.filter = NULL;
    filling.view.top = 0;
    filling.view.tree = false;
    filling.view.totals = false;
    filling.view.show_idle = false;
    history_visit(history, trend->newest + 1 - end_age, trend->newest + 1 - first_age, fill_point,
                  &filling);
    /* A frame that cannot be read again stays missing; asking for ever would be a busy loop. */
    bool advanced = !is_missing(trend, history, first_age);
    for (uint64_t age = end_age; advanced && age < reach; age++)
        trend->unfinished |= is_missing(trend, history, age);
}

static double value_at(const struct trend *trend, uint64_t age, uint64_t key, size_t column)
{
    const struct trend_point *point = point_at(trend, age);
    if (!point || !point->detailed)
        return NAN;
    if (point->crowded && column != point->charted)
        return NAN;
    const struct map_entry *entry = map_find(&point->rows, key);
    size_t slot = point->crowded ? 0 : column;
    return point->values.items[(entry ? entry->number : 0) + slot];
}

void trend_of_row(const struct trend *trend, uint64_t key, size_t column, double *values, int count)
{
    for (int i = 0; i < count; i++)
        values[i] = value_at(trend, (uint64_t)(count - 1 - i), key, column);
}

void trend_of_cpu(const struct trend *trend, size_t cpu_index, double *values, int count)
{
    const struct trend_point *newest = point_at(trend, 0);
    for (int i = 0; i < count; i++) {
        const struct trend_point *point = point_at(trend, (uint64_t)(count - 1 - i));
        /* With another set of CPUs the index would mean another CPU. */
        bool known = point && newest && point->cpu_count == newest->cpu_count &&
                     cpu_index < point->cpu_count;
        values[i] = known ? point->loads[cpu_index] : NAN;
    }
}

void trend_of_sum(const struct trend *trend, size_t column, double *values, int count)
{
    for (int i = 0; i < count; i++) {
        const struct trend_point *point = point_at(trend, (uint64_t)(count - 1 - i));
        values[i] = point ? point->sums[column].value : NAN;
    }
}

void trend_of_elapsed_ns(const struct trend *trend, double *values, int count)
{
    for (int i = 0; i < count; i++) {
        const struct trend_point *point = point_at(trend, (uint64_t)(count - 1 - i));
        values[i] = point ? point->elapsed_ns : 0;
    }
}

enum quality trend_quality(const struct trend *trend, size_t column, int count)
{
    enum quality worst = QUALITY_EXACT;
    for (int age = 0; age < count; age++) {
        const struct trend_point *point = point_at(trend, (uint64_t)age);
        if (point && quality_has_value(point->sums[column].quality))
            worst = quality_worse(worst, point->sums[column].quality);
    }
    return worst;
}
