/* Numbers as programs read them: plain digits and a point, with counts exact to the last one. */
#pragma once

#include "table/value.h"

/* Each gives an empty text where there is no value. */
struct units_text number_of_value(struct value value);
struct units_text number_of_cell(struct cell cell);
/* For people: grouped digits as they are, or with `plain` less their separators. */
struct units_text number_styled(struct units_text grouped, bool plain);
/* An event's count in its unit: a whole number unless the event has a scale. */
struct units_text number_of_count(const struct frame *frame, const struct row *row, size_t event);
