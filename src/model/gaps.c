#include "model/gaps.h"

#include "base/hash.h"

/* About as fast as a CPU fills the page cache. */
#define BYTES_PER_CPU_NS 2

static const struct cell none = {0, QUALITY_NOT_COUNTED};

/* Events move about as they come and go, so they go by name. */
static uint64_t event_key(uint64_t key, const struct frame *frame, size_t event)
{
    return hash_text(key, frame->events[event].name);
}

static field_set summed_fields(const struct frame *frame)
{
    return fields_without(fields_common(frame->fields, fields_of_owner(OWNER_THREAD)),
                          fields_of_moment());
}

static void add(struct gaps *gaps, uint64_t key, uint64_t cpu_ns)
{
    if (cpu_ns == 0)
        return;
    struct map_entry *entry = map_insert(&gaps->cpu_ns, key, NULL);
    entry->number = u64_sum(entry->number, cpu_ns);
}

static uint64_t find(const struct gaps *gaps, uint64_t key)
{
    const struct map_entry *entry = map_find(&gaps->cpu_ns, key);
    return entry ? entry->number : 0;
}

void gaps_add(struct gaps *gaps, uint64_t key, const struct frame *frame, const struct row *row)
{
    if (row->cpu_ns.value == 0)
        return;
    for (size_t i = 0; i < frame->event_count; i++)
        if (row->counts[i].quality == QUALITY_NOT_COUNTED && !frame->events[i].level)
            add(gaps, event_key(key, frame, i), row->cpu_ns.value);
    FIELD_FOREACH (id, summed_fields(frame))
        if (field_values_get(row->fields, id).quality == QUALITY_NOT_COUNTED)
            add(gaps, hash_mix(key, id), row->cpu_ns.value);
}

void gaps_settle_fields(const struct gaps *gaps, uint64_t key, const struct frame *frame,
                        struct row *sum)
{
    uint64_t half = sum->cpu_ns.value / 2;
    FIELD_FOREACH (id, summed_fields(frame)) {
        struct cell cell = field_values_get(sum->fields, id);
        bool by_bytes = field_table[id].unit == UNIT_BYTES && !gaps->one_task;
        if (cell.quality == QUALITY_ESTIMATED &&
            find(gaps, hash_mix(key, id)) > (by_bytes ? cell.value / BYTES_PER_CPU_NS : half))
            field_values_set(sum->fields, id, none);
    }
}

void gaps_settle(const struct gaps *gaps, uint64_t key, const struct frame *frame, struct row *sum,
                 struct row *rest)
{
    uint64_t half = sum->cpu_ns.value / 2;
    if (gaps->cpu_ns.count == 0)
        return;
    for (size_t i = 0; i < frame->event_count; i++) {
        struct cell *count = &sum->counts[i];
        if (count->quality != QUALITY_ESTIMATED || find(gaps, event_key(key, frame, i)) <= half)
            continue;
        if (rest && count->value)
            rest->counts[i] = cell_add(rest->counts[i], *count);
        *count = none;
    }
    gaps_settle_fields(gaps, key, frame, sum);
}

void gaps_settle_total(const struct gaps *gaps, struct frame *sum)
{
    gaps_settle(gaps, 0, sum, &sum->total, NULL);
    for (size_t i = 0; i < sum->event_count; i++)
        if (sum->total.counts[i].quality == QUALITY_NOT_COUNTED && find(gaps, event_key(0, sum, i)))
            sum->unattributed.counts[i] = none;
}

void gaps_copy(struct gaps *gaps, const struct gaps *from, uint64_t key, const struct frame *frame)
{
    if (from->cpu_ns.count == 0)
        return;
    for (size_t i = 0; i < frame->event_count; i++)
        add(gaps, event_key(key, frame, i), find(from, event_key(key, frame, i)));
    FIELD_FOREACH (id, summed_fields(frame))
        add(gaps, hash_mix(key, id), find(from, hash_mix(key, id)));
}

void gaps_free(struct gaps *gaps)
{
    map_free(&gaps->cpu_ns);
}
