#include "ui/terminal/terminal.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/text.h"
#include "os/poller.h"
#include "ui/terminal/crash.h"
#include "ui/terminal/decoder.h"
#include "ui/terminal/painter.h"

#include <curses.h>
#include <term.h>

#define SIDE_LIMIT 1000

struct terminal {
    SCREEN *curses;
    struct painter *painter;
    int width, height;
    bool afresh; /* the next canvas is to be sent whole */

    FILE *keys;
    int epoll_fd; /* watches `keys`, except while they are another job's */
    bool listening;
    struct decoder decoder;
};

static bool type_is_usable(const char *type, bool *known)
{
    int status;
    *known = type && *type && setupterm(type, STDOUT_FILENO, &status) == OK;
    if (!*known)
        return false;
    bool usable = tigetstr("cup") != NULL;
    del_curterm(cur_term);
    return usable;
}

/* TERM or a stand-in, or NULL. The environment stays as it is, for a launched command. */
static const char *choose_type(void)
{
    const char *const types[] = {getenv("TERM"), "xterm-256color", "xterm", "vt100"};
    for (size_t i = 0; i < ARRAY_COUNT(types); i++) {
        bool known;
        if (type_is_usable(types[i], &known))
            return types[i];
        if (known)
            break;
    }
    return NULL;
}

static FILE *open_keys(void)
{
    return isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
}

static void close_keys(FILE *keys)
{
    if (keys != stdin)
        fclose(keys);
}

bool terminal_available(struct strbuf *notice)
{
    if (!isatty(STDOUT_FILENO))
        return false;
    FILE *keys = open_keys();
    if (!keys) {
        strbuf_puts(notice, "there is no terminal to read keys from, so writing text");
        return false;
    }
    close_keys(keys);

    const char *asked = getenv("TERM");
    const char *type = choose_type();
    if (type) /* stops a background job until `fg`, before it has touched the shell's screen */
        tcdrain(STDOUT_FILENO);
    if (type && type == asked)
        return true;
    if (asked && *asked) {
        strbuf_puts(notice, "TERM=");
        text_append_safe(notice, asked, true);
        strbuf_puts(notice, type ? " is unknown here" : " cannot show a full screen");
    } else {
        strbuf_puts(notice, "TERM is not set");
    }
    strbuf_printf(notice, ", so %s%s; set TERM to your terminal's type",
                  type ? "using " : "writing text", type ? type : "");
    return type != NULL;
}

static void define_keys(struct decoder *decoder)
{
    static const struct {
        const char *capability;
        uint32_t key;
    } keys[] = {
        {"kcuu1", INPUT_UP},   {"kcud1", INPUT_DOWN},  {"kcuf1", INPUT_RIGHT},
        {"kcub1", INPUT_LEFT}, {"kpp", INPUT_PAGE_UP}, {"knp", INPUT_PAGE_DOWN},
        {"khome", INPUT_HOME}, {"kend", INPUT_END},    {"kcbt", INPUT_BACK_TAB},
        {"kf1", INPUT_F1},     {"kf2", INPUT_F2},      {"kf3", INPUT_F3},
        {"kf4", INPUT_F4},     {"kf5", INPUT_F5},      {"kf6", INPUT_F6},
        {"kf7", INPUT_F7},     {"kf8", INPUT_F8},      {"kf9", INPUT_F9},
        {"kf10", INPUT_F10},   {"kent", INPUT_ENTER},
    };
    for (size_t i = 0; i < ARRAY_COUNT(keys); i++) {
        const char *sequence = tigetstr(keys[i].capability);
        if (sequence)
            decoder_define(decoder, sequence, keys[i].key);
    }
}

static void listen_to_keys(struct terminal *terminal, bool listening)
{
    struct epoll_event event = {.events = listening ? EPOLLIN : 0};
    if (listening != terminal->listening)
        epoll_ctl(terminal->epoll_fd, EPOLL_CTL_MOD, fileno(terminal->keys), &event);
    terminal->listening = listening;
}

