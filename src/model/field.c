#include "model/field.h"

#include <string.h>

#include "base/hash.h"

/* clang-format off */
#define DECLARATION(id, ...) [id] = {__VA_ARGS__},
#define PROBE_DECLARATIONS(probe, ...) probe##_FIELD_TABLE(DECLARATION)
const struct field field_table[FIELD_COUNT] = {
    FIELD_TABLES(DECLARATION)
    PROBE_TABLE(PROBE_DECLARATIONS)
};
/* clang-format on */

/* Rows ask for these at every step, so they are worked out once, before main. */
static field_set all, of_probes, with_work, by_probe[PROBE_COUNT], by_group[FIELD_GROUP_COUNT],
    by_owner[OWNER_MACHINE + 1], by_kind[FIELD_TEXT + 1];
static enum field_id namesakes[FIELD_COUNT];

__attribute__((constructor)) static void sort_fields(void)
{
#define SORT_PROBE(probe, ...)                                                                     \
    by_probe[PROBE_##probe] = FIELDS(probe##_FIELD_TABLE(FIELD_ENUMERATOR));
    PROBE_TABLE(SORT_PROBE)
    for (enum probe_id probe = 0; probe < PROBE_COUNT; probe++)
        of_probes = fields_union(of_probes, by_probe[probe]);
    for (enum field_id id = 0; id < FIELD_COUNT; id++) {
        fields_add(&all, id);
        namesakes[id] = field_find(field_table[id].name, field_table[id].owner != OWNER_MACHINE);
        if (field_table[id].has_work)
            fields_add(&with_work, id);
        fields_add(&by_group[field_table[id].group], id);
        fields_add(&by_owner[field_table[id].owner], id);
        fields_add(&by_kind[field_table[id].kind], id);
    }
}

field_set fields_all(void)
{
    return all;
}

field_set fields_default(void)
{
    return fields_without(all, fields_union(of_probes, FIELDS(FIELD_CHOSEN)));
}

field_set fields_of_group(enum field_group group)
{
    return by_group[group];
}

field_set fields_of_probe(enum probe_id probe)
{
    return by_probe[probe];
}

field_set fields_of_probes(void)
{
    return of_probes;
}

field_set fields_of_owner(enum field_owner owner)
{
    return by_owner[owner];
}

field_set fields_of_kind(enum field_kind kind)
{
    return by_kind[kind];
}

field_set fields_with_work(void)
{
    return with_work;
}

field_set fields_of_moment(void)
{
    return fields_union(by_kind[FIELD_GAUGE],
                        fields_union(by_kind[FIELD_LETTER], by_kind[FIELD_PLACE]));
}

uint64_t fields_hash(field_set set)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < FIELD_SET_WORDS; i++)
        hash = hash_mix(hash, set.words[i]);
    return hash;
}

enum probe_id field_probe(enum field_id id)
{
    enum probe_id probe = 0;
    while (probe < PROBE_COUNT && !fields_have(by_probe[probe], id))
        probe++;
    return probe;
}

size_t fields_in_csv_order(field_set set, enum field_id ids[FIELD_COUNT])
{
    size_t count = 0;
    FIELD_FOREACH (id, set) {
        size_t at = count++;
        for (; at > 0 && field_table[ids[at - 1]].csv > field_table[id].csv; at--)
            ids[at] = ids[at - 1];
        ids[at] = id;
    }
    return count;
}

enum field_id field_find(const char *name, bool of_machine)
{
    enum field_id id = 0;
    while (id < FIELD_COUNT && ((field_table[id].owner == OWNER_MACHINE) != of_machine ||
                                strcmp(field_table[id].name, name) != 0))
        id++;
    return id;
}

enum field_id field_namesake(enum field_id id)
{
    return namesakes[id];
}

const char *field_name_in_row(enum field_id id)
{
    const char *name = field_table[id].name, *dot = strchr(name, '.');
    return field_table[id].owner == OWNER_ROW && dot ? dot + 1 : name;
}

size_t field_part_count(enum field_id id)
{
    size_t count = 0;
    while (count < FIELD_PART_LIMIT && field_table[id].parts[count])
        count++;
    return count;
}

unsigned field_state_rank(char letter)
{
    static const char least_first[] = "XZISPtTDR";
    const char *found = memchr(least_first, letter, sizeof least_first - 1);
    return found ? 2 + (unsigned)(found - least_first) : 1;
}

char field_state_letter(double stored)
{
    bool is_letter = (stored >= 'A' && stored <= 'Z') || (stored >= 'a' && stored <= 'z');
    return is_letter ? (char)stored : '?';
}

unsigned field_divisor(enum field_id id)
{
    enum field_unit unit = field_table[id].unit;
    return unit == UNIT_HUNDREDTHS || unit == UNIT_PERCENT ? 100
           : unit == UNIT_THOUSANDTHS                      ? 1000
                                                           : 1;
}
