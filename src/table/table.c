#include "table/table.h"

#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/mem.h"
#include "model/gaps.h"
#include "model/row_sum.h"
#include "table/order.h"
#include "table/tree.h"

static bool is_group(enum group_by group_by)
{
    return group_by != GROUP_BY_PROCESS && group_by != GROUP_BY_THREAD;
}

static bool holds(const char *text, const char *part)
{
    return text && strcasestr(text, part);
}

static bool command_holds(const struct task_info *task, const struct view *view)
{
    return view->filter_commands && !task->ours &&
           (holds(task->command, view->filter) ||
            (task->matched_filter && task->matched_filter == hash_text(0, view->filter)));
}

/* Tasks that are not chosen get a row apart from the others of their key, which is left out. */
static bool is_chosen(const struct task_info *task, const struct view *view)
{
    if (view->zoom.active && table_row_key(task, view->zoom.group_by) != view->zoom.key)
        return false;
    if (!view->filter || !view->filter_commands || !is_group(view->group_by))
        return true;
    const char *label = view->group_by == GROUP_BY_NAME   ? task_process_name(task)
                        : view->group_by == GROUP_BY_USER ? task->user
                                                          : task->cgroup;
    return holds(label, view->filter) || command_holds(task, view);
}

/* Makes a row for each key, and lists its tasks. */
static void gather(struct table *table, const struct view *view)
{
    const struct frame *frame = table->frame;
    uint32_t *row_of_task = mem_zeroed(frame->tasks.count + 1, sizeof *row_of_task);
    struct map row_of_key = {0};
    size_t expected = view->group_by <= GROUP_BY_THREAD ? frame->tasks.count : 0;
    vec_reserve(&table->rows, expected);
    map_reserve(&row_of_key, expected);
    for (size_t i = 0; i < frame->tasks.count; i++) {
        const struct task_info *task = &frame->tasks.items[i].info;
        uint64_t key = table_row_key(task, view->group_by);
        if (!is_chosen(task, view))
            key &= ~TABLE_KEY_CHOSEN;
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

static const char *if_equal(const char *a, const char *b)
{
    return a && b && (a == b || strcmp(a, b) == 0) ? a : NULL;
}

static const char *number_of_user(struct table *table, uint32_t uid)
{
    char number[sizeof "4294967295"];
    if (uid == TASK_UID_UNKNOWN)
        return NULL;
    snprintf(number, sizeof number, "%u", uid);
    return arena_strdup(&table->arena, number);
}

/* A process or thread is labelled as it was last; a group by what all its work had in common. */
static void label(struct table *table, struct table_row *row, bool by_latest)
{
    bool any_latest = false, first = true;
    uint32_t uid = TASK_UID_UNKNOWN;
    for (size_t i = 0; by_latest && !any_latest && i < row->task_count; i++)
        any_latest = !task_of(table, row, i)->info.relabelled;
    for (size_t i = 0; i < row->task_count; i++) {
        const struct task_info *task = &task_of(table, row, i)->info;
        if (any_latest && task->relabelled)
            continue;
        row->user = first ? task->user : if_equal(row->user, task->user);
        row->cgroup = first ? task->cgroup : if_equal(row->cgroup, task->cgroup);
        row->command = first ? task->command : if_equal(row->command, task->command);
        uid = first || uid == task->uid ? task->uid : TASK_UID_UNKNOWN;
        first = false;
    }
    row->user_label = row->user ? row->user : number_of_user(table, uid);
    if (row->task_count > 1 && uid != TASK_UID_UNKNOWN) /* one task's row is borrowed */
        field_values_set(row->row.fields, FIELD_UID, (struct cell){uid, QUALITY_EXACT});
}

/* In a sum, the latest description wins, and a leader's, since it has the name after exec. */
static const struct task_info *representative(const struct table *table,
                                              const struct table_row *row)
{
    const struct task_info *best = &task_of(table, row, 0)->info;
    for (size_t i = 1; i < row->task_count; i++) {
        const struct task_info *task = &task_of(table, row, i)->info;
        if (task->relabelled != best->relabelled ? best->relabelled : task->tid == task->pid)
            best = task;
    }
    return best;
}

static void identify_thread(const struct table *table, struct table_row *row)
{
    const struct task_info *task = representative(table, row);
    row->name = task_name(task);
    row->parent_name = task->pid ? NULL : task_parent_name(task);
    row->pid = task->pid;
    row->tid = task->tid;
    row->ppid = task->ppid;
    row->folded = task->folded;
    row->exited = task->ended_ns || task->folded || task->process_exited;
}

static void identify_process(const struct table *table, struct table_row *row)
{
    const struct task_info *best = representative(table, row);
    row->name = task_process_name(best);
    row->parent_name = best->pid ? NULL : task_parent_name(best);
    row->pid = best->pid;
    row->ppid = best->ppid;
    for (size_t i = 0; i < row->task_count; i++) {
        const struct task_info *task = &task_of(table, row, i)->info;
        row->folded += task->pid ? 0 : task->folded;
        row->thread_count = (uint32_t)u64_max(row->thread_count, task->thread_count);
        row->exited |= task->process_exited || !task->pid;
    }
}

static const char *group_name(struct table *table, const struct task_info *task,
                              enum group_by group_by)
{
    if (group_by == GROUP_BY_NAME)
        return task_process_name(task);
    if (group_by == GROUP_BY_USER && (task->user || task->uid != TASK_UID_UNKNOWN))
        return task->user ? task->user : number_of_user(table, task->uid);
    struct strbuf name = {0};
    if (group_by == GROUP_BY_CGROUP && task->cgroup)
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
    if (is_group(view->group_by))
        return view->filter_commands ||
               (view->group_by == GROUP_BY_CGROUP && holds(row->cgroup, filter));
    const struct task_info *task = representative(table, row);
    return holds(task_process_name(task), filter) || command_holds(task, view);
}

/* Takes its tasks one by one, since rows of threads share their process's memory. */
static void leave_out(struct table *table, struct row_sum *others, const struct table_row *row)
{
    if (!row->active)
        return;
    table->others.member_count++;
    for (size_t i = 0; i < row->task_count; i++)
        row_sum_add(others, &task_of(table, row, i)->row);
}

static bool sorts_by_size(const struct columns *columns, const struct view *view)
{
    int found = view->sort ? columns_find(columns, view->sort, NULL) : -1;
    const struct column *column = found < 0 ? NULL : &columns->list.items[found];
    return column && column->kind == COLUMN_FIELD &&
           field_table[column->field].kind == FIELD_GAUGE &&
           field_table[column->field].owner == OWNER_PROCESS;
}

bool table_lists_idle(const struct view *view)
{
    struct frame *frame = frame_create_with_fields(NULL, 0, FIELDS_ALL);
    struct columns columns;
    columns_build(&columns, frame, &(struct view){.group_by = view->group_by});
    bool wanted = view->show_idle || sorts_by_size(&columns, view);
    columns_free(&columns);
    frame_release(frame);
    return wanted;
}

/* Completes the gathered rows, and keeps those that the view shows. */
static void select_rows(struct table *table, const struct view *view, struct row_sum *others)
{
    struct map seen_processes = {0};
    bool lists_idle = view->show_idle || sorts_by_size(&table->columns, view);
    uint8_t *fates = mem_zeroed(table->rows.count + 1, sizeof *fates);
    VEC_FOREACH (row, &table->rows) {
        row->row = row_of_tasks(table->frame, row->tasks, row->task_count, &table->arena);
        row->active = row_is_active(&row->row, table->frame->event_count);
        label(table, row, !is_group(view->group_by));
        if (view->group_by == GROUP_BY_THREAD)
            identify_thread(table, row);
        else if (view->group_by == GROUP_BY_PROCESS)
            identify_process(table, row);
        else
            identify_group(table, row, view->group_by, &seen_processes);
        if ((row->key & TABLE_KEY_CHOSEN) && (row->active || lists_idle) &&
            passes_filter(table, row, view))
            fates[row - table->rows.items] = FATE_SHOWN;
    }
    if (table->tree)
        tree_link(table, view, fates);
    size_t kept = 0;
    for (size_t i = 0; i < table->rows.count; i++) {
        if (fates[i] == FATE_SHOWN)
            table->rows.items[kept++] = table->rows.items[i];
        else if (fates[i] == FATE_LEFT_OUT)
            leave_out(table, others, &table->rows.items[i]);
    }
    table->rows.count = kept;
    free(fates);
    map_free(&seen_processes);
}

static bool has_estimate(const struct table *table, const struct row *row)
{
    for (size_t i = 0; i < table->frame->event_count; i++)
        if (row->counts[i].quality == QUALITY_ESTIMATED)
            return true;
    FIELD_FOREACH (id, field_values_given(row->fields))
        if (!field_table[id].from_ticks &&
            field_values_get(row->fields, id).quality == QUALITY_ESTIMATED)
            return true;
    return false;
}

/* Empties the cells of rows whose tasks mostly have no value: see model/gaps.h. */
static void settle_gaps(struct table *table)
{
    VEC_FOREACH (row, &table->rows) {
        if (row->task_count < 2 || !has_estimate(table, &row->row))
            continue;
        struct gaps gaps = {0};
        for (size_t i = 0; i < row->task_count; i++)
            gaps_add(&gaps, 0, table->frame, &task_of(table, row, i)->row);
        gaps_settle(&gaps, 0, table->frame, &row->row, NULL);
        gaps_free(&gaps);
    }
}

/* What such a cell held is unattributed, so that the rows still add up. */
static void move_to_unattributed(struct table *table)
{
    size_t events = table->frame->event_count;
    struct row *rest = &table->unattributed.row;
    rest->counts = arena_copy(&table->arena, rest->counts, events * sizeof *rest->counts);
    VEC_FOREACH (row, &table->rows) {
        for (size_t event = 0; row->task_count > 1 && event < events; event++) {
            for (size_t i = 0;
                 !quality_has_value(row->row.counts[event].quality) && i < row->task_count; i++) {
                struct cell count = task_of(table, row, i)->row.counts[event];
                if (count.value && quality_has_value(table->frame->total.counts[event].quality))
                    rest->counts[event] = cell_add(rest->counts[event],
                                                   (struct cell){count.value, QUALITY_ESTIMATED});
            }
        }
    }
    table->unattributed.active = row_is_active(rest, events);
}

static void choose_order(struct table *table, const struct view *view)
{
    int column = view->sort ? columns_find(&table->columns, view->sort, NULL) : -1;
    table->sort_column = column < 0 ? COLUMN_CPU : (size_t)column;
    table->descending =
        (table->columns.list.items[table->sort_column].get != NULL) != view->reverse;
}

static void sort_flat(struct table *table, const struct view *view)
{
    choose_order(table, view);
    order_sort(table);
}

void table_rank(struct table *table, const struct view *view, uint32_t *order)
{
    choose_order(table, view);
    order_find(table, order);
}

void table_sort(struct table *table, const struct view *view)
{
    sort_flat(table, view);
    if (table->tree)
        tree_arrange(table);
}

void table_build(struct table *table, const struct frame *frame, const struct view *view)
{
    size_t events = frame->event_count;
    *table = (struct table){
        .frame = frame,
        .tree = view->tree && !is_group(view->group_by),
        .idle = table_row_of_sum(ROW_IDLE, &frame->idle, events),
        .unattributed = table_row_of_sum(ROW_UNATTRIBUTED, &frame->unattributed, events),
        .total = table_row_of_sum(ROW_TOTAL, &frame->total, events),
        .others = table_row_of_sum(ROW_OTHERS, &(struct row){.counts = NULL}, 0),
    };
    struct row_sum others = {.frame = frame, .arena = &table->arena};
    columns_build(&table->columns, frame, view);
    gather(table, view);
    select_rows(table, view, &others);
    settle_gaps(table);
    order_rank_ties(table);
    sort_flat(table, view);
    /* Before the tree is arranged, so that it keeps the top rows and not the first branch. */
    if (view->top && table->rows.count > view->top) {
        for (size_t i = view->top; i < table->rows.count; i++)
            leave_out(table, &others, &table->rows.items[i]);
        table->rows.count = view->top;
        order_rank_ties(table);
    }
    if (table->tree)
        tree_arrange(table);
    move_to_unattributed(table);
    table->others.row = row_sum_finish(&others);
    table->others.active = table->others.member_count > 0;
}

void table_free(struct table *table)
{
    columns_free(&table->columns);
    vec_free(&table->rows);
    arena_free(&table->arena);
}
