#include "ui/panes/profile.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/mem.h"
#include "model/event_name.h"
#include "profile/call_cost.h"
#include "ui/panes/calls.h"
#include "ui/panes/samples.h"
#include "ui/ui.h"
#include "ui/widgets/chart.h"
#include "ui/widgets/chrome.h"

#define BRIEF_ENTRY_LEAST_WIDTH 20
#define CALL_TIME_WIDTH 11

static const char *entry_name(const struct profile_pane *pane, const struct profile_entry *entry)
{
    if (pane->grouping == PROFILE_BY_THREAD)
        return task_name(entry->task);
    return pane->grouping == PROFILE_BY_OBJECT ? entry->function.object->name
                                               : samples_function_name(&entry->function);
}

static bool passes_filter(const struct profile_pane *pane, const struct profile_entry *entry)
{
    const char *text = pane->filter.text;
    return !*text || strcasestr(entry_name(pane, entry), text) ||
           (entry->function.object && strcasestr(entry->function.object->name, text));
}

static void list_changes(struct profile_pane *pane, const struct sample_filter *samples)
{
    profile_diff_build(&pane->diff, &(struct profile_side){samples->baseline_query, 0},
                       &(struct profile_side){samples->query, 0});
    if (!pane->diff.comparable)
        return;
    pane->report.entries.count = 0;
    VEC_FOREACH (change, &pane->diff.changes)
        vec_push(&pane->report.entries,
                 (struct profile_entry){.key = change->function.key, .function = change->function});
}

static void free_call_costs(struct profile_pane *pane)
{
    MAP_FOREACH (entry, &pane->call_costs)
        free(entry->pointer);
    map_free(&pane->call_costs);
}

static void find_call_costs(struct profile_pane *pane, const struct profile_query *query)
{
    free_call_costs(pane);
    VEC_FOREACH (entry, &pane->report.entries) {
        struct call_cost cost;
        if (pane->grouping == PROFILE_BY_FUNCTION && !pane->diff.comparable &&
            call_cost_measure(query, &entry->function, &cost))
            map_insert(&pane->call_costs, entry->key, NULL)->pointer =
                memcpy(mem_zeroed(1, sizeof cost), &cost, sizeof cost);
    }
}

static void sync_report(struct ui *ui)
{
    struct profile_pane *pane = ui->profile;
    uint64_t stamp = hash_mix(hash_mix(ui->samples.stamp, pane->grouping), pane->inclusive_order);
    stamp = hash_text(stamp, pane->filter.text);
    if (stamp == pane->stamp)
        return;
    pane->stamp = stamp;
    profile_report_free(&pane->report);
    profile_report_build(&pane->report, &ui->samples.query, pane->grouping);
    if (pane->inclusive_order)
        profile_report_sort_inclusive(&pane->report);
    profile_diff_free(&pane->diff);
    pane->diff = (struct profile_diff){0};
    if (ui->samples.compares && pane->grouping == PROFILE_BY_FUNCTION)
        list_changes(pane, &ui->samples);
    size_t kept = 0;
    pane->list.cursor = 0;
    VEC_FOREACH (entry, &pane->report.entries) {
        if (!passes_filter(pane, entry))
            continue;
        if (entry->key == pane->selected_key)
            pane->list.cursor = (int)kept;
        if (pane->diff.comparable)
            pane->diff.changes.items[kept] =
                pane->diff.changes.items[entry - pane->report.entries.items];
        pane->report.entries.items[kept++] = *entry;
    }
    pane->report.entries.count = kept;
    pane->list.count = (int)kept;
    find_call_costs(pane, &ui->samples.query);
}

static const struct profile_entry *selected_entry(struct ui *ui)
{
    sync_report(ui);
    const struct profile_pane *pane = ui->profile;
    size_t cursor = (size_t)pane->list.cursor;
    return cursor < pane->report.entries.count ? &pane->report.entries.items[cursor] : NULL;
}

static bool shows_inclusive(const struct profile_pane *pane)
{
    return pane->report.totals.setup->call_graph && pane->grouping != PROFILE_BY_THREAD;
}

