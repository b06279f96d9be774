#include "ui/panes/findings.h"

#include <math.h>

#include "base/text.h"
#include "ui/ui.h"
#include "ui/widgets/paragraph.h"

#define MARGIN 3 /* the selection's pointer, the mark and a space */
#define LEAST_JUDGED_NS (900 * NS_PER_MS)
/* The list keeps its lines for so long after its last finding. */
#define KEEP_ROWS_NS (60 * NS_PER_S)
#define ROOMY_HEIGHT 16
#define NAME_LEAST_WIDTH 6

static size_t count_of(const struct ui *ui)
{
    return ui->playhead.findings ? ui->playhead.findings->list.count : 0;
}

static const struct finding *finding_at(const struct ui *ui, size_t index)
{
    return &ui->playhead.findings->list.items[index];
}

static size_t cursor_of(const struct ui *ui)
{
    const struct finding *finding = findings_find(ui->playhead.findings, ui->findings->selected);
    return finding ? (size_t)(finding - finding_at(ui, 0)) : 0;
}

/* How long before the moment on screen the history last had a fault; UINT64_MAX for never. */
static uint64_t calm_ns(struct ui *ui)
{
    const struct history *history = session_history(ui->session);
    const struct frame_digest *here = history_digest(history, ui->playhead.position);
    for (uint64_t end = ui->playhead.position + 1; here && end > history_first(history); end--) {
        const struct frame_digest *digest = history_digest(history, end - 1);
        if (digest->faults)
            return u64_excess(here->start_ns, digest->start_ns);
    }
    return UINT64_MAX;
}

int findings_rows(struct ui *ui)
{
    bool troubled = findings_fault_count(ui->playhead.findings) || calm_ns(ui) < KEEP_ROWS_NS;
    if (ui->canvas.height < ROOMY_HEIGHT)
        return troubled;
    return troubled ? LAYOUT_FINDING_ROWS : 1;
}

static void name_party(struct ui *ui, const struct party *party, int width, struct strbuf *out)
{
    text_append_clipped(out, party->name, (size_t)width, ui->canvas.ascii);
    if (party->pid > 0)
        strbuf_printf(out, " (%d)", party->pid);
}

static bool blames_another(const struct finding *finding)
{
    const struct party *victim = &finding->victim, *culprit = &finding->culprit;
    return culprit->name && (!victim->name || culprit->pid != victim->pid ||
                             strcmp(culprit->name, victim->name) != 0);
}

/* The victim, the cause and the culprit alone, with names of at most that width. */
static void abridge(struct ui *ui, const struct finding *finding, int width, struct strbuf *out)
{
    static const struct brief_words {
        const char *verb, *object, *before_culprit;
    } words[CAUSE_COUNT] = {
        [CAUSE_CPU_CONTENTION] = {"waits", " for a CPU", ", behind "},
        [CAUSE_CPU_QUOTA] = {"waits", " for its CPU quota", ", used by "},
        [CAUSE_MEMORY_LIMIT] = {"waits", " at its memory limit", ", used by "},
        [CAUSE_DISK_LIMIT] = {"waits", " at its disk limit", ", used by "},
        [CAUSE_CPU_STEAL] = {"loses", " to the hypervisor", NULL},
        [CAUSE_DISK] = {"waits", " for a disk", ", loaded by "},
        [CAUSE_MEMORY_SHORTAGE] = {"waits", " for memory", ", held by "},
        [CAUSE_MEMORY_GROWTH] = {NULL, "grows towards a memory limit", NULL},
        [CAUSE_BLOCKED] = {"is blocked", "", " by "},
        [CAUSE_DEADLOCK] = {NULL, "is in a deadlock", " with "},
        [CAUSE_OOM_KILL] = {NULL, "was killed for lack of memory", NULL},
        [CAUSE_CRASH_LOOP] = {NULL, "keeps dying", NULL},
        [CAUSE_LIMIT_REACHED] = {NULL, "has reached a limit", NULL},
        [CAUSE_LISTEN_OVERFLOW] = {NULL, "has connections dropped", " by "},
        [CAUSE_PACKET_LOSS] = {NULL, "loses packets", NULL},
        [CAUSE_BUSY_POLL] = {NULL, "spins on calls that do nothing", NULL},
        [CAUSE_OWN_CODE] = {NULL, "is simply running", NULL},
        [CAUSE_IDLE] = {NULL, "has little to do", NULL},
    };
    const struct brief_words *word = &words[finding->cause];
    strbuf_clear(out);
    strbuf_puts(out, finding->over ? "Earlier: " : "");
    if (finding->victim.name)
        name_party(ui, &finding->victim, width, out);
    else
        strbuf_puts(out, "A task");
    strbuf_printf(out, " %s", word->verb ? word->verb : "");
    if (word->verb && !isnan(finding->lost_pct))
        strbuf_printf(out, " %s%.0f%%", finding->estimated ? "~" : "", finding->lost_pct);
    strbuf_puts(out, word->object ? word->object : cause_word(finding->cause));
    if (!finding->culprit.name || !word->before_culprit)
        return;
    strbuf_puts(out, word->before_culprit);
    if (blames_another(finding))
        name_party(ui, &finding->culprit, width, out);
    else
        strbuf_puts(out, "itself");
}

