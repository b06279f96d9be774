#include "model/earlier_edges.h"

#include <string.h>

/* Takes up to that much out of the edge with that `via` and no name, and returns how much. */
static uint64_t take_from(struct breakdown *edges, const char *via, uint64_t blocked_ns,
                          uint64_t ns)
{
    static const struct task_key nobody = {.name = ""};
    const struct breakdown_entry *found =
        breakdown_find(edges, &field_table[FIELD_WAITS_FOR].key,
                       KEY_OF({.task = &nobody}, {.text = via}, {.text = ""}));
    if (!found)
        return 0;
    size_t place = (size_t)(found - edges->entries);
    uint64_t *values = edges->entries[place].values;
    ns = u64_min(ns, values[EDGE_PART_NS]);
    values[EDGE_PART_NS] -= ns;
    values[EDGE_PART_BLOCKED_NS] = u64_min(
        u64_excess(values[EDGE_PART_BLOCKED_NS], u64_min(blocked_ns, ns)), values[EDGE_PART_NS]);
    if (!values[EDGE_PART_NS] && !values[EDGE_PART_COUNT])
        memmove(&edges->entries[place], &edges->entries[place + 1],
                (--edges->count - place) * sizeof *edges->entries);
    return ns;
}

void earlier_edges_apply(struct breakdown **edges, struct breakdown **left,
                         const struct breakdown *earlier, struct arena *arena)
{
    const struct key_layout *layout = &field_table[FIELD_WAITS_FOR].key;
    for (size_t i = 0; i < breakdown_count(earlier); i++) {
        union key key = earlier->entries[i].key;
        uint64_t blocked_ns = earlier->entries[i].values[0], ns = earlier->entries[i].values[1];
        uint64_t moved_ns = take_from(*edges, "unknown", blocked_ns, ns);
        if (*key.members[0].task->name)
            moved_ns += take_from(*edges, "timer", u64_excess(blocked_ns, moved_ns), ns - moved_ns);
        uint64_t moved_blocked_ns = u64_min(blocked_ns, moved_ns);
        if (moved_ns)
            *edges = breakdown_add(*edges, arena, layout,
                                   &(struct breakdown_entry){key, {0, moved_blocked_ns, moved_ns}});
        if (moved_ns < ns || !moved_ns)
            *left = breakdown_add(
                *left, arena, layout,
                &(struct breakdown_entry){key, {blocked_ns - moved_blocked_ns, ns - moved_ns}});
    }
}
