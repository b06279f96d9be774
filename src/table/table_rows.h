/* What a built table holds. table/table.h builds it. */
#pragma once

#include "table/column.h"

/* Set in the key of every row that is shown. */
#define TABLE_KEY_CHOSEN UINT64_C(1)

struct table {
    const struct frame *frame; /* borrowed: it must outlive the table, as the view need not */
    struct columns columns;
    size_t sort_column;
    bool descending;
    bool tree;
    VEC(struct table_row) rows; /* in order; ties go by CPU time, name and id, so they hold still */
    struct table_row others;    /* its member_count is 0 when no active row is left out */
    struct table_row idle, unattributed, total;
    struct arena arena;
};
