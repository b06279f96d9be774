/*
 * Where the selected row's time went: its states, the calls that it sleeps in, and how long it
 * waited for a CPU each time.
 */
#include "ui/panes/sleeps.h"
#include "ui/panes/waits.h"
#include "ui/ui.h"
#include "ui/widgets/chrome.h"

#define STATES_LEAST_WIDTH 28
#define CALLS_LEAST_WIDTH 21
#define LATENCY_LEAST_WIDTH 26
#define NUMBER_WIDTH 8
#define BAR_LEAST_WIDTH 5

struct why_pane {
    enum field_id selected; /* a state; if it is none, the longest wait */
    enum field_id listed[FIELD_COUNT];
    struct list list;
};

/* The selected row, with what every part of the pane needs of it. */
struct shown_row {
    const struct frame *frame;
    const struct row *row;
    struct busy_waits busy;
    bool many; /* threads, so times read better as how many of them were in a state */
};

static struct why_pane *pane_of(const struct ui *ui)
{
    return ui->probe_panes[PROBE_WAITS];
}

static void draw_time(struct pen *pen, const struct shown_row *shown, enum field_id id, uint64_t ns)
{
    struct pen cell = pen_cut_right(pen, NUMBER_WIDTH);
    const char *mark = value_mark(row_get(shown->frame, shown->row, id).quality);
    double threads = (double)ns / (double)u64_max(frame_field_ns(shown->frame, id), 1);
    if (shown->many)
        pen_right(&cell, INK_TEXT, "%s%.*f", mark, threads < 9.995 ? 2 : threads < 99.95, threads);
    else
        pen_right(&cell, INK_TEXT, "%s%.1f%%", mark, 100 * threads);
}

static void draw_time_heading(struct pen *pen, const struct shown_row *shown)
{
    pen_right(pen, CHROME_HEADING, "%*s", NUMBER_WIDTH, shown->many ? "THREADS" : "TIME");
}

static void list_states(struct why_pane *pane, const struct shown_row *shown)
{
    double longest_ns = 0;
    bool found = false;
    pane->list.count = pane->list.cursor = 0;
    FIELD_FOREACH (id, FIELDS_WAIT_STATES) {
        if (row_get(shown->frame, shown->row, id).value == 0 && id != pane->selected)
            continue;
        double ns = id == FIELD_WAIT_RUNNING ? 0 : shown->busy.ns[id];
        if (id == pane->selected || (!found && ns > longest_ns))
            pane->list.cursor = pane->list.count;
        found |= id == pane->selected;
        longest_ns = ns > longest_ns ? ns : longest_ns;
        pane->listed[pane->list.count++] = id;
    }
}

static void draw_state(struct pen pen, const struct shown_row *shown, enum field_id id)
{
    struct stack_part state = wait_state_part(id);
    const struct busy_waits *busy = &shown->busy;
    double share = busy->all_ns > 0 ? busy->ns[id] / busy->all_ns : 0;
    struct pen text = pen_cut_left(&pen, STATES_LEAST_WIDTH - 2);
    if (shown->many)
        pen_right(&text, share > 0 ? STYLE_BOLD : INK_DIM, "%6.1f%%", 100 * share);
    draw_time(&text, shown, id, row_get(shown->frame, shown->row, id).value);
    pen_repeat(&text, state.ink, (uint32_t)state.letter, 1);
    pen_printf(&text, INK_TEXT, " %s", state.word);
    pen_skip(&pen, 1);
    pen_cut_right(&pen, 2);
    if (pen.room.width >= BAR_LEAST_WIDTH)
        chart_bar(pen, share < 0.005 ? 0 : share, INK_ACCENT);
}

static void draw_states(struct ui *ui, const struct shown_row *shown, struct rect area)
{
    struct why_pane *pane = pane_of(ui);
    struct pen line = pen_at(&ui->canvas, rect_cut_top(&area, area.height > 1));
    struct pen pen = pen_cut_left(&line, STATES_LEAST_WIDTH - 1);
    if (shown->many)
        pen_right(&pen, CHROME_HEADING, "  SHARE");
    draw_time_heading(&pen, shown);
    pen_text(&pen, CHROME_HEADING, " STATE");
    list_place(&pane->list, (size_t)pane->list.count, area);
    if (ui->focus != PANE_WAITS)
        pane->list.top = 0;
    for (int row = pane->list.top; row < list_end(&pane->list); row++)
        draw_state(chrome_row(&ui->canvas, &pane->list, row), shown, pane->listed[row]);
    if (ui->focus == PANE_WAITS)
        chrome_selection(&ui->canvas, &pane->list, STATES_LEAST_WIDTH - 1, true);
}

