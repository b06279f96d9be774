/* The keys that users of htop try first. */
#include "tests/screen/session_stand_in.h"

static struct session *begin_at(int width)
{
    struct session *session = begin(scene_service, 1);
    session->width = width;
    return session;
}

/* In the open list of columns. */
static void move_to(struct session *session, const char *title)
{
    char line[64];
    press_key(session, INPUT_HOME);
    snprintf(line, sizeof line, " %s ", title);
    for (int tries = 0; tries < 100; tries++) {
        const char *selected = strstr(screen_of(session), "\n>");
        const char *found = selected ? strstr(selected, line) : NULL;
        if (found && found - selected <= (ptrdiff_t)strlen("\n>[x]"))
            return;
        press(session, "j");
    }
    fail_about(session, "no column", title);
}

static void a_chosen_column_shows_in_every_view_and_a_dropped_one_in_none(UNUSED void **state)
{
    struct session *session = begin_at(80);
    assert_lacks(session, "SYS%");
    press_key(session, INPUT_F2);
    move_to(session, "SYS%");
    press(session, "\n");
    assert_shows(session, "[x] SYS% always");
    move_to(session, "PID");
    press(session, " ");
    assert_shows(session, "[ ] PID never");
    move_to(session, "CPU%");
    press(session, "\n");
    assert_shows(session, "the sort column always shows");
    press(session, "\033");
    assert_shows(session, "CPU%v SYS%");
    assert_lacks(session, "PID");
    press(session, "yl");
    assert_shows(session, "SYS%");
    press(session, "yl");
    press_key(session, INPUT_F2);
    press(session, "a\033");
    assert_lacks(session, "SYS%");
    assert_shows(session, "PID NAME");
    end(session);
}

static void a_search_moves_the_selection_and_hides_nothing(UNUSED void **state)
{
    struct session *session = begin_at(100);
    press_key(session, INPUT_F3);
    press(session, "PYTH");
    assert_shows(session, "> 303 python3");
    assert_shows(session, "401 java");
    press_key(session, INPUT_F3);
    assert_shows(session, "> 300 python3");
    press_key(session, INPUT_F3);
    assert_shows(session, "> 303 python3");
    press(session, "\025init");
    assert_shows(session, "> 1 init");
    assert_true(session->lists_idle);
    press(session, "\n");
    assert_shows(session, "> 1 init");
    assert_false(session->lists_idle);
    press_key(session, INPUT_F3);
    press(session, "nosuch");
    assert_shows(session, "no match");
    press(session, "\033");
    press_key(session, INPUT_F4);
    press(session, "java\n");
    assert_lacks(session, "303 python3");
    end(session);
}

static void the_sort_column_is_picked_from_a_list_or_by_m(UNUSED void **state)
{
    struct session *session = begin_at(100);
    press_key(session, INPUT_F6);
    assert_shows(session, ">v CPU%");
    move_to(session, "CPUWAIT%");
    press(session, "\nj");
    assert_shows(session, "CPUWAIT%v");
    assert_shows(session, "> 306 encoder");
    press(session, "M");
    assert_shows(session, "RSSv");
    press(session, "M");
    assert_shows(session, "CPU%v");
    end(session);
}

static struct frame *two_users(uint64_t seq)
{
    struct frame *frame = frames_begin(seq, "page-faults");
    struct task_info *task = &frames_task(frame, 11, "editor", 200 * NS_PER_MS, COUNTS(1))->info;
    task->uid = 1000;
    task->user = "alice";
    task = &frames_task(frame, 12, "postgres", 500 * NS_PER_MS, COUNTS(1))->info;
    task->uid = 1001;
    task->user = "bob";
    task->command = "postgres: 15/main: shop web 10.0.0.7(41872) idle in transaction";
    frame_seal(frame);
    return frame;
}

static void one_users_tasks_have_their_own_total(UNUSED void **state)
{
    struct session *session = begin(two_users, 1);
    press(session, "u");
    assert_shows(session, "bob 50.0% of a CPU");
    press(session, "j\n");
    assert_shows(session, "user: alice");
    assert_shows(session, "total 20.0");
    assert_lacks(session, "postgres");
    press(session, "\033");
    assert_shows(session, "postgres");
    end(session);
}

static void a_servers_title_keeps_its_state(UNUSED void **state)
{
    struct session *session = begin(two_users, 1);
    for (session->width = 80; session->width <= 160; session->width += 20)
        assert_shows(session, " idle in transaction ");
    end(session);
}

static void only_a_live_process_in_sight_is_reniced(UNUSED void **state)
{
    struct session *session = begin_at(100);
    press_key(session, INPUT_F8);
    assert_shows(session, "first select one process");
    press(session, "j?");
    press_key(session, INPUT_F8);
    assert_int_equal(session->signalled_pid, 0);
    press(session, "?");
    press_key(session, INPUT_F8);
    press_key(session, INPUT_F8);
    press_key(session, INPUT_F7);
    assert_shows(session, "401 (java) now has nice 1");
    session->state.origin = ORIGIN_RECORDING;
    press_key(session, INPUT_F8);
    assert_shows(session, "a replay has no processes");
    assert_int_equal(session->nice, 1);
    end(session);
}

static void the_lists_fit_any_size_and_need_no_frame(UNUSED void **state)
{
    static const uint32_t keys[] = {INPUT_F2,  INPUT_END,   INPUT_ENTER, INPUT_F6, INPUT_ENTER, 'u',
                                    INPUT_END, INPUT_ENTER, 'M',         INPUT_F3, 'x'};
    for (uint64_t frames = 0; frames < 2; frames++) {
        struct session *session = begin(scene_service, frames);
        for (size_t i = 0; i < ARRAY_COUNT(keys); i++) {
            press_key(session, keys[i]);
            for (int size = 0; size < 30; size += 3)
                draw(session, size * 2, size);
        }
        assert_shows(session, "search: x");
        end(session);
    }
}

int main(void)
{
    if (!setlocale(LC_CTYPE, "C.UTF-8"))
        return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_chosen_column_shows_in_every_view_and_a_dropped_one_in_none),
        cmocka_unit_test(a_search_moves_the_selection_and_hides_nothing),
        cmocka_unit_test(the_sort_column_is_picked_from_a_list_or_by_m),
        cmocka_unit_test(one_users_tasks_have_their_own_total),
        cmocka_unit_test(a_servers_title_keeps_its_state),
        cmocka_unit_test(only_a_live_process_in_sight_is_reniced),
        cmocka_unit_test(the_lists_fit_any_size_and_need_no_frame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