static void draw_headings(const struct profile_pane *pane, struct pen pen)
{
    const style key = INK_ACCENT | STYLE_BOLD;
    bool wide = pen.room.width >= 50;
    pen_skip(&pen, 1);
    if (pane->diff.comparable) {
        pen_printf(&pen, key, "%*s", RATE_WIDTH, "CHANGE");
        if (wide)
            pen_printf(&pen, CHROME_HEADING, "%*s", RATE_WIDTH, "WAS");
    } else if (shows_inclusive(pane)) {
        pen_printf(&pen, pane->inclusive_order ? CHROME_HEADING : key, "%*s", SHARE_WIDTH, "SELF");
        pen_printf(&pen, pane->inclusive_order ? key : CHROME_HEADING, "%*s", SHARE_WIDTH, "INCL");
    } else {
        pen_printf(&pen, CHROME_HEADING, "%*s", SHARE_WIDTH, "SHARE");
    }
    if (wide)
        samples_draw_rate_heading(&pen, &pane->report.totals);
    if (pane->call_costs.count)
        pen_printf(&pen, CHROME_HEADING, "%*s%*s", RATE_WIDTH, "CALLS/s", CALL_TIME_WIDTH,
                   shows_inclusive(pane) ? "CPU/CALL" : "SELF/CALL");
    if (pane->filter.text[0])
        pen_right(&pen, INK_ACCENT, " filter: %s ", pane->filter.text);
    if (pane->grouping == PROFILE_BY_FUNCTION)
        samples_draw_function(pen, NULL, 0);
    else
        pen_text(&pen, CHROME_HEADING,
                 pane->grouping == PROFILE_BY_OBJECT ? "  OBJECT" : "  THREAD");
}

static void draw_group(const struct profile_pane *pane, const struct profile_entry *entry,
                       struct pen pen, double bar)
{
    pen_skip(&pen, 2);
    struct pen name = pen_cut_left(&pen, 32);
    struct pen chart = pen_cut_left(&pen, 32);
    pen_text(&name, INK_TEXT, entry_name(pane, entry));
    if (entry->task && entry->task->tid)
        pen_whole(&name, INK_DIM, " %d", entry->task->tid);
    pen_skip(&chart, 1);
    chart_bar(chart, bar, samples_ink(entry->function.object));
}

static uint64_t ranked_weight(const struct profile_pane *pane, const struct profile_entry *entry)
{
    return pane->inclusive_order && shows_inclusive(pane) ? entry->inclusive_weight : entry->weight;
}

static void draw_call_cost(struct pen *pen, const struct call_cost *cost)
{
    struct pen rate = pen_cut_left(pen, RATE_WIDTH), time = pen_cut_left(pen, CALL_TIME_WIDTH);
    if (cost && quality_has_value(cost->per_second.quality))
        pen_right(&rate, INK_TEXT, "%s%s", cost->per_second.quality == QUALITY_EXACT ? "" : "~",
                  units_compact(cost->per_second.value).text);
    if (cost && quality_has_value(cost->cpu_ns.quality)) /* from samples, so never exact */
        pen_right(&time, INK_TEXT, "~%s",
                  units_duration((uint64_t)llround(cost->cpu_ns.value), pen->canvas->ascii).text);
}

static void draw_entry(const struct profile_pane *pane, const struct profile_entry *entry,
                       struct pen pen)
{
    const struct profile_totals *totals = &pane->report.totals;
    bool wide = pen.room.width >= 49;
    samples_draw_share(&pen, profile_share(totals, entry->weight));
    if (shows_inclusive(pane))
        samples_draw_share(&pen, profile_share(totals, entry->inclusive_weight));
    if (wide)
        samples_draw_rate(&pen, totals, ranked_weight(pane, entry));
    if (pane->call_costs.count)
        draw_call_cost(&pen, map_pointer(&pane->call_costs, entry->key));
    double bar = (double)ranked_weight(pane, entry) /
                 (double)u64_max(ranked_weight(pane, &pane->report.entries.items[0]), 1);
    if (pane->grouping == PROFILE_BY_FUNCTION)
        samples_draw_function(pen, &entry->function, bar);
    else
        draw_group(pane, entry, pen, bar);
}

