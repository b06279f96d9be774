#include "ui/panes/calls.h"

#include "base/hash.h"
#include "ui/panes/samples.h"
#include "ui/ui.h"
#include "ui/widgets/chrome.h"

#define ROLE_WIDTH 8

/* The heaviest caller and the heaviest callee are the two next to the function. */
static struct profile_call call_at(const struct profile_calls *calls, int row)
{
    size_t callers = calls->callers.count;
    if ((size_t)row < callers)
        return calls->callers.items[callers - 1 - (size_t)row];
    if ((size_t)row > callers)
        return calls->callees.items[(size_t)row - callers - 1];
    return (struct profile_call){calls->focus.function, .weight = calls->focus.inclusive_weight};
}

static void sync_calls(struct ui *ui)
{
    struct calls_pane *pane = ui->calls;
    uint64_t stamp = hash_mix(ui->samples.stamp, pane->function_key);
    if (stamp == pane->stamp)
        return;
    pane->stamp = stamp;
    profile_calls_free(&pane->calls);
    profile_calls_build(&pane->calls, &ui->samples.query, pane->function_key);
    int middle = (int)pane->calls.callers.count;
    pane->list.count = pane->calls.focus.key ? middle + 1 + (int)pane->calls.callees.count : 0;
    pane->list.cursor = middle;
    for (int row = 0; row < pane->list.count; row++)
        if (row != middle && (row < middle) == pane->selected_caller &&
            call_at(&pane->calls, row).function.key == pane->selected_key)
            pane->list.cursor = row;
}

static void draw_row(struct ui *ui, int row)
{
    const struct profile_calls *calls = &ui->calls->calls;
    int middle = (int)calls->callers.count;
    struct profile_call call = call_at(calls, row);
    struct pen pen = chrome_row(&ui->canvas, &ui->calls->list, row);
    bool wide = pen.room.width >= 59;
    struct pen role = pen_cut_left(&pen, ROLE_WIDTH);
    if (row == middle)
        pen_text(&role, INK_ACCENT | STYLE_BOLD, "● this");
    else
        pen_text(&role, INK_DIM, row < middle ? "↓ caller" : "→ callee");
    samples_draw_share(&pen, profile_share(&calls->totals, call.weight));
    if (wide)
        samples_draw_rate(&pen, &calls->totals, call.weight);
    samples_draw_function(pen, &call.function,
                          (double)call.weight / (double)u64_max(calls->focus.inclusive_weight, 1));
}

static void draw_headings(struct ui *ui, struct rect *area)
{
    const struct profile_calls *calls = &ui->calls->calls;
    struct pen pen = pen_next_line(&ui->canvas, area);
    pen_right(&pen, INK_TEXT, "  self %.1f%%, inclusive %.1f%% ",
              100 * profile_share(&calls->totals, calls->focus.weight),
              100 * profile_share(&calls->totals, calls->focus.inclusive_weight));
    pen_skip(&pen, 1);
    samples_draw_name(&pen, STYLE_BOLD, &calls->focus.function);
    samples_offer_stacks(ui, area, &calls->totals);

    pen = pen_at(&ui->canvas, rect_cut_top(area, area->height > 2));
    bool wide = pen.room.width >= 60;
    pen_printf(&pen, CHROME_HEADING, "%*s", 1 + ROLE_WIDTH + SHARE_WIDTH, "SHARE");
    if (wide)
        samples_draw_rate_heading(&pen, &calls->totals);
    samples_draw_function(pen, NULL, 0);
}

static void draw(struct ui *ui, struct rect area)
{
    struct calls_pane *pane = ui->calls;
    sync_calls(ui);
    if (!samples_draw_heading(ui, &area, true, "calls", &pane->calls.totals))
        return;
    if (pane->list.count == 0) {
        chrome_empty(&ui->canvas, area,
                     "No sample of this time holds the function. W looks further.");
        return;
    }
    draw_headings(ui, &area);
    list_place(&pane->list, (size_t)pane->list.count, area);
    for (int row = pane->list.top; row < list_end(&pane->list); row++)
        draw_row(ui, row);
    chrome_selection(&ui->canvas, &pane->list, area.width, true);
}

const struct profile_function *calls_selected_function(struct ui *ui)
{
    sync_calls(ui);
    const struct profile_calls *calls = &ui->calls->calls;
    size_t callers = calls->callers.count;
    size_t row = (size_t)ui->calls->list.cursor;
    if (ui->calls->list.count == 0)
        return NULL;
    if (row == callers)
        return &calls->focus.function;
    return row < callers ? &calls->callers.items[callers - 1 - row].function
                         : &calls->callees.items[row - callers - 1].function;
}

static void follow_cursor(struct ui *ui)
{
    struct calls_pane *pane = ui->calls;
    const struct profile_function *function = calls_selected_function(ui);
    int middle = (int)pane->calls.callers.count;
    pane->selected_key = function && pane->list.cursor != middle ? function->key : 0;
    pane->selected_caller = pane->list.cursor < middle;
}

static void move(struct ui *ui, enum motion motion)
{
    sync_calls(ui);
    list_move(&ui->calls->list, motion);
    follow_cursor(ui);
}

static bool click(struct ui *ui, int x, int y)
{
    sync_calls(ui);
    int before = ui->calls->list.cursor;
    bool hit = list_click(&ui->calls->list, x, y);
    follow_cursor(ui);
    return hit && ui->calls->list.cursor == before;
}

void calls_open(struct ui *ui, uint64_t function_key)
{
    ui->calls->function_key = function_key;
    ui->calls->selected_key = 0;
    ui->calls->stamp = 0;
    ui_open_page(ui, PANE_CALLS);
}

void calls_follow(struct ui *ui, UNUSED int unused)
{
    const struct profile_function *function = calls_selected_function(ui);
    if (function)
        calls_open(ui, function->key);
}

static void free_pane(struct ui *ui)
{
    profile_calls_free(&ui->calls->calls);
}

const struct pane calls_pane = {.draw = draw, .move = move, .click = click, .free = free_pane};
