#include "ui/panes/evidence.h"

#include "diagnose/wording.h"
#include "ui/ui.h"
#include "ui/widgets/chrome.h"
#include "ui/widgets/paragraph.h"

#define LABEL_WIDTH 9
/* Idle tasks come with the first frame that begins after they are asked for. */
#define SEEK_FRAMES 3

bool evidence_is_open(const struct ui *ui)
{
    return ui->shows_evidence;
}

static bool is_measuring(const struct ui *ui)
{
    return ui->state->origin == ORIGIN_LIVE && ui->state->phase != PHASE_ENDED &&
           !ui->playhead.held;
}

static bool select_in(struct ui *ui, const struct frame *frame, const struct party *party)
{
    VEC_FOREACH (task, &frame->tasks) {
        if (party->process_id ? task->info.process_id == party->process_id
                              : party->pid > 0 && task->info.pid == party->pid) {
            task_view_reveal(&ui->tasks, frame, task);
            ui_sync(ui);
            return true;
        }
    }
    return false;
}

static bool select_party(struct ui *ui, const struct party *party)
{
    const struct playhead *playhead = &ui->playhead;
    bool found = party->name && playhead->totals && select_in(ui, playhead->totals, party);
    for (size_t i = playhead->window_count; party->name && !found && i-- > 0;)
        found = select_in(ui, playhead->window[i], party);
    return found;
}

static const struct party *wanted_party(const struct evidence_view *view)
{
    const struct finding *finding = view->finding;
    return view->on_victim || !finding->culprit.name ? &finding->victim : &finding->culprit;
}

static void end_seeking(struct ui *ui)
{
    ui->evidence->seek_until_seq = 0;
    ui->seeks_culprit = false;
}

static void say_no_row(struct ui *ui, const struct party *party)
{
    if (party->name && party->pid > 0 && is_measuring(ui) && !ui->state->run->whole_machine)
        ui_say(ui, INK_TEXT, "%s is outside the target; ratetop -p %d shows it", party->name,
               party->pid);
    else if (party->name)
        ui_say(ui, INK_TEXT, "%s has no row at this moment", party->name);
}

/* The victim stands in for a culprit without a row, until a frame lists the sleepers. */
static void go_to_party(struct ui *ui)
{
    struct evidence_view *view = ui->evidence;
    const struct party *party = wanted_party(view);
    end_seeking(ui);
    if (select_party(ui, party))
        return;
    ui->seeks_culprit = party->pid > 0 && is_measuring(ui);
    if (ui->seeks_culprit)
        view->seek_until_seq = playhead_frame(&ui->playhead)->seq + SEEK_FRAMES;
    else
        say_no_row(ui, party);
    select_party(ui, &view->finding->victim);
    ui_sync(ui);
}

static void go_on_seeking(struct ui *ui)
{
    struct evidence_view *view = ui->evidence;
    if (select_party(ui, wanted_party(view))) {
        end_seeking(ui);
    } else if (!is_measuring(ui) || playhead_frame(&ui->playhead)->seq >= view->seek_until_seq) {
        say_no_row(ui, wanted_party(view));
        end_seeking(ui);
    }
}

static enum pane_id pane_for(const struct finding *finding)
{
    const char *state = finding->evidence[EVIDENCE_CULPRIT_STATE].text;
    switch (finding->cause) {
    case CAUSE_CPU_CONTENTION:
        return finding->culprit.name ? PANE_PROFILE : PANE_WAITS;
    case CAUSE_BLOCKED:
        return state && strcmp(state, "running") == 0 ? PANE_PROFILE : PANE_WAITS;
    case CAUSE_DISK:
    case CAUSE_DISK_LIMIT:
        return PANE_IO;
    case CAUSE_BUSY_POLL:
    case CAUSE_LIMIT_REACHED:
        return PANE_SYSCALLS;
    case CAUSE_LISTEN_OVERFLOW:
    case CAUSE_PACKET_LOSS:
        return PANE_NET;
    case CAUSE_MEMORY_GROWTH:
    case CAUSE_OOM_KILL:
    case CAUSE_CRASH_LOOP:
    case CAUSE_OWN_CODE:
        return PANE_PROFILE;
    default:
        return PANE_WAITS;
    }
}

/* Whether the pane has, or will have, something to show. A refusal is no news here. */
static bool provide(struct ui *ui, enum pane_id pane)
{
    enum probe_id probe = probe_of_pane(pane);
    if (probe == PROBE_COUNT)
        return true;
    if (!is_measuring(ui))
        return !ui_absence_of(ui, probe);
    if (ui->state->probes & PROBE_BIT(probe))
        return true;
    struct error error = {0};
    ui->evidence->turned_on_probe =
        session_command(ui->session, &(struct command){COMMAND_OF_PROBE + probe, "on"}, &error);
    return ui->evidence->turned_on_probe;
}

static void hold(struct evidence_view *view, struct findings *findings,
                 const struct finding *finding)
{
    findings_retain(findings);
    findings_release(view->findings);
    view->findings = findings;
    view->finding = finding;
}

