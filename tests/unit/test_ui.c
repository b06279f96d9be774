/* The screen on a canvas: its safety at any size, time, and the selection. */
#include "tests/screen/session_stand_in.h"

static void every_view_is_safe_at_every_size(UNUSED void **state)
{
    static const char *const views[] = {
        "",  "j\n", "\t",  "\t\t", "\t\t\t", "1",    "\t\n", "f/a\n", "a",    "e",    "?",
        "o", "[",   "/日", "TW",   "\tgg",   "yj\t", "sj",   "tlj",   "jx\n", "[b]f", "[b]"};
    static const int widths[] = {0, 1, 2, 3, 5, 8, 12, 13, 19, 27, 40, 51, 80, 141, 200};
    static const int heights[] = {0, 1, 2, 3, 4, 5, 6, 7, 9, 10, 14, 24, 60};
    struct frame *(*const scenes[])(uint64_t) = {scene_build, scene_many_cpus, scene_hostile_names,
                                                 scene_service};
    for (size_t i = 0; i < ARRAY_COUNT(views) * ARRAY_COUNT(scenes); i++) {
        struct session *session = begin(scenes[i % ARRAY_COUNT(scenes)], 3);
        strbuf_puts(&session->output, "one\n\033[1mtwo\033\n\t日本語\r\nthree\033[");
        session->ui->canvas.ascii = i % 5 == 0;
        press(session, views[i / ARRAY_COUNT(scenes)]);
        /* Each scene takes a quarter of the sizes. */
        for (size_t size = i % ARRAY_COUNT(scenes);
             size < ARRAY_COUNT(widths) * ARRAY_COUNT(heights); size += ARRAY_COUNT(scenes))
            draw(session, widths[size / ARRAY_COUNT(heights)],
                 heights[size % ARRAY_COUNT(heights)]);
        end(session);
    }
}

static struct input random_input(uint64_t *seed, const struct ui *ui)
{
    const struct canvas *canvas = &ui->canvas;
    size_t count = ui->actions.count;
    const struct action *actions = ui->actions.items;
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
                add_frame(session, run % 2    ? frames_random(&seed, ++seq)
                                   : run == 2 ? scene_service(++seq)
                                              : scene_build(++seq));
                strbuf_puts(&session->output, "a line\n");
                ui_sync(session->ui);
            }
            dispatch_input(session->ui, random_input(&seed, session->ui));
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
    assert_shows(session, "1 note in ?");
    assert_lacks(session, "no PMU");
    assert_shows(session, "CPU%v FAULTS/s LAST");
    press(session, ">");
    assert_shows(session, "CPU% FAULTS/sv LAST");
    add_frame(session, without_pmu(2));
    assert_lacks(session, "no PMU");
    press(session, "?");
    assert_shows(session, "no PMU");
    display_destroy(session->ui);
    session->ui = display_create(session, &(struct options){.preset = "cpu"});
    assert_shows(session, "note: cycles not counted: no PMU");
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
    struct session *session = begin(scene_build, 0);
    size_t count = session->ui->actions.count;
    const struct action *actions = session->ui->actions.items;
    for (size_t i = 0; i < count; i++) {
        bool reached = false;
        for (int pane = 0; pane < PANE_COUNT; pane++)
            reached |= action_find(session->ui->actions, actions[i].keys[0], (enum pane_id)pane) ==
                       &actions[i];
        assert_true(reached);
    }
    end(session);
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
