#include "app/naming.h"

#include <poll.h>
#include <string.h>

#include "os/poller.h"

static bool is_named(const struct frame *frame)
{
    return !frame->profile || profile_is_named(frame->profile);
}

static bool try_names(struct naming *naming, struct frame *frame)
{
    return !frame->profile || !naming->symbols ||
           symbols_name_sites(naming->symbols, frame->profile);
}

static void do_without_names(struct frame *frame)
{
    for (uint32_t site = 0; frame->profile && site < frame->profile->sites.count; site++) {
        if (frame->profile->sites.items[site].pending)
            profile_name_site(frame->profile, site, NULL);
    }
}

void naming_add(struct naming *naming, struct frame *frame)
{
    vec_push(&naming->waiting, frame_retain(frame));
    try_names(naming, frame);
    if (!naming->symbols || naming->waiting.count > NAMING_FRAME_LIMIT)
        do_without_names(naming->waiting.items[0]);
}

bool naming_refresh(struct naming *naming)
{
    symbols_acknowledge(naming->symbols);
    bool all_named = true;
    VEC_FOREACH (frame, &naming->waiting)
        all_named &= try_names(naming, *frame);
    return all_named;
}

void naming_finish(struct naming *naming, uint64_t patience_ns)
{
    uint64_t deadline_ns = u64_sum(poller_now_ns(), patience_ns);
    while (naming->symbols && !naming_refresh(naming)) {
        struct pollfd ready = {.fd = symbols_ready_fd(naming->symbols), .events = POLLIN};
        uint64_t left_ms = u64_excess(deadline_ns, poller_now_ns()) / NS_PER_MS;
        if (left_ms == 0 || poll(&ready, 1, (int)u64_min(left_ms, INT32_MAX)) <= 0)
            break;
    }
    VEC_FOREACH (frame, &naming->waiting)
        do_without_names(*frame);
}

struct frame *naming_take(struct naming *naming)
{
    if (!naming->waiting.count || !is_named(naming->waiting.items[0]))
        return NULL;
    struct frame **frames = naming->waiting.items;
    struct frame *oldest = frames[0];
    memmove(frames, frames + 1, --naming->waiting.count * vec_item_size(&naming->waiting));
    return oldest;
}

void naming_free(struct naming *naming)
{
    VEC_FOREACH (frame, &naming->waiting)
        frame_release(*frame);
    vec_free(&naming->waiting);
}
