#include "app/findings_log.h"

#include "base/mem.h"
#include "store/folder_places.h"

/* The findings of so many frames are kept. Older ones are worked out again when asked for. */
#define KEPT_COUNT 128
/* Enough for a window, and for the growth of memory to show. */
#define LOOK_BACK_NS (2 * EXAMINER_WINDOW_NS)
#define LOOK_BACK_FRAMES 200

struct findings_log {
    struct history *history;
    bool whole_machine;
    struct examiner *examiner;
    struct findings *kept[KEPT_COUNT]; /* by position */
    struct findings *old;
    uint64_t old_position;
    const struct folder_index *folder;
};

struct findings_log *findings_log_create(struct history *history, bool whole_machine)
{
    struct findings_log *log = mem_zeroed(1, sizeof *log);
    *log =
        (struct findings_log){history, whole_machine, .examiner = examiner_create(whole_machine)};
    return log;
}

static void release_all(struct findings_log *log)
{
    examiner_destroy(log->examiner);
    findings_release(log->old);
    for (size_t i = 0; i < KEPT_COUNT; i++)
        findings_release(log->kept[i]);
}

void findings_log_destroy(struct findings_log *log)
{
    if (log)
        release_all(log);
    free(log);
}

void findings_log_clear(struct findings_log *log)
{
    release_all(log);
    *log = (struct findings_log){log->history, log->whole_machine,
                                 .examiner = examiner_create(log->whole_machine)};
}

void findings_log_use_folder(struct findings_log *log, const struct folder_index *folder)
{
    log->folder = folder;
}

/* An index knows causes and no victims, so only a trouble that was there at once can be older. */
static void backdate_by_index(const struct findings_log *log, struct findings *findings,
                              const struct frame_digest *oldest, uint64_t seq)
{
    if (!log->folder)
        return;
    VEC_FOREACH (finding, &findings->list) {
        if (finding->since_ns > oldest->wall_ns ||
            finding->since_ns < u64_excess(oldest->wall_ns, oldest->elapsed_ns))
            continue;
        uint64_t since_ns = folder_place_since_ns(
            log->folder, folder_place_of_seq(log->folder, seq), CAUSE_BIT(finding->cause));
        if (since_ns)
            finding->since_ns = u64_min(finding->since_ns, since_ns);
    }
}

void findings_log_add(struct findings_log *log, struct frame *frame)
{
    struct findings **place = &log->kept[history_end(log->history) % KEPT_COUNT];
    findings_release(*place);
    *place = findings_retain(examiner_add(log->examiner, frame));
    const struct frame_digest *oldest = history_digest(log->history, history_first(log->history));
    if (oldest)
        backdate_by_index(log, *place, oldest, frame->seq);
}

/* A trouble may be older than the frames that were read again. The digests know since when. */
static void backdate(const struct history *history, struct finding *finding, uint64_t position)
{
    for (; position >= history_first(history) && position < history_end(history); position--) {
        const struct frame_digest *digest = history_digest(history, position);
        if (!(digest->faults & CAUSE_BIT(finding->cause)))
            return;
        finding->since_ns =
            u64_min(finding->since_ns, u64_excess(digest->wall_ns, digest->elapsed_ns));
    }
}

static struct findings *examine_again(const struct findings_log *log, uint64_t position)
{
    uint64_t first = position, span_ns = 0;
    while (first > history_first(log->history) && span_ns < LOOK_BACK_NS &&
           position - first < LOOK_BACK_FRAMES)
        span_ns += history_digest(log->history, --first)->elapsed_ns;
    struct examiner *examiner = examiner_create(log->whole_machine);
    struct findings *findings = NULL;
    for (; first <= position; first++) {
        struct frame *frame = history_frame(log->history, first);
        findings = frame ? examiner_add(examiner, frame) : NULL;
        frame_release(frame);
    }
    if (findings) {
        findings_retain(findings);
        VEC_FOREACH (finding, &findings->list)
            backdate(log->history, finding, position);
        backdate_by_index(log, findings, history_digest(log->history, history_first(log->history)),
                          history_digest(log->history, position)->seq);
    }
    examiner_destroy(examiner);
    return findings;
}

struct findings *findings_log_at(struct findings_log *log, uint64_t position)
{
    if (position < history_first(log->history) || position >= history_end(log->history))
        return NULL;
    if (history_end(log->history) - position <= KEPT_COUNT)
        return log->kept[position % KEPT_COUNT];
    if (!log->old || log->old_position != position) {
        findings_release(log->old);
        log->old = examine_again(log, position);
        log->old_position = position;
    }
    return log->old;
}

struct findings *findings_log_summarize(struct findings_log *log, struct frame *sum)
{
    return examiner_summarize(log->examiner, sum);
}
