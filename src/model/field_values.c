#include "model/field_values.h"

#include "model/breakdown_merge.h"
#include "model/earlier_edges.h"

union slot {
    uint64_t number;
    struct histogram *histogram;
    struct breakdown *breakdown;
};

struct field_values {
    field_set room;
    field_set given;
    uint16_t slot_count;
    uint16_t slots_before[FIELD_SET_WORDS]; /* those for the earlier words of `room` */
    union slot slots[]; /* one for each field of `room`, followed by a byte for each quality */
};

/* fields_have takes the set by value, and that copy shows in a sum's profile. */
static inline bool holds(const field_set *set, enum field_id id)
{
    return set->words[field_word(id)] & field_bit(id);
}

static inline size_t place_of(const struct field_values *values, enum field_id id)
{
    size_t word = field_word(id);
    return values->slots_before[word] +
           field_bits_count(values->room.words[word] & (field_bit(id) - 1));
}

static bool is_number(enum field_id id)
{
    return field_table[id].kind != FIELD_HISTOGRAM && field_table[id].kind != FIELD_BREAKDOWN;
}

static inline struct cell cell_at(const struct field_values *values, size_t place, enum field_id id)
{
    const uint8_t *qualities = (const uint8_t *)(values->slots + values->slot_count);
    return (struct cell){is_number(id) ? values->slots[place].number : 0, qualities[place]};
}

static inline void set_at(struct field_values *values, size_t place, enum field_id id,
                          struct cell cell)
{
    uint8_t *qualities = (uint8_t *)(values->slots + values->slot_count);
    if (is_number(id))
        values->slots[place].number = quality_has_value(cell.quality) ? cell.value : 0;
    fields_add(&values->given, id);
    qualities[place] = (uint8_t)cell.quality;
}

struct field_values *field_values_create(field_set room, struct arena *arena)
{
    struct field_values *values =
        arena_alloc(arena, sizeof *values + fields_count(room) * (sizeof(union slot) + 1));
    values->room = room;
    for (size_t word = 0; word < FIELD_SET_WORDS; word++) {
        values->slots_before[word] = values->slot_count;
        values->slot_count += (uint16_t)field_bits_count(room.words[word]);
    }
    return values;
}

void field_values_set(struct field_values *values, enum field_id id, struct cell cell)
{
    if (holds(&values->room, id))
        set_at(values, place_of(values, id), id, cell);
}

void field_values_add_buckets(struct field_values *values, struct arena *arena, enum field_id id,
                              unsigned first, unsigned count, const uint64_t *buckets)
{
    if (!fields_have(values->room, id))
        return;
    union slot *slot = &values->slots[place_of(values, id)];
    slot->histogram = histogram_add(slot->histogram, arena, first, count, buckets);
}

void field_values_add_entry(struct field_values *values, struct arena *arena, enum field_id id,
                            const struct breakdown_entry *entry)
{
    if (!fields_have(values->room, id))
        return;
    union slot *slot = &values->slots[place_of(values, id)];
    slot->breakdown = breakdown_add(slot->breakdown, arena, &field_table[id].key, entry);
}

void field_values_replace_tasks(struct field_values *values, struct arena *arena, field_set fields,
                                const struct map *successors)
{
    if (!values)
        return;
    FIELD_FOREACH (id, fields_common(fields, values->room)) {
        union slot *slot = &values->slots[place_of(values, id)];
        slot->breakdown =
            breakdown_replace_tasks(slot->breakdown, arena, &field_table[id].key, successors);
    }
}

field_set field_values_given(const struct field_values *values)
{
    return values ? values->given : FIELDS_NONE;
}

struct cell field_values_get(const struct field_values *values, enum field_id id)
{
    if (!values || !holds(&values->given, id))
        return (struct cell){0, QUALITY_NOT_COUNTED};
    return cell_at(values, place_of(values, id), id);
}

static bool has_value(const struct field_values *values, enum field_id id)
{
    return values && quality_has_value(field_values_get(values, id).quality);
}

const struct histogram *field_values_histogram(const struct field_values *values, enum field_id id)
{
    return has_value(values, id) ? values->slots[place_of(values, id)].histogram : NULL;
}

const struct breakdown *field_values_breakdown(const struct field_values *values, enum field_id id)
{
    return has_value(values, id) ? values->slots[place_of(values, id)].breakdown : NULL;
}

/* A process with one running thread is running. */
static unsigned business(struct cell state)
{
    return quality_has_value(state.quality) ? field_state_rank((char)state.value) : 0;
}

