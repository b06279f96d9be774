/*
 * The terminal, through ncurses: shows a canvas, reads keys and the mouse, and is always given back
 * as it was found. Between opening and closing, only terminal_release waits for it.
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
/* Takes the bytes that wait there. False if the terminal has hung up. */
bool terminal_receive(struct terminal *terminal);
/* False when no whole key has been received. */
bool terminal_next_key(struct terminal *terminal, struct input *input);
/* How soon terminal_next_key is worth calling even if nothing more arrives, or 0. */
uint64_t terminal_key_after_ns(const struct terminal *terminal);

/* Blanks the canvas, at the terminal's size. */
void terminal_prepare(const struct terminal *terminal, struct canvas *canvas);
/* Sends only what differs from the canvas shown before. */
void terminal_show(struct terminal *terminal, const struct canvas *canvas);
/* Reads the size again, and makes the next terminal_show send everything. */
void terminal_refit(struct terminal *terminal);
/* Gives the terminal back until a terminal_show finds us in the foreground. Waits 1 s at most. */
void terminal_release(struct terminal *terminal);
