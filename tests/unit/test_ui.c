/* The screen on a canvas. This file stands in for the session, whose functions it defines. */
#include <locale.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/mem.h"
#include "model/sum.h"
#include "tests/support/frames.h"
#include "tests/support/scenes.h"
#include "ui/bindings.h"
#include "ui/dispatch.h"
#include "ui/display.h"

struct session {
    struct session_state state;
    struct run_info run;
    struct history *history;
    struct sum *sum;
    struct frame *totals;
    struct catalog *catalog;
    struct strbuf output, screen;
    struct listing listing;
    struct ui *ui;
    enum command_kind last_command;
};

const struct session_state *session_state(const struct session *session)
{
    return &session->state;
}

bool session_command(struct session *session, const struct command *command, struct error *error)
{
    session->last_command = command->kind;
    return command->kind != COMMAND_PERIOD || error_fail(error, "refused\nin two lines");
}

uint64_t session_delay_left_ns(UNUSED const struct session *session)
{
    return NS_PER_S;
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

static void add_frame(struct session *session, struct frame *frame)
{
    history_add(session->history, frame);
    sum_add(session->sum, frame);
    frame_release(frame);
    frame_release(session->totals);
    session->totals = NULL;
    session->state.frames_serial++;
}

static struct session *begin(struct frame *(*scene)(uint64_t), uint64_t frame_count)
{
    struct session *session = mem_zeroed(1, sizeof *session);
    struct frame *first = scene(1);
    session->run = frames_run(first);
    frame_release(first);
    session->state = (struct session_state){
        .phase = PHASE_COUNTING, .run = &session->run, .interval_ns = NS_PER_S};
    session->history = history_create(HISTORY_DEFAULT_BYTES);
    session->sum = sum_create(SUM_SMALL_PROFILE);
    session->catalog = catalog_create(os_real());
    for (uint64_t seq = 1; seq <= frame_count; seq++)
        add_frame(session, scene(seq));
    session->ui = display_create(session, &(struct options){0});
    return session;
}

static void end(struct session *session)
{
    display_destroy(session->ui);
    catalog_destroy(session->catalog);
    frame_release(session->totals);
    sum_destroy(session->sum);
    history_destroy(session->history);
    run_info_free(&session->run);
    vec_free(&session->listing.lines);
    strbuf_free(&session->output);
    strbuf_free(&session->screen);
    free(session);
}

/* Also checks that no control character and no half of a wide one is on the canvas. */
static void draw(struct session *session, int width, int height)
{
    struct canvas *canvas = &session->ui->canvas;
    ui_sync(session->ui);
    canvas_reset(canvas, width, height);
    session->ui->answers_key = true; /* so that no real event is opened */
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

static void press(struct session *session, const char *keys)
{
    for (; *keys; keys++) {
        draw(session, 100, 40);
        dispatch_input(session->ui, (struct input){.key = (uint32_t)*keys});
    }
}

/* In ASCII, with each run of spaces as one. */
static const char *screen_of(struct session *session)
{
    struct strbuf *text = &session->screen;
    session->ui->canvas.ascii = true;
    draw(session, 100, 40);
    strbuf_clear(text);
    for (int i = 0; i < 100 * 40; i++) {
        char byte = (char)session->ui->canvas.cells[i].code;
        if (byte != ' ' || text->length == 0 || text->bytes[text->length - 1] != ' ')
            strbuf_putc(text, byte);
        if (i % 100 == 99)
            strbuf_putc(text, '\n');
    }
    return strbuf_text(text);
}

static void assert_shows(struct session *session, const char *text)
{
    if (!strstr(screen_of(session), text))
        fail_msg("no \"%s\" in\n%s", text, strbuf_text(&session->screen));
}

static void every_view_is_safe_at_every_size(UNUSED void **state)
{
    static const char *const views[] = {"",  "j\n", "\t", "\t\t", "\t\t\t", "1",   "\t\n", "f/a\n",
                                        "a", "e",   "?",  "o",    "[",      "/日", "TW",   "\tgg"};
    static const int widths[] = {0, 1, 2, 3, 5, 8, 12, 13, 19, 27, 40, 51, 80, 141, 200};
    static const int heights[] = {0, 1, 2, 3, 4, 5, 6, 7, 9, 10, 14, 24, 60};
    struct frame *(*const scenes[])(uint64_t) = {scene_build, scene_many_cpus, scene_hostile_names};
    for (size_t i = 0; i < ARRAY_COUNT(views) * ARRAY_COUNT(scenes); i++) {
        struct session *session = begin(scenes[i % ARRAY_COUNT(scenes)], 3);
        strbuf_puts(&session->output, "one\n\033[1mtwo\033\n\t日本語\r\nthree\033[");
        session->ui->canvas.ascii = i % 5 == 0;
        press(session, views[i / ARRAY_COUNT(scenes)]);
        /* Each scene takes a third of the sizes. */
        for (size_t size = i % ARRAY_COUNT(scenes);
             size < ARRAY_COUNT(widths) * ARRAY_COUNT(heights); size += ARRAY_COUNT(scenes))
            draw(session, widths[size / ARRAY_COUNT(heights)],
                 heights[size % ARRAY_COUNT(heights)]);
        end(session);
    }
}

static struct input random_input(uint64_t *seed, const struct canvas *canvas)
{
    size_t count = bindings().count;
    const struct action *actions = bindings().items;
    struct input input = {.key = actions[frames_random_below(seed, count)].keys[0],
                          .x = (int)frames_random_below(seed, (uint64_t)canvas->width + 1),
                          .y = (int)frames_random_below(seed, (uint64_t)canvas->height + 1)};
    static const uint32_t common[] = {INPUT_CLICK, INPUT_WHEEL_DOWN, INPUT_ESCAPE};
    uint64_t choice = frames_random_below(seed, 12);
    if (choice < ARRAY_COUNT(common))
        input.key = common[choice];
    return input;
}

static void random_keys_among_random_frames_are_safe(UNUSED void **state)
{
    for (uint64_t run = 1; run <= 8; run++) {
        uint64_t seed = run;
        uint64_t seq = 0;
        struct session *session = begin(scene_build, 0);
        for (int step = 0; step < 400; step++) {
            draw(session, (int)frames_random_below(&seed, 130),
                 (int)frames_random_below(&seed, 40));
            if (step > 30 && step % 5 == 0) {
                add_frame(session, run % 2 ? frames_random(&seed, ++seq) : scene_build(++seq));
                strbuf_puts(&session->output, "a line\n");
                ui_sync(session->ui);
            }
            dispatch_input(session->ui, random_input(&seed, &session->ui->canvas));
        }
        end(session);
    }
}

static struct frame *race(uint64_t seq)
{
    struct frame *frame = frames_begin(seq, "page-faults");
    frames_task(frame, 1, "tortoise", 200 * NS_PER_MS, COUNTS(10 * seq));
    if (seq <= 2)
        frames_task(frame, 2, "hare", (seq == 1 ? 900 : 100) * NS_PER_MS, COUNTS(5));
    frame_seal(frame);
    return frame;
}

static void the_selection_stays_on_its_task_as_it_sinks_and_rests(UNUSED void **state)
{
    struct session *session = begin(race, 1);
    press(session, "j");
    assert_shows(session, "> 2 hare root 90.0");
    add_frame(session, race(2));
    assert_shows(session, "> 2 hare root 10.0");
    for (uint64_t seq = 3; seq < 20; seq++) {
        add_frame(session, race(seq));
        assert_shows(session, "> 2 hare root 0.0");
    }
    press(session, "k");
    add_frame(session, race(20));
    assert_null(strstr(screen_of(session), "hare"));
    end(session);
}

static void a_pause_holds_the_view_while_frames_arrive(UNUSED void **state)
{
    struct session *session = begin(race, 3);
    press(session, " ");
    for (uint64_t seq = 4; seq <= 9; seq++)
        add_frame(session, race(seq));
    assert_shows(session, "PAUSED");
    assert_shows(session, "6s ago");
    assert_shows(session, "tortoise root 20.0 30 ");
    press(session, "]");
    assert_shows(session, "tortoise root 20.0 40 ");
    press(session, " ");
    assert_shows(session, "tortoise root 20.0 90 ");
    end(session);
}

static void a_plot_gives_min_mean_and_max(UNUSED void **state)
{
    struct session *session = begin(race, 9);
    press(session, "j\n");
    assert_shows(session, "FAULTS/s 10 50 90");
    end(session);
}

static struct frame *without_pmu(uint64_t seq)
{
    struct frame *frame = frames_begin(seq, "cycles,page-faults");
    frame->events[0].state = QUALITY_UNSUPPORTED;
    frame->events[0].why = "no PMU";
    frames_task(frame, 1, "tortoise", 200 * NS_PER_MS, COUNTS(0, 10));
    frame_add_note(frame, "cycles not counted: no PMU");
    frame_seal(frame);
    return frame;
}

static void what_is_not_counted_has_a_reason_but_no_column(UNUSED void **state)
{
    struct session *session = begin(without_pmu, 1);
    assert_shows(session, "! no PMU (cycles not counted)");
    assert_shows(session, "CPU%v FAULTS/s LAST");
    press(session, ">");
    assert_shows(session, "CPU% FAULTS/sv LAST");
    end(session);
}

static void a_refused_command_is_explained_on_one_line(UNUSED void **state)
{
    struct session *session = begin(race, 1);
    press(session, "c5\n");
    assert_int_equal(session->last_command, COMMAND_PERIOD);
    assert_shows(session, "refused in two lines");
    end(session);
}

static void an_idle_screen_asks_for_no_redraw(UNUSED void **state)
{
    struct session *session = begin(scene_build, SCENE_FRAME_COUNT);
    draw(session, 100, 40);
    const struct table_row *rows = session->ui->tasks.table.rows.items;
    press(session, "jjk");
    draw(session, 100, 40);
    assert_ptr_equal(rows, session->ui->tasks.table.rows.items);
    assert_int_equal(display_redraw_after_ns(session->ui), 0);
    end(session);
}

static void no_action_is_hidden_behind_another(UNUSED void **state)
{
    size_t count = bindings().count;
    const struct action *actions = bindings().items;
    for (size_t i = 0; i < count; i++) {
        bool reached = false;
        for (int pane = 0; pane < PANE_COUNT; pane++)
            reached |=
                action_find(bindings(), actions[i].keys[0], (enum pane_id)pane) == &actions[i];
        assert_true(reached);
    }
}

int main(void)
{
    if (!setlocale(LC_CTYPE, "C.UTF-8"))
        return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_view_is_safe_at_every_size),
        cmocka_unit_test(random_keys_among_random_frames_are_safe),
        cmocka_unit_test(the_selection_stays_on_its_task_as_it_sinks_and_rests),
        cmocka_unit_test(a_pause_holds_the_view_while_frames_arrive),
        cmocka_unit_test(a_plot_gives_min_mean_and_max),
        cmocka_unit_test(what_is_not_counted_has_a_reason_but_no_column),
        cmocka_unit_test(a_refused_command_is_explained_on_one_line),
        cmocka_unit_test(an_idle_screen_asks_for_no_redraw),
        cmocka_unit_test(no_action_is_hidden_behind_another),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
