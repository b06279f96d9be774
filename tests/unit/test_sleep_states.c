/* A sleep has the same state by its system call and by its kernel stack. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "model/sleep_states.h"

static enum field_id state_of_stack(const char *const *functions)
{
    struct sleep_clue sleep = {0};
    for (; *functions; functions++)
        if (sleep_clue_add(&sleep, sleep_clue_of_function(*functions)))
            return sleep.state;
    return FIELD_WAIT_OTHER;
}

static void a_call_and_its_stack_have_one_state(void **state)
{
    (void)state;
    /* clang-format off */
    static const struct {
        enum field_id state;
        bool uninterruptible;
        const char *call;
        const char *stack[6]; /* innermost first */
    } sleeps[] = {
        {FIELD_WAIT_TIMER, false, "pause", {"schedule", "__do_sys_pause", "do_syscall_64"}},
        {FIELD_WAIT_TIMER, false, "pause", {"schedule", "__arm64_sys_pause", "invoke_syscall"}},
        {FIELD_WAIT_TIMER, false, "rt_sigtimedwait", {"schedule", "do_sigtimedwait.isra.0"}},
        {FIELD_WAIT_INPUT, false, "read", {"schedule", "timerfd_read_iter", "vfs_read"}},
        {FIELD_WAIT_INPUT, false, "ppoll", {"schedule_hrtimeout_range", "do_sys_poll"}},
        {FIELD_WAIT_INPUT, false, "io_uring_enter", {"schedule", "__do_sys_io_uring_enter"}},
        {FIELD_WAIT_INPUT, false, "msgrcv", {"schedule", "do_msgrcv"}},
        {FIELD_WAIT_CHILD, false, "wait4", {"schedule", "do_wait.part.0"}},
        {FIELD_WAIT_CHILD, true, "clone3", {"wait_for_completion_killable", "kernel_clone"}},
        {FIELD_WAIT_DISK, true, "fsync", {"jbd2_log_wait_commit", "ext4_sync_file", "do_fsync"}},
        {FIELD_WAIT_DISK, true, "fdatasync", {"rwsem_down_write_slowpath", "__x64_sys_fdatasync"}},
        {FIELD_WAIT_OTHER, true, "write", {"__mutex_lock.constprop.0", "pipe_write", "vfs_write"}},
        {FIELD_WAIT_OTHER, true, "write", {"wait_transaction_locked", "ksys_write"}},
        {FIELD_WAIT_OTHER, true, "ioctl", {"do_wait_for_common", "wait_for_completion"}},
    };
    /* clang-format on */
    for (size_t i = 0; i < ARRAY_COUNT(sleeps); i++) {
        enum field_id by_call = sleep_state_of_call(sleeps[i].call, sleeps[i].uninterruptible);
        enum field_id by_stack = state_of_stack(sleeps[i].stack);
        if (by_call != sleeps[i].state || by_stack != sleeps[i].state)
            fail_msg("%s: %s by the call, %s by the stack", sleeps[i].call,
                     field_table[by_call].name, field_table[by_stack].name);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_call_and_its_stack_have_one_state)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
