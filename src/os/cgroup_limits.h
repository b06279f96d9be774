/* A cgroup's limits on memory, I/O and tasks, and its use of them, from the files of v1 or v2. */
#pragma once

#include "model/cell.h"
#include "os/cgroups.h"
#include "os/devices.h"

enum limit_controller {
    CONTROLLER_MEMORY,
    CONTROLLER_IO,
    CONTROLLER_PIDS,
    CONTROLLER_COUNT,
};

/* More limits than this in one cgroup are left out. */
#define IO_LIMITS_KEPT 32

struct io_limit {
    char device[DEVICE_NAME_SIZE]; /* "8:0" */
    const char *kind;              /* as io.max has it: "rbps", "wbps", "riops" or "wiops" */
    uint64_t per_second;
    struct cell used; /* a running total */
};

/* Cells that the controller lacks have no value. */
struct limit_reading {
    uint64_t limit; /* bytes or tasks, like the next */
    struct cell used;
    struct cell anon_bytes;
    struct cell hits, refaults; /* running totals */
    /* Refused forks count in the cgroup that forked, not here: see cgroup_read_refusals. */
    bool hits_by_forker;
    struct io_limit io[IO_LIMITS_KEPT];
    size_t io_count;
};

/* Its name in /proc/PID/cgroup and in the options of a v1 mount. */
const char *controller_v1_name(enum limit_controller controller);

/* False if the cgroup has no such limit of its own. `text` is room to read into. */
bool cgroup_read_limit(const struct cgroups *tree, enum limit_controller controller,
                       const char *path, struct strbuf *text, struct limit_reading *reading);
/* Running totals: forks of the cgroup's own tasks that any limit refused, and its OOM kills. */
struct cell cgroup_read_refusals(const struct cgroups *tree, const char *path, struct strbuf *text);
struct cell cgroup_read_oom_kills(const struct cgroups *tree, const char *path,
                                  struct strbuf *text);
/* Replaces "8:0" with "sda", if sysfs has a name for it. */
void cgroup_name_device(const struct os *os, char device[DEVICE_NAME_SIZE], struct strbuf *text);
