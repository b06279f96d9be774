/* What the screen says about a slow machine, read without colours. */
#include <signal.h>

#include "tests/screen/session_stand_in.h"

static struct session *begin_at(int width, uint64_t frame_count)
{
    struct session *session = begin(scene_service, frame_count);
    session->width = width;
    return session;
}

static void command_lines_tell_processes_apart_and_are_searched(UNUSED void **state)
{
    struct session *session = begin_at(160, 1);
    assert_shows(session, "303 python3 resize.py --queue images");
    assert_lacks(session, "/usr/bin/java");
    press(session, "l");
    assert_shows(session, "401 /usr/bin/java -Xmx2g -jar search.jar");
    press(session, "/PORT\n");
    assert_shows(session, "> 300 python3 cache.py");
    assert_lacks(session, "resize.py");
    end(session);
}

static void a_search_or_a_sort_by_memory_includes_sleepers(UNUSED void **state)
{
    struct session *session = begin_at(160, 1);
    press(session, "/init\n");
    assert_shows(session, "> 1 init");
    assert_true(session->lists_idle);
    press(session, "\033");
    screen_of(session);
    assert_false(session->lists_idle);
    press(session, ">>>>");
    assert_shows(session, "RSSv");
    assert_true(session->lists_idle);
    end(session);
}

static void columns_get_room_in_order_of_importance(UNUSED void **state)
{
    struct session *session = begin_at(80, 1);
    assert_shows(session, "CPU%v CPUWAIT% AT-QUOTA%");
    assert_lacks(session, "DISKRD/s");
    assert_shows(session, "/ find");
    assert_shows(session, "<> sort");
    assert_shows(session, "f flame");
    session->width = 160;
    assert_shows(session, "DISKRD/s");
    assert_shows(session,
                 "3.0G/8.0G container 2.5G/4.0G, 2 CPUs load 3.52 2.10 0.95 swap 100M/2.0G "
                 "iowait 4% steal 0% ");
    end(session);
}

static void a_steady_leak_gets_an_arrow(UNUSED void **state)
{
    struct session *session = begin_at(160, 0);
    for (uint64_t seq = 1; seq <= 10; seq++) {
        add_frame(session, scene_service(seq));
        draw(session, 160, 40);
    }
    const char *screen = screen_of(session);
    assert_non_null(strstr(screen, "120M^"));
    assert_ptr_equal(strchr(screen, '^'), strrchr(screen, '^'));
    press(session, "/cache\n");
    assert_shows(session, "grows steadily, by 2 MiB a second");
    end(session);
}

static void a_folded_branch_shows_its_sum(UNUSED void **state)
{
    struct session *session = begin_at(160, 1);
    press(session, "/200\n\033t");
    assert_shows(session, "> 200 |-postgres -D /srv/db app S 0.1 ");
    assert_shows(session, "204 | `-postgres walwriter");
    press_key(session, INPUT_LEFT);
    assert_shows(session, "+2 postgres -D /srv/db app D 10.1 ");
    assert_lacks(session, "walwriter");
    press_key(session, INPUT_RIGHT);
    assert_shows(session, "walwriter");
    end(session);
}

static void a_cpu_lists_the_tasks_that_ran_on_it(UNUSED void **state)
{
    struct session *session = begin_at(100, 1);
    press(session, "1j\n");
    assert_shows(session, "cpu1");
    assert_shows(session, "303 python3");
    assert_shows(session, "401 java");
    end(session);
}

static void a_signal_goes_only_after_a_typed_yes(UNUSED void **state)
{
    struct session *session = begin_at(100, 1);
    press(session, "x");
    assert_shows(session, "first select one process");
    press(session, "jxj\n");
    assert_shows(session, "send SIGKILL to 401 (java)? y/n");
    press(session, "\n\n");
    dispatch_input(session->ui, (struct input){.key = 'y', .pasted = true});
    assert_int_equal(session->signal, 0);
    press(session, "\ny");
    assert_int_equal(session->signal, SIGKILL);
    assert_int_equal(session->signalled_pid, 401);
    session->state.origin = ORIGIN_RECORDING;
    press(session, "x");
    assert_shows(session, "a replay has no processes");
    end(session);
}

