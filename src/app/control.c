#include "app/control.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/destination.h"
#include "base/mem.h"
#include "base/text.h"

struct control {
    struct poller *poller;
    struct control_handler handler;
    struct watch watch;
    int ack_fd;
    char line[CONTROL_LINE_LIMIT + 1];
    size_t line_length; /* goes on counting past the limit */
};

static void answer(struct control *control, const struct error *error)
{
    if (control->ack_fd < 0) {
        if (error)
            diagnostics_say(control->handler.diagnostics, "--control: %s", error->message);
        return;
    }
    struct strbuf line = {0};
    strbuf_puts(&line, error ? "error: " : "ack");
    text_append_safe(&line, error ? error->message : "", true);
    strbuf_putc(&line, '\n');
    if (write(control->ack_fd, line.bytes, line.length) < 0)
        diagnostics_note(control->handler.diagnostics,
                         "--control: nobody reads the answers, so some are dropped");
    strbuf_free(&line);
}

static void end_line(struct control *control)
{
    size_t length = control->line_length;
    control->line_length = 0;
    struct error error;
    if (length > CONTROL_LINE_LIMIT) {
        error_usage(&error, "the line is longer than %d bytes", CONTROL_LINE_LIMIT);
        answer(control, &error);
        return;
    }
    control->line[length] = '\0';
    if (strspn(control->line, " \t\r") == length)
        return;
    struct command command;
    bool ok = command_parse(control->line, &command, &error) &&
              control->handler.carry_out(control->handler.context, &command, &error);
    answer(control, ok ? NULL : &error);
}

static void on_input(void *context, bool hung_up)
{
    (void)hung_up; /* never, since we are a writer ourselves */
    struct control *control = context;
    char bytes[CONTROL_LINE_LIMIT];
    ssize_t got = read(control->watch.fd, bytes, sizeof bytes);
    for (ssize_t i = 0; i < got; i++) {
        /* Clients written for perf often send a C string's NUL too. */
        if (bytes[i] == '\n' || bytes[i] == '\0')
            end_line(control);
        else if (control->line_length++ < CONTROL_LINE_LIMIT)
            control->line[control->line_length - 1] = bytes[i];
    }
}

/* For reading and writing, so that the other side may come and go. */
static bool open_fifo(const char *path, int *fd, struct stat *info, struct error *error)
{
    *fd = destination_open_fifo(path, error);
    if (*fd < 0)
        return error_prefix(error, "--control");
    return fstat(*fd, info) == 0 || error_fail(error, "--control: %s", strerror(errno));
}

static bool open_fifos(struct control *control, const struct options *options, struct error *error)
{
    struct stat commands = {0}, answers = {0};
    if (!open_fifo(options->control_path, &control->watch.fd, &commands, error))
        return false;
    if (options->ack_path) {
        if (!open_fifo(options->ack_path, &control->ack_fd, &answers, error))
            return false;
        if (commands.st_dev == answers.st_dev && commands.st_ino == answers.st_ino)
            return error_usage(error, "--control: commands and answers need a fifo each");
    }
    int status = poller_add(control->poller, &control->watch);
    return status == 0 || error_fail(error, "--control: %s", strerror(-status));
}

struct control *control_open(const struct options *options, struct poller *poller,
                             const struct control_handler *handler, struct error *error)
{
    struct control *control = mem_zeroed(1, sizeof *control);
    control->poller = poller;
    control->handler = *handler;
    control->watch = (struct watch){.fd = -1, .context = control, .on_ready = on_input};
    control->ack_fd = -1;
    if (open_fifos(control, options, error))
        return control;
    control_close(control);
    return NULL;
}

void control_close(struct control *control)
{
    if (!control)
        return;
    poller_remove(control->poller, &control->watch);
    if (control->watch.fd >= 0)
        close(control->watch.fd);
    if (control->ack_fd >= 0)
        close(control->ack_fd);
    free(control);
}
