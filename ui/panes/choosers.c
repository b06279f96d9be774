#include "ui/panes/choosers.h"

#include <stdio.h>

#include "ui/panes/tasks.h"
#include "ui/ui.h"
#include "ui/widgets/chrome.h"

#define TITLE_WIDTH 16
#define CHOICE_WIDTH 8
#define USER_WIDTH 20

/* The name always shows, and `l` puts the command line in its place. */
static bool is_listed(const struct ui *ui, const struct column *column)
{
    return column->kind != COLUMN_COMMAND &&
           (column->kind != COLUMN_NAME || ui_active_pane(ui) == PANE_SORT);
}

/* Overwrites `indexes` with the listed columns, in the order that they have on screen. */
static void list_columns(const struct ui *ui, column_indexes *indexes)
{
    const struct table *table = &ui->tasks.table;
    size_t kept = 0;
    grid_order_columns(table, indexes);
    VEC_FOREACH (index, indexes)
        if (is_listed(ui, &table->columns.list.items[*index]))
            indexes->items[kept++] = *index;
    indexes->count = kept;
}

/* False if there is none under the cursor. */
static bool selected_column(const struct ui *ui, size_t *column)
{
    column_indexes indexes = {0};
    list_columns(ui, &indexes);
    bool found = (size_t)ui->chooser->list.cursor < indexes.count;
    *column = found ? indexes.items[ui->chooser->list.cursor] : 0;
    vec_free(&indexes);
    return found;
}

static void draw_column(struct ui *ui, struct pen pen, size_t index, bool sorting)
{
    static const char *const words[] = {
        [CHOICE_AUTOMATIC] = "", [CHOICE_ALWAYS] = "always", [CHOICE_NEVER] = "never"};
    const struct table *table = &ui->tasks.table;
    const struct column *column = &table->columns.list.items[index];
    if (sorting)
        pen_text(&pen, INK_ACCENT,
                 index != table->sort_column ? "  "
                 : table->descending         ? "▼ "
                                             : "▲ ");
    else
        pen_text(&pen, INK_ACCENT, grid_shows_column(ui->task_grid, index) ? "[x] " : "[ ] ");
    struct pen title =
        pen_cut_left(&pen, int_max(TITLE_WIDTH, pen_measure(&pen, column->title) + 1));
    pen_text(&title, INK_TEXT, column->title);
    struct pen choice = pen_cut_left(&pen, sorting ? 0 : CHOICE_WIDTH);
    pen_text(&choice, INK_ACCENT, words[grid_choice(ui->task_grid, column)]);
    pen_text(&pen, INK_DIM, column->help);
}

static void draw_columns(struct ui *ui, struct rect area)
{
    bool sorting = ui_active_pane(ui) == PANE_SORT;
    struct list *list = &ui->chooser->list;
    struct pen title = chrome_title(&ui->canvas, &area, true, sorting ? "sort by" : "columns");
    column_indexes indexes = {0};
    list_columns(ui, &indexes);
    tasks_fit_columns(ui);
    list_place(list, indexes.count, area);
    if (!sorting)
        chrome_tag(&title, INK_DIM, "those that you leave alone show as they fit");
    chrome_tag_position(&title, list);
    chrome_rule(&title);
    for (int row = list->top; row < list_end(list); row++)
        draw_column(ui, chrome_row(&ui->canvas, list, row), indexes.items[row], sorting);
    chrome_selection(&ui->canvas, list, area.width, true);
    vec_free(&indexes);
}

void chooser_toggle_column(struct ui *ui, UNUSED int unused)
{
    const struct table *table = &ui->tasks.table;
    size_t index;
    if (!selected_column(ui, &index))
        return;
    const struct column *column = &table->columns.list.items[index];
    if (index == table->sort_column) {
        ui_say(ui, INK_TEXT, "the sort column always shows; F6 chooses another");
        return;
    }
    tasks_fit_columns(ui);
    bool hide = grid_shows_column(ui->task_grid, index) ||
                grid_choice(ui->task_grid, column) == CHOICE_ALWAYS;
    grid_choose(ui->task_grid, column, hide ? CHOICE_NEVER : CHOICE_ALWAYS);
    task_view_level(&ui->tasks)->list.shift = 0;
    tasks_fit_columns(ui);
    if (!hide && !grid_shows_column(ui->task_grid, index))
        ui_say(ui, INK_TEXT, "the chosen columns are wider than the screen; → scrolls to the rest");
}

void chooser_reset_columns(struct ui *ui, UNUSED int unused)
{
    map_clear(&ui->task_grid->choices);
}

void chooser_sort(struct ui *ui, UNUSED int unused)
{
    const struct table *table = &ui->tasks.table;
    size_t index;
    if (selected_column(ui, &index) && index != table->sort_column)
        task_view_set_sort(&ui->tasks, table->columns.list.items[index].name);
    ui->page_count--;
}

