/* Says which functions and processes of two profiles are the same, by their names alone. */
#pragma once

#include "profile/query.h"

struct profile_match {
    bool comparable;
    double before_divisor, after_divisor;
    /* By the hash of a name: a bit for each side that has it. */
    struct map objects, processes;
    struct map signed_objects; /* those with signatures, which format 1 did not record */
    bool pairs_processes;      /* each side has just one process name that the other lacks */
};

void profile_match_init(struct profile_match *match, const struct profile_side *before,
                        const struct profile_side *after);
void profile_match_free(struct profile_match *match);

/* Equal for what is the same on both sides. */
uint64_t profile_match_function(const struct profile_match *match,
                                const struct profile_function *function);
uint64_t profile_match_process(const struct profile_match *match, const char *name);
