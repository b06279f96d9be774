#include "ui/widgets/chart.h"

#include <math.h>

#define LEVELS 8

/* How many of `steps` the fraction fills. Anything above 0 shows. */
static int steps_filled(double fraction, int steps)
{
    if (!(fraction > 0) || steps <= 0)
        return 0;
    return int_max((int)lround(fmin(fraction, 1) * steps), 1);
}

void chart_bar(struct pen pen, double fraction, enum ink ink)
{
    int halves = steps_filled(fraction, 2 * pen.room.width);
    pen_repeat(&pen, ink, U'━', halves / 2);
    pen_repeat(&pen, ink, U'╸', halves % 2);
}

void chart_meter(struct pen pen, double fraction, double kernel_fraction)
{
    int width = pen.room.width;
    int filled = fraction >= 0.005 ? steps_filled(fraction, width) : 0;
    int kernel = int_min((int)lround(fmin(kernel_fraction, 1) * width), filled);
    pen_repeat(&pen, theme_load_ink(fraction), U'■', filled - kernel);
    pen_repeat(&pen, INK_KERNEL, U'■', kernel);
    pen_repeat(&pen, INK_RULE, U'·', width);
}

static void draw_level(struct pen *pen, int level, enum ink ink)
{
    pen_repeat(pen, ink, U'▁' + (uint32_t)int_clamp(level - 1, 0, LEVELS - 1), 1);
}

void chart_level(struct pen *pen, double fraction, enum ink ink)
{
    /* One level short of a full cell, so that lines above each other do not merge. */
    int level = steps_filled(fraction, LEVELS - 1);
    draw_level(pen, level, level > 0 ? ink : INK_RULE);
}

struct series_spread series_spread(const double *values, const double *weights, int count)
{
    struct series_spread spread = {NAN, NAN, NAN};
    double sum = 0;
    double weight_sum = 0;
    for (int i = 0; i < count; i++) {
        if (isnan(values[i]))
            continue;
        double weight = weights ? weights[i] : 1;
        spread.least = fmin(spread.least, values[i]);
        spread.most = fmax(spread.most, values[i]);
        sum += values[i] * weight;
        weight_sum += weight;
    }
    if (weight_sum > 0)
        spread.mean = sum / weight_sum;
    return spread;
}

static void draw_column(struct canvas *canvas, struct rect column, double fraction, enum ink ink)
{
    int level = steps_filled(fraction, column.height * LEVELS);
    if (column.height == 1 || level == 0) {
        struct pen pen = pen_at(canvas, rect_cut_bottom(&column, 1));
        chart_level(&pen, fraction, ink);
        return;
    }
    for (; level > 0; level -= LEVELS) {
        struct pen pen = pen_at(canvas, rect_cut_bottom(&column, 1));
        draw_level(&pen, level, ink);
    }
}

void chart_plot(struct canvas *canvas, struct rect area, const struct series *series)
{
    for (int i = series->count - 1; i >= 0 && !rect_is_empty(area); i--) {
        struct rect column = rect_cut_right(&area, 1);
        if (isnan(series->values[i]))
            continue;
        double fraction = series->ceiling > 0 ? series->values[i] / series->ceiling : 0;
        draw_column(canvas, column, fraction,
                    series->load    ? theme_load_ink(fraction)
                    : series->faint ? INK_DIM
                                    : INK_ACCENT);
    }
}

static void draw_part(struct pen pen, const struct stack_part *part)
{
    if (pen.canvas->colorless) {
        pen_repeat(&pen, part->ink, (uint32_t)part->letter, pen.room.width);
        return;
    }
    /* A label is followed by a blank, so that it never runs into the next. */
    int length = pen_measure(&pen, part->word) + 1;
    if (length <= pen.room.width) {
        pen_repeat(&pen, part->ink, ' ', length < pen.room.width);
        pen_text(&pen, part->ink, part->word);
    } else if (pen.room.width > 1) {
        pen_repeat(&pen, part->ink, (uint32_t)part->letter, 1);
    }
    pen_repeat(&pen, part->ink, ' ', pen.room.width);
}

void chart_stack(struct pen pen, const struct stack_part *parts, size_t count)
{
    double whole = 0;
    for (size_t i = 0; i < count; i++)
        whole += fmax(parts[i].amount, 0);
    /* Rounding the edges, not the widths, makes the parts fill the room exactly. */
    const struct rect room = pen.room;
    double covered = 0;
    for (size_t i = 0; i < count && whole > 0; i++) {
        covered += fmax(parts[i].amount, 0);
        int edge = room.x + (int)lround(covered / whole * room.width);
        draw_part(pen_cut_left(&pen, edge - pen.room.x), &parts[i]);
    }
}
