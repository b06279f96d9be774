/* The fields of a row, or of the machine, as members of the JSON object that is open. */
#pragma once

#include "output/members.h"

/* Appends the quality of each that is inexact or refused to `qualities`, if not NULL. */
void json_fields_write(struct strbuf *out, struct strbuf *qualities, const struct members *members,
                       const struct frame *frame, const struct row *row);
