#include "ui/panes/annotate.h"

#include <inttypes.h>
#include <string.h>

#include "base/hash.h"
#include "ui/panes/calls.h"
#include "ui/panes/flame.h"
#include "ui/panes/profile.h"
#include "ui/panes/samples.h"
#include "ui/ui.h"
#include "ui/widgets/chrome.h"

#define HOT_LINE_LIMIT 5
#define PLACE_WIDTH 18

/* An instruction or a source line that has samples. */
struct hot {
    size_t index; /* in the listing */
    uint64_t weight;
};

typedef VEC(struct hot) hot_list;

static void sync_spots(struct ui *ui)
{
    struct annotate_pane *pane = ui->annotate;
    uint64_t stamp = hash_mix(ui->samples.stamp, pane->function_key);
    if (stamp == pane->stamp)
        return;
    pane->stamp = stamp;
    profile_spots_free(&pane->spots);
    profile_spots_build(&pane->spots, &ui->samples.query, pane->function_key);
    if (!pane->anchored && pane->spots.focus.key) {
        pane->anchored = true;
        pane->object_id = pane->spots.focus.function.object->id;
        pane->anchor_offset = pane->spots.anchor_offset;
    }
}

static int compare_heat(const void *a, const void *b)
{
    const struct hot *first = a;
    const struct hot *second = b;
    if (first->weight != second->weight)
        return ORDER(second->weight, first->weight);
    return ORDER(first->index, second->index);
}

static uint64_t source_key(const struct listing_line *line)
{
    return hash_text(line->line, line->file);
}

static hot_list find_hot(const struct profile_spots *spots, const struct listing *listing,
                         bool by_source)
{
    hot_list list = {0};
    struct map places = {0}; /* in the list, from 1 */
    for (size_t i = 0; i < listing->lines.count; i++) {
        const struct listing_line *line = &listing->lines.items[i];
        uint64_t weight = profile_spots_weight(spots, line->offset, line->size);
        if (weight == 0 || (by_source && !line->file))
            continue;
        struct map_entry *place = map_insert(&places, by_source ? source_key(line) : i, NULL);
        if (place->number > 0 && place->number <= list.count) {
            list.items[place->number - 1].weight += weight;
        } else {
            vec_push(&list, (struct hot){i, weight});
            place->number = list.count;
        }
    }
    map_free(&places);
    vec_sort(&list, compare_heat);
    return list;
}

static double share_of(const struct profile_spots *spots, uint64_t weight)
{
    return (double)weight / (double)u64_max(spots->focus.weight, 1);
}

static void draw_source(struct pen pen, style look, const struct listing_line *line)
{
    const char *slash = strrchr(line->file, '/');
    struct pen place = pen_cut_left(&pen, int_min(PLACE_WIDTH, pen.room.width / 2));
    struct pen file = pen_cut_left(
        &place, int_min(pen_measure(&place, slash ? slash + 1 : line->file), place.room.width - 6));
    pen_text(&file, INK_ACCENT, slash ? slash + 1 : line->file);
    pen_whole(&place, INK_ACCENT, ":%u", line->line);
    const char *source = line->source ? line->source + strspn(line->source, " \t") : "";
    struct strbuf text = {0};
    for (; *source; source++)
        strbuf_putc(&text, (char)(*source == '\t' ? ' ' : *source));
    pen_text(&pen, look, strbuf_text(&text));
    strbuf_free(&text);
}

static void draw_hot_lines(struct ui *ui, const struct listing *listing, struct rect *area)
{
    const struct profile_spots *spots = &ui->annotate->spots;
    hot_list lines = find_hot(spots, listing, true);
    int room = int_min((int)u64_min(lines.count, HOT_LINE_LIMIT), area->height / 3);
    if (room > 0) {
        struct pen pen = pen_next_line(&ui->canvas, area);
        pen_printf(&pen, CHROME_HEADING, " %*s  HOTTEST SOURCE LINES", SHARE_WIDTH, "SHARE");
        struct rect block = rect_cut_top(area, room);
        for (size_t i = 0; i < lines.count && block.height > 0; i++) {
            pen = pen_next_line(&ui->canvas, &block);
            pen_skip(&pen, 1);
            samples_draw_share(&pen, share_of(spots, lines.items[i].weight));
            pen_skip(&pen, 2);
            draw_source(pen, INK_TEXT, &listing->lines.items[lines.items[i].index]);
        }
    }
    vec_free(&lines);
}

static void draw_instruction(struct ui *ui, const struct listing *listing, int row)
{
    const struct annotate_pane *pane = ui->annotate;
    const struct listing_line *line = &listing->lines.items[row];
    uint64_t weight = profile_spots_weight(&pane->spots, line->offset, line->size);
    struct pen pen = chrome_row(&ui->canvas, &pane->list, row);
    struct pen source = pen_cut_right(
        &pen, pen.room.width < 70 ? 0 : int_max(pen.room.width - 70, pen.room.width * 2 / 5));
    if (weight > 0)
        samples_draw_share(&pen, share_of(&pane->spots, weight));
    else
        pen_skip(&pen, SHARE_WIDTH);
    pen_printf(&pen, INK_DIM, "  %6" PRIx64 "  ", line->address);
    pen_cut_right(&pen, 1);
    if (line->instruction)
        pen_text(&pen, weight ? STYLE_BOLD : INK_TEXT, line->instruction);
    if (line->file && (row == pane->list.top || source_key(line) != source_key(line - 1)))
        draw_source(source, INK_DIM, line);
}

