#include "cli/option_table.h"

#include <string.h>

#include "base/text.h"
#include "cli/option_value.h"
#include "cli/perf_habits.h"

#define FIELD(member) offsetof(struct options, member)
#define WHOLE 0
/* clang-format off */
#define PROBE_OPTION(id, name, pane, help_text, manual_text, ...)                                  \
    {#name, 0, OPTION_DEFAULT | OPTION_LIVE, NULL, option_flag, FIELD(probes[PROBE_##id]),         \
     .help = (help_text), .manual = (manual_text)},
/* clang-format on */

const struct option_spec option_table[] = {
    {"all-cpus", 'a', OPTION_LIVE, NULL, option_flag, FIELD(all_cpus),
     .help = "every CPU; with a COMMAND, the machine while it runs", .heading = "What to watch",
     .manual = "Every CPU. With a COMMAND: the machine while it runs"},
    {"cpu", 'C', OPTION_LIST | OPTION_LIVE, "LIST", option_cpus, FIELD(cpus),
     .help = "only these CPUs, as in 0,2-3",
     .manual = "Only these CPUs, as in `0,2-3`. Repeatable"},
    {"pid", 'p', OPTION_LIST | OPTION_LIVE, "PIDS", option_processes, WHOLE,
     .help = "these processes, by pid or exact name", .values = "@pids",
     .manual = "These processes, by pid or whole name. A name is looked up once, at the start. "
               "Repeatable"},
    {"tid", 't', OPTION_LIST | OPTION_LIVE, "TIDS", option_tids, WHOLE, .help = "these threads"},
    {"user", 'u', OPTION_LIST | OPTION_LIVE, "USER", option_users, WHOLE,
     .help = "the tasks of a user, by name or number", .values = "@users",
     .manual = "The tasks of these users, by name or number. Repeatable"},
    {"cgroup", 'G', OPTION_TARGET | OPTION_LIVE, "CGROUP", option_text, FIELD(cgroup),
     .help = "a cgroup, by path, unit or container id", .values = "@cgroups"},
    {"no-inherit", 'i', OPTION_DEFAULT | OPTION_LIVE, NULL, option_flag, FIELD(no_inherit),
     .help = "do not follow child processes"},
    {"children", 0, OPTION_DEFAULT | OPTION_LIVE, NULL, option_children, FIELD(children),
     .help = "with -p: also descendants that already run (default)",
     .manual = "With `-p`: also the descendants that already run. This is the default"},
    {"no-children", 0, OPTION_DEFAULT | OPTION_LIVE, NULL, option_children, FIELD(children),
     .help = "with -p: only descendants that start later", .implied = "no"},
    {"full", 'f', 0, NULL, option_flag, FIELD(full),
     .help = "-p NAME and --filter search the command line",
     .manual = "`-p NAME` and `--filter` match within the command line, as in `pgrep -f`, but as "
               "plain text. ratetop and what started it never match"},

    {"event", 'e', OPTION_LIST | OPTION_DEFAULT | OPTION_LIVE | OPTION_COLUMNS | OPTION_REPLACES,
     "EVENTS", option_texts, FIELD(events), .help = "events to count in place of the defaults",
     .heading = "What to count", .values = "@events",
     .manual = "Count these [events](events.md) in place of the defaults. Repeatable. CPU time is "
               "always there"},
    {"metric", 'M', OPTION_LIST | OPTION_DEFAULT | OPTION_COLUMNS, "NAME=FORMULA", option_metric,
     WHOLE, .help = "add a derived column",
     .manual = "Add a [derived column](formulas.md), and the events that it needs. Repeatable"},
    {"preset", 0, OPTION_DEFAULT | OPTION_LIVE | OPTION_COLUMNS | OPTION_REPLACES, "NAME",
     option_text, FIELD(preset), .help = "a named set of events and columns", .values = "@presets",
     .manual = "`default`, `cpu`, `cache`, `branch`, `memory`, `scheduler`, `syscalls`, `io`, "
               "`power`, `topdown`, or one of your own. `-e` adds to it"},
    {"topdown", 0, OPTION_LIVE, NULL, option_flag, FIELD(topdown),
     .help = "add top-down level 1, in percent of slots",
     .manual = "Add the metrics of top-down level 1, in percent of slots. Also spelled `-M "
               "TopdownL1`. It is an error where the CPU cannot give them"},
    PROBE_TABLE(PROBE_OPTION) /* --waits and the other probes */
    {"no-commands", 0, OPTION_DEFAULT, NULL, option_flag, FIELD(no_commands),
     .help = "leave command lines out everywhere",
     .manual = "Leave out command lines. Otherwise text, JSON, CSV and recordings have them"},
    {"show-secrets", 0, 0, NULL, option_flag, FIELD(show_secrets),
     .help = "keep passwords and tokens in command lines",
     .manual =
         "Keep the passwords, tokens and keys in command lines, which otherwise become `***`"},
    {"source", 0, OPTION_DEFAULT | OPTION_LIVE, "SOURCE", option_source, FIELD(source),
     .help = "where numbers come from: auto bpf cpu task proc", .values = "auto bpf cpu task proc",
     .manual = "Where numbers come from: `auto`, `bpf`, `cpu`, `task` or `proc`"},
    {"exact", 0, OPTION_DEFAULT | OPTION_LIVE, NULL, option_flag, FIELD(exact),
     .help = "never trade exact task rows for lower overhead"},

    {"interval", 'I', OPTION_DEFAULT | OPTION_LIVE, "TIME", option_interval_ms, FIELD(interval_ns),
     .help = "refresh (default 1s); a bare number is ms", .heading = "When",
     .manual = "Refresh; 1s by default and at least 10ms. A bare number is ms, as in `perf stat`"},
    {"refresh", 'd', OPTION_DEFAULT | OPTION_LIVE, "SECONDS", option_interval_s, FIELD(interval_ns),
     .help = "the same, in seconds",
     .manual = "The same, but a bare number is seconds, as in `top`"},
    {"delay", 'D', OPTION_LIVE, "TIME", option_delay, FIELD(delay_ns),
     .help = "wait before counting (ms if bare); -1: start stopped",
     .manual = "Wait before counting. A bare number is ms. `-1` starts with the counters stopped"},
    {"iterations", 'n', 0, "N", option_positive, FIELD(interval_limit),
     .help = "end after N intervals"},
    {"duration", 0, 0, "TIME", option_duration, FIELD(duration_ns),
     .help = "end after this much measured time (s if bare)",
     .manual = "End after this much measured time. A bare number is seconds"},
    {"clock", 'k', OPTION_DEFAULT | OPTION_LIVE, "CLOCK", option_clock, FIELD(clock),
     .help = "of all timestamps: monotonic or monotonic_raw", .values = "monotonic monotonic_raw",
     .manual = "`monotonic` or `monotonic_raw`, for our timestamps and the kernel's"},
    {"control", 0, OPTION_LIVE, "fifo:CTL[,ACK]", option_control, WHOLE,
     .help = "take commands such as enable and disable from a fifo",
     .manual = "Take [commands from a fifo](#the-control-fifo)"},

    {"frequency", 'F', OPTION_DEFAULT | OPTION_LIVE | OPTION_SAMPLING, "HZ", option_positive,
     FIELD(frequency_hz), .help = "samples per second on CPU (default 997)", .heading = "Profile",
     .manual = "Samples per second on CPU; 997 by default, 199 on a screen of the whole machine, "
               "and 19 when recording into a folder"},
    {"period", 'c', OPTION_DEFAULT | OPTION_LIVE | OPTION_SAMPLING, "PERIOD", option_period,
     FIELD(period), .help = "events between samples; ns or a TIME for clocks",
     .manual =
         "Events between samples; for a clock, ns or a TIME. A TIME alone chooses `cpu-clock`"},
    {"sample-event", 0, OPTION_DEFAULT | OPTION_LIVE | OPTION_SAMPLING, "EVENT", option_text,
     FIELD(sample_event), .help = "default cycles, else cpu-clock; off-cpu for waits",
     .values = "@sampled",
     .manual = "By default `cycles`, else `cpu-clock`. `off-cpu` profiles waiting time"},
    {"stacks", 'g', OPTION_DEFAULT | OPTION_LIVE | OPTION_SAMPLING, NULL, option_call_graph,
     FIELD(call_graph), .help = "call stacks by frame pointers", .implied = "fp"},
    {"call-graph", 0, OPTION_DEFAULT | OPTION_LIVE | OPTION_SAMPLING, "METHOD", option_call_graph,
     FIELD(call_graph), .help = "call stacks by fp or dwarf, or none", .values = "fp dwarf none",
     .manual = "Call stacks by `fp` or `dwarf`, or `none`"},
    {"mmap-pages", 'm', OPTION_DEFAULT | OPTION_LIVE | OPTION_SAMPLING, "PAGES", option_ring_pages,
     FIELD(ring_pages), .help = "the size of each ring of samples",
     .manual = "The size of each ring, rounded up to a power of two; at most 262,144"},
    {"no-profile", 0, OPTION_DEFAULT | OPTION_LIVE, NULL, option_flag, FIELD(no_profile),
     .help = "take no samples"},
    {"debuginfod", 0, OPTION_LIVE, NULL, option_flag, FIELD(debuginfod),
     .help = "fetch missing symbols from $DEBUGINFOD_URLS",
     .manual = "Fetch missing symbols from `$DEBUGINFOD_URLS`. Nothing else uses the network"},

    {"threads", 'H', OPTION_DEFAULT, NULL, option_group_by, FIELD(view.group_by),
     .help = "a row for each thread", .implied = "thread", .heading = "View"},
    {"per-thread", 0, OPTION_DEFAULT, NULL, option_group_by, FIELD(view.group_by),
     .help = "the same, as perf spells it", .implied = "thread"},
    {"group-by", 0, OPTION_DEFAULT, "KIND", option_group_by, FIELD(view.group_by),
     .help = "a row per process, thread, name, user or cgroup",
     .values = "process thread name user cgroup",
     .manual = "A row for each `process`, `thread`, `name`, `user` or `cgroup`"},
    {"tree", 0, OPTION_DEFAULT, NULL, option_flag, FIELD(view.tree),
     .help = "order the rows by parent"},
    {"idle", 0, OPTION_DEFAULT, NULL, option_flag, FIELD(view.show_idle),
     .help = "also list tasks that did nothing"},
    {"sort", 's', OPTION_DEFAULT, "COLUMN", option_text, FIELD(view.sort),
     .help = "order the rows by this column", .values = "cpu sys pid name user",
     .manual =
         "Order by `cpu`, `sys`, `pid`, `name`, `user`, any other column, an event or a metric"},
    {"filter", 0, OPTION_DEFAULT, "TEXT", option_text, FIELD(view.filter),
     .help = "only tasks with this in their name"},
    {"top", 0, OPTION_DEFAULT, "N", option_rows, FIELD(view.top), .help = "at most N task rows"},
    {"per", 0, OPTION_DEFAULT, "BASIS", option_per, FIELD(view.per_cpu_second),
     .help = "rates per wall or cpu second, on screen and in text", .values = "wall cpu",
     .manual = "Rates per `wall` or `cpu` second, on screen and in text"},
    {"no-aggr", 'A', OPTION_DEFAULT, NULL, option_flag, FIELD(per_cpu),
     .help = "in text, add a line for each CPU"},
    {"big-num", 'B', OPTION_DEFAULT, NULL, option_flag, FIELD(plain_numbers),
     .help = "in text, separate thousands (the default)", .implied = "no"},
    {"no-big-num", 0, OPTION_DEFAULT, NULL, option_flag, FIELD(plain_numbers),
     .help = "do not separate them"},
    {"history", 0, OPTION_DEFAULT, "SIZE", option_history, FIELD(history_bytes),
     .help = "memory for rewinding (default 8M)",
     .manual = "Memory for rewinding; 8M by default and at least 64K"},
    {"ascii", 0, OPTION_DEFAULT, NULL, option_flag, FIELD(ascii), .help = "draw with ASCII only",
     .manual = "Draw with ASCII only, as in a locale that is not UTF-8"},
    {"no-color", 0, OPTION_DEFAULT, NULL, option_flag, FIELD(no_color), .help = "no colour",
     .manual = "No colour, as with `NO_COLOR`"},

    {"batch", 'b', 0, NULL, option_flag, FIELD(batch),
     .help = "text, not a screen; automatic without a terminal", .heading = "Output",
     .manual = "Text in place of the screen. Automatic when stdout is no terminal"},
    {"json", 'j', 0, NULL, option_json, WHOLE, .help = "JSON Lines",
     .manual = "[JSON Lines](output.md)"},
    {"csv", 'x', 0, "SEP", option_csv, WHOLE, .help = "CSV with this separator"},
    {"output", 'o', 0, "FILE", option_text, FIELD(output_path),
     .help = "write there, not to stdout", .manual = "Write there, with no screen"},
    {"why", 0, 0, NULL, option_flag, FIELD(why),
     .help = "say what is wrong and who is to blame, after 5 s",
     .manual = "Measure all that the findings need for 5 s or `--duration`, write them, and exit. "
               "With `--replay`: those of the recording"},
    {"summary", 0, 0, NULL, option_flag, FIELD(summary_only),
     .help = "write only the final summary",
     .manual = "Write only the final summary, with no screen"},
    {"expect", 0, OPTION_LIST, "CONDITION", option_texts, FIELD(expectations),
     .help = "exit 3 unless it holds: 'page-faults/s < 1500'",
     .manual = "Judge `'page-faults/s < 1500'` on the summary's total; the verdict goes to stderr. "
               "Repeatable"},
    {"record", 0, 0, "FILE", option_text, FIELD(record_path),
     .help = "record into a file or a folder; - is stdout",
     .manual = "[Record](recordings.md) every interval. Into a folder, [for good](recorder.md). "
               "With `-`, nothing else goes to stdout"},
    {"keep", 0, OPTION_LIST, "LIMIT", option_keep, FIELD(keep),
     .help = "a folder's size or time (default 1G and 7d)",
     .manual =
         "The most that a folder holds: a size, a time, or one of each. 1G and 7d by default"},
    {"force", 0, 0, NULL, option_flag, FIELD(force),
     .help = "replace an executable, or an existing --record file",
     .manual =
         "Let `--record` replace an existing file, and any output an executable or a recording"},
    {"replay", 0, OPTION_TARGET, "FILE", option_text, FIELD(replay_path),
     .help = "show a recorded file or folder; - is stdin",
     .manual = "Show a recorded file or folder; `-` is stdin. On screen it plays at its recorded "
               "pace"},
    {"from", 0, 0, "WHEN", option_moment, FIELD(span.from),
     .help = "replay from '10m ago', 03:12 or a date and time",
     .manual = "Replay from [this time](recorder.md#times): `'10m ago'`, `03:12`, a date and time, "
               "or ISO 8601"},
    {"to", 0, 0, "WHEN", option_moment, FIELD(span.to), .help = "replay up to that time"},
    {"ago", 0, 0, "TIME", option_ago, FIELD(span.from),
     .help = "replay the service's folder from that long ago",
     .manual = "Replay from that long ago: the service's folder, unless `--replay` names another"},
    {"folded", 0, 0, "FILE", option_text, FIELD(folded_path),
     .help = "write folded stacks at exit; - is stdout",
     .manual = "Write folded stacks at exit; `-` is stdout"},
    {"flamegraph", 0, 0, "FILE", option_text, FIELD(flamegraph_path),
     .help = "write an SVG flame graph at exit; implies -g",
     .manual = "Write a flame graph as one SVG file at exit; `-` is stdout. Implies `-g` unless "
               "`--call-graph` is given"},
    {"prometheus", 0, 0, "FILE", option_text, FIELD(prometheus_path),
     .help = "rewrite a metrics file at each interval"},
    {"repeat", 'r', OPTION_LIVE | OPTION_RUNS, "N", option_runs, FIELD(repeat),
     .help = "run the COMMAND N times, and show the spread", .heading = "Repeat and compare",
     .manual =
         "Run the COMMAND N times, with no screen. A run that fails ends it, with that status"},
    {"warmup", 0, OPTION_LIVE | OPTION_RUNS, "N", option_warmup, FIELD(warmup),
     .help = "first run it N times unmeasured"},
    {"versus", 0, OPTION_LIVE | OPTION_RUNS, "COMMAND", option_versus, WHOLE,
     .help = "compare with this command, run in turns",
     .manual = "The baseline is this command, run in turns with the main one. It is split into "
               "words, with quotes but no shell. `-r` defaults to 10"},
    {"baseline", 0, OPTION_TARGET, "FILE", option_text, FIELD(baseline_path),
     .help = "compare with this recording"},
    {"baseline-from", 0, 0, "WHEN", option_moment, FIELD(baseline_span.from),
     .help = "the baseline starts at that time",
     .manual =
         "The baseline starts at that time. Without `--baseline` it is a span of the replay's "
         "own recording"},
    {"baseline-to", 0, 0, "WHEN", option_moment, FIELD(baseline_span.to),
     .help = "the baseline ends at that time"},

    {"config", 0, 0, "FILE", option_text, FIELD(config_path),
     .help = "read this, not ~/.config/ratetop/config.ini", .heading = "Other",
     .manual = "Read this [config file](#the-config-file); `/dev/null` for none"},
    {"list", 0, 0, NULL, option_mode, WHOLE,
     .help = "describe the events that match a PATTERN; takes -j", .implied = "list",
     .manual = "Describe the events that match a PATTERN, and whether each opens here. Takes `-j`"},
    {"list-names", 0, 0, NULL, option_mode, WHOLE,
     .help = "only their names, without trying to open them", .implied = "names",
     .manual = "Only their names, without opening them"},
    {"doctor", 0, 0, NULL, option_mode, WHOLE,
     .help = "check what can be measured here, and how well", .implied = "doctor",
     .manual =
         "[Check](#the-doctor) what this user can measure here, and print the fix for each gap"},
    {"help", 'h', 0, NULL, option_mode, WHOLE, .help = "show this help", .implied = "help",
     .manual = "Show the options"},
    {"version", 'V', 0, NULL, option_mode, WHOLE, .help = "show the version", .implied = "version"},
    {0},
};

