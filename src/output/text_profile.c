#include "output/text_profile.h"

#include <inttypes.h>

#include "base/units.h"
#include "output/sheet.h"
#include "profile/name.h"
#include "profile/report.h"

enum {
    FUNCTION_WIDTH = 100
};

void text_profile_describe(struct strbuf *out, const struct profile_totals *totals, bool ascii)
{
    const struct profile_setup *setup = totals->setup;
    bool frequency = setup->mode == SAMPLE_FREQUENCY;
    text_append_safe(out, setup->event, ascii);
    strbuf_printf(out, "%s, %s %" PRIu64 "%s", setup->user_only ? " (user mode only)" : "",
                  frequency ? "frequency" : "period", setup->value, frequency ? " Hz" : "");
    if (setup->asked && setup->asked != setup->value)
        strbuf_printf(out, " (the kernel's limit; %" PRIu64 " asked)", setup->asked);
    strbuf_printf(out, ", got %s/s: %s samples in %s, lost %" PRIu64 ", throttled %" PRIu64,
                  units_compact(profile_samples_per_second(totals)).text,
                  units_grouped_count(totals->samples).text,
                  units_duration(totals->elapsed_ns, ascii).text, totals->lost, totals->throttled);
}

static void write_heading(struct strbuf *out, const struct profile_totals *totals, bool ascii)
{
    strbuf_puts(out, "\n  profile: ");
    text_profile_describe(out, totals, ascii);
    strbuf_putc(out, '\n');
    if (profile_is_empty(totals))
        strbuf_printf(out, "  no samples: %s\n", profile_why_empty(totals));
    else if (totals->samples < PROFILE_ROUGH_SAMPLES)
        strbuf_puts(out, "  few samples, so the shares are rough\n");
}

static void add_share(struct sheet *sheet, const struct profile_totals *totals, uint64_t weight)
{
    struct strbuf share = {0};
    strbuf_printf(&share, "%.1f%%", 100 * profile_share(totals, weight));
    sheet_add(sheet, strbuf_text(&share));
    strbuf_free(&share);
}

static void add_function(struct sheet *sheet, const struct profile_totals *totals,
                         const struct profile_entry *entry)
{
    const struct profile_function *function = &entry->function;
    add_share(sheet, totals, entry->weight);
    if (totals->setup->call_graph)
        add_share(sheet, totals, entry->inclusive_weight);
    double rate = profile_rate(totals, entry->weight);
    bool large_percentage = totals->setup->unit != WEIGHT_EVENTS && rate >= 999.5;
    sheet_add(sheet, (large_percentage ? units_grouped(rate, 0) : units_compact(rate)).text);
    sheet_add(sheet, function->object->name);
    struct strbuf name = {0};
    if (function->symbol)
        profile_name_shorten(&name, function->label, FUNCTION_WIDTH, sheet->ascii ? "..." : "…");
    else
        strbuf_printf(&name, "[unknown]%s%s", function->object->hint ? " " : "",
                      function->object->hint ? function->object->hint : "");
    sheet_add(sheet, strbuf_text(&name));
    strbuf_free(&name);
}

static void add_titled_column(struct sheet *sheet, enum text_align align, const char *title)
{
    sheet_add_column(sheet, align, 0);
    sheet_add(sheet, title);
}

static void write_functions(struct strbuf *out, const struct profile_report *report, size_t limit,
                            bool ascii)
{
    static const char *const rate_titles[] = {
        [WEIGHT_EVENTS] = "EVENTS/s",
        [WEIGHT_CPU_NS] = "CPU%",
        [WEIGHT_WAIT_NS] = "WAIT%",
    };
    const struct profile_totals *totals = &report->totals;
    struct sheet sheet = {.ascii = ascii};
    add_titled_column(&sheet, TEXT_RIGHT, "SHARE");
    if (totals->setup->call_graph)
        add_titled_column(&sheet, TEXT_RIGHT, "INCLUSIVE");
    add_titled_column(&sheet, TEXT_RIGHT, rate_titles[totals->setup->unit]);
    add_titled_column(&sheet, TEXT_LEFT, "OBJECT");
    add_titled_column(&sheet, TEXT_LEFT, "FUNCTION");
    size_t shown = 0, rest_count = 0;
    uint64_t rest_weight = 0;
    VEC_FOREACH (entry, &report->entries) {
        if (shown++ < limit) {
            add_function(&sheet, totals, entry);
        } else if (entry->samples || entry->weight) {
            rest_count++;
            rest_weight = u64_sum(rest_weight, entry->weight);
        }
    }
    sheet_finish(&sheet, out);
    if (rest_count)
        strbuf_printf(out, "  %4.1f%%  in %zu more\n", 100 * profile_share(totals, rest_weight),
                      rest_count);
}

void text_profile_write(struct strbuf *out, struct frame *frame, size_t function_limit, bool ascii)
{
    if (!frame->profile)
        return;
    struct profile_report report;
    profile_report_build(&report, &(struct profile_query){.frames = &frame, .frame_count = 1},
                         PROFILE_BY_FUNCTION);
    write_heading(out, &report.totals, ascii);
    if (report.entries.count)
        write_functions(out, &report, function_limit, ascii);
    profile_report_free(&report);
}
