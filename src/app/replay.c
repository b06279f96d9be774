/*
 * A recording as the feed. Without a screen it is read at once; on screen a file plays
 * at its recorded pace, and a pipe as it arrives.
 */
#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "app/feed.h"
#include "app/files.h"
#include "base/mem.h"
#include "cli/argument.h"
#include "model/event_name.h"
#include "table/metric.h"

/* Reading yields to keys and signals after this long. */
#define SLICE_NS (20 * NS_PER_MS)
#define FOLLOW_NS (250 * NS_PER_MS)
#define REFRESH_NS (2 * NS_PER_S)
/* What a screen reads before the wanted moment: enough for its findings, profile and charts. */
#define LEAD_IN_NS (10 * NS_PER_S)
#define TO_THE_END UINT64_MAX

struct replay {
    struct feed feed;
    struct feed_host *host;
    struct recording_reader *reader;
    struct watch pipe_watch;
    struct run_info run; /* borrows from the reader's, and adds the metrics of -M */
    struct frame *newest;
    uint64_t frame_count;
    uint64_t played_count; /* those that were no lead-in */
    uint64_t measured_ns;
    uint64_t wanted_count; /* frames up to this one are due */
    uint64_t next_play_ns;
    uint64_t slice_end_ns;
    uint64_t follow_ns;  /* when to look again for a folder's next frame, or 0 */
    uint64_t refresh_ns; /* when to read a folder's index again for the timeline */
    bool has_sought;
    struct strbuf remark;
    bool starved; /* the pipe has no whole frame */
};

static bool is_paced(const struct replay *replay)
{
    return !replay->host->options->batch && replay->host->state.origin == ORIGIN_RECORDING;
}

static void set_deadline(struct replay *replay)
{
    enum session_phase phase = replay->host->state.phase;
    bool has_due = replay->frame_count < replay->wanted_count && !replay->starved;
    replay->feed.deadline_ns = phase == PHASE_ENDED                          ? POLLER_NEVER
                               : replay->follow_ns                           ? replay->follow_ns
                               : has_due                                     ? 0
                               : phase == PHASE_COUNTING && is_paced(replay) ? replay->next_play_ns
                                                                             : POLLER_NEVER;
    if (replay->host->state.folder && phase != PHASE_ENDED)
        replay->feed.deadline_ns = u64_min(replay->feed.deadline_ns, replay->refresh_ns);
}

static bool has_same_events(const struct session_state *state, const struct frame *frame)
{
    bool same = state->event_count == frame->event_count;
    for (size_t i = 0; same && i < frame->event_count; i++)
        same = event_names_equal(state->events[i].name, frame->events[i].name);
    return same;
}

static void publish(struct replay *replay, struct frame *frame)
{
    struct session_state *state = &replay->host->state;
    state->columns_serial += !has_same_events(state, frame);
    state->metrics = frame->metrics ? frame->metrics : replay->run.metrics.items;
    state->metric_count = frame->metrics ? frame->metric_count : replay->run.metrics.count;
    state->interval_ns = frame->interval_ns;
    state->events = frame->events;
    state->event_count = frame->event_count;
    state->notes = frame->notes.items;
    state->note_count = frame->notes.count;
    state->sampling = frame->profile ? &frame->profile->setup : NULL;
    state->probes = probes_of_frame_fields(frame->fields);
    state->off_cpu = frame->profile && strcmp(frame->profile->setup.event, "off-cpu") == 0;
    state->sampling_error = frame->profile ? NULL : "none was recorded";
    frame_release(replay->newest);
    replay->newest = frame_retain(frame);
}

static void replay_begin(struct feed *feed)
{
    struct replay *replay = (struct replay *)feed;
    replay->host->state.phase = PHASE_COUNTING;
    replay->wanted_count = is_paced(replay) ? 1 : TO_THE_END;
    replay->refresh_ns = poller_now_ns() + REFRESH_NS;
    set_deadline(replay);
}

static void replay_advance(struct feed *feed, uint64_t now_ns)
{
    struct replay *replay = (struct replay *)feed;
    replay->slice_end_ns = now_ns + SLICE_NS;
    if (now_ns >= replay->follow_ns)
        replay->follow_ns = 0;
    if (replay->host->state.folder && now_ns >= replay->refresh_ns) {
        recording_follow(replay->reader);
        replay->refresh_ns = now_ns + REFRESH_NS;
        replay->host->changed = true;
    }
    if (replay->host->state.phase == PHASE_COUNTING && now_ns >= replay->next_play_ns)
        replay->wanted_count = u64_max(replay->wanted_count, replay->frame_count + 1);
    set_deadline(replay);
}

static void replay_end(struct feed *feed)
{
    struct replay *replay = (struct replay *)feed;
    replay->host->state.phase = PHASE_ENDED;
    replay->host->changed = true;
    poller_remove(&replay->host->poller, &replay->pipe_watch);
    set_deadline(replay);
}

