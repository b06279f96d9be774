/* The fields of the rows of interfaces and disks. model/field.h explains the members. */
#pragma once

#define DEVICE_RATE(rows, field_name, title_text, help_text)                                       \
    .name = rows "." field_name, .help = (help_text), .owner = OWNER_ROW,                          \
    .shown = SHOWN_PER_SECOND, .title = (title_text), .prometheus = (field_name)

#define DISK_LATENCY(prefix, count, title_text, requests)                                          \
    .name = "disks." prefix "wait_ns", .help = "time that " requests " took, queueing included",   \
    .owner = OWNER_ROW, .unit = UNIT_NS, .shown = SHOWN_MEAN_OF_BASE, .base = (count),             \
    .mean_name = "disks." prefix "latency_ns", .title = (title_text),                              \
    .prometheus = prefix "wait_seconds"

/* The largest value over time stays, so a row that was ever stacked is never counted twice. */
#define DEVICE_STACKED(rows)                                                                       \
    .name = rows ".stacked", .kind = FIELD_PEAK, .owner = OWNER_ROW, .prometheus = "stacked",      \
    .help = "1 if sums leave it out, since its traffic is local or passes another device too"

/* clang-format off */
#define DEVICE_FIELD_TABLE(FIELD)                                                                  \
    FIELD(FIELD_INTERFACE_RECEIVED_BYTES, .csv = 55, .unit = UNIT_BYTES,                           \
          DEVICE_RATE("interfaces", "received_bytes", "RECV", "bytes received, with headers"))     \
    FIELD(FIELD_INTERFACE_SENT_BYTES, .csv = 56, .unit = UNIT_BYTES,                               \
          DEVICE_RATE("interfaces", "sent_bytes", "SENT", "bytes sent, with headers"))             \
    FIELD(FIELD_INTERFACE_RECEIVED_PACKETS, .csv = 57,                                             \
          DEVICE_RATE("interfaces", "received_packets", "PKT-IN", "packets received"))             \
    FIELD(FIELD_INTERFACE_SENT_PACKETS, .csv = 58,                                                 \
          DEVICE_RATE("interfaces", "sent_packets", "PKT-OUT", "packets sent"))                    \
    FIELD(FIELD_INTERFACE_DROPS, .csv = 59,                                                        \
          DEVICE_RATE("interfaces", "drops", "DROPS", "packets dropped, both ways"))               \
    FIELD(FIELD_INTERFACE_ERRORS, .csv = 60,                                                       \
          DEVICE_RATE("interfaces", "errors", "ERRORS", "packets with errors, both ways"))         \
    FIELD(FIELD_INTERFACE_STACKED, .csv = 61, DEVICE_STACKED("interfaces"))                        \
                                                                                                   \
    FIELD(FIELD_DISK_READ_BYTES, .csv = 62, .unit = UNIT_BYTES,                                    \
          DEVICE_RATE("disks", "read_bytes", "READ", "bytes read"))                                \
    FIELD(FIELD_DISK_WRITE_BYTES, .csv = 63, .unit = UNIT_BYTES,                                   \
          DEVICE_RATE("disks", "write_bytes", "WRITE", "bytes written"))                           \
    FIELD(FIELD_DISK_BUSY_NS, .csv = 64, .name = "disks.busy_ns", .owner = OWNER_ROW,              \
          .help = "time with a request in flight", .unit = UNIT_NS,                                \
          .shown = SHOWN_PERCENT_OF_TIME, .percent_name = "disks.busy_pct", .title = "BUSY",       \
          .prometheus = "io_time_seconds")                                                         \
    FIELD(FIELD_DISK_WAIT_NS, .csv = 65,                                                           \
          DISK_LATENCY("", FIELD_DISK_REQUESTS, "LATENCY", "reads and writes"))                    \
    FIELD(FIELD_DISK_QUEUE_NS, .csv = 66, .name = "disks.queue_ns", .owner = OWNER_ROW,            \
          .help = "time that all requests took, flushes and discards included", .unit = UNIT_NS,   \
          .shown = SHOWN_MEAN_OVER_TIME, .mean_name = "disks.queue", .title = "QUEUE",             \
          .prometheus = "queue_seconds")                                                           \
    FIELD(FIELD_DISK_READS, .csv = 67, DEVICE_RATE("disks", "reads", "READS", "reads completed"))  \
    FIELD(FIELD_DISK_WRITES, .csv = 68,                                                            \
          DEVICE_RATE("disks", "writes", "WRITES", "writes completed"))                            \
    FIELD(FIELD_DISK_REQUESTS, .csv = 69, .name = "disks.requests", .owner = OWNER_ROW,            \
          .help = "reads and writes completed", .shown = SHOWN_PER_SECOND)                         \
    FIELD(FIELD_DISK_READ_WAIT_NS, .csv = 70,                                                      \
          DISK_LATENCY("read_", FIELD_DISK_READS, "RD-LAT", "reads"))                              \
    FIELD(FIELD_DISK_WRITE_WAIT_NS, .csv = 71,                                                     \
          DISK_LATENCY("write_", FIELD_DISK_WRITES, "WR-LAT", "writes"))                           \
    FIELD(FIELD_DISK_STACKED, .csv = 72, DEVICE_STACKED("disks"))                                  \
    FIELD(FIELD_DISK_VOLUMES, .csv = 73, .name = "disks.volumes", .kind = FIELD_BREAKDOWN,         \
          .owner = OWNER_ROW, .help = "the active volumes that lie on it, with all their bytes",   \
          .key.members = {KEY_MEMBER("name", TEXT)}, .parts = {"bytes"})
/* clang-format on */
