/* The Prometheus text format, for node_exporter's textfile collector. */
#include <math.h>

#include "diagnose/finding.h"
#include "output/exposition.h"
#include "output/writer.h"

struct prometheus {
    struct exposition set;
    uint64_t spawns;
    bool spawns_known;
    uint64_t own_cpu_ns;
};

/* NULL for the total and for tasks. */
static const struct row_kind *kind_of(enum scope scope)
{
    return scope == SCOPE_TOTAL || scope == SCOPE_TASK ? NULL
                                                       : &row_kind_table[scope - SCOPE_FIRST_KIND];
}

static bool is_used(enum scope scope)
{
    return !kind_of(scope) || row_kind_exists(scope - SCOPE_FIRST_KIND);
}

static void write_name(struct strbuf *out, enum scope scope, const struct family *family)
{
    if (scope == SCOPE_TOTAL)
        strbuf_printf(out, "ratetop_%s", family->name);
    else
        strbuf_printf(out, "ratetop_%s_%s", kind_of(scope) ? kind_of(scope)->word : "task",
                      family->name);
}

static void write_family(struct strbuf *out, enum scope scope, const struct family *family)
{
    strbuf_puts(out, "# HELP ");
    write_name(out, scope, family);
    strbuf_printf(out, " %s", family->help);
    if (scope != SCOPE_TOTAL)
        strbuf_printf(out, ", by %s", kind_of(scope) ? kind_of(scope)->noun : "group of tasks");
    strbuf_puts(out, ".\n# TYPE ");
    write_name(out, scope, family);
    strbuf_printf(out, " %s\n", family->gauge ? "gauge" : "counter");
}

static void write_sample(struct strbuf *out, enum scope scope, const struct family *family,
                         const char *labels, const char *more_labels, double number)
{
    write_name(out, scope, family);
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

static void write_amounts(struct strbuf *out, const struct exposition *set, enum scope scope,
                          size_t family)
{
    bool introduced = false;
    VEC_FOREACH (subject, &set->subjects) {
        if (subject->scope != scope ||
            (subject->is_group && set->measured_ns - subject->active_ns >= EXPOSITION_QUIET_NS))
            continue;
        for (size_t i = 0; i < subject->amounts.count; i++) {
            const struct quantity *quantity = &set->quantities.items[i];
            if (quantity->family != family || isnan(subject->amounts.items[i]))
                continue;
            if (!introduced)
                write_family(out, scope, &set->families.items[family]);
            introduced = true;
            write_sample(out, scope, &set->families.items[family], subject->labels,
                         quantity->labels, subject->amounts.items[i]);
        }
    }
}

static void write_qualities(struct strbuf *out, const struct exposition *set)
{
    static const struct family family = {.name = "quality",
                                         .help =
                                             "How far each event's last interval can be trusted",
                                         .gauge = true};
    write_family(out, SCOPE_TOTAL, &family);
    struct strbuf word = {0};
    VEC_FOREACH (quantity, &set->quantities) {
        if (!quantity->has_quality)
            continue;
        strbuf_clear(&word);
        exposition_append_label(&word, "quality", quality_word(quantity->quality));
        write_sample(out, SCOPE_TOTAL, &family,
                     *quantity->labels ? quantity->labels : "event=\"cpu_ns\"", word.bytes, 1);
    }
    strbuf_free(&word);
}

/* Only what is not exact has a series, since there are many fields. */
static void write_field_qualities(struct strbuf *out, const struct exposition *set)
{
    static const struct family family = {.name = "field_quality",
                                         .help =
                                             "The other metrics whose last interval is not exact",
                                         .gauge = true};
    write_family(out, SCOPE_TOTAL, &family);
    struct strbuf labels = {0}, name = {0};
    VEC_FOREACH (quantity, &set->quantities) {
        if (quantity->has_quality || quantity->quality == QUALITY_EXACT ||
            !quality_has_value(quantity->quality))
            continue;
        strbuf_clear(&labels);
        const struct family *measured = &set->families.items[quantity->family];
        strbuf_clear(&name);
        if (measured->only_of)
            strbuf_printf(&name, "%s_", measured->only_of);
        strbuf_puts(&name, measured->name);
        exposition_append_label(&labels, "metric", strbuf_text(&name));
        exposition_append_label(&labels, "quality", quality_word(quantity->quality));
        write_sample(out, SCOPE_TOTAL, &family, labels.bytes, quantity->labels, 1);
    }
    strbuf_free(&labels);
    strbuf_free(&name);
}

static void write_findings(const struct writer_context *context)
{
    static const struct family family = {
        .name = "findings", .help = "Troubles that are going on", .gauge = true};
    const struct findings *findings = context->findings;
    if (!findings)
        return;
    write_family(context->text, SCOPE_TOTAL, &family);
    struct strbuf label = {0};
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
        double count = 0;
        VEC_FOREACH (finding, &findings->list)
            count += finding->cause == cause;
        strbuf_clear(&label);
        exposition_append_label(&label, "cause", cause_word(cause));
        if (cause_is_fault(cause))
            write_sample(context->text, SCOPE_TOTAL, &family, label.bytes, "", count);
    }
    strbuf_free(&label);
}