static struct frame *read_frame(struct replay *replay)
{
    struct frame *frame;
    struct error error;
    enum recording_status status;
    bool is_file = recording_can_seek(replay->reader);
    do {
        status = recording_next(replay->reader, &frame, &error);
        if (status == RECORDING_DAMAGE || (status == RECORDING_EMPTY && !replay->has_sought)) {
            diagnostics_say(&replay->host->diagnostics, "%s", error.message);
            replay->host->damaged = true;
        }
    } while ((status == RECORDING_DAMAGE || status == RECORDING_EMPTY ||
              (status == RECORDING_WAIT && is_file)) &&
             poller_now_ns() <= replay->slice_end_ns);
    replay->starved = status == RECORDING_WAIT && !is_file;
    if (status == RECORDING_END && is_paced(replay) && recording_follow(replay->reader)) {
        replay->follow_ns = poller_now_ns() + FOLLOW_NS;
    } else if (status == RECORDING_END) {
        replay->host->state.ending = replay->host->damaged
                                         ? "the recording ends here, and was damaged"
                                         : "the recording ends here";
        replay_end(&replay->feed);
    }
    return status == RECORDING_FRAME ? frame : NULL;
}

static void count_frame(struct replay *replay, const struct frame *frame)
{
    const struct options *options = replay->host->options;
    replay->frame_count++;
    replay->host->leads_in = recording_is_leading_in(replay->reader);
    if (replay->host->leads_in) {
        replay->wanted_count = u64_sum(replay->wanted_count, 1);
        replay->host->state.lead_in_end = replay->frame_count;
        return;
    }
    replay->played_count++;
    replay->measured_ns = u64_sum(replay->measured_ns, frame->elapsed_ns);
    uint64_t pace_ns = frame->interval_ns ? frame->interval_ns : frame->elapsed_ns;
    replay->next_play_ns = u64_sum(poller_now_ns(), u64_max(pace_ns, ARGUMENT_LEAST_INTERVAL_NS));
    if (replay->played_count == options->interval_limit ||
        (options->duration_ns && replay->measured_ns >= options->duration_ns)) {
        replay->host->done = true;
        replay_end(&replay->feed);
    }
}

/* A frame's own metrics replace the run's, so those of -M must join them too. */
static void add_asked_metrics(const struct options *options, struct frame *frame)
{
    if (!frame->metrics || !options->metrics.count)
        return;
    struct run_info derived = {0};
    struct strbuf needed = {0};
    for (size_t i = 0; i < frame->metric_count; i++)
        vec_push(&derived.metrics, frame->metrics[i]);
    VEC_FOREACH (definition, &options->metrics)
        metric_add_text(&derived, *definition, &needed, NULL);
    frame_set_metrics(frame, derived.metrics.items, derived.metrics.count);
    strbuf_free(&needed);
    run_info_free(&derived);
}

static struct frame *replay_take(struct feed *feed)
{
    struct replay *replay = (struct replay *)feed;
    /* A lead-in is never on screen by itself, so it does not yield. */
    if (replay->host->leads_in)
        replay->slice_end_ns = poller_now_ns() + SLICE_NS;
    if (feed->deadline_ns != 0 || poller_now_ns() > replay->slice_end_ns)
        return NULL;
    struct frame *frame = read_frame(replay);
    if (frame) {
        add_asked_metrics(replay->host->options, frame);
        publish(replay, frame);
        count_frame(replay, frame);
    }
    set_deadline(replay);
    return frame;
}

static bool seek(struct replay *replay, const char *text, struct error *error)
{
    uint64_t count = TO_THE_END;
    if (strcasecmp(text, "end") != 0 && !argument_positive(text, &count, error))
        return false;
    replay->wanted_count = count;
    replay->slice_end_ns = poller_now_ns() + SLICE_NS;
    return true;
}

static void remark_on_seek(struct replay *replay, const char *text, struct moment moment)
{
    strbuf_clear(&replay->remark);
    if (recording_remark(replay->reader))
        strbuf_puts(&replay->remark, recording_remark(replay->reader));
    else if (moment.again_ns)
        strbuf_printf(&replay->remark, "%s comes twice, and this is the first; the second is %s",
                      text, moment_text(moment.again_ns).text);
    replay->host->state.remark = replay->remark.length ? replay->remark.bytes : NULL;
}

static bool seek_time(struct replay *replay, const char *text, struct error *error)
{
    struct session_state *state = &replay->host->state;
    struct moment moment = {0};
    if (!is_paced(replay))
        return error_usage(error, "only a recorded file or folder can be entered by time");
    if (!options_screen_is_alone(replay->host->options))
        return error_usage(error, "another output takes these frames, and needs them in order");
    bool is_seq = state->folder && text[0] == '#';
    char *end = NULL;
    uint64_t seq = is_seq ? strtoull(text + 1, &end, 10) : 0;
    if (is_seq && (!isdigit((unsigned char)text[1]) || *end))
        return error_usage(error, "'%.60s' is not an interval's number, such as #120", text);
    if (!is_seq && !moment_parse(text, moment_now_ns(), &moment, error))
        return false;
    if (is_seq)
        recording_seek_seq(replay->reader, seq);
    else
        recording_seek(replay->reader, moment);
    recording_lead_in(replay->reader, LEAD_IN_NS);
    remark_on_seek(replay, text, moment);
    replay->has_sought = true;
    state->phase = PHASE_STOPPED;
    state->ending = NULL;
    replay->follow_ns = 0;
    replay->wanted_count = replay->frame_count + 1;
    replay->slice_end_ns = poller_now_ns() + SLICE_NS;
    return true;
}

