/* Tells the kind of a wait from the kernel functions in its stack. */
#pragma once

#include "profile/query.h"

/* What one frame says of the wait: PROFILE_WAIT_ANY if nothing. The innermost verdict holds. */
enum profile_wait profile_wait_of_site(const struct profile *profile,
                                       const struct profile_site *site);
