/*
 * Has looks answered on another thread, within a budget of CPU time. If one hangs, a new thread
 * takes over, and leaves that process alone until the look has returned.
 */
#pragma once

#include "collect/stuck/look.h"
#include "os/os.h"

struct looks;

struct looks *looks_create(const struct os *os);
/* Does not wait for a thread that hangs. Accepts NULL. */
void looks_destroy(struct looks *looks);

/* Empties the list, whose first is the most urgent. Each comes back once, if only as put off. */
void looks_ask(struct looks *looks, look_list *questions);
/* Appends those that have come back, for the caller to free. */
void looks_take(struct looks *looks, look_list *answers);
/* Whether more will soon come back. Call it now and then: it notices a look that hangs. */
bool looks_are_under_way(struct looks *looks);
/* Whether the budget allows any more. */
bool looks_have_time(struct looks *looks);
/* For an edge-triggered wait: fires when there are answers that lead on, or the last has come. */
int looks_fd(const struct looks *looks);
