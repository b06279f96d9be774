#include "cli/option_table.h"

#include <string.h>

#include "base/text.h"
#include "cli/option_value.h"

#define FIELD(member) offsetof(struct options, member)
#define WHOLE 0

const struct option_spec option_table[] = {
    {"all-cpus", 'a', OPTION_LIVE, NULL, option_flag, FIELD(all_cpus),
     .help = "every CPU; with a COMMAND, the machine while it runs", .heading = "What to watch"},
    {"cpu", 'C', OPTION_LIVE, "LIST", option_cpus, FIELD(cpus),
     .help = "only these CPUs, as in 0,2-3"},
    {"pid", 'p', OPTION_LIVE, "PIDS", option_processes, WHOLE,
     .help = "these processes, by pid or exact name"},
    {"tid", 't', OPTION_LIVE, "TIDS", option_tids, WHOLE, .help = "these threads"},
    {"user", 'u', OPTION_LIVE, "USER", option_text, FIELD(user),
     .help = "the tasks of a user, by name or number"},
    {"cgroup", 'G', OPTION_LIVE, "CGROUP", option_text, FIELD(cgroup),
     .help = "a cgroup, by path, unit or container id"},
    {"no-inherit", 0, OPTION_DEFAULT | OPTION_LIVE, NULL, option_flag, FIELD(no_inherit),
     .help = "do not follow child processes"},

    {"event", 'e', OPTION_DEFAULT | OPTION_LIVE | OPTION_COLUMNS | OPTION_REPLACES, "EVENTS",
     option_texts, FIELD(events), .help = "events to count in place of the defaults",
     .heading = "What to count"},
    {"metric", 'M', OPTION_DEFAULT | OPTION_COLUMNS, "NAME=FORMULA", option_texts, FIELD(metrics),
     .help = "add a derived column"},
    {"preset", 0, OPTION_DEFAULT | OPTION_LIVE | OPTION_COLUMNS | OPTION_REPLACES, "NAME",
     option_text, FIELD(preset), .help = "a named set of events and columns"},
    {"source", 0, OPTION_DEFAULT | OPTION_LIVE, "SOURCE", option_source, FIELD(source),
     .help = "where numbers come from: auto, cpu, task or proc"},
    {"exact", 0, OPTION_DEFAULT | OPTION_LIVE, NULL, option_flag, FIELD(exact),
     .help = "never trade exact task rows for lower overhead"},

    {"interval", 'I', OPTION_DEFAULT | OPTION_LIVE, "TIME", option_interval_ms, FIELD(interval_ns),
     .help = "refresh (default 1s); a bare number is ms", .heading = "When"},
    {"refresh", 'd', OPTION_DEFAULT | OPTION_LIVE, "SECONDS", option_interval_s, FIELD(interval_ns),
     .help = "the same, in seconds"},
    {"delay", 'D', OPTION_LIVE, "TIME", option_delay, FIELD(delay_ns),
     .help = "wait before counting (ms if bare); -1: start stopped"},
    {"iterations", 'n', 0, "N", option_positive, FIELD(interval_limit),
     .help = "end after N intervals"},
    {"duration", 0, 0, "TIME", option_duration, FIELD(duration_ns),
     .help = "end after this much measured time (s if bare)"},
    {"clock", 'k', OPTION_DEFAULT | OPTION_LIVE, "CLOCK", option_clock, FIELD(clock),
     .help = "of all timestamps: monotonic or monotonic_raw"},
    {"control", 0, OPTION_LIVE, "fifo:CTL[,ACK]", option_control, WHOLE,
     .help = "take commands such as enable and disable from a fifo"},

    {"frequency", 'F', OPTION_DEFAULT | OPTION_LIVE | OPTION_SAMPLING, "HZ", option_positive,
     FIELD(frequency_hz), .help = "samples per second on CPU (default 997)", .heading = "Profile"},
    {"period", 'c', OPTION_DEFAULT | OPTION_LIVE | OPTION_SAMPLING, "PERIOD", option_period,
     FIELD(period), .help = "events between samples; ns or a TIME for clocks"},
    {"sample-event", 0, OPTION_DEFAULT | OPTION_LIVE | OPTION_SAMPLING, "EVENT", option_text,
     FIELD(sample_event), .help = "default cycles, else cpu-clock; off-cpu for waits"},
    {"stacks", 'g', OPTION_DEFAULT | OPTION_LIVE | OPTION_SAMPLING, NULL, option_call_graph,
     FIELD(call_graph), .help = "call stacks by frame pointers", .implied = "fp"},
    {"call-graph", 0, OPTION_DEFAULT | OPTION_LIVE | OPTION_SAMPLING, "METHOD", option_call_graph,
     FIELD(call_graph), .help = "call stacks by fp or dwarf, or none"},
    {"mmap-pages", 'm', OPTION_DEFAULT | OPTION_LIVE | OPTION_SAMPLING, "PAGES", option_ring_pages,
     FIELD(ring_pages), .help = "the size of each ring of samples"},
    {"no-profile", 0, OPTION_DEFAULT | OPTION_LIVE, NULL, option_flag, FIELD(no_profile),
     .help = "take no samples"},
    {"debuginfod", 0, OPTION_LIVE, NULL, option_flag, FIELD(debuginfod),
     .help = "fetch missing symbols from $DEBUGINFOD_URLS"},

    {"threads", 'H', OPTION_DEFAULT, NULL, option_group_by, FIELD(view.group_by),
     .help = "a row for each thread", .implied = "thread", .heading = "View"},
    {"group-by", 0, OPTION_DEFAULT, "KIND", option_group_by, FIELD(view.group_by),
     .help = "a row per process, thread, name, user or cgroup"},
    {"sort", 's', OPTION_DEFAULT, "COLUMN", option_text, FIELD(view.sort),
     .help = "order the rows by this column"},
    {"filter", 0, OPTION_DEFAULT, "TEXT", option_text, FIELD(view.filter),
     .help = "only tasks with this in their name"},
    {"top", 0, OPTION_DEFAULT, "N", option_rows, FIELD(view.top), .help = "at most N task rows"},
    {"per", 0, OPTION_DEFAULT, "BASIS", option_per, FIELD(view.per_cpu_second),
     .help = "rates per wall or cpu second, on screen and in text"},
    {"history", 0, OPTION_DEFAULT, "SIZE", option_history, FIELD(history_bytes),
     .help = "memory for rewinding (default 8M)"},
    {"ascii", 0, OPTION_DEFAULT, NULL, option_flag, FIELD(ascii), .help = "draw with ASCII only"},
    {"no-color", 0, OPTION_DEFAULT, NULL, option_flag, FIELD(no_color), .help = "no colour"},

    {"batch", 'b', 0, NULL, option_flag, FIELD(batch),
     .help = "text, not a screen; automatic without a terminal", .heading = "Output"},
    {"json", 'j', 0, NULL, option_json, WHOLE, .help = "JSON Lines"},
    {"csv", 'x', 0, "SEP", option_csv, WHOLE, .help = "CSV with this separator"},
    {"output", 'o', 0, "FILE", option_text, FIELD(output_path),
     .help = "write there, not to stdout"},
    {"summary", 0, 0, NULL, option_flag, FIELD(summary_only),
     .help = "write only the final summary"},
    {"expect", 0, 0, "CONDITION", option_texts, FIELD(expectations),
     .help = "exit 3 unless it holds: 'page-faults/s < 1500'"},
    {"record", 0, 0, "FILE", option_text, FIELD(record_path),
     .help = "record every interval; - is stdout"},
    {"force", 0, 0, NULL, option_flag, FIELD(force),
     .help = "let --record replace an existing file"},
    {"replay", 0, 0, "FILE", option_text, FIELD(replay_path),
     .help = "show a recording; - is stdin"},
    {"folded", 0, 0, "FILE", option_text, FIELD(folded_path),
     .help = "write folded stacks at exit; - is stdout"},
    {"prometheus", 0, 0, "FILE", option_text, FIELD(prometheus_path),
     .help = "rewrite a metrics file at each interval"},

    {"config", 0, 0, "FILE", option_text, FIELD(config_path),
     .help = "read this, not ~/.config/ratetop/config.ini", .heading = "Other"},
    {"list", 0, 0, NULL, option_mode, WHOLE,
     .help = "describe the events that match a PATTERN; takes -j", .implied = "list"},
    {"list-names", 0, 0, NULL, option_mode, WHOLE,
     .help = "only their names, without trying to open them", .implied = "names"},
    {"doctor", 0, 0, NULL, option_mode, WHOLE,
     .help = "check what can be measured here, and how well", .implied = "doctor"},
    {"help", 'h', 0, NULL, option_mode, WHOLE, .help = "show this help", .implied = "help"},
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
    if (strcmp(spec->name, "replay") == 0 && (other->traits & OPTION_LIVE))
        return "a replay shows what was recorded";
    if (strcmp(spec->name, "no-profile") == 0 && (other->traits & OPTION_SAMPLING))
        return "one asks for samples and the other for none";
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
    if (spec->letter)
        return error_prefix(error, "-%c/--%s", spec->letter, spec->name);
    return error_prefix(error, "--%s", spec->name);
}

