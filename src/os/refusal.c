#include "os/refusal.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "os/file.h"
#include "os/topology.h"

enum {
    CAPABILITY_SYS_ADMIN = 21,
    CAPABILITY_PERFMON = 38, /* older headers lack it */
    PARANOID_MAINLINE = 2,   /* higher levels are Debian's and Ubuntu's, and want CAP_SYS_ADMIN */
    SECCOMP_FILTERED = 2,
};

/* The highest perf_event_paranoid that allows each access without a capability. */
static const int allowing_level[] = {
    [ACCESS_OWN_TASKS] = 2,
    [ACCESS_KERNEL] = 1,
    [ACCESS_OTHER_TASKS] = 2,
    [ACCESS_CPU_WIDE] = 0,
};

struct credentials {
    bool known;
    unsigned real_uid, effective_uid, saved_uid;
    unsigned real_gid, effective_gid;
    uint64_t capabilities;
    bool filtered;
};

/* What stands between this process and perf_event_open. */
struct standing {
    struct credentials own;
    bool has_perf;
    int64_t paranoid;
    bool in_user_namespace;
    bool admin, perfmon; /* held where they count: in the first user namespace */
};

static const char *status_field(const struct strbuf *status, const char *label)
{
    const char *at = strstr(strbuf_text(status), label);
    return at ? at + strlen(label) : "";
}

static struct credentials read_credentials(const struct os *os, const char *task)
{
    struct strbuf status = {0};
    struct credentials found = {0};
    if (file_read(os, &status, "%s/%s/status", os->proc_root, task) == 0) {
        char *next;
        found.known = true;
        found.real_uid = (unsigned)strtoul(status_field(&status, "\nUid:"), &next, 10);
        found.effective_uid = (unsigned)strtoul(next, &next, 10);
        found.saved_uid = (unsigned)strtoul(next, NULL, 10);
        found.real_gid = (unsigned)strtoul(status_field(&status, "\nGid:"), &next, 10);
        found.effective_gid = (unsigned)strtoul(next, NULL, 10);
        found.capabilities = strtoull(status_field(&status, "\nCapEff:"), NULL, 16);
        found.filtered = strtol(status_field(&status, "\nSeccomp:"), NULL, 10) == SECCOMP_FILTERED;
    }
    strbuf_free(&status);
    return found;
}

static bool in_user_namespace(const struct os *os)
{
    struct strbuf map = {0};
    bool inside = file_read(os, &map, "%s/self/uid_map", os->proc_root) == 0 &&
                  !strstr(strbuf_text(&map), " 4294967295");
    strbuf_free(&map);
    return inside;
}

static struct standing read_standing(const struct os *os)
{
    struct standing standing = {
        .own = read_credentials(os, "self"),
        .in_user_namespace = in_user_namespace(os),
    };
    standing.has_perf = file_read_number(os, &standing.paranoid,
                                         "%s/sys/kernel/perf_event_paranoid", os->proc_root) == 0;
    uint64_t held = standing.in_user_namespace ? 0 : standing.own.capabilities;
    standing.admin = held >> CAPABILITY_SYS_ADMIN & 1;
    standing.perfmon = standing.admin || (held >> CAPABILITY_PERFMON & 1);
    return standing;
}

static bool level_forbids(const struct standing *standing, enum perf_access access)
{
    if (standing->paranoid > PARANOID_MAINLINE)
        return !standing->admin;
    return !standing->perfmon && standing->paranoid > allowing_level[access];
}

bool refusal_level_wants_admin(const struct os *os)
{
    return read_standing(os).paranoid > PARANOID_MAINLINE;
}

/* The least capability that helps, without its "CAP_". */
static const char *helpful_capability(const struct standing *standing)
{
    return standing->paranoid > PARANOID_MAINLINE ? "SYS_ADMIN" : "PERFMON";
}

static void explain_level(const struct standing *standing, enum perf_access access,
                          struct strbuf *out)
{
    bool locked_down = standing->paranoid > PARANOID_MAINLINE;
    int wanted = standing->perfmon ? PARANOID_MAINLINE : allowing_level[access];
    strbuf_printf(out, "perf_event_paranoid is %" PRId64, standing->paranoid);
    if (standing->in_user_namespace)
        strbuf_puts(out, " and this is a user namespace; on the host:");
    else if (standing->perfmon)
        strbuf_puts(out, ", where CAP_PERFMON is not enough; fix:");
    else if (standing->own.known && standing->own.effective_uid == 0)
        strbuf_printf(out,
                      " and this root lacks CAP_%s; add it, or:", helpful_capability(standing));
    else
        strbuf_puts(out, locked_down ? " (root only); use sudo, or:" : "; use sudo, or:");
    strbuf_printf(out, " sysctl kernel.perf_event_paranoid=%d", wanted);
}

static void explain_filter(const struct standing *standing, struct strbuf *out)
{
    strbuf_printf(out, "seccomp blocks perf_event_open; in a container, use --cap-add %s",
                  helpful_capability(standing));
}

