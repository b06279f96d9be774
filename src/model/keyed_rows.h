/* Keeps the keys of a frame in order while the frame is filled, summed and folded. */
#pragma once

#include "model/frame.h"

/* Sorts the rows of a kind by key, and adds up those whose keys are equal. */
void keyed_rows_sort(struct frame *frame, enum row_kind_id kind);
/* Brings sorted rows within the kind's limit. A note says so if any were pooled. */
void keyed_rows_pool(struct frame *frame, enum row_kind_id kind);
/* The row with that key among sorted rows. It is added in its place if there is none. */
struct keyed_row *keyed_rows_find_or_add(struct frame *frame, enum row_kind_id kind, union key key,
                                         bool *added);

/* Whether a key of the frame, in a row or a breakdown, can name a task. */
bool keys_name_tasks(const struct frame *frame);
/* Applies key_replace_tasks to all those keys, and adds up what then has equal keys. */
void keys_replace_tasks(struct frame *frame, const struct map *successors);

/* Whether sums over the kind leave the row out. */
bool keyed_row_is_stacked(enum row_kind_id kind, const struct keyed_row *row);
/* Whether the screen and text list the kind: it has fields of its own with a title. */
bool row_kind_has_columns(enum row_kind_id kind);
