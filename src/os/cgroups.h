/* A cgroup tree. Paths are as /proc/PID/cgroup gives them; an id is a directory's inode. */
#pragma once

#include "base/error.h"
#include "base/strbuf.h"
#include "os/file.h"

struct cgroups {
    const struct os *os;
    bool mounted;
    bool v1;
    bool named_by_samples; /* false where perf's controller is in a v1 tree, with ids of its own */
    struct strbuf place;
    struct strbuf root; /* the path that shows at `place`; empty for the whole tree */
};

/* The v2 tree. */
void cgroups_init(struct cgroups *cgroups, const struct os *os);
/* The tree that has this controller, in either version. */
void cgroups_init_for(struct cgroups *cgroups, const struct os *os, const char *controller);
void cgroups_free(struct cgroups *cgroups);

/* Replaces `text` with a file of that cgroup. */
bool cgroups_read(const struct cgroups *cgroups, const char *path, const char *name,
                  struct strbuf *text);
/* Appends the paths of the cgroups nearest the root, and stops at about `limit`. */
void cgroups_list(const struct cgroups *cgroups, size_t limit, name_list *paths);
/* 0 where there is no such cgroup. */
uint64_t cgroups_id_of(const struct cgroups *cgroups, const char *path);
/* Walks the tree. */
bool cgroups_find_id(const struct cgroups *cgroups, uint64_t id, struct strbuf *path);
/* From a path, a place under the mount, a unit's name, or the start of a container's id. */
bool cgroups_resolve(const struct cgroups *cgroups, const char *typed, struct strbuf *path,
                     struct error *error);
/* Cuts the path to its parent's. False for the root. */
bool cgroup_ascend(char *path);
bool cgroup_contains(const char *ancestor, const char *path);
/* Whether it, or a cgroup below it, holds a process from outside our pid namespace. */
bool cgroups_has_outsiders(const struct cgroups *cgroups, const char *path);
