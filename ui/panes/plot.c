#include "ui/panes/plot.h"

#include <math.h>

#include "ui/ui.h"
#include "ui/widgets/chart.h"
#include "ui/widgets/chrome.h"

#define AXIS_WIDTH 7
#define FIGURE_WIDTH 7
#define LEGEND_TITLE_WIDTH 14
#define LEGEND_WIDTH (LEGEND_TITLE_WIDTH + 3 * FIGURE_WIDTH + 2)

struct plot {
    int count;
    double values[TREND_LIMIT];
    double elapsed_ns[TREND_LIMIT];
    struct columns columns; /* as rates, even while the tasks show totals */
};

static struct series_spread read_column(struct ui *ui, struct plot *plot, size_t column)
{
    trend_of_sum(&ui->trend, column, plot->values, plot->count);
    return series_spread(plot->values, plot->elapsed_ns, plot->count);
}

static struct units_text figure(const struct ui *ui, const struct plot *plot, size_t column,
                                double number)
{
    struct value value = {.quality = QUALITY_NOT_COUNTED};
    if (!isnan(number))
        value = (struct value){number, trend_quality(&ui->trend, column, plot->count), NULL};
    return column_format_value(&plot->columns.list.items[column], value, ui->canvas.ascii);
}

static void draw_legend(struct ui *ui, struct plot *plot, size_t charted, struct rect area)
{
    rect_cut_left(&area, 2);
    struct pen pen = pen_next_line(&ui->canvas, &area);
    pen_right(&pen, CHROME_HEADING, "%*s%*s%*s", FIGURE_WIDTH, "MIN", FIGURE_WIDTH, "MEAN",
              FIGURE_WIDTH, "MAX");
    for (size_t i = COLUMN_CPU; i < plot->columns.list.count && area.height > 0; i++) {
        const struct column *column = &plot->columns.list.items[i];
        if (i != charted && (column->secondary || column->kind > COLUMN_METRIC))
            continue;
        struct series_spread spread = read_column(ui, plot, i);
        const double numbers[] = {spread.most, spread.mean, spread.least};
        pen = pen_next_line(&ui->canvas, &area);
        for (size_t j = 0; j < ARRAY_COUNT(numbers); j++) {
            struct pen cell = pen_cut_right(&pen, FIGURE_WIDTH);
            pen_right(&cell, numbers[j] > 0 ? INK_TEXT : INK_DIM, "%s",
                      figure(ui, plot, i, numbers[j]).text);
        }
        pen_text(&pen, i == charted ? INK_ACCENT | STYLE_BOLD : INK_DIM,
                 plot->columns.list.items[i].title);
    }
}

static void draw_axis(struct ui *ui, struct rect area, const char *top)
{
    for (int line = 0, last = area.height - 1; line <= last; line++) {
        struct pen pen = pen_next_line(&ui->canvas, &area);
        pen_right(&pen, INK_RULE, line == 0 || line == last ? "┤" : "│");
        pen_right(&pen, INK_DIM, "%s", line == 0 ? top : line == last ? "0" : "");
    }
}

static void draw_chart(struct ui *ui, struct plot *plot, struct pen *title, struct rect area)
{
    size_t column = task_view_charted_column(&ui->tasks);
    struct rect legend = rect_cut_right(&area, area.width >= 2 * LEGEND_WIDTH ? LEGEND_WIDTH : 0);
    struct rect axis = rect_cut_left(&area, AXIS_WIDTH);
    plot->count = int_min(area.width, TREND_LIMIT);
    trend_of_elapsed_ns(&ui->trend, plot->elapsed_ns, plot->count);
    draw_legend(ui, plot, column, legend);

    struct series_spread spread = read_column(ui, plot, column);
    struct series series = {plot->values, plot->count, .ceiling = fmax(spread.most, 0)};
    chart_plot(&ui->canvas, area, &series);
    draw_axis(ui, axis, figure(ui, plot, column, series.ceiling).text);

    double span_ns = 0;
    for (int i = 0; i < plot->count; i++)
        span_ns += plot->elapsed_ns[i];
    chrome_tag(title, INK_ACCENT, "%s", plot->columns.list.items[column].title);
    if (legend.width == 0)
        chrome_tag(
            title, INK_TEXT, "min %s mean %s max %s", figure(ui, plot, column, spread.least).text,
            figure(ui, plot, column, spread.mean).text, figure(ui, plot, column, spread.most).text);
    chrome_tag_right(title, INK_DIM, "last %s",
                     units_duration((uint64_t)fmin(span_ns, 0x1p63), ui->canvas.ascii).text);
}

void plot_draw(struct ui *ui, struct rect area)
{
    const struct task_view *tasks = &ui->tasks;
    struct strbuf path = {0};
    for (int i = 1; i <= tasks->depth; i++) {
        const char *label = tasks->levels[i].subset.label;
        strbuf_printf(&path, "%s%s", i > 1 ? " › " : "", *label ? label : "total");
    }
    struct pen title = chrome_title(&ui->canvas, &area, false, strbuf_text(&path));
    strbuf_free(&path);
    if (tasks->table.frame) {
        struct plot plot;
        struct view view = task_view_view(tasks, ui->state);
        view.totals = false;
        columns_build(&plot.columns, tasks->table.frame, &view);
        draw_chart(ui, &plot, &title, area);
        columns_free(&plot.columns);
    }
    chrome_rule(&title);
}
