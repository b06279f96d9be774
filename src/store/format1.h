/*
 * The reader of recording format 1, as ratetop 0.1 wrote it. It is frozen: it shares nothing with
 * the present codec but wire.h and the profile, whose later additions are optional.
 */
#pragma once

#include "model/run.h"
#include "store/wire.h"

void format1_get_run(struct wire_in *in, struct run_info *run);
struct frame *format1_get_counts(struct wire_in *in);
