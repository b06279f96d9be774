/*
 * The chunks of a folder, in the order in which they were written, as its indexes list them. It
 * finds a time and draws an overview without reading a frame.
 */
#pragma once

#include "base/moment.h"
#include "store/segment.h"

struct folder_chunk {
    struct chunk_entry entry;
    size_t segment;
    size_t run;        /* counts the runs of the recorder, from 0 */
    uint64_t shift_ns; /* added modulo 2^64, it makes the run's clock go on from the last run's */
    uint64_t step_ns;  /* likewise: how far the wall clock was stepped later in that boot */
    /*
     * Likewise: it turns the wall clock into the axis, a time that no step moves and that never
     * goes back. Until the folder's first step, the two are the same.
     */
    uint64_t axis_shift_ns;
};

/* Frames that a segment has lost, or that cannot be read here. */
struct folder_loss {
    size_t before; /* the chunk that follows them, or the number of chunks */
    size_t segment;
    uint32_t newer_format; /* or 0 */
    int open_errno;        /* or 0 */
};

struct folder_index {
    int fd;        /* borrowed */
    bool is_alone; /* `fd` is one segment's file, and no folder */
    segment_names segments;
    VEC(struct folder_chunk) chunks;
    size_t first_kept; /* the recorder has removed the chunks before this one */
    VEC(struct folder_loss) losses;
    uint64_t surveyed_bytes; /* the size that the last segment had when it was read */
};

/*
 * Set `fd` and `is_alone` first. A later call adds what has been written since, and leaves every
 * chunk in its place. Returns 0, or why the folder cannot be listed.
 */
int folder_index_update(struct folder_index *index);
void folder_index_free(struct folder_index *index);

/* For the caller to close. -1 sets errno: ENOENT if the recorder has removed it. */
int folder_index_open(const struct folder_index *index, size_t segment);

/* Of this machine's present boot, or 0. */
uint64_t folder_boot_id(void);

/* How far the wall clock was stepped between two chunks; 0 if it was not, or across a boot. */
int64_t folder_clock_step(const struct chunk_entry *before, const struct chunk_entry *after);

/* The `seq` that a replay gives its first frame. */
uint64_t folder_chunk_first_seq(const struct folder_chunk *chunk);
/* The moment by the wall clock of that chunk. */
uint64_t folder_chunk_time(const struct folder_chunk *chunk, struct moment moment);
/*
 * The first chunk from `from` on that holds the moment, or else the first that is later, or else
 * the number of chunks.
 */
size_t folder_index_find(const struct folder_index *index, struct moment moment, size_t from);
/* The same for the last time that the clock showed it, which a step back can make a second. */
size_t folder_index_find_last(const struct folder_index *index, struct moment moment);

/* One column of a timeline. */
struct overview_slot {
    uint64_t recorded_ns;      /* 0 in a gap */
    float cpu_percent;         /* the mean over that time; 100 for one busy CPU */
    uint32_t peak_cpu_percent; /* of any one frame */
    uint32_t causes;           /* of the findings of all its frames */
    uint32_t new_causes;       /* those of them that a frame has, and the one before it lacks */
    bool has_gap;              /* a second or more is missing, here or just before */
    int clock_step;            /* -1 if the clock was set back, 1 if forward, or else 0 */
    uint64_t peak_seq;         /* the busiest frame; 0 if it has only the edge of one */
    uint64_t notable_seq;      /* the first with a new cause, or else the busiest */
};

/* Fills `count` slots of `slot_ns` each, the first of which starts at `from_ns` on the axis. */
void folder_index_overview(const struct folder_index *index, uint64_t from_ns, uint64_t slot_ns,
                           struct overview_slot *slots, size_t count);
