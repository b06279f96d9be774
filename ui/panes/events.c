#include "ui/panes/events.h"

#include <string.h>
#include <strings.h>

#include "base/hash.h"
#include "base/mem.h"
#include "model/event_name.h"
#include "ui/ui.h"
#include "ui/widgets/chrome.h"
#include "ui/widgets/paragraph.h"

#define TRIALS_PER_DRAW 8
#define DETAIL_HEIGHT 4

struct trial {
    enum event_support support;
    char *why;
};

static const struct catalog_entry off_cpu = {
    "off-cpu", "profile only",
    "Where tasks wait: each stack is weighed by the time until its task runs again. It needs "
    "permission to see the kernel."};

static bool is_off_cpu(const struct catalog_entry *entry)
{
    return entry->name == off_cpu.name;
}

static bool is_counted(const struct ui *ui, const char *name)
{
    VEC_FOREACH (event, ui->state->chosen_events)
        if (event_names_equal(event->name, name))
            return true;
    return false;
}

static void offer(struct events_pane *pane, struct catalog_entry entry)
{
    if (!pane->search.text[0] || catalog_entry_matches(&entry, pane->search.text))
        vec_push(&pane->found, entry);
}

/* Moves the events whose names start with `length` bytes of the search to the top, in order. */
static void promote(struct events_pane *pane, size_t length)
{
    __typeof__(pane->found) rest = {0};
    size_t promoted = 0;
    VEC_FOREACH (entry, &pane->found) {
        if (strncasecmp(entry->name, pane->search.text, length) == 0)
            pane->found.items[promoted++] = *entry;
        else
            vec_push(&rest, *entry);
    }
    VEC_FOREACH (entry, &rest)
        pane->found.items[promoted++] = *entry;
    vec_free(&rest);
}

/* The counted events come first. The order then holds until the search changes. */
static void search(struct ui *ui)
{
    struct events_pane *pane = ui->events;
    size_t count;
    const struct catalog_entry *entries = catalog_entries(session_catalog(ui->session), &count);
    pane->found.count = 0;
    pane->list = (struct list){0};
    arena_free(&pane->names);
    VEC_FOREACH (event, ui->state->chosen_events) {
        struct catalog_entry entry = {arena_strdup(&pane->names, event->name), "", ""};
        for (size_t j = 0; j < count; j++)
            if (event_names_equal(entries[j].name, entry.name))
                entry = entries[j];
        offer(pane, entry);
    }
    offer(pane, off_cpu);
    for (size_t i = 0; i < count; i++)
        if (!is_counted(ui, entries[i].name) && strcmp(entries[i].name, off_cpu.name) != 0)
            offer(pane, entries[i]);
    promote(pane, strlen(pane->search.text));
    promote(pane, sizeof pane->search.text); /* the very name, so that Enter takes that one */
    if (pane->found.count == 0)
        vec_push(&pane->found, (struct catalog_entry){
                                   arena_strdup(&pane->names, pane->search.text), "as typed",
                                   "Nothing in the catalogue matches. Names with modifiers and "
                                   "raw events can still be added as typed."});
    pane->list.count = (int)pane->found.count;
}

static const struct trial *known_trial(const struct events_pane *pane, const char *name)
{
    return map_pointer(&pane->trials, hash_text(0, name));
}

static void try_visible(struct ui *ui)
{
    struct events_pane *pane = ui->events;
    int budget = TRIALS_PER_DRAW;
    for (int row = pane->list.top; row < list_end(&pane->list); row++) {
        const struct catalog_entry *entry = &pane->found.items[row];
        /* Closing a tracepoint makes the kernel wait tens of ms, so only the selected is tried. */
        bool slow = strcmp(entry->family, "tracepoint") == 0;
        if (is_off_cpu(entry) || known_trial(pane, entry->name) ||
            (slow && row != pane->list.cursor))
            continue;
        if (ui->answers_key || budget-- <= 0) {
            pane->unfinished = true;
            return;
        }
        struct strbuf why = {0};
        struct trial *trial = mem_zeroed(1, sizeof *trial);
        trial->support = catalog_probe(session_catalog(ui->session), entry->name, &why);
        trial->why = strbuf_take(&why);
        map_insert(&pane->trials, hash_text(0, entry->name), NULL)->pointer = trial;
    }
}

