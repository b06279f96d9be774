/* What a feed keeps current, and a screen reads. */
#pragma once

#include "event/event.h"
#include "model/probe.h"
#include "model/run.h"

struct folder_index;

enum session_phase {
    PHASE_WAITING,  /* for the delay to pass: see session_delay_left_ns */
    PHASE_COUNTING, /* or playing */
    PHASE_STOPPED,
    PHASE_ENDED, /* the target or the recording is over: see `ending` */
};

enum session_origin {
    ORIGIN_LIVE,
    ORIGIN_RECORDING, /* a file, played at its recorded pace: takes COMMAND_SEEK */
    ORIGIN_STREAM,    /* a pipe, shown as it arrives */
};

/* Pointers in it are valid until the loop's next turn or the next command. Text is untrusted. */
struct session_state {
    enum session_origin origin;
    enum session_phase phase;
    const char *ending; /* "make exited with status 2", "the recording ends here"; else NULL */
    bool interrupted;   /* Ctrl-C went to the launched command, and we wait for its end */
    const struct run_info *run;
    const struct folder_index
        *folder;          /* of a replayed folder that can be entered by time; else NULL */
    uint64_t lead_in_end; /* frames of the history before this position only lead up to the rest */
    const char *remark;   /* on how the last time that was asked for was met, or NULL */
    uint64_t interval_ns;

    const struct frame_event *events; /* as the next frame will have them */
    size_t event_count;
    const event_list *chosen_events;  /* as the commands so far leave them; NULL in a replay */
    const struct run_metric *metrics; /* the derived columns in force */
    size_t metric_count;
    const char *preset;      /* the one last chosen, or NULL */
    uint64_t columns_serial; /* changes whenever the events or the metrics do */
    const char *const *notes;
    size_t note_count;

    probe_set probes; /* those that are on, or were in the newest frame replayed */
    bool off_cpu;     /* the profile is of time off the CPU */
    const struct profile_setup *sampling; /* NULL when there is no profile */
    const char *sampling_error;           /* why not, or NULL */

    uint64_t frames_serial; /* changes when the history does, or sites in it gain names */
};
