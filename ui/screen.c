#include "ui/screen.h"

#include "base/mem.h"
#include "ui/dispatch.h"
#include "ui/display.h"
#include "ui/terminal.h"

/* A flood of input must not hold up a tick. What is left makes the descriptor readable again. */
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

static void on_change(void *context)
{
    struct screen *screen = context;
    draw(screen);
    terminal_show(screen->terminal, &screen->ui->canvas);
}

static void on_resize(void *context)
{
    struct screen *screen = context;
    screen->ui->wants_repaint = false;
    terminal_refit(screen->terminal);
    on_change(screen);
}

static void on_input(void *context)
{
    struct screen *screen = context;
    struct input input;
    for (int i = 0; i < KEYS_PER_TURN && terminal_read(screen->terminal, &input); i++) {
        /* A key acts on what the keys before it would have shown. */
        if (i > 0)
            draw(screen);
        else
            ui_sync(screen->ui);
        dispatch_input(screen->ui, input);
    }
    if (screen->ui->wants_repaint)
        on_resize(screen);
    else
        on_change(screen);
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
    return display_redraw_after_ns(screen->ui);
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

void screen_close(struct screen *screen)
{
    terminal_close(screen->terminal);
    display_destroy(screen->ui);
    free(screen);
}
