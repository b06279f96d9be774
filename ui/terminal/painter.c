#include "ui/terminal/painter.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/mem.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>

#define STACK_BYTES (256 << 10)
#define RELEASE_PATIENCE_S 1
#define MOUSE_ON "\033[?1006;1000h"
#define MOUSE_OFF "\033[?1006;1000l"
#define BRACKETED_PASTE_ON "\033[?2004h"
#define BRACKETED_PASTE_OFF "\033[?2004l"

/* What the thread is to do next, in this order. */
struct request {
    bool release, show, afresh, stop;
};

struct painter {
    pthread_t thread;
    int colors;
    attr_t attributes[INK_COUNT];
    struct strbuf modes_on, modes_off, reset;

    pthread_mutex_t lock; /* for the next four */
    pthread_cond_t changed;
    struct request request;
    struct canvas newest;
    bool busy;

    struct canvas wanted, shown; /* the thread's own */
};

static attr_t curses_attributes(uint32_t look)
{
    return (look & STYLE_BOLD ? A_BOLD : 0) | (look & STYLE_REVERSE ? A_REVERSE : 0) |
           (look & STYLE_UNDERLINE ? A_UNDERLINE : 0) | (look & STYLE_FAINT ? A_DIM : 0);
}

static void mix_inks(struct painter *painter, bool color)
{
    if (color && has_colors() && start_color() == OK && use_default_colors() == OK &&
        COLOR_PAIRS >= INK_COUNT)
        painter->colors = COLORS > 256 ? 8 : COLORS; /* direct colour has no palette past 8 */
    for (int ink = INK_TEXT + 1; ink < INK_COUNT; ink++) {
        struct theme_look look = theme_look((enum ink)ink, painter->colors);
        painter->attributes[ink] = curses_attributes(look.attributes);
        if (painter->colors > 0) {
            init_pair((short)ink, look.foreground, look.background);
            painter->attributes[ink] |= COLOR_PAIR(ink);
        }
    }
}

static void compose_sequences(struct painter *painter)
{
    static const char *const undoing[] = {"sgr0", "cnorm", "rmkx", "rmcup"};
    if (tigetstr("kmous")) {
        strbuf_puts(&painter->modes_on, MOUSE_ON);
        strbuf_puts(&painter->modes_off, MOUSE_OFF);
    }
    /* terminfo seldom lists bracketed paste. An ANSI terminal without it ignores the request. */
    if (strncmp(tigetstr("cup"), "\033[", 2) == 0) {
        strbuf_puts(&painter->modes_on, BRACKETED_PASTE_ON);
        strbuf_puts(&painter->modes_off, BRACKETED_PASTE_OFF);
    }
    strbuf_puts(&painter->reset, strbuf_text(&painter->modes_off));
    for (size_t i = 0; i < ARRAY_COUNT(undoing); i++) {
        const char *sequence = tigetstr(undoing[i]);
        if (sequence) /* "$<" starts a request for padding, which is not to be sent */
            strbuf_append(&painter->reset, sequence, strcspn(sequence, "$"));
    }
}

bool painter_is_in_background(void)
{
    pid_t group = tcgetpgrp(STDOUT_FILENO);
    return group > 0 && group != getpgrp();
}

static void put_cell(const struct painter *painter, int x, int y, struct canvas_cell cell)
{
    attr_t look = painter->attributes[cell.style & STYLE_INK_MASK] | curses_attributes(cell.style);
    wchar_t text[] = {(wchar_t)cell.code, (wchar_t)cell.combining, 0};
    cchar_t character;
    setcchar(&character, text, look & ~A_COLOR, (short)PAIR_NUMBER(look), NULL);
    mvadd_wch(y, x, &character);
}

static void swap_canvases(struct canvas *a, struct canvas *b)
{
    struct canvas held = *a;
    *a = *b;
    *b = held;
}

