/* What a rule judges: one row of a frame's table, with the intervals before it. */
#pragma once

#include "table/row.h"

/* What a row did in one of the recent intervals. */
struct past_interval {
    double elapsed_ns;
    double rss_change_bytes_per_s; /* NAN if unknown */
};

/* The caller has the earlier frames, and rules read as few of them as they can. */
struct past {
    size_t count; /* 0 for a frame on its own */
    /* An `age` of 0 is the subject's own frame. */
    struct past_interval (*read)(const void *source, uint64_t row_key, size_t age);
    const void *source;
};

struct subject {
    const struct frame *frame;
    const struct table_row *row;
    struct past past;
};
