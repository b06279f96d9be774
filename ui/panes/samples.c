#include "ui/panes/samples.h"

#include <math.h>
#include <string.h>

#include "profile/name.h"
#include "ui/panes/sleeps.h"
#include "ui/ui.h"
#include "ui/widgets/chart.h"
#include "ui/widgets/chrome.h"

/* What is in force, so that a key shows at once; for the past, what was. */
static const struct profile_setup *setup_shown(const struct ui *ui,
                                               const struct profile_totals *totals)
{
    bool live = ui->state->origin == ORIGIN_LIVE && !ui->playhead.held;
    return live && ui->state->sampling ? ui->state->sampling : totals->setup;
}

/* Whether the event's name fitted too. */
static bool tag_density(struct pen *title, const struct profile_setup *setup)
{
    uint64_t asked = setup->asked ? setup->asked : setup->value;
    struct units_text value = units_grouped_count(asked);
    if (setup->mode == SAMPLE_PERIOD && setup->unit == WEIGHT_CPU_NS)
        value = units_duration(asked, title->canvas->ascii);
    const char *mode = setup->mode == SAMPLE_FREQUENCY ? "frequency" : "period";
    const char *unit = setup->mode == SAMPLE_FREQUENCY ? " Hz" : "";
    if (chrome_tag(title, INK_TEXT, "%s, %s %s%s", setup->event, mode, value.text, unit))
        return true;
    if (!chrome_tag(title, INK_TEXT, "%s %s%s", mode, value.text, unit))
        chrome_tag(title, INK_TEXT, "%s", mode);
    return false;
}

/* What a narrow title has no room for is appended to `overflow`. */
static void draw_title(struct ui *ui, struct pen title, const struct profile_totals *totals,
                       struct strbuf *overflow)
{
    const struct profile_setup *setup = setup_shown(ui, totals);
    const char *span = ui->samples.since_start ? "since start," : "last";
    struct units_text length = units_duration(totals->elapsed_ns, ui->canvas.ascii);
    if (setup && !tag_density(&title, setup))
        strbuf_printf(overflow, " %s,", setup->event);
    if (totals->setup && !chrome_tag_right(&title, ui->samples.since_start ? INK_ACCENT : INK_DIM,
                                           "%s %s", span, length.text))
        strbuf_printf(overflow, " %s %s,", span, length.text);
    chrome_rule(&title);
}

static const char *name_of_wait(enum field_id state)
{
    return state == FIELD_WAIT_QUEUED ? "CPU" : strchr(field_table[state].name, '.') + 1;
}

/* What makes the shares less than they seem comes first, where it is never cut off. */
static void draw_warnings(const struct ui *ui, struct pen *pen, const struct profile_totals *totals)
{
    const struct profile_setup *setup = totals->setup;
    if (totals->lost > 0)
        pen_whole(pen, INK_ERROR, " lost %s ", units_compact((double)totals->lost).text);
    if (totals->throttled > 0)
        pen_whole(pen, INK_ERROR, " throttled %s× ", units_compact((double)totals->throttled).text);
    if (totals->samples > 0 && totals->samples < PROFILE_ROUGH_SAMPLES)
        pen_whole(pen, INK_WARNING, " rough: only %u sample%s ", (unsigned)totals->samples,
                  totals->samples == 1 ? "" : "s");
    if (ui->samples.by_wait && setup->unit == WEIGHT_WAIT_NS)
        pen_whole(pen, INK_ACCENT | STYLE_BOLD, " only %s waits ", name_of_wait(ui->samples.wait));
    if (ui->samples.hide_kernel || ui->samples.hide_user)
        pen_whole(pen, INK_WARNING, " %s hidden ",
                  ui->samples.hide_kernel ? "kernel" : "user code");
    if (setup->asked && setup->asked != setup->value)
        pen_whole(pen, INK_WARNING, " kernel limit %s ", units_grouped_count(setup->value).text);
}

/* Without CPU-wide permission the tasks of others have rows, from /proc, but no samples. */
static bool samples_only_own_tasks(const struct ui *ui)
{
    const struct run_info *run = ui->state->run;
    return run->whole_machine && run->source && strcmp(run->source, "cpu") != 0 &&
           strcmp(run->source, "bpf") != 0;
}

