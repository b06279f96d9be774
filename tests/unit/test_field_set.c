/* Sets of more fields than one word holds, against arrays of flags. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

enum field_id {
    FIELD_COUNT = 150
};

#include "base/hash.h"
#include "model/field_set.h"

static field_set random_set(uint64_t seed, bool has[FIELD_COUNT])
{
    field_set set = FIELDS_NONE;
    for (enum field_id id = 0; id < FIELD_COUNT; id++) {
        fields_add(&set, id);
        has[id] = hash_mix(seed, id) % (1 + seed % 97) == 0;
        if (!has[id])
            fields_remove(&set, id);
    }
    return set;
}

static void sets_agree_with_flags(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 300; seed++) {
        bool in_a[FIELD_COUNT], in_b[FIELD_COUNT], overlap = false, equal = true;
        field_set a = random_set(seed, in_a), b = random_set(seed / 2 * 2, in_b), left = a;
        size_t count = 0;
        for (enum field_id id = 0; id < FIELD_COUNT; id++) {
            assert_int_equal(fields_have(fields_union(a, b), id), in_a[id] || in_b[id]);
            assert_int_equal(fields_have(fields_common(a, b), id), in_a[id] && in_b[id]);
            assert_int_equal(fields_have(fields_without(a, b), id), in_a[id] && !in_b[id]);
            assert_int_equal(fields_count_before(a, id), count);
            if (in_a[id])
                assert_int_equal(fields_pop(&left), id);
            count += in_a[id];
            overlap |= in_a[id] && in_b[id];
            equal &= in_a[id] == in_b[id];
        }
        assert_int_equal(fields_pop(&left), FIELD_COUNT);
        assert_int_equal(fields_count(a), count);
        assert_int_equal(fields_any(a), count > 0);
        assert_int_equal(fields_overlap(a, b), overlap);
        assert_int_equal(fields_equal(a, b), equal);
    }
}

static void a_walk_ascends_and_can_be_left(void **state)
{
    (void)state;
    const enum field_id expected[] = {0, 63, 64, 128};
    size_t count = 0;
    FIELD_FOREACH (id, FIELDS(149, 64, 0, 128, 140, 63)) {
        if (id == 140)
            break;
        assert_in_range(count, 0, ARRAY_COUNT(expected) - 1);
        assert_int_equal(id, expected[count++]);
    }
    assert_int_equal(count, ARRAY_COUNT(expected));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sets_agree_with_flags),
        cmocka_unit_test(a_walk_ascends_and_can_be_left),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
