/* The fields and columns of the probe behind --io. model/field.h explains the members. */
#pragma once

/* FIELDS_IO is the kernel's own count of a task's storage bytes, which needs no probe. */
#define FIELDS_IO_PROBE fields_of_probe(PROBE_IO)

/* The members of FIELD_IO's key. */
enum io_member {
    IO_KIND,
    IO_NAME,
};

/* The parts of FIELD_IO. FIELD_DISK_IO has the first two. */
enum io_part {
    IO_READ_BYTES,
    IO_WRITE_BYTES,
    IO_CALLS,
    IO_NS,
    IO_PARTS,
};

/* clang-format off */
#define IO_FIELD_TABLE(FIELD)                                                                      \
    FIELD(FIELD_IO, .csv = 120, .name = "io", .kind = FIELD_BREAKDOWN, .unit = UNIT_BYTES,         \
          .help = "reads and writes of files, pipes and sockets",                                  \
          .key.members = {KEY_MEMBER("kind", TEXT, .has_pools = true),                             \
                          KEY_MEMBER("name", TEXT, .no_label = true)},                             \
          .key.keeps_largest = true, .parts = {"read_bytes", "write_bytes", "calls", "ns"},        \
          .part_titles = {"IORD", "IOWR", "IOCALL"}, .shown = SHOWN_PER_SECOND,                    \
          .prometheus = "io")                                                                      \
    /* The key is a whole device, as in the rows of `disks`; "" for storage that has none. */      \
    FIELD(FIELD_DISK_IO, .csv = 121, .name = "io_by_disk", .kind = FIELD_BREAKDOWN,                \
          .unit = UNIT_BYTES, .help = "bytes read from and written to storage, by disk",           \
          .key.members = {KEY_MEMBER("name", TEXT)}, .parts = {"read_bytes", "write_bytes"},       \
          .shown = SHOWN_PER_SECOND, .prometheus = "io_by_disk", .label = "disk")
/* clang-format on */
