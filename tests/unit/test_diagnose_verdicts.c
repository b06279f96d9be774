/* What findings say of tasks that die or only sleep, and of troubles that were measured in part. */
#include "model/exits.h"
#include "tests/support/played_run.h"

static void brief_child(struct frame *frame, uint64_t wait_status)
{
    add_process(frame, 10, "script", MS, FIELD_WAIT_CHILD);
    struct task_row *child = frames_task(frame, 100 + (int32_t)frame->seq, "child", MS, NULL);
    child->info.ppid = 10;
    child->info.born_ns = frame->start_ns + MS;
    child->info.ended_ns = frame->start_ns + 3 * MS;
    child->info.process_exited = true;
    frames_set(frame, child, FIELD_EXITS, 0);
    row_add_exit(frame, &child->row, (int)wait_status, wait_status == 9 ? OOM_YES : OOM_NO);
}

static void slow_child(struct frame *frame, uint64_t via)
{
    add_process(frame, 10, "script", MS, FIELD_WAIT_CHILD);
    struct task_row *child =
        add_process(frame, 100 + (int32_t)frame->seq, "child", MS, FIELD_WAIT_TIMER);
    child->info.ppid = 10;
    child->info.born_ns = frame->start_ns + MS;
    child->info.ended_ns = frame->start_ns + 101 * MS;
    child->info.process_exited = true;
    frames_set(frame, child, FIELD_WAIT_TIMER, 99 * MS);
    add_edge(frame, child, (struct wait_edge){NULL, (enum wait_via)via, NULL, 1, 0, 99 * MS});
    frames_set(frame, child, FIELD_EXITS, 0);
    row_add_exit(frame, &child->row, 1 << 8, OOM_NO);
}

static void deaths_are_told_from_commands_that_answer_no(void **state)
{
    (void)state;
    assert_scene(brief_child, 11, true, "crash-loop child -");
    assert_scene(brief_child, 9, true, "oom-kill child -");
    assert_scene(brief_child, 7 << 8, true, "crash-loop child -");
    assert_scene(brief_child, 255 << 8, true, "crash-loop child -");
    assert_scene(brief_child, (128 + 15) << 8, true, "");
    assert_scene(brief_child, 1 << 8, true, "");
    assert_scene(brief_child, 15, true, "");
    assert_scene(slow_child, VIA_TIMER, true, "crash-loop child -");
    assert_scene(slow_child, VIA_PIPE, true, "");
}

/* The child is the target of --why, and with `script_too` so is its parent. */
static void chosen_crash(struct frame *frame, uint64_t script_too)
{
    frame->fields = FIELDS_ALL;
    brief_child(frame, 11);
    frames_set(frame, &frame->tasks.items[0], FIELD_CHOSEN, script_too);
    frames_set(frame, &frame->tasks.items[1], FIELD_CHOSEN, 1);
}

static void one_crash_is_a_finding_if_it_is_the_targets_own(void **state)
{
    (void)state;
    for (uint64_t script_too = 0; script_too <= 1; script_too++) {
        struct run run = run_begin(true);
        play(&run, chosen_crash, script_too, 1);
        assert_finds(run_summarize(&run), script_too ? "idle script -" : "crash-loop child -");
        assert_true(script_too || strstr(run.summary->list.items->text, "died of SIGSEGV"));
        run_end(&run);
    }
}

static void sleeper(struct frame *frame, uint64_t hooked)
{
    if (hooked)
        add_process(frame, 10, "sleeper", MS, FIELD_WAIT_INPUT);
    else
        frames_task(frame, 10, "sleeper", MS, NULL);
}

static void only_the_hooks_tell_that_a_sleeper_has_no_work(void **state)
{
    (void)state;
    for (uint64_t hooked = 0; hooked <= 1; hooked++) {
        struct run run = run_begin(false);
        play(&run, sleeper, hooked, 2);
        assert_finds(run.now, "idle sleeper -");
        assert_non_null(strstr(run.now->list.items->text, hooked ? "nothing to do" : "not known"));
        run_end(&run);
    }
}

