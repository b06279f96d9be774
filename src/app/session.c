#include "app/session.h"

#include <string.h>
#include <unistd.h>

#include "app/baseline_file.h"
#include "app/session_parts.h"
#include "app/signalling.h"
#include "base/mem.h"
#include "cli/argument.h"
#include "os/signals.h"

/* How long the last frames wait for their names: after a signal, well within its grace. */
#define NAMES_PATIENCE_NS (120 * NS_PER_S)
#define NAMES_HURRIED_PATIENCE_NS (3 * NS_PER_S)

static void destroy(struct session *session)
{
    mem_on_exhaustion(NULL, NULL);
    naming_free(&session->naming);
    frame_release(session->totals_snapshot);
    sum_destroy(session->totals);
    findings_log_destroy(session->findings);
    history_destroy(session->history);
    control_close(session->control);
    repeat_close(session->repeat);
    baseline_destroy(session->baseline);
    if (session->feed)
        session->feed->calls->close(session->feed);
    if (session->signal_watch.fd >= 0)
        close(session->signal_watch.fd);
    poller_free(&session->host.poller);
    diagnostics_finish(&session->host.diagnostics);
    free(session);
}

static bool check_call(int status, struct error *error)
{
    return status >= 0 || error_fail(error, "cannot set up the event loop: %s", strerror(-status));
}

/* A script goes on at the answer, so by then its command must have taken effect. */
static bool carry_out(void *context, const struct command *command, struct error *error)
{
    struct session *session = context;
    bool ok = session_command(session, command, error);
    if (session->feed->calls->flush)
        session->feed->calls->flush(session->feed);
    return ok;
}

static bool open_control(struct session *session, struct error *error)
{
    const struct options *options = session->host.options;
    if (!options->control_path) {
        return !options->batch || options->delay_ns != OPTIONS_START_DISABLED ||
               error_usage(error, "-D -1 starts stopped, and without a screen only --control can "
                                  "start the counters");
    }
    struct control_handler handler = {session, carry_out, &session->host.diagnostics};
    session->control = control_open(options, &session->host.poller, &handler, error);
    return session->control != NULL;
}

/* The command is forked first, so that it inherits neither counters nor the raised limit. */
static bool hold_command(struct session *session, struct error *error)
{
    struct feed_host *host = &session->host;
    if (!host->options->repeat)
        return !host->options->command ||
               launch_hold(&session->launch, host->options, &host->poller, error);
    session->repeat = repeat_open(host->options, &host->diagnostics, error);
    return session->repeat && repeat_hold(session->repeat, &session->launch, error);
}

static bool open_feed(struct session *session, struct error *error)
{
    struct feed_host *host = &session->host;
    if (!hold_command(session, error))
        return false;
    session->feed = host->options->replay_path ? replay_open(host, session->history, error)
                                               : live_open(host, session->launch.child.pid, error);
    if (session->feed)
        session->naming.symbols = session->feed->symbols;
    /* Frames that wait for their names are lost to a kill, so only the newest may. */
    if (host->options->records_folder)
        session->naming.limit = 1;
    return session->feed != NULL;
}

static bool open_baseline(struct session *session, struct error *error)
{
    const struct options *options = session->host.options;
    if (options->baseline_path)
        session->baseline = baseline_file_read(options, &session->host.diagnostics, error);
    else if (options->versus)
        session->baseline = repeat_create_baseline(session->repeat, session->host.state.run);
    return session->baseline || !options->baseline_path;
}

static bool open_signals(struct session *session, struct error *error)
{
    session->signal_watch.fd = signals_open(!session->host.options->batch);
    return check_call(session->signal_watch.fd, error);
}

static bool open_sinks(struct session *session, struct error *error)
{
    struct feed_host *host = &session->host;
    session->sinks =
        sinks_open(host->options, host->state.run, session->baseline, &host->diagnostics, error);
    return session->sinks != NULL;
}

