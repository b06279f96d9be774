/*
 * A stand-in for the session, and ways to press keys and read the canvas. It defines the session's
 * functions, so each test program includes it once.
 */
#pragma once

#include <locale.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "base/mem.h"
#include "model/sum.h"
#include "profile/report.h"
#include "tests/support/frames.h"
#include "tests/support/scenes.h"
#include "ui/bindings.h"
#include "ui/dispatch.h"
#include "ui/display.h"

struct session {
    struct session_state state;
    struct run_info run;
    event_list chosen_events;
    struct history *history;
    struct findings_log *findings;
    struct sum *sum;
    struct frame *totals;
    struct catalog *catalog;
    struct strbuf output, screen;
    struct listing listing;
    struct ui *ui;
    enum command_kind last_command;
    struct frame *baseline;
    bool lists_idle, saved_with_baseline;
    int signal, signalled_pid, nice;
    uint64_t saved_samples;
    int width;
};

const struct session_state *session_state(const struct session *session)
{
    return &session->state;
}

bool session_command(struct session *session, const struct command *command, struct error *error)
{
    bool on = command->argument && strcmp(command->argument, "on") == 0;
    bool *const switches[COMMAND_KIND_COUNT] = {
        [COMMAND_OFF_CPU] = &session->state.off_cpu, [COMMAND_IDLE_TASKS] = &session->lists_idle};
    if (command->kind >= COMMAND_OF_PROBE) {
        probe_set probe = PROBE_BIT(command->kind - COMMAND_OF_PROBE);
        session->state.probes = on ? session->state.probes | probe : session->state.probes & ~probe;
    }
    if (switches[command->kind])
        *switches[command->kind] = on;
    session->last_command = command->kind;
    return command->kind != COMMAND_PERIOD || error_fail(error, "refused\nin two lines");
}

bool session_send_signal(struct session *session, UNUSED const struct frame *frame,
                         const struct task_info *task, int number, UNUSED struct error *error)
{
    session->signal = number;
    session->signalled_pid = task->pid;
    return true;
}

bool session_renice(struct session *session, UNUSED const struct frame *frame,
                    const struct task_info *task, struct renice *renice, UNUSED struct error *error)
{
    session->signalled_pid = task->pid;
    renice->nice = session->nice += renice->step;
    return true;
}

bool session_save_flamegraph(struct session *session, const struct profile_side *profile,
                             const struct profile_side *baseline, struct strbuf *path,
                             UNUSED struct error *error)
{
    struct profile_report report;
    profile_report_build(&report, &profile->query, PROFILE_BY_FUNCTION);
    session->saved_samples = report.totals.samples;
    session->saved_with_baseline = baseline != NULL;
    profile_report_free(&report);
    strbuf_puts(path, "flame.svg");
    return true;
}

struct frame *session_baseline(const struct session *session)
{
    return session->baseline;
}

uint64_t session_delay_left_ns(UNUSED const struct session *session)
{
    return NS_PER_S;
}

struct findings_log *session_findings(struct session *session)
{
    return session->findings;
}

struct history *session_history(struct session *session)
{
    return session->history;
}

struct frame *session_totals(struct session *session)
{
    if (!session->totals)
        session->totals = sum_snapshot(session->sum);
    return session->totals;
}

const struct strbuf *session_command_output(const struct session *session)
{
    return &session->output;
}

struct catalog *session_catalog(struct session *session)
{
    return session->catalog;
}

const struct listing *session_annotate(struct session *session, UNUSED uint64_t object_id,
                                       uint64_t offset)
{
    session->listing.lines.count = 0;
    for (uint32_t i = 0; i < 40; i++)
        vec_push(
            &session->listing.lines,
            (struct listing_line){offset + i, 1, i, "nop", "/src/日本.c", i / 3, "\tx\033++;"});
    return &session->listing;
}