static struct cell combined(enum field_id id, struct cell sum, struct cell term,
                            enum field_axis axis)
{
    const struct field *field = &field_table[id];
    if (field->kind == FIELD_LETTER)
        return axis == OVER_TIME || business(term) > business(sum) ? term : sum;
    if (field->kind == FIELD_PLACE && axis == OVER_TIME)
        return term;
    if (field->kind == FIELD_PLACE)
        return sum.value == term.value && sum.quality == term.quality
                   ? sum
                   : (struct cell){0, QUALITY_NOT_COUNTED};
    /* Having no quota, or no memory after the end, is not a gap in what was measured. */
    if (field->kind == FIELD_GAUGE || field->owner == OWNER_CGROUP || field->kind == FIELD_CHANGE) {
        if (term.quality == QUALITY_NOT_COUNTED)
            return sum;
        if (sum.quality == QUALITY_NOT_COUNTED)
            return term;
    }
    if (field->kind == FIELD_GAUGE && axis == OVER_TIME)
        return quality_has_value(term.quality) ? term : sum;
    /* What may not be read can be any size, so the rest is no estimate of the whole. */
    if (quality_worse(sum.quality, term.quality) == QUALITY_DENIED)
        return (struct cell){0, QUALITY_DENIED};
    if (field->all_or_none && quality_worse(sum.quality, term.quality) == QUALITY_UNSUPPORTED)
        return (struct cell){0, QUALITY_UNSUPPORTED};
    struct cell result = cell_add(sum, term);
    if (field->overlaps && axis == OVER_TASKS && sum.value && term.value)
        result.quality = quality_worse(result.quality, QUALITY_ESTIMATED);
    if (field->kind == FIELD_CHANGE)
        result.value = sum.value + term.value;
    else if (field->kind == FIELD_PEAK || field->keeps_largest)
        result.value = u64_max(sum.value, term.value);
    return result;
}

static void add_contents(union slot *sum, struct arena *arena, union slot term, enum field_id id)
{
    if (field_table[id].kind == FIELD_BREAKDOWN)
        sum->breakdown =
            breakdown_merge(sum->breakdown, arena, &field_table[id].key, term.breakdown);
    else if (term.histogram)
        sum->histogram = histogram_add(sum->histogram, arena, term.histogram->first,
                                       term.histogram->count, term.histogram->buckets);
}

/* How near the limit is: `part` over its base. Below zero without a limit. */
static double share_of_base(const struct field_values *values, enum field_id part)
{
    enum field_id base = field_table[part].base;
    if (!has_value(values, base))
        return -1;
    return (double)field_values_get(values, part).value /
           (double)u64_max(field_values_get(values, base).value, 1);
}

/* A limit's fields belong together, so they all come from one task. */
static void take_nearest_limits(struct field_values *sum, const struct field_values *term,
                                field_set fields)
{
    static const enum field_id shares[] = {FIELD_THROTTLED_PERIODS,
                                           FIELD_CGROUP_MEMORY_CHARGED_BYTES};
    for (size_t i = 0; i < ARRAY_COUNT(shares); i++) {
        field_set group = fields_common(fields, fields_of_group(field_table[shares[i]].group));
        if (!fields_any(group) || share_of_base(term, shares[i]) <= share_of_base(sum, shares[i]))
            continue;
        FIELD_FOREACH (id, group)
            field_values_set(sum, id, field_values_get(term, id));
    }
}

/* It comes first, so that only the sum's own unknown sleep is moved. */
static void apply_earlier_edges(struct field_values *sum, struct arena *arena,
                                const struct field_values *term)
{
    earlier_edges_apply(&sum->slots[place_of(sum, FIELD_WAITS_FOR)].breakdown,
                        &sum->slots[place_of(sum, FIELD_WAITS_FOR_EARLIER)].breakdown,
                        field_values_breakdown(term, FIELD_WAITS_FOR_EARLIER), arena);
}

void field_values_combine(struct field_values *sum, struct arena *arena,
                          const struct field_values *term, field_set fields, enum field_axis axis)
{
    fields = fields_common(fields, sum->room);
    field_set of_cgroup =
        axis == OVER_TASKS ? fields_common(fields, fields_of_owner(OWNER_CGROUP)) : FIELDS_NONE;
    if (fields_any(of_cgroup))
        take_nearest_limits(sum, term, of_cgroup);
    bool moves_edges = axis == OVER_TIME && fields_have(fields, FIELD_WAITS_FOR) &&
                       fields_have(fields, FIELD_WAITS_FOR_EARLIER);
    if (moves_edges)
        apply_earlier_edges(sum, arena, term);
    FIELD_FOREACH (id, fields_without(fields, of_cgroup)) {
        bool given = term && holds(&term->given, id);
        size_t place = place_of(sum, id), source = given ? place_of(term, id) : 0;
        struct cell cell =
            given ? cell_at(term, source, id) : (struct cell){0, QUALITY_NOT_COUNTED};
        set_at(sum, place, id,
               holds(&sum->given, id) ? combined(id, cell_at(sum, place, id), cell, axis) : cell);
        if (!is_number(id) && given && quality_has_value(cell.quality) &&
            !(moves_edges && id == FIELD_WAITS_FOR_EARLIER))
            add_contents(&sum->slots[place], arena, term->slots[source], id);
    }
}
