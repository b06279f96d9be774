/* The parsers that the option table names. Each comment gives the type of the field it fills. */
#pragma once

#include "base/error.h"

#define OPTION_RING_PAGE_LIMIT ((uint64_t)1 << 18)
#define OPTION_RUN_LIMIT 100000
#define OPTION_LEAST_HISTORY_BYTES ((uint64_t)64 << 10)

typedef bool option_parser(void *field, const char *text, struct error *error);

option_parser option_flag;     /* bool */
option_parser option_text;     /* const char *, not empty */
option_parser option_texts;    /* text_list */
option_parser option_positive; /* uint64_t */
option_parser option_runs;     /* uint64_t, like the next */
option_parser option_warmup;
option_parser option_children;    /* enum children_choice */
option_parser option_rows;        /* size_t */
option_parser option_ring_pages;  /* size_t */
option_parser option_history;     /* uint64_t */
option_parser option_interval_ms; /* uint64_t, like the next three */
option_parser option_interval_s;
option_parser option_delay;
option_parser option_duration;
option_parser option_keep;   /* struct keep */
option_parser option_moment; /* struct moment, like the next */
option_parser option_ago;
option_parser option_period;     /* const char * */
option_parser option_cpus;       /* struct cpulist */
option_parser option_source;     /* enum source_kind */
option_parser option_clock;      /* clockid_t */
option_parser option_per;        /* bool: per second on CPU */
option_parser option_call_graph; /* enum call_graph */
option_parser option_group_by;   /* enum group_by */
option_parser option_mode;       /* struct options, like the rest */
option_parser option_processes;
option_parser option_tids;
option_parser option_users;
option_parser option_metric;
option_parser option_versus;
option_parser option_json;
option_parser option_csv;
option_parser option_control;
