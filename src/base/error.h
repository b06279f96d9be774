/* An error as the user will read it: what failed, why, and the fix, in one or two lines. */
#pragma once

#include "base/common.h"

/* The values are the exit statuses. */
enum error_kind {
    ERROR_NONE = 0,
    ERROR_FAILURE = 1,
    ERROR_USAGE = 2,
    ERROR_EXPECTATION = 3,
    ERROR_CANNOT_RUN = 126,
    ERROR_NOT_FOUND = 127,
};

struct error {
    enum error_kind kind;
    char message[640]; /* may quote untrusted text: pass it through text_append_safe to show it */
};

/* Both return false, so that a caller can `return error_fail(...)`. `error` may be NULL. */
bool error_fail(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
bool error_usage(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* Puts "CONTEXT: " before the message, and returns false. */
bool error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
