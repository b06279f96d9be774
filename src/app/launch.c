#include "app/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "app/diagnostics.h"
#include "base/units.h"

#define READ_SIZE ((size_t)64 << 10)
#define PIPE_SIZE_LIMIT ((size_t)1 << 20)

static void drop_oldest_output(struct launch *launch)
{
    struct strbuf *output = &launch->output;
    size_t dropped = output->length / 2;
    const char *line_end = memchr(output->bytes + dropped, '\n', READ_SIZE);
    if (line_end)
        dropped = (size_t)(line_end + 1 - output->bytes);
    memmove(output->bytes, output->bytes + dropped, output->length - dropped);
    strbuf_set_length(output, output->length - dropped);
    launch->dropped_bytes += dropped;
}

static bool read_output(struct launch *launch)
{
    struct strbuf *output = &launch->output;
    if (output->length + READ_SIZE >= LAUNCH_OUTPUT_LIMIT)
        drop_oldest_output(launch);
    ssize_t got = read(launch->output_watch.fd, strbuf_reserve(output, READ_SIZE), READ_SIZE);
    strbuf_set_length(output, output->length + (got > 0 ? (size_t)got : 0));
    launch->output_is_new |= got > 0;
    return got > 0;
}

static void on_output(void *context, bool hung_up)
{
    struct launch *launch = context;
    if (!read_output(launch) && hung_up)
        poller_remove(launch->poller, &launch->output_watch);
}

/* The terminal belongs to the screen, so the command neither reads nor writes there. */
static bool hold_captured(struct launch *launch, struct child_config *config, struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_fail(error, "cannot make a pipe for the output: %s", strerror(errno));
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    launch->captures = true;
    launch->output_watch = (struct watch){.fd = ends[0], .context = launch, .on_ready = on_output};
    poller_add(launch->poller, &launch->output_watch);

    int null_fd = isatty(STDIN_FILENO) ? open("/dev/null", O_RDONLY | O_CLOEXEC) : -1;
    config->streams[STDIN_FILENO] = null_fd;
    config->streams[STDOUT_FILENO] = config->streams[STDERR_FILENO] = ends[1];
    bool ok = child_hold(&launch->child, config, error);
    close(ends[1]);
    if (null_fd >= 0)
        close(null_fd);
    return ok;
}

bool launch_hold(struct launch *launch, const struct options *options, struct poller *poller,
                 struct error *error)
{
    *launch = (struct launch){.name = options->command[0], .poller = poller};
    struct child_config config = {.argv = options->command, .streams = {-1, -1, -1}};
    if (!options->batch)
        return hold_captured(launch, &config, error);
    if (options_stdout_is_taken(options))
        config.streams[STDOUT_FILENO] = STDERR_FILENO;
    return child_hold(&launch->child, &config, error);
}

const char *launch_ending(struct launch *launch)
{
    const struct child *child = &launch->child;
    struct strbuf *ending = &launch->ending;
    strbuf_clear(ending);
    strbuf_printf(ending, "%s ", basename(launch->name));
    if (child->exec_errno == ENOENT)
        strbuf_puts(ending, "could not be run: its interpreter or loader is missing");
    else if (child->exec_errno)
        strbuf_printf(ending, "could not be run: %s", strerror(child->exec_errno));
    else if (child->signal)
        strbuf_printf(ending, "was ended by signal %d (%s)", child->signal,
                      strsignal(child->signal));
    else
        strbuf_printf(ending, "exited with status %d", child->exit_status);
    return ending->bytes;
}

static void print_output(struct launch *launch)
{
    /* Bounded, since a daemon that it left behind may write on for ever. */
    for (size_t left = PIPE_SIZE_LIMIT / READ_SIZE; left && read_output(launch);)
        left--;
    if (launch->dropped_bytes) {
        struct diagnostics at_once = {0};
        diagnostics_say(&at_once,
                        "the first %s of the output are gone; with -b it keeps its stdout",
                        units_bytes(launch->dropped_bytes).text);
    }
    fwrite(strbuf_text(&launch->output), 1, launch->output.length, stdout);
    fflush(stdout);
}

void launch_finish(struct launch *launch)
{
    child_finish(&launch->child);
    if (launch->captures) {
        print_output(launch);
        poller_remove(launch->poller, &launch->output_watch);
        close(launch->output_watch.fd);
    }
    strbuf_free(&launch->output);
    strbuf_free(&launch->ending);
}