static void draw_achieved(const struct ui *ui, struct pen *pen, const struct profile_totals *totals)
{
    const struct profile_setup *setup = totals->setup;
    double elapsed_ns = fmax((double)totals->elapsed_ns, 1);
    double taken = (double)totals->samples + (double)totals->hidden_samples;
    pen_whole(pen, INK_TEXT, " got %s/s",
              units_compact(taken * (double)NS_PER_S / elapsed_ns).text);
    /* The rate asked for is per second on CPU. */
    bool follows_cpu = setup->mode == SAMPLE_FREQUENCY || setup->unit == WEIGHT_CPU_NS;
    double cpus = (double)ui->samples.cpu_ns.value / elapsed_ns;
    if (samples_only_own_tasks(ui)) {
        pen_whole(pen, INK_WARNING, ", own tasks only");
    } else if (follows_cpu && setup->unit != WEIGHT_WAIT_NS &&
               quality_has_value(ui->samples.cpu_ns.quality)) {
        const char *mark = value_mark(ui->samples.cpu_ns.quality);
        if (cpus > 1.005)
            pen_whole(pen, INK_DIM, " from %s%.1f busy CPUs", mark, cpus);
        else
            pen_whole(pen, INK_DIM, ", on CPU %s%.*f%% of the time", mark, cpus < 0.1, 100 * cpus);
    }
    if (setup->user_only)
        pen_whole(pen, INK_DIM, ", user mode only");
    if (totals->lost == 0)
        pen_whole(pen, INK_DIM, ", lost 0");
    if (totals->samples >= PROFILE_ROUGH_SAMPLES)
        pen_whole(pen, INK_DIM, ", %s samples", units_grouped_count(totals->samples).text);
}

/* NULL where there are samples that match the title. */
static const char *absence(const struct ui *ui, const struct profile_totals *totals)
{
    const struct profile_setup *setup = setup_shown(ui, totals);
    if (!setup && ui->state->sampling_error)
        return ui->state->sampling_error;
    if (!setup)
        return ui->state->origin == ORIGIN_LIVE ? "Sampling is off; p turns it on."
                                                : "No samples were recorded.";
    if (!playhead_frame(&ui->playhead))
        return "No samples yet.";
    if (!totals->setup || strcmp(setup->event, totals->setup->event) != 0)
        return "The first samples come with the next interval.";
    return ui->samples.has_tasks ? NULL
                                 : "Samples belong to tasks, and this row has none of its own.";
}

bool samples_draw_heading(struct ui *ui, struct rect *area, bool focused, const char *name,
                          const struct profile_totals *totals)
{
    struct strbuf text = {0};
    struct pen title =
        chrome_title_about(&ui->canvas, area, focused, name, ui->samples.subset.label);
    draw_title(ui, title, totals, &text);
    const char *why = absence(ui, totals);
    if ((why || profile_is_empty(totals) ||
         (ui->samples.by_wait && totals->setup->unit != WEIGHT_WAIT_NS)) &&
        sleeps_draw(ui, *area)) {
        strbuf_free(&text);
        return false;
    }
    if (!why) {
        struct pen pen = pen_next_line(&ui->canvas, area);
        draw_warnings(ui, &pen, totals);
        pen_whole(&pen, INK_DIM, "%s", strbuf_text(&text));
        draw_achieved(ui, &pen, totals);
    }
    strbuf_free(&text);
    if (!why && profile_is_empty(totals) && samples_only_own_tasks(ui))
        why = "No samples in this time. Only your own tasks can be sampled; ? says why.";
    strbuf_clear(&ui->scratch);
    if (!why && profile_is_empty(totals)) {
        strbuf_printf(&ui->scratch, "No samples: %s.%s", profile_why_empty(totals),
                      totals->setup->unit == WEIGHT_CPU_NS ? " To see where a task waits: y or O."
                                                           : "");
        why = strbuf_text(&ui->scratch);
    }
    if (why)
        chrome_empty(&ui->canvas, *area, why);
    return !why;
}

struct pen samples_draw_brief_heading(struct ui *ui, struct rect *area,
                                      const struct profile_totals *totals)
{
    struct pen title =
        chrome_title_about(&ui->canvas, area, false, "profile", ui->samples.subset.label);
    chrome_tag_right(&title, INK_DIM, "Tab opens it");
    if (setup_shown(ui, totals))
        tag_density(&title, setup_shown(ui, totals));
    chrome_rule(&title);
    struct pen pen = pen_next_line(&ui->canvas, area);
    const char *why = absence(ui, totals);
    if (why || profile_is_empty(totals)) {
        if (!sleeps_draw_brief(ui, &pen))
            pen_printf(&pen, INK_DIM, " %s", why ? why : "No samples in this time.");
        return pen_cut_left(&pen, 0);
    }
    draw_warnings(ui, &pen, totals);
    if (samples_only_own_tasks(ui))
        pen_whole(&pen, INK_WARNING, " own tasks only ");
    return pen;
}

