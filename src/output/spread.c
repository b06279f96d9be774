#include "output/spread.h"

#include <math.h>

#include "base/hash.h"

static uint64_t key_of(const struct column *column)
{
    return hash_text(column->kind, column->name);
}

/* Welford's method, which does not lose a small deviation beside a large mean. */
static void add_value(struct spread *spread, struct value value)
{
    double number = value.number, distance = number - spread->mean;
    spread->least = spread->count ? fmin(spread->least, number) : number;
    spread->most = spread->count ? fmax(spread->most, number) : number;
    spread->mean += distance / (double)++spread->count;
    spread->squares += distance * (number - spread->mean);
    spread->approximate |= *value_mark(value.quality) != '\0';
}

void spreads_add(struct spreads *spreads, const struct columns *columns)
{
    const struct frame *frame = columns->frame;
    if (frame->elapsed_ns < frame->interval_ns / 2)
        return;
    for (size_t i = 0; i < columns->list.count; i++) {
        struct value value = columns_value(columns, i, &frame->total);
        if (!value_is_known(value))
            continue;
        bool added;
        struct map_entry *entry =
            map_insert(&spreads->index_of_column, key_of(&columns->list.items[i]), &added);
        if (added) {
            entry->number = spreads->list.count;
            vec_push(&spreads->list, (struct spread){0});
        }
        add_value(&spreads->list.items[entry->number], value);
    }
}

const struct spread *spreads_find(const struct spreads *spreads, const struct column *column)
{
    const struct map_entry *entry = map_find(&spreads->index_of_column, key_of(column));
    const struct spread *spread = entry ? &spreads->list.items[entry->number] : NULL;
    return spread && spread->count > 1 ? spread : NULL;
}

void spreads_free(struct spreads *spreads)
{
    vec_free(&spreads->list);
    map_free(&spreads->index_of_column);
}

double spread_percent(const struct spread *spread)
{
    double deviation = sqrt(fmax(spread->squares, 0) / (double)(spread->count - 1));
    return spread->mean != 0 ? 100 * deviation / fabs(spread->mean) : 0;
}
