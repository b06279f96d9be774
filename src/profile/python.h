/* Python in a profile. Under -X perf each of its functions has a frame among the interpreter's. */
#pragma once

#include "model/frame.h"

/* Whether the object is CPython itself, as a program or as a library. */
bool python_is_interpreter(const struct profile_object *object);
bool python_is_function(const char *symbol);
/* Adds a note if the interpreter hides the functions of a busy process. */
void python_advise(struct frame *frame);
