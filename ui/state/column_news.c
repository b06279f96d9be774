#include "ui/state/column_news.h"

#include <math.h>

#define HOLD_NS (30 * NS_PER_S)
#define HOLD_INTERVALS 5

#define BIG_BYTES_PER_S 1e6
#define BIG_COUNT_PER_S 1

bool column_news_judges(enum field_id id)
{
    return field_table[id].shown == SHOWN_PER_SECOND;
}

static double big_rate(const struct field *field)
{
    return field->unit == UNIT_BYTES ? BIG_BYTES_PER_S : BIG_COUNT_PER_S;
}

/* It stops at `enough`. */
static double largest_rate(const struct table *table, enum field_id id, double enough)
{
    double largest = 0;
    VEC_FOREACH (column, &table->columns.list) {
        if (column->kind != COLUMN_FIELD || column->field != id)
            continue;
        struct reading rate = column->reading;
        rate.form = READING_PER_SECOND; /* also where the column shows totals */
        for (size_t i = 0; i < table->rows.count && largest < enough; i++)
            largest = fmax(
                largest, fabs(reading_value(rate, table->frame, &table->rows.items[i].row).number));
    }
    return largest;
}

/* A rewind moves the time back, so the distance counts either way. */
static void hold(field_set *set, enum field_id id, uint64_t *seen_ns, bool seen,
                 const struct frame *frame)
{
    uint64_t now_ns = frame->start_ns + frame->elapsed_ns;
    uint64_t distance_ns = u64_max(now_ns, *seen_ns) - u64_min(now_ns, *seen_ns);
    if (seen) {
        fields_add(set, id);
        *seen_ns = now_ns;
    } else if (distance_ns > u64_max(HOLD_NS, HOLD_INTERVALS * frame->interval_ns)) {
        fields_remove(set, id);
    }
}

void column_news_update(struct column_news *news, const struct table *table)
{
    FIELD_FOREACH (id, table->frame->fields) {
        if (!column_news_judges(id))
            continue;
        double big = big_rate(&field_table[id]), rate = largest_rate(table, id, big);
        hold(&news->any, id, &news->any_ns[id], rate > 0, table->frame);
        /* Programs take and free memory all the time. Steady growth has its own mark. */
        if (field_table[id].kind != FIELD_CHANGE)
            hold(&news->big, id, &news->big_ns[id], rate >= big, table->frame);
    }
}
