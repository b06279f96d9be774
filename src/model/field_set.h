/*
 * A set of fields: a small value with a bit for each field, however many there are. All zeroes is
 * the empty set. Include model/field.h, which defines `enum field_id` and FIELD_COUNT first.
 */
#pragma once

#include "base/common.h"

#define FIELD_SET_WORDS ((FIELD_COUNT + 63) / 64)

typedef struct {
    uint64_t words[FIELD_SET_WORDS];
} field_set;

#define FIELDS_NONE ((field_set){{0}})

/* The set of the fields that are listed: FIELDS(FIELD_STATE, FIELD_LAST_CPU). */
#define FIELDS(...)                                                                                \
    fields_of_list((const enum field_id[]){__VA_ARGS__},                                           \
                   sizeof((const enum field_id[]){__VA_ARGS__}) / sizeof(enum field_id))

/* `id` is each field of the set in turn, in the order of their declarations. */
#define FIELD_FOREACH(id, set)                                                                     \
    for (field_set id##_left = (set); fields_any(id##_left); id##_left = FIELDS_NONE)              \
        for (enum field_id id; (id = fields_pop(&id##_left)) != FIELD_COUNT;)

/* With 64 fields or fewer the index is a constant, and so a set can stay in a register. */
static inline size_t field_word(enum field_id id)
{
    return FIELD_SET_WORDS > 1 ? (size_t)id / 64 : 0;
}

static inline uint64_t field_bit(enum field_id id)
{
    return UINT64_C(1) << (size_t)id % 64;
}

static inline bool fields_have(field_set set, enum field_id id)
{
    return set.words[field_word(id)] & field_bit(id);
}

static inline void fields_add(field_set *set, enum field_id id)
{
    set->words[field_word(id)] |= field_bit(id);
}

static inline void fields_remove(field_set *set, enum field_id id)
{
    set->words[field_word(id)] &= ~field_bit(id);
}

static inline field_set fields_of_list(const enum field_id *ids, size_t count)
{
    field_set set = FIELDS_NONE;
    for (size_t i = 0; i < count; i++)
        fields_add(&set, ids[i]);
    return set;
}

static inline field_set fields_union(field_set a, field_set b)
{
    for (size_t i = 0; i < FIELD_SET_WORDS; i++)
        a.words[i] |= b.words[i];
    return a;
}

static inline field_set fields_common(field_set a, field_set b)
{
    for (size_t i = 0; i < FIELD_SET_WORDS; i++)
        a.words[i] &= b.words[i];
    return a;
}

static inline field_set fields_without(field_set set, field_set removed)
{
    for (size_t i = 0; i < FIELD_SET_WORDS; i++)
        set.words[i] &= ~removed.words[i];
    return set;
}

static inline bool fields_any(field_set set)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < FIELD_SET_WORDS; i++)
        bits |= set.words[i];
    return bits != 0;
}

static inline bool fields_overlap(field_set a, field_set b)
{
    return fields_any(fields_common(a, b));
}

static inline bool fields_equal(field_set a, field_set b)
{
    return !fields_any(fields_without(a, b)) && !fields_any(fields_without(b, a));
}

/* Takes the first field out of the set. Returns FIELD_COUNT if the set is empty. */
static inline enum field_id fields_pop(field_set *set)
{
    for (size_t i = 0; i < FIELD_SET_WORDS; i++) {
        uint64_t word = set->words[i];
        if (word) {
            set->words[i] = word & (word - 1);
            return (enum field_id)(64 * i + (size_t)__builtin_ctzll(word));
        }
    }
    return FIELD_COUNT;
}

/* Baseline x86-64 has no instruction for this, and the builtin's call was a tenth of a sum. */
static inline size_t field_bits_count(uint64_t bits)
{
    bits -= bits >> 1 & UINT64_C(0x5555555555555555);
    bits = (bits & UINT64_C(0x3333333333333333)) + (bits >> 2 & UINT64_C(0x3333333333333333));
    bits = (bits + (bits >> 4)) & UINT64_C(0x0f0f0f0f0f0f0f0f);
    return bits * UINT64_C(0x0101010101010101) >> 56;
}

static inline size_t fields_count(field_set set)
{
    size_t count = 0;
    for (size_t i = 0; i < FIELD_SET_WORDS; i++)
        count += field_bits_count(set.words[i]);
    return count;
}

/* How many of the set's fields come before `id`. */
static inline size_t fields_count_before(field_set set, enum field_id id)
{
    size_t count = field_bits_count(set.words[field_word(id)] & (field_bit(id) - 1));
    for (size_t i = 0; i < field_word(id); i++)
        count += field_bits_count(set.words[i]);
    return count;
}
