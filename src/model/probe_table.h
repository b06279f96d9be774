/*
 * The probes: measurements that need hooks in the kernel, and so are on only while they are wanted.
 * A probe is one row here and its own files. The BPF program includes this file too.
 */
#pragma once

#include "model/fields/io.h"
#include "model/fields/net.h"
#include "model/fields/syscalls.h"
#include "model/fields/waits.h"

/*
 * ROW(ID, name, pane, help, manual, members of `struct probe`)
 *
 * - ID: its fields are ID_FIELD_TABLE, from model/fields/name.h, which is included above.
 * - name: the option --name, the config key and the fifo command "name on". The hooks are in
 *   collect/probes/name.bpf.h, and their cost in name.c.
 * - pane: the `struct pane` that the probe's key opens under the tasks.
 * - help, manual: what --help and the manuals say of the option.
 */
/* clang-format off */
#define PROBE_TABLE(ROW)                                                                           \
    ROW(WAITS, waits, why_pane,                                                                    \
        "why tasks do not run: CPU, disk, lock, input",                                            \
        "Split each task's time by what it waited for. Without BPF, only into running and queued", \
        .key = "y", .bar_word = "why", .bar_rank = 2,                                              \
        .key_help = "why: where each task's time went. Tab, then Enter on a state, shows its "     \
                    "stacks",                                                                      \
        .when_off = "waits were not measured; use --waits",                                        \
        .without_hooks = "why tasks sleep is not known")                                           \
    ROW(SYSCALLS, syscalls, syscalls_pane,                                                         \
        "calls, errors and time of each system call",                                              \
        "Count each task's system calls, with their errors and time. Needs BPF",                   \
        .key = "s", .bar_word = "syscalls", .bar_rank = 5,                                         \
        .key_help = "system calls of the selected row",                                            \
        .when_off = "system calls were not counted; use --syscalls",                               \
        .without_hooks = "system calls are not counted",                                           \
        .refusal = "cannot count system calls")                                                    \
    ROW(NET, net, net_pane,                                                                        \
        "bytes sent and received, and retransmits",                                                \
        "Count each task's bytes over IP sockets. Without BPF, only those of lasting TCP sockets", \
        .key = "N", .bar_word = "net", .bar_rank = 9,                                              \
        .key_help = "network traffic of the selected row",                                         \
        .when_off = "network traffic was not counted; use --net",                                  \
        .without_hooks = "only TCP sockets that stay open are counted")                      \
    ROW(IO, io, io_pane,                                                                           \
        "bytes and time by file, peer and disk; implies --net",                                    \
        "Count what each task reads and writes, by file, pipe, peer and disk. Implies --net. "     \
        "Needs BPF",                                                                               \
        .key = "A", .bar_word = "files", .bar_rank = 6,                                            \
        .key_help = "what the selected row reads and writes: files, pipes, peers, disks",          \
        .when_off = "reads and writes were not counted; use --io",                                 \
        .without_hooks = "reads and writes are not counted by file",                               \
        .refusal = "cannot count reads and writes by file")
/* clang-format on */

#define PROBE_ENUMERATOR(id, ...) PROBE_##id,
enum probe_id {
    PROBE_TABLE(PROBE_ENUMERATOR) PROBE_COUNT
};
