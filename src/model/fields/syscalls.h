/* The fields and columns of the probe behind --syscalls. model/field.h explains the members. */
#pragma once

#define FIELDS_SYSCALLS fields_of_probe(PROBE_SYSCALLS)

/* clang-format off */
#define SYSCALLS_FIELD_TABLE(FIELD)                                                                \
    FIELD(FIELD_SYSCALLS, .csv = 26, .name = "syscalls", .kind = FIELD_BREAKDOWN,                  \
          .help = "system calls", .key.members = {KEY_MEMBER("name", TEXT)},                       \
          .parts = {"calls", "errors", "ns"},                                                      \
          .shown = SHOWN_PER_SECOND, .column = "syscalls", .title = "SYSCALL",                     \
          .prometheus = "syscall", .label = "syscall")                                             \
    FIELD(FIELD_ERRORS, .csv = 81, .name = "errors", .kind = FIELD_BREAKDOWN,                      \
          .help = "system calls that failed",                                                      \
          .key.members = {KEY_MEMBER("syscall", TEXT), KEY_MEMBER("errno", TEXT)},                 \
          .parts = {"count"}, .shown = SHOWN_PER_SECOND, .column = "errors", .title = "ERRORS",    \
          .prometheus = "errors")                                                                  \
    FIELD(FIELD_EMPTY_CALLS, .csv = 82, .name = "empty_calls", .kind = FIELD_BREAKDOWN,            \
          .help = "polls and reads that returned nothing, and yields",                             \
          .key.members = {KEY_MEMBER("syscall", TEXT)}, .parts = {"count"},                        \
          .shown = SHOWN_PER_SECOND, .column = "empty", .title = "EMPTY", .on_request = true,      \
          .prometheus = "empty_calls")
/* clang-format on */
