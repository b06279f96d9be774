#include "profile/review.h"

#include <string.h>

#include "base/mem.h"
#include "profile/python.h"
#include "profile/query.h"

#define CUT "some stacks start with " PROFILE_TRUNCATED_NAME ": "

_Static_assert(PROFILE_STACK_LIMIT == 256, "a note states the limit");

static const char *const cut_notes[STACK_CUT_COUNT] = {
    [STACK_CUT_KERNEL_LIMIT] =
        CUT "they are deeper than kernel.perf_event_max_stack; raise it, or use --call-graph dwarf",
    [STACK_CUT_OWN_LIMIT] =
        CUT "they are deeper than the 256 frames that ratetop keeps; their inner frames are right",
    [STACK_CUT_COPY] = CUT "they go beyond the bytes that --call-graph dwarf copies; build with "
                           "-fno-omit-frame-pointer and use -g",
    [STACK_CUT_UNWIND_RULE] =
        CUT "some code has no unwind rules, or its file could not be read in time; build it with "
            "-fasynchronous-unwind-tables or -fno-omit-frame-pointer",
    [STACK_CUT_FRAME_POINTER] = CUT "some code keeps no frame pointer; use --call-graph dwarf, or "
                                    "build it with -fno-omit-frame-pointer",
    [STACK_CUT_32_BIT] = CUT "--call-graph dwarf does not unwind 32-bit code; use -g",
};

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Beyond these there is at most start-up code, which seldom keeps frame pointers. */
static bool starts_a_thread(const struct profile_site *site)
{
    static const char *const names[] = {
        "main",
        "_start",
        "__libc_start_main",
        "__libc_start_call_main",
        "libc_start_main_stage2",
        "start_thread",
        "clone",
        "__clone",
        "clone3",
        "__clone3",
        "__start_context",
        "_dl_start_user",
        "runtime.goexit",
        "runtime.goexit.abi0",
    };
    for (size_t i = 0; site->symbol && i < ARRAY_COUNT(names); i++)
        if (strcmp(site->symbol, names[i]) == 0)
            return true;
    return false;
}

/* For a chain that ended by itself, and not at a limit. */
static bool seems_outermost(const struct profile *profile, const struct profile_stack *stack)
{
    /* The last frame pointer is often just a number, which adds a frame in no mapping. */
    uint32_t level = stack->depth - 1;
    const struct profile_site *site = &profile->sites.items[stack->sites[level]];
    while (level > 0 && strcmp(profile->objects.items[site->object].name, "[unknown]") == 0)
        site = &profile->sites.items[stack->sites[--level]];
    const char *object = profile->objects.items[site->object].name;
    if (starts_with(object, "ld-") || (site->symbol && starts_with(site->symbol, "runtime.")))
        return true;
    /* In a stripped C library, the functions that call main and start threads have no names. */
    const struct profile_site *callee =
        level ? &profile->sites.items[stack->sites[level - 1]] : NULL;
    return !site->symbol &&
           (starts_with(object, "libc.") || starts_with(object, "libc-") ||
            starts_with(object, "libpthread")) &&
           callee && !profile->objects.items[callee->object].kernel;
}

static void check_cuts(struct frame *frame)
{
    struct profile *profile = frame->profile;
    bool *starts = mem_zeroed(profile->sites.count, sizeof *starts),
         seen[STACK_CUT_COUNT] = {false};
    for (size_t i = 0; i < profile->sites.count; i++)
        starts[i] = starts_a_thread(&profile->sites.items[i]);
    VEC_FOREACH (stack, &profile->stacks) {
        for (uint32_t level = stack->depth; stack->cut && level-- > 0;)
            if (starts[stack->sites[level]])
                stack->cut = STACK_WHOLE;
        if ((stack->cut == STACK_CUT_FRAME_POINTER || stack->cut == STACK_CUT_UNWIND_RULE) &&
            seems_outermost(profile, stack))
            stack->cut = STACK_WHOLE;
        seen[stack->cut] = true;
    }
    free(starts);
    profile->cuts_unchecked = false;
    for (enum stack_cut cut = STACK_WHOLE + 1; cut < STACK_CUT_COUNT; cut++)
        if (seen[cut])
            frame_add_note(frame, cut_notes[cut]);
}

void profile_review(struct frame *frame)
{
    if (frame->profile->cuts_unchecked)
        check_cuts(frame);
    python_advise(frame);
}
