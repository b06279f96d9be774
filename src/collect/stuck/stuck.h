/*
 * Waits that do not end. A sleep that has lasted is looked at once, through /proc, for its owner
 * and its stack. Tasks that are stuck, and those that they wait for, get rows although they never
 * run.
 */
#pragma once

#include "collect/context.h"

struct stuck;

/* Adds itself to the context's sources, as their last. */
struct stuck *stuck_open(struct context *context);
/* For an edge-triggered wait: fires when answers have come. */
int stuck_fd(const struct stuck *stuck);
/* Before the sources read that interval: tells them whether the census is wanted. */
void stuck_begin_round(struct stuck *stuck, const struct interval *interval);
/*
 * For an interval whose sources have settled. Returns when to call it again, or SOURCE_SETTLED once
 * it has added its rows.
 */
uint64_t stuck_settle(struct stuck *stuck, struct interval *interval, bool hurry);
/* Whether stuck_settle is waiting for answers. */
bool stuck_is_waiting(const struct stuck *stuck);
