/* A key or a mouse event, apart from the terminal that it came from. */
#pragma once

#include "base/common.h"

#define INPUT_CONTROL(letter) ((letter)&0x1f)

/* Any other key is its character's code point. */
enum input_key {
    INPUT_TAB = '\t',
    INPUT_ENTER = '\n',
    INPUT_ESCAPE = 0x1b,
    INPUT_BACKSPACE = 0x7f,
    INPUT_UP = 0x110000,
    INPUT_DOWN,
    INPUT_LEFT,
    INPUT_RIGHT,
    INPUT_PAGE_UP,
    INPUT_PAGE_DOWN,
    INPUT_HOME,
    INPUT_END,
    INPUT_BACK_TAB,
    INPUT_F1,
    INPUT_F2,
    INPUT_F3,
    INPUT_F4,
    INPUT_F5,
    INPUT_F6,
    INPUT_F7,
    INPUT_F8,
    INPUT_F9,
    INPUT_F10,
    INPUT_CLICK,
    INPUT_WHEEL_UP,
    INPUT_WHEEL_DOWN,
};

struct input {
    uint32_t key;
    int x, y;    /* of the mouse */
    bool pasted; /* text for a prompt, and never a command */
};

static inline bool input_is_text(uint32_t key)
{
    return key >= ' ' && key != INPUT_BACKSPACE && key < INPUT_UP;
}
