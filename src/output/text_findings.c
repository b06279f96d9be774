#include "output/text_findings.h"

#include <stdio.h>

#include "base/text.h"
#include "base/units.h"
#include "diagnose/wording.h"

#define ANSWER_WIDTH 96
#define INDENT 3

void text_findings_write(const struct writer_context *context, bool all)
{
    const struct findings *findings = context->findings;
    size_t said = 0;
    for (size_t i = 0; findings && i < findings->list.count; i++) {
        if (!all && !cause_is_fault(findings->list.items[i].cause))
            continue;
        size_t width = context->config->line_width;
        strbuf_puts(context->text, said++ ? "  " : "\n  ");
        text_append_wrapped(context->text, findings->list.items[i].text, 2,
                            width ? u64_max(u64_excess(width, 2), 20) : SIZE_MAX,
                            context->config->ascii);
        strbuf_putc(context->text, '\n');
    }
}

/* Clears `line`. */
static void write_wrapped(const struct writer_context *context, const char *label,
                          struct strbuf *line)
{
    size_t width = context->config->line_width ? context->config->line_width - 1 : ANSWER_WIDTH;
    size_t indent = strlen(label);
    strbuf_puts(context->text, label);
    text_append_wrapped(context->text, strbuf_text(line), indent,
                        u64_max(u64_excess(u64_min(width, ANSWER_WIDTH), indent), 20),
                        context->config->ascii);
    strbuf_putc(context->text, '\n');
    strbuf_clear(line);
}

static void append_time(struct strbuf *line, uint64_t wall_ns)
{
    struct units_text time = units_timestamp(wall_ns);
    strbuf_printf(line, "%.10s %.8s UTC", time.text, time.text + strlen("2026-12-25T"));
}

static void write_finding(const struct writer_context *context, const struct finding *finding,
                          size_t number)
{
    bool ascii = context->config->ascii;
    struct strbuf line = {0};
    char label[INDENT + 20];
    snprintf(label, sizeof label, "%zu. ", number);
    strbuf_printf(&line, "%s: %s", cause_word(finding->cause), finding->text);
    strbuf_putc(context->text, '\n');
    write_wrapped(context, label, &line);

    append_time(&line, finding->since_ns);
    if (finding->over) {
        strbuf_puts(&line, ", and over by ");
        append_time(&line, finding->until_ns);
    }
    write_wrapped(context, "   Since:    ", &line);
    for (size_t i = 0; finding->hop_count > 1 && i < finding->hop_count; i++) {
        hop_describe(&finding->chain[i], &line);
        write_wrapped(context, i ? "             " : "   Chain:    ", &line);
    }
    finding_describe_evidence(finding, ascii, &line);
    if (line.length)
        write_wrapped(context, "   Evidence: ", &line);
    strbuf_puts(&line, finding->advice);
    write_wrapped(context, "   Next:     ", &line);
    strbuf_free(&line);
}

/* No finding needs a counter, so the notes on those are left out. */
static bool is_about_event(const struct frame *summary, const char *note)
{
    for (size_t i = 0; i < summary->event_count; i++)
        if (summary->events[i].why && strstr(note, summary->events[i].why))
            return true;
    return false;
}

void text_findings_write_answer(const struct writer_context *context, const struct frame *summary)
{
    const struct run_info *run = context->run;
    const struct findings *findings = context->findings;
    struct strbuf line = {0};
    strbuf_printf(&line, "ratetop %s watched %s on %s for %s", run->version ? run->version : "",
                  run->target ? run->target : "", run->host ? run->host : "",
                  units_duration(summary->elapsed_ns, context->config->ascii).text);
    if (summary->interval_count) {
        strbuf_puts(&line, ", until ");
        append_time(&line, summary->clocks[FRAME_CLOCK_WALL].value_ns);
    }
    strbuf_putc(&line, '.');
    write_wrapped(context, "", &line);
    if (!findings)
        strbuf_puts(context->text, "\nNothing was measured.\n");
    else if (!findings->list.count)
        strbuf_puts(context->text, "\nNo findings: nothing was seen to be held up or failing.\n");
    for (size_t i = 0; findings && i < findings->list.count; i++)
        write_finding(context, &findings->list.items[i], i + 1);
    if (findings && findings->unknown) {
        strbuf_putc(context->text, '\n');
        strbuf_puts(&line, findings->unknown);
        write_wrapped(context, "Not known: ", &line);
    }
    VEC_FOREACH (note, &summary->notes) {
        if (is_about_event(summary, *note))
            continue;
        strbuf_puts(&line, *note);
        write_wrapped(context, "Note: ", &line);
    }
    strbuf_free(&line);
}
