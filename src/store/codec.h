/*
 * Runs, frames and profiles in the present format. Each `put` stands beside its `get`, which
 * checks every size, index and enum, so that what it accepts is safe for all later code. A `get`
 * reports through the reader's fault, and what it made must be freed even then.
 */
#pragma once

#include "model/run.h"
#include "store/codec_fields.h"

#define CODEC_TASK_LIMIT 262144
#define CODEC_NOTE_LIMIT 1024
#define CODEC_METRIC_LIMIT 1024
#define CODEC_OBJECT_LIMIT 65536
#define CODEC_ENTRY_LIMIT 2097152 /* for each of a profile's sites, stacks and hits */

/* Recordings store these. Sections come in this order, and only the last two repeat. */
enum frame_section {
    SECTION_COLUMNS = 1,
    SECTION_TIMES,
    SECTION_CPUS,
    SECTION_TASKS,
    SECTION_COUNTS,
    SECTION_NOTES,
    SECTION_METRICS,
    SECTION_FIELD,
    SECTION_ROWS,
};

void codec_put_run(struct wire_out *part, const struct run_info *run);
void codec_get_run(struct wire_in *part, struct run_info *run, struct field_numbering *numbering);

/* All of a frame but its profile. */
void codec_put_counts(struct wire_out *part, const struct frame *frame);
struct frame *codec_get_counts(struct wire_in *part, const struct field_numbering *numbering);

/* A site that is still pending is written as one without a name, and no kernel address is. */
void codec_put_profile(struct wire_out *out, const struct profile *profile);
struct profile *codec_get_profile(struct wire_in *in, size_t task_count);