static bool replay_command(struct feed *feed, const struct command *command, struct error *error)
{
    struct replay *replay = (struct replay *)feed;
    struct session_state *state = &replay->host->state;
    bool ok = true;
    switch (command->kind) {
    case COMMAND_ZERO:
    case COMMAND_IDLE_TASKS:
        break;
    case COMMAND_SEEK:
        ok = !is_paced(replay) || seek(replay, command->argument, error);
        break;
    case COMMAND_SEEK_TIME:
        ok = seek_time(replay, command->argument, error);
        break;
    case COMMAND_ENABLE:
    case COMMAND_DISABLE:
        if (state->phase == PHASE_ENDED)
            return error_usage(error, "the recording has ended");
        if (!is_paced(replay))
            return error_usage(error, "a stream cannot be stopped; the view can be paused");
        state->phase = command->kind == COMMAND_ENABLE ? PHASE_COUNTING : PHASE_STOPPED;
        replay->wanted_count = u64_max(replay->frame_count, 1);
        break;
    default:
        return error_usage(error, "a replay shows what was recorded, so that cannot be changed");
    }
    set_deadline(replay);
    return ok;
}

static void replay_close(struct feed *feed)
{
    struct replay *replay = (struct replay *)feed;
    poller_remove(&replay->host->poller, &replay->pipe_watch);
    frame_release(replay->newest);
    run_info_free(&replay->run);
    strbuf_free(&replay->remark);
    recording_close(replay->reader);
    free(replay);
}

static void on_pipe_ready(void *context, bool hung_up)
{
    (void)hung_up; /* the reader finds the end by itself */
    struct replay *replay = context;
    replay->starved = false;
}

static bool describe_run(struct replay *replay, struct error *error)
{
    const struct options *options = replay->host->options;
    const struct run_info *recorded = recording_run(replay->reader);
    struct run_info *run = &replay->run;
    *run = (struct run_info){
        .version = recorded->version,
        .clock = recorded->clock,
        .source = recorded->source,
        .target = recorded->target,
        .host = recorded->host,
        .whole_machine = recorded->whole_machine,
        .has_pmu = recorded->has_pmu,
        .launched = recorded->launched,
        .fields = recorded->fields,
    };
    VEC_FOREACH (event, &recorded->events)
        vec_push(&run->events, *event);
    VEC_FOREACH (metric, &recorded->metrics)
        vec_push(&run->metrics, *metric);

    struct strbuf needed = {0};
    bool ok = true;
    VEC_FOREACH (definition, &options->metrics) {
        if (ok && !metric_add_text(run, *definition, &needed, error))
            ok = options_blame(options, *definition, error);
    }
    strbuf_free(&needed);
    return ok;
}

struct feed *replay_open(struct feed_host *host, struct history *history, struct error *error)
{
    static const struct feed_calls calls = {
        .begin = replay_begin,
        .advance = replay_advance,
        .take = replay_take,
        .command = replay_command,
        .end = replay_end,
        .close = replay_close,
    };
    struct replay *replay = mem_zeroed(1, sizeof *replay);
    replay->feed = (struct feed){.calls = &calls, .deadline_ns = POLLER_NEVER};
    replay->host = host;
    replay->reader = files_open_recording(host->options, host->options->replay_path,
                                          &host->options->span, error);
    if (!replay->reader || !describe_run(replay, error)) {
        replay_close(&replay->feed);
        return NULL;
    }
    bool is_file = recording_can_seek(replay->reader);
    host->state = (struct session_state){
        .origin = is_file ? ORIGIN_RECORDING : ORIGIN_STREAM,
        .phase = PHASE_STOPPED,
        .run = &replay->run,
        .remark = recording_remark(replay->reader),
        .events = replay->run.events.items,
        .event_count = replay->run.events.count,
        .metrics = replay->run.metrics.items,
        .metric_count = replay->run.metrics.count,
    };
    replay->pipe_watch = (struct watch){
        .fd = recording_fd(replay->reader), .context = replay, .on_ready = on_pipe_ready};
    if (!is_file)
        poller_add(&host->poller, &replay->pipe_watch);
    if (recording_remark(replay->reader))
        diagnostics_say(&host->diagnostics, "%s", recording_remark(replay->reader));
    if (is_file && options_screen_is_alone(host->options)) {
        host->state.folder = recording_index(replay->reader);
        recording_lead_in(replay->reader, LEAD_IN_NS);
    }
    if (history)
        history_use_recording(history, replay->reader);
    return &replay->feed;
}
