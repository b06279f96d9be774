#include "output/text_comparison.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "output/sheet.h"
#include "profile/name.h"

enum {
    TASK_LIMIT = 10,
    FUNCTION_LIMIT = 6, /* each way */
    FUNCTION_WIDTH = 80,
};

struct page {
    struct strbuf *out;
    bool ascii, plain;
    struct sheet sheet;
    struct strbuf cell;
};

/* How the numbers of one line are written, so that they can be read against each other. */
struct notation {
    double divisor;
    const char *unit;
    bool whole;
};

static void add_title(struct page *page, enum text_align align, const char *title)
{
    sheet_add_column(&page->sheet, align, 0);
    sheet_add(&page->sheet, title);
}

static void end_cell(struct page *page)
{
    sheet_add(&page->sheet, strbuf_text(&page->cell));
    strbuf_clear(&page->cell);
}

static void end_sheet(struct page *page)
{
    sheet_finish(&page->sheet, page->out);
    page->sheet = (struct sheet){.ascii = page->ascii};
}

static struct notation notation_of(const char *unit, bool whole, bool per_second, double size,
                                   bool ascii)
{
    if (!unit || strcmp(unit, "ns") != 0)
        return (struct notation){1, unit, whole && !per_second};
    return per_second    ? (struct notation){1e7, "%", false}
           : size >= 1e9 ? (struct notation){1e9, "s", false}
           : size >= 1e6 ? (struct notation){1e6, "ms", false}
                         : (struct notation){1e3, ascii ? "us" : "µs", false};
}

static void put_number(struct page *page, struct value value, struct notation notation,
                       bool with_sign)
{
    double number = value.number / notation.divisor, size = fabs(number);
    int decimals = size == 0 || size >= 1e4 || (notation.whole && size == floor(size)) ? 0
                   : size >= 100                                                       ? 1
                   : size >= 10 || notation.whole                                      ? 2
                                                                                       : 3;
    if (!value_is_known(value)) {
        strbuf_putc(&page->cell, '-');
        return;
    }
    strbuf_printf(&page->cell, "%s%s", value_mark(value.quality),
                  with_sign && number > 0 ? "+" : "");
    struct units_text digits =
        size > 0 && size < 0.01 ? units_compact(number) : units_grouped(number, decimals);
    for (const char *at = digits.text; *at; at++)
        if (*at != ',' || !page->plain)
            strbuf_putc(&page->cell, *at);
    if (notation.unit)
        strbuf_printf(&page->cell, "%s%s", *notation.unit == '%' ? "" : " ", notation.unit);
}

static void add_number(struct page *page, struct value value, struct notation notation)
{
    put_number(page, value, notation, false);
    end_cell(page);
}

static struct value like(struct value value, double number)
{
    return isnan(number) ? value_none("") : (struct value){number, value.quality, value.why};
}

static void add_name(struct page *page, const struct quantity *quantity, bool per_second)
{
    strbuf_puts(&page->cell, quantity->kind == QUANTITY_ELAPSED ? "elapsed"
                             : quantity->kind == QUANTITY_CPU   ? "CPU time"
                                                                : quantity->key);
    if (per_second && (!quantity->unit || strcmp(quantity->unit, "ns") != 0))
        strbuf_puts(&page->cell, "/s");
    end_cell(page);
}

static void add_run_figures(struct page *page, const struct quantity *quantity,
                            const struct run_figures *figures, size_t run_count)
{
    const struct description *description = &figures->description;
    struct notation notation =
        notation_of(quantity->unit, quantity->counted, false, description->mean, page->ascii);
    add_name(page, quantity, false);
    add_number(page, figures->mean, notation);
    add_number(page, like(figures->mean, description->stddev), notation);
    if (figures->count > 1 && description->mean != 0)
        strbuf_printf(&page->cell, "%s%.1f%%", page->ascii ? "+-" : "±",
                      100 * description->stddev / fabs(description->mean));
    end_cell(page);
    add_number(page, like(figures->mean, description->min), notation);
    add_number(page, like(figures->mean, description->median), notation);
    add_number(page, like(figures->mean, description->max), notation);
    if (figures->mean.quality != QUALITY_EXACT)
        strbuf_puts(&page->cell, quality_word(figures->mean.quality));
    if (figures->count < run_count)
        strbuf_printf(&page->cell, "%sin %zu of the runs", page->cell.length ? ", " : "",
                      figures->count);
    end_cell(page);
}

