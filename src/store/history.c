#include "store/history.h"

#include <string.h>

#include "base/mem.h"
#include "store/packer.h"

/* Covers the profile's window, so that the live view never has to unpack anything. */
#define LIVE_NS (6 * NS_PER_S)

/* Holds the frame, or its packed bytes, or neither if the recording has it. */
struct entry {
    struct frame_digest digest;
    struct frame *frame;
    void *packed;
    size_t bytes; /* what it is charged for the one or the other */
};

struct history {
    VEC(struct entry) entries; /* those before `first` are dead, and removed in batches */
    uint64_t base;             /* the position of entries.items[0] */
    uint64_t first;
    uint64_t first_live;
    size_t limit_bytes;
    size_t packed_bytes;
    size_t live_bytes;
    struct packer packer;
    struct recording_reader *reader;
};

struct history *history_create(size_t limit_bytes)
{
    struct history *history = mem_zeroed(1, sizeof *history);
    history->limit_bytes = limit_bytes;
    return history;
}

void history_destroy(struct history *history)
{
    if (!history)
        return;
    VEC_FOREACH (entry, &history->entries) {
        frame_release(entry->frame);
        free(entry->packed);
    }
    vec_free(&history->entries);
    packer_free(&history->packer);
    free(history);
}

void history_use_recording(struct history *history, struct recording_reader *reader)
{
    history->reader = recording_can_seek(reader) ? reader : NULL;
}

uint64_t history_first(const struct history *history)
{
    return history->first;
}

uint64_t history_end(const struct history *history)
{
    return history->base + history->entries.count;
}

static bool holds(const struct history *history, uint64_t position)
{
    return position >= history->first && position < history_end(history);
}

static struct entry *entry_at(const struct history *history, uint64_t position)
{
    return &history->entries.items[position - history->base];
}

static uint64_t ns_since(const struct history *history, uint64_t position)
{
    const struct frame_digest *newest = &entry_at(history, history_end(history) - 1)->digest;
    return u64_excess(u64_sum(newest->start_ns, newest->elapsed_ns),
                      entry_at(history, position)->digest.start_ns);
}

uint64_t history_reach_ns(const struct history *history)
{
    return history->first < history_end(history) ? ns_since(history, history->first) : 0;
}

size_t history_bytes(const struct history *history)
{
    return history->packed_bytes + history->live_bytes +
           (history_end(history) - history->first) * sizeof(struct entry);
}

static void empty_entry(struct history *history, struct entry *entry)
{
    *(entry->frame ? &history->live_bytes : &history->packed_bytes) -= entry->bytes;
    frame_release(entry->frame);
    free(entry->packed);
    *entry = (struct entry){.digest = entry->digest};
}

/* A frame too large to pack stays as it is until its turn comes to be dropped. */
static void retire(struct history *history, struct entry *entry)
{
    struct strbuf bytes = {0};
    if (history->reader) {
        empty_entry(history, entry);
    } else if (packer_pack_frame(&history->packer, entry->frame, &bytes, NULL)) {
        empty_entry(history, entry);
        entry->packed = mem_copy(bytes.bytes, bytes.length);
        entry->bytes = bytes.length;
        history->packed_bytes += bytes.length;
    }
    strbuf_free(&bytes);
}

/* A frame that waits for names is spared until the waiting ones would crowd out the past. */
static bool is_due(const struct history *history, uint64_t position)
{
    if (history->live_bytes > history->limit_bytes / 2)
        return true;
    const struct profile *profile = entry_at(history, position)->frame->profile;
    return (ns_since(history, position) > LIVE_NS ||
            history->live_bytes > history->limit_bytes / 4) &&
           (!profile || profile_is_named(profile));
}

static void drop_oldest(struct history *history)
{
    empty_entry(history, entry_at(history, history->first++));
    size_t dead = history->first - history->base;
    if (dead * 8 > history->entries.count) {
        history->entries.count -= dead;
        memmove(history->entries.items, history->entries.items + dead,
                history->entries.count * sizeof(struct entry));
        history->base = history->first;
    }
}

void history_clear(struct history *history)
{
    while (history->first < history_end(history))
        drop_oldest(history);
    history->first_live = history->first;
}

void history_add(struct history *history, struct frame *frame)
{
    uint64_t newest = history_end(history);
    struct entry entry = {digest_of_frame(frame), frame_retain(frame), NULL, frame_bytes(frame)};
    vec_push(&history->entries, entry);
    history->live_bytes += entry.bytes;

    while (history->first_live < newest && is_due(history, history->first_live))
        retire(history, entry_at(history, history->first_live++));
    while (!history->reader && history->first < newest &&
           history_bytes(history) > history->limit_bytes)
        drop_oldest(history);
    history->first_live = u64_max(history->first_live, history->first);
}

const struct frame_digest *history_digest(const struct history *history, uint64_t position)
{
    return holds(history, position) ? &entry_at(history, position)->digest : NULL;
}

static struct frame *load(struct history *history, uint64_t position, bool with_profile)
{
    const struct entry *entry = entry_at(history, position);
    if (entry->frame)
        return frame_retain(entry->frame);
    if (history->reader)
        return recording_reread(history->reader, position, with_profile);
    return packer_unpack_frame(&history->packer, entry->packed, entry->bytes, with_profile, NULL);
}

struct frame *history_frame(struct history *history, uint64_t position)
{
    return holds(history, position) ? load(history, position, true) : NULL;
}

void history_visit(struct history *history, uint64_t first, uint64_t end, history_visitor *visit,
                   void *context)
{
    end = u64_min(end, history_end(history));
    for (uint64_t position = u64_max(first, history->first); position < end; position++) {
        struct frame *frame = load(history, position, false);
        if (frame)
            visit(context, position, frame);
        frame_release(frame);
    }
}
