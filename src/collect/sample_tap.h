/* One setting of the sampler: an event at one density, opened on the whole target. */
#pragma once

#include "collect/tap.h"

struct sample_tap {
    struct event event;
    struct sampling sampling; /* as asked for, with the defaults filled in; points to `event` */
    struct profile_setup setup;
    struct tap tap;
    uint64_t fixed_weight;      /* 0 where each sample carries its own */
    uint64_t from_ns, until_ns; /* when its samples count */
};

/* Its samples do not count until `from_ns` is set. */
struct sample_tap *sample_tap_open(struct collection *collection, const struct sampling *sampling,
                                   uint64_t serial, struct error *error);
/* Accepts NULL. */
void sample_tap_close(struct sample_tap *sample_tap);

/* Whether its events count their own losses (Linux 6.0), which records report only later. */
bool sample_tap_counts_losses(const struct sample_tap *sample_tap);
uint64_t sample_tap_take_losses(struct sample_tap *sample_tap);
