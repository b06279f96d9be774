#include "ui/theme.h"

enum basic_color {
    OWN = THEME_DEFAULT_COLOR,
    BLACK,
    RED,
    GREEN,
    YELLOW,
    BLUE,
    MAGENTA,
    CYAN,
    WHITE,
};

static const struct {
    struct theme_look rich, basic;
    style plain;
} looks[INK_COUNT] = {
    [INK_TEXT] = {{OWN, OWN, 0}, {OWN, OWN, 0}, 0},
    [INK_DIM] = {{244, OWN, 0}, {OWN, OWN, STYLE_FAINT}, 0},
    [INK_RULE] = {{242, OWN, 0}, {OWN, OWN, STYLE_FAINT}, 0},
    [INK_ACCENT] = {{33, OWN, 0}, {CYAN, OWN, 0}, 0},
    [INK_LOW] = {{35, OWN, 0}, {GREEN, OWN, 0}, 0},
    [INK_HIGH] = {{197, OWN, 0}, {RED, OWN, 0}, 0},
    [INK_USER] = {{32, OWN, 0}, {CYAN, OWN, 0}, 0},
    [INK_KERNEL] = {{134, OWN, 0}, {MAGENTA, OWN, 0}, 0},
    [INK_WARNING] = {{172, OWN, 0}, {YELLOW, OWN, 0}, 0},
    [INK_ERROR] = {{197, OWN, STYLE_BOLD}, {RED, OWN, STYLE_BOLD}, STYLE_BOLD},
    [INK_SELECTED] = {{231, 25, 0}, {BLACK, CYAN, 0}, STYLE_REVERSE},
    [INK_BADGE_LIVE] = {{231, 29, STYLE_BOLD}, {BLACK, GREEN, 0}, STYLE_REVERSE},
    [INK_BADGE_HELD] = {{16, 214, STYLE_BOLD}, {BLACK, YELLOW, 0}, STYLE_REVERSE},
    [INK_BADGE_PAST] = {{231, 97, STYLE_BOLD}, {WHITE, MAGENTA, 0}, STYLE_REVERSE},
    [INK_BADGE_OFF] = {{231, 161, STYLE_BOLD}, {WHITE, RED, 0}, STYLE_REVERSE},
    [INK_FLAME_USER] = {{16, 209, 0}, {BLACK, YELLOW, 0}, 0},
    [INK_FLAME_USER + 1] = {{16, 215, 0}, {BLACK, GREEN, 0}, 0},
    [INK_FLAME_USER + 2] = {{16, 221, 0}, {BLACK, YELLOW, 0}, 0},
    [INK_FLAME_USER + 3] = {{16, 216, 0}, {BLACK, GREEN, 0}, 0},
    [INK_FLAME_KERNEL] = {{16, 141, 0}, {WHITE, MAGENTA, 0}, 0},
    [INK_FLAME_KERNEL + 1] = {{16, 147, 0}, {WHITE, MAGENTA, 0}, 0},
    [INK_FLAME_KERNEL + 2] = {{16, 177, 0}, {WHITE, MAGENTA, 0}, 0},
    [INK_FLAME_KERNEL + 3] = {{16, 183, 0}, {WHITE, MAGENTA, 0}, 0},
    [INK_FLAME_MATCH] = {{16, 86, STYLE_BOLD}, {WHITE, RED, 0}, STYLE_BOLD | STYLE_UNDERLINE},
    [INK_ON_GREEN] = {{16, 71, 0}, {BLACK, GREEN, 0}, 0},
    [INK_ON_RED] = {{231, 160, 0}, {WHITE, RED, 0}, 0},
    [INK_ON_PINK] = {{231, 162, 0}, {WHITE, MAGENTA, 0}, 0},
    [INK_ON_ORANGE] = {{16, 209, 0}, {BLACK, YELLOW, 0}, 0},
    [INK_ON_PURPLE] = {{231, 97, 0}, {WHITE, MAGENTA, 0}, 0},
    [INK_ON_BLUE] = {{231, 26, 0}, {WHITE, BLUE, 0}, 0},
    [INK_ON_TEAL] = {{16, 73, 0}, {BLACK, CYAN, 0}, 0},
    [INK_ON_PALE_BLUE] = {{16, 111, 0}, {BLACK, CYAN, 0}, 0},
    [INK_ON_PALE_RED] = {{16, 217, 0}, {BLACK, YELLOW, 0}, 0},
    [INK_ON_GREY] = {{16, 248, 0}, {BLACK, WHITE, 0}, 0},
    [INK_ON_SLATE] = {{231, 60, 0}, {WHITE, BLUE, 0}, 0},
};

struct theme_look theme_look(enum ink ink, int colors)
{
    if (colors >= 256)
        return looks[ink].rich;
    if (colors >= 8)
        return looks[ink].basic;
    return (struct theme_look){OWN, OWN, looks[ink].plain};
}

enum ink theme_load_ink(double load)
{
    return load >= 0.85 ? INK_HIGH : INK_LOW;
}

char theme_ascii(uint32_t code)
{
    static const struct {
        uint32_t code;
        char ascii;
    } twins[] = {
        {U'─', '-'}, {U'━', '='}, {U'╸', '='}, {U'┄', '.'}, {U'│', '|'}, {U'┃', '#'}, {U'┤', '|'},
        {U'▁', '_'}, {U'▂', '.'}, {U'▃', ':'}, {U'▄', '-'}, {U'▅', '='}, {U'▆', '+'}, {U'▇', '*'},
        {U'█', '#'}, {U'▏', '|'}, {U'■', '#'}, {U'▼', 'v'}, {U'▲', '^'}, {U'▸', '>'}, {U'←', '<'},
        {U'→', '>'}, {U'↑', '^'}, {U'↓', 'v'}, {U'‹', '<'}, {U'›', '>'}, {U'×', 'x'}, {U'…', '>'},
        {U'·', '.'}, {U'µ', 'u'}, {U'●', '*'}, {U'✓', '+'}, {U'├', '|'}, {U'└', '`'}, {U'Δ', 'd'},
    };
    for (size_t i = 0; i < ARRAY_COUNT(twins); i++)
        if (twins[i].code == code)
            return twins[i].ascii;
    return '?';
}
