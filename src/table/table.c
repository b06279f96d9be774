#include "table/table.h"

#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/mem.h"

/* Keys are odd, so clearing this bit parts the tasks outside the zoom from their row's others. */
#define KEY_INSIDE_ZOOM UINT64_C(1)

/* Makes a row for each key, and lists its tasks. */
static void gather(struct table *table, const struct view *view)
{
    const struct frame *frame = table->frame;
    uint32_t *row_of_task = mem_zeroed(frame->tasks.count + 1, sizeof *row_of_task);
    struct map row_of_key = {0};
    for (size_t i = 0; i < frame->tasks.count; i++) {
        const struct task_info *task = &frame->tasks.items[i].info;
        uint64_t key = table_row_key(task, view->group_by);
        if (view->zoom.active && table_row_key(task, view->zoom.group_by) != view->zoom.key)
            key &= ~KEY_INSIDE_ZOOM;
        bool added;
        struct map_entry *entry = map_insert(&row_of_key, key, &added);
        if (added) {
            entry->number = table->rows.count;
            vec_push(&table->rows, (struct table_row){.kind = ROW_TASKS, .key = key});
        }
        row_of_task[i] = (uint32_t)entry->number;
        table->rows.items[entry->number].task_count++;
    }

    uint32_t *indexes = arena_alloc(&table->arena, frame->tasks.count * sizeof *indexes);
    size_t end = 0;
    VEC_FOREACH (row, &table->rows) {
        end += row->task_count;
        row->tasks = indexes + end;
    }
    for (size_t i = frame->tasks.count; i-- > 0;) {
        struct table_row *row = &table->rows.items[row_of_task[i]];
        indexes[--row->tasks - indexes] = (uint32_t)i;
    }
    map_free(&row_of_key);
    free(row_of_task);
}

static const struct task_row *task_of(const struct table *table, const struct table_row *row,
                                      size_t nth)
{
    return &table->frame->tasks.items[row->tasks[nth]];
}

/* A sum starts as its first term: from an exact 0, a term without a value would give a false 0. */
static void own_counts(struct table *table, struct row *row)
{
    row->counts =
        arena_copy(&table->arena, row->counts, table->frame->event_count * sizeof *row->counts);
}

static const char *if_equal(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0 ? a : NULL;
}

static void add_up(struct table *table, struct table_row *row)
{
    const struct task_row *first = task_of(table, row, 0);
    row->row = first->row;
    row->user = first->info.user;
    row->cgroup = first->info.cgroup;
    if (row->task_count > 1)
        own_counts(table, &row->row);
    for (size_t i = 1; i < row->task_count; i++) {
        const struct task_row *task = task_of(table, row, i);
        row_add(&row->row, &task->row, table->frame->event_count);
        row->user = if_equal(row->user, task->info.user);
        row->cgroup = if_equal(row->cgroup, task->info.cgroup);
    }
    row->active = row_is_active(&row->row, table->frame->event_count);
}

static void identify_thread(const struct table *table, struct table_row *row)
{
    const struct task_info *task = &task_of(table, row, 0)->info;
    row->name = task->name;
    row->parent_name = task->pid ? NULL : task->parent_name;
    row->pid = task->pid;
    row->tid = task->tid;
    row->ppid = task->ppid;
    row->folded = task->folded;
    row->exited = task->ended_ns || task->folded || task->process_exited;
}

static void identify_process(const struct table *table, struct table_row *row)
{
    for (size_t i = 0; i < row->task_count; i++) {
        const struct task_info *task = &task_of(table, row, i)->info;
        if (i == 0 || task->tid == task->pid) { /* in a sum, the leader has the name after exec */
            row->name = task->process_name;
            row->parent_name = task->pid ? NULL : task->parent_name;
            row->pid = task->pid;
            row->ppid = task->ppid;
        }
        row->folded += task->pid ? 0 : task->folded;
        row->thread_count = (uint32_t)u64_max(row->thread_count, task->thread_count);
        row->exited |= task->process_exited || !task->pid;
    }
}

static const char *group_name(struct table *table, const struct task_info *task,
                              enum group_by group_by)
{
    if (group_by == GROUP_BY_NAME)
        return task->process_name;
    if (group_by == GROUP_BY_USER && task->user)
        return task->user;
    struct strbuf name = {0};
    if (group_by == GROUP_BY_USER && task->uid != TASK_UID_UNKNOWN)
        strbuf_printf(&name, "%u", task->uid);
    else if (group_by == GROUP_BY_CGROUP && task->cgroup)
        table_row_shorten_cgroup(&name, task->cgroup);
    else
        strbuf_puts(&name, "[unknown]");
    const char *copy = arena_strdup(&table->arena, strbuf_text(&name));
    strbuf_free(&name);
    return copy;
}

static void identify_group(struct table *table, struct table_row *row, enum group_by group_by,
                           struct map *seen_processes)
{
    row->name = group_name(table, &task_of(table, row, 0)->info, group_by);
    row->ppid = -1;
    row->exited = true;
    for (size_t i = 0; i < row->task_count; i++) {
        const struct task_info *task = &task_of(table, row, i)->info;
        bool added;
        map_insert(seen_processes, hash_mix(row->key, task->process_id), &added);
        row->member_count += task->pid ? added : task->folded;
        row->exited &= task->process_exited || !task->pid;
    }
}

static bool is_number(const char *text, int32_t number)
{
    char digits[16];
    return number > 0 && *text >= '1' && *text <= '9' &&
           snprintf(digits, sizeof digits, "%d", number) > 0 && strcmp(digits, text) == 0;
}