/*
 * The screen shows notes by itself, and so does text. So will the screen at the other end of a
 * piped recording, which a line on stderr would only garble.
 */
static bool shows_notes_otherwise(const struct options *options)
{
    if (argument_is_stream(options->record_path))
        return lseek(STDOUT_FILENO, 0, SEEK_CUR) < 0;
    bool writes_text = options->format == OUTPUT_TEXT && !options->output_path &&
                       !options_stdout_is_taken(options);
    return !options->batch || options->why ||
           (writes_text && isatty(STDOUT_FILENO) && isatty(STDERR_FILENO));
}

struct session *session_open(const struct options *options, struct error *error)
{
    struct session *session = mem_zeroed(1, sizeof *session);
    session->host.options = options;
    session->signal_watch.fd = -1;
    if (options->records_folder && !options->replay_path)
        mem_lock_code();
    if (!options->batch) {
        session->host.diagnostics.held = true;
        session->history = history_create(options->history_bytes);
        session->totals = sum_create(SUM_SMALL_PROFILE);
        sum_skip_unasked(session->totals);
    }
    if (!check_call(poller_init(&session->host.poller), error) || !open_control(session, error) ||
        !open_feed(session, error) || !open_baseline(session, error) ||
        !open_signals(session, error) || !open_sinks(session, error)) {
        launch_finish(&session->launch);
        destroy(session);
        return NULL;
    }
    if (session->history)
        session->findings =
            findings_log_create(session->history, session->host.state.run->whole_machine);
    session->says_notes = !shows_notes_otherwise(options);
    session_say_notes(session, session->host.state.notes, session->host.state.note_count);
    return session;
}

static void explain_ending(struct session *session)
{
    struct feed_host *host = &session->host;
    const struct child *child = &session->launch.child;
    if (!host->state.ending || host->state.origin != ORIGIN_LIVE)
        return;
    if (!session->newest_seq && !child->exec_errno)
        diagnostics_say(&host->diagnostics, "%s during the delay, so nothing was measured",
                        host->state.ending);
    else if (child->exec_errno || (child->signal && session->command_status))
        diagnostics_say(&host->diagnostics, "%s", host->state.ending);
}

/* A Ctrl-C between two runs also ends what would start the next. */
static void explain_missing_runs(struct session *session)
{
    const struct error *error = &session->repeat_error;
    bool failed = error->kind != ERROR_NONE && !session->interrupted;
    const char *ending = session->interrupted ? "interrupted" : session->host.state.ending;
    repeat_report(session->repeat, failed ? error->message : ending);
    if (failed)
        session->command_status = (int)error->kind;
}

int session_close(struct session *session)
{
    session_pump(session);
    /* Before the command is ended: its binaries may be reachable only through it. */
    naming_finish(&session->naming, !sinks_need_names(session->sinks) ? 0
                                    : session->interrupted            ? NAMES_HURRIED_PATIENCE_NS
                                                                      : NAMES_PATIENCE_NS);
    session_pump(session);
    if (session->repeat)
        explain_missing_runs(session);
    else
        explain_ending(session);
    launch_finish(&session->launch);
    spool_stop(session->host.diagnostics.spool);
    struct sinks *sinks = session->sinks;
    session->sinks = NULL;
    int status = (int)sinks_close(sinks);
    snapshot_finish(&session->snapshot, &session->host.diagnostics);
    if (session->host.damaged)
        status = ERROR_FAILURE;
    if (session->command_status)
        status = session->command_status;
    destroy(session);
    return status;
}

void session_rescue(struct session *session)
{
    if (session->sinks)
        sinks_rescue(session->sinks);
}

bool session_save_flamegraph(struct session *session, const struct profile_side *profile,
                             const struct profile_side *baseline, struct strbuf *path,
                             struct error *error)
{
    snapshot_report(&session->snapshot, &session->host.diagnostics);
    const struct run_info *run = session->host.state.run;
    char *subject = mem_strndup(run->target ? run->target : "", run_info_subject_length(run));
    bool saved =
        snapshot_save_flamegraph(&session->snapshot, profile, baseline, subject, path, error);
    free(subject);
    return saved;
}

