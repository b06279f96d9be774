#include "app/repeat.h"

#include <inttypes.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "app/targeting.h"
#include "base/mem.h"
#include "base/units.h"
#include "compare/statistics.h"
#include "os/fork_server.h"

#define PROGRESS_GAP_NS (100 * NS_PER_MS)

struct repeat {
    const struct options *options;
    struct diagnostics *diagnostics;
    struct fork_server server;
    off_t input_offset; /* of stdin at the start; negative unless it is a file */
    uint64_t turn;      /* from 0, over the warm-up and both commands */
    uint64_t seq;
    frame_list frames;
    size_t taken_count, ready_count; /* of those; the current run's follow */
    uint64_t start_ns, shown_ns;
    size_t shown_column; /* where the progress begins; 0 while there is none */
};

static uint64_t turns_in_round(const struct repeat *repeat)
{
    return repeat->options->versus ? 2 : 1;
}

static uint64_t turn_count(const struct repeat *repeat)
{
    return (repeat->options->warmup + repeat->options->repeat) * turns_in_round(repeat);
}

/* From 1; 0 in the warm-up. */
static uint64_t run_number(const struct repeat *repeat)
{
    return u64_excess(repeat->turn / turns_in_round(repeat) + 1, repeat->options->warmup);
}

static bool is_baselines_turn(const struct repeat *repeat)
{
    return repeat->options->versus &&
           statistics_baseline_is_first(u64_excess(run_number(repeat), 1)) ==
               (repeat->turn % 2 == 0);
}

static char *const *command_of_turn(const struct repeat *repeat)
{
    return is_baselines_turn(repeat) ? repeat->options->versus : repeat->options->command;
}

static void order(const struct repeat *repeat, char *const *command)
{
    struct child_config config = {.argv = command, .streams = {-1, -1, -1}};
    if (options_stdout_is_taken(repeat->options))
        config.streams[STDOUT_FILENO] = STDERR_FILENO;
    fork_server_order(&repeat->server, &config);
}

static bool check_command(const struct repeat *repeat, char *const *command, struct error *error)
{
    struct child child = {0};
    order(repeat, command);
    bool ok = fork_server_take(&repeat->server, &child, error);
    child_finish(&child);
    return ok;
}

struct repeat *repeat_open(const struct options *options, struct diagnostics *diagnostics,
                           struct error *error)
{
    struct repeat *repeat = mem_zeroed(1, sizeof *repeat);
    struct stat input;
    bool reads_file = fstat(STDIN_FILENO, &input) == 0 && S_ISREG(input.st_mode);
    *repeat = (struct repeat){
        .options = options,
        .diagnostics = diagnostics,
        .input_offset = reads_file ? lseek(STDIN_FILENO, 0, SEEK_CUR) : -1,
    };
    if (fork_server_start(&repeat->server, error) &&
        check_command(repeat, options->command, error) &&
        (!options->versus || check_command(repeat, options->versus, error) ||
         error_prefix(error, "--versus"))) {
        order(repeat, command_of_turn(repeat));
        return repeat;
    }
    repeat_close(repeat);
    return NULL;
}

void repeat_close(struct repeat *repeat)
{
    if (!repeat)
        return;
    fork_server_stop(&repeat->server);
    for (size_t i = repeat->taken_count; i < repeat->frames.count; i++)
        frame_release(repeat->frames.items[i]);
    vec_free(&repeat->frames);
    free(repeat);
}

struct baseline *repeat_create_baseline(const struct repeat *repeat, const struct run_info *run)
{
    if (!repeat->options->versus)
        return NULL;
    struct strbuf words = {0};
    targeting_describe_command(repeat->options, repeat->options->versus, &words);
    struct baseline *baseline = baseline_create(run, strbuf_text(&words), true);
    strbuf_free(&words);
    return baseline;
}

bool repeat_hold(struct repeat *repeat, struct launch *launch, struct error *error)
{
    *launch = (struct launch){.name = command_of_turn(repeat)[0]};
    if (repeat->input_offset >= 0)
        lseek(STDIN_FILENO, repeat->input_offset, SEEK_SET);
    return fork_server_take(&repeat->server, &launch->child, error);
}