static void show(struct painter *painter, bool afresh)
{
    bool returning = isendwin();
    if (returning && painter_is_in_background())
        return;
    const struct canvas *canvas = &painter->wanted;
    struct canvas *shown = &painter->shown;
    if (afresh || returning || shown->width != canvas->width || shown->height != canvas->height) {
        resize_term(canvas->height, canvas->width);
        canvas_reset(shown, canvas->width, canvas->height);
        clear();
    }
    for (int y = 0; y < canvas->height; y++) {
        const struct canvas_cell *wanted = canvas_row(canvas, y);
        const struct canvas_cell *there = canvas_row(shown, y);
        for (int x = 0; x < canvas->width; x++)
            if (wanted[x].code && memcmp(&wanted[x], &there[x], sizeof *there) != 0)
                put_cell(painter, x, y, wanted[x]);
    }
    swap_canvases(&painter->wanted, shown);
    if (returning) {
        strbuf_write(&painter->modes_on, STDOUT_FILENO);
        keypad(stdscr, TRUE);
    }
    refresh();
}

static void release(const struct painter *painter)
{
    if (isendwin() || painter_is_in_background())
        return;
    strbuf_write(&painter->modes_off, STDOUT_FILENO);
    endwin();
}

static void *serve(void *context)
{
    struct painter *painter = context;
    for (struct request request = {0}; !request.stop;) {
        pthread_mutex_lock(&painter->lock);
        painter->busy = false;
        pthread_cond_broadcast(&painter->changed);
        while (!painter->request.release && !painter->request.show)
            pthread_cond_wait(&painter->changed, &painter->lock);
        request = painter->request;
        painter->request = (struct request){0};
        painter->busy = true;
        if (request.show)
            swap_canvases(&painter->newest, &painter->wanted);
        pthread_mutex_unlock(&painter->lock);
        if (request.release)
            release(painter);
        if (request.show)
            show(painter, request.afresh);
    }
    return NULL;
}

/* The loop takes all signals but those of a crash, which go to the thread that caused them. */
static int start_thread(struct painter *painter)
{
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < ARRAY_COUNT(crashes); i++)
        sigdelset(&blocked, crashes[i]);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int status = pthread_create(&painter->thread, &attributes, serve, painter);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return status;
}

static void destroy(struct painter *painter)
{
    pthread_cond_destroy(&painter->changed);
    pthread_mutex_destroy(&painter->lock);
    canvas_free(&painter->newest);
    canvas_free(&painter->wanted);
    canvas_free(&painter->shown);
    strbuf_free(&painter->modes_on);
    strbuf_free(&painter->modes_off);
    strbuf_free(&painter->reset);
    free(painter);
}

struct painter *painter_start(bool color, struct error *error)
{
    struct painter *painter = mem_zeroed(1, sizeof *painter);
    mix_inks(painter, color);
    compose_sequences(painter);
    cbreak();
    noecho();
    typeahead(-1);
    curs_set(0);
    leaveok(stdscr, TRUE);
    /* Until it has been left once, ncurses writes after every movement of the cursor. */
    endwin();

    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&painter->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&painter->lock, NULL);
    int status = start_thread(painter);
    if (status == 0)
        return painter;
    destroy(painter);
    error_fail(error, "cannot start the screen's thread: %s; raise ulimit -u and -v, or use -b",
               strerror(status));
    return NULL;
}

void painter_stop(struct painter *painter)
{
    pthread_mutex_lock(&painter->lock);
    painter->request = (struct request){.release = true, .stop = true};
    pthread_mutex_unlock(&painter->lock);
    pthread_cond_broadcast(&painter->changed);
    pthread_join(painter->thread, NULL);
    destroy(painter);
}

int painter_colors(const struct painter *painter)
{
    return painter->colors;
}

void painter_show(struct painter *painter, const struct canvas *canvas, bool afresh)
{
    pthread_mutex_lock(&painter->lock);
    canvas_copy(&painter->newest, canvas);
    painter->request.show = true;
    painter->request.afresh |= afresh;
    pthread_mutex_unlock(&painter->lock);
    pthread_cond_broadcast(&painter->changed);
}

void painter_release(struct painter *painter)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += RELEASE_PATIENCE_S;
    pthread_mutex_lock(&painter->lock);
    painter->request = (struct request){.release = true};
    pthread_cond_broadcast(&painter->changed);
    while ((painter->request.release || painter->busy) &&
           pthread_cond_timedwait(&painter->changed, &painter->lock, &deadline) == 0)
        continue;
    pthread_mutex_unlock(&painter->lock);
}

const char *painter_reset_sequence(const struct painter *painter)
{
    return strbuf_text(&painter->reset);
}
