/* The fields of a frame that only this source's reports have. */
#pragma once

#include "collect/bpf/rows.h"

void fields_add_reported(const struct rows *rows, struct interval *interval, struct frame *frame);
