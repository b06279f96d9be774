/* One plain sentence on why a row's tasks were not running, from what was measured alone. */
#pragma once

#include "table/row.h"

enum why {
    WHY_NOTHING_STANDS_OUT,
    WHY_ASLEEP,  /* on a lock, input, a timer or a child, as idle tasks are too */
    WHY_HELD_UP, /* by a quota, a busy CPU or the disk */
};

/*
 * Appends the sentence less its subject and full stop, still untrusted: "waited 80% of the time
 * for its cgroup's quota of 0.2 CPUs". Appends nothing if nothing stands out.
 */
enum why why_sentence(const struct frame *frame, const struct table_row *row, struct strbuf *out);
