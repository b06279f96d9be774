#include "collect/probes/tallies.h"

void tallies_list_changes(struct tally_list *list, const struct tally *before,
                          const struct tally *now, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (now[i].key)
            list->items[list->count++] = (struct tally){now[i].key, now[i].calls - before[i].calls,
                                                        now[i].ns - before[i].ns};
}

static struct tally *find(struct tally_list *list, uint32_t key)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].key == key)
            return &list->items[i];
    return NULL;
}

void tallies_add_progress(struct tally_list *list, struct tally before, struct tally now)
{
    struct tally *tally = find(list, now.key);
    if (tally)
        tally->ns += now.ns;
    else if (now.key)
        list->items[list->count++] = now;
    tally = find(list, before.key);
    if (tally)
        tally->ns = u64_excess(tally->ns, before.ns);
}
