/* What the sources and the sampler share, and the interface through which the collector runs them.
 */
#pragma once

#include "collect/collector.h"
#include "collect/ledger.h"
#include "collect/notes.h"
#include "collect/scope.h"
#include "collect/stream.h"
#include "os/refusal.h"
#include "os/topology.h"

struct collection {
    enum source_kind kind;
    struct perf_port port;
    struct procfs procfs;
    struct topology topology;
    struct cpulist counted_cpus; /* those of the target that are online */
    struct cpulist shown_cpus;   /* those that have ever been */
    struct registry registry;
    struct identity identity;
    struct scope scope;
    struct stream stream;
    struct measures measures;
    struct notes notes;
    task_list followed; /* under the task source, the tasks that per-task events reach */

    uint64_t interval_ns;
    bool exact;
    bool running;            /* counters are enabled */
    bool spare_counter;      /* leave a hardware counter for the sampler */
    bool unfollowed_threads; /* some of the target has no per-task events, so /proc must help */
    struct ledger *open;     /* the interval under way, or NULL */
    struct ledger *closing;  /* one that has ended but awaits its last records, or NULL */
};

/* A source embeds this first. Every operation but `close` is optional. */
struct source {
    const struct source_ops *ops;
    struct collection *collection;
};

struct source_ops {
    void (*close)(struct source *source);
    /* Closes what is no longer measured and opens the fresh measures that are its own. */
    void (*update)(struct source *source);
    /* Follows a change of `running`. The first read after it only sets the baselines. */
    void (*set_running)(struct source *source);
    /* Ends the closing interval. The time that this takes is the frame's read error. */
    void (*read)(struct source *source, struct ledger *ledger);
    /* Slower work, once the records from before the read have been handled. */
    void (*after_read)(struct source *source, struct ledger *ledger);
    /* For how long after the read `settle` may say no. */
    uint64_t (*patience_ns)(const struct source *source);
    /* Whether the ledger is complete. With `must`, it is made so. */
    bool (*settle)(struct source *source, struct ledger *ledger, bool must);
    /* A sample, loss or throttle on the task channel. */
    void (*on_record)(struct source *source, const struct record *record, int cpu);
    /* Tasks have joined `followed`, or some in it have ended and are about to leave. */
    void (*on_followed_change)(struct source *source);
};

bool collection_init(struct collection *collection, const struct collector_config *config,
                     struct error *error);
void collection_free(struct collection *collection);

uint64_t collection_now_ns(const struct collection *collection);
/* The ledger that covers this instant, or NULL if it was not measured. */
struct ledger *collection_ledger_at(const struct collection *collection, uint64_t time_ns);
/* Rereads which CPUs are online, and returns whether that has changed. */
bool collection_refresh_cpus(struct collection *collection);
/* Whether records report every birth in the target. */
bool collection_sees_births(const struct collection *collection);
/* Whether frames have a row for each CPU. */
bool collection_has_cpu_rows(const struct collection *collection);

/* Sets `error` to the cause and fix of a failed open (-ENOBUFS: of a ring), and returns false. */
bool collection_explain(const struct collection *collection, int status, enum perf_access access,
                        struct error *error);
/* Marks the measure as one that cannot be counted, for that reason. */
void collection_refuse(const struct collection *collection, struct measure *measure, int status,
                       enum perf_access access);
/* Notes that events which opened alone did not open in their groups. */
void collection_note_unopened(struct collection *collection, const struct error *cause);
