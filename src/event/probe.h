/* Finds out whether an event opens for this user, by opening it. */
#pragma once

#include "base/error.h"
#include "base/strbuf.h"
#include "event/event.h"
#include "os/os.h"

enum event_support {
    SUPPORT_OK,
    SUPPORT_USER_ONLY,
    SUPPORT_UNSUPPORTED,
    SUPPORT_DENIED,
};

/* What an open answered: 0 or an errno. */
struct probe_answer {
    bool tried;
    int with_kernel;
    int user_only;
};

struct prober {
    const struct os *os;
    /* Closing a tracepoint takes the kernel some 50 ms, so the first one answers for all. */
    struct probe_answer tracepoints;
    bool uprobes_tried, uprobes_denied;
    struct error uprobes_refusal;
};

enum event_support probe_event(struct prober *prober, const struct event *event,
                               struct strbuf *why);
/* Whether this user can have call: and usdt: events at all. */
enum event_support probe_uprobes(struct prober *prober, struct strbuf *why);
