/* A cgroup tree. Paths are as /proc/PID/cgroup gives them; an id is a directory's inode. */
#pragma once

#include "base/error.h"
#include "base/strbuf.h"
#include "os/file.h"

struct cgroups {
    const struct os *os;
    bool mounted;
    bool v1;
    char controller[32];   /* by which a v1 tree was found */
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
/*
 * From a path, a place under a mount, a unit's name, or the start of a container's id. Looks in the
 * v2 tree and then in each v1 tree, and leaves the one that has it in `tree`. Free that in any
 * case.
 */
bool cgroups_resolve(struct cgroups *tree, const struct os *os, const char *typed,
                     struct strbuf *path, struct error *error);
/* Appends the controller that stands for each v1 tree, mounted or not, with cpu first. */
void cgroups_list_v1_controllers(const struct os *os, name_list *controllers);
/* Appends the threads in it and below it. One from outside our pid namespace may be listed as 0. */
void cgroups_list_threads(const struct cgroups *cgroups, const char *path, pid_list *tids);
/* Whether it is a v2 cgroup that holds threads rather than processes. */
bool cgroups_is_threaded(const struct cgroups *cgroups, const char *path);
/* Of two paths of a task in different trees, whether the first says more of it. Either may be NULL.
 */
bool cgroup_says_more(const char *path, const char *other);
bool cgroup_names_container(const char *path);
/* Cuts the path to its parent's. False for the root. */
bool cgroup_ascend(char *path);
bool cgroup_contains(const char *ancestor, const char *path);
/* Whether it, or a cgroup below it, holds a task from outside our pid namespace. */
bool cgroups_has_outsiders(const struct cgroups *cgroups, const char *path);
