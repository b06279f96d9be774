/* The little that a timeline or a sparkline needs of a frame, kept at hand for every frame. */
#pragma once

#include "model/frame.h"

#define DIGEST_EVENT_LIMIT 8

struct frame_digest {
    uint64_t seq;
    uint64_t start_ns;
    uint64_t elapsed_ns;
    uint64_t wall_ns;  /* at its end */
    float cpu_percent; /* of the total; negative where there is no value */
    uint32_t faults;   /* the causes of its findings */
    bool suspended;
    struct {
        uint32_t key;
        float per_second;
    } events[DIGEST_EVENT_LIMIT]; /* read with digest_rate */
};

struct frame_digest digest_of_frame(const struct frame *frame);

/* The total's rate per wall second. Negative without a value, or past the first few events. */
float digest_rate(const struct frame_digest *digest, const char *event_name);