/* A weight for each second, in the unit of samples_draw_rate. */
static void draw_rate(struct pen *pen, const struct profile_pane *pane, style look,
                      const char *sign, double weight)
{
    struct pen cell = pen_cut_left(pen, RATE_WIDTH);
    if (pane->report.totals.setup->unit == WEIGHT_EVENTS)
        pen_right(&cell, look, "%s%s", sign, units_compact(weight).text);
    else
        pen_right(&cell, look, "%s%.1f", sign, 100 * weight / (double)NS_PER_S);
}

static void draw_change(const struct profile_pane *pane, const struct profile_change *change,
                        struct pen pen)
{
    const struct profile_change *largest = &pane->diff.changes.items[0];
    double delta = change->after - change->before;
    bool wide = pen.room.width >= 49;
    draw_rate(&pen, pane,
              delta > 0   ? INK_HIGH
              : delta < 0 ? INK_LOW
                          : INK_DIM,
              delta > 0   ? "+"
              : delta < 0 ? "-"
                          : "",
              fabs(delta));
    if (wide) {
        draw_rate(&pen, pane, INK_DIM, "", change->before);
        draw_rate(&pen, pane, INK_TEXT, "", change->after);
    }
    samples_draw_function(pen, &change->function,
                          fabs(delta) / fmax(fabs(largest->after - largest->before), 1e-9));
}

/* Under the tasks of a short screen: the top functions on one line. */
static void draw_brief(struct ui *ui, struct rect area)
{
    const struct profile_pane *pane = ui->profile;
    const struct profile_totals *totals = &pane->report.totals;
    struct pen pen = samples_draw_brief_heading(ui, &area, totals);
    if (pane->diff.comparable) {
        pen_text(&pen, INK_DIM, " Tab shows the change");
        return;
    }
    VEC_FOREACH (entry, &pane->report.entries) {
        if (pen.room.width < BRIEF_ENTRY_LEAST_WIDTH || entry->weight == 0)
            break;
        pen_printf(&pen, STYLE_BOLD, " %.1f%% ", 100 * profile_share(totals, entry->weight));
        if (pane->grouping == PROFILE_BY_FUNCTION && !entry->function.signature)
            pen_text(&pen, INK_TEXT, entry->function.object->name);
        else if (pane->grouping == PROFILE_BY_FUNCTION)
            samples_draw_name(&pen, INK_TEXT, &entry->function);
        else
            pen_text(&pen, INK_TEXT, entry_name(pane, entry));
        pen_skip(&pen, 1);
    }
}

static void draw(struct ui *ui, struct rect area)
{
    struct profile_pane *pane = ui->profile;
    bool focused = ui->focus == PANE_PROFILE;
    sync_report(ui);
    if (area.height <= LAYOUT_BRIEF_ROWS && !focused) {
        draw_brief(ui, area);
        return;
    }
    if (!samples_draw_heading(ui, &area, focused, "profile", &pane->report.totals))
        return;
    if (!pane->diff.comparable && pane->grouping == PROFILE_BY_FUNCTION)
        samples_tell_baseline(ui, &area, false);
    draw_headings(pane, pen_at(&ui->canvas, rect_cut_top(&area, area.height > 1)));
    list_place(&pane->list, pane->report.entries.count, area);
    for (int row = pane->list.top; row < list_end(&pane->list); row++) {
        struct pen pen = chrome_row(&ui->canvas, &pane->list, row);
        if (pane->diff.comparable)
            draw_change(pane, &pane->diff.changes.items[row], pen);
        else
            draw_entry(pane, &pane->report.entries.items[row], pen);
    }
    if (focused || pane->selected_key)
        chrome_selection(&ui->canvas, &pane->list, area.width, focused);
}

static void follow_cursor(struct ui *ui)
{
    const struct profile_entry *entry = selected_entry(ui);
    ui->profile->selected_key = entry ? entry->key : 0;
}

static void move(struct ui *ui, enum motion motion)
{
    sync_report(ui);
    list_move(&ui->profile->list, motion);
    follow_cursor(ui);
}

