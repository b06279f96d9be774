/* One line of typed text. All zeroes is an empty one. */
#pragma once

#include "ui/canvas.h"

#define PROMPT_SIZE 256

struct prompt {
    char text[PROMPT_SIZE];
};

/* Takes a character, Backspace, Ctrl-U or Ctrl-W, and is false for any other key. */
bool prompt_edit(struct prompt *prompt, uint32_t key);
/* Shows as much of its end as fits, and a cursor. */
void prompt_draw(const struct prompt *prompt, struct pen *pen);