static bool passes_filter(const struct table *table, const struct table_row *row,
                          const struct view *view)
{
    const char *filter = view->filter;
    if (!filter || strcasestr(row->name, filter) || is_number(filter, row->pid) ||
        is_number(filter, row->tid))
        return true;
    if (view->group_by == GROUP_BY_THREAD)
        return strcasestr(task_of(table, row, 0)->info.process_name, filter) != NULL;
    return view->group_by == GROUP_BY_CGROUP && row->cgroup && strcasestr(row->cgroup, filter);
}

static void leave_out(struct table *table, const struct table_row *row)
{
    struct table_row *others = &table->others;
    if (!row->active)
        return;
    if (others->member_count++ == 0) {
        others->row = row->row;
        others->active = true;
        own_counts(table, &others->row);
    } else {
        row_add(&others->row, &row->row, table->frame->event_count);
    }
}

/* Completes the gathered rows, and keeps those that the view shows. */
static void select_rows(struct table *table, const struct view *view)
{
    struct map seen_processes = {0};
    size_t kept = 0;
    VEC_FOREACH (row, &table->rows) {
        add_up(table, row);
        if (view->group_by == GROUP_BY_THREAD)
            identify_thread(table, row);
        else if (view->group_by == GROUP_BY_PROCESS)
            identify_process(table, row);
        else
            identify_group(table, row, view->group_by, &seen_processes);
        if ((row->key & KEY_INSIDE_ZOOM) && (row->active || view->show_idle) &&
            passes_filter(table, row, view))
            table->rows.items[kept++] = *row;
        else
            leave_out(table, row);
    }
    table->rows.count = kept;
    map_free(&seen_processes);
}

/* What a row is sorted by, worked out once. */
struct rank {
    const struct table_row *row;
    const char *text;
    double number;
    bool known;
    bool descending;
};

static int break_tie(const struct table_row *a, const struct table_row *b)
{
    int order = ORDER(b->row.cpu_ns.value, a->row.cpu_ns.value);
    order = order ? order : strcmp(a->name, b->name);
    order = order ? order : ORDER(a->pid, b->pid);
    order = order ? order : ORDER(a->tid, b->tid);
    return order ? order : ORDER(a->key, b->key);
}

static int compare_ranks(const void *left, const void *right)
{
    const struct rank *a = left, *b = right;
    if (a->known != b->known) /* empty cells go last in either direction */
        return a->known ? -1 : 1;
    int order = a->text && b->text ? strcasecmp(a->text, b->text) : ORDER(a->number, b->number);
    if (order)
        return (order < 0) != a->descending ? -1 : 1;
    return break_tie(a->row, b->row);
}

static struct rank rank_row(const struct table *table, const struct table_row *row)
{
    struct rank rank = {.row = row, .descending = table->descending, .known = true};
    enum column_kind kind = table->columns.list.items[table->sort_column].kind;
    if (kind == COLUMN_ID) {
        rank.number = row->tid ? row->tid : row->pid ? (double)row->pid : row->member_count;
        rank.known = rank.number > 0;
    } else if (kind == COLUMN_NAME || kind == COLUMN_USER) {
        rank.text = kind == COLUMN_NAME ? row->name : row->user;
        rank.known = rank.text != NULL;
    } else {
        struct value value = columns_value(&table->columns, table->sort_column, &row->row);
        rank.number = value.number;
        rank.known = value_is_known(value);
    }
    return rank;
}

static void sort_rows(struct table *table, const struct view *view)
{
    int column = view->sort ? columns_find(&table->columns, view->sort, NULL) : -1;
    table->sort_column = column < 0 ? COLUMN_CPU : (size_t)column;
    table->descending =
        (table->columns.list.items[table->sort_column].get != NULL) != view->reverse;

    VEC(struct rank) ranks = {0};
    vec_reserve(&ranks, table->rows.count);
    VEC_FOREACH (row, &table->rows)
        vec_push(&ranks, rank_row(table, row));
    vec_sort(&ranks, compare_ranks);

    struct table_row *unsorted = table->rows.items;
    size_t shown = view->top ? u64_min(view->top, ranks.count) : ranks.count;
    memset(&table->rows, 0, sizeof table->rows);
    vec_reserve(&table->rows, shown);
    VEC_FOREACH (rank, &ranks) {
        if (table->rows.count < shown)
            vec_push(&table->rows, *rank->row);
        else
            leave_out(table, rank->row);
    }
    free(unsorted);
    vec_free(&ranks);
}

void table_build(struct table *table, const struct frame *frame, const struct view *view)
{
    size_t events = frame->event_count;
    *table = (struct table){
        .frame = frame,
        .idle = table_row_of_sum(ROW_IDLE, &frame->idle, events),
        .unattributed = table_row_of_sum(ROW_UNATTRIBUTED, &frame->unattributed, events),
        .total = table_row_of_sum(ROW_TOTAL, &frame->total, events),
    };
    struct row nothing = {.counts = arena_alloc(&table->arena, events * sizeof(struct cell))};
    table->others = table_row_of_sum(ROW_OTHERS, &nothing, events);
    columns_build(&table->columns, frame, view);
    gather(table, view);
    select_rows(table, view);
    sort_rows(table, view);
}

void table_free(struct table *table)
{
    columns_free(&table->columns);
    vec_free(&table->rows);
    arena_free(&table->arena);
}