static bool click(struct ui *ui, int x, int y)
{
    sync_report(ui);
    uint64_t before = ui->profile->selected_key;
    if (!list_click(&ui->profile->list, x, y))
        return false;
    follow_cursor(ui);
    return ui->profile->selected_key == before;
}

static bool back(struct ui *ui)
{
    bool filtered = ui->profile->filter.text[0];
    ui->profile->filter = (struct prompt){0};
    if (!filtered)
        ui->profile->selected_key = ui->profile->stamp = 0;
    return filtered;
}

const struct profile_function *profile_selected_function(struct ui *ui)
{
    const struct profile_entry *entry = selected_entry(ui);
    return entry && ui->profile->grouping == PROFILE_BY_FUNCTION ? &entry->function : NULL;
}

void profile_zoom(struct ui *ui, UNUSED int unused)
{
    struct profile_pane *pane = ui->profile;
    const struct profile_entry *entry = selected_entry(ui);
    if (!entry)
        return;
    if (pane->grouping == PROFILE_BY_FUNCTION) {
        calls_open(ui, entry->key);
        return;
    }
    if (pane->grouping == PROFILE_BY_THREAD) {
        struct subset subset = {
            .tasks = {true, GROUP_BY_THREAD, table_row_key(entry->task, GROUP_BY_THREAD)}};
        snprintf(subset.label, sizeof subset.label, "%s", task_name(entry->task));
        task_view_zoom_in(&ui->tasks, &subset);
    } else {
        snprintf(pane->filter.text, sizeof pane->filter.text, "%s", entry_name(pane, entry));
    }
    pane->grouping = PROFILE_BY_FUNCTION;
}

void profile_regroup(struct ui *ui, UNUSED int unused)
{
    ui->profile->grouping = (ui->profile->grouping + 1) % (PROFILE_BY_THREAD + 1);
}

static bool add_call_event(struct ui *ui, const struct profile_function *function,
                           bool by_signature)
{
    struct strbuf name = {0};
    call_cost_event_name(function, by_signature, &name);
    bool added = ui_command(ui, COMMAND_ADD_EVENT, name.bytes);
    if (added)
        ui_say(ui, INK_TEXT, "counting %s", name.bytes);
    strbuf_free(&name);
    return added;
}

void profile_count_calls(struct ui *ui, UNUSED int unused)
{
    const struct profile_function *function = profile_selected_function(ui);
    if (!session_catalog(ui->session)) {
        ui_say(ui, INK_TEXT, "a recording has only the events that it was made with");
        return;
    }
    if (!function || !function->symbol || function->object->kernel) {
        ui_say(ui, INK_TEXT, "select a named function of a program or library to count its calls");
        return;
    }
    struct strbuf why = {0};
    bool allowed =
        catalog_probe(session_catalog(ui->session), EVENT_CALL_PREFIX, &why) == SUPPORT_OK;
    if (!allowed)
        ui_say(ui, INK_WARNING, "%s", strbuf_text(&why));
    strbuf_free(&why);
    VEC_FOREACH (event, ui->state->chosen_events) {
        if (call_cost_event_fits(event->name, function)) {
            char *name = mem_strdup(event->name);
            if (ui_command(ui, COMMAND_DROP_EVENT, name))
                ui_say(ui, INK_TEXT, "dropped %s", name);
            free(name);
            return;
        }
    }
    follow_cursor(ui);
    /* The short name will do unless other functions have it too. */
    if (allowed && !add_call_event(ui, function, false) && function->signature)
        add_call_event(ui, function, true);
}

void profile_flip_order(struct ui *ui, UNUSED int unused)
{
    sync_report(ui);
    if (ui->profile->report.totals.setup && ui->profile->report.totals.setup->call_graph)
        ui->profile->inclusive_order = !ui->profile->inclusive_order;
    else
        ui_say(ui, INK_TEXT, "inclusive shares need call stacks: C turns them on");
}

static void free_pane(struct ui *ui)
{
    free_call_costs(ui->profile);
    profile_diff_free(&ui->profile->diff);
    profile_report_free(&ui->profile->report);
}

const struct pane profile_pane = {
    .draw = draw, .move = move, .click = click, .back = back, .free = free_pane};
