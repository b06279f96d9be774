/* The reader's side of one perf ring buffer. */
#pragma once

#include "os/os.h"

struct ring {
    struct perf_event_mmap_page *control;
    size_t mapped_size;
    const unsigned char *data;
    uint64_t size;
    uint64_t head; /* as of ring_refresh */
    uint64_t tail;
    uint64_t released;   /* the tail as the kernel knows it */
    uint64_t *unwrapped; /* the copy of a record that straddles the end */
};

size_t ring_page_size(const struct os *os);
/* The pages of the largest ring within `bytes`; at least one. A page may have 64 KiB. */
size_t ring_pages_for(const struct os *os, uint64_t bytes);
/* The locked memory that this user's rings may take on each of so many CPUs, or UINT64_MAX. */
uint64_t ring_budget_bytes(const struct os *os, size_t cpu_count);

/* `pages` is a power of two. Returns 0 or -errno. */
int ring_map(struct ring *ring, const struct os *os, int fd, size_t pages);
void ring_unmap(struct ring *ring, const struct os *os);

/* Takes in what the kernel has written since the last call, and returns the unread bytes. */
uint64_t ring_refresh(struct ring *ring);
/*
 * The oldest unread record, whole and contiguous, or NULL; valid until ring_consume. A header
 * that makes no sense empties the ring and sets *damaged.
 */
const struct perf_event_header *ring_peek(struct ring *ring, bool *damaged);
void ring_consume(struct ring *ring, const struct perf_event_header *record);
/* Gives the space of consumed records back to the kernel. */
void ring_release(struct ring *ring);
