/*
 * What each colour means, and how it looks with 256, 8 or no colours. Text keeps the terminal's own
 * background, and its colours are mid-tones that read on black and on white.
 */
#pragma once

#include "base/common.h"

enum ink {
    INK_TEXT,
    INK_DIM,  /* units, zeroes, what has ended */
    INK_RULE, /* lines and the empty part of a bar */
    INK_ACCENT,
    INK_LOW,  /* load; what has fallen */
    INK_HIGH, /* load near its limit; what has risen or keeps a task waiting */
    INK_USER,
    INK_KERNEL,
    INK_WARNING, /* doubt alone: a value that is not exact, a note */
    INK_ERROR,
    INK_SELECTED,
    INK_BADGE_LIVE,
    INK_BADGE_HELD,
    INK_BADGE_PAST,
    INK_BADGE_OFF,
    INK_FLAME_USER,
    INK_FLAME_KERNEL = INK_FLAME_USER + 4,
    INK_FLAME_MATCH = INK_FLAME_KERNEL + 4,
    /* Backgrounds for the parts of stacked bars, and for change in a flame graph. */
    INK_ON_GREEN,
    INK_ON_RED,
    INK_ON_PINK,
    INK_ON_ORANGE,
    INK_ON_PURPLE,
    INK_ON_BLUE,
    INK_ON_TEAL,
    INK_ON_PALE_BLUE,
    INK_ON_PALE_RED,
    INK_ON_GREY,
    INK_ON_SLATE,
    INK_COUNT,
};

#define FLAME_SHADES (INK_FLAME_KERNEL - INK_FLAME_USER)

/* An ink, or-ed with any of the STYLE_ bits. */
typedef uint16_t style;

#define STYLE_INK_MASK 0xff
#define STYLE_BOLD 0x100
#define STYLE_REVERSE 0x200
#define STYLE_UNDERLINE 0x400
#define STYLE_FAINT 0x800

#define THEME_DEFAULT_COLOR (-1)

struct theme_look {
    short foreground;
    short background;
    style attributes;
};

/* `colors` is how many the terminal has, or 0 for none. */
struct theme_look theme_look(enum ink ink, int colors);
/* The ink for a load from 0 to 1. */
enum ink theme_load_ink(double load);
/* What stands for a character where only ASCII can be shown. */
char theme_ascii(uint32_t code);
