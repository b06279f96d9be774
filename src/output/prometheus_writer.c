/* The Prometheus text format, for node_exporter's textfile collector. */
#include <math.h>

#include "output/books.h"
#include "output/writer.h"

struct prometheus {
    struct books books;
    uint64_t spawns;
    bool spawns_known;
    uint64_t own_cpu_ns;
};

struct family {
    const char *name;
    const char *type;
    const char *help;
};

static const struct family measures[MEASURE_COUNT] = {
    [MEASURE_CPU_TIME] = {"busy_seconds_total", "counter", "Time on a CPU, user and kernel"},
    [MEASURE_EVENTS] = {"events_total", "counter", "Events counted"},
    [MEASURE_SECONDS] = {"event_seconds_total", "counter", "Time counted by an event"},
    [MEASURE_JOULES] = {"event_joules_total", "counter", "Energy counted by an event"},
    [MEASURE_BYTES] = {"event_bytes_total", "counter", "Data counted by an event"},
    [MEASURE_LEVEL] = {"event_level", "gauge", "The last reading of a level event"},
};

static const struct {
    const char *prefix;
    const char *help;
} scopes[SCOPE_COUNT] = {
    [SCOPE_TOTAL] = {"", "."},
    [SCOPE_CPU] = {"cpu_", ", by CPU."},
    [SCOPE_TASK] = {"task_", ", by group of tasks."},
};

static void write_family(struct strbuf *out, enum scope scope, const struct family *family)
{
    const char *prefix = scopes[scope].prefix;
    strbuf_printf(out, "# HELP ratetop_%s%s %s%s\n# TYPE ratetop_%s%s %s\n", prefix, family->name,
                  family->help, scopes[scope].help, prefix, family->name, family->type);
}

static void write_sample(struct strbuf *out, enum scope scope, const struct family *family,
                         const char *labels, const char *more_labels, double number)
{
    strbuf_printf(out, "ratetop_%s%s", scopes[scope].prefix, family->name);
    if (*labels || *more_labels)
        strbuf_printf(out, "{%s%s%s}", labels, *labels && *more_labels ? "," : "", more_labels);
    strbuf_printf(out, " %.15g\n", number);
}

static void write_single(struct strbuf *out, struct family family, const char *labels,
                         double number)
{
    write_family(out, SCOPE_TOTAL, &family);
    write_sample(out, SCOPE_TOTAL, &family, labels, "", number);
}

static void write_amounts(struct strbuf *out, const struct books *books, enum scope scope,
                          enum measure measure)
{
    bool introduced = false;
    VEC_FOREACH (account, &books->accounts) {
        if (account->scope != scope ||
            (account->is_group && books->measured_ns - account->active_ns >= BOOKS_QUIET_NS))
            continue;
        for (size_t i = 0; i < account->amounts.count; i++) {
            const struct quantity *quantity = &books->quantities.items[i];
            if (quantity->measure != measure || isnan(account->amounts.items[i]) ||
                (measure == MEASURE_LEVEL && !quality_has_value(quantity->quality)))
                continue;
            if (!introduced)
                write_family(out, scope, &measures[measure]);
            introduced = true;
            write_sample(out, scope, &measures[measure], account->labels, quantity->labels,
                         account->amounts.items[i]);
        }
    }
}

static void write_qualities(struct strbuf *out, const struct books *books)
{
    static const struct family family = {"quality", "gauge",
                                         "How far each event's last interval can be trusted"};
    write_family(out, SCOPE_TOTAL, &family);
    struct strbuf word = {0};
    VEC_FOREACH (quantity, &books->quantities) {
        strbuf_clear(&word);
        books_append_label(&word, "quality", quality_word(quantity->quality));
        write_sample(out, SCOPE_TOTAL, &family,
                     *quantity->labels ? quantity->labels : "event=\"cpu_ns\"", word.bytes, 1);
    }
    strbuf_free(&word);
}

static void write_info(const struct writer_context *context)
{
    const struct run_info *run = context->run;
    struct strbuf labels = {0};
    books_append_label(&labels, "version", run->version ? run->version : "");
    books_append_label(&labels, "source", run->source ? run->source : "");
    write_single(context->text, (struct family){"info", "gauge", "What wrote this file"},
                 strbuf_text(&labels), 1);
    strbuf_free(&labels);
}

static void observe(const struct writer_context *context, const struct frame *frame)
{
    struct prometheus *state = context->state;
    books_add(&state->books, frame, &context->config->view);
    state->own_cpu_ns = u64_sum(state->own_cpu_ns, frame->own_cpu_ns);
    state->spawns = u64_sum(state->spawns, frame->spawns.value);
    state->spawns_known |= quality_has_value(frame->spawns.quality);
}

static void write_file(const struct writer_context *context, struct frame *frame)
{
    const struct prometheus *state = context->state;
    struct strbuf *out = context->text;
    write_info(context);
    write_single(
        out, (struct family){"update_timestamp_seconds", "gauge", "When the last interval ended"},
        "", (double)frame->clocks[FRAME_CLOCK_WALL].value_ns / 1e9);
    write_single(out,
                 (struct family){"measured_seconds_total", "counter", "Time with the counters on"},
                 "", (double)state->books.measured_ns / 1e9);
    write_single(out,
                 (struct family){"own_cpu_seconds_total", "counter", "CPU time used by ratetop"},
                 "", (double)state->own_cpu_ns / 1e9);
    if (state->spawns_known)
        write_single(out, (struct family){"spawns_total", "counter", "Processes started"}, "",
                     (double)state->spawns);
    write_qualities(out, &state->books);
    for (enum scope scope = 0; scope < SCOPE_COUNT; scope++)
        for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
            write_amounts(out, &state->books, scope, measure);
}

static void free_state(void *state)
{
    books_free(&((struct prometheus *)state)->books);
}

const struct writer prometheus_writer = {
    .state_size = sizeof(struct prometheus),
    .replaces_file = true,
    .begin = write_info,
    .observe = observe,
    .interval = write_file,
    .free_state = free_state,
};