void text_runs_write(struct strbuf *out, const struct runs *runs, bool ascii, bool plain)
{
    if (!runs || !runs->count)
        return;
    struct page page = {.out = out, .ascii = ascii, .plain = plain, .sheet.ascii = ascii};
    strbuf_printf(out, "\nFor each run, from %zu run%s\n", runs->count,
                  runs->count == 1 ? "" : "s");
    static const char *const titles[] = {"MEAN", "STDDEV", "", "MIN", "MEDIAN", "MAX"};
    add_title(&page, TEXT_LEFT, "");
    for (size_t i = 0; i < ARRAY_COUNT(titles); i++)
        add_title(&page, TEXT_RIGHT, titles[i]);
    add_title(&page, TEXT_LEFT, "");
    for (size_t i = 0; i < runs->quantities.count; i++)
        if (runs->figures.items[i].count)
            add_run_figures(&page, &runs->quantities.items[i], &runs->figures.items[i],
                            runs->count);
    end_sheet(&page);
    strbuf_free(&page.cell);
}

/* A change that is there never reads as 0. */
static void put_percent(struct page *page, double change)
{
    double size = fabs(100 * change);
    int decimals = size >= 1000 ? 0 : size >= 0.1 ? 1 : size >= 0.01 ? 2 : 3;
    if (change == 0)
        strbuf_puts(&page->cell, "0%");
    else
        strbuf_printf(&page->cell, "%+.*f%%", decimals, 100 * change);
}

static void add_interval(struct page *page, const struct change *change)
{
    if (isnan(change->low)) {
        strbuf_putc(&page->cell, '-');
    } else if (isnan(change->high) && change->low == -1) {
        strbuf_puts(&page->cell, "unbounded");
    } else if (isnan(change->high)) {
        strbuf_puts(&page->cell, "above ");
        put_percent(page, change->low);
    } else {
        put_percent(page, change->low);
        strbuf_puts(&page->cell, " to ");
        put_percent(page, change->high);
    }
    end_cell(page);
}

static void add_compared(struct page *page, const struct compared *compared)
{
    const struct quantity *quantity = compared->quantity;
    const struct change *change = &compared->change;
    struct notation notation =
        notation_of(quantity->unit, quantity->counted, compared->per_second,
                    fmax(compared->before.number, compared->after.number), page->ascii);
    add_name(page, quantity, compared->per_second);
    add_number(page, compared->before, notation);
    add_number(page, compared->after, notation);
    if (isnan(change->change)) {
        strbuf_putc(&page->cell, '-');
    } else {
        strbuf_puts(&page->cell,
                    value_mark(quality_worse(compared->before.quality, compared->after.quality)));
        put_percent(page, change->change);
    }
    end_cell(page);
    add_interval(page, change);
    if (change->direction != DIRECTION_NO_EVIDENCE)
        strbuf_puts(&page->cell, direction_word(change->direction));
    else if (change->has_spread)
        strbuf_puts(&page->cell, "no evidence of a change");
    else
        strbuf_printf(&page->cell, "no verdict: %s", compared->why);
    end_cell(page);
}

static void write_values(struct page *page, const struct comparison *comparison)
{
    static const char *const titles[] = {"BEFORE", "AFTER", "CHANGE", "95% INTERVAL"};
    add_title(page, TEXT_LEFT, "");
    for (size_t i = 0; i < ARRAY_COUNT(titles); i++)
        add_title(page, TEXT_RIGHT, titles[i]);
    add_title(page, TEXT_LEFT, "");
    VEC_FOREACH (compared, &comparison->values)
        if (value_is_known(compared->before) || value_is_known(compared->after))
            add_compared(page, compared);
    end_sheet(page);
}

static void add_difference(struct page *page, struct value before, struct value after,
                           struct notation notation)
{
    struct value worse = before.quality > after.quality ? before : after;
    put_number(page, like(worse, after.number - before.number), notation, true);
    end_cell(page);
}

static void add_task(struct page *page, const struct task_changes *tasks,
                     const struct task_change *task, bool per_second)
{
    sheet_add(&page->sheet, task->name);
    for (size_t i = 0; i < tasks->quantities.count; i++) {
        const struct quantity *quantity = tasks->quantities.items[i];
        struct notation notation =
            notation_of(quantity->unit, quantity->counted, per_second,
                        fmax(task->before[i].number, task->after[i].number), page->ascii);
        if (quantity->kind == QUANTITY_CPU) {
            add_number(page, task->before[i], notation);
            add_number(page, task->after[i], notation);
        }
        add_difference(page, task->before[i], task->after[i], notation);
    }
    sheet_add(&page->sheet, task->presence == PRESENT_BEFORE  ? "only before"
                            : task->presence == PRESENT_AFTER ? "only after"
                                                              : "");
}

