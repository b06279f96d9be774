/*
 * The loop. Each turn waits once, lets the handlers of what is ready run, advances the feed,
 * moves its frames on, and tells the screen.
 */
#include <signal.h>
#include <string.h>

#include "app/session.h"
#include "app/session_parts.h"
#include "os/signals.h"

/* However much a command prints, it causes no more repaints than this allows. */
#define OUTPUT_REPAINT_NS (100 * NS_PER_MS)
/* Most commands end sooner than this after a Ctrl-C, and need no word about it. */
#define REMINDER_DELAY_NS (700 * NS_PER_MS)

static void deliver(struct session *session, struct frame *frame)
{
    session_say_notes(session, frame->notes.items, frame->notes.count); /* naming adds some */
    sinks_add(session->sinks, frame);
    session->host.suspected = sinks_suspected(session->sinks);
    if (session->totals && frame->seq > session->zeroed_seq) {
        sum_add(session->totals, frame);
        frame_release(session->totals_snapshot);
        session->totals_snapshot = NULL;
    }
}

static bool command_runs(const struct session *session)
{
    return session->launch.child.released && !session->launch.child.ended;
}

/* A closed pipe ends the run. A failed write does so only once the launched command has ended. */
static bool sinks_end_run(const struct session *session)
{
    const struct child *child = &session->launch.child;
    return sinks_reader_left(session->sinks) ||
           (sinks_failed(session->sinks) && (!child->pid || child->ended));
}

static void deliver_named(struct session *session)
{
    for (struct frame *frame; (frame = naming_take(&session->naming)); frame_release(frame))
        deliver(session, frame);
    session->host.done |= sinks_end_run(session);
}

void session_say_notes(struct session *session, const char *const *notes, size_t count)
{
    for (size_t i = 0; session->says_notes && i < count; i++)
        diagnostics_note(&session->host.diagnostics, notes[i]);
}

static void receive(struct session *session, struct frame *frame)
{
    struct feed_host *host = &session->host;
    if (!host->leads_in)
        naming_add(&session->naming, frame);
    session->newest_seq = frame->seq;
    if (session->history) {
        findings_log_use_folder(session->findings, host->state.folder);
        findings_log_add(session->findings, frame);
        history_add(session->history, frame);
        host->state.frames_serial++;
        host->changed = true;
    }
    session_say_notes(session, frame->notes.items, frame->notes.count);
}

static struct frame *take_frame(struct session *session)
{
    struct feed *feed = session->feed;
    if (!session->repeat)
        return feed->calls->take(feed);
    for (struct frame *frame; (frame = feed->calls->take(feed));)
        repeat_keep(session->repeat, frame);
    return repeat_take(session->repeat);
}

void session_pump(struct session *session)
{
    deliver_named(session);
    for (struct frame *frame; (frame = take_frame(session)); frame_release(frame)) {
        receive(session, frame);
        deliver_named(session);
    }
}

/* The first Ctrl-C is the command's to deal with, and the run goes on until that has ended. */
static void handle_request_to_end(struct session *session, int number, bool from_key)
{
    struct feed_host *host = &session->host;
    bool is_first = !session->interrupted && !host->done;
    session->interrupted = true;
    if (is_first && number == SIGINT && from_key && command_runs(session)) {
        child_share_key(&session->launch.child, number);
        signals_carry_on(number);
        session->reminder_ns = poller_now_ns() + REMINDER_DELAY_NS;
        host->state.interrupted = host->changed = true;
        return;
    }
    host->done = true;
    /* timeout(1) sends its one signal twice: to us, and then to the group. */
    session->command_may_tidy =
        number == SIGINT && !from_key && (is_first || session->command_may_tidy);
}

static void remind_of_command(struct session *session)
{
    if (poller_now_ns() < session->reminder_ns)
        return;
    session->reminder_ns = POLLER_NEVER;
    if (!session->frontend)
        diagnostics_say(&session->host.diagnostics, "waiting for %s to end; Ctrl-C again ends it",
                        basename(session->launch.name));
}

static void handle_signal(struct session *session, int number, bool from_key)
{
    const struct frontend *frontend = session->frontend;
    if (signals_asks_to_end(number))
        handle_request_to_end(session, number, from_key);
    if (!frontend)
        return;
    if (number == SIGWINCH)
        frontend->on_resize(frontend->context);
    if (number == SIGTSTP) {
        frontend->on_suspend(frontend->context);
        signals_stop_self();
    }
    if (number == SIGTSTP || number == SIGCONT)
        frontend->on_resume(frontend->context);
}

static void begin_measuring(struct session *session)
{
    if (session->repeat)
        repeat_begin_run(session->repeat);
    session->feed->calls->begin(session->feed);
    if (!session->launch.child.pid)
        return;
    if (live_takes_command_time(session->feed))
        child_adopt_orphans(&session->launch.child);
    child_release(&session->launch.child);
}

/* All that a run leaves to do is done before the next begins. */
static void go_on_repeating(struct session *session)
{
    struct error *error = &session->repeat_error;
    session_pump(session);
    if (!repeat_end_run(session->repeat)) {
        error_fail(error, "it ended during the delay; choose a shorter one");
        return;
    }
    session_pump(session);
    if (repeat_is_done(session->repeat) || session->host.done)
        return;
    session->host.state.ending = NULL;
    launch_finish(&session->launch);
    if (repeat_hold(session->repeat, &session->launch, error) &&
        live_renew(session->feed, session->launch.child.pid, error))
        begin_measuring(session);
    else
        session->host.done = true;
}

