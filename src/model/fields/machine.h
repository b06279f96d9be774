/* The fields of the machine as a whole. model/field.h explains the members. */
#pragma once

#define MACHINE_LOAD(minutes)                                                                      \
    .name = "load_" minutes, .help = "the load average over " minutes " min", .kind = FIELD_GAUGE, \
    .owner = OWNER_MACHINE, .unit = UNIT_HUNDREDTHS, .array = "load", .prometheus = "load" minutes

#define MACHINE_BYTES(field_name, help_text)                                                       \
    .name = (field_name), .help = (help_text), .kind = FIELD_GAUGE, .owner = OWNER_MACHINE,        \
    .unit = UNIT_BYTES, .prometheus = (field_name)

#define MACHINE_PRESSURE(resource, awaited)                                                        \
    .name = "pressure_" resource "_ns", .help = "time with some task stalled for " awaited,        \
    .owner = OWNER_MACHINE, .unit = UNIT_NS, .shown = SHOWN_PERCENT_OF_TIME,                       \
    .percent_name = "pressure." resource, .prometheus = "pressure_" resource "_seconds"

#define MACHINE_COUNTER(field_name, help_text)                                                     \
    .name = (field_name), .help = (help_text), .owner = OWNER_MACHINE, .shown = SHOWN_PER_SECOND,  \
    .prometheus = (field_name)

/* clang-format off */
#define MACHINE_FIELD_TABLE(FIELD)                                                                 \
    FIELD(FIELD_LOAD_1, .csv = 27, MACHINE_LOAD("1"))                                              \
    FIELD(FIELD_LOAD_5, .csv = 28, MACHINE_LOAD("5"))                                              \
    FIELD(FIELD_LOAD_15, .csv = 29, MACHINE_LOAD("15"))                                            \
    FIELD(FIELD_MEMORY_TOTAL_BYTES, .csv = 30,                                                     \
          MACHINE_BYTES("memory_total_bytes", "all usable memory"))                                \
    FIELD(FIELD_MEMORY_AVAILABLE_BYTES, .csv = 31,                                                 \
          MACHINE_BYTES("memory_available_bytes", "memory that can be had without swapping"))      \
    FIELD(FIELD_SWAP_TOTAL_BYTES, .csv = 32, MACHINE_BYTES("swap_total_bytes", "all swap space"))  \
    FIELD(FIELD_SWAP_USED_BYTES, .csv = 33, MACHINE_BYTES("swap_used_bytes", "swap space in use")) \
    FIELD(FIELD_IOWAIT_NS, .csv = 34, .name = "iowait_ns", .owner = OWNER_MACHINE,                 \
          .help = "time that CPUs were idle while a task of theirs waited for I/O",                \
          .unit = UNIT_NS, .shown = SHOWN_PERCENT_OF_TIME, .prometheus = "iowait_seconds")         \
    FIELD(FIELD_STEAL_NS, .csv = 35, .name = "steal_ns", .owner = OWNER_MACHINE,                   \
          .help = "CPU time that the hypervisor gave to others",                                   \
          .unit = UNIT_NS, .shown = SHOWN_PERCENT_OF_TIME, .prometheus = "steal_seconds")          \
    FIELD(FIELD_PRESSURE_CPU_NS, .csv = 36, MACHINE_PRESSURE("cpu", "a CPU"))                      \
    FIELD(FIELD_PRESSURE_MEMORY_NS, .csv = 37, MACHINE_PRESSURE("memory", "memory"))               \
    FIELD(FIELD_PRESSURE_IO_NS, .csv = 38, MACHINE_PRESSURE("io", "I/O"))                          \
    FIELD(FIELD_MACHINE_TCP_RETRANSMITS, .csv = 50,                                                \
          MACHINE_COUNTER("tcp_retransmits", "TCP segments sent again"))                           \
    FIELD(FIELD_MACHINE_LISTEN_OVERFLOWS, .csv = 51,                                               \
          MACHINE_COUNTER("listen_overflows", "connections dropped by a full accept queue"))       \
    FIELD(FIELD_SWAP_IN_BYTES, .csv = 52, .unit = UNIT_BYTES,                                      \
          MACHINE_COUNTER("swap_in_bytes", "bytes read from swap space"))                          \
    FIELD(FIELD_SWAP_OUT_BYTES, .csv = 53, .unit = UNIT_BYTES,                                     \
          MACHINE_COUNTER("swap_out_bytes", "bytes written to swap space"))                        \
    FIELD(FIELD_OOM_KILLS, .csv = 54,                                                              \
          MACHINE_COUNTER("oom_kills", "processes killed for lack of memory"))                     \
                                                                                                   \
    /* Of the container that ratetop runs in; no value without such a limit. */                    \
    FIELD(FIELD_MEMORY_LIMIT_BYTES, .csv = 39,                                                     \
          MACHINE_BYTES("memory_limit_bytes", "the memory limit of ratetop's container"))          \
    FIELD(FIELD_MEMORY_CHARGED_BYTES, .csv = 40,                                                   \
          MACHINE_BYTES("memory_charged_bytes",                                                    \
                        "memory that counts against the container's limit"))                       \
    FIELD(FIELD_CPU_LIMIT_MILLICPUS, .csv = 41, .name = "cpu_limit", .kind = FIELD_GAUGE,          \
          .owner = OWNER_MACHINE, .unit = UNIT_THOUSANDTHS,                                        \
          .help = "the quota of ratetop's container, in CPUs", .prometheus = "cpu_limit")
/* clang-format on */