/* By name. Line 0 of the list is for all users, so the row of line N is N - 1. */
static void list_users(struct ui *ui, struct table *users)
{
    struct chooser *chooser = ui->chooser;
    const struct frame *frame = ui_frame(ui);
    *users = (struct table){0};
    if (frame)
        table_build(users, frame,
                    &(struct view){.group_by = GROUP_BY_USER, .sort = "name", .show_idle = true});
    chooser->list.count = (int)users->rows.count + 1;
    chooser->list.cursor = 0;
    VEC_FOREACH (row, &users->rows)
        if (row->key == chooser->user_key)
            chooser->list.cursor = (int)(row - users->rows.items) + 1;
}

static void draw_users(struct ui *ui, struct rect area)
{
    struct list *list = &ui->chooser->list;
    struct pen title = chrome_title(&ui->canvas, &area, true, "tasks of");
    struct table users;
    list_users(ui, &users);
    list_place(list, (size_t)list->count, area);
    chrome_tag_position(&title, list);
    chrome_rule(&title);
    for (int line = list->top; line < list_end(list); line++) {
        const struct table_row *row = line > 0 ? &users.rows.items[line - 1] : NULL;
        struct pen pen = chrome_row(&ui->canvas, list, line);
        struct pen name = pen_cut_left(&pen, USER_WIDTH);
        pen_text(&name, INK_TEXT, row ? row->name : "all users");
        struct value cpu = row ? value_percent(users.frame, row->row.cpu_ns) : value_none("");
        if (value_is_known(cpu))
            pen_whole(&pen, INK_DIM, "%7s%% of a CPU",
                      value_marked(cpu, units_grouped(cpu.number, 1)).text);
    }
    chrome_selection(&ui->canvas, list, area.width, true);
    table_free(&users);
}

static void follow_user(struct chooser *chooser, const struct table *users)
{
    size_t line = (size_t)chooser->list.cursor;
    chooser->user_key = line > 0 && line <= users->rows.count ? users->rows.items[line - 1].key : 0;
}

static void move_among_users(struct ui *ui, enum motion motion)
{
    struct table users;
    list_users(ui, &users);
    list_move(&ui->chooser->list, motion);
    follow_user(ui->chooser, &users);
    table_free(&users);
}

static bool click_user(struct ui *ui, int x, int y)
{
    struct table users;
    uint64_t before = ui->chooser->user_key;
    list_users(ui, &users);
    bool hit = list_click(&ui->chooser->list, x, y);
    follow_user(ui->chooser, &users);
    table_free(&users);
    return hit && ui->chooser->user_key == before;
}

void chooser_pick_user(struct ui *ui, UNUSED int unused)
{
    struct table users;
    struct subset subset = {0};
    list_users(ui, &users);
    if (ui->chooser->list.cursor > 0) {
        const struct table_row *row = &users.rows.items[ui->chooser->list.cursor - 1];
        subset.tasks = (struct view_zoom){true, GROUP_BY_USER, row->key};
        snprintf(subset.label, sizeof subset.label, "%s", row->name);
    }
    table_free(&users);
    task_view_restrict(&ui->tasks, &subset);
    ui->page_count = 0;
    ui->focus = PANE_TASKS;
}

void chooser_open(struct ui *ui, int page)
{
    enum pane_id active = ui_active_pane(ui);
    /* They share their state, so one takes the place of another. */
    if (active == PANE_COLUMNS || active == PANE_SORT || active == PANE_USERS)
        ui->page_count--;
    if (active == (enum pane_id)page)
        return;
    if (!ui->tasks.table.frame) {
        ui_say(ui, INK_TEXT, "%s", tasks_absence(ui));
        return;
    }
    ui_open_page(ui, (enum pane_id)page);
    *ui->chooser = (struct chooser){.user_key = ui->tasks.levels[0].subset.tasks.key};
    column_indexes indexes = {0};
    list_columns(ui, &indexes);
    ui->chooser->list.count = (int)indexes.count;
    for (size_t i = 0; page == PANE_SORT && i < indexes.count; i++)
        if (indexes.items[i] == ui->tasks.table.sort_column)
            ui->chooser->list.cursor = (int)i;
    vec_free(&indexes);
}

static void move(struct ui *ui, enum motion motion)
{
    list_move(&ui->chooser->list, motion);
}

static bool click(struct ui *ui, int x, int y)
{
    int before = ui->chooser->list.cursor;
    return list_click(&ui->chooser->list, x, y) && ui->chooser->list.cursor == before;
}

const struct pane columns_pane = {.draw = draw_columns, .move = move, .click = click};
const struct pane sort_pane = {.draw = draw_columns, .move = move, .click = click};
const struct pane users_pane = {.draw = draw_users, .move = move_among_users, .click = click_user};