/* A Ctrl-C reaches the command and us together: dying of that is no failure of its own. */
static void note_command_end(struct session *session)
{
    int status = session->launch.child.exit_status;
    bool was_measuring = session->host.state.phase != PHASE_ENDED;
    bool shared_our_signal = session->interrupted && signals_asks_to_end(status - 128);
    session->command_status = shared_our_signal ? 0 : status;
    live_set_command_time(session->feed, session->launch.child.family_cpu_ns);
    session->feed->calls->end(session->feed);
    session->host.state.ending = launch_ending(&session->launch);
    session->host.done |= session->interrupted;
    session->host.changed = true;
    if (session->repeat && status == 0 && !session->host.done && was_measuring)
        go_on_repeating(session);
}

static void on_signals(void *context, bool hung_up)
{
    (void)hung_up;
    struct session *session = context;
    struct child *child = &session->launch.child;
    bool command_ended = false, from_key;
    for (int number; (number = signals_next(session->signal_watch.fd, &from_key));) {
        if (number != SIGCHLD)
            handle_signal(session, number, from_key);
        else if (command_runs(session))
            command_ended = child_check(child);
        else
            child_reap_orphans(child);
    }
    if (command_ended)
        note_command_end(session);
}

static void on_symbols(void *context, bool hung_up)
{
    (void)hung_up;
    struct session *session = context;
    naming_refresh(&session->naming);
    /* Most loads end before the interval that began them, and change nothing on screen. */
    if (!session->naming.waiting.count && !session->awaits_listing)
        return;
    session->host.state.frames_serial++;
    session->host.changed = true;
}

static void on_input(void *context, bool hung_up)
{
    struct session *session = context;
    if (hung_up)
        session->host.done = true;
    else
        session->frontend->on_input(session->frontend->context);
}

static void start(struct session *session)
{
    struct poller *poller = &session->host.poller;
    session->signal_watch.context = session;
    session->signal_watch.on_ready = on_signals;
    poller_add(poller, &session->signal_watch);
    if (session->frontend) {
        session->input_watch = (struct watch){
            .fd = session->frontend->input_fd, .context = session, .on_ready = on_input};
        poller_add(poller, &session->input_watch);
    }
    if (session->feed->symbols) {
        session->symbols_watch = (struct watch){.fd = symbols_ready_fd(session->feed->symbols),
                                                .context = session,
                                                .on_ready = on_symbols};
        poller_add(poller, &session->symbols_watch);
    }
    if (session->host.state.origin == ORIGIN_LIVE) {
        sinks_stop_waiting(session->sinks);
        session->host.diagnostics.spool = spool_create();
        spool_start(session->host.diagnostics.spool);
    }
    session->reminder_ns = POLLER_NEVER;
    begin_measuring(session);
    session->host.changed = true;
}

/* Returns when the screen next wants to be told, given that it was `repaint_ns` so far. */
static uint64_t tell_screen(struct session *session, uint64_t repaint_ns)
{
    const struct frontend *frontend = session->frontend;
    if (session->host.changed || poller_now_ns() >= repaint_ns) {
        session->host.changed = session->launch.output_is_new = false;
        frontend->on_change(frontend->context);
        repaint_ns = POLLER_NEVER;
    }
    uint64_t now_ns = poller_now_ns();
    uint64_t wanted_ns = frontend->repaint_after_ns(frontend->context);
    if (wanted_ns)
        repaint_ns = u64_min(repaint_ns, u64_sum(now_ns, wanted_ns));
    if (session->launch.output_is_new)
        repaint_ns = u64_min(repaint_ns, now_ns + OUTPUT_REPAINT_NS);
    return session->host.changed ? 0 : repaint_ns;
}

/*
 * A SIGINT from a program does not say whether it went to the command too, as with timeout(1). So a
 * command that can handle it gets a little time before it is ended.
 */
static void let_command_tidy(struct session *session)
{
    struct child *child = &session->launch.child;
    if (!session->command_may_tidy || !command_runs(session) || !child_handles(child, SIGINT))
        return;
    uint64_t deadline_ns = poller_now_ns() + CHILD_GRACE_NS;
    while (session->command_may_tidy && command_runs(session) && poller_now_ns() < deadline_ns)
        poller_wait(&session->host.poller, deadline_ns);
}

void session_run(struct session *session, const struct frontend *frontend)
{
    struct feed_host *host = &session->host;
    struct feed *feed = session->feed;
    if (sinks_end_run(session))
        return;
    session->frontend = frontend;
    start(session);
    uint64_t repaint_ns = POLLER_NEVER;
    for (;;) {
        host->congested = sinks_congested(session->sinks);
        feed->calls->advance(feed, poller_now_ns());
        session_pump(session);
        if (host->done || (!frontend && host->state.phase == PHASE_ENDED))
            break;
        if (frontend)
            repaint_ns = tell_screen(session, repaint_ns);
        remind_of_command(session);
        snapshot_report(&session->snapshot, &host->diagnostics);
        poller_wait(&host->poller,
                    u64_min(u64_min(feed->deadline_ns, repaint_ns), session->reminder_ns));
        if (host->done)
            break;
    }
    feed->calls->end(feed);
    poller_remove(&host->poller, &session->input_watch);
    session->frontend = NULL;
    on_signals(session, false); /* the command may have ended in the same moment */
    let_command_tidy(session);
}
