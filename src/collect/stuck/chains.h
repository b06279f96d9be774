/* Which tasks need a row although they never run: those that are stuck, and whom they wait for. */
#pragma once

#include "collect/stuck/proc_census.h"

struct chains {
    pid_list open;   /* the target's sleepers, but for those that were found to be idle */
    pid_list listed; /* by tid, each once */
    uint64_t mark;   /* the `listed_mark` of each of them */
};

/* Once for each interval, in the one pass over all tasks. With `keeps_idle`, none is left out. */
void chains_begin(struct chains *chains, struct context *context, bool keeps_idle);
void chains_free(struct chains *chains);
/* Follows the owners that are known so far. `reader` is used where no source fills the census. */
void chains_follow(struct chains *chains, struct context *context, struct proc_census *reader);

static inline bool chains_have(const struct chains *chains, const struct sleeper *sleeper)
{
    return sleeper->listed_mark == chains->mark;
}

static inline bool interval_profiles_waits(const struct interval *interval)
{
    return interval->profile && interval->profile->setup.unit == WEIGHT_WAIT_NS;
}

/* Whether it has work in hand. */
bool sleeper_is_blocked(const struct census *census, const struct sleeper *sleeper);
/* Whether looks have found it awaiting that server's reply at both ends of the interval. */
bool sleeper_still_awaits_reply(const struct census *census, const struct sleeper *sleeper);
bool sleeper_is_in_scope(struct context *context, struct sleeper *sleeper);