static void idle_threads_do_not_drown_the_busy_one(UNUSED void **state)
{
    struct session *session = begin_at(100, 1);
    press(session, "yj");
    assert_true(session->state.probes & PROBE_BIT(PROBE_WAITS));
    assert_shows(session, " 50000 35.0 RRRRRRRRRRRRRRRQiiiiiiiii");
    assert_shows(session, "the busiest 1 of 501 threads");
    assert_shows(session, "R running 0.60 60.0%");
    assert_shows(session, "l lock 500 0.0%");
    assert_shows(session, "futex 500");
    assert_shows(session, "longest 1ms");
    press(session, "y");
    assert_false(session->state.probes & PROBE_BIT(PROBE_WAITS));
    end(session);
}

static void a_row_that_is_held_up_says_why(UNUSED void **state)
{
    struct session *session = begin_at(160, 1);
    press(session, "/encoder\n");
    assert_shows(session,
                 "waits 80% of its time because its cgroup has used up its CPU quota of 0.2 CPUs");
    end(session);
}

static void enter_leads_from_a_state_to_its_stacks_and_back(UNUSED void **state)
{
    struct session *session = begin_at(100, 1);
    press(session, "y/UPDATE\n\t\n");
    assert_shows(session, "flame graph: postgres");
    assert_true(session->state.off_cpu);
    assert_int_equal(session->ui->samples.query.filter.wait, FIELD_WAIT_LOCK);
    press(session, "\033");
    assert_shows(session, "why: postgres");
    assert_false(session->state.off_cpu);
    assert_int_equal(session->ui->call_graph, CALL_GRAPH_NONE);
    end(session);
}

static void system_calls_are_those_of_the_selected_row(UNUSED void **state)
{
    struct session *session = begin_at(100, 2);
    press(session, "s/walwriter\n[");
    assert_true(session->state.probes & PROBE_BIT(PROBE_SYSCALLS));
    assert_shows(session, "400 100 0.1 2us openat");
    assert_shows(session, "200 0 98.0 4.9ms fdatasync");
    assert_lacks(session, "futex");
    end(session);
}

static void a_baseline_turns_rows_and_profiles_into_changes(UNUSED void **state)
{
    struct session *session = begin_at(100, SCENE_SPIKE_SEQ - 1);
    press(session, "b");
    for (uint64_t seq = SCENE_SPIKE_SEQ; seq <= SCENE_SPIKE_SEQ + 5; seq++)
        add_frame(session, scene_service(seq));
    press(session, "j");
    assert_shows(session, "> 300 python3 cache.py");
    assert_shows(session, " +2.0 0.0 ");
    assert_shows(session, " +12.0M");
    assert_shows(session, "+2.0 1.4 3.4 serve");
    press(session, "fv");
    assert_shows(session, "|+serve");
    assert_true(session->saved_with_baseline);
    assert_int_equal(session->saved_samples, 170);
    press(session, "\033");
    assert_shows(session, "change from");
    press(session, "\033");
    assert_lacks(session, "change from");
    assert_shows(session, "> 300 python3 cache.py");
    end(session);
}

static void one_key_ends_a_baseline_and_nothing_else(UNUSED void **state)
{
    struct session *session = begin_at(100, 3);
    press(session, "b/PORT\n[");
    assert_shows(session, "change from");
    press(session, "B");
    assert_lacks(session, "change from");
    assert_shows(session, "cache.py");
    assert_lacks(session, "resize.py");
    end(session);
}

/* The same count in an interval that is a little longer each time. */
static struct frame *steady(uint64_t seq)
{
    struct frame *frame = frames_begin(seq, "page-faults");
    frames_task(frame, 10, "app", NS_PER_S / 2, COUNTS(3));
    frame->elapsed_ns += seq * 100 * NS_PER_US;
    frame->events[0].measured_ns = frame->elapsed_ns;
    frame_seal(frame);
    return frame;
}

static void a_change_far_below_a_figures_digits_is_none(UNUSED void **state)
{
    struct session *session = begin(steady, 1);
    press(session, "b");
    add_frame(session, steady(2));
    assert_shows(session, "change from");
    assert_lacks(session, "e-0");
    end(session);
}

/* The wait that follows a wake-up is part of a sample that counts as a sleep. */
static struct frame *woken_and_queued(uint64_t seq)
{
    struct frame *frame = frames_begin(seq, "page-faults");
    frames_task(frame, 10, "app", NS_PER_S / 10, NULL);
    frames_samples(frame, "take_turn,main", 900);
    frame->profile->setup.unit = WEIGHT_WAIT_NS;
    frame->profile->hits.items[0].samples = 0;
    frame_seal(frame);
    return frame;
}