static void draw_entry(struct ui *ui, const struct catalog_entry *entry, struct pen pen)
{
    static const struct {
        const char *word;
        enum ink ink;
    } supports[] = {
        [SUPPORT_OK] = {"opens", INK_LOW},
        [SUPPORT_USER_ONLY] = {"user only", INK_WARNING},
        [SUPPORT_UNSUPPORTED] = {"not here", INK_DIM},
        [SUPPORT_DENIED] = {"denied", INK_HIGH},
    };
    const struct trial *trial = known_trial(ui->events, entry->name);
    bool counted = is_counted(ui, entry->name);
    bool sampled =
        ui->state->sampling && event_names_equal(ui->state->sampling->event, entry->name);
    pen_text(&pen, INK_ACCENT, counted ? "● " : "  ");
    struct pen name = pen_cut_left(&pen, int_clamp(pen.room.width * 2 / 5, 24, 52));
    struct pen status = pen_cut_left(&pen, 11);
    struct pen family = pen_cut_left(&pen, pen.room.width >= 30 ? 14 : 0);
    bool closed = trial && trial->support >= SUPPORT_UNSUPPORTED;
    pen_text(&name, counted ? STYLE_BOLD : closed ? INK_DIM : INK_TEXT, entry->name);
    if (sampled)
        pen_text(&status, INK_ACCENT, " profiled");
    else if (trial)
        pen_printf(&status, supports[trial->support].ink, " %s", supports[trial->support].word);
    pen_cut_right(&family, 1);
    pen_text(&family, INK_DIM, entry->family);
    pen_text(&pen, INK_DIM, entry->description ? entry->description : "");
}

static void draw_detail(struct ui *ui, struct rect area)
{
    const struct catalog_entry *entry = &ui->events->found.items[ui->events->list.cursor];
    const struct trial *trial = known_trial(ui->events, entry->name);
    struct pen title = chrome_title(&ui->canvas, &area, false, entry->name);
    chrome_rule(&title);
    rect_cut_left(&area, 1);
    if (trial && trial->why)
        paragraph_draw(&ui->canvas, &area, INK_WARNING, trial->why);
    paragraph_draw(&ui->canvas, &area, INK_TEXT, entry->description ? entry->description : "");
}

static void draw(struct ui *ui, struct rect area)
{
    struct events_pane *pane = ui->events;
    struct pen title = chrome_title(&ui->canvas, &area, true, "events");
    struct pen pen = pen_next_line(&ui->canvas, &area);
    pen_text(&pen, INK_ACCENT | STYLE_BOLD, " search: ");
    prompt_draw(&pane->search, &pen);
    if (!pane->search.text[0])
        pen_whole(&pen, INK_DIM, " type words or a glob; ● is a column");
    struct rect detail =
        rect_cut_bottom(&area, area.height >= 3 * DETAIL_HEIGHT ? DETAIL_HEIGHT : 0);
    list_place(&pane->list, pane->found.count, area);
    pane->unfinished = false;
    try_visible(ui);
    for (int row = pane->list.top; row < list_end(&pane->list); row++)
        draw_entry(ui, &pane->found.items[row], chrome_row(&ui->canvas, &pane->list, row));
    chrome_selection(&ui->canvas, &pane->list, area.width, true);
    draw_detail(ui, detail);
    chrome_tag_position(&title, &pane->list);
    chrome_rule(&title);
}

static void move(struct ui *ui, enum motion motion)
{
    list_move(&ui->events->list, motion);
}

static bool click(struct ui *ui, int x, int y)
{
    int before = ui->events->list.cursor;
    return list_click(&ui->events->list, x, y) && ui->events->list.cursor == before;
}

static bool type(struct ui *ui, uint32_t key)
{
    if (!prompt_edit(&ui->events->search, key))
        return false;
    search(ui);
    return true;
}

void events_open(struct ui *ui, UNUSED int unused)
{
    if (!session_catalog(ui->session)) {
        ui_say(ui, INK_TEXT, "a recording has only the events that it was made with");
        return;
    }
    ui->events->search = (struct prompt){0};
    search(ui);
    ui_open_page(ui, PANE_EVENTS);
}

void events_sample(struct ui *ui, UNUSED int unused)
{
    if (ui_command(ui, COMMAND_SAMPLE_EVENT, ui->events->found.items[ui->events->list.cursor].name))
        ui->page_count--;
}

void events_count(struct ui *ui, UNUSED int unused)
{
    const struct catalog_entry *entry = &ui->events->found.items[ui->events->list.cursor];
    bool counted = is_counted(ui, entry->name);
    if (is_off_cpu(entry))
        events_sample(ui, 0);
    else if (ui_command(ui, counted ? COMMAND_DROP_EVENT : COMMAND_ADD_EVENT, entry->name))
        ui_say(ui, INK_TEXT, "%s %s", counted ? "dropped" : "added", entry->name);
}

static void free_pane(struct ui *ui)
{
    struct events_pane *pane = ui->events;
    MAP_FOREACH (entry, &pane->trials) {
        struct trial *trial = entry->pointer;
        free(trial->why);
        free(trial);
    }
    map_free(&pane->trials);
    vec_free(&pane->found);
    arena_free(&pane->names);
}

const struct pane events_pane = {
    .draw = draw, .move = move, .click = click, .type = type, .free = free_pane};
