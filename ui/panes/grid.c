#include "ui/panes/grid.h"

#include <string.h>

#include "base/hash.h"
#include "model/exits.h"
#include "table/command_line.h"
#include "ui/panes/topdown.h"
#include "ui/state/trend.h"

#define NAME_LEAST_WIDTH 10
#define NAME_FAIR_WIDTH 17
#define NAME_TITLE_WIDTH 28 /* "postgres idle in transaction" */
#define NAME_BESIDE_NEWS_WIDTH 14
#define NAME_LENT_BESIDE_DEATHS 8
#define NAME_ROOMY_WIDTH 32
#define COLUMN_MOST_WIDTH 36
#define SPARK_LEAST_WIDTH 8
#define BAR_LEAST_WIDTH 12
#define BAR_MOST_WIDTH 60
#define FIRST_EVENTS 2
#define ROOMY_WIDTH 110
#define NAME_WITH_DEATHS_WIDTH 42
#define WATCHED_LIMIT_PERCENT 50

/* Who gets room first. */
enum rank {
    RANK_CHOSEN, /* by the user */
    RANK_VITAL,
    RANK_ASKED_FOR,
    RANK_FIRST_EVENTS,
    RANK_QUEUE,
    RANK_MEMORY,
    RANK_BIG_NEWS,
    RANK_CHART, /* no column has it: a sparkline takes its turn here */
    RANK_STATE,
    RANK_OTHER_EVENTS,
    RANK_WIDER_NAME, /* likewise */
    RANK_USER,
    RANK_GROWTH,
    RANK_DETAIL,
    RANK_DISK,
    RANK_THREADS,
    RANK_ZEROES,
    RANK_NEVER,
};

/* The screen's order of fields, from left to right. Those that are not listed come last. */
static const struct {
    enum field_id id; /* FIELD_COUNT for all of `group` */
    enum rank rank, rank_in_waits;
    enum field_group group;
} fields[] = {
    {FIELD_STATE, RANK_STATE, RANK_DETAIL, FIELD_GROUP_NONE},
    {FIELD_THREADS, RANK_THREADS, RANK_DETAIL, FIELD_GROUP_NONE},
    {FIELD_COUNT, RANK_DETAIL, RANK_NEVER, FIELD_GROUP_CPU_TIME},
    {FIELD_RUNQ_NS, RANK_QUEUE, RANK_NEVER, FIELD_GROUP_NONE},
    {FIELD_THROTTLED_PERIODS, RANK_ASKED_FOR, RANK_DETAIL, FIELD_GROUP_NONE},
    {FIELD_COUNT, RANK_NEVER, RANK_ASKED_FOR, FIELD_GROUP_WAIT_STATES},
    {FIELD_RUNQ_LATENCY, RANK_NEVER, RANK_DISK, FIELD_GROUP_NONE},
    {FIELD_RUNQ_LATENCY_MAX_NS, RANK_NEVER, RANK_DISK, FIELD_GROUP_NONE},
    {FIELD_RSS_BYTES, RANK_MEMORY, RANK_NEVER, FIELD_GROUP_NONE},
    {FIELD_RSS_CHANGE_BYTES, RANK_GROWTH, RANK_NEVER, FIELD_GROUP_NONE},
    {FIELD_COUNT, RANK_GROWTH, RANK_NEVER, FIELD_GROUP_MEMORY_LIMIT},
    {FIELD_COUNT, RANK_DISK, RANK_NEVER, FIELD_GROUP_IO},
    {FIELD_COUNT, RANK_THREADS, RANK_NEVER, FIELD_GROUP_FDS},
};

#define ENTRIES_BEFORE_CPU_TIME 2

/* These get a column only once they have been more than nothing. */
#define ONLY_IF_NOTABLE                                                                            \
    fields_union(fields_without(FIELDS_WAIT_STATES, FIELDS(FIELD_WAIT_QUEUED)),                    \
                 FIELDS(FIELD_THROTTLED_PERIODS))

/* The states take the place of most other columns, and a bar of them that of the sparkline. */
static bool shows_waits(const struct grid *grid)
{
    return grid->request.probes & PROBE_BIT(PROBE_WAITS);
}

/* ARRAY_COUNT(fields) for a field that is not listed. */
static size_t entry_of(enum field_id id)
{
    size_t i = 0;
    while (i < ARRAY_COUNT(fields) &&
           (fields[i].group ? field_table[id].group != fields[i].group : id != fields[i].id))
        i++;
    return i;
}