/* Its sentences if they fit, since a cut could lose the culprit. */
static const char *text_within(struct ui *ui, const struct finding *finding, struct rect area)
{
    struct strbuf *text = &ui->findings->text;
    if (paragraph_height(finding->text, area.width, ui->canvas.ascii) <= area.height ||
        !cause_is_fault(finding->cause) || (!blames_another(finding) && area.height > 1))
        return finding->text;
    int name_width = area.width;
    do
        abridge(ui, finding, name_width, text);
    while (paragraph_height(strbuf_text(text), area.width, ui->canvas.ascii) > area.height &&
           --name_width >= NAME_LEAST_WIDTH);
    return strbuf_text(text);
}

/* Returns how many lines of `area` it took. */
static int draw_finding(struct ui *ui, size_t index, struct rect area)
{
    const struct finding *finding = finding_at(ui, index);
    bool is_fault = cause_is_fault(finding->cause);
    struct rect margin = rect_cut_left(&area, MARGIN), rest = area;
    struct pen mark = pen_at(&ui->canvas, margin);
    bool selected = ui->focus == PANE_FINDINGS && index == cursor_of(ui);
    pen_text(&mark, INK_ACCENT | STYLE_BOLD, selected ? "▸" : " ");
    pen_text(&mark, is_fault ? INK_ERROR : INK_DIM, is_fault ? "!" : "·");
    style look = !is_fault ? INK_DIM : index == 0 ? STYLE_BOLD : INK_TEXT;
    paragraph_draw(&ui->canvas, &rest, look, text_within(ui, finding, area));
    int rows = int_max(area.height - rest.height, 1);
    for (int row = 0; selected && row < rows; row++)
        pen_restyle(pen_next_line(&ui->canvas, &area), INK_SELECTED);
    return rows;
}

static void draw_list(struct ui *ui, struct rect area)
{
    struct findings_pane *pane = ui->findings;
    size_t count = count_of(ui), rows = (size_t)int_min(area.height, LAYOUT_FINDING_ROWS);
    size_t cursor = ui->focus == PANE_FINDINGS ? cursor_of(ui) : 0;
    pane->top = u64_min(u64_max(pane->top, u64_excess(cursor + 1, rows)), cursor);
    pane->top = u64_min(pane->top, u64_excess(count, rows));
    size_t end = u64_min(pane->top + rows, count), row = 0;
    for (size_t i = pane->top; i < end; i++) {
        struct rect room = area;
        room.height = (int)(rows - row - (end - 1 - i));
        if (i + 1 == end && end < count) {
            struct pen more = pen_at(&ui->canvas, room);
            pen_right(&more, INK_DIM, " +%zu more ", count - end);
            room.width = more.room.width;
        }
        for (int taken = draw_finding(ui, i, room); taken > 0; taken--) {
            pane->on_row[row++] = i + 1;
            rect_cut_top(&area, 1);
        }
    }
    struct pen pen = pen_at(&ui->canvas, area);
    pen_skip(&pen, MARGIN);
    if (!rect_is_empty(area))
        pen_printf(&pen, INK_DIM, "%s %s. %s the evidence.",
                   count > 1 ? "The first began at" : "Since",
                   ui_time_near(ui, finding_at(ui, 0)->since_ns).text,
                   ui->focus == PANE_FINDINGS ? "Enter shows" : "Press ! and Enter for");
}

