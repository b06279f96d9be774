/*
 * Parsing of ring records. Every event that writes to one of our rings has gone through
 * record_set_format, so any record's task, time and id can be read before its writer is known.
 * Nothing here reads past the size in a record's header.
 *
 * From Linux 6.3, all samplers of one software event on a CPU, of whatever program, fill in one
 * sample between them: the id and the time are those of the first that asks for each. Only the
 * values of PERF_SAMPLE_READ are sure to be the writer's own.
 */
#pragma once

#include "os/perf.h"

/* A pid or tid of a task that the kernel has already unhashed. */
#define RECORD_TASK_GONE (-1)

enum record_kind {
    RECORD_OTHER,
    RECORD_SAMPLE,
    RECORD_FORK,
    RECORD_EXIT,
    RECORD_NAME,
    RECORD_MAPPING,
    RECORD_SWITCH_IN,
    RECORD_SWITCH_OUT,
    RECORD_PREEMPTED, /* a switch out of a task that is still ready to run */
    RECORD_LOST,
    RECORD_THROTTLE,
};

struct record {
    enum record_kind kind;
    uint64_t time_ns;
    uint64_t writer_id; /* not to be trusted where record_shares_samples */
    pid_t pid;          /* whom it is about: for a fork, the child */
    pid_t tid;
    union {
        struct {
            uint64_t ip;
            uint16_t cpu_mode;    /* PERF_RECORD_MISC_KERNEL, _USER, ... */
            const uint64_t *rest; /* for record_parse_sample */
            size_t rest_words;
        } sample;
        struct {
            pid_t pid;
            pid_t tid;
        } creator;
        struct {
            const char *text;
            bool exec;
        } name;
        const struct record_mapping *mapping;
        uint64_t lost;
    };
};

/* The body of an MMAP2 record without a build id. */
struct record_mapping {
    uint32_t pid, tid;
    uint64_t start, length, file_offset;
    uint32_t device_major, device_minor;
    uint64_t inode, inode_generation;
    uint32_t protection, flags;
    char path[];
};

/* What follows the base fields of a sample. Fields that were not asked for are 0. */
struct sample {
    uint64_t period;
    const struct perf_value *values; /* for a read_format of PERF_FORMAT_GROUP | PERF_FORMAT_ID */
    size_t value_count;
    uint64_t own_id, enabled_ns; /* for a read_format without PERF_FORMAT_GROUP */
    const uint64_t *chain;
    size_t chain_length;
    uint64_t register_abi;
    const uint64_t *registers;
    const void *stack;
    size_t stack_size;
    uint64_t cgroup_id;
};

/* Whether it samples an event whose samplers share their samples. A clock has a timer of its own.
 */
bool record_shares_samples(const struct perf_event_attr *attr);
/* Adds the fields that every record has. Call it once the rest of the attribute is set. */
void record_set_format(struct perf_event_attr *attr);

/* False for a record that is too short for its type. The result points into the record. */
bool record_parse(const struct perf_event_header *header, struct record *record);
bool record_parse_sample(const struct record *record, const struct perf_event_attr *writer,
                         struct sample *sample);