static void go_to_hot(struct annotate_pane *pane, const struct listing *listing, int height)
{
    hot_list instructions = find_hot(&pane->spots, listing, false);
    if (instructions.count > 0) {
        pane->list.cursor = (int)instructions.items[pane->hot_rank % instructions.count].index;
        pane->list.top = pane->list.cursor - height / 2;
    }
    pane->wants_hot = false;
    vec_free(&instructions);
}

static void draw_listing(struct ui *ui, const struct listing *listing, struct rect area)
{
    struct annotate_pane *pane = ui->annotate;
    if (listing->note)
        chrome_hint(&ui->canvas, &area, INK_WARNING, listing->note);
    if (listing->lines.count == 0)
        return;
    draw_hot_lines(ui, listing, &area);
    struct pen pen = pen_at(&ui->canvas, rect_cut_top(&area, area.height > 2));
    pen_printf(&pen, CHROME_HEADING, " %*s ADDRESS  INSTRUCTION", SHARE_WIDTH, "SHARE");
    if (pane->wants_hot)
        go_to_hot(pane, listing, area.height);
    list_place(&pane->list, listing->lines.count, area);
    for (int row = pane->list.top; row < list_end(&pane->list); row++)
        draw_instruction(ui, listing, row);
    chrome_selection(&ui->canvas, &pane->list, area.width, true);
}

/* Without the binary there are only the offsets that the samples fell on. */
static void draw_offsets(struct ui *ui, struct rect area)
{
    struct listing listing = {.note =
                                  "A recording holds no code: these are offsets in the object."};
    VEC_FOREACH (spot, &ui->annotate->spots.spots)
        vec_push(&listing.lines,
                 (struct listing_line){.offset = spot->offset, .size = 1, .address = spot->offset});
    draw_listing(ui, &listing, area);
    vec_free(&listing.lines);
}

static void draw(struct ui *ui, struct rect area)
{
    struct annotate_pane *pane = ui->annotate;
    sync_spots(ui);
    const struct profile_spots *spots = &pane->spots;
    if (!samples_draw_heading(ui, &area, true, "annotate", &spots->totals))
        return;
    if (!spots->focus.key) {
        chrome_empty(&ui->canvas, area,
                     "No sample of this time holds the function. W looks further.");
        return;
    }
    struct pen pen = pen_next_line(&ui->canvas, &area);
    pen_right(&pen, INK_TEXT, "  %s samples, %.1f%% of all ",
              units_grouped_count(spots->focus.samples).text,
              100 * profile_share(&spots->totals, spots->focus.weight));
    pen_skip(&pen, 1);
    samples_draw_name(&pen, STYLE_BOLD, &spots->focus.function);
    pen_whole(&pen, INK_DIM, "  %s", spots->focus.function.object->name);
    if (ui->state->origin != ORIGIN_LIVE && spots->focus.function.object->kernel) {
        chrome_empty(&ui->canvas, area, "A recording holds no addresses of kernel code.");
        return;
    }
    if (ui->state->origin != ORIGIN_LIVE) {
        draw_offsets(ui, area);
        return;
    }
    const struct listing *listing =
        session_annotate(ui->session, pane->object_id, pane->anchor_offset);
    if (listing)
        draw_listing(ui, listing, area);
    else
        chrome_empty(&ui->canvas, area, "Reading the function…");
}

static void move(struct ui *ui, enum motion motion)
{
    list_move(&ui->annotate->list, motion);
}

static bool click(struct ui *ui, int x, int y)
{
    list_click(&ui->annotate->list, x, y);
    return false;
}

void annotate_open(struct ui *ui, UNUSED int unused)
{
    enum pane_id from = ui_active_pane(ui);
    if (from == PANE_ANNOTATE) {
        ui->page_count--;
        return;
    }
    const struct profile_function *function = from == PANE_FLAME   ? flame_selected_function(ui)
                                              : from == PANE_CALLS ? calls_selected_function(ui)
                                                                   : profile_selected_function(ui);
    if (!function || !function->symbol) {
        ui_say(ui, INK_TEXT, "to annotate, select a function that has a name");
        return;
    }
    profile_spots_free(&ui->annotate->spots);
    *ui->annotate = (struct annotate_pane){.function_key = function->key, .wants_hot = true};
    ui_open_page(ui, PANE_ANNOTATE);
}

void annotate_next_hot(struct ui *ui, UNUSED int unused)
{
    ui->annotate->hot_rank++;
    ui->annotate->wants_hot = true;
}

static void free_pane(struct ui *ui)
{
    profile_spots_free(&ui->annotate->spots);
}

const struct pane annotate_pane = {.draw = draw, .move = move, .click = click, .free = free_pane};
