/*
 * The input is the unread part of a ring. Its first byte says where in the ring that starts, and
 * the second which fields the samples have.
 */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/mem.h"
#include "collect/sample/trace.h"
#include "os/record.h"
#include "os/ring.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define RING_BYTES 2048

static struct perf_event_attr writer_for(uint8_t choice)
{
    static const uint64_t fields[] = {PERF_SAMPLE_PERIOD,     PERF_SAMPLE_READ,
                                      PERF_SAMPLE_CALLCHAIN,  PERF_SAMPLE_REGS_USER,
                                      PERF_SAMPLE_STACK_USER, PERF_SAMPLE_CGROUP};
    struct perf_event_attr writer = {.read_format =
                                         PERF_FORMAT_ID | (choice >> ARRAY_COUNT(fields) & 1
                                                               ? PERF_FORMAT_TOTAL_TIME_ENABLED
                                                               : PERF_FORMAT_GROUP),
                                     .sample_regs_user = 0x3};
    for (size_t i = 0; i < ARRAY_COUNT(fields); i++)
        writer.sample_type |= choice >> i & 1 ? fields[i] : 0;
    return writer;
}

static void check_inside(const struct perf_event_header *header, const void *part, size_t size)
{
    uintptr_t offset = (uintptr_t)part - (uintptr_t)header;
    assert(!size || (offset <= header->size && size <= header->size - offset));
}

static void check_sample(const struct perf_event_header *header, const struct record *record,
                         const struct perf_event_attr *writer)
{
    struct sample sample;
    if (!record_parse_sample(record, writer, &sample))
        return;
    check_inside(header, sample.values, sample.value_count * sizeof *sample.values);
    check_inside(header, sample.chain, sample.chain_length * sizeof *sample.chain);
    check_inside(header, sample.registers, sample.registers ? 2 * sizeof *sample.registers : 0);
    check_inside(header, sample.stack, sample.stack_size);

    struct trace trace;
    sample.registers = NULL; /* unwinding needs a process */
    trace_capture(&trace, NULL, record, &sample, 1, false);
    assert(trace.depth && trace.depth <= PROFILE_STACK_LIMIT && trace.kernel_depth <= trace.depth);
}

static void check_record(const struct perf_event_header *in_ring,
                         const struct perf_event_attr *writer)
{
    /* In a block of its own, so that the sanitizer sees a read past its end. */
    struct perf_event_header *header = mem_copy(in_ring, in_ring->size);
    struct record record;
    if (!record_parse(header, &record))
        record.kind = RECORD_OTHER;
    if (record.kind == RECORD_SAMPLE)
        check_sample(header, &record, writer);
    else if (record.kind == RECORD_NAME)
        check_inside(header, record.name.text, strlen(record.name.text) + 1);
    else if (record.kind == RECORD_MAPPING)
        check_inside(header, record.mapping->path, strlen(record.mapping->path) + 1);
    free(header);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    uint64_t tail = data[0] * sizeof(uint64_t);
    struct perf_event_attr writer = writer_for(data[1]);
    struct perf_event_mmap_page control = {.data_head = tail + size - 2, .data_tail = tail};
    unsigned char *bytes = mem_zeroed(1, RING_BYTES);
    for (size_t i = 2; i < size; i++)
        bytes[(tail + i - 2) % RING_BYTES] = data[i];
    struct ring ring = {
        .control = &control, .data = bytes, .size = RING_BYTES, .tail = tail, .released = tail};

    bool damaged = false;
    ring_refresh(&ring);
    for (const struct perf_event_header *header; (header = ring_peek(&ring, &damaged));) {
        assert(memcmp(header, data + 2 + (ring.tail - tail), header->size) == 0);
        check_record(header, &writer);
        ring_consume(&ring, header);
    }
    ring_release(&ring);
    assert(control.data_tail == control.data_head);
    free(ring.unwrapped);
    free(bytes);
    return 0;
}