/* What it slept in or, while the state in question is `queued`, who had the CPU. */
static void draw_causes(struct ui *ui, const struct shown_row *shown, struct rect area)
{
    const struct why_pane *pane = pane_of(ui);
    bool queued = pane->list.count > 0 && pane->listed[pane->list.cursor] == FIELD_WAIT_QUEUED &&
                  row_breakdown(shown->row, FIELD_QUEUED_BEHIND);
    enum field_id id = queued ? FIELD_QUEUED_BEHIND : FIELD_ASLEEP_IN;
    const struct breakdown *breakdown = row_breakdown(shown->row, id);
    struct pen pen = pen_next_line(&ui->canvas, &area);
    draw_time_heading(&pen, shown);
    pen_text(&pen, CHROME_HEADING, queued ? "BEHIND" : "ASLEEP IN");
    if (!quality_has_value(row_get(shown->frame, shown->row, id).quality))
        chrome_hint(&ui->canvas, &area, INK_DIM, "not measured: it needs the bpf source");
    struct breakdown_entry *entries = breakdown_ranked(breakdown, 0);
    struct strbuf key = {0};
    for (size_t i = 0; i < breakdown_count(breakdown) && area.height > 0; i++) {
        pen = pen_next_line(&ui->canvas, &area);
        draw_time(&pen, shown, id, entries[i].values[0]);
        strbuf_clear(&key);
        key_append_text(&key, &field_table[id].key, entries[i].key);
        bool has_cpu = queued && entries[i].key.members[0].number >= 0;
        if (key.length)
            pen_printf(&pen, INK_TEXT, "%s%s", has_cpu ? "cpu" : "", strbuf_text(&key));
        else
            pen_text(&pen, INK_DIM, "the kernel");
    }
    strbuf_free(&key);
    free(entries);
}

/* To two digits: a bucket is a quarter wide. */
static uint64_t rounded(uint64_t ns)
{
    uint64_t step = 1;
    while (ns / step >= 100)
        step *= 10;
    return u64_sum(ns, step / 2) / step * step;
}

static void draw_histogram(struct canvas *canvas, const struct histogram *histogram,
                           struct rect area)
{
    unsigned width = (unsigned)int_min(area.width, HISTOGRAM_BUCKETS);
    unsigned per_bar = (histogram->count + width - 1) / width;
    unsigned bars = (histogram->count + per_bar - 1) / per_bar;
    unsigned bar_width = (unsigned)int_min((int)(width / bars), 3);
    double heights[HISTOGRAM_BUCKETS] = {0};
    for (unsigned i = 0; i < histogram->count; i++)
        for (unsigned x = 0; x < bar_width; x++)
            heights[i / per_bar * bar_width + x] += (double)histogram->buckets[i];
    int used = (int)(bars * bar_width);
    struct pen axis = pen_at(canvas, rect_cut_bottom(&area, area.height > 1));
    chart_plot(
        canvas, rect_cut_left(&area, used),
        &(struct series){heights, used, series_spread(heights, NULL, used).most, false, false});
    unsigned end = (unsigned)u64_min(histogram->first + bars * per_bar, HISTOGRAM_BUCKETS);
    struct pen labels = pen_cut_left(&axis, int_max(used, 12));
    pen_whole(
        &labels, INK_DIM, "%s ",
        units_duration(rounded(histogram_bucket_start_ns(histogram->first)), canvas->ascii).text);
    pen_right(&labels, INK_DIM, "%s",
              units_duration(rounded(histogram_bucket_start_ns(end)), canvas->ascii).text);
}

static void draw_latency(struct ui *ui, const struct shown_row *shown, struct rect area)
{
    const struct histogram *histogram = row_histogram(shown->row, FIELD_RUNQ_LATENCY);
    struct cell state = row_get(shown->frame, shown->row, FIELD_RUNQ_LATENCY);
    struct cell max = row_get(shown->frame, shown->row, FIELD_RUNQ_LATENCY_MAX_NS);
    uint64_t count = histogram_total(histogram);
    struct pen pen = pen_next_line(&ui->canvas, &area);
    pen_text(&pen, CHROME_HEADING, "WAITS FOR A CPU");
    if (!quality_has_value(state.quality))
        pen_text(&pen, INK_DIM, ": -");
    else
        pen_printf(&pen, INK_DIM, ": %s%s", value_mark(state.quality),
                   units_compact((double)count).text);
    if (count == 0)
        return;
    uint64_t max_ns = quality_has_value(max.quality) ? max.value : UINT64_MAX;
    const struct {
        const char *label;
        struct percentile value;
    } figures[] = {{"median", histogram_percentile(histogram, 50, max_ns)},
                   {"99% under", histogram_percentile(histogram, 99, max_ns)},
                   {"longest", {max_ns, max_ns, max_ns}}};
    pen = pen_next_line(&ui->canvas, &area);
    for (size_t i = 0; i < ARRAY_COUNT(figures) && figures[i].value.ns != UINT64_MAX; i++) {
        struct percentile value = figures[i].value;
        const char *mark =
            value_mark(value.least_ns == value.most_ns ? state.quality : QUALITY_ESTIMATED);
        struct units_text text = units_duration(rounded(value.ns), ui->canvas.ascii);
        if (pen_measure(&pen, figures[i].label) + 1 + pen_measure(&pen, mark) +
                pen_measure(&pen, text.text) >
            pen.room.width)
            pen = pen_next_line(&ui->canvas, &area);
        pen_printf(&pen, INK_DIM, "%s ", figures[i].label);
        pen_printf(&pen, STYLE_BOLD, "%s%s", mark, text.text);
        pen_skip(&pen, 2);
    }
    if (!rect_is_empty(area))
        draw_histogram(&ui->canvas, histogram, rect_cut_top(&area, 9));
}

