/*
 * The samples of one frame: hits, each a task, a CPU and a stack of sites in objects. It owns all
 * its text, so it can be shown, summed and recorded with no binary at hand. Sites may gain their
 * names after the frame is sealed; nothing else changes.
 */
#pragma once

#include "base/arena.h"
#include "base/lookup.h"
#include "base/map.h"
#include "base/vec.h"

#define PROFILE_STACK_LIMIT 256
/* In a long sum, light hits may lose their offsets and their CPU (model/profile_merge.h). */
#define PROFILE_OFFSET_POOLED UINT64_MAX
#define PROFILE_CPU_POOLED (-1)

enum sample_mode {
    SAMPLE_FREQUENCY,
    SAMPLE_PERIOD,
};

/* What a sample's weight counts. */
enum weight_unit {
    WEIGHT_EVENTS,
    WEIGHT_CPU_NS,
    WEIGHT_WAIT_NS,
};

/* A binary, the kernel, a module, the vdso or a process's JIT code. */
struct profile_object {
    uint64_t id;      /* the same for the same file throughout a run */
    const char *name; /* "libc.so.6", "[kernel]", "[vdso]", "[unknown]" */
    const char *hint; /* what would name its unknown addresses, or NULL */
    bool kernel;
};

struct profile_site {
    uint32_t object;
    bool pending;       /* its object's symbols are still loading */
    uint64_t offset;    /* in the object, not in any process */
    const char *symbol; /* demangled; NULL while pending and where there is none */
};

struct profile_stack {
    const uint32_t *sites; /* innermost first; without call graphs there is one */
    uint32_t depth;
    uint32_t first_hit; /* its index plus one; 0 for none */
};

struct profile_hit {
    uint32_t task; /* index into the frame's tasks */
    int32_t cpu;
    uint32_t stack;
    uint64_t samples;
    uint64_t weight;
};

/* How the samples were taken. Where that changed within the frame, as at its end. */
struct profile_setup {
    const char *event;
    enum weight_unit unit;
    enum sample_mode mode;
    uint64_t value; /* Hz or period, in force */
    uint64_t asked; /* differs from `value` where the kernel's limit is lower */
    bool call_graph;
    bool user_only;
};

struct profile {
    struct profile_setup setup;
    uint64_t samples; /* the sum over hits, as is `weight` */
    uint64_t weight;
    uint64_t lost;
    uint64_t throttled;
    uint64_t measured_ns; /* the part of the frame's elapsed_ns in which this event was sampled */
    VEC(struct profile_object) objects;
    VEC(struct profile_site) sites;
    VEC(struct profile_stack) stacks;
    VEC(struct profile_hit) hits;

    struct arena arena;
    VEC(const char *) texts;
    VEC(uint32_t) lone_stacks; /* by site: the index, plus one, of the stack of it alone */
    struct lookup object_index, site_index, stack_index, hit_index, text_index;
};

struct profile *profile_create(const struct profile_setup *setup);
void profile_destroy(struct profile *profile);
void profile_set_setup(struct profile *profile, const struct profile_setup *setup);

/* Saves growing in steps, where about this many hits are expected in all. */
void profile_reserve(struct profile *profile, size_t hit_count);

/* Each returns the index of the equal entry, adding it if there is none. Text is copied. */
uint32_t profile_add_object(struct profile *profile, const struct profile_object *object);
/* A new site is pending. */
uint32_t profile_add_site(struct profile *profile, uint32_t object, uint64_t offset);
/* Sites of one address but different names stay apart, as when a JIT reuses its memory. */
uint32_t profile_add_named_site(struct profile *profile, uint32_t object, uint64_t offset,
                                const char *symbol);
uint32_t profile_add_stack(struct profile *profile, const uint32_t *sites, uint32_t depth);
/* Adds to the hit of the same task, CPU and stack, and to the profile's totals. */
void profile_add_hit(struct profile *profile, const struct profile_hit *hit);

/* Ends a site's wait. `symbol` is copied, and may be NULL. */
void profile_name_site(struct profile *profile, uint32_t site, const char *symbol);
void profile_set_hint(struct profile *profile, uint32_t object, const char *hint);
bool profile_is_named(const struct profile *profile);

/* Gives the hits of each task `t` to `new_task[t]`. */
void profile_move_hits(struct profile *profile, const uint32_t *new_task);
/* Frees what only served to find equal entries. */
void profile_seal(struct profile *profile);
/* About how much memory it holds. */
size_t profile_bytes(const struct profile *profile);
