/* What to watch. */
#pragma once

#include "base/cpulist.h"
#include "os/file.h"

enum target_kind {
    TARGET_MACHINE,
    TARGET_TASKS,   /* -p and -t */
    TARGET_COMMAND, /* one pid: a child that is held before its exec */
    TARGET_USER,
    TARGET_CGROUP,
};

struct target {
    enum target_kind kind;
    struct cpulist cpus; /* -C; empty for every CPU */
    pid_list pids;
    pid_list descendants;    /* of those: watched like them, but passed over if they have ended */
    uint64_t descendants_ns; /* on the boot clock, when they were listed; 0 if they were not */
    pid_list tids;
    VEC(uid_t) uids;
    const char *cgroup; /* as typed: a path under a mount or from its root, or a short name */
    bool follow_children;
};

static inline bool target_names_cpus(const struct target *target)
{
    return cpulist_next(&target->cpus, -1) >= 0;
}

static inline bool target_has_user(const struct target *target, uid_t uid)
{
    VEC_FOREACH (chosen, &target->uids)
        if (*chosen == uid)
            return true;
    return false;
}

/* Whether it is a set of named tasks, rather than whatever meets a condition. */
static inline bool target_is_named(const struct target *target)
{
    return target->kind == TARGET_TASKS || target->kind == TARGET_COMMAND;
}
