/* Only the table is in this file, so that a unit test can link one with more kinds instead. */
#include "base/cpulist.h"
#include "model/cgroup_rows.h"
#include "model/row_kind.h"
#include "model/wait_edges.h"

#define DEVICE_LIMIT 256

#define DISK_FIELDS                                                                                \
    FIELD_DISK_READ_BYTES, FIELD_DISK_WRITE_BYTES, FIELD_DISK_BUSY_NS, FIELD_DISK_WAIT_NS,         \
        FIELD_DISK_QUEUE_NS, FIELD_DISK_READS, FIELD_DISK_WRITES, FIELD_DISK_REQUESTS,             \
        FIELD_DISK_READ_WAIT_NS, FIELD_DISK_WRITE_WAIT_NS

const struct row_kind row_kind_table[ROW_KIND_LIMIT] = {
    [ROWS_OF_CPUS] = {.name = "cpus",
                      .word = "cpu",
                      .noun = "CPU",
                      .key.members = {KEY_MEMBER("cpu", NUMBER)},
                      .has_counts = true,
                      ROW_FIELDS(FIELD_SYSTEM_NS),
                      .limit = CPULIST_LIMIT},
    [ROWS_OF_INTERFACES] = {.name = "interfaces",
                            .word = "interface",
                            .noun = "network interface",
                            .key.members = {KEY_MEMBER("name", TEXT)},
                            ROW_FIELDS(FIELD_INTERFACE_RECEIVED_BYTES, FIELD_INTERFACE_SENT_BYTES,
                                       FIELD_INTERFACE_RECEIVED_PACKETS,
                                       FIELD_INTERFACE_SENT_PACKETS, FIELD_INTERFACE_DROPS,
                                       FIELD_INTERFACE_ERRORS, FIELD_INTERFACE_STACKED),
                            .limit = DEVICE_LIMIT,
                            .stacked = FIELD_INTERFACE_STACKED},
    [ROWS_OF_DISKS] = {.name = "disks",
                       .word = "disk",
                       .noun = "disk",
                       .key.members = {KEY_MEMBER("name", TEXT)},
                       ROW_FIELDS(DISK_FIELDS, FIELD_DISK_STACKED, FIELD_DISK_VOLUMES),
                       .limit = DEVICE_LIMIT,
                       .stacked = FIELD_DISK_STACKED},
    [ROWS_OF_VOLUMES] = {.name = "volumes",
                         .word = "volume",
                         .noun = "volume",
                         .key.members = {KEY_MEMBER("name", TEXT)},
                         ROW_FIELDS(DISK_FIELDS),
                         .limit = DEVICE_LIMIT},
    [ROWS_OUTSIDE] = {.name = "outside",
                      .word = "outside",
                      .noun = "task outside the target",
                      .key.members = {KEY_MEMBER("task", TASK), KEY_MEMBER("process", TEXT)},
                      ROW_FIELDS(FIELD_WAIT_RUNNING, FIELD_WAIT_QUEUED, FIELD_WAIT_THROTTLED,
                                 FIELD_WAIT_DISK, FIELD_WAIT_MEMORY, FIELD_WAIT_LOCK,
                                 FIELD_WAIT_INPUT, FIELD_WAIT_OUTPUT, FIELD_WAIT_TIMER,
                                 FIELD_WAIT_CHILD, FIELD_WAIT_STOPPED, FIELD_WAIT_OTHER,
                                 FIELD_ASLEEP_IN, FIELD_QUEUED_BEHIND, FIELD_ASLEEP_FOR_NS,
                                 FIELD_WAITS_FOR, FIELD_WAITS_FOR_EARLIER, FIELD_STATE,
                                 FIELD_OUTSIDE_PPID, FIELD_ASLEEP_AT),
                      .limit = OUTSIDE_ROW_LIMIT},
    [ROWS_OF_CGROUPS] = {.name = "cgroups",
                         .word = "cgroup",
                         .noun = "cgroup with a limit",
                         .key.members = {KEY_MEMBER("path", TEXT)},
                         ROW_FIELDS(FIELD_CGROUP_MEMORY_CHARGED_BYTES,
                                    FIELD_CGROUP_MEMORY_LIMIT_BYTES, FIELD_QUOTA_PERIODS,
                                    FIELD_THROTTLED_PERIODS, FIELD_QUOTA_MILLICPUS, FIELD_CGROUP_ID,
                                    FIELD_CGROUP_MEMORY_HITS, FIELD_CGROUP_ANON_BYTES,
                                    FIELD_CGROUP_REFAULTS, FIELD_CGROUP_IO_LIMITS,
                                    FIELD_CGROUP_IO_PCT, FIELD_CGROUP_PIDS_LIMIT, FIELD_CGROUP_PIDS,
                                    FIELD_CGROUP_FORKS_REFUSED),
                         .limit = CGROUP_ROW_LIMIT},
};