static void explain_permission(const struct standing *standing, int code, enum perf_access access,
                               struct strbuf *out)
{
    /* The paranoid level and the ptrace check answer EACCES; filters answer EPERM. */
    if (code == EPERM && standing->own.filtered)
        explain_filter(standing, out);
    else if (access == ACCESS_OTHER_TASKS && !standing->perfmon)
        strbuf_printf(out, "other users' tasks need root or CAP_%s", helpful_capability(standing));
    else if (standing->has_perf && level_forbids(standing, access))
        explain_level(standing, access, out);
    else if (code == EACCES && !standing->has_perf && !standing->perfmon)
        strbuf_puts(out, "probably perf_event_paranoid, which cannot be read here; use sudo");
    else if (code == EPERM && !standing->perfmon)
        strbuf_puts(out, "this event needs root or CAP_PERFMON at any perf_event_paranoid");
    else
        strbuf_puts(out, "refused by a security policy (SELinux, AppArmor, lockdown); see dmesg");
}

static void explain_descriptors(struct strbuf *out)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    strbuf_printf(out, "out of file descriptors (the limit is %ju); raise it with ulimit -n",
                  (uintmax_t)limit.rlim_cur);
}

static const struct {
    int code;
    const char *text;
} plain_causes[] = {
    {ENOSYS, "this kernel was built without perf events (CONFIG_PERF_EVENTS)"},
    {ENFILE, "the system is out of file descriptors; raise sysctl fs.file-max"},
    {EBUSY, "another program has exclusive use of the counters; stop it first"},
    {ENODEV, "the CPU is offline, or lacks this feature"},
    {EOPNOTSUPP, "the PMU cannot do this (sampling, :p, or a :u or :k filter)"},
    {EINVAL, "the kernel does not accept this event with these settings"},
    {E2BIG, "this kernel is too old for these settings"},
    {ENOSPC, "no counter is free for this event; count fewer at once"},
    {EOVERFLOW, "call stacks are too deep; raise sysctl kernel.perf_event_max_stack"},
    {ESRCH, "the task has ended"},
};

void refusal_explain(const struct os *os, int code, enum perf_access access, struct strbuf *out)
{
    code = abs(code);
    struct standing standing = read_standing(os);
    if (code == EACCES || code == EPERM) {
        explain_permission(&standing, code, access, out);
    } else if (code == ENOSYS && standing.has_perf && standing.own.filtered) {
        explain_filter(&standing, out);
    } else if (code == EMFILE) {
        explain_descriptors(out);
    } else if (code == ENOENT) {
        strbuf_puts(out, topology_has_pmu(os) ? "this CPU has no such event; see ratetop --list"
                                              : "no PMU; in a VM, turn on its virtual PMU");
    } else {
        const char *text = strerror(code);
        for (size_t i = 0; i < ARRAY_COUNT(plain_causes); i++)
            text = plain_causes[i].code == code ? plain_causes[i].text : text;
        strbuf_puts(out, text);
    }
}

/* The kernel hands a non-dumpable task's files to root. */
static bool is_dumpable(const struct os *os, pid_t pid)
{
    struct strbuf ignored = {0};
    int status = file_read(os, &ignored, "%s/%d/auxv", os->proc_root, pid);
    strbuf_free(&ignored);
    return status != -EACCES && status != -EPERM;
}

/* Why the ptrace check would fail, or NULL. */
static const char *task_obstacle(const struct os *os, const struct credentials *own, pid_t pid)
{
    char name[16];
    snprintf(name, sizeof name, "%d", pid);
    struct credentials task = read_credentials(os, name);
    if (!task.known || task.real_uid != own->real_uid)
        return "belongs to another user";
    if (task.effective_uid != task.real_uid || task.saved_uid != task.real_uid ||
        task.effective_gid != task.real_gid)
        return "runs a setuid or setgid program";
    return is_dumpable(os, pid) ? NULL : "is not dumpable";
}

void refusal_explain_task(const struct os *os, int code, pid_t pid, struct strbuf *out)
{
    if (abs(code) == EACCES) {
        struct standing standing = read_standing(os);
        const char *obstacle = standing.perfmon ? NULL : task_obstacle(os, &standing.own, pid);
        if (obstacle) {
            strbuf_printf(out, "pid %d %s; watching it needs root%s", pid, obstacle,
                          standing.paranoid > PARANOID_MAINLINE ? "" : " or CAP_PERFMON");
            return;
        }
    }
    refusal_explain(os, code, ACCESS_OWN_TASKS, out);
}

void refusal_explain_ring(const struct os *os, struct strbuf *out)
{
    int64_t allowance_kb = 0;
    file_read_number(os, &allowance_kb, "%s/sys/kernel/perf_event_mlock_kb", os->proc_root);
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    strbuf_printf(out, "out of locked memory; raise kernel.perf_event_mlock_kb (%" PRId64 ")",
                  allowance_kb);
    if (limit.rlim_cur != RLIM_INFINITY)
        strbuf_printf(out, " or ulimit -l (%ju)", (uintmax_t)limit.rlim_cur / 1024);
}

void refusal_explain_memory(struct strbuf *out)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        strbuf_printf(out, "out of address space: ulimit -v is %llu KiB; raise it",
                      (unsigned long long)limit.rlim_cur >> 10);
    else
        strbuf_puts(out, "the kernel is out of memory; free some, or raise the cgroup's limit");
}
