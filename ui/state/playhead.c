#include "ui/state/playhead.h"

#include <string.h>

#include "store/history.h"

static void release_window(struct playhead *playhead)
{
    for (size_t i = 0; i < playhead->window_count; i++)
        frame_release(playhead->window[i]);
    playhead->window_count = 0;
}

/* From the old window where it has the frame, which saves unpacking it. */
static struct frame *fetch(const struct playhead *playhead, struct history *history,
                           uint64_t position)
{
    const struct frame_digest *digest = history_digest(history, position);
    if (!digest)
        return NULL;
    uint64_t age = playhead->window_end - position;
    if (position < playhead->window_end && age <= playhead->window_count) {
        struct frame *frame = playhead->window[playhead->window_count - age];
        if (frame->seq == digest->seq)
            return frame_retain(frame);
    }
    return history_frame(history, position);
}

static void move_window(struct playhead *playhead, struct history *history)
{
    struct frame *newest_first[PLAYHEAD_WINDOW_FRAMES];
    size_t count = 0;
    uint64_t covered_ns = 0;
    while (count < PLAYHEAD_WINDOW_FRAMES && count <= playhead->position) {
        struct frame *frame = fetch(playhead, history, playhead->position - count);
        if (!frame)
            break;
        if (count > 0 &&
            u64_excess(newest_first[count - 1]->start_ns,
                       u64_sum(frame->start_ns, frame->elapsed_ns)) > PLAYHEAD_WINDOW_NS) {
            frame_release(frame); /* what came before a gap is not of the last seconds */
            break;
        }
        newest_first[count++] = frame;
        covered_ns = u64_sum(covered_ns, frame->elapsed_ns);
        if (u64_sum(covered_ns, frame->elapsed_ns / 2) >= PLAYHEAD_WINDOW_NS)
            break;
    }
    release_window(playhead);
    for (size_t i = 0; i < count; i++)
        playhead->window[i] = newest_first[count - 1 - i];
    playhead->window_count = count;
    playhead->window_end = playhead->position + 1;
}

static bool sync_window(struct playhead *playhead, struct history *history)
{
    if (!playhead->held && history_end(history) > 0)
        playhead->position = history_end(history) - 1;
    const struct frame_digest *digest = history_digest(history, playhead->position);
    const struct frame *frame = playhead_frame(playhead);
    /* A held frame stays on screen after the history has dropped it. */
    if (!digest ||
        (frame && frame->seq == digest->seq && playhead->window_end == playhead->position + 1))
        return false;
    move_window(playhead, history);
    return true;
}

static bool sync_totals(struct playhead *playhead, struct session *session, bool wanted)
{
    if (wanted && playhead->held && playhead->totals)
        return false;
    struct frame *totals = wanted ? session_totals(session) : NULL;
    if (totals == playhead->totals)
        return false;
    frame_release(playhead->totals);
    playhead->totals = totals ? frame_retain(totals) : NULL;
    return true;
}

static bool awaits_names(const struct playhead *playhead)
{
    for (size_t i = playhead->window_count; i-- > 0;)
        if (playhead->window[i]->profile && !profile_is_named(playhead->window[i]->profile))
            return true;
    return false;
}

static void sync_findings(struct playhead *playhead, struct findings_log *log)
{
    struct findings *findings = playhead->totals ? findings_log_summarize(log, playhead->totals)
                                                 : findings_log_at(log, playhead->position);
    if (!findings && playhead->held)
        return;
    if (findings && !playhead->totals)
        findings_retain(findings);
    findings_release(playhead->findings);
    playhead->findings = findings;
}

void playhead_sync(struct playhead *playhead, struct session *session, bool wants_totals)
{
    uint64_t frames_serial = session_state(session)->frames_serial;
    bool changed = playhead->awaits_names && frames_serial != playhead->frames_serial;
    playhead->frames_serial = frames_serial;
    changed |= sync_window(playhead, session_history(session));
    changed |= sync_totals(playhead, session, wants_totals);
    if (changed) {
        playhead->serial++;
        sync_findings(playhead, session_findings(session));
        playhead->awaits_names = awaits_names(playhead);
    }
}

void playhead_free(struct playhead *playhead)
{
    release_window(playhead);
    frame_release(playhead->totals);
    findings_release(playhead->findings);
    memset(playhead, 0, sizeof *playhead);
}

struct frame *playhead_frame(const struct playhead *playhead)
{
    return playhead->window_count > 0 ? playhead->window[playhead->window_count - 1] : NULL;
}