static void long_sleeper(struct frame *frame, uint64_t state)
{
    struct task_row *task = add_process(frame, 10, "app", 0, (enum field_id)state);
    frames_set(frame, task, FIELD_ASLEEP_FOR_NS, 60 * NS_PER_S);
    frames_set(frame, task, FIELD_ASLEEP_IN, 0);
    row_add_entry(frame, &task->row, FIELD_ASLEEP_IN,
                  KEY_TEXT(state == FIELD_WAIT_LOCK ? "futex" : "epoll_wait"), COUNTS(NS_PER_S));
}

static void a_process_that_sleeps_only_on_locks_may_hang(void **state)
{
    (void)state;
    FIELD_FOREACH (id, FIELDS(FIELD_WAIT_LOCK, FIELD_WAIT_INPUT)) {
        struct run run = run_begin(false);
        play(&run, long_sleeper, id, 2);
        assert_finds(run.now, "idle app -");
        assert_non_null(
            strstr(run.now->list.items->text, id == FIELD_WAIT_LOCK ? "or hang" : "nothing to do"));
        run_end(&run);
    }
}

#define NOT_COUNTED UINT64_MAX

static void full_disk(struct frame *frame, uint64_t refusals)
{
    if (refusals == NOT_COUNTED)
        frame->fields = fields_without(frame->fields, FIELDS_SYSCALLS);
    struct task_row *task = add_process(frame, 10, "logger", MS, FIELD_WAIT_TIMER);
    frames_set(frame, task, FIELD_ERRORS, 0);
    if (refusals && refusals != NOT_COUNTED)
        row_add_entry(frame, &task->row, FIELD_ERRORS,
                      KEY_OF({.text = "write"}, {.text = "ENOSPC"}), COUNTS(refusals));
}

static void a_trouble_is_not_over_while_its_probe_rests(void **state)
{
    (void)state;
    struct run run = run_begin(true);
    play(&run, full_disk, 10, 4);
    play(&run, full_disk, NOT_COUNTED, 10);
    assert_finds(run.now, "");
    assert_finds(run_summarize(&run), "limit-reached logger -");
    assert_false(run.summary->list.items->over);
    play(&run, full_disk, 0, 1);
    const struct finding *past = run_summarize(&run)->list.items;
    assert_true(past->over);
    assert_int_equal(past->until_ns - past->since_ns, 14 * NS_PER_S);
    run_end(&run);
}

static void a_count_is_given_with_the_time_for_which_it_was_counted(void **state)
{
    (void)state;
    struct run run = run_begin(true);
    play(&run, full_disk, NOT_COUNTED, 4);
    play(&run, full_disk, 10, 1);
    assert_finds(run.now, "limit-reached logger -");
    assert_non_null(
        strstr(run.now->list.items->text, "10 times in the 1s for which that was counted"));
    run_end(&run);
}

static void syncer_without_hooks(struct frame *frame, uint64_t letter)
{
    struct task_row *task = frames_task(frame, 10, "journal", 500 * MS, NULL);
    frames_set(frame, task, FIELD_STATE, letter);
    frames_set(frame, task, FIELD_WRITE_BYTES, letter == 'S' ? 0 : 1 << 20);
    frame_set_machine(frame, FIELD_PRESSURE_IO_NS, (struct cell){400 * MS, QUALITY_EXACT});
}

static void a_disks_victim_stays_while_it_writes_although_it_is_not_caught_waiting(void **state)
{
    (void)state;
    struct run run = run_begin(true);
    play(&run, syncer_without_hooks, 'D', 2);
    play(&run, syncer_without_hooks, 'R', 8);
    assert_finds(run.now, "disk journal journal");
    play(&run, syncer_without_hooks, 'S', 6);
    assert_finds(run.now, "");
    run_end(&run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(deaths_are_told_from_commands_that_answer_no),
        cmocka_unit_test(one_crash_is_a_finding_if_it_is_the_targets_own),
        cmocka_unit_test(only_the_hooks_tell_that_a_sleeper_has_no_work),
        cmocka_unit_test(a_process_that_sleeps_only_on_locks_may_hang),
        cmocka_unit_test(a_trouble_is_not_over_while_its_probe_rests),
        cmocka_unit_test(a_count_is_given_with_the_time_for_which_it_was_counted),
        cmocka_unit_test(a_disks_victim_stays_while_it_writes_although_it_is_not_caught_waiting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
