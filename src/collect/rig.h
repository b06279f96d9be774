/*
 * Everything that is open for one choice of source: the shared state, the follower, the sources and
 * the sampler.
 */
#pragma once

#include "collect/follower.h"
#include "collect/sampler.h"

struct rig {
    struct collection collection;
    struct follower follower; /* unused under the proc source */
    struct sampler sampler;
    VEC(struct source *) sources;
    struct error no_perf; /* why the proc source is all there is */
    enum quality no_perf_state;
    bool records_lost; /* the registry may be out of date */
    bool taps_stale;   /* they could not be opened again after a change of CPUs */
    bool member_exited;
    uint64_t verified_ns;
};

/* Calls the operation on each source that has it. */
#define RIG_CALL(rig, operation, ...)                                                              \
    VEC_FOREACH (source, &(rig)->sources)                                                          \
        if ((*source)->ops->operation)                                                             \
    (*source)->ops->operation(*source, ##__VA_ARGS__)

/* Fails only for a target that does not exist. Close it even then. */
bool rig_init(struct rig *rig, const struct collector_config *config, int epoll_fd,
              struct error *error);
/* Opens the source and the events. After a failure the rig can only be closed. */
bool rig_open(struct rig *rig, const struct collector_config *config, enum source_kind kind,
              struct error *error);
void rig_close(struct rig *rig);

/* Closes the events that are not in the list and opens the new ones, which are not yet shown. */
void rig_change_events(struct rig *rig, const event_list *events);
/* Prepares the sampler, with the records of mappings that it needs. */
bool rig_prepare_sampler(struct rig *rig, const struct sampling *sampling, struct error *error);

/* Handles the waiting records, and gives counters to the tasks that they reveal. */
void rig_drain(struct rig *rig);
/* After an interval's reads: catches up with CPUs and tasks that came or went. */
void rig_maintain(struct rig *rig, struct ledger *closing);
/* After an interval is sealed: follows the tasks that it shows to be active, and forgets old ones.
 */
void rig_tidy(struct rig *rig, const struct ledger *sealed);
/* While counting is stopped no interval is sealed, but tasks still come and go. */
void rig_tidy_stopped(struct rig *rig);
/* Says so if the limit on locked memory made any ring smaller than it should be. */
void rig_note_rings(struct rig *rig);
