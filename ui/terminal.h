/*
 * The terminal, through ncurses: shows a canvas, reads keys and the mouse, and is always given back
 * as it was found.
 */
#pragma once

#include "base/error.h"
#include "ui/canvas.h"
#include "ui/input.h"

struct terminal;

/* As screen_available. */
bool terminal_available(struct strbuf *notice);
struct terminal *terminal_open(bool color, struct error *error);
void terminal_close(struct terminal *terminal);

int terminal_input_fd(const struct terminal *terminal);
/* False when no key waits. */
bool terminal_read(struct terminal *terminal, struct input *input);

/* Blanks the canvas, at the terminal's size. */
void terminal_prepare(const struct terminal *terminal, struct canvas *canvas);
/* Sends only what differs from the canvas shown before. */
void terminal_show(struct terminal *terminal, const struct canvas *canvas);
/* Reads the size again, and makes the next terminal_show send everything. */
void terminal_refit(struct terminal *terminal);
/* Gives the terminal back until a terminal_show finds us in the foreground. */
void terminal_release(struct terminal *terminal);