#define HELP_COLUMN 28

static void write_option(struct strbuf *out, const struct option_spec *spec)
{
    size_t line_start = out->length;
    if (spec->letter)
        strbuf_printf(out, "  -%c, --%s", spec->letter, spec->name);
    else
        strbuf_printf(out, "      --%s", spec->name);
    if (spec->argument)
        strbuf_printf(out, " %s", spec->argument);
    int width = (int)(out->length - line_start);
    if (width >= HELP_COLUMN) {
        strbuf_putc(out, '\n');
        width = 0;
    }
    strbuf_printf(out, "%*s%s\n", HELP_COLUMN - width, "", spec->help);
}

void option_write_help(struct strbuf *out)
{
    strbuf_puts(out,
                "Usage: ratetop [OPTION...]                        watch the whole machine\n"
                "       ratetop [OPTION...] -p PID[,PID...]        attach\n"
                "       ratetop [OPTION...] [--] COMMAND [ARG...]  launch\n"
                "       ratetop [OPTION...] --replay FILE\n"
                "       ratetop --list [PATTERN] | --doctor\n\n"
                "A live monitor for Linux performance counters. On screen, ? lists the keys.\n");
    for (const struct option_spec *spec = option_table; spec->name; spec++) {
        if (spec->heading)
            strbuf_printf(out, "\n%s:\n", spec->heading);
        write_option(out, spec);
    }
    strbuf_puts(out,
                "\nTIME takes ns us ms s m h and fractions (250ms, 1.5s). Numbers take k M G.\n"
                "Exit status: 0; 1 for a failure; 2 for a usage error; 3 for --expect; or that\n"
                "of a COMMAND that failed by itself. See ratetop(1) for more.\n");
}