#define ONE_TARGET "choose one thing to watch"

static const struct {
    const char *name, *other, *why;
} conflicts[] = {
    {"frequency", "period", "samples are taken by one or the other"},
    {"json", "csv", "choose one format"},
    {"pid", "all-cpus", ONE_TARGET},
    {"pid", "user", ONE_TARGET},
    {"pid", "cgroup", ONE_TARGET},
    {"tid", "all-cpus", ONE_TARGET},
    {"tid", "user", ONE_TARGET},
    {"tid", "cgroup", ONE_TARGET},
    {"user", "cgroup", ONE_TARGET},
    {"pid", "cpu", "a process is followed on every CPU"},
    {"tid", "cpu", "a thread is followed on every CPU"},
    {"no-profile", "folded", "folded stacks are made of samples"},
    {"no-profile", "flamegraph", "a flame graph is made of samples"},
    {"no-inherit", "children", "one leaves child processes out and the other takes them in"},
    {"no-commands", "show-secrets", "one leaves command lines out and the other shows them whole"},
    {"why", "csv", "findings are written as text, or as JSON with -j"},
    {"why", "repeat", "findings are made of one run"},
    {"why", "versus", "findings are made of one run"},
    {"versus", "baseline", "choose one baseline"},
    {"ago", "from", "both say where the replay starts"},
};

