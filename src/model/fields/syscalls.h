/* The field and column of the probe behind --syscalls. model/field.h explains the members. */
#pragma once

#define FIELDS_SYSCALLS fields_of_probe(PROBE_SYSCALLS)

/* clang-format off */
#define SYSCALLS_FIELD_TABLE(FIELD)                                                                \
    FIELD(FIELD_SYSCALLS, .csv = 26, .name = "syscalls", .kind = FIELD_BREAKDOWN,                  \
          .help = "system calls", .key.members = {{"name", KEY_TYPE_TEXT}},                        \
          .parts = {"calls", "errors", "ns"},                                                      \
          .shown = SHOWN_PER_SECOND, .column = "syscalls", .title = "SYSCALL",                     \
          .prometheus = "syscall", .label = "syscall")
/* clang-format on */