/* Larger is further right. */
static uint64_t position_of(const struct table *table, size_t index)
{
    const struct column *column = &table->columns.list.items[index];
    uint64_t place = column->kind < COLUMN_CPU      ? 0
                     : column->kind == COLUMN_CPU   ? UINT64_C(2) * ENTRIES_BEFORE_CPU_TIME
                     : column->kind == COLUMN_FIELD ? 2 * entry_of(column->field) + 1
                                                    : 2 * ARRAY_COUNT(fields) + 2;
    return place << 32 | index;
}

/* Each of these is a row's use of a limit, which brings its group's columns forward. */
#define USES_OF_LIMITS FIELDS(FIELD_FD_PCT, FIELD_CGROUP_MEMORY_CHARGED_BYTES)

static void survey_limits(struct grid *grid, const struct table *table)
{
    field_set awaited =
        fields_common(fields_without(USES_OF_LIMITS, grid->was_notable), grid->had_value);
    VEC_FOREACH (row, &table->rows) {
        FIELD_FOREACH (id, awaited)
            if (value_shown(table->frame, &row->row, id).number >= WATCHED_LIMIT_PERCENT)
                grid->was_notable =
                    fields_union(grid->was_notable, fields_of_group(field_table[id].group));
        if (row_has_killed_exits(&row->row))
            fields_add(&grid->was_notable, FIELD_EXITS);
    }
}

/* A server's helpers have a role for a title. Only one that serves a client has a state after it.
 */
static bool names_a_client(const char *command, const char *state)
{
    int words = 0;
    for (const char *at = command; at < state; at++)
        words += *at == ' ';
    return words > 2;
}

static void survey_titles(struct grid *grid, const struct table *table)
{
    VEC_FOREACH (row, &table->rows) {
        const char *state = row->command ? command_line_state(row->command) : NULL;
        size_t width = state && names_a_client(row->command, state)
                           ? strlen(row->name) + 1 + strlen(state)
                           : 0;
        if (width <= NAME_TITLE_WIDTH)
            grid->title_width = int_max(grid->title_width, (int)width);
    }
}

static void survey(struct grid *grid, const struct table *table)
{
    survey_titles(grid, table);
    const struct frame *frame = table->frame;
    field_set open =
        fields_without(frame->fields, fields_union(fields_union(FIELDS_MACHINE, grid->had_value),
                                                   FIELDS(FIELD_COMMAND)));
    FIELD_FOREACH (id, open) {
        VEC_FOREACH (task, &frame->tasks) {
            if (quality_has_value(row_get(frame, &task->row, id).quality)) {
                fields_add(&grid->had_value, id);
                break;
            }
        }
    }
    column_news_update(&grid->news, table);
    survey_limits(grid, table);
    field_set awaited = fields_without(ONLY_IF_NOTABLE, grid->was_notable);
    FIELD_FOREACH (id, fields_common(awaited, fields_common(frame->fields, grid->had_value))) {
        uint64_t least = id == FIELD_THROTTLED_PERIODS ? 1 : frame->elapsed_ns / 200;
        VEC_FOREACH (row, &table->rows)
            if (row->active && row_get(frame, &row->row, id).value >= least)
                fields_add(&grid->was_notable, id);
    }
}

static enum rank usual_rank(const struct grid *grid, enum field_id id)
{
    const struct grid_request *request = &grid->request;
    if (!request->tasks)
        return fields_have(FIELDS_CPU_TIME, id) ? RANK_DETAIL : RANK_NEVER;
    probe_set probe = probes_of_fields(FIELDS(id));
    if (!fields_have(grid->had_value, id) ||
        (fields_have(ONLY_IF_NOTABLE, id) && !fields_have(grid->was_notable, id)) ||
        id == FIELD_WAIT_RUNNING || (probe & ~request->probes))
        return RANK_NEVER;
    if (fields_have(fields_union(FIELDS_FDS, FIELDS_MEMORY_LIMIT), id) &&
        fields_have(grid->was_notable, id) && !shows_waits(grid))
        return fields_have(USES_OF_LIMITS, id) ? RANK_ASKED_FOR : RANK_BIG_NEWS;
    if (field_table[id].on_request)
        return RANK_NEVER;
    if (entry_of(id) == ARRAY_COUNT(fields))
        return probe ? RANK_ASKED_FOR : shows_waits(grid) ? RANK_NEVER : RANK_THREADS;
    return shows_waits(grid) ? fields[entry_of(id)].rank_in_waits : fields[entry_of(id)].rank;
}

