/*
 * The owner of a wait in futex: the holder of a PI futex or of glibc's mutex, the writer of its
 * rwlock, or the thread that pthread_join awaits. Other futexes keep no owner.
 */
#pragma once

#include "collect/stuck/sleep.h"

void mutexes_find_owner(struct sleep *sleep);
