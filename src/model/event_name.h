/* The names of events ignore letter case, except those that hold a program's own identifiers. */
#pragma once

#include <string.h>
#include <strings.h>

#include "base/common.h"

#define EVENT_CALL_PREFIX "call:"
#define EVENT_USDT_PREFIX "usdt:"

static inline bool event_name_is_call(const char *name)
{
    return strncasecmp(name, EVENT_CALL_PREFIX, strlen(EVENT_CALL_PREFIX)) == 0;
}

static inline bool event_name_is_uprobe(const char *name)
{
    return event_name_is_call(name) ||
           strncasecmp(name, EVENT_USDT_PREFIX, strlen(EVENT_USDT_PREFIX)) == 0;
}

/* The blanks in a function's parameters are up to whoever types them. */
static inline bool function_names_equal(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, " ");
        b += strspn(b, " ");
        if (*a != *b || !*a)
            return *a == *b;
    }
}

static inline bool event_names_equal(const char *a, const char *b)
{
    size_t prefix = strlen(EVENT_CALL_PREFIX);
    if (!event_name_is_uprobe(a))
        return strcasecmp(a, b) == 0;
    return strncasecmp(a, b, prefix) == 0 && function_names_equal(a + prefix, b + prefix);
}