static bool has_seen_enough(const struct ui *ui)
{
    uint64_t seen_ns = ui->playhead.totals ? ui->playhead.totals->elapsed_ns : 0;
    for (size_t i = 0; !ui->playhead.totals && i < ui->playhead.window_count; i++)
        seen_ns = u64_sum(seen_ns, ui->playhead.window[i]->elapsed_ns);
    return ui->playhead.findings &&
           (seen_ns >= LEAST_JUDGED_NS || ui->playhead.window_count == PLAYHEAD_WINDOW_FRAMES);
}

static void draw_calm(struct ui *ui, struct rect area)
{
    struct pen pen = pen_next_line(&ui->canvas, &area);
    pen_skip(&pen, 1);
    if (!has_seen_enough(ui)) {
        bool goes_on = ui->state->phase == PHASE_COUNTING && !ui->playhead.held;
        pen_text(&pen, INK_DIM,
                 goes_on ? "Looking for trouble…" : "Too little is measured to judge.");
        return;
    }
    const char *unknown = ui->playhead.findings->unknown;
    uint64_t ago_ns = calm_ns(ui);
    pen_text(&pen, INK_DIM, "No trouble found.");
    if (ago_ns != UINT64_MAX && !ui->playhead.totals)
        pen_whole(&pen, INK_DIM, " { goes to the last, %s before.",
                  units_duration((ago_ns + NS_PER_S / 2) / NS_PER_S * NS_PER_S, true).text);
    if (unknown && !pen_whole(&pen, INK_DIM, " %s", unknown) &&
        !pen_whole(&pen, INK_DIM, " %.*s.", (int)strcspn(unknown, "."), unknown) &&
        !pen_whole(&pen, INK_DIM, " Not all can be seen: ! says what."))
        pen_whole(&pen, INK_DIM, " ! says what is unseen.");
}

static void draw(struct ui *ui, struct rect area)
{
    memset(ui->findings->on_row, 0, sizeof ui->findings->on_row);
    if (evidence_is_open(ui))
        evidence_draw(ui, area);
    else if (count_of(ui))
        draw_list(ui, area);
    else
        draw_calm(ui, area);
}

static void move(struct ui *ui, enum motion motion)
{
    if (evidence_is_open(ui)) {
        list_scroll(&ui->findings->evidence.list, motion);
    } else if (count_of(ui)) {
        struct list list = {.cursor = (int)cursor_of(ui), .count = (int)count_of(ui)};
        list_move(&list, motion);
        ui->findings->selected = finding_at(ui, (size_t)list.cursor)->identity;
    }
}

/* One click opens a finding, as it would a link. */
static bool click(struct ui *ui, UNUSED int x, int y)
{
    int row = y - ui->layout.tiles[PANE_FINDINGS].y;
    size_t number = row < LAYOUT_FINDING_ROWS ? ui->findings->on_row[row] : 0;
    if (number == 0 || number > count_of(ui))
        return false;
    ui->findings->selected = finding_at(ui, number - 1)->identity;
    return true;
}

void findings_focus(struct ui *ui, UNUSED int unused)
{
    const struct findings *findings = ui->playhead.findings;
    bool leaves = ui_active_pane(ui) == PANE_FINDINGS && !evidence_is_open(ui);
    if (!evidence_close(ui))
        ui->findings->selected = 0;
    ui->page_count = 0;
    ui->focus = count_of(ui) && !leaves ? PANE_FINDINGS : PANE_TASKS;
    if (!count_of(ui))
        ui_say(ui, INK_TEXT, "There is no finding at this moment. %s",
               findings && findings->unknown ? findings->unknown : "{ goes to an earlier one.");
}

void findings_open(struct ui *ui, UNUSED int unused)
{
    if (evidence_is_open(ui)) {
        evidence_select_other(ui);
    } else if (count_of(ui)) {
        ui->findings->selected = finding_at(ui, cursor_of(ui))->identity;
        evidence_open(ui, finding_at(ui, cursor_of(ui)));
    }
}

static void free_pane(struct ui *ui)
{
    evidence_free(&ui->findings->evidence);
    strbuf_free(&ui->findings->text);
}

const struct pane findings_pane = {.draw = draw, .move = move, .click = click, .free = free_pane};