/* Rates get room by what they have to say. The columns that top has too keep their places. */
static enum rank rank_of_field(const struct grid *grid, enum field_id id)
{
    enum rank rank = usual_rank(grid, id);
    if (rank == RANK_NEVER || !grid->request.tasks || shows_waits(grid) || !column_news_judges(id))
        return rank;
    if (fields_have(grid->news.big, id))
        return rank < RANK_BIG_NEWS ? rank : RANK_BIG_NEWS;
    return fields_have(grid->news.any, id) ? rank : RANK_ZEROES;
}

/* Of the default events, the one that says least. */
static bool is_minor(const struct frame_event *event)
{
    return strcmp(event->name, "cpu-migrations") == 0;
}

static enum rank rank_of(const struct grid *grid, const struct table *table, size_t index)
{
    const struct column *column = &table->columns.list.items[index];
    const struct grid_request *request = &grid->request;
    enum column_choice choice = grid_choice(grid, column);
    if (choice != CHOICE_AUTOMATIC)
        return choice == CHOICE_ALWAYS ? RANK_CHOSEN : RANK_NEVER;
    if (column->kind <= COLUMN_CPU)
        return column->kind != COLUMN_NAME && column->kind != COLUMN_CPU && !request->tasks
                   ? RANK_NEVER
               : column->kind == COLUMN_USER ? RANK_USER
                                             : RANK_VITAL;
    if (column->kind == COLUMN_FIELD)
        return rank_of_field(grid, column->field);
    if (column->kind == COLUMN_COMMAND || shows_waits(grid))
        return RANK_NEVER;
    if (column->kind == COLUMN_METRIC)
        return topdown_is_column(column) ? RANK_MEMORY : RANK_ASKED_FOR;
    const struct frame_event *events = table->frame->events;
    if (!quality_has_value(events[column->event].state))
        return RANK_NEVER;
    if (grid->chart == CHART_TOPDOWN)
        return RANK_THREADS;
    if (request->events_first)
        return RANK_FIRST_EVENTS;
    if (is_minor(&events[column->event]))
        return RANK_DISK;
    int before = 0;
    for (int i = 0; i < column->event; i++)
        before += quality_has_value(events[i].state) && !is_minor(&events[i]);
    return before < FIRST_EVENTS ? RANK_FIRST_EVENTS : RANK_OTHER_EVENTS;
}

static void grow(int *room, int *width, int most)
{
    int extra = int_clamp(most - *width, 0, int_max(*room, 0));
    *width += extra;
    *room -= extra;
}

/* One cell parts two columns. Where there is room to spare, titles and text get a second. */
static int gap_before(const struct grid *grid, const struct column *column, int width)
{
    if (column->align == TEXT_LEFT)
        return width > 1;
    bool tight = shows_waits(grid) && grid->request.heading.width < ROOMY_WIDTH;
    return !tight && column->kind != COLUMN_ID && width > 1 && (int)strlen(column->title) >= width;
}

static bool place(struct grid *grid, const struct table *table, size_t index, int *room)
{
    const struct column *column = &table->columns.list.items[index];
    int width = (int)u64_min(column->width, COLUMN_MOST_WIDTH);
    if (column->kind == COLUMN_FIELD && column->field == FIELD_RSS_BYTES)
        width = int_max(width, COLUMN_NUMBER_WIDTH);
    if (grid->request.signs && column->get && width > 1)
        width = int_max(width, COLUMN_DURATION_WIDTH);
    int needed = gap_before(grid, column, width) + width + 1;
    if (needed > *room)
        return false;
    *room -= needed;
    vec_push(&grid->slots, (struct grid_slot){.column = index, .width = width});
    return true;
}

static void place_rank(struct grid *grid, const struct table *table, enum rank rank, int *skip,
                       int *room)
{
    for (size_t i = COLUMN_USER; i < table->columns.list.count; i++) {
        if (i == table->sort_column || rank_of(grid, table, i) != rank)
            continue;
        if (*skip > 0)
            --*skip;
        else if (grid->more_right || !place(grid, table, i, room))
            grid->more_right = true;
    }
}