static void draw_parts(struct ui *ui, const struct shown_row *shown, struct rect area)
{
    int spare = area.width - STATES_LEAST_WIDTH - CALLS_LEAST_WIDTH - LATENCY_LEAST_WIDTH - 1;
    draw_states(ui, shown,
                rect_cut_left(&area, STATES_LEAST_WIDTH + 1 + int_clamp(spare / 5, 0, 30)));
    if (spare >= 0) {
        draw_causes(ui, shown, rect_cut_left(&area, CALLS_LEAST_WIDTH + int_min(spare / 3, 14)));
        rect_cut_left(&area, 2);
        draw_latency(ui, shown, area);
    } else if (area.width >= CALLS_LEAST_WIDTH - 4) {
        draw_causes(ui, shown, area);
    }
}

static void draw(struct ui *ui, struct rect area)
{
    const struct table_row *row = task_view_selected(&ui->tasks);
    struct pen title = chrome_title_about(&ui->canvas, &area, ui->focus == PANE_WAITS, "why",
                                          ui->samples.subset.label);
    const char *absence = ui_absence_of(ui, PROBE_WAITS);
    pane_of(ui)->list.count = 0;
    if (absence) {
        chrome_empty(&ui->canvas, area, absence);
        chrome_rule(&title);
        return;
    }
    struct shown_row shown = {ui->tasks.table.frame, &row->row,
                              waits_of_busy_threads(&ui->tasks, row), false};
    shown.many = shown.busy.threads != 1;
    if (shown.busy.busy_threads < shown.busy.threads)
        chrome_tag_right(&title, INK_DIM, "shares are of the busiest %s of %s threads",
                         units_grouped_count(shown.busy.busy_threads).text,
                         units_grouped_count(shown.busy.threads).text);
    if (ui->focus != PANE_WAITS)
        chrome_tag(&title, INK_DIM, "Tab, Enter: the stacks");
    chrome_rule(&title);
    list_states(pane_of(ui), &shown);
    if (pane_of(ui)->list.count > 0)
        draw_parts(ui, &shown, area);
    else if (!sleeps_draw(ui, area))
        chrome_empty(&ui->canvas, area, "This row did not run in this interval.");
}

static void move(struct ui *ui, enum motion motion)
{
    struct why_pane *pane = pane_of(ui);
    list_move(&pane->list, motion);
    if (pane->list.count > 0)
        pane->selected = pane->listed[pane->list.cursor];
}

static bool click(struct ui *ui, int x, int y)
{
    struct why_pane *pane = pane_of(ui);
    enum field_id before = pane->selected;
    if (!list_click(&pane->list, x, y))
        return false;
    pane->selected = pane->listed[pane->list.cursor];
    return pane->selected == before;
}

static bool back(struct ui *ui)
{
    pane_of(ui)->selected = FIELD_COUNT;
    return false;
}

/* Opens the flame graph of the stacks behind the selected state. */
static void show_stacks(struct ui *ui, UNUSED int unused)
{
    const struct why_pane *pane = pane_of(ui);
    if (pane->list.count > 0)
        ui_show_stacks_of(ui, pane->listed[pane->list.cursor]);
}

static const struct action actions[] = {
    {{INPUT_ENTER}, "Enter", .run = show_stacks, .bar = {.word = "its stacks", .rank = 1}},
};

const struct pane why_pane = {
    .draw = draw,
    .move = move,
    .click = click,
    .back = back,
    .state_size = sizeof(struct why_pane),
    .actions = actions,
    .action_count = ARRAY_COUNT(actions),
};
