/* Sending a signal to the process of a row, however long ago that row was measured. */
#pragma once

#include "base/error.h"
#include "model/frame.h"

/* Fails if that process has ended, also where another now has its pid. */
bool signalling_send(const struct frame *frame, const struct task_info *task, int number,
                     struct error *error);
