/* Whether a task's cgroup is frozen. Its state does not tell: it is S under v2, and D under v1. */
#pragma once

#include "collect/stuck/sleep.h"
#include "os/cgroups.h"

/* All zeroes is one that has not looked for the trees yet. */
struct freezer {
    bool found_trees;
    struct cgroups unified, v1;
    struct strbuf text;
    /* The last answer, since a process's threads come one after another. */
    pid_t pid;
    uint64_t asked_ns;
    bool frozen;
};

void freezer_free(struct freezer *freezer);
bool freezer_holds(struct freezer *freezer, struct sleep *sleep);
