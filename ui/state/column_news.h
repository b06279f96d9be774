/*
 * Which columns of rates have had something to say of late. A column keeps its standing for a while
 * after it falls silent, so that the table does not change its shape from second to second.
 */
#pragma once

#include "table/table.h"

/* All zeroes is one that has seen nothing. */
struct column_news {
    field_set any; /* some row was not zero */
    field_set big; /* some row had so much that a user would want to know */
    /* The highest rate of any row, in the period that began at period_ns and in the one before. */
    double peaks[FIELD_COUNT], peaks_before[FIELD_COUNT];
    uint64_t period_ns;
};

/* Whether the field's column is a rate, which is mostly zero and sometimes matters most. */
bool column_news_judges(enum field_id id);
void column_news_update(struct column_news *news, const struct table *table);
