/* A row's pipeline slots as a stacked bar, from the table's top-down metrics. */
#pragma once

#include "table/column.h"
#include "ui/canvas.h"

bool topdown_has_columns(const struct columns *columns);
bool topdown_is_column(const struct column *column);
/* Draws nothing if a part has no value. */
void topdown_draw_bar(struct pen pen, const struct columns *columns, const struct row *row);
