#include "output/number.h"

#include <inttypes.h>
#include <stdio.h>

struct units_text number_of_value(struct value value)
{
    struct units_text number = {""};
    if (value_is_known(value))
        snprintf(number.text, sizeof number.text, "%.13g", value.number);
    return number;
}

struct units_text number_of_cell(struct cell cell)
{
    struct units_text number = {""};
    if (quality_has_value(cell.quality))
        snprintf(number.text, sizeof number.text, "%" PRIu64, cell.value);
    return number;
}

struct units_text number_styled(struct units_text grouped, bool plain)
{
    struct units_text number = {""};
    for (size_t from = 0, to = 0; grouped.text[from]; from++)
        if (!plain || grouped.text[from] != ',')
            number.text[to++] = grouped.text[from];
    return number;
}

struct units_text number_of_count(const struct frame *frame, const struct row *row, size_t event)
{
    return frame->events[event].scale == 1 ? number_of_cell(row->counts[event])
                                           : number_of_value(value_total(frame, row, event));
}
