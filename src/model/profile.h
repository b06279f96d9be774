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
#define PROFILE_INLINE_LIMIT 32 /* inlined functions at one address */
/* In a long sum, light hits may lose their offsets and their CPU (model/profile_merge.h). */
#define PROFILE_OFFSET_POOLED UINT64_MAX
#define PROFILE_CPU_POOLED (-1)

/* The object, and the function, of time spent waiting for a CPU in an off-cpu profile. */
#define PROFILE_RUNNABLE_NAME "[runnable]"
#define PROFILE_RUNNABLE_ID UINT64_C(0xfffffffffffffffd)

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

/* A function that was inlined at some site. */
struct profile_inline {
    const char *symbol;
    const char *signature; /* as a site's */
    uint32_t caller;       /* an earlier entry's index plus one; 0 for the site's own function */
};

struct profile_site {
    uint32_t object;
    uint32_t inlined; /* the innermost inlined function's index plus one, or 0 */
    /* Of generated code, which changes: about when it ran. 0 once it needs no later name. */
    uint32_t moment;
    bool pending;          /* its name, or else its inlined functions, are still being looked up */
    uint64_t offset;       /* in the object, not in any process */
    const char *symbol;    /* demangled, without parameters; NULL where none is known */
    const char *signature; /* tells it from others of that name; NULL if `symbol` says it all */
};

/* Why a stack lacks its outer frames. */
enum stack_cut {
    STACK_WHOLE,
    STACK_CUT_KERNEL_LIMIT,  /* kernel.perf_event_max_stack */
    STACK_CUT_OWN_LIMIT,     /* PROFILE_STACK_LIMIT */
    STACK_CUT_COPY,          /* it goes on beyond the bytes that the sample copied */
    STACK_CUT_UNWIND_RULE,   /* a function has no usable unwind rule */
    STACK_CUT_FRAME_POINTER, /* a function keeps no frame pointer */
    STACK_CUT_32_BIT,        /* such stacks are not unwound */
    STACK_CUT_COUNT,
};

struct profile_stack {
    const uint32_t *sites; /* innermost first; without call graphs there is one */
    uint16_t depth;
    uint8_t cut;        /* enum stack_cut */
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
    bool tracepoint;   /* stacks start in the tracing code, which views leave out */
    bool hides_kernel; /* kernel frames only tell the kind of wait, and views leave them out */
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
    VEC(struct profile_inline) inlines;
    /* Names for sites of earlier frames that had none, matched by profile_site_identity. */
    VEC(struct profile_site) late_names;

    uint64_t naming_serial;  /* for the symbol layer: when naming began, or 0 */
    bool late_names_pending; /* they are still being looked for */
    bool cuts_unchecked;     /* a cut is only a suspicion until the names show where it ends */

    struct arena arena;
    VEC(const char *) texts;
    VEC(uint32_t) lone_stacks; /* by site: the index, plus one, of the stack of it alone */
    struct lookup object_index, site_index, stack_index, hit_index, text_index, inline_index;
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
/* The same for generated code, where each moment has its own site. */
uint32_t profile_add_site_at(struct profile *profile, uint32_t object, uint64_t offset,
                             uint32_t moment);
/* Sites of one address but different names stay apart, as when a JIT reuses its memory. */
uint32_t profile_add_named_site(struct profile *profile, uint32_t object, uint64_t offset,
                                const char *symbol);
/* The same with all that a site holds. Its indexes must be this profile's. */
uint32_t profile_add_whole_site(struct profile *profile, struct profile_site site);
/* Returns the index plus one, as `inlined` and `caller` hold it. */
uint32_t profile_add_inline(struct profile *profile, struct profile_inline function);
uint32_t profile_add_stack(struct profile *profile, const uint32_t *sites, uint32_t depth);
uint32_t profile_add_cut_stack(struct profile *profile, const uint32_t *sites, uint32_t depth,
                               enum stack_cut cut);
/* Adds to the hit of the same task, CPU and stack, and to the profile's totals. */
void profile_add_hit(struct profile *profile, const struct profile_hit *hit);

/* Ends a site's wait. `symbol` is copied, and may be NULL. */
void profile_name_site(struct profile *profile, uint32_t site, const char *symbol);
/* Leaves the site pending or not, as it was. */
void profile_set_function(struct profile *profile, uint32_t site, const char *symbol,
                          const char *signature);
void profile_add_late_name(struct profile *profile, struct profile_site site);
/* Equal for one address of generated code at one moment, in all profiles of a run. */
uint64_t profile_site_identity(const struct profile *profile, const struct profile_site *site);
void profile_set_hint(struct profile *profile, uint32_t object, const char *hint);
bool profile_is_named(const struct profile *profile);

static inline enum stack_cut profile_stack_cut(const struct profile *profile,
                                               const struct profile_stack *stack)
{
    return profile->cuts_unchecked ? STACK_WHOLE : (enum stack_cut)stack->cut;
}

/* Gives the hits of each task `t` to `new_task[t]`. */
void profile_move_hits(struct profile *profile, const uint32_t *new_task);
/* Frees what only served to find equal entries. */
void profile_seal(struct profile *profile);
/* About how much memory it holds. */
size_t profile_bytes(const struct profile *profile);
