/* Puts the end of each process into one row, once. */
#pragma once

#include "collect/context.h"

/*
 * It comes after the other sources. With `reported`, one of those fills in each process's `end`;
 * otherwise only a zombie can tell.
 */
struct source *exits_open(struct context *context, bool reported);
