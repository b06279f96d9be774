/*
 * The rows of probe_table.h as data. A probe is on exactly while its fields are being read, so a
 * run, a frame and a recording all tell by their fields which probes they have.
 */
#pragma once

#include "model/field.h"
#include "model/probe_table.h"

struct probe {
    const char *name;

    const char *key; /* one letter: it switches the probe and shows its pane */
    const char *key_help;
    const char *bar_word;
    int bar_rank; /* from 1: the key bar leaves out the higher ranks first */

    const char *when_off;      /* why a frame lacks the probe's fields, with the fix */
    const char *without_hooks; /* what the user misses under a source other than bpf */
    /* The error under such a source. NULL for a probe that runs there with some of its fields. */
    const char *refusal;
};

extern const struct probe probe_table[PROBE_COUNT];

typedef unsigned probe_set;

#define PROBE_BIT(id) (1U << (id))

/* Takes the first probe out of a set that is not empty. */
static inline enum probe_id probes_pop(probe_set *set)
{
    enum probe_id id = (enum probe_id)__builtin_ctz(*set);
    *set &= *set - 1;
    return id;
}

/* The probes that have any of these fields. */
probe_set probes_of_fields(field_set fields);

/* Those fields of --waits that the search for stuck tasks can give with no hook. */
#define FIELDS_OF_STUCK_WAITS                                                                      \
    FIELDS(FIELD_ASLEEP_FOR_NS, FIELD_ASLEEP_AT, FIELD_WAITS_FOR, FIELD_OUTSIDE_PPID)

/* The probes that were on during a frame with these fields. */
static inline probe_set probes_of_frame_fields(field_set fields)
{
    return probes_of_fields(fields_without(fields, FIELDS_OF_STUCK_WAITS));
}
