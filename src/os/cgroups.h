/* The cgroup v2 tree. Paths are as /proc/PID/cgroup gives them; an id is a directory's inode. */
#pragma once

#include "base/error.h"
#include "base/strbuf.h"
#include "os/os.h"

struct cgroups {
    const struct os *os;
    bool mounted;
    bool named_by_samples; /* false where perf's controller is in a v1 tree, with ids of its own */
    struct strbuf place;
    struct strbuf root; /* the path that shows at `place`; empty for the whole tree */
};

void cgroups_init(struct cgroups *cgroups, const struct os *os);
void cgroups_free(struct cgroups *cgroups);

/* 0 where there is no such cgroup. */
uint64_t cgroups_id_of(const struct cgroups *cgroups, const char *path);
/* Walks the tree. */
bool cgroups_find_id(const struct cgroups *cgroups, uint64_t id, struct strbuf *path);
/* From a path, a place under the mount, a unit's name, or the start of a container's id. */
bool cgroups_resolve(const struct cgroups *cgroups, const char *typed, struct strbuf *path,
                     struct error *error);
bool cgroup_contains(const char *ancestor, const char *path);
/* Whether it, or a cgroup below it, holds a process from outside our pid namespace. */
bool cgroups_has_outsiders(const struct cgroups *cgroups, const char *path);
