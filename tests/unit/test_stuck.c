/* Looks at sleepers, on scripted files: a look that hangs, and /proc/locks as each user sees it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "collect/stuck/inspector.h"
#include "collect/stuck/looks.h"
#include "collect/stuck/sleep.h"
#include "tests/support/tree.h"

static void add_process(const struct tree *tree, pid_t pid, int threads)
{
    char path[64];
    snprintf(path, sizeof path, "proc/%d/task/%d/stat", pid, pid);
    tree_write(tree, path,
               "%d (app) S 1 1 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 %d 0 5 0 9 0 0 0 0 0 0 0 0 0 0 0 0 0 "
               "17 0 0 0\n",
               pid, threads);
    snprintf(path, sizeof path, "proc/%d/status", pid);
    tree_write(tree, path,
               "Name:\tapp\nState:\tS (sleeping)\nTgid:\t%d\nUid:\t1\t1\t1\t1\n"
               "voluntary_ctxt_switches:\t3\nnonvoluntary_ctxt_switches:\t4\n",
               pid);
}

static struct look question(pid_t pid)
{
    return (struct look){.pid = pid, .tid = pid, .state = 'S', .switches = 7, .depth = LOOK_OWNER};
}

static struct look answer_to(const struct tree *tree, struct look look)
{
    struct inspector *inspector = inspector_create(&tree->os);
    inspector_answer(inspector, &look);
    inspector_destroy(inspector);
    look_free(&look);
    return look;
}

static void a_request_leads_to_the_lock_that_it_stands_under(void **state)
{
    const struct tree *tree = *state;
    for (pid_t pid = 10; pid <= 15; pid++)
        add_process(tree, pid, pid == 15 ? 3 : 1);
    tree_write(tree, "proc/locks",
               "1: POSIX  ADVISORY  WRITE 10 fe:00:77 0 9\n"
               "1: -> POSIX  ADVISORY  WRITE 11 fe:00:77 0 9\n"
               "1:  -> POSIX  ADVISORY  WRITE 12 fe:00:77 0 9\n"
               "2: LEASE  ACTIVE    READ 99 fe:00:78 0 EOF\n"
               "3: POSIX  ADVISORY  WRITE 13 fe:00:77 10 EOF\n"
               "3: -> POSIX  ADVISORY  READ 14 fe:00:77 20 29\n"
               "3: -> POSIX  ADVISORY  READ 15 fe:00:77 20 29\n");
    /* Any of 15's threads may have made its request. */
    const pid_t holders[] = {0, 10, 10, 0, 13, 0};
    for (pid_t pid = 10; pid <= 15; pid++) {
        struct look look = answer_to(tree, question(pid));
        assert_int_equal(look.outcome, LOOK_ANSWERED);
        assert_int_equal(look.owner.pid, holders[pid - 10]);
        assert_int_equal(look.owner.via, look.owner.pid ? VIA_FILE_LOCK : VIA_UNKNOWN);
    }
}

static void an_answer_about_a_later_sleep_is_dropped(void **state)
{
    add_process(*state, 10, 1);
    struct look earlier = question(10);
    earlier.switches--;
    assert_int_equal(answer_to(*state, earlier).outcome, LOOK_WOKEN);
}

static void low_addresses_alone_do_not_make_a_task_32_bit(void **state)
{
    const struct tree *tree = *state;
    const uint64_t wide[] = {AT_PAGESZ, 4096, AT_NULL, 0};
    const uint32_t narrow[] = {AT_PAGESZ, 4096, AT_NULL, 0};
    struct procfs procfs;
    struct look look = question(10);
    struct sleep sleep;
    procfs_init(&procfs, &tree->os);
    tree_write(tree, "proc/10/task/10/syscall",
               "%d 0x4c5000 0x80 0x2 0x0 0x0 0x0 0x4d0f80 0x41a2b3\n", SYS_futex);

    tree_write_bytes(tree, "proc/10/task/10/auxv", wide, sizeof wide);
    sleep_begin(&sleep, &procfs, &look);
    assert_false(sleep.narrow);
    assert_string_equal(sleep.call, "futex");

    tree_write_bytes(tree, "proc/10/task/10/auxv", narrow, sizeof narrow);
    sleep_begin(&sleep, &procfs, &look);
    assert_true(sleep.narrow);
    procfs_free(&procfs);
}

static void await_answers(struct looks *looks, look_list *answers, size_t count)
{
    while (looks_take(looks, answers), answers->count < count) {
        looks_are_under_way(looks);
        usleep(1000);
    }
}

static void a_look_that_hangs_holds_up_only_its_own_process(void **state)
{
    const struct tree *tree = *state;
    char fifo[128];
    add_process(tree, 10, 1);
    add_process(tree, 11, 1);
    snprintf(fifo, sizeof fifo, "%s/10/task/10/syscall", tree->proc_root);
    assert_int_equal(mkfifo(fifo, 0600), 0);
    struct looks *looks = looks_create(&tree->os);
    look_list questions = {0}, answers = {0};
    vec_push(&questions, question(10));
    vec_push(&questions, question(10));
    vec_push(&questions, question(11));
    looks_ask(looks, &questions);
    await_answers(looks, &answers, 2);
    assert_int_equal(answers.items[0].outcome, LOOK_PUT_OFF);
    assert_int_equal(answers.items[1].pid, 11);
    assert_int_equal(answers.items[1].outcome, LOOK_ANSWERED);
    assert_false(looks_are_under_way(looks));

    close(open(fifo, O_WRONLY | O_CLOEXEC));
    await_answers(looks, &answers, 3);
    assert_int_equal(answers.items[2].outcome, LOOK_ANSWERED);
    looks_destroy(looks);
    vec_free(&questions);
    vec_free(&answers);
}

int main(void)
{
#define ON_TREE(test) cmocka_unit_test_setup_teardown(test, tree_setup, tree_teardown)
    const struct CMUnitTest tests[] = {
        ON_TREE(a_request_leads_to_the_lock_that_it_stands_under),
        ON_TREE(an_answer_about_a_later_sleep_is_dropped),
        ON_TREE(low_addresses_alone_do_not_make_a_task_32_bit),
        ON_TREE(a_look_that_hangs_holds_up_only_its_own_process),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
