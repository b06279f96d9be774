/* The bottom line: the keys that matter in the active pane, or the question being answered. */
#pragma once

#include "base/vec.h"
#include "ui/pane.h"

struct keybar_button {
    struct rect area;
    uint32_t key;
};

struct keybar {
    VEC(struct keybar_button) buttons;
};

void keybar_draw(struct ui *ui, struct rect area);
/* The key that a click there stands for, or 0. */
uint32_t keybar_key_at(const struct keybar *keybar, int x, int y);