static void describe_turn(const struct repeat *repeat, struct strbuf *out)
{
    const struct options *options = repeat->options;
    if (run_number(repeat))
        strbuf_printf(out, "run %" PRIu64 " of %" PRIu64, run_number(repeat), options->repeat);
    else
        strbuf_printf(out, "warm-up %" PRIu64 " of %" PRIu64,
                      repeat->turn / turns_in_round(repeat) + 1, options->warmup);
}

/* At the right edge, and with the cursor put back, so that the command's output is not garbled. */
static void show(struct repeat *repeat, size_t column, const char *text)
{
    struct strbuf codes = {0};
    size_t erased = repeat->shown_column ? u64_min(repeat->shown_column, column) : column;
    strbuf_printf(&codes, "\0337\033[%zuG\033[K\033[%zuG%s\0338", erased, column, text);
    spool_write(repeat->diagnostics->spool, STDERR_FILENO, &codes);
    strbuf_free(&codes);
    repeat->shown_column = *text ? column : 0;
}

static void show_progress(struct repeat *repeat, uint64_t now_ns)
{
    const char *terminal = getenv("TERM");
    struct winsize size;
    if (!terminal || strcmp(terminal, "dumb") == 0 || tcgetpgrp(STDERR_FILENO) != getpgrp() ||
        ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0)
        return;
    struct strbuf text = {0};
    describe_turn(repeat, &text);
    uint64_t left_ns = repeat->turn ? (now_ns - repeat->start_ns) / repeat->turn *
                                          (turn_count(repeat) - repeat->turn)
                                    : 0;
    if (left_ns >= NS_PER_S)
        strbuf_printf(&text, ", %s left", units_duration(left_ns - left_ns % NS_PER_S, true).text);
    show(repeat, size.ws_col > text.length ? size.ws_col - text.length : 1, text.bytes);
    strbuf_free(&text);
}

static void warn_of_piped_input(const struct repeat *repeat)
{
    int waiting = 0;
    if (repeat->input_offset < 0 && turn_count(repeat) > 1 && !isatty(STDIN_FILENO) &&
        ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting > 0)
        diagnostics_say(repeat->diagnostics, "stdin is a pipe, which only one run can read; with "
                                             "< FILE, every run gets all of it");
}

void repeat_begin_run(struct repeat *repeat)
{
    uint64_t now_ns = poller_now_ns();
    if (repeat->turn == 0) {
        repeat->start_ns = now_ns;
        warn_of_piped_input(repeat);
    } else if (now_ns < repeat->shown_ns + PROGRESS_GAP_NS) {
        return;
    }
    repeat->shown_ns = now_ns;
    show_progress(repeat, now_ns);
}

void repeat_keep(struct repeat *repeat, struct frame *frame)
{
    if (!run_number(repeat)) {
        frame_release(frame);
        return;
    }
    frame->run_number = run_number(repeat);
    frame->seq = is_baselines_turn(repeat) ? 0 : ++repeat->seq;
    vec_push(&repeat->frames, frame);
}

bool repeat_end_run(struct repeat *repeat)
{
    if (run_number(repeat) && repeat->frames.count == repeat->ready_count)
        return false;
    repeat->ready_count = repeat->frames.count;
    repeat->turn++;
    if (!repeat_is_done(repeat))
        order(repeat, command_of_turn(repeat));
    return true;
}

bool repeat_is_done(const struct repeat *repeat)
{
    return repeat->turn == turn_count(repeat);
}

struct frame *repeat_take(struct repeat *repeat)
{
    if (repeat->taken_count == repeat->ready_count)
        return NULL;
    struct frame *frame = repeat->frames.items[repeat->taken_count++];
    if (repeat->taken_count == repeat->frames.count)
        repeat->frames.count = repeat->taken_count = repeat->ready_count = 0;
    return frame;
}

void repeat_report(struct repeat *repeat, const char *ending)
{
    if (repeat->shown_column)
        show(repeat, repeat->shown_column, "");
    if (repeat_is_done(repeat))
        return;
    struct strbuf turn = {0};
    describe_turn(repeat, &turn);
    diagnostics_say(repeat->diagnostics, "stopped in %s%s, which is left out%s%s", turn.bytes,
                    is_baselines_turn(repeat) ? " of --versus" : "", ending ? ": " : "",
                    ending ? ending : "");
    strbuf_free(&turn);
}
