/*
 * Every change of the measurement, as one value. Keys and the control fifo both make commands, and
 * session_command carries them out.
 */
#pragma once

#include "base/error.h"
#include "model/probe_table.h"

enum command_kind {
    COMMAND_ENABLE, /* also ends a delay; in a replay, plays on */
    COMMAND_DISABLE,
    COMMAND_ZERO, /* restarts session_totals; the summary keeps all measured time */
    COMMAND_INTERVAL,
    COMMAND_TOGGLE_SAMPLING,
    COMMAND_FREQUENCY,
    COMMAND_PERIOD,
    COMMAND_DENSER,
    COMMAND_SPARSER,
    COMMAND_SAMPLE_EVENT, /* an event's name, "off-cpu", or "default" */
    COMMAND_CALL_GRAPH,   /* "fp", "dwarf" or "none" */
    COMMAND_ADD_EVENT,
    COMMAND_DROP_EVENT, /* also drops the derived columns that need it */
    COMMAND_NEXT_PRESET,
    COMMAND_OFF_CPU,    /* "on", or "off" to go back to the event that was sampled before */
    COMMAND_IDLE_TASKS, /* "on" or "off" */
    COMMAND_SEEK,       /* reads a recording ahead until so many frames are in, or to the "end" */
    /* A recording stops at a time as --from takes it, a folder also at "#SEQ". The history
     * restarts. */
    COMMAND_SEEK_TIME,
    COMMAND_SAVE_FLAMEGRAPH, /* of all that was sampled so far */
    COMMAND_QUIT,
    COMMAND_OF_PROBE, /* plus an `enum probe_id`: "on" or "off" */
    COMMAND_KIND_COUNT = COMMAND_OF_PROBE + PROBE_COUNT,
};

struct command {
    enum command_kind kind;
    /*
     * As the user typed it, for the kinds that take one. An interval is a TIME whose bare number is
     * seconds, a frequency a number, and a period a number or, for a clock, a TIME.
     */
    const char *argument;
};

/* Reads a line of the control fifo, such as "frequency 99". The argument points into `line`. */
bool command_parse(char *line, struct command *command, struct error *error);
