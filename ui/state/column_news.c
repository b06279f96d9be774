#include "ui/state/column_news.h"

#include <math.h>
#include <string.h>

#define HOLD_NS (15 * NS_PER_S)
#define HOLD_INTERVALS 5

#define BIG_BYTES_PER_S 1e6
#define BIG_COUNT_PER_S 1
#define DWARFED_FACTOR 4

bool column_news_judges(enum field_id id)
{
    return field_table[id].shown == SHOWN_PER_SECOND;
}

static double largest_rate(const struct table *table, enum field_id id)
{
    double largest = 0;
    VEC_FOREACH (column, &table->columns.list) {
        if (column->kind != COLUMN_FIELD || column->field != id)
            continue;
        struct reading rate = column->reading;
        rate.form = READING_PER_SECOND; /* also where the column shows totals */
        VEC_FOREACH (row, &table->rows)
            largest = fmax(largest, fabs(reading_value(rate, table->frame, &row->row).number));
    }
    return largest;
}

/* A rewind moves the time back, so the distance counts either way. */
static void advance_period(struct column_news *news, const struct frame *frame)
{
    uint64_t now_ns = frame->start_ns + frame->elapsed_ns;
    uint64_t distance_ns = u64_max(now_ns, news->period_ns) - u64_min(now_ns, news->period_ns);
    if (distance_ns <= u64_max(HOLD_NS, HOLD_INTERVALS * frame->interval_ns))
        return;
    memcpy(news->peaks_before, news->peaks, sizeof news->peaks);
    memset(news->peaks, 0, sizeof news->peaks);
    news->period_ns = now_ns;
}

static double recent_peak(const struct column_news *news, enum field_id id)
{
    return fmax(news->peaks[id], news->peaks_before[id]);
}

static bool is_big(const struct column_news *news, enum field_id id)
{
    const struct field *field = &field_table[id];
    double peak = recent_peak(news, id);
    /* Programs take and free memory all the time. Steady growth has its own mark. */
    if (field->kind == FIELD_CHANGE ||
        peak < (field->unit == UNIT_BYTES ? BIG_BYTES_PER_S : BIG_COUNT_PER_S))
        return false;
    /* Where there is room for one, a few reads must not hide a flood of writes. */
    FIELD_FOREACH (other, field->group ? fields_of_group(field->group) : FIELDS_NONE)
        if (field_table[other].unit == field->unit &&
            recent_peak(news, other) > DWARFED_FACTOR * peak)
            return false;
    return true;
}

void column_news_update(struct column_news *news, const struct table *table)
{
    advance_period(news, table->frame);
    FIELD_FOREACH (id, fields_without(table->frame->fields, table->frame->unasked))
        if (column_news_judges(id))
            news->peaks[id] = fmax(news->peaks[id], largest_rate(table, id));
    news->any = news->big = FIELDS_NONE;
    FIELD_FOREACH (id, FIELDS_ALL) {
        if (recent_peak(news, id) > 0)
            fields_add(&news->any, id);
        if (is_big(news, id))
            fields_add(&news->big, id);
    }
}