static bool save_whole_flamegraph(struct session *session, struct error *error)
{
    struct frame *sum =
        session->totals ? sum_snapshot(session->totals) : sinks_snapshot(session->sinks);
    struct strbuf path = {0};
    struct profile_side profile = {.query = {.frames = &sum, .frame_count = sum != NULL}};
    bool ok = session_save_flamegraph(session, &profile, NULL, &path, error);
    if (path.length)
        diagnostics_say(&session->host.diagnostics, "saved a flame graph as %s", path.bytes);
    strbuf_free(&path);
    frame_release(sum);
    return ok;
}

static void restart_totals(struct session *session, uint64_t after_seq)
{
    session->zeroed_seq = after_seq;
    sum_clear(session->totals);
    frame_release(session->totals_snapshot);
    session->totals_snapshot = NULL;
}

bool session_command(struct session *session, const struct command *command, struct error *error)
{
    if (command->kind == COMMAND_QUIT) {
        session->host.done = true;
        return true;
    }
    if (command->kind == COMMAND_SAVE_FLAMEGRAPH)
        return save_whole_flamegraph(session, error);
    if (!session->feed->calls->command(session->feed, command, error))
        return false;
    if (command->kind == COMMAND_IDLE_TASKS && session->totals)
        sum_keep_idle(session->totals);
    if (command->kind == COMMAND_SEEK_TIME) {
        history_clear(session->history);
        findings_log_clear(session->findings);
        restart_totals(session, 0);
    }
    if (command->kind == COMMAND_ZERO || command->kind == COMMAND_SEEK ||
        command->kind == COMMAND_SEEK_TIME)
        session_pump(session);
    if (command->kind == COMMAND_ZERO)
        restart_totals(session, u64_max(session->newest_seq, session->feed->ended_seq));
    session->host.changed = true;
    return true;
}

static bool check_live(const struct session *session, struct error *error)
{
    return session->host.state.origin == ORIGIN_LIVE ||
           error_usage(error, "this is a replay, so its pids are not those of this machine now");
}

bool session_send_signal(struct session *session, const struct frame *frame,
                         const struct task_info *task, int number, struct error *error)
{
    return check_live(session, error) && signalling_send(frame, task, number, error);
}

bool session_renice(struct session *session, const struct frame *frame,
                    const struct task_info *task, struct renice *renice, struct error *error)
{
    return check_live(session, error) && signalling_renice(frame, task, renice, error);
}

const struct session_state *session_state(const struct session *session)
{
    return &session->host.state;
}

uint64_t session_delay_left_ns(const struct session *session)
{
    if (session->host.state.phase != PHASE_WAITING)
        return 0;
    return u64_excess(session->feed->deadline_ns, poller_now_ns());
}

struct history *session_history(struct session *session)
{
    return session->history;
}

struct frame *session_totals(struct session *session)
{
    if (!session->totals_snapshot)
        session->totals_snapshot = sum_snapshot(session->totals);
    return session->totals_snapshot;
}

struct findings_log *session_findings(struct session *session)
{
    return session->findings;
}

struct frame *session_baseline(const struct session *session)
{
    return session->baseline ? session->baseline->summary : NULL;
}

const struct strbuf *session_command_output(const struct session *session)
{
    return session->launch.captures ? &session->launch.output : NULL;
}

struct catalog *session_catalog(struct session *session)
{
    return session->feed->catalog;
}

const struct listing *session_annotate(struct session *session, uint64_t object_id, uint64_t offset)
{
    struct symbols *symbols = session->feed->symbols;
    const struct listing *listing = symbols ? symbols_annotate(symbols, object_id, offset) : NULL;
    session->awaits_listing = symbols && !listing;
    return listing;
}
