/* What the sources share, and the interface through which the collector runs them. */
#pragma once

#include "collect/config.h"
#include "collect/notes.h"
#include "collect/perf/stream.h"
#include "collect/quota.h"
#include "collect/run_state.h"
#include "collect/stuck/census.h"
#include "os/refusal.h"
#include "task/scope.h"

/* Whose births, names and exits perf's records report. */
enum tracking_reach {
    TRACKING_NONE,
    TRACKING_SOME,    /* the followed tasks, which are not all of the target */
    TRACKING_TARGET,  /* the followed tasks, which are all of the target */
    TRACKING_MACHINE, /* every task: CPU-wide events are allowed */
};

/* The part of the tracker's state that other sources read. */
struct tracking {
    enum tracking_reach reach;
    bool mappings;       /* records report mappings too */
    task_list followed;  /* the tasks that per-task events reach */
    struct map families; /* by task id: the id of the adopted task that it is or descends from */
};

struct context {
    /* Facts, which only their owners write. */
    const struct run_state *run;
    const struct tracking *tracking; /* all zeroes in a run without a tracker */

    /* Shared modules, each used through its own header. */
    struct perf_port port;
    struct procfs procfs;
    struct registry registry;
    struct labels labels;
    struct scope scope;
    struct quotas quotas;
    struct census census;
    struct stream stream;
    struct symbols *symbols;
    struct event_table events;
    struct notes notes;
    VEC(struct source *) sources;
    struct frame_hook before_seal;
};

/* A source embeds this first. */
struct source {
    const struct source_ops *ops;
    struct context *context;
    struct abilities abilities;
};

#define SOURCE_SETTLED 0
/* The longest that work on an interval keeps the loop from keys. */
#define SOURCE_SLICE_NS (2 * NS_PER_MS)

/* Every operation but `close` is optional. Each runs on the sources in their order. */
struct source_ops {
    void (*close)(struct source *source);

    /* Names itself as a provider of a fresh event, or refuses the event, or leaves it alone. */
    void (*offer)(struct source *source, struct counted_event *counted);
    /* Follows a change of the events or the wanted fields, and opens its own fresh events. */
    void (*update)(struct source *source);
    /* Follows a change of `run->running`. A baseline interval comes next. */
    void (*set_running)(struct source *source);

    /* These come in this order for each interval, as it ends. */
    /* Reads counters. The time that this takes is the frame's read error. */
    void (*read)(struct source *source, struct interval *interval);
    /* Once the records from before the read have been handled. */
    void (*after_read)(struct source *source, struct interval *interval);
    /*
     * Does a few ms of slow work, or waits for records unless it must `hurry`. Returns when to call
     * it again, or SOURCE_SETTLED; it is then not called again for this interval.
     */
    uint64_t (*settle)(struct source *source, struct interval *interval, bool hurry);
    /* Every row is there now: marks those that it did not cover. */
    void (*qualify)(struct source *source, struct interval *interval);
    /*
     * Leaves one cell of the slot in each row, and one in the total. They come with what perf's
     * counters saw, which stands unless the source has something better.
     */
    void (*hand_over)(struct source *source, struct interval *interval, size_t slot);
    /* Sets the fields that it provides. The frame has the interval's rows and their counts. */
    void (*add_fields)(struct source *source, struct interval *interval, struct frame *frame);
    /* The frame is sealed. */
    void (*tidy)(struct source *source, const struct interval *interval, const struct frame *frame);

    /* A record from CHANNEL_TASKS, and one from CHANNEL_SAMPLES. */
    void (*on_record)(struct source *source, const struct record *record, int cpu);
    void (*on_profile_record)(struct source *source, const struct record *record, int cpu);
    /* The waiting records have all been handled. */
    void (*on_drained)(struct source *source);
    /* `run->alertness` has changed. */
    void (*on_alertness)(struct source *source);
    /* While counting is stopped: the scope holds another command. */
    void (*on_new_command)(struct source *source);
    /* Records were lost, and the children that /proc can trace to the target have been found. */
    void (*on_births_missed)(struct source *source);
    /* A task that has inherited nothing from us is followed from now on. */
    void (*on_adopted)(struct source *source, struct task *task);
    /* The events that this family's tasks inherit must be closed. */
    void (*on_family_dropped)(struct source *source, uint64_t family);
    /* A task that lives on is followed no more. */
    void (*on_unfollowed)(struct source *source, struct task *task);
    /* Tasks have joined `tracking->followed`, or some in it have ended and are about to leave. */
    void (*on_followed_change)(struct source *source);
};

/* Calls the operation on each source that has it. */
#define SOURCES_CALL(context, operation, ...)                                                      \
    VEC_FOREACH (each_source, &(context)->sources)                                                 \
        if ((*each_source)->ops->operation)                                                        \
    (*each_source)->ops->operation(*each_source, ##__VA_ARGS__)

/* Sets up `run` too. Fails for a target that is missing or hidden; free the context even then. */
bool context_init(struct context *context, struct run_state *run,
                  const struct collector_config *config, int epoll_fd, struct error *error);
/* Closes the sources, and drops the run's intervals. */
void context_free(struct context *context);

uint64_t context_now_ns(const struct context *context);
/* The interval that covers this instant, or NULL if it was not measured. */
struct interval *context_interval_at(const struct context *context, uint64_t time_ns);
/* Hands every waiting record to the sources. */
void context_drain(struct context *context);
/* Rereads which CPUs are online, and returns whether that has changed. */
bool context_refresh_cpus(const struct context *context, struct run_state *run);

static inline bool context_sees_births(const struct context *context)
{
    return context->tracking->reach >= TRACKING_TARGET;
}

/* Whether a record will report this task's end, so that nothing else may. */
static inline bool context_tracks(const struct context *context, const struct task *task)
{
    return context->tracking->reach == TRACKING_MACHINE || task->followed;
}

/* A task that is not followed yet would begin a family of its own. */
static inline uint64_t context_family_of(const struct context *context, const struct task *task)
{
    const struct map_entry *family = map_find(&context->tracking->families, task->id);
    return family ? family->number : task->id;
}

/* Opens the event once, to see whether it can be. Returns 0 or -errno. */
int context_probe(struct context *context, struct counted_event *counted, bool cpu_wide);
/* Sets `error` to the cause and fix of a failed open or stream_cover, and returns false. */
bool context_explain(const struct context *context, int status, enum perf_access access,
                     struct error *error);
/* Marks the event as one that cannot be counted, for that reason. */
void context_refuse(const struct context *context, struct counted_event *counted, int status,
                    enum perf_access access);
/* Notes that events which opened alone did not open in their groups. */
void context_note_unopened(struct context *context, const struct error *cause);
