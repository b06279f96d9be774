#include "ui/screen.h"

#include "base/mem.h"
#include "ui/dispatch.h"
#include "ui/display.h"
#include "ui/terminal/crash.h"
#include "ui/terminal/terminal.h"

/* A flood of input must not hold up a tick. The rest waits for the next turn. */
#define KEYS_PER_TURN 64

struct screen {
    struct terminal *terminal;
    struct ui *ui;
};

bool screen_available(struct strbuf *notice)
{
    return terminal_available(notice);
}

static void draw(struct screen *screen)
{
    ui_sync(screen->ui);
    terminal_prepare(screen->terminal, &screen->ui->canvas);
    display_draw(screen->ui);
}

static void take_keys(struct screen *screen)
{
    struct input input;
    for (int i = 0; i < KEYS_PER_TURN && terminal_next_key(screen->terminal, &input); i++) {
        /* A key acts on what the keys before it would have shown. */
        if (i > 0 && !input.pasted)
            draw(screen);
        else if (i == 0)
            ui_sync(screen->ui);
        dispatch_input(screen->ui, input);
    }
}

static void on_change(void *context)
{
    struct screen *screen = context;
    take_keys(screen);
    if (screen->ui->wants_repaint)
        terminal_refit(screen->terminal);
    screen->ui->wants_repaint = false;
    draw(screen);
    terminal_show(screen->terminal, &screen->ui->canvas);
}

static void on_resize(void *context)
{
    struct screen *screen = context;
    screen->ui->wants_repaint = true;
    on_change(screen);
}

static void on_input(void *context)
{
    struct screen *screen = context;
    if (terminal_receive(screen->terminal))
        on_change(screen);
    else
        ui_command(screen->ui, COMMAND_QUIT, NULL);
}

static void on_suspend(void *context)
{
    struct screen *screen = context;
    terminal_release(screen->terminal);
}

/* After SIGSTOP the shell has had the terminal too, so it is set up afresh either way. */
static void on_resume(void *context)
{
    on_suspend(context);
    on_resize(context);
}

static uint64_t repaint_after_ns(void *context)
{
    const struct screen *screen = context;
    uint64_t key_ns = terminal_key_after_ns(screen->terminal);
    uint64_t redraw_ns = display_redraw_after_ns(screen->ui);
    return key_ns && redraw_ns ? u64_min(key_ns, redraw_ns) : key_ns + redraw_ns;
}

struct screen *screen_open(struct session *session, const struct options *options,
                           struct frontend *frontend, struct error *error)
{
    struct terminal *terminal = terminal_open(!options->no_color, error);
    if (!terminal)
        return NULL;
    struct screen *screen = mem_zeroed(1, sizeof *screen);
    *screen = (struct screen){terminal, display_create(session, options)};
    *frontend = (struct frontend){
        .context = screen,
        .input_fd = terminal_input_fd(terminal),
        .on_input = on_input,
        .on_change = on_change,
        .on_resize = on_resize,
        .on_suspend = on_suspend,
        .on_resume = on_resume,
        .repaint_after_ns = repaint_after_ns,
    };
    return screen;
}

void screen_leave(struct screen *screen)
{
    terminal_release(screen->terminal);
}

void screen_abandon(void)
{
    crash_guard_restore_terminal();
}

void screen_close(struct screen *screen)
{
    terminal_close(screen->terminal);
    display_destroy(screen->ui);
    free(screen);
}
