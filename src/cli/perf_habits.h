/* For those who type what they know from perf stat and perf top: the same, or what it is here. */
#pragma once

#include "cli/option_set.h"

/* perf's name for one of our options. It is accepted, but not listed in the help. */
struct perf_spelling {
    const char *name;
    const char *ours;
};

/* Ends with an entry that has no name. */
extern const struct perf_spelling perf_spellings[];

/* What to use for an option of perf's that we lack, given as "-K" or "--per-core"; or NULL. */
const char *perf_habits_equivalent(const char *option);
/* Adds our equivalent to the error, if perf would have taken the refused value. Returns false. */
bool perf_habits_explain(const char *option, const char *argument, struct error *error);
/* Adds a warning for each thing that is valid here, but does not do what it does in perf. The
 * flags say whether -e and --filter are on the command line. */
void perf_habits_warn(struct options *options, bool names_events, bool names_filter);
