#include "os/ring.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/mem.h"

/* Releasing each record would bounce the control page's cache line between CPUs. */
#define RELEASE_EVERY_BYTES 16384
/* Records are long out of the cache when they are read, and each one says where the next is. */
#define PREFETCH_BYTES 1024

int ring_map(struct ring *ring, const struct os *os, int fd, size_t pages)
{
    size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
    size_t mapped_size = (pages + 1) * page_size;
    void *memory;
    int status = os->perf_map(os->context, fd, mapped_size, &memory);
    if (status < 0)
        return status;
    *ring = (struct ring){
        .control = memory,
        .mapped_size = mapped_size,
        .data = (unsigned char *)memory + page_size,
        .size = pages * page_size,
    };
    return 0;
}

void ring_unmap(struct ring *ring, const struct os *os)
{
    if (ring->control)
        os->perf_unmap(os->context, ring->control, ring->mapped_size);
    free(ring->unwrapped);
    *ring = (struct ring){0};
}

uint64_t ring_refresh(struct ring *ring)
{
    ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    return ring->head - ring->tail;
}

const struct perf_event_header *ring_peek(struct ring *ring, bool *damaged)
{
    uint64_t unread = ring->head - ring->tail;
    if (!unread)
        return NULL;
    size_t offset = ring->tail & (ring->size - 1);
    /* Sizes are multiples of 8, so a header never straddles the end. */
    const struct perf_event_header *record = (const void *)(ring->data + offset);
    if (offset % 8 || unread > ring->size || record->size < sizeof *record || record->size % 8 ||
        record->size > unread) {
        *damaged = true;
        ring->tail = ring->head;
        return NULL;
    }
    size_t before_end = ring->size - offset;
    if (record->size <= before_end)
        return record;
    ring->unwrapped = mem_resize(ring->unwrapped, 1, record->size);
    memcpy(ring->unwrapped, record, before_end);
    memcpy((char *)ring->unwrapped + before_end, ring->data, record->size - before_end);
    return (const void *)ring->unwrapped;
}

void ring_consume(struct ring *ring, const struct perf_event_header *record)
{
    for (size_t at = 0; at < u64_min(record->size, PREFETCH_BYTES); at += CACHE_LINE_BYTES)
        __builtin_prefetch(ring->data + ((ring->tail + PREFETCH_BYTES + at) & (ring->size - 1)));
    ring->tail += record->size;
    if (ring->tail - ring->released >= RELEASE_EVERY_BYTES)
        ring_release(ring);
}

void ring_release(struct ring *ring)
{
    if (ring->released != ring->tail)
        __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
    ring->released = ring->tail;
}
