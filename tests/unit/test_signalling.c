/* A signal or a nice value reaches the process of a row, and no later one that has the same pid. */
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "app/signalling.h"
#include "os/os.h"

static struct frame *frame_ending(uint64_t ago_ns)
{
    struct frame *frame = frame_create(NULL, 0);
    frame->interval_ns = 100 * NS_PER_MS;
    frame->clocks[FRAME_CLOCK_BOOT] = (struct clock_pair){
        .value_ns = os_now_ns(os_real(), CLOCK_BOOTTIME) - ago_ns,
        .reference_ns = os_now_ns(os_real(), CLOCK_MONOTONIC) - ago_ns,
    };
    return frame;
}

static void only_the_process_that_was_measured_is_signalled(void **state)
{
    (void)state;
    struct frame *older = frame_ending(NS_PER_S), *sum = frame_ending(0);
    struct task_info task = {.pid = fork()};
    if (task.pid == 0) {
        sleep(20);
        _exit(0);
    }
    assert_true(task.pid > 0);
    struct frame *newer = frame_ending(0);
    struct error error;

    /* These rows are from before the child, so they are of an earlier owner of its pid. */
    assert_false(signalling_send(older, &task, SIGKILL, &error));
    assert_non_null(strstr(error.message, "has ended"));
    sum->interval_count = 20;
    sum->start_ns = sum->clocks[FRAME_CLOCK_BOOT].reference_ns - 2 * NS_PER_S;
    assert_false(signalling_send(sum, &task, SIGKILL, &error));
    struct task_info exited = {.pid = task.pid, .process_exited = true};
    assert_false(signalling_send(newer, &exited, SIGKILL, &error));
    assert_false(signalling_send(newer, &(struct task_info){.folded = 3}, 0, &error));

    int nice = getpriority(PRIO_PROCESS, (id_t)task.pid);
    struct renice renice = {.step = 1};
    assert_false(signalling_renice(older, &task, &renice, &error));
    assert_non_null(strstr(error.message, "has ended"));
    assert_false(signalling_renice(newer, &exited, &renice, &error));
    assert_false(signalling_renice(newer, &(struct task_info){.folded = 3}, &renice, &error));
    assert_int_equal(getpriority(PRIO_PROCESS, (id_t)task.pid), nice);
    assert_true(signalling_renice(newer, &task, &renice, &error));
    assert_int_equal(renice.nice, nice + (nice < PRIO_MAX - 1));
    assert_int_equal(getpriority(PRIO_PROCESS, (id_t)task.pid), renice.nice);

    assert_true(signalling_send(newer, &task, SIGTERM, &error));
    int status;
    assert_int_equal(waitpid(task.pid, &status, 0), task.pid);
    assert_int_equal(WTERMSIG(status), SIGTERM);
    assert_false(signalling_send(newer, &task, 0, &error));
    frame_release(older);
    frame_release(newer);
    frame_release(sum);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_process_that_was_measured_is_signalled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