/* It may shorten the name. Room that it cannot use goes to the narrower columns after it. */
static bool place_big_news(struct grid *grid, const struct table *table, int *skip, int *room,
                           int *name_width)
{
    int name_before = *name_width;
    int lent = grid->request.commands || grid->request.tree
                   ? 0
                   : int_max(name_before - NAME_BESIDE_NEWS_WIDTH, 0);
    if (fields_have(grid->was_notable, FIELD_EXITS))
        lent = int_min(lent, NAME_LENT_BESIDE_DEATHS); /* how tasks ended stands in the name */
    bool was_full = grid->more_right;
    grid->more_right = false;
    *name_width -= lent;
    *room += lent;
    place_rank(grid, table, RANK_BIG_NEWS, skip, room);
    grow(room, name_width, name_before);
    bool placed_all = !grid->more_right;
    grid->more_right = was_full;
    return placed_all;
}

static void reserve_chart(struct grid *grid, int *room, int least, int wanted)
{
    if (*room <= least)
        return;
    --*room;
    grow(room, &grid->chart_width, int_max(least, wanted));
}

static void choose_columns(struct grid *grid, const struct table *table, int shift)
{
    const struct grid_request *request = &grid->request;
    int whole = request->heading.width;
    int room = whole - 3; /* less the selection's pointer, and a cell on each side of the name */
    int name_width = 0;
    bool bar = grid->chart != CHART_SPARKLINE;
    grid->slots.count = 0;
    grid->chart_width = 0;
    grid->more_left = shift > 0;
    grid->more_right = false;
    if (table->sort_column >= (request->tasks ? COLUMN_USER : COLUMN_CPU))
        place(grid, table, table->sort_column, &room);
    grow(&room, &name_width, NAME_LEAST_WIDTH);
    if (rank_of(grid, table, COLUMN_ID) != RANK_NEVER ||
        (request->tasks && table->sort_column == COLUMN_ID))
        place(grid, table, COLUMN_ID, &room);
    place_rank(grid, table, RANK_CHOSEN, &shift, &room);
    if (bar)
        reserve_chart(grid, &room, int_min(BAR_LEAST_WIDTH, whole / 5), whole / 4);
    if (request->tasks)
        grow(&room, &name_width,
             request->commands ? whole * 11 / 20
             : request->tree   ? whole / 3
             : bar             ? whole / 6
                   : int_min(int_max(NAME_FAIR_WIDTH, grid->title_width), whole * 7 / 20));
    bool news_left_out = false;
    for (enum rank rank = RANK_VITAL; rank < RANK_NEVER; rank++) {
        if (rank == RANK_BIG_NEWS && request->tasks && fields_have(grid->was_notable, FIELD_EXITS))
            grow(&room, &name_width, int_min(NAME_WITH_DEATHS_WIDTH, whole * 2 / 5));
        if (rank == RANK_CHART && !bar)
            reserve_chart(grid, &room, SPARK_LEAST_WIDTH, 0);
        if (rank == RANK_WIDER_NAME && request->tasks && !request->groups && !grid->more_left)
            grow(&room, &name_width, NAME_ROOMY_WIDTH);
        if (rank == RANK_BIG_NEWS)
            news_left_out = !place_big_news(grid, table, &shift, &room, &name_width);
        else
            place_rank(grid, table, rank, &shift, &room);
    }
    grid->more_right |= news_left_out;
    /* What is left is shared between the chart and the name, which has a command line to show. */
    if (grid->chart_width > 0)
        grow(&room, &grid->chart_width,
             int_min(grid->chart_width + (request->tasks ? room * 2 / 3 : room),
                     bar ? BAR_MOST_WIDTH : TREND_SPARK_LIMIT));
    grow(&room, &name_width, request->tasks ? whole : NAME_FAIR_WIDTH);
    vec_push(&grid->slots, (struct grid_slot){.column = COLUMN_NAME, .width = name_width});
}

static int compare_slots(const void *a, const void *b, void *table)
{
    return ORDER(position_of(table, ((const struct grid_slot *)a)->column),
                 position_of(table, ((const struct grid_slot *)b)->column));
}

