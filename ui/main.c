/* Reads the options, and runs a session with or without a screen, or a report. */
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "app/diagnostics.h"
#include "app/target_code.h"
#include "app/targeting.h"
#include "base/mem.h"
#include "base/version.h"
#include "cli/help.h"
#include "doctor/doctor.h"
#include "doctor/inventory.h"
#include "ui/screen.h"

/* Otherwise the first files that we open would become stdin, stdout or stderr. */
static void fill_closed_streams(void)
{
    int fd;
    while ((fd = open("/dev/null", O_RDONLY)) >= 0 && fd <= STDERR_FILENO)
        continue;
    if (fd >= 0)
        close(fd);
}

static bool wants_screen(const struct options *options)
{
    if (options->batch || !isatty(STDOUT_FILENO))
        return false;
    struct strbuf notice = {0};
    bool available = screen_available(&notice);
    if (notice.length)
        diagnostics_print(notice.bytes);
    strbuf_free(&notice);
    return available;
}

static void rescue(void *session)
{
    screen_abandon();
    session_rescue(session);
}

static int run_with_screen(struct session *session, const struct options *options)
{
    struct error error;
    struct frontend frontend;
    struct screen *screen = screen_open(session, options, &frontend, &error);
    if (!screen) {
        session_close(session);
        return diagnostics_fail(&error);
    }
    session_run(session, &frontend);
    screen_leave(screen);
    int status = session_close(session);
    screen_close(screen);
    return status;
}

static int monitor(struct options *options)
{
    VEC_FOREACH (warning, &options->warnings)
        diagnostics_print(*warning);
    options->batch = !wants_screen(options);
    struct error error;
    struct session *session = session_open(options, &error);
    if (!session)
        return diagnostics_fail(&error);
    mem_on_exhaustion(rescue, session);
    if (!options->batch)
        return run_with_screen(session, options);
    session_run(session, NULL);
    return session_close(session);
}

static bool write_listing(const struct options *options, struct strbuf *out, struct error *error)
{
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    enum inventory_format format = options->mode == PROGRAM_LIST_NAMES ? INVENTORY_NAMES
                                   : options->format == OUTPUT_JSON    ? INVENTORY_JSON
                                                                       : INVENTORY_TEXT;
    struct catalog *catalog = catalog_create(os_real());
    struct target target;
    struct strbuf description = {0};
    struct target_code *code = target_code_create(&target, options->command, catalog);
    bool ok = targeting_resolve(os_real(), options, 0, &target, &description, error) &&
              inventory_write(catalog, options->list_pattern, format, size.ws_col, out, error);
    target_code_destroy(code);
    targeting_free(&target);
    strbuf_free(&description);
    catalog_destroy(catalog);
    return ok;
}

static bool write_report(const struct options *options, struct strbuf *out, struct error *error)
{
    switch (options->mode) {
    case PROGRAM_HELP:
        help_write(out);
        return true;
    case PROGRAM_DOCTOR:
        return doctor_write(os_real(), options->ascii, out, error);
    case PROGRAM_VERSION:
        strbuf_puts(out, "ratetop " RATETOP_VERSION "\n");
        return true;
    default:
        return write_listing(options, out, error);
    }
}

static int report(const struct options *options)
{
    struct strbuf text = {0};
    struct error error;
    bool ok = write_report(options, &text, &error);
    if ((fputs(strbuf_text(&text), stdout) == EOF || fflush(stdout) == EOF) && errno != EPIPE)
        ok = error_fail(&error, "cannot write to stdout: %s", strerror(errno));
    strbuf_free(&text);
    return ok ? EXIT_SUCCESS : diagnostics_fail(&error);
}

int main(int argc, char **argv)
{
    fill_closed_streams();
    mem_prepare();
    setlocale(LC_CTYPE, "");

    struct options options;
    struct error error;
    int status = !options_parse(&options, argc, argv, &error) ? diagnostics_fail(&error)
                 : options.mode == PROGRAM_MONITOR            ? monitor(&options)
                                                              : report(&options);
    options_free(&options);
    return status;
}
