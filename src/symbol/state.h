/* What the files behind symbols.h and annotate.h share. Private to this folder. */
#pragma once

#include "symbol/kernel.h"
#include "symbol/listing_lines.h"
#include "symbol/processes.h"

/* The one function whose listing is wanted. */
struct annotation {
    uint64_t object_id;
    uint64_t start; /* offsets */
    uint64_t end;
    bool ready;
    bool working;    /* a job is out, perhaps for a function that is no longer wanted */
    uint64_t device; /* of that job */
    struct listing listing;
};

struct symbols {
    struct objects objects;
    struct processes processes;
    struct kernel kernel;
    struct annotation annotation;
    uint64_t sample_ns;       /* monotonic; 0 if unknown */
    uint64_t clock_offset_ns; /* from the samples' clock to the monotonic one, modulo 2^64 */
};
