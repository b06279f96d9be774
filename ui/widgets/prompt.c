#include "ui/widgets/prompt.h"

#include <limits.h>
#include <string.h>
#include <wchar.h>

#include "base/text.h"
#include "ui/input.h"

static size_t without_last_character(const char *text, size_t length)
{
    while (length > 0 && (text[--length] & 0xc0) == 0x80)
        continue;
    return length;
}

static size_t without_last_word(const char *text, size_t length)
{
    while (length > 0 && text[length - 1] == ' ')
        length--;
    while (length > 0 && text[length - 1] != ' ')
        length--;
    return length;
}

static size_t with_character(char *text, size_t length, uint32_t code)
{
    if (length + MB_LEN_MAX >= PROMPT_SIZE)
        return length;
    size_t added = wcrtomb(text + length, (wchar_t)code, &(mbstate_t){0});
    return added == (size_t)-1 ? length : length + added;
}

bool prompt_edit(struct prompt *prompt, uint32_t key)
{
    size_t length = strlen(prompt->text);
    if (input_is_text(key))
        length = with_character(prompt->text, length, key);
    else if (key == INPUT_BACKSPACE)
        length = without_last_character(prompt->text, length);
    else if (key == INPUT_CONTROL('w'))
        length = without_last_word(prompt->text, length);
    else if (key == INPUT_CONTROL('u'))
        length = 0;
    else
        return false;
    prompt->text[length] = '\0';
    return true;
}

void prompt_draw(const struct prompt *prompt, struct pen *pen)
{
    const char *text = prompt->text;
    while (*text && pen_measure(pen, text) >= pen->room.width)
        text_decode(&text);
    pen_text(pen, STYLE_BOLD, text);
    pen_text(pen, STYLE_REVERSE, " ");
}
