#include "ui/panes/cpus.h"

#include <math.h>
#include <stdio.h>

#include "ui/panes/cells.h"
#include "ui/panes/tasks.h"
#include "ui/panes/topdown.h"
#include "ui/ui.h"
#include "ui/widgets/chart.h"
#include "ui/widgets/chrome.h"

static int compare_ranks(const void *a, const void *b)
{
    const struct ranked_cpu *first = a;
    const struct ranked_cpu *second = b;
    if (first->rank != second->rank)
        return ORDER(first->rank, second->rank);
    return ORDER(first->index, second->index);
}

static bool put_in_order(struct cpus_pane *pane, const struct table *table)
{
    bool sorted = pane->sorted && table->columns.list.items[table->sort_column].get;
    pane->order.count = 0;
    for (size_t i = 0; i < table->frame->cpus.count; i++) {
        struct value value =
            columns_value(&table->columns, table->sort_column, &table->frame->cpus.items[i].row);
        double rank = table->descending ? -value.number : value.number;
        vec_push(&pane->order, (struct ranked_cpu){i, value_is_known(value) ? rank : INFINITY});
    }
    if (sorted)
        vec_sort(&pane->order, compare_ranks);
    return sorted;
}

static void draw_chart(struct ui *ui, const struct table_row *row, size_t index, struct rect area)
{
    if (ui->cpus->grid.chart == CHART_TOPDOWN) {
        topdown_draw_bar(pen_at(&ui->canvas, area), &ui->tasks.table.columns, &row->row);
        return;
    }
    double loads[TREND_SPARK_LIMIT];
    trend_of_cpu(&ui->trend, index, loads, area.width);
    chart_plot(&ui->canvas, area, &(struct series){loads, area.width, 1, .load = true});
}

static void draw_table(struct ui *ui, struct rect area)
{
    struct cpus_pane *pane = ui->cpus;
    const struct table *table = &ui->tasks.table;
    bool sorted = put_in_order(pane, table);
    grid_fit(&pane->grid, table, ui->tasks.table_stamp,
             (struct grid_request){.heading = rect_cut_top(&area, area.height > 1),
                                   .events_first = true},
             &pane->list.shift);
    cells_draw_heading(&pane->grid, &ui->canvas, table, sorted);
    list_place(&pane->list, pane->order.count, area);
    for (int line = pane->list.top; line < list_end(&pane->list); line++) {
        size_t index = pane->order.items[line].index;
        struct table_row row = table_row_of_cpu(&table->frame->cpus.items[index]);
        int y = list_row_area(&pane->list, line).y;
        cells_draw_row(&pane->grid, &ui->canvas, table, &row, y, (struct row_style){0});
        draw_chart(ui, &row, index, grid_chart_area(&pane->grid, y));
    }
    chrome_selection(&ui->canvas, &pane->list, grid_text_width(&pane->grid), true);
}

static void draw(struct ui *ui, struct rect area)
{
    const struct frame *frame = ui->tasks.table.frame;
    struct pen title = chrome_title(&ui->canvas, &area, true, "CPUs");
    ui->cpus->order.count = 0;
    if (!frame) {
        chrome_empty(&ui->canvas, area, tasks_absence(ui));
    } else if (frame->cpus.count == 0) {
        chrome_empty(&ui->canvas, area,
                     "This source cannot tell CPUs apart. The cpu source can: --source cpu.");
    } else {
        draw_table(ui, area);
        chrome_tag_position(&title, &ui->cpus->list);
    }
    chrome_rule(&title);
}

static void move(struct ui *ui, enum motion motion)
{
    list_move(&ui->cpus->list, motion);
}

static bool click(struct ui *ui, int x, int y)
{
    int before = ui->cpus->list.cursor;
    ui->cpus->sorted |= tasks_sort_by_click(ui, &ui->cpus->grid, x, y);
    return list_click(&ui->cpus->list, x, y) && ui->cpus->list.cursor == before;
}

void cpus_zoom_into(struct ui *ui, int32_t cpu)
{
    struct subset subset = {.by_cpu = true, .cpu = cpu};
    snprintf(subset.label, sizeof subset.label, "cpu%d", cpu);
    ui->tasks.depth = 0;
    task_view_zoom_in(&ui->tasks, &subset);
    ui->page_count = 0;
    ui->focus = PANE_TASKS;
}

void cpus_zoom(struct ui *ui, UNUSED int unused)
{
    const struct cpus_pane *pane = ui->cpus;
    const struct frame *frame = ui->tasks.table.frame;
    if (!frame || (size_t)pane->list.cursor >= pane->order.count)
        return;
    size_t index = pane->order.items[pane->list.cursor].index;
    if (index < frame->cpus.count)
        cpus_zoom_into(ui, frame->cpus.items[index].cpu);
}

static void free_pane(struct ui *ui)
{
    grid_free(&ui->cpus->grid);
    vec_free(&ui->cpus->order);
}

const struct pane cpus_pane = {.draw = draw, .move = move, .click = click, .free = free_pane};
