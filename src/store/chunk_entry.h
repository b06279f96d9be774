/*
 * What a folder's index says of one chunk: where it is, when it was measured, and a mark for each
 * of its frames. The frames of a chunk follow each other without a gap or a clock step.
 */
#pragma once

#include "model/frame.h"
#include "store/wire.h"

#define CHUNK_FRAME_LIMIT 120
/* Clocks that disagree by less than this have had no step, and frames this far apart no gap. */
#define CHUNK_SLACK_NS (100 * NS_PER_MS)

/* The run of the recorder that a chunk is from. */
struct chunk_origin {
    uint64_t run_id;
    uint64_t boot_id;  /* 0 if it is not known */
    uint64_t seq_base; /* added to the run's own numbers, so that those of a folder ascend */
};

/* What the index takes from a frame. */
struct frame_mark {
    uint64_t seq;
    uint64_t start_ns, elapsed_ns, suspended_ns;
    uint64_t wall_ns, boot_ns; /* at its end */
    uint32_t cpu_percent;      /* 100 for one busy CPU */
    uint32_t causes;           /* a bit for each cause of its findings */
};

/* Set `origin`, `offset` and `first_checksum`, and then add the marks. */
struct chunk_entry {
    struct chunk_origin origin;
    uint64_t offset, size;   /* in its segment */
    uint32_t first_checksum; /* of its first record, which finds it if damage has moved it */
    uint32_t frame_count;
    uint64_t last_seq;
    uint64_t start_ns, end_ns; /* by the run's clock */
    uint64_t wall_start_ns, wall_end_ns, boot_end_ns;
    struct strbuf marks;
    uint64_t marked_ms, step_ms; /* the time that the marks cover, and that of the last */
};

struct frame_mark frame_mark_of(const struct frame *frame, uint32_t causes);

/* Whether the frame can be the chunk's next. */
bool chunk_entry_takes(const struct chunk_entry *entry, const struct frame_mark *mark);
void chunk_entry_add(struct chunk_entry *entry, const struct frame_mark *mark);
void chunk_entry_free(struct chunk_entry *entry);

/* The wall clock less the time since the boot, modulo 2^64. Only a step changes it. */
uint64_t chunk_entry_clock_offset(const struct chunk_entry *entry);

/* Appends it as a record of an index. */
void chunk_entry_put(const struct chunk_entry *entry, struct strbuf *out);
/* From any payload. Nothing is left to free after a failure. */
bool chunk_entry_get(const void *payload, size_t size, struct chunk_entry *entry);

/* Each mark has its times to within a millisecond. */
struct index_mark {
    uint64_t wall_start_ns, wall_end_ns;
    uint32_t cpu_percent, causes;
};

/* Returns how many there are. */
size_t chunk_entry_marks(const struct chunk_entry *entry,
                         struct index_mark marks[CHUNK_FRAME_LIMIT]);
