/* The child that a sleep in wait or vfork is for. */
#pragma once

#include "collect/stuck/sleep.h"

/* Where any child will do, it is the youngest: that is a shell's command in the foreground. */
void children_find_owner(struct sleep *sleep);
/* For a wait for a signal, as by timeout(1) and some shells: only an only child is named. */
void children_find_only_child(struct sleep *sleep);