void grid_fit(struct grid *grid, const struct table *table, uint64_t stamp,
              struct grid_request request, int *shift)
{
    grid->request = request;
    grid->chart = shows_waits(grid)                      ? CHART_WAITS
                  : topdown_has_columns(&table->columns) ? CHART_TOPDOWN
                                                         : CHART_SPARKLINE;
    if (stamp != grid->surveyed_stamp)
        survey(grid, table);
    grid->surveyed_stamp = stamp;
    /* Shifting stops at the first place that shows the last column. */
    int wanted = int_min(*shift, (int)table->columns.list.count);
    for (*shift = 0;; ++*shift) {
        choose_columns(grid, table, *shift);
        if (*shift == wanted || !grid->more_right)
            break;
    }
    qsort_r(grid->slots.items, grid->slots.count, sizeof *grid->slots.items, compare_slots,
            (void *)table);
    int x = request.heading.x + 1;
    VEC_FOREACH (slot, &grid->slots) {
        slot->x = x + gap_before(grid, &table->columns.list.items[slot->column], slot->width);
        x = slot->x + slot->width + 1;
    }
}

/* Sorting by a column is what requests it. */
static bool may_sort_by(const struct grid *grid, const struct table *table, size_t index)
{
    const struct column *column = &table->columns.list.items[index];
    return rank_of(grid, table, index) != RANK_NEVER ||
           (column->kind == COLUMN_FIELD && field_table[column->field].on_request &&
            grid->request.tasks && fields_have(grid->had_value, column->field));
}

size_t grid_next_column(const struct grid *grid, const struct table *table, int step)
{
    /* Unsigned distances wrap around, as the choice does at either end. */
    uint64_t from = position_of(table, table->sort_column);
    uint64_t nearest = UINT64_MAX;
    size_t next = table->sort_column;
    for (size_t i = 0; i < table->columns.list.count; i++) {
        uint64_t distance = step > 0 ? position_of(table, i) - from : from - position_of(table, i);
        if (distance > 0 && distance < nearest && may_sort_by(grid, table, i)) {
            nearest = distance;
            next = i;
        }
    }
    return next;
}

static int compare_columns(const void *a, const void *b, void *table)
{
    return ORDER(position_of(table, *(const size_t *)a), position_of(table, *(const size_t *)b));
}

void grid_order_columns(const struct table *table, column_indexes *indexes)
{
    indexes->count = 0;
    for (size_t i = 0; i < table->columns.list.count; i++)
        vec_push(indexes, i);
    if (indexes->count > 0)
        qsort_r(indexes->items, indexes->count, sizeof *indexes->items, compare_columns,
                (void *)table);
}

enum column_choice grid_choice(const struct grid *grid, const struct column *column)
{
    const struct map_entry *entry = map_find(&grid->choices, hash_text(0, column->name));
    return entry ? (enum column_choice)entry->number : CHOICE_AUTOMATIC;
}

void grid_choose(struct grid *grid, const struct column *column, enum column_choice choice)
{
    map_insert(&grid->choices, hash_text(0, column->name), NULL)->number = choice;
}

bool grid_shows_column(const struct grid *grid, size_t column)
{
    VEC_FOREACH (slot, &grid->slots)
        if (slot->column == column)
            return true;
    return false;
}

bool grid_shows_field(const struct grid *grid, const struct table *table, enum field_id id)
{
    VEC_FOREACH (slot, &grid->slots) {
        const struct column *column = &table->columns.list.items[slot->column];
        if (column->kind == COLUMN_FIELD && column->field == id)
            return true;
    }
    return false;
}

struct rect grid_chart_area(const struct grid *grid, int y)
{
    const struct grid_slot *last = &grid->slots.items[grid->slots.count - 1];
    return (struct rect){last->x + last->width + 2, y, grid->chart_width, 1};
}

int grid_text_width(const struct grid *grid)
{
    const struct rect *heading = &grid->request.heading;
    return grid->chart_width ? grid_chart_area(grid, 0).x - 1 - heading->x : heading->width;
}

int grid_column_at(const struct grid *grid, int x, int y)
{
    VEC_FOREACH (slot, &grid->slots)
        if (rect_contains((struct rect){slot->x, grid->request.heading.y, slot->width + 1, 1}, x,
                          y))
            return (int)slot->column;
    return -1;
}

void grid_free(struct grid *grid)
{
    vec_free(&grid->slots);
    map_free(&grid->choices);
    strbuf_free(&grid->text);
}
