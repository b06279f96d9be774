/* CPU quotas of cgroups, v1 or v2, and how often each was hit in the last interval. */
#pragma once

#include "base/map.h"
#include "model/cell.h"
#include "os/cgroups.h"
#include "task/task.h"

struct quota {
    uint64_t millicpus;
    uint64_t periods, throttled_periods;
    uint64_t throttled_ns; /* summed over CPUs, so it can exceed the interval */
    enum quality quality;  /* of those three; without a value in a cgroup's first interval */
    const char *path;      /* of its cgroup; valid until the next quotas_read */
};

struct quotas {
    struct cgroups tree;
    struct map cgroups; /* by the hash of their paths */
    struct strbuf text;
    uint64_t read_ns, elapsed_ns; /* of the last interval */
    bool discovered;
};

void quotas_init(struct quotas *quotas, const struct os *os);
void quotas_free(struct quotas *quotas);

/* Looks for quotas in the whole tree, once, so that they have a baseline before their tasks are
 * seen. */
void quotas_discover(struct quotas *quotas);
/* Ends an interval. */
void quotas_read(struct quotas *quotas, uint64_t now_ns);

/*
 * The most often hit of the quotas on that cgroup and its ancestors, or NULL if there is none.
 * With `recheck`, it looks whether one has been set just now.
 */
const struct quota *quotas_worst(struct quotas *quotas, const char *path, bool recheck);
/* The same for a task, by the labels that it has. */
const struct quota *quotas_of_task(struct quotas *quotas, const struct task *task, bool recheck);
/* The lowest limit on that cgroup and its ancestors, or 0. */
uint64_t quotas_millicpus(struct quotas *quotas, const char *path);
