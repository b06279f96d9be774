#include "profile/python.h"

#include <stdio.h>
#include <string.h>

#include "base/mem.h"

enum {
    LEAST_SAMPLES = 20,
    LEAST_SHARE_INVERSE = 10, /* of all samples, so that a busy neighbour does not silence it */
    FIRST_MINOR_WITH_PERF = 12,
};

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* What follows "python" in "python3.11", "libpython3.11.so.1.0", or a copy called "python3". */
static const char *version_of(const struct profile_object *object)
{
    const char *name = object->name + (starts_with(object->name, "lib") ? strlen("lib") : 0);
    bool found =
        starts_with(name, "python3.") || !strcmp(name, "python3") || !strcmp(name, "python");
    return found ? name + strlen("python") : NULL;
}

bool python_is_interpreter(const struct profile_object *object)
{
    return version_of(object) != NULL;
}

bool python_is_function(const char *symbol)
{
    return symbol && starts_with(symbol, "py::");
}

struct python_task {
    uint64_t samples; /* in the interpreter */
    const char *version;
    bool has_stubs; /* it runs under -X perf */
    bool has_names; /* and its stacks show that */
};

static void add_hit(struct python_task *task, const struct profile *profile,
                    const struct profile_hit *hit)
{
    const struct profile_stack *stack = &profile->stacks.items[hit->stack];
    const struct profile_site *site = &profile->sites.items[stack->sites[0]];
    const char *version = version_of(&profile->objects.items[site->object]);
    if (version) {
        task->samples += hit->samples;
        task->version = version;
    }
    for (uint32_t level = 0; level < stack->depth && !task->has_names; level++) {
        bool named = python_is_function(profile->sites.items[stack->sites[level]].symbol);
        task->has_stubs |= named;
        task->has_names |= named && level > 0;
    }
}

static void add_note(struct frame *frame, const struct python_task *task, const char *command)
{
    bool knows_minor = starts_with(task->version, "3.");
    unsigned long minor = knows_minor ? strtoul(task->version + strlen("3."), NULL, 10) : 0;
    bool has_stubs = task->has_stubs || (command && strstr(command, " -X perf"));
    const char *advice =
        has_stubs ? "to name Python's own functions, use --call-graph dwarf (on screen, C twice)"
        : knows_minor && minor < FIRST_MINOR_WITH_PERF
            ? "only 3.12 and later can name Python's own functions here (python -X perf); for "
              "this version use py-spy"
            : "to name Python's own functions, start it with -X perf or PYTHONPERFSUPPORT=1, and "
              "use --call-graph dwarf";
    char note[256];
    if (knows_minor)
        snprintf(note, sizeof note, "this profile shows the interpreter of Python 3.%lu; %s", minor,
                 advice);
    else
        snprintf(note, sizeof note, "this profile shows Python's interpreter; %s", advice);
    frame_add_note(frame, note);
}

void python_advise(struct frame *frame)
{
    const struct profile *profile = frame->profile;
    bool has_python = false;
    VEC_FOREACH (object, &profile->objects)
        has_python |= python_is_interpreter(object);
    if (!has_python || profile->setup.unit == WEIGHT_WAIT_NS)
        return;
    struct python_task *tasks = mem_zeroed(frame->tasks.count + 1, sizeof *tasks);
    VEC_FOREACH (hit, &profile->hits)
        add_hit(&tasks[hit->task], profile, hit);
    uint64_t hidden_samples = 0, most = 0;
    size_t busiest = 0;
    for (size_t i = 0; i < frame->tasks.count; i++) {
        uint64_t samples = tasks[i].has_names ? 0 : tasks[i].samples;
        hidden_samples += samples;
        busiest = samples > most ? i : busiest;
        most = u64_max(most, samples);
    }
    if (hidden_samples >= LEAST_SAMPLES && hidden_samples >= profile->samples / LEAST_SHARE_INVERSE)
        add_note(frame, &tasks[busiest], frame->tasks.items[busiest].info.command);
    free(tasks);
}
