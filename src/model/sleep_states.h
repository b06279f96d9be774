/*
 * The one classification of sleeps. The waits probe knows the system call that a task sleeps in,
 * and an off-CPU profile knows its kernel stack; one table maps both to the FIELD_WAIT_ states.
 */
#pragma once

#include "model/field.h"

/* FIELD_WAIT_OTHER for a call that is in no state. `uninterruptible`: no signal ends the sleep. */
enum field_id sleep_state_of_call(const char *call, bool uninterruptible);

/* What one kernel function in a stack tells of a sleep. All zeroes is nothing. */
struct sleep_clue {
    bool names_state;
    bool uninterruptible; /* a sleep in this function is */
    enum field_id state;
};

struct sleep_clue sleep_clue_of_function(const char *symbol);

/*
 * Takes the clues of a stack, innermost first, in `sleep`, which starts as zeroes. Returns whether
 * `sleep` names the state now. If it never does, the state is FIELD_WAIT_OTHER.
 */
bool sleep_clue_add(struct sleep_clue *sleep, struct sleep_clue next);
