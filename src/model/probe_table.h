/*
 * The probes: measurements that need hooks in the kernel, and so are on only while they are wanted.
 * The BPF program includes this file too.
 */
#pragma once

/* ROW(ID, name): the probe's files are src/collect/probes/name.*. */
#define PROBE_TABLE(ROW)                                                                           \
    ROW(WAITS, waits)                                                                              \
    ROW(SYSCALLS, syscalls)

#define PROBE_ENUMERATOR(id, ...) PROBE_##id,
enum probe_id {
    PROBE_TABLE(PROBE_ENUMERATOR) PROBE_COUNT
};