static void write_info(const struct writer_context *context)
{
    const struct run_info *run = context->run;
    struct strbuf labels = {0};
    exposition_append_label(&labels, "version", run->version ? run->version : "");
    exposition_append_label(&labels, "source", run->source ? run->source : "");
    write_single(context->text,
                 (struct family){.name = "info", .help = "What wrote this file", .gauge = true},
                 strbuf_text(&labels), 1);
    strbuf_free(&labels);
}

static void observe(const struct writer_context *context, const struct frame *frame)
{
    struct prometheus *state = context->state;
    exposition_add(&state->set, frame, &context->config->view);
    state->own_cpu_ns = u64_sum(state->own_cpu_ns, frame->own_cpu_ns);
    state->spawns = u64_sum(state->spawns, frame->spawns.value);
    state->spawns_known |= quality_has_value(frame->spawns.quality);
}

static void write_file(const struct writer_context *context, struct frame *frame)
{
    const struct prometheus *state = context->state;
    struct strbuf *out = context->text;
    write_info(context);
    write_single(out,
                 (struct family){.name = "update_timestamp_seconds",
                                 .help = "When the last interval ended",
                                 .gauge = true},
                 "", (double)frame->clocks[FRAME_CLOCK_WALL].value_ns / 1e9);
    write_single(
        out, (struct family){.name = "measured_seconds_total", .help = "Time with the counters on"},
        "", (double)state->set.measured_ns / 1e9);
    write_single(
        out, (struct family){.name = "own_cpu_seconds_total", .help = "CPU time used by ratetop"},
        "", (double)state->own_cpu_ns / 1e9);
    if (state->spawns_known)
        write_single(out, (struct family){.name = "spawns_total", .help = "Processes started"}, "",
                     (double)state->spawns);
    write_findings(context);
    write_qualities(out, &state->set);
    write_field_qualities(out, &state->set);
    for (enum scope scope = 0; scope < SCOPE_COUNT; scope++)

        for (size_t family = 0; is_used(scope) && family < state->set.families.count; family++)
            write_amounts(out, &state->set, scope, family);
}

static void free_state(void *state)
{
    exposition_free(&((struct prometheus *)state)->set);
}

static field_set written_fields(void)
{
    return fields_without(FIELDS_DEFAULT, FIELDS(FIELD_COMMAND, FIELD_STATE, FIELD_LAST_CPU));
}

const struct writer prometheus_writer = {
    .state_size = sizeof(struct prometheus),
    .fields = written_fields,
    .replaces_file = true,
    .begin = write_info,
    .observe = observe,
    .interval = write_file,
    .free_state = free_state,
};
