/*
 * Where the selected row's time went: whom it waits for and who waits for it, its states, the calls
 * that it sleeps in, and how long it waited for a CPU each time.
 */
#include "ui/panes/chain.h"
#include "ui/panes/sleeps.h"
#include "ui/panes/waits.h"
#include "ui/state/stuck_threads.h"
#include "ui/ui.h"
#include "ui/widgets/chrome.h"

#define STATES_LEAST_WIDTH 28
#define CALLS_LEAST_WIDTH 21
#define LATENCY_LEAST_WIDTH 26
#define NUMBER_WIDTH 8
#define BAR_LEAST_WIDTH 5
#define STATES_LEAST_ROWS 3

/* The cursor runs through the chain and on through the states. */
enum cursor_place {
    CURSOR_UNMOVED, /* in the chain if a task holds the row up */
    CURSOR_IN_CHAIN,
    CURSOR_IN_STATES,
};

struct why_pane {
    struct chain_view chain;
    enum cursor_place place;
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

/* Keys may come before the next drawing. */
static struct why_pane *synced_pane(struct ui *ui)
{
    struct why_pane *pane = pane_of(ui);
    if (chain_view_sync(&pane->chain, ui))
        pane->place = CURSOR_UNMOVED;
    return pane;
}

static bool cursor_is_in_chain(const struct why_pane *pane)
{
    if (pane->chain.list.count == 0 || pane->list.count == 0)
        return pane->chain.list.count > 0;
    return pane->place == CURSOR_UNMOVED ? pane->chain.held_up : pane->place == CURSOR_IN_CHAIN;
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
    if (ui->focus == PANE_WAITS && !cursor_is_in_chain(pane))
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

static struct shown_row show_selected(const struct ui *ui)
{
    const struct table_row *row = task_view_selected(&ui->tasks);
    struct shown_row shown = {ui->tasks.table.frame, &row->row,
                              waits_of_busy_threads(&ui->tasks, row), false};
    shown.many = shown.busy.threads != 1;
    return shown;
}

static struct shown_row show_visited(const struct chain_view *chain)
{
    struct shown_row shown = {
        chain->frame, chain->visited->row, {.busy_threads = 1, .threads = 1}, false};
    FIELD_FOREACH (id, FIELDS_WAIT_STATES) {
        shown.busy.ns[id] = (double)row_get(shown.frame, shown.row, id).value;
        shown.busy.all_ns += shown.busy.ns[id];
    }
    return shown;
}

static sleep_group_list list_stuck(const struct ui *ui)
{
    const struct chain_view *chain = &pane_of(ui)->chain;
    if (!chain->visited)
        return stuck_threads_list(&ui->tasks, ui_frame(ui));
    const struct survey_thread *thread = chain->visited;
    sleep_group_list groups = {0};
    sleep_groups_add(
        &groups, chain->frame, thread->row,
        (struct task_key){thread->id, thread->party.pid, thread->party.tid, thread->thread_name});
    return groups;
}

static struct pen draw_name(struct ui *ui, struct rect *area)
{
    const struct chain_view *chain = &pane_of(ui)->chain;
    bool focused = ui->focus == PANE_WAITS;
    if (!chain->visited)
        return chrome_title_about(&ui->canvas, area, focused, "why", ui->samples.subset.label);
    struct strbuf name = {0};
    strbuf_puts(&name, "why: ");
    thread_describe(chain->visited, &name);
    struct pen title = chrome_title(&ui->canvas, area, focused, strbuf_text(&name));
    strbuf_free(&name);
    if (chain_view_is_outside(chain))
        chrome_tag(&title, INK_ACCENT,
                   ui->state->run->whole_machine ? "has no row" : "outside the target");
    if (focused)
        chrome_tag_right(&title, INK_DIM, "Esc: back");
    return title;
}

static void draw_tags(struct ui *ui, struct pen *title, const struct shown_row *shown)
{
    const struct why_pane *pane = pane_of(ui);
    const struct frame *window = pane->chain.frame;
    if (shown->busy.busy_threads < shown->busy.threads)
        chrome_tag_right(title, INK_DIM, "shares are of the busiest %s of %s threads",
                         units_grouped_count(shown->busy.busy_threads).text,
                         units_grouped_count(shown->busy.threads).text);
    if (ui->focus != PANE_WAITS)
        chrome_tag(title, INK_DIM, "Tab, Enter: %s",
                   cursor_is_in_chain(pane) ? "go to that task" : "the stacks");
    if (pane->chain.list.count > 0 && !ui->playhead.totals && window->interval_count > 1)
        chrome_tag(title, INK_DIM, "chain of %s",
                   units_duration(rounded(window->elapsed_ns), ui->canvas.ascii).text);
}

/* A row that only sleeps needs few lines for its states, and its stack gets the rest. */
static void draw_own_time(struct ui *ui, const struct shown_row *shown, struct rect area)
{
    const struct why_pane *pane = pane_of(ui);
    sleep_group_list stuck = list_stuck(ui);
    bool only_sleeps = stuck.count && !row_get(shown->frame, shown->row, FIELD_WAIT_RUNNING).value;
    if (pane->list.count > 0)
        draw_parts(ui, shown,
                   rect_cut_top(&area, only_sleeps ? pane->list.count + 1 : area.height));
    sleeps_draw_groups(ui, &stuck, area);
    if (pane->list.count == 0 && !stuck.count)
        chrome_empty(&ui->canvas, area,
                     pane->chain.visited ? "Nothing more is known of this task."
                                         : "This row did not run in this interval.");
    vec_free(&stuck);
}

static void draw(struct ui *ui, struct rect area)
{
    struct why_pane *pane = synced_pane(ui);
    struct chain_view *chain = &pane->chain;
    struct pen title = draw_name(ui, &area);
    const char *absence = ui_absence_of(ui, PROBE_WAITS);
    pane->list.count = 0;
    if (absence) {
        chrome_empty(&ui->canvas, area, absence);
        chrome_rule(&title);
        return;
    }
    struct shown_row shown = chain->visited ? show_visited(chain) : show_selected(ui);
    list_states(pane, &shown);
    draw_tags(ui, &title, &shown);
    chrome_rule(&title);
    int chain_rows =
        int_min(chain->list.count, int_max(area.height - STATES_LEAST_ROWS, (area.height + 1) / 2));
    chain_view_draw(chain, ui, rect_cut_top(&area, chain_rows),
                    ui->focus == PANE_WAITS && cursor_is_in_chain(pane));
    draw_own_time(ui, &shown, area);
}

static void move(struct ui *ui, enum motion motion)
{
    struct why_pane *pane = synced_pane(ui);
    struct list *chain = &pane->chain.list, *states = &pane->list;
    bool in_chain = cursor_is_in_chain(pane);
    bool rises = motion == MOTION_UP || motion == MOTION_PAGE_UP;
    bool sinks = motion == MOTION_DOWN || motion == MOTION_PAGE_DOWN;
    if (in_chain && states->count > 0 &&
        (motion == MOTION_LAST || (sinks && chain->cursor == chain->count - 1))) {
        in_chain = false;
        motion = sinks ? MOTION_FIRST : motion;
    } else if (!in_chain && chain->count > 0 &&
               (motion == MOTION_FIRST || (rises && states->cursor == 0))) {
        in_chain = true;
        motion = rises ? MOTION_LAST : motion;
    }
    pane->place = in_chain ? CURSOR_IN_CHAIN : CURSOR_IN_STATES;
    list_move(in_chain ? chain : states, motion);
    if (!in_chain && states->count > 0)
        pane->selected = pane->listed[states->cursor];
}

static bool click(struct ui *ui, int x, int y)
{
    struct why_pane *pane = synced_pane(ui);
    bool was_in_chain = cursor_is_in_chain(pane);
    int line_before = pane->chain.list.cursor;
    enum field_id state_before = pane->selected;
    if (list_click(&pane->chain.list, x, y)) {
        pane->place = CURSOR_IN_CHAIN;
        return was_in_chain && pane->chain.list.cursor == line_before;
    }
    if (!list_click(&pane->list, x, y))
        return false;
    pane->place = CURSOR_IN_STATES;
    pane->selected = pane->listed[pane->list.cursor];
    return !was_in_chain && pane->selected == state_before;
}

static bool back(struct ui *ui)
{
    struct why_pane *pane = pane_of(ui);
    pane->selected = FIELD_COUNT;
    pane->place = CURSOR_UNMOVED;
    return chain_view_leave(&pane->chain);
}

/* Goes to a task of the chain, or opens the flame graph of the stacks behind a state. */
static void enter(struct ui *ui, UNUSED int unused)
{
    struct why_pane *pane = synced_pane(ui);
    const struct survey_thread *visited = pane->chain.visited;
    if (cursor_is_in_chain(pane)) {
        chain_view_enter(&pane->chain, ui);
        pane->place = CURSOR_IN_CHAIN;
    } else if (chain_view_is_outside(&pane->chain)) {
        if (visited->party.pid > 0)
            ui_say(ui, INK_TEXT, "%s is not sampled; ratetop -p %d shows its stacks",
                   visited->party.name, visited->party.pid);
    } else if (pane->list.count > 0) {
        ui_show_stacks_of(ui, pane->listed[pane->list.cursor]);
    }
}

static void free_pane(struct ui *ui)
{
    chain_view_free(&pane_of(ui)->chain);
}

static const struct action actions[] = {
    {{INPUT_ENTER}, "Enter", .run = enter, .bar = {.word = "follow", .rank = 1}},
};

const struct pane why_pane = {
    .draw = draw,
    .move = move,
    .click = click,
    .back = back,
    .free = free_pane,
    .state_size = sizeof(struct why_pane),
    .actions = actions,
    .action_count = ARRAY_COUNT(actions),
};
