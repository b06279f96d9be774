/*
 * The live source of frames, and the one owner of a run's sources and intervals. It keeps no
 * schedule. The loop waits on collector_fd, calls collector_cut at each tick, and after any call
 * takes the frames that have become ready. Slow work is done a few ms at a time in collector_poll.
 * A start, a stop or a change of events takes effect once the last interval is sealed.
 */
#pragma once

#include "base/error.h"
#include "collect/config.h"

struct collector;

/*
 * Opens everything, not yet counting. An event that cannot be counted is marked, not an error; nor
 * is a profile that cannot be had (see collector_sampling). Raises the soft descriptor limit.
 */
struct collector *collector_open(const struct collector_config *config, struct error *error);
void collector_close(struct collector *collector);

/* "bpf", "cpu", "task" or "proc". */
const char *collector_source_name(const struct collector *collector);
/* The events as frames will have them, each with its state. Valid until they are changed. */
const struct frame_event *collector_events(const struct collector *collector, size_t *count);
/* One line for each thing that is missing, with its fix. Every frame carries them too. */
const char *const *collector_notes(const struct collector *collector, size_t *count);

/* Readable when collector_poll has work. */
int collector_fd(const struct collector *collector);
void collector_poll(struct collector *collector);

/* Starts measured time. For a command, call it before release. */
void collector_start(struct collector *collector);
/*
 * Ends an interval and begins the next. Its frame is ready within about 20 ms, or after a scan of
 * /proc. Returns false, and ends nothing, while the scan for the previous one is still running.
 */
bool collector_cut(struct collector *collector);
/* Likewise, but after that scan if need be. */
void collector_cut_soon(struct collector *collector);
/* Whether the source needs collector_set_command_time for an exact total. */
bool collector_takes_command_time(const struct collector *collector);
/* Before the last stop: the CPU time of the ended command with all of its descendants. */
void collector_set_command_time(struct collector *collector, uint64_t cpu_ns);
/* Ends an interval and measured time. */
void collector_stop(struct collector *collector);
/* Waits until every change has been made, and every interval that has ended can be taken. */
void collector_flush(struct collector *collector);
/* The length of all intervals so far, with the one that is open. */
uint64_t collector_measured_ns(const struct collector *collector);
/* How many intervals have ended, or are about to for a change, and have not been taken. */
size_t collector_pending(const struct collector *collector);
/* The oldest ready frame, now the caller's, or NULL. Its profile's sites are still pending. */
struct frame *collector_take(struct collector *collector);

/*
 * Whether the chosen tasks and all that they started have ended; checked at each poll and cut.
 * Reap a launched command only after collector_stop: its last counts vanish with its zombie.
 */
bool collector_target_ended(const struct collector *collector);

/* While stopped: watches this held command in place of the last one and all that it left behind. */
bool collector_set_command(struct collector *collector, pid_t pid, struct error *error);
void collector_set_interval(struct collector *collector, uint64_t interval_ns);
/* Whether frames also list tasks that did nothing. */
void collector_list_idle_tasks(struct collector *collector, bool wanted);
/*
 * The fields to read; others may not be. A probe is on while its fields are among them, and one
 * that starts ends the interval. A note says what the probes miss under a source without hooks.
 */
void collector_want(struct collector *collector, field_set fields);
/* Takes effect as the open interval ends. It adds fields to frames, and never a note or a cut. */
void collector_set_alertness(struct collector *collector, enum alertness alertness);
/* Fails, with the cause and the fix, if the source can give none of that probe's fields. */
bool collector_check_probe(const struct collector *collector, enum probe_id id,
                           struct error *error);
/* For a run that goes on without a probe after such a failure. */
void collector_note_refused_probe(struct collector *collector, const struct error *refusal);
/* Counts these from now on; events that stay keep counting. That ends an interval. */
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