static void waiting_time_is_drawn_without_a_sample_of_its_own(UNUSED void **state)
{
    struct session *session = begin(woken_and_queued, 1);
    press(session, "f");
    assert_shows(session, "take_turn");
    assert_lacks(session, "No samples");
    end(session);
}

static void another_runs_tasks_match_by_name_and_never_by_id(UNUSED void **state)
{
    struct session *session = begin_at(100, SCENE_SPIKE_SEQ + 1);
    session->baseline = scene_service(2);
    display_destroy(session->ui);
    session->ui = display_create(session, &(struct options){0});
    press(session, "j");
    assert_shows(session, "> x2 python3 R +2.0 0.0 ~+28.0M ");
    press(session, "Hj");
    assert_shows(session, "press g");
    end(session);
}

static void the_end_of_a_target_shows_its_whole_run(UNUSED void **state)
{
    struct session *session = begin_at(100, 10);
    session->state.phase = PHASE_ENDED;
    session->state.ending = "make exited";
    assert_shows(session, "whole run, 10s");
    assert_shows(session, " R 6s ");
    press(session, "[");
    assert_shows(session, " R 60.0 ");
    end(session);
}

static struct frame *slots(uint64_t seq)
{
    struct frame *frame = frames_begin(seq, "r,x,f,b");
    frames_task(frame, 1, "solver", NS_PER_S, COUNTS(50, 0, 25, 25));
    struct keyed_row *cpu = frame_add_cpu(frame, 0);
    row_add(&cpu->row, &frame->total, frame->event_count);
    frame_seal(frame);
    return frame;
}

static void top_down_metrics_become_a_bar_for_tasks_and_cpus(UNUSED void **state)
{
    static const struct run_metric metrics[] = {{"retiring", "r"},
                                                {"bad_speculation", "x"},
                                                {"frontend_bound", "f"},
                                                {"backend_bound", "b"}};
    struct session *session = begin(slots, 1);
    session->state.metrics = metrics;
    session->state.metric_count = ARRAY_COUNT(metrics);
    const char *screen = screen_of(session);
    assert_non_null(strstr(strstr(screen, "solver"), "RRRRRRRRRRRRFFFFFFBBBBBB"));
    assert_shows(session, "100% RRRRRRRRRRRRRRRRRRRRRRRFFFFFFFFFFFBBBBBBBBBBB");
    end(session);
}

static struct frame *long_note(uint64_t seq)
{
    struct frame *frame = frames_begin(seq, "page-faults");
    frame_add_note(frame, "kernel functions have no names, because this user may not read their "
                          "addresses from /proc/kallsyms; to see them, run with sudo");
    frame_seal(frame);
    return frame;
}

static void a_hint_is_shown_up_to_its_fix(UNUSED void **state)
{
    struct session *session = begin(long_note, 1);
    session->width = 40;
    assert_shows(session, "with sudo");
    end(session);
}

int main(void)
{
    if (!setlocale(LC_CTYPE, "C.UTF-8"))
        return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(command_lines_tell_processes_apart_and_are_searched),
        cmocka_unit_test(a_search_or_a_sort_by_memory_includes_sleepers),
        cmocka_unit_test(columns_get_room_in_order_of_importance),
        cmocka_unit_test(a_steady_leak_gets_an_arrow),
        cmocka_unit_test(a_folded_branch_shows_its_sum),
        cmocka_unit_test(a_cpu_lists_the_tasks_that_ran_on_it),
        cmocka_unit_test(a_signal_goes_only_after_a_typed_yes),
        cmocka_unit_test(idle_threads_do_not_drown_the_busy_one),
        cmocka_unit_test(a_row_that_is_held_up_says_why),
        cmocka_unit_test(enter_leads_from_a_state_to_its_stacks_and_back),
        cmocka_unit_test(system_calls_are_those_of_the_selected_row),
        cmocka_unit_test(a_baseline_turns_rows_and_profiles_into_changes),
        cmocka_unit_test(one_key_ends_a_baseline_and_nothing_else),
        cmocka_unit_test(a_change_far_below_a_figures_digits_is_none),
        cmocka_unit_test(waiting_time_is_drawn_without_a_sample_of_its_own),
        cmocka_unit_test(another_runs_tasks_match_by_name_and_never_by_id),
        cmocka_unit_test(the_end_of_a_target_shows_its_whole_run),
        cmocka_unit_test(top_down_metrics_become_a_bar_for_tasks_and_cpus),
        cmocka_unit_test(a_hint_is_shown_up_to_its_fix),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
