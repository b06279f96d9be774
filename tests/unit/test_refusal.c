/* Each cause of a refusal has its own line, with the smallest fix. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include <cmocka.h>

#include "os/refusal.h"
#include "tests/support/machines.h"

enum {
    LONGEST_LINE = 110
};

#define PERFMON "4000000000"
#define SYS_ADMIN "200000"
#define HOST_MAP "         0          0 4294967295\n"

static void set_self(const struct tree *tree, int paranoid, int uid, const char *capabilities,
                     int seccomp)
{
    tree_write(tree, "proc/sys/kernel/perf_event_paranoid", "%d\n", paranoid);
    tree_write(tree, "proc/self/uid_map", HOST_MAP);
    tree_write(
        tree, "proc/self/status",
        "Name:\tratetop\nUid:\t%d\t%d\t%d\t%d\nGid:\t7\t7\t7\t7\nCapEff:\t%s\nSeccomp:\t%d\n", uid,
        uid, uid, uid, capabilities, seccomp);
}

/* Frees the line. */
static void assert_line(struct strbuf *line, const char *cause, const char *fix)
{
    const char *text = strbuf_text(line);
    if (!strstr(text, cause) || !strstr(text, fix) || strchr(text, '\n') ||
        line->length > LONGEST_LINE)
        fail_msg("wanted '%s' and '%s' in one short line: %s", cause, fix, text);
    strbuf_free(line);
}

static void each_cause_has_its_line(void **state)
{
    static const struct {
        int paranoid, uid;
        const char *capabilities;
        int seccomp, code;
        enum perf_access access;
        const char *cause, *fix;
    } table[] = {
        {1, 1000, "0", 0, EACCES, ACCESS_CPU_WIDE, "paranoid is 1", "paranoid=0"},
        {2, 1000, "0", 0, EACCES, ACCESS_KERNEL, "paranoid is 2", "paranoid=1"},
        {2, 1000, "0", 2, EACCES, ACCESS_CPU_WIDE, "paranoid is 2", "paranoid=0"},
        {3, 1000, "0", 0, EACCES, ACCESS_OWN_TASKS, "is 3 (root only)", "paranoid=2"},
        {4, 1000, "0", 0, EACCES, ACCESS_CPU_WIDE, "is 4 (root only)", "paranoid=0"},
        {3, 1000, PERFMON, 0, EACCES, ACCESS_CPU_WIDE, "CAP_PERFMON is not enough", "paranoid=2"},
        {2, 0, "0", 0, EACCES, ACCESS_CPU_WIDE, "root lacks CAP_PERFMON", "paranoid=0"},
        {4, 0, "0", 0, EACCES, ACCESS_OWN_TASKS, "root lacks CAP_SYS_ADMIN", "paranoid=2"},
        {2, 0, "0", 2, EPERM, ACCESS_OWN_TASKS, "seccomp", "--cap-add"},
        {2, 0, "0", 2, ENOSYS, ACCESS_OWN_TASKS, "seccomp", "--cap-add"},
        {3, 0, "0", 2, EPERM, ACCESS_OWN_TASKS, "seccomp", "--cap-add SYS_ADMIN"},
        {3, 1000, "0", 0, EACCES, ACCESS_OTHER_TASKS, "other users'", "CAP_SYS_ADMIN"},
        {-1, 1000, "0", 0, EACCES, ACCESS_OTHER_TASKS, "other users'", "CAP_PERFMON"},
        {2, 0, SYS_ADMIN, 0, EACCES, ACCESS_CPU_WIDE, "security policy", "dmesg"},
        {2, 0, SYS_ADMIN, 0, ENOSYS, ACCESS_CPU_WIDE, "built without", "CONFIG_PERF_EVENTS"},
        {2, 0, SYS_ADMIN, 0, EBUSY, ACCESS_CPU_WIDE, "exclusive", "stop it"},
        {2, 0, SYS_ADMIN, 0, ENOENT, ACCESS_CPU_WIDE, "no PMU", "VM"},
    };
    struct tree *tree = *state;
    struct strbuf line = {0};
    for (size_t i = 0; i < ARRAY_COUNT(table); i++) {
        set_self(tree, table[i].paranoid, table[i].uid, table[i].capabilities, table[i].seccomp);
        refusal_explain(&tree->os, table[i].code, table[i].access, &line);
        assert_line(&line, table[i].cause, table[i].fix);
    }
    machine_add_core(tree, "cpu", PERF_TYPE_RAW, NULL);
    refusal_explain(&tree->os, ENOENT, ACCESS_OWN_TASKS, &line);
    assert_line(&line, "no such event", "--list");
}

static void capabilities_of_a_user_namespace_do_not_count(void **state)
{
    struct tree *tree = *state;
    struct strbuf line = {0};
    set_self(tree, 2, 0, "1ffffffffff", 0);
    tree_write(tree, "proc/self/uid_map", "         0     100000      65536\n");
    refusal_explain(&tree->os, EACCES, ACCESS_CPU_WIDE, &line);
    assert_line(&line, "user namespace", "on the host: sysctl kernel.perf_event_paranoid=0");
}

static void limits_are_named_with_their_values(void **state)
{
    struct tree *tree = *state;
    struct strbuf line = {0};
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
    limit.rlim_cur = 123;
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
    refusal_explain(&tree->os, EMFILE, ACCESS_OWN_TASKS, &line);
    assert_line(&line, "the limit is 123", "ulimit -n");

    assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){8192, 8192}), 0);
    tree_write(tree, "proc/sys/kernel/perf_event_mlock_kb", "516\n");
    refusal_explain_ring(&tree->os, &line);
    assert_line(&line, "perf_event_mlock_kb (516)", "ulimit -l (8)");
}

static int open_but_auxv(void *context, const char *path, int flags)
{
    return strstr(path, "/auxv") ? -EACCES : os_real()->file_open(context, path, flags);
}

static void a_target_can_be_the_cause(void **state)
{
    static const struct {
        const char *uids, *gids;
        bool dumpable;
        const char *cause, *fix;
    } table[] = {
        {"0 0 0 0", "0 0 0 0", false, "pid 42 belongs to another user", "root"},
        {"1000 0 0 0", "7 7 7 7", false, "setuid", "root"},
        {"1000 1000 1000 1000", "7 5 5 5", false, "setgid", "root"},
        {"1000 1000 1000 1000", "7 7 7 7", false, "not dumpable", "root"},
        {"1000 1000 1000 1000", "7 7 7 7", true, "paranoid is 3", "paranoid=2"},
    };
    struct tree *tree = *state;
    set_self(tree, 3, 1000, "0", 0);
    for (size_t i = 0; i < ARRAY_COUNT(table); i++) {
        struct strbuf line = {0};
        tree->os.file_open = table[i].dumpable ? os_real()->file_open : open_but_auxv;
        tree_write(tree, "proc/42/status", "Name:\tx\nUid:\t%s\nGid:\t%s\n", table[i].uids,
                   table[i].gids);
        refusal_explain_task(&tree->os, EACCES, 42, &line);
        assert_line(&line, table[i].cause, table[i].fix);
    }
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, tree_setup, tree_teardown)
    const struct CMUnitTest tests[] = {
        TEST(each_cause_has_its_line),
        TEST(capabilities_of_a_user_namespace_do_not_count),
        TEST(limits_are_named_with_their_values),
        TEST(a_target_can_be_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
