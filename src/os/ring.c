#include "os/ring.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/mem.h"
#include "os/file.h"

/* Releasing each record would bounce the control page's cache line between CPUs. */
#define RELEASE_EVERY_BYTES 16384
/* Records are long out of the cache when they are read, and each one says where the next is. */
#define PREFETCH_BYTES 1024

#define CAPABILITY_IPC_LOCK 14

size_t ring_page_size(const struct os *os)
{
    return os->page_size ? os->page_size : (size_t)sysconf(_SC_PAGESIZE);
}

size_t ring_pages_for(const struct os *os, uint64_t bytes)
{
    size_t pages = 1;
    while (pages <= bytes / ring_page_size(os) / 2)
        pages *= 2;
    return pages;
}

static bool may_lock_any_amount(const struct os *os)
{
    int64_t paranoid = 0;
    struct strbuf status = {0};
    file_read_number(os, &paranoid, "%s/sys/kernel/perf_event_paranoid", os->proc_root);
    file_read(os, &status, "%s/self/status", os->proc_root);
    const char *held = strstr(strbuf_text(&status), "\nCapEff:");
    bool capable =
        held && strtoull(held + strlen("\nCapEff:"), NULL, 16) >> CAPABILITY_IPC_LOCK & 1;
    strbuf_free(&status);
    return capable || paranoid < 0;
}

uint64_t ring_budget_bytes(const struct os *os, size_t cpu_count)
{
    int64_t allowance_kib;
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    if (limit.rlim_cur == RLIM_INFINITY || may_lock_any_amount(os) ||
        file_read_number(os, &allowance_kib, "%s/sys/kernel/perf_event_mlock_kb", os->proc_root) <
            0)
        return UINT64_MAX;
    return ((uint64_t)allowance_kib << 10) + limit.rlim_cur / u64_max(cpu_count, 1);
}

int ring_map(struct ring *ring, const struct os *os, int fd, size_t pages)
{
    size_t page_size = ring_page_size(os);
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
