/* What the command line and the config file ask for, checked as far as that needs no kernel. */
#pragma once

#include "collect/collector.h"
#include "output/output.h"
#include "store/folder_space.h"
#include "store/span.h"
#include "table/preset.h"

#define OPTIONS_START_DISABLED UINT64_MAX
#define OPTIONS_VERSUS_RUNS 10
#define OPTIONS_SERVICE_FOLDER "/var/lib/ratetop"
/* The profile is what makes a recording large. */
#define OPTIONS_FOLDER_FREQUENCY_HZ 19

enum program_mode {
    PROGRAM_MONITOR,
    PROGRAM_LIST,
    PROGRAM_LIST_NAMES,
    PROGRAM_DOCTOR,
    PROGRAM_HELP,
    PROGRAM_VERSION,
};

enum children_choice {
    CHILDREN_DEFAULT, /* see options_wants_children */
    CHILDREN_YES,
    CHILDREN_NO,
};

typedef VEC(const char *) text_list;

/* One option as it was given. */
struct setting {
    const struct option_spec *spec;
    const char *argument;
    const char *place; /* "FILE:LINE" for the config file, else NULL */
};

typedef VEC(struct setting) setting_list;

/* Text points into argv or the arena. */
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): there is one, so it goes by meaning
struct options {
    enum program_mode mode;
    const char *list_pattern;
    const char *config_path;

    /* What to watch. */
    bool all_cpus;
    struct cpulist cpus;
    text_list processes; /* pids and names */
    pid_list tids;
    text_list users;
    const char *cgroup;
    bool no_inherit;
    enum children_choice children;
    bool full;            /* names are looked for in command lines */
    char *const *command; /* ends with NULL; NULL when nothing is launched */

    /* What to count, and when. */
    enum source_kind source;
    bool exact;
    text_list events;
    text_list metrics; /* NAME=FORMULA */
    const char *preset;
    struct presets presets;
    bool topdown;
    bool probes[PROBE_COUNT]; /* on from the start */
    bool no_commands;
    bool show_secrets;
    uint64_t interval_ns;
    uint64_t delay_ns;       /* or OPTIONS_START_DISABLED */
    uint64_t interval_limit; /* 0 for none, like the next */
    uint64_t duration_ns;
    clockid_t clock;
    const char *control_path;
    const char *ack_path;

    /* The profile. */
    bool no_profile;
    bool profile_asked; /* by an option on the command line */
    const char *sample_event;
    uint64_t frequency_hz;
    const char *period; /* as typed: whether it may be a time depends on the event */
    enum call_graph call_graph;
    size_t ring_pages;
    bool debuginfod;

    /* How it is shown. */
    struct view view;   /* without metrics: session_state has those in force */
    bool ascii;         /* also from the locale */
    bool no_color;      /* also from NO_COLOR */
    bool per_cpu;       /* text has a line for each CPU */
    bool plain_numbers; /* text does not separate thousands */
    uint64_t history_bytes;

    /* Where it goes. */
    bool batch; /* no screen */
    enum output_format format;
    const char *separator;
    const char *output_path;
    bool summary_only;
    bool why;
    const char *record_path;
    bool records_folder;
    bool only_records; /* no output goes to stdout without a screen */
    struct keep keep;
    bool force;
    const char *replay_path;
    struct span span;
    text_list expectations;
    const char *folded_path;
    const char *flamegraph_path;
    const char *prometheus_path;

    /* Repeating and comparing. */
    uint64_t repeat; /* measured runs; 0 for an ordinary session */
    uint64_t warmup;
    char *const *versus; /* like `command` */
    const char *baseline_path;
    struct span baseline_span;

    text_list warnings;
    setting_list settings; /* those in force */
    struct arena arena;
};
