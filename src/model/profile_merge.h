/* Adding one profile to another, and keeping the result within a size. */
#pragma once

#include "model/profile.h"

/* The object, and the function, that stand for what pooling has given up. */
#define PROFILE_POOL_NAME "[pooled]"

/*
 * The hits of task `t` go to `new_task[t]`, or keep their task if that is NULL. The profile's late
 * names go to the sites that the sum has already.
 */
void profile_merge(struct profile *sum, const struct profile *profile, const uint32_t *new_task);
/* The same without offsets and CPUs, which no file shows, and which make a long sum grow. */
void profile_merge_functions(struct profile *sum, const struct profile *profile,
                             const uint32_t *new_task);

/*
 * Replaces the profile with one of about half of `limit_bytes`, of the same weight for each task.
 * The heaviest hits stay as they are. The others lose, as far as it takes, first the offsets within
 * their functions, then their callers, and last their function and CPU.
 */
struct profile *profile_pool(struct profile *profile, size_t limit_bytes);