static inline void add_frame(struct session *session, struct frame *frame)
{
    if (!session->findings)
        session->findings = findings_log_create(session->history, session->run.whole_machine);
    findings_log_add(session->findings, frame);
    history_add(session->history, frame);
    sum_add(session->sum, frame);
    frame_release(frame);
    frame_release(session->totals);
    session->totals = NULL;
    session->state.frames_serial++;
}

static inline struct session *begin(struct frame *(*scene)(uint64_t), uint64_t frame_count)
{
    struct session *session = mem_zeroed(1, sizeof *session);
    struct frame *first = scene(1);
    session->run = frames_run(first);
    frame_release(first);
    session->state = (struct session_state){.phase = PHASE_COUNTING,
                                            .run = &session->run,
                                            .interval_ns = NS_PER_S,
                                            .chosen_events = &session->chosen_events};
    session->width = 100;
    session->history = history_create(HISTORY_DEFAULT_BYTES);
    session->sum = sum_create(SUM_SMALL_PROFILE);
    session->catalog = catalog_create(os_real());
    for (uint64_t seq = 1; seq <= frame_count; seq++)
        add_frame(session, scene(seq));
    session->ui = display_create(session, &(struct options){0});
    return session;
}

static inline void end(struct session *session)
{
    display_destroy(session->ui);
    catalog_destroy(session->catalog);
    frame_release(session->baseline);
    frame_release(session->totals);
    sum_destroy(session->sum);
    findings_log_destroy(session->findings);
    history_destroy(session->history);
    run_info_free(&session->run);
    vec_free(&session->listing.lines);
    strbuf_free(&session->output);
    strbuf_free(&session->screen);
    free(session);
}

/* Also checks that no control character and no half of a wide one is on the canvas. */
static inline void draw(struct session *session, int width, int height)
{
    struct canvas *canvas = &session->ui->canvas;
    ui_sync(session->ui);
    canvas_reset(canvas, width, height);
    /* So that no real event is opened. */
    session->ui->answers_key |= ui_active_pane(session->ui) == PANE_EVENTS;
    display_draw(session->ui);
    for (int y = 0; y < height; y++) {
        const struct canvas_cell *row = canvas_row(canvas, y);
        for (int x = 0; x < width; x++) {
            uint32_t code = row[x].code;
            bool printable = (code >= ' ' && code < 0x7f) || (code >= 0xa0 && !canvas->ascii);
            if (code ? !printable : x == 0 || row[x - 1].code < 0x1100)
                fail_msg("U+%04X at %d,%d of %dx%d", code, x, y, width, height);
        }
    }
}

static inline void press(struct session *session, const char *keys)
{
    for (; *keys; keys++) {
        draw(session, session->width, 40);
        dispatch_input(session->ui, (struct input){.key = (uint32_t)*keys});
    }
}

/* In ASCII, with each run of spaces as one. */
static inline const char *screen_of(struct session *session)
{
    struct strbuf *text = &session->screen;
    session->ui->canvas.ascii = session->ui->canvas.colorless = true;
    draw(session, session->width, 40);
    strbuf_clear(text);
    for (int i = 0; i < session->width * 40; i++) {
        char byte = (char)session->ui->canvas.cells[i].code;
        if (byte != ' ' || text->length == 0 || text->bytes[text->length - 1] != ' ')
            strbuf_putc(text, byte);
        if (i % session->width == session->width - 1)
            strbuf_putc(text, '\n');
    }
    return strbuf_text(text);
}

/* cmocka would cut a whole screen short. */
static inline void fail_about(const struct session *session, const char *what, const char *text)
{
    fputs(strbuf_text(&session->screen), stderr);
    fail_msg("%s \"%s\" on the screen above", what, text);
}

static inline void assert_shows(struct session *session, const char *text)
{
    if (!strstr(screen_of(session), text))
        fail_about(session, "no", text);
}

static inline void assert_lacks(struct session *session, const char *text)
{
    if (strstr(screen_of(session), text))
        fail_about(session, "unwanted", text);
}

static inline void press_key(struct session *session, uint32_t key)
{
    draw(session, session->width, 40);
    dispatch_input(session->ui, (struct input){.key = key});
}
