/*
 * The live source of frames: chooses among the cpu, task and proc sources, follows tasks and runs
 * the sampler. It never blocks and keeps no schedule. The loop waits on collector_fd, calls
 * collector_cut at each tick, and after any call takes the frames that have become ready.
 */
#pragma once

#include "base/error.h"
#include "collect/sampling.h"
#include "collect/target.h"
#include "model/frame.h"
#include "symbol/symbols.h"

enum source_kind {
    SOURCE_AUTO,
    SOURCE_CPU,
    SOURCE_TASK,
    SOURCE_PROC,
};

struct collector_config {
    const struct os *os;
    struct symbols *symbols; /* borrowed, like `target`; needed only for sampling */
    const struct target *target;
    enum source_kind source;
    const event_list *events;        /* copied */
    const struct sampling *sampling; /* NULL for no profile */
    clockid_t clock;
    uint64_t interval_ns;
    bool exact;
};

struct collector;

/*
 * Opens everything, not yet counting. An event that cannot be counted is marked, not an error; nor
 * is a profile that cannot be had (see collector_sampling). Raises the soft descriptor limit.
 */
struct collector *collector_open(const struct collector_config *config, struct error *error);
void collector_close(struct collector *collector);

/* "cpu", "task" or "proc". */
const char *collector_source_name(const struct collector *collector);
/* The events as frames will have them, each with its state. Valid until they are changed. */
const struct frame_event *collector_events(const struct collector *collector, size_t *count);
/* One line for each thing that is missing, with its fix. Every frame carries them too. */
const char *const *collector_notes(const struct collector *collector, size_t *count);

/* Readable when collector_poll has work. */
int collector_fd(const struct collector *collector);
void collector_poll(struct collector *collector);

/* Starts measured time, and returns its first instant. For a command, call it before release. */
uint64_t collector_start(struct collector *collector);
/* Ends an interval and begins the next. Its frame is ready within about 20 ms. */
void collector_cut(struct collector *collector);
/* Ends an interval and measured time. */
void collector_stop(struct collector *collector);
/* Waits those few ms, so that every interval that has ended can be taken. */
void collector_flush(struct collector *collector);
/* The oldest ready frame, now the caller's, or NULL. Its profile's sites are still pending. */
struct frame *collector_take(struct collector *collector);

/*
 * Whether the chosen tasks and all that they started have ended; checked at each poll and cut.
 * Reap a launched command only after collector_stop: its last counts vanish with its zombie.
 */
bool collector_target_ended(const struct collector *collector);

void collector_set_interval(struct collector *collector, uint64_t interval_ns);
/* Whether frames also list tasks that did nothing. */
void collector_list_idle_tasks(struct collector *collector, bool wanted);
/* Ends the interval, and counts these from then on. Counters of events that stay run on. */
void collector_set_events(struct collector *collector, const event_list *events);

/* What is in force, or NULL when there is no profile; collector_sampling_error may say why. */
const struct profile_setup *collector_sampling(const struct collector *collector);
const struct error *collector_sampling_error(const struct collector *collector);
/* Each of these leaves the old sampler running if it fails. Another event ends the interval. */
bool collector_set_sampling(struct collector *collector, const struct sampling *sampling,
                            struct error *error);
bool collector_set_density(struct collector *collector, enum sample_mode mode, uint64_t value,
                           struct error *error);
/* Frequency to period or back, at the same density of samples. */
bool collector_toggle_sampling(struct collector *collector, struct error *error);
