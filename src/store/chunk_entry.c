#include "store/chunk_entry.h"

#include "model/rate.h"
#include "store/envelope.h"

struct frame_mark frame_mark_of(const struct frame *frame, uint32_t causes)
{
    double percent = rate_cpu_percent(frame, frame->total.cpu_ns).value + 0.5;
    return (struct frame_mark){
        .seq = frame->seq,
        .start_ns = frame->start_ns,
        .elapsed_ns = frame->elapsed_ns,
        .suspended_ns = frame->suspended_ns,
        .wall_ns = frame->clocks[FRAME_CLOCK_WALL].value_ns,
        .boot_ns = frame->clocks[FRAME_CLOCK_BOOT].value_ns,
        .cpu_percent = percent < UINT32_MAX ? (uint32_t)percent : UINT32_MAX,
        .causes = causes,
    };
}

static bool is_near(uint64_t a, uint64_t b)
{
    return a - b + CHUNK_SLACK_NS < 2 * CHUNK_SLACK_NS;
}

uint64_t chunk_entry_clock_offset(const struct chunk_entry *entry)
{
    return entry->wall_end_ns - entry->boot_end_ns;
}

bool chunk_entry_takes(const struct chunk_entry *entry, const struct frame_mark *mark)
{
    return entry->frame_count < CHUNK_FRAME_LIMIT && !mark->suspended_ns &&
           mark->seq == entry->last_seq + 1 && is_near(mark->start_ns, entry->end_ns) &&
           is_near(mark->wall_ns - mark->boot_ns, chunk_entry_clock_offset(entry));
}

void chunk_entry_add(struct chunk_entry *entry, const struct frame_mark *mark)
{
    if (entry->frame_count++ == 0) {
        entry->start_ns = mark->start_ns;
        entry->wall_start_ns = u64_excess(mark->wall_ns, mark->elapsed_ns);
    }
    entry->last_seq = mark->seq;
    entry->end_ns = mark->start_ns + mark->elapsed_ns;
    entry->wall_end_ns = u64_max(mark->wall_ns, entry->wall_start_ns);
    entry->boot_end_ns = mark->boot_ns;

    uint64_t step_ms =
        u64_excess((entry->wall_end_ns - entry->wall_start_ns) / NS_PER_MS, entry->marked_ms);
    struct wire_out out = {.bytes = entry->marks};
    wire_put_near(&out, step_ms, entry->step_ms);
    wire_put(&out, mark->cpu_percent);
    wire_put(&out, mark->causes);
    entry->marks = out.bytes;
    entry->marked_ms += step_ms;
    entry->step_ms = step_ms;
}

void chunk_entry_free(struct chunk_entry *entry)
{
    strbuf_free(&entry->marks);
    *entry = (struct chunk_entry){0};
}

void chunk_entry_put(const struct chunk_entry *entry, struct strbuf *out)
{
    size_t header_at = envelope_open(out);
    struct wire_out payload = {.bytes = *out};
    const uint64_t numbers[] = {
        entry->origin.run_id,
        entry->origin.boot_id,
        entry->origin.seq_base,
        entry->offset,
        entry->size,
        entry->first_checksum,
        entry->frame_count,
        entry->last_seq,
        entry->start_ns,
        entry->end_ns - entry->start_ns,
        entry->wall_start_ns,
        entry->wall_end_ns - entry->wall_start_ns,
        entry->boot_end_ns,
        entry->marks.length,
    };
    for (size_t i = 0; i < ARRAY_COUNT(numbers); i++)
        wire_put(&payload, numbers[i]);
    *out = payload.bytes;
    strbuf_append(out, strbuf_text(&entry->marks), entry->marks.length);
    envelope_close(out, header_at, ENVELOPE_INDEX);
}

bool chunk_entry_get(const void *payload, size_t size, struct chunk_entry *entry)
{
    struct wire_in in = {.at = payload, .end = (const uint8_t *)payload + size};
    *entry = (struct chunk_entry){0};
    entry->origin.run_id = wire_get(&in);
    entry->origin.boot_id = wire_get(&in);
    entry->origin.seq_base = wire_get(&in);
    entry->offset = wire_get_up_to(&in, INT64_MAX);
    entry->size = wire_get_up_to(&in, INT64_MAX - entry->offset);
    entry->first_checksum = (uint32_t)wire_get_up_to(&in, UINT32_MAX);
    entry->frame_count = (uint32_t)wire_get_up_to(&in, CHUNK_FRAME_LIMIT);
    entry->last_seq = wire_get(&in);
    entry->start_ns = wire_get(&in);
    entry->end_ns = entry->start_ns + wire_get(&in);
    entry->wall_start_ns = wire_get(&in);
    entry->wall_end_ns = u64_sum(entry->wall_start_ns, wire_get(&in));
    entry->boot_end_ns = wire_get(&in);
    size_t length = wire_get_count(&in, size);
    if (in.fault || entry->frame_count == 0)
        return false;
    strbuf_append(&entry->marks, in.at, length);
    return true;
}

size_t chunk_entry_marks(const struct chunk_entry *entry,
                         struct index_mark marks[CHUNK_FRAME_LIMIT])
{
    const uint8_t *bytes = (const uint8_t *)strbuf_text(&entry->marks);
    struct wire_in in = {.at = bytes, .end = bytes + entry->marks.length};
    uint64_t wall_ns = entry->wall_start_ns, step_ms = 0;
    size_t count = 0;
    for (; count < entry->frame_count && in.at < in.end; count++) {
        struct index_mark *mark = &marks[count];
        step_ms = wire_get_near(&in, step_ms);
        mark->wall_start_ns = wall_ns;
        wall_ns = u64_min(u64_sum(wall_ns, step_ms * NS_PER_MS), entry->wall_end_ns);
        mark->wall_end_ns = wall_ns;
        mark->cpu_percent = (uint32_t)wire_get(&in);
        mark->causes = (uint32_t)wire_get(&in);
    }
    return count;
}