void evidence_open(struct ui *ui, const struct finding *finding)
{
    struct evidence_view *view = ui->evidence;
    hold(view, ui->playhead.findings, finding);
    ui->shows_evidence = true;
    enum pane_id pane = pane_for(finding);
    view->detail_before = ui->detail;
    if (provide(ui, pane))
        ui->detail = pane;
    else if (pane == PANE_IO)
        ui_open_page(ui, PANE_DEVICES);
    view->detail = ui->detail;
    ui->focus = PANE_TASKS;
    go_to_party(ui);
}

void evidence_select_other(struct ui *ui)
{
    ui->evidence->on_victim = !ui->evidence->on_victim;
    go_to_party(ui);
}

void evidence_free(struct evidence_view *view)
{
    findings_release(view->findings);
    strbuf_free(&view->text);
    strbuf_free(&view->line);
    *view = (struct evidence_view){0};
}

bool evidence_close(struct ui *ui)
{
    struct evidence_view *view = ui->evidence;
    if (!view->finding)
        return false;
    if (view->turned_on_probe)
        session_command(ui->session,
                        &(struct command){COMMAND_OF_PROBE + probe_of_pane(view->detail), "off"},
                        NULL);
    if (ui->detail == view->detail)
        ui->detail = view->detail_before;
    end_seeking(ui);
    evidence_free(view);
    ui->shows_evidence = false;
    return true;
}

/* Counts the lines, and draws those that the list has in view. */
struct writer {
    struct ui *ui;
    const struct list *list; /* NULL to count alone */
    int count;
};

static void write_part(struct writer *writer, const char *label, style look, const char *text)
{
    struct canvas *canvas = &writer->ui->canvas;
    struct strbuf *line = &writer->ui->evidence->line;
    const struct list *list = writer->list;
    int indent = label ? LABEL_WIDTH : 0;
    for (; *text; writer->count++, label = "") {
        text = paragraph_break(text, int_max(canvas->width - 1 - indent, 1), canvas->ascii, line);
        if (!list || writer->count < list->top || writer->count >= list_end(list))
            continue;
        struct pen pen = chrome_row(canvas, list, writer->count);
        struct pen heading = pen_cut_left(&pen, indent);
        pen_text(&heading, CHROME_HEADING, label ? label : "");
        pen_text(&pen, look, strbuf_text(line));
    }
}

static int write_all(struct ui *ui, const struct list *list)
{
    const struct finding *finding = ui->evidence->finding;
    struct strbuf *text = &ui->evidence->text;
    struct writer writer = {ui, list, 0};
    write_part(&writer, NULL, STYLE_BOLD, finding->text);
    write_part(&writer, "next", INK_TEXT, finding->advice);
    for (size_t i = 0; i < finding->hop_count; i++) {
        strbuf_clear(text);
        party_describe(i ? &finding->chain[i - 1].task : &finding->victim, text);
        strbuf_puts(text, " waits ");
        hop_describe(&finding->chain[i], text);
        write_part(&writer, i ? "" : "chain", INK_TEXT, strbuf_text(text));
    }
    strbuf_clear(text);
    finding_describe_evidence(finding, ui->canvas.ascii, text);
    write_part(&writer, "numbers", INK_TEXT, strbuf_text(text));
    return writer.count;
}

int evidence_prepare(struct ui *ui)
{
    struct evidence_view *view = ui->evidence;
    if (!view->finding)
        return 0;
    const struct finding *now = findings_find(ui->playhead.findings, view->finding->identity);
    if (now)
        hold(view, ui->playhead.findings, now);
    if (view->seek_until_seq)
        go_on_seeking(ui);
    view->rows = int_max(view->rows, 1 + write_all(ui, NULL));
    return view->rows;
}

static void draw_times(struct ui *ui, struct pen *title)
{
    const struct evidence_view *view = ui->evidence;
    const struct finding *finding = view->finding;
    uint64_t ns = u64_excess(finding->until_ns, finding->since_ns);
    struct units_text length = units_duration(
        ns < NS_PER_S ? ns : (ns + NS_PER_S / 2) / NS_PER_S * NS_PER_S, ui->canvas.ascii);
    if (view->findings != ui->playhead.findings || finding->over)
        chrome_tag(title, INK_ACCENT, "last seen at %s", ui_time_near(ui, finding->until_ns).text);
    chrome_tag(title, INK_TEXT, "since %s, for %s", ui_time_near(ui, finding->since_ns).text,
               length.text);
}

void evidence_draw(struct ui *ui, struct rect area)
{
    struct evidence_view *view = ui->evidence;
    bool focused = ui_active_pane(ui) == PANE_FINDINGS;
    struct pen title = chrome_title_about(&ui->canvas, &area, focused, "finding",
                                          cause_word(view->finding->cause));
    list_place(&view->list, (size_t)write_all(ui, NULL), area);
    draw_times(ui, &title);
    if (list_end(&view->list) < view->list.count)
        chrome_tag_right(&title, INK_DIM, "%s↓ more", focused ? "" : "Shift-Tab, ");
    else
        chrome_tag_right(&title, INK_DIM, "Esc closes it");
    chrome_rule(&title);
    write_all(ui, &view->list);
}
