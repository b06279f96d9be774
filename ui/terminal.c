#include "ui/terminal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/text.h"
#include "ui/crash.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <term.h>

#define ESCAPE_DELAY_MS 25
#define BACKGROUND_PAUSE_US 20000
#define SIDE_LIMIT 1000
#define MOUSE_OFF "\033[?1006;1000l"

struct terminal {
    SCREEN *curses;
    FILE *keys;
    int colors;
    attr_t attributes[INK_COUNT];
    struct canvas shown; /* empty when nothing is known to be there */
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

static void guard_against_crashes(void)
{
    static const char *const undoing[] = {"sgr0", "cnorm", "rmkx", "rmcup"};
    struct strbuf reset = {0};
    if (tigetstr("kmous"))
        strbuf_puts(&reset, MOUSE_OFF);
    for (size_t i = 0; i < ARRAY_COUNT(undoing); i++) {
        const char *sequence = tigetstr(undoing[i]);
        if (sequence) /* "$<" starts a request for padding, which is not to be sent */
            strbuf_append(&reset, sequence, strcspn(sequence, "$"));
    }
    crash_guard_install(STDOUT_FILENO, strbuf_text(&reset));
    strbuf_free(&reset);
}

static attr_t curses_attributes(uint32_t look)
{
    return (look & STYLE_BOLD ? A_BOLD : 0) | (look & STYLE_REVERSE ? A_REVERSE : 0) |
           (look & STYLE_UNDERLINE ? A_UNDERLINE : 0) | (look & STYLE_FAINT ? A_DIM : 0);
}

static void mix_inks(struct terminal *terminal, bool color)
{
    if (color && has_colors() && start_color() == OK && use_default_colors() == OK &&
        COLOR_PAIRS >= INK_COUNT)
        terminal->colors = COLORS > 256 ? 8 : COLORS; /* direct colour has no palette past 8 */
    for (int ink = INK_TEXT + 1; ink < INK_COUNT; ink++) {
        struct theme_look look = theme_look((enum ink)ink, terminal->colors);
        terminal->attributes[ink] = curses_attributes(look.attributes);
        if (terminal->colors > 0) {
            init_pair((short)ink, look.foreground, look.background);
            terminal->attributes[ink] |= COLOR_PAIR(ink);
        }
    }
}

static const struct {
    int curses;
    uint32_t key;
    const char *sequences[2]; /* what terminals send whatever TERM claims */
} special_keys[] = {
    {KEY_UP, INPUT_UP, {"\033[A"}},
    {KEY_DOWN, INPUT_DOWN, {"\033[B"}},
    {KEY_RIGHT, INPUT_RIGHT, {"\033[C"}},
    {KEY_LEFT, INPUT_LEFT, {"\033[D"}},
    {KEY_PPAGE, INPUT_PAGE_UP, {"\033[5~"}},
    {KEY_NPAGE, INPUT_PAGE_DOWN, {"\033[6~"}},
    {KEY_HOME, INPUT_HOME, {"\033[1~", "\033[H"}},
    {KEY_END, INPUT_END, {"\033[4~", "\033[F"}},
    {KEY_BTAB, INPUT_BACK_TAB, {"\033[Z"}},
    {KEY_F(1), INPUT_F1, {"\033OP", "\033[11~"}},
    {KEY_F(10), INPUT_F10, {"\033[21~"}},
    {KEY_ENTER, INPUT_ENTER, {NULL}},
    {KEY_BACKSPACE, INPUT_BACKSPACE, {NULL}},
};

static void listen_to_keys(void)
{
    cbreak();
    noecho();
    nodelay(stdscr, TRUE);
    keypad(stdscr, TRUE);
    set_escdelay(ESCAPE_DELAY_MS);
    typeahead(-1);
    mouseinterval(0);
    mousemask(BUTTON1_PRESSED | BUTTON4_PRESSED | BUTTON5_PRESSED, NULL);
    for (size_t i = 0; i < ARRAY_COUNT(special_keys); i++) {
        for (size_t j = 0; j < ARRAY_COUNT(special_keys[i].sequences); j++) {
            const char *sequence = special_keys[i].sequences[j];
            if (sequence && key_defined(sequence) == 0)
                define_key(sequence, special_keys[i].curses);
        }
    }
}

struct terminal *terminal_open(bool color, struct error *error)
{
    const char *type = choose_type();
    FILE *keys = type ? open_keys() : NULL;
    SCREEN *curses = keys ? newterm(type, stdout, keys) : NULL;
    if (!curses) {
        if (keys)
            close_keys(keys);
        error_fail(error, "cannot set up the terminal; check TERM, or use -b for text");
        return NULL;
    }
    struct terminal *terminal = mem_zeroed(1, sizeof *terminal);
    terminal->curses = curses;
    terminal->keys = keys;
    mix_inks(terminal, color);
    listen_to_keys();
    curs_set(0);
    leaveok(stdscr, TRUE);
    /*
     * Until it has been left once, ncurses writes after every movement of the cursor. Leaving also
     * brings back the shell's modes for the guard to remember. The first terminal_show returns.
     */
    endwin();
    guard_against_crashes();
    terminal_refit(terminal);
    return terminal;
}

void terminal_close(struct terminal *terminal)
{
    terminal_release(terminal);
    crash_guard_remove();
    delscreen(terminal->curses);
    close_keys(terminal->keys);
    canvas_free(&terminal->shown);
    free(terminal);
}

int terminal_input_fd(const struct terminal *terminal)
{
    return fileno(terminal->keys);
}

static struct input read_mouse(void)
{
    MEVENT event;
    if (getmouse(&event) != OK)
        return (struct input){0};
    struct input input = {.x = event.x, .y = event.y};
    if (event.bstate & BUTTON1_PRESSED)
        input.key = INPUT_CLICK;
    else if (event.bstate & BUTTON4_PRESSED)
        input.key = INPUT_WHEEL_UP;
    else if (event.bstate & BUTTON5_PRESSED)
        input.key = INPUT_WHEEL_DOWN;
    return input;
}

static bool is_in_background(void)
{
    pid_t group = tcgetpgrp(STDOUT_FILENO);
    return group > 0 && group != getpgrp();
}

bool terminal_read(struct terminal *terminal, struct input *input)
{
    (void)terminal;
    /* Those keys are the shell's, and a read would stop us where no signal can end us. */
    if (is_in_background()) {
        usleep(BACKGROUND_PAUSE_US);
        return false;
    }
    wint_t code;
    int kind = get_wch(&code);
    *input = (struct input){0};
    if (kind == ERR)
        return false;
    if (kind != KEY_CODE_YES)
        input->key = code == '\b' ? INPUT_BACKSPACE : code == '\r' ? INPUT_ENTER : code;
    else if (code == KEY_MOUSE)
        *input = read_mouse();
    for (size_t i = 0; kind == KEY_CODE_YES && i < ARRAY_COUNT(special_keys); i++)
        if (special_keys[i].curses == (int)code)
            input->key = special_keys[i].key;
    return true;
}

void terminal_prepare(const struct terminal *terminal, struct canvas *canvas)
{
    canvas->colorless = terminal->colors < 256;
    canvas_reset(canvas, int_min(COLS, SIDE_LIMIT), int_min(LINES, SIDE_LIMIT));
}

static void put_cell(const struct terminal *terminal, int x, int y, struct canvas_cell cell)
{
    attr_t look = terminal->attributes[cell.style & STYLE_INK_MASK] | curses_attributes(cell.style);
    wchar_t text[] = {(wchar_t)cell.code, (wchar_t)cell.mark, 0};
    cchar_t character;
    setcchar(&character, text, look & ~A_COLOR, (short)PAIR_NUMBER(look), NULL);
    mvadd_wch(y, x, &character);
}

void terminal_show(struct terminal *terminal, const struct canvas *canvas)
{
    bool returning = isendwin();
    if (returning && is_in_background())
        return;
    struct canvas *shown = &terminal->shown;
    if (shown->width != canvas->width || shown->height != canvas->height) {
        canvas_reset(shown, canvas->width, canvas->height);
        clear();
    }
    for (int y = 0; y < canvas->height; y++) {
        const struct canvas_cell *wanted = canvas_row(canvas, y);
        struct canvas_cell *there = canvas_row(shown, y);
        for (int x = 0; x < canvas->width; x++) {
            if (wanted[x].code && memcmp(&wanted[x], &there[x], sizeof *there) != 0)
                put_cell(terminal, x, y, wanted[x]);
            there[x] = wanted[x];
        }
    }
    refresh();
    if (returning) /* ncurses would leave this until after the first key */
        keypad(stdscr, TRUE);
}

void terminal_refit(struct terminal *terminal)
{
    struct winsize size;
    /* A serial line reports 0x0; the size from terminfo is then the best guess. */
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0)
        resize_term(int_min(size.ws_row, SIDE_LIMIT), int_min(size.ws_col, SIDE_LIMIT));
    canvas_free(&terminal->shown);
}

void terminal_release(struct terminal *terminal)
{
    if (!isendwin() && !is_in_background())
        endwin();
    canvas_free(&terminal->shown);
}
