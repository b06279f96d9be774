/* How tasks ended, what they hold, and the limits on that. model/field.h explains the members. */
#pragma once

#define FIELDS_FDS fields_of_group(FIELD_GROUP_FDS)
#define FIELDS_MEMORY_LIMIT fields_of_group(FIELD_GROUP_MEMORY_LIMIT)

/* clang-format off */
#define LIMIT_FIELD_TABLE(FIELD)                                                                   \
    /* A thread's field, so that folding keeps it. One thread has it for its process. */           \
    FIELD(FIELD_EXITS, .csv = 80, .name = "exits", .kind = FIELD_BREAKDOWN, .all_or_none = true,   \
          .help = "processes that ended",                                                          \
          .key.members = {KEY_MEMBER("status", NUMBER), KEY_MEMBER("signal", TEXT),                \
                          KEY_MEMBER("oom", BOOLEAN)},                                             \
          .parts = {"count"}, .column = "exits", .title = "EXITS", .on_request = true,             \
          .prometheus = "exits")                                                                   \
    FIELD(FIELD_UID, .csv = 83, .name = "uid", .kind = FIELD_PLACE,                                \
          .help = "its effective user id", .column = "uid", .title = "UID", .on_request = true)    \
                                                                                                   \
    FIELD(FIELD_FDS, .csv = 84, .name = "fds", .group = FIELD_GROUP_FDS, .kind = FIELD_GAUGE,      \
          .owner = OWNER_PROCESS, .help = "open file descriptors",                                 \
          .column = "fds", .title = "FDS", .prometheus = "fds")                                    \
    FIELD(FIELD_FD_LIMIT, .csv = 85, .name = "fd_limit", .group = FIELD_GROUP_FDS,                 \
          .kind = FIELD_GAUGE, .keeps_largest = true, .owner = OWNER_PROCESS,                      \
          .help = "the soft limit on open descriptors; of several processes, the highest",         \
          .column = "fd_limit", .title = "FDMAX", .on_request = true, .prometheus = "fd_limit")    \
    FIELD(FIELD_FD_PCT, .csv = 86, .name = "fd_pct", .group = FIELD_GROUP_FDS,                     \
          .kind = FIELD_GAUGE, .keeps_largest = true, .owner = OWNER_PROCESS,                      \
          .unit = UNIT_PERCENT,                                                                    \
          .help = "open descriptors as a percentage of the limit; of several, the highest",        \
          .column = "fd", .title = "FD%", .prometheus = "fd_percent")                              \
                                                                                                   \
    FIELD(FIELD_ANON_BYTES, .csv = 87, .name = "anon_bytes", .group = FIELD_GROUP_RSS,             \
          .kind = FIELD_GAUGE, .owner = OWNER_PROCESS, .unit = UNIT_BYTES, .overlaps = true,       \
          .help = "anonymous memory, resident or swapped, without shared memory",                  \
          .column = "anon", .title = "ANON", .on_request = true, .prometheus = "anon_bytes")       \
    FIELD(FIELD_ANON_CHANGE_BYTES, .csv = 88, .name = "anon_change_bytes",                         \
          .group = FIELD_GROUP_RSS, .kind = FIELD_CHANGE, .owner = OWNER_PROCESS,                  \
          .unit = UNIT_BYTES, .overlaps = true, .help = "growth of anonymous memory",              \
          .shown = SHOWN_PER_SECOND, .column = "anon_growth", .title = "ANONGROW",                 \
          .on_request = true)                                                                      \
                                                                                                   \
    /* Of the cgroup with the least room under its memory limit; no value without a limit. */      \
    FIELD(FIELD_CGROUP_MEMORY_LIMIT_BYTES, .csv = 89, .name = "memory_limit_bytes",                \
          .group = FIELD_GROUP_MEMORY_LIMIT, .kind = FIELD_GAUGE, .owner = OWNER_CGROUP,           \
          .unit = UNIT_BYTES, .help = "the memory limit of its cgroup, or of an ancestor",         \
          .column = "memory_limit", .title = "MEMMAX",                                             \
          .prometheus = "memory_limit_bytes")                                                      \
    FIELD(FIELD_CGROUP_MEMORY_CHARGED_BYTES, .csv = 90, .name = "memory_charged_bytes",            \
          .group = FIELD_GROUP_MEMORY_LIMIT, .kind = FIELD_GAUGE, .owner = OWNER_CGROUP,           \
          .unit = UNIT_BYTES, .help = "memory that counts against its cgroup's limit",             \
          .shown = SHOWN_PERCENT_OF_BASE, .base = FIELD_CGROUP_MEMORY_LIMIT_BYTES,                 \
          .percent_name = "memory_limit_pct", .column = "memlim", .title = "MEMLIM",               \
          .prometheus = "memory_charged_bytes")                                                    \
                                                                                                   \
    /* Each names a row of ROWS_OF_CGROUPS: see model/cgroup_rows.h. */                            \
    FIELD(FIELD_QUOTA_CGROUP, .csv = 91, .name = "quota_cgroup", .group = FIELD_GROUP_QUOTA,       \
          .kind = FIELD_GAUGE, .owner = OWNER_CGROUP, .unit = UNIT_CGROUP,                         \
          .help = "the cgroup whose CPU quota binds it")                                           \
    FIELD(FIELD_MEMORY_CGROUP, .csv = 92, .name = "memory_cgroup",                                 \
          .group = FIELD_GROUP_MEMORY_LIMIT, .kind = FIELD_GAUGE, .owner = OWNER_CGROUP,           \
          .unit = UNIT_CGROUP, .help = "the cgroup whose memory limit binds it")                   \
    FIELD(FIELD_IO_CGROUP, .csv = 93, .name = "io_cgroup", .kind = FIELD_PLACE,                    \
          .unit = UNIT_CGROUP, .help = "the cgroup whose I/O limit binds it")                      \
    FIELD(FIELD_PIDS_CGROUP, .csv = 94, .name = "pids_cgroup", .kind = FIELD_PLACE,                \
          .unit = UNIT_CGROUP, .help = "the cgroup whose limit on tasks binds it")                 \
                                                                                                   \
    FIELD(FIELD_CGROUP_ID, .csv = 95, .name = "cgroups.id", .kind = FIELD_PLACE,                   \
          .owner = OWNER_ROW, .unit = UNIT_CGROUP, .help = "the number by which tasks name it")    \
    FIELD(FIELD_CGROUP_MEMORY_HITS, .csv = 96, .name = "cgroups.memory_limit_hits",                \
          .owner = OWNER_ROW, .help = "times that its memory limit was hit",                       \
          .shown = SHOWN_PER_SECOND, .prometheus = "memory_limit_hits")                            \
    FIELD(FIELD_CGROUP_ANON_BYTES, .csv = 97, .name = "cgroups.resident_anon_bytes",               \
          .kind = FIELD_GAUGE, .owner = OWNER_ROW, .unit = UNIT_BYTES,                             \
          .help = "its resident anonymous memory", .prometheus = "resident_anon_bytes")            \
    FIELD(FIELD_CGROUP_REFAULTS, .csv = 98, .name = "cgroups.refaults", .owner = OWNER_ROW,        \
          .help = "pages read in again after reclaim had taken them",                              \
          .shown = SHOWN_PER_SECOND, .prometheus = "refaults")                                     \
    /* A limit is spelled as in io.max: "wbps=1048576". Both parts are in its unit. */             \
    FIELD(FIELD_CGROUP_IO_LIMITS, .csv = 99, .name = "cgroups.io_limits",                          \
          .kind = FIELD_BREAKDOWN, .owner = OWNER_ROW,                                             \
          .help = "what each I/O limit allowed, and what was used",                                \
          .key.members = {KEY_MEMBER("device", TEXT), KEY_MEMBER("limit", TEXT)},                  \
          .parts = {"allowed", "used"})                                                            \
    FIELD(FIELD_CGROUP_IO_PCT, .csv = 100, .name = "cgroups.io_limit_pct", .kind = FIELD_GAUGE,    \
          .keeps_largest = true, .owner = OWNER_ROW, .unit = UNIT_PERCENT,                         \
          .help = "the use of its most used I/O limit, as a percentage",                           \
          .prometheus = "io_limit_percent")                                                        \
    FIELD(FIELD_CGROUP_PIDS_LIMIT, .csv = 101, .name = "cgroups.pids_limit", .kind = FIELD_GAUGE,  \
          .owner = OWNER_ROW, .help = "its limit on tasks", .prometheus = "pids_limit")            \
    FIELD(FIELD_CGROUP_PIDS, .csv = 102, .name = "cgroups.pids", .kind = FIELD_GAUGE,              \
          .owner = OWNER_ROW, .help = "tasks that count against that limit", .prometheus = "pids") \
    FIELD(FIELD_CGROUP_FORKS_REFUSED, .csv = 103, .name = "cgroups.forks_refused",                 \
          .owner = OWNER_ROW, .help = "new processes and threads that its limit refused",          \
          .shown = SHOWN_PER_SECOND, .prometheus = "forks_refused")
/* clang-format on */
