#include "ui/state/trend.h"

#include <math.h>
#include <string.h>

#include "base/hash.h"
#include "base/mem.h"
#include "store/history.h"

#define TASKS_PER_SLICE 5000

struct filling {
    struct trend *trend;
    const struct task_view *tasks;
    struct view view;
};

static void drop_detail(struct trend_point *point)
{
    map_free(&point->rows);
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

/* An older frame may have had other events. */
static double read_column(const struct columns *columns, int column, const struct row *row)
{
    return column < 0 ? NAN : number_of(columns_value(columns, (size_t)column, row));
}

static void keep_row(struct trend_point *point, const struct table *table, int column,
                     const struct table_row *row)
{
    double number = read_column(&table->columns, column, &row->row);
    if (number != point->absent)
        memcpy(&map_insert(&point->rows, row->key, NULL)->number, &number, sizeof number);
}

static void fill_detail(struct trend_point *point, const struct table *table, const char *name)
{
    const struct frame *frame = table->frame;
    int column = columns_find(&table->columns, name, NULL);
    struct subset_sum nothing;
    subset_sum_of_nothing(&nothing, frame);
    point->detailed = true;
    point->absent = read_column(&table->columns, column, &nothing.row);
    VEC_FOREACH (row, &table->rows)
        keep_row(point, table, column, row);
    keep_row(point, table, column, &table->idle);
    keep_row(point, table, column, &table->unattributed);

    point->cpu_count = frame->cpus.count;
    point->loads = mem_zeroed(point->cpu_count + 1, sizeof *point->loads);
    for (size_t i = 0; i < point->cpu_count; i++) {
        const struct cpu_row *cpu = &frame->cpus.items[i];
        point->loads[i] =
            cpu->offline ? NAN : number_of(value_percent(frame, cpu->row.cpu_ns)) / 100;
    }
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

    struct table table = {0};
    if (filling->trend->newest - position < TREND_SPARK_LIMIT) {
        table_build(&table, frame, &filling->view);
        fill_detail(point, &table, shown->list.items[task_view_charted_column(tasks)].name);
    } else {
        columns_build(&table.columns, frame, &filling->view);
    }
    struct subset_sum sum;
    subset_sum(&sum, &tasks->levels[tasks->depth].subset, frame);
    point->sums = mem_zeroed(shown->list.count, sizeof *point->sums);
    for (size_t i = 0; i < shown->list.count; i++) {
        int column = columns_find(&table.columns, shown->list.items[i].name, NULL);
        struct value value = {.quality = QUALITY_NOT_COUNTED};
        if (column >= 0)
            value = columns_value(&table.columns, (size_t)column, &sum.row);
        point->sums[i] = (struct figure){number_of(value), value.quality};
    }
    table_free(&table);
}

static const struct trend_point *point_at(const struct trend *trend, uint64_t age)
{
    const struct trend_point *point = &trend->points[(trend->newest - age) % TREND_LIMIT];
    bool there = age <= trend->newest && point->filled && point->position == trend->newest - age;
    return there ? point : NULL;
}

static bool is_missing(const struct trend *trend, const struct history *history, uint64_t age)
{
    const struct frame_mark *mark =
        age <= trend->newest ? history_mark(history, trend->newest - age) : NULL;
    const struct trend_point *point = point_at(trend, age);
    return mark &&
           (!point || point->seq != mark->seq || (age < TREND_SPARK_LIMIT && !point->detailed));
}

static uint64_t stamp_of(const struct task_view *tasks)
{
    const struct zoom_level *level = &tasks->levels[tasks->depth];
    const uint64_t inputs[] = {level->group_by, tasks->per_cpu_second,
                               task_view_charted_column(tasks)};
    uint64_t stamp = subset_hash(hash_bytes(0, inputs, sizeof inputs), &level->subset);
    VEC_FOREACH (column, &tasks->table.columns.list)
        stamp = hash_text(stamp, column->name);
    return stamp;
}

void trend_sync(struct trend *trend, struct session *session, const struct playhead *playhead,
                const struct task_view *tasks, int depth)
{
    trend->unfinished = false;
    if (!tasks->table.frame || !playhead_frame(playhead))
        return;
    uint64_t stamp = stamp_of(tasks);
    if (stamp != trend->stamp)
        trend_free(trend);
    trend->stamp = stamp;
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
    if (end_age == first_age)
        return;

    struct filling filling = {trend, tasks, task_view_view(tasks, session_state(session))};
    filling.view.filter = NULL;
    filling.view.top = 0;
    filling.view.totals = false;
    filling.view.show_idle = false;
    history_visit(history, trend->newest + 1 - end_age, trend->newest + 1 - first_age, fill_point,
                  &filling);
    /* A frame that cannot be read again stays missing; asking for ever would be a busy loop. */
    bool advanced = !is_missing(trend, history, first_age);
    for (uint64_t age = end_age; advanced && age < reach; age++)
        trend->unfinished |= is_missing(trend, history, age);
}

void trend_of_row(const struct trend *trend, uint64_t key, double *values, int count)
{
    for (int i = 0; i < count; i++) {
        const struct trend_point *point = point_at(trend, (uint64_t)(count - 1 - i));
        const struct map_entry *entry = point ? map_find(&point->rows, key) : NULL;
        values[i] = point && point->detailed ? point->absent : NAN;
        if (entry)
            memcpy(&values[i], &entry->number, sizeof values[i]);
    }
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
