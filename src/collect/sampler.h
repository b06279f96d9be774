/*
 * Turns samples into each interval's profile. No ioctl changes a sampler's mode, and changing its
 * period gives wrong weights, so every change opens a new tap on the same rings and cuts over at
 * one instant: nothing is lost, and nothing counted twice.
 */
#pragma once

#include "collect/sample_tap.h"
#include "collect/waits.h"

struct sampler {
    struct collection *collection;
    struct symbols *symbols;
    struct sample_tap *current;  /* NULL when there is no profile */
    struct sample_tap *next;     /* between sampler_prepare and sampler_switch */
    struct sample_tap *retiring; /* between sampler_switch and sampler_retire */
    uint64_t serial;
    struct waits waits;
    bool losses_suspected;
    double weight, cpu_ns; /* fading sums over recent frames: the event's rate on CPU */
};

void sampler_init(struct sampler *sampler, struct collection *collection, struct symbols *symbols);
void sampler_free(struct sampler *sampler);

bool sampler_prepare(struct sampler *sampler, const struct sampling *sampling, struct error *error);
/* Whether the prepared tap's weights can be added to the current one's. */
bool sampler_next_is_alike(const struct sampler *sampler);
/* Does nothing unless a tap is prepared. Drain the stream, and then retire the old one. */
void sampler_switch(struct sampler *sampler, uint64_t time_ns);
void sampler_retire(struct sampler *sampler);

/* The current sampling in the other mode, at the same density of samples. */
struct sampling sampler_toggled(const struct sampler *sampler);

void sampler_set_running(struct sampler *sampler);
void sampler_add_root(struct sampler *sampler, struct task *task);
void sampler_on_record(struct sampler *sampler, const struct record *record, int cpu);

void sampler_begin_ledger(const struct sampler *sampler, struct ledger *ledger);
/* Once every record from before the ledger's end has been handled. */
void sampler_end_ledger(struct sampler *sampler, struct ledger *ledger);
void sampler_learn(struct sampler *sampler, const struct frame *frame);