const struct option_spec *option_find(const char *name)
{
    for (const struct option_spec *spec = option_table; spec->name; spec++) {
        if (strcmp(spec->name, name) == 0)
            return spec;
    }
    return NULL;
}

const struct option_spec *option_nearest(const char *typed)
{
    const struct option_spec *nearest = NULL;
    for (const struct option_spec *spec = option_table; spec->name; spec++) {
        if (text_is_typo_of(typed, spec->name) &&
            (!nearest || text_distance(typed, spec->name) < text_distance(typed, nearest->name)))
            nearest = spec;
    }
    return nearest;
}

static const char *rules_out(const struct option_spec *spec, const struct option_spec *other)
{
    bool replays = strcmp(spec->name, "replay") == 0 || strcmp(spec->name, "ago") == 0;
    if (replays && (other->traits & OPTION_LIVE))
        return "a replay shows what was recorded";
    if (strcmp(spec->name, "no-profile") == 0 && (other->traits & OPTION_SAMPLING))
        return "one asks for samples and the other for none";
    if ((spec->traits & OPTION_RUNS) &&
        (strcmp(other->name, "iterations") == 0 || strcmp(other->name, "duration") == 0 ||
         strcmp(other->name, "control") == 0))
        return "each run is measured until the command ends";
    for (size_t i = 0; i < ARRAY_COUNT(conflicts); i++) {
        if (strcmp(spec->name, conflicts[i].name) == 0 &&
            strcmp(other->name, conflicts[i].other) == 0)
            return conflicts[i].why;
    }
    return NULL;
}

const char *option_conflict(const struct option_spec *a, const struct option_spec *b)
{
    const char *why = rules_out(a, b);
    return why ? why : rules_out(b, a);
}

bool option_apply(struct options *options, const struct setting *setting, struct error *error)
{
    const struct option_spec *spec = setting->spec;
    const char *text = spec->argument ? setting->argument : spec->implied ? spec->implied : "yes";
    if (!spec->parse((char *)options + spec->field_offset, text, error))
        return option_blame(setting, error);
    vec_push(&options->settings, *setting);
    return true;
}

bool option_blame(const struct setting *setting, struct error *error)
{
    const struct option_spec *spec = setting->spec;
    if (setting->place)
        return error_prefix(error, "%s: %s", setting->place, spec->name);
    perf_habits_explain(spec->name, setting->argument, error);
    if (spec->letter)
        return error_prefix(error, "-%c/--%s", spec->letter, spec->name);
    return error_prefix(error, "--%s", spec->name);
}
