#include "app/naming.h"

#include <poll.h>
#include <string.h>

#include "os/poller.h"
#include "profile/review.h"

/* Nothing announces that a file system hangs. */
#define CHECK_NS (250 * NS_PER_MS)

static bool is_named(const struct frame *frame)
{
    return !frame->profile || profile_is_named(frame->profile);
}

static bool try_names(struct naming *naming, struct frame *frame)
{
    struct profile *profile = frame->profile;
    if (!profile || (profile->naming_serial && profile_is_named(profile)))
        return true;
    if (!symbols_name_sites(naming->symbols, profile))
        return false;
    profile_review(frame);
    return true;
}

static void do_without_names(struct frame *frame)
{
    if (is_named(frame))
        return;
    VEC_FOREACH (site, &frame->profile->sites)
        site->pending = false;
    frame->profile->late_names_pending = false;
    profile_review(frame);
}

void naming_add(struct naming *naming, struct frame *frame)
{
    vec_push(&naming->waiting, frame_retain(frame));
    if (naming->symbols && (frame->profile || naming->waiting.count > 1))
        naming_refresh(naming);
    if (!naming->symbols ||
        naming->waiting.count > (naming->limit ? naming->limit : NAMING_FRAME_LIMIT))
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
        uint64_t wait_ms = u64_min(u64_excess(deadline_ns, poller_now_ns()), CHECK_NS) / NS_PER_MS;
        if (wait_ms == 0 || poll(&ready, 1, (int)wait_ms) < 0)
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
