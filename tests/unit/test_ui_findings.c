/* The findings above the tasks, their evidence, and their marks on the timeline. */
#include <signal.h>

#include "model/exits.h"
#include "tests/screen/contention.h"
#include "tests/screen/session_stand_in.h"

#define MS NS_PER_MS
#define LONG_NAME "\033[31ma-hog-with-a-name-that-is-far-too-long-for-any-line-of-a-small-screen"

/* Trouble in seconds 10 to 14, and again in 100 to 104. */
static struct frame *scene_two_troubles(uint64_t seq)
{
    struct frame *frame = begin_frame(seq);
    add_contention(frame, 10, "app", "hog", seq % 90 >= 10 && seq % 90 < 15 ? 900 * MS : 0);
    frame_seal(frame);
    return frame;
}

static struct frame *scene_crowd(uint64_t seq)
{
    struct frame *frame = begin_frame(seq);
    for (int32_t i = 1; i <= 10; i++)
        add_contention(frame, 100 * i, "app", LONG_NAME,
                       i <= 5 ? (uint64_t)(10 - i) * 100 * MS : 0);
    frame_seal(frame);
    return frame;
}

static int tasks_y(struct session *session)
{
    draw(session, 80, 24);
    return session->ui->layout.tiles[PANE_TASKS].y;
}

static uint64_t seq_on_screen(struct session *session)
{
    draw(session, 80, 24);
    return playhead_frame(&session->ui->playhead)->seq;
}

static void all_is_well_only_after_a_second(UNUSED void **state)
{
    struct session *session = begin(scene_two_troubles, 0);
    assert_shows(session, "Looking for trouble");
    struct frame *glimpse = scene_two_troubles(1);
    glimpse->elapsed_ns = 100 * MS;
    add_frame(session, glimpse);
    assert_lacks(session, "No trouble");
    add_frame(session, scene_two_troubles(2));
    assert_shows(session, "No trouble found. Failing and spinning calls were not counted.");
    press(session, "!");
    assert_shows(session, "There is no finding at this moment.");
    end(session);
}

static void the_tasks_move_once_for_a_trouble_and_back_a_minute_after_it(UNUSED void **state)
{
    struct session *session = begin(scene_two_troubles, 1);
    int y = tasks_y(session), moves = 0;
    for (uint64_t seq = 2; seq < 100; seq++) {
        add_frame(session, scene_two_troubles(seq));
        moves += tasks_y(session) != y;
        y = tasks_y(session);
        assert_int_equal(moves, seq < 11 ? 0 : seq < 78 ? 1 : 2);
    }
    assert_shows(session, "No trouble found. { goes to the last, 1m21s before.");
    end(session);
}

static void a_small_screen_names_victim_and_culprit_above_ten_tasks(UNUSED void **state)
{
    struct session *session = begin(scene_crowd, 5);
    draw(session, 80, 24);
    assert_true(task_view_level(&session->ui->tasks)->list.area.height >= 11);
    for (session->width = 40; session->width <= 80; session->width += 10) {
        assert_shows(session, "! app (100) waits 90% ");
        assert_shows(session, " ?[31ma-hog");
        assert_shows(session, "(101)");
    }
    end(session);
}

static void the_status_tells_only_a_finding_that_has_no_line(UNUSED void **state)
{
    struct session *session = begin(scene_service, SCENE_FRAME_COUNT);
    session->width = 80;
    assert_shows(session, "+1 more");
    press(session, "/encoder\n");
    assert_shows(session, "! encoder (306) waits 80% for its CPU quota");
    assert_lacks(session, "has used up");
    press(session, "/\025cache\n");
    assert_shows(session, "python3 (300) grows steadily");
    press(session, "!jjj");
    assert_shows(session, ">! python3 (300) grows");
    end(session);
}

static void enter_finds_the_culprit_behind_any_view_and_esc_closes(UNUSED void **state)
{
    static const char *const views[] = {"", "/app\n", "g", "H", "jj\n", "t"};
    for (size_t i = 0; i < ARRAY_COUNT(views); i++) {
        struct session *session = begin(scene_two_troubles, 14);
        press(session, views[i]);
        press(session, "!\n");
        assert_shows(session, "finding: cpu-contention - since ");
        assert_shows(session, "next Lower the priority of hog");
        assert_shows(session, "mean wait 9ms");
        assert_shows(session, "> 11 hog");
        press_key(session, INPUT_BACK_TAB);
        press(session, "\n");
        assert_shows(session, "> 10 app");
        for (uint64_t seq = 15; seq < 30; seq++)
            add_frame(session, scene_two_troubles(seq));
        assert_shows(session, "last seen at");
        press(session, "\033");
        assert_lacks(session, "finding:");
        end(session);
    }
}

static void a_click_opens_the_pane_of_the_cause_and_closing_ends_its_cost(UNUSED void **state)
{
    struct session *session = begin(scene_service, 1);
    draw(session, 100, 40);
    dispatch_input(session->ui, (struct input){.key = INPUT_CLICK,
                                               .x = 9,
                                               .y = session->ui->layout.tiles[PANE_FINDINGS].y});
    assert_shows(session, "finding: cpu-quota");
    assert_shows(session, "why: encoder");
    assert_int_equal(session->state.probes, PROBE_BIT(PROBE_WAITS));
    for (int size = 0; size < 40; size++)
        draw(session, 2 * size, size);
    press(session, "\033");
    assert_int_equal(session->state.probes, 0);
    assert_lacks(session, "why:");
    end(session);
}

static void braces_visit_the_findings_that_mark_the_timeline(UNUSED void **state)
{
    struct session *session = begin(scene_two_troubles, 170);
    press(session, "{");
    assert_int_equal(seq_on_screen(session), 101);
    press(session, "{");
    assert_int_equal(seq_on_screen(session), 11);
    assert_shows(session, "mostly behind hog (11)");
    int marks = 0;
    for (int x = 0; x < session->width; x++)
        marks += canvas_row(&session->ui->canvas, session->ui->layout.timeline.y)[x].code == '!';
    assert_int_equal(marks, 2);
    press(session, "{");
    assert_shows(session, "no earlier finding");
    press(session, "}");
    assert_int_equal(seq_on_screen(session), 101);
    end(session);
}

static struct frame *scene_death(uint64_t seq)
{
    struct frame *frame = begin_frame(seq);
    frames_set(frame, add_process(frame, 5, "shell", MS), FIELD_EXITS, 0);
    row_add_exit(frame, &frame->tasks.items[0].row, SIGKILL, OOM_NO);
    frame_seal(frame);
    return frame;
}

static void a_death_leaves_rss_on_a_small_screen(UNUSED void **state)
{
    struct session *session = begin(scene_death, 1);
    session->width = 80;
    assert_shows(session, "SIGKILL");
    assert_shows(session, " RSS");
    end(session);
}

int main(void)
{
    if (!setlocale(LC_CTYPE, "C.UTF-8"))
        return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_is_well_only_after_a_second),
        cmocka_unit_test(the_tasks_move_once_for_a_trouble_and_back_a_minute_after_it),
        cmocka_unit_test(a_small_screen_names_victim_and_culprit_above_ten_tasks),
        cmocka_unit_test(the_status_tells_only_a_finding_that_has_no_line),
        cmocka_unit_test(enter_finds_the_culprit_behind_any_view_and_esc_closes),
        cmocka_unit_test(a_click_opens_the_pane_of_the_cause_and_closing_ends_its_cost),
        cmocka_unit_test(braces_visit_the_findings_that_mark_the_timeline),
        cmocka_unit_test(a_death_leaves_rss_on_a_small_screen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
