/* Named sets of events and metrics: the built-in ones, then the user's. */
#pragma once

#include "base/error.h"
#include "model/run.h"
#include "model/topdown.h"

/* Events, a metric, or a metric and the events that it needs. */
struct preset_part {
    const char *events;       /* as -e takes them, or NULL */
    struct run_metric metric; /* for metric_add; its name is NULL where there is none */
    bool optional; /* left out, without a word, where this machine lacks one of its events */
    bool topdown;  /* in place of the above, what catalog_topdown gives for this CPU */
};

struct preset {
    const char *name;
    const char *description;
    VEC(struct preset_part) parts;
};

struct presets {
    VEC(struct preset) list; /* the first is "default" */
    struct arena arena;
};

void presets_init(struct presets *presets);
void presets_free(struct presets *presets);

/* In any letter case. NULL, with a usage error that lists the names, if there is none. */
const struct preset *presets_find(const struct presets *presets, const char *name,
                                  struct error *error);
/* An empty preset, in place of any of that name. Valid until the next one is defined. */
struct preset *presets_define(struct presets *presets, const char *name, const char *description);
/* Text is copied. */
void presets_add_part(struct presets *presets, struct preset *preset,
                      const struct preset_part *part);