static bool set_up(struct terminal *terminal, bool color, struct error *error)
{
    const char *type = choose_type();
    terminal->keys = type ? open_keys() : NULL;
    terminal->curses = terminal->keys ? newterm(type, stdout, terminal->keys) : NULL;
    if (!terminal->curses)
        return error_fail(error, "cannot set up the terminal; check TERM, or use -b for text");
    terminal->width = COLS;
    terminal->height = LINES;
    define_keys(&terminal->decoder);
    terminal->painter = painter_start(color, error);
    if (!terminal->painter)
        return false;
    crash_guard_install(STDOUT_FILENO, painter_reset_sequence(terminal->painter));
    terminal->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    return (terminal->epoll_fd >= 0 &&
            epoll_ctl(terminal->epoll_fd, EPOLL_CTL_ADD, fileno(terminal->keys),
                      &(struct epoll_event){0}) == 0) ||
           error_fail(error, "cannot wait for keys: %s", strerror(errno));
}

struct terminal *terminal_open(bool color, struct error *error)
{
    struct terminal *terminal = mem_zeroed(1, sizeof *terminal);
    terminal->epoll_fd = -1;
    if (!set_up(terminal, color, error)) {
        terminal_close(terminal);
        return NULL;
    }
    terminal_refit(terminal);
    return terminal;
}

void terminal_close(struct terminal *terminal)
{
    if (terminal->painter) {
        painter_stop(terminal->painter);
        crash_guard_remove();
    }
    if (terminal->curses)
        delscreen(terminal->curses);
    if (terminal->keys)
        close_keys(terminal->keys);
    if (terminal->epoll_fd >= 0)
        close(terminal->epoll_fd);
    free(terminal);
}

int terminal_input_fd(const struct terminal *terminal)
{
    return terminal->epoll_fd;
}

bool terminal_receive(struct terminal *terminal)
{
    struct epoll_event event;
    if (epoll_wait(terminal->epoll_fd, &event, 1, 0) != 1)
        return true;
    if (event.events & (EPOLLHUP | EPOLLERR))
        return false;
    /* Those keys are the shell's, and a read would stop us where no signal can end us. */
    if (painter_is_in_background()) {
        listen_to_keys(terminal, false);
        return true;
    }
    char bytes[DECODER_SIZE];
    ssize_t length = read(fileno(terminal->keys), bytes, decoder_room(&terminal->decoder));
    if (length > 0)
        decoder_feed(&terminal->decoder, bytes, (size_t)length, poller_now_ns());
    return true;
}

bool terminal_next_key(struct terminal *terminal, struct input *input)
{
    return decoder_next(&terminal->decoder, poller_now_ns(), input);
}

uint64_t terminal_key_after_ns(const struct terminal *terminal)
{
    uint64_t deadline_ns = decoder_deadline_ns(&terminal->decoder);
    return deadline_ns == UINT64_MAX ? 0 : u64_excess(deadline_ns, poller_now_ns()) + 1;
}

void terminal_prepare(const struct terminal *terminal, struct canvas *canvas)
{
    canvas->colorless = painter_colors(terminal->painter) < 256;
    canvas_reset(canvas, int_min(terminal->width, SIDE_LIMIT),
                 int_min(terminal->height, SIDE_LIMIT));
}

void terminal_show(struct terminal *terminal, const struct canvas *canvas)
{
    if (!terminal->listening)
        listen_to_keys(terminal, !painter_is_in_background());
    painter_show(terminal->painter, canvas, terminal->afresh);
    terminal->afresh = false;
}

void terminal_refit(struct terminal *terminal)
{
    struct winsize size;
    /* A serial line reports 0x0; the size from terminfo is then the best guess. */
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0) {
        terminal->width = size.ws_col;
        terminal->height = size.ws_row;
    }
    terminal->afresh = true;
}

void terminal_release(struct terminal *terminal)
{
    painter_release(terminal->painter);
}
