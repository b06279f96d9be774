/* Rows under their parents. Private to table/. */
#pragma once

#include "table/table_rows.h"

enum row_fate {
    FATE_LEFT_OUT, /* goes to "others" */
    FATE_SHOWN,
    FATE_IN_BRANCH, /* is part of a collapsed ancestor's sum */
};

/*
 * Finds each row's parent, shows the ancestors of what is shown, and gives a collapsed row the sum
 * of its branch. `fates` has one for each row, and is changed to match.
 */
void tree_link(struct table *table, const struct view *view, uint8_t *fates);
/* Puts each row's children right after it. Siblings keep their order; under a number, that of the
 * first row in each one's branch. */
void tree_arrange(struct table *table);