static void write_tasks(struct page *page, const struct task_changes *tasks, bool per_second)
{
    if (tasks->list.count < 2)
        return;
    strbuf_printf(page->out, "\n  by %s: means, and their differences\n",
                  group_by_word(tasks->group_by));
    add_title(page, TEXT_LEFT, "");
    add_title(page, TEXT_RIGHT, "CPU BEFORE");
    add_title(page, TEXT_RIGHT, "CPU AFTER");
    VEC_FOREACH (quantity, &tasks->quantities) {
        sheet_add_column(&page->sheet, TEXT_RIGHT, 0);
        add_name(page, *quantity, per_second);
    }
    add_title(page, TEXT_LEFT, "");
    for (size_t i = 0; i < u64_min(tasks->list.count, TASK_LIMIT); i++)
        add_task(page, tasks, &tasks->list.items[i], per_second);
    end_sheet(page);
    if (tasks->list.count > TASK_LIMIT)
        strbuf_printf(page->out, "  and %zu more\n", tasks->list.count - TASK_LIMIT);
}

static void add_function(struct page *page, const struct profile_change *change,
                         struct notation notation)
{
    struct value before = {.number = change->before}, after = {.number = change->after};
    add_number(page, before, notation);
    add_number(page, after, notation);
    add_difference(page, before, after, notation);
    sheet_add(&page->sheet, change->function.object->name);
    const char *label = change->function.symbol ? change->function.label : "[unknown]";
    profile_name_shorten(&page->cell, label, FUNCTION_WIDTH, page->ascii ? "..." : "…");
    enum presence presence = presence_of_function(change);
    if (presence != PRESENT_ON_BOTH)
        strbuf_puts(&page->cell, presence == PRESENT_BEFORE ? " (only before)" : " (only after)");
    end_cell(page);
}

static void write_functions(struct page *page, const struct profile_diff *diff, bool per_second)
{
    if (!diff->changes.count)
        return;
    strbuf_printf(page->out,
                  "\n  functions that gained and lost most, from %" PRIu64 " and %" PRIu64
                  " samples of ",
                  diff->before.samples, diff->after.samples);
    text_append_safe(page->out, diff->after.setup->event, page->ascii);
    strbuf_puts(page->out, "; no verdicts\n");
    static const char *const titles[] = {"BEFORE", "AFTER", "DIFFERENCE"};
    for (size_t i = 0; i < ARRAY_COUNT(titles); i++)
        add_title(page, TEXT_RIGHT, titles[i]);
    add_title(page, TEXT_LEFT, "OBJECT");
    add_title(page, TEXT_LEFT, "FUNCTION");
    const struct profile_change *first = diff->changes.items;
    struct notation notation =
        notation_of(diff->after.setup->unit == WEIGHT_EVENTS ? NULL : "ns", true, per_second,
                    fmax(first->before, first->after), page->ascii);
    for (int sign = 1; sign >= -1; sign -= 2) {
        size_t shown = 0;
        VEC_FOREACH (change, &diff->changes)
            if (ORDER(change->after, change->before) == sign && shown++ < FUNCTION_LIMIT)
                add_function(page, change, notation);
    }
    end_sheet(page);
}

static void write_line(struct page *page, const char *label, const char *text)
{
    strbuf_printf(page->out, "  %s ", label);
    text_append_safe(page->out, text ? text : "", page->ascii);
    strbuf_putc(page->out, '\n');
}

static void write_heading(struct page *page, const struct comparison *comparison)
{
    bool by_run = comparison->basis == BASIS_RUN;
    const char *plural = comparison->before_count == 1 ? "" : "s";
    strbuf_printf(page->out, "\nChange for each %s, from ", by_run ? "run" : "second");
    if (comparison->sides.paired)
        strbuf_printf(page->out, "%zu pair%s of runs\n", comparison->before_count, plural);
    else
        strbuf_printf(page->out, "%zu %s%s before and %zu after\n", comparison->before_count,
                      by_run ? "run" : "interval", plural, comparison->after_count);
    write_line(page, "before:", comparison->sides.before.run->target);
    write_line(page, "after: ", comparison->sides.after.run->target);
    VEC_FOREACH (note, &comparison->notes)
        write_line(page, "note:", *note);
}

/* The verdicts come last, where they stay in sight. */
void text_comparison_write(struct strbuf *out, const struct comparison *comparison, bool ascii,
                           bool plain)
{
    if (!comparison)
        return;
    struct page page = {.out = out, .ascii = ascii, .plain = plain, .sheet.ascii = ascii};
    write_heading(&page, comparison);
    write_tasks(&page, &comparison->tasks, comparison->basis == BASIS_SECOND);
    write_functions(&page, &comparison->functions, comparison->basis == BASIS_SECOND);
    strbuf_putc(out, '\n');
    write_values(&page, comparison);
    strbuf_free(&page.cell);
}