void samples_offer_stacks(struct ui *ui, struct rect *area, const struct profile_totals *totals)
{
    if (totals->setup->call_graph)
        return;
    const char *text = "Call stacks are off: C turns them on.";
    if (ui->state->origin != ORIGIN_LIVE)
        text = "This was recorded without call stacks (-g).";
    else if (ui->state->sampling && ui->state->sampling->call_graph)
        text = "Call stacks come with the next interval.";
    chrome_hint(&ui->canvas, area, INK_WARNING, text);
}

void samples_tell_baseline(struct ui *ui, struct rect *area, bool compared)
{
    if (!baseline_frame(&ui->tasks.baseline) || area->height < 3)
        return;
    struct pen pen = pen_next_line(&ui->canvas, area);
    if (!compared) {
        pen_text(&pen, INK_WARNING, " Not compared: the baseline has no such samples.");
        return;
    }
    pen_printf(&pen, INK_ACCENT | STYLE_BOLD, " change from %s", ui_baseline_name(ui).text);
    if (ui_active_pane(ui) == PANE_FLAME)
        pen_whole(&pen, INK_DIM, ": red and + for more, blue and - for less");
}

void samples_draw_share(struct pen *pen, double share)
{
    struct pen cell = pen_cut_left(pen, SHARE_WIDTH);
    style look = share >= 0.2 ? INK_HIGH | STYLE_BOLD : share >= 0.05 ? STYLE_BOLD : INK_TEXT;
    pen_right(&cell, share > 0 ? look : INK_DIM, "%.1f%%", 100 * share);
}

void samples_draw_rate(struct pen *pen, const struct profile_totals *totals, uint64_t weight)
{
    struct pen cell = pen_cut_left(pen, RATE_WIDTH);
    double rate = profile_rate(totals, weight);
    bool percent = totals->setup->unit != WEIGHT_EVENTS;
    pen_right(&cell, weight ? INK_TEXT : INK_DIM, "%s",
              percent ? units_grouped(rate, rate < 1000).text : units_compact(rate).text);
}

void samples_draw_rate_heading(struct pen *pen, const struct profile_totals *totals)
{
    static const char *const titles[] = {
        [WEIGHT_EVENTS] = "EVENTS/s", [WEIGHT_CPU_NS] = "CPU%", [WEIGHT_WAIT_NS] = "WAIT%"};
    struct pen cell = pen_cut_left(pen, RATE_WIDTH);
    pen_right(&cell, CHROME_HEADING, "%s", titles[totals->setup->unit]);
}

const char *samples_function_name(const struct profile_function *function)
{
    if (function->label || function->symbol)
        return function->label ? function->label : function->symbol;
    return function->state == FUNCTION_PENDING ? "(loading symbols)" : "(no symbols)";
}

void samples_draw_name(struct pen *pen, style look, const struct profile_function *function)
{
    struct strbuf name = {0};
    profile_name_shorten(&name, samples_function_name(function), (size_t)pen->room.width,
                         pen->canvas->ascii ? "..." : "…");
    pen_text(pen, look, strbuf_text(&name));
    if (function->inlined)
        pen_whole(pen, look, " [i]");
    strbuf_free(&name);
}

enum ink samples_ink(const struct profile_object *object)
{
    return object && object->kernel ? INK_KERNEL : INK_USER;
}

void samples_draw_function(struct pen pen, const struct profile_function *function, double bar)
{
    int width = pen.room.width;
    pen_skip(&pen, 2);
    struct pen name = pen_cut_left(&pen, width < 45 ? width : int_min(width * 11 / 20, 110));
    struct pen chart = pen_cut_left(&pen, int_min(pen.room.width * 9 / 20, 56));
    pen_skip(&chart, 1);
    pen_skip(&pen, 1);
    if (!function) {
        pen_text(&name, CHROME_HEADING, "FUNCTION");
        pen_text(&pen, CHROME_HEADING, "OBJECT");
        return;
    }
    const struct profile_object *object = function->object;
    samples_draw_name(&name, function->symbol ? INK_TEXT : INK_DIM, function);
    /* A hint ends in its fix, so it is shown whole or not at all. The status has it too. */
    if (function->state == FUNCTION_UNKNOWN && function->signature)
        pen_whole(&name, INK_DIM, " (no symbol)");
    else if (function->state == FUNCTION_UNKNOWN && object->hint)
        pen_whole(&name, INK_DIM, " %s", object->hint);
    chart_bar(chart, bar, samples_ink(object));
    pen_text(&pen, object->kernel ? INK_KERNEL : INK_DIM, object->name);
}
