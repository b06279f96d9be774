#include "diagnose/functions.h"

#include "base/strbuf.h"
#include "profile/report.h"

#define FUNCTIONS_NAMED 3
#define LEAST_SHARE 0.05
#define HOTTEST_SHARE 0.2
#define LEAST_SAMPLES 20

static bool tells_running(const struct profile_totals *totals)
{
    return totals->setup && totals->setup->unit != WEIGHT_WAIT_NS &&
           totals->samples >= LEAST_SAMPLES;
}

const char *functions_find_hottest(struct frame *const *frames, size_t frame_count,
                                   uint64_t process_id, struct arena *arena)
{
    struct profile_query query = {
        .frames = frames,
        .frame_count = frame_count,
        .filter = {.by_task = true, .process_ids = &process_id, .process_id_count = 1},
    };
    struct profile_report report;
    profile_report_build(&report, &query, PROFILE_BY_FUNCTION);
    const struct profile_entry *first = report.entries.count ? report.entries.items : NULL;
    bool stands_out = first && tells_running(&report.totals) &&
                      profile_share(&report.totals, first->weight) >= HOTTEST_SHARE;
    const char *symbol = stands_out ? arena_strdup(arena, first->function.symbol) : NULL;
    profile_report_free(&report);
    return symbol;
}

void functions_set_running(struct examination *exam, struct finding *finding,
                           const uint64_t *process_ids, size_t count)
{
    struct profile_query query = {
        .frames = exam->frames,
        .frame_count = exam->frame_count,
        .filter = {.by_task = true, .process_ids = process_ids, .process_id_count = count},
    };
    struct profile_report report;
    profile_report_build(&report, &query, PROFILE_BY_FUNCTION);
    const struct profile_totals *totals = &report.totals;
    bool usable = tells_running(totals);
    struct strbuf list = {0};
    for (size_t i = 0; usable && i < report.entries.count && i < FUNCTIONS_NAMED; i++) {
        const struct profile_entry *entry = &report.entries.items[i];
        double share = profile_share(totals, entry->weight);
        if (share < LEAST_SHARE || entry->function.state == FUNCTION_PENDING)
            break;
        const char *symbol = entry->function.symbol;
        if (i == 0)
            finding_set_text(finding, EVIDENCE_FUNCTION, arena_strdup(&exam->scratch, symbol));
        strbuf_printf(&list, "%s%s%s %.0f%%", i ? ", " : "", symbol ? "" : "unnamed code in ",
                      symbol ? symbol : entry->function.object->name, 100 * share);
    }
    finding_set_text(finding, EVIDENCE_FUNCTIONS, arena_strdup(&exam->scratch, list.bytes));
    strbuf_free(&list);
    profile_report_free(&report);
}
