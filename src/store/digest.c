#include "store/digest.h"

#include <float.h>

#include "base/hash.h"
#include "model/rate.h"

#define NO_VALUE (-1.0F)

/* Never 0, which stands for a free place. */
static uint32_t key_of(const char *event_name)
{
    return (uint32_t)hash_text(0, event_name) | 1;
}

static float narrow(struct figure figure)
{
    if (!quality_has_value(figure.quality))
        return NO_VALUE;
    return figure.value < FLT_MAX ? (float)figure.value : FLT_MAX;
}

struct frame_digest digest_of_frame(const struct frame *frame)
{
    struct frame_digest digest = {
        .seq = frame->seq,
        .start_ns = frame->start_ns,
        .elapsed_ns = frame->elapsed_ns,
        .wall_ns = frame->clocks[FRAME_CLOCK_WALL].value_ns,
        .cpu_percent = narrow(rate_cpu_percent(frame, frame->total.cpu_ns)),
        .faults = frame->faults.causes,
        .suspended = frame->suspended_ns > 0,
    };
    size_t kept = 0;
    for (size_t i = 0; i < frame->event_count && kept < DIGEST_EVENT_LIMIT; i++) {
        float per_second = narrow(rate_per_second(frame, &frame->total, i));
        if (per_second < 0)
            continue;
        digest.events[kept].key = key_of(frame->events[i].name);
        digest.events[kept++].per_second = per_second;
    }
    return digest;
}

float digest_rate(const struct frame_digest *digest, const char *event_name)
{
    uint32_t key = key_of(event_name);
    for (size_t i = 0; i < DIGEST_EVENT_LIMIT; i++)
        if (digest->events[i].key == key)
            return digest->events[i].per_second;
    return NO_VALUE;
}
