#include "ui/terminal/decoder.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#define ESC '\033'
#define PASTE_START "\033[200~"
#define PASTE_END "\033[201~"

/* How long a silence makes Esc a key, ends an unfinished sequence, and ends an unfinished paste. */
#define ESCAPE_PATIENCE_NS (25 * NS_PER_MS)
#define SEQUENCE_PATIENCE_NS (500 * NS_PER_MS)
#define PASTE_PATIENCE_NS (3 * NS_PER_S)

/* These follow Esc. */
static const struct key_sequence common_keys[] = {
    {"[A", INPUT_UP},       {"OA", INPUT_UP},         {"[B", INPUT_DOWN},  {"OB", INPUT_DOWN},
    {"[C", INPUT_RIGHT},    {"OC", INPUT_RIGHT},      {"[D", INPUT_LEFT},  {"OD", INPUT_LEFT},
    {"[H", INPUT_HOME},     {"OH", INPUT_HOME},       {"[1~", INPUT_HOME}, {"[7~", INPUT_HOME},
    {"[F", INPUT_END},      {"OF", INPUT_END},        {"[4~", INPUT_END},  {"[8~", INPUT_END},
    {"[5~", INPUT_PAGE_UP}, {"[6~", INPUT_PAGE_DOWN}, {"OP", INPUT_F1},    {"[11~", INPUT_F1},
    {"[[A", INPUT_F1},      {"[15~", INPUT_F5},       {"[[E", INPUT_F5},   {"[20~", INPUT_F9},
    {"[21~", INPUT_F10},    {"[Z", INPUT_BACK_TAB},   {"OM", INPUT_ENTER}, {"OX", '='},
    {"OQ", INPUT_F2},       {"[12~", INPUT_F2},       {"[[B", INPUT_F2},   {"OR", INPUT_F3},
    {"[13~", INPUT_F3},     {"[[C", INPUT_F3},        {"OS", INPUT_F4},    {"[14~", INPUT_F4},
    {"[[D", INPUT_F4},      {"[17~", INPUT_F6},       {"[18~", INPUT_F7},  {"[19~", INPUT_F8},
};

void decoder_define(struct decoder *decoder, const char *sequence, uint32_t key)
{
    if (decoder->own_key_count == DECODER_OWN_KEY_LIMIT || sequence[0] != ESC)
        return;
    struct key_sequence *own = &decoder->own_keys[decoder->own_key_count++];
    snprintf(own->bytes, sizeof own->bytes, "%s", sequence + 1);
    own->key = key;
}

static bool is_same(const char *bytes, size_t length, const char *text)
{
    return strlen(text) == length && memcmp(bytes, text, length) == 0;
}

/* The key for the bytes after an Esc, or 0. */
static uint32_t look_up(const struct decoder *decoder, const char *bytes, size_t length)
{
    /* The keypad sends "Oj" to "Oy" for "*+,-./" and the digits. */
    if (length == 2 && bytes[0] == 'O' && bytes[1] >= 'j' && bytes[1] <= 'y')
        return (uint32_t)(bytes[1] - 'j' + '*');
    for (size_t i = 0; i < ARRAY_COUNT(common_keys); i++)
        if (is_same(bytes, length, common_keys[i].bytes))
            return common_keys[i].key;
    for (size_t i = 0; i < decoder->own_key_count; i++)
        if (is_same(bytes, length, decoder->own_keys[i].bytes))
            return decoder->own_keys[i].key;
    return 0;
}

size_t decoder_room(const struct decoder *decoder)
{
    size_t used = decoder->end - decoder->start + 1; /* one for an Esc that is put back */
    return u64_excess(DECODER_SIZE, used);
}

void decoder_feed(struct decoder *decoder, const char *bytes, size_t length, uint64_t now_ns)
{
    decoder->end -= decoder->start;
    memmove(decoder->bytes, decoder->bytes + decoder->start, decoder->end);
    decoder->start = 0;
    uint64_t silence_ns = now_ns - decoder->last_byte_ns;
    decoder->pasting &= silence_ns < PASTE_PATIENCE_NS;
    /* A slow link can deliver an Esc well before the rest of its sequence. */
    if (decoder->after_lone_escape && silence_ns < SEQUENCE_PATIENCE_NS && length > 1 &&
        look_up(decoder, bytes, length))
        decoder->bytes[decoder->end++] = ESC;
    memcpy(decoder->bytes + decoder->end, bytes, length);
    decoder->end += length;
    decoder->last_byte_ns = now_ns;
    decoder->after_lone_escape = false;
}

/* Like the functions below, returns the bytes taken, or 0 if more must come. */
static size_t measure_character(const char *bytes, size_t length, uint32_t *code)
{
    wchar_t wide;
    size_t taken = mbrtowc(&wide, bytes, length, &(mbstate_t){0});
    *code = taken <= length ? (uint32_t)wide : 0;
    return taken == (size_t)-2 ? 0 : taken == 0 || taken > length ? 1 : taken;
}

/* "Esc [" or "Esc O", parameters, and a final character. */
static size_t measure_control(const char *bytes, size_t length)
{
    bool csi = bytes[1] == '[';
    if (csi && length > 2 && (bytes[2] == 'M' || bytes[2] == '[')) {
        size_t whole = bytes[2] == 'M' ? 6 : 4; /* an old mouse report; a Linux console's F key */
        return length >= whole ? whole : 0;
    }
    for (size_t i = 2; i < length; i++) {
        if (bytes[i] == ESC)
            return i;
        /* rxvt ends its shifted keys with '$'. */
        if ((unsigned char)bytes[i] >= '@' || (bytes[i] == '$' && bytes[2] != '?'))
            return i + 1;
    }
    return 0;
}

/* A terminal's reply, which runs to a bell or to "Esc \". */
static size_t measure_string(const char *bytes, size_t length)
{
    for (size_t i = 2; i < length; i++)
        if (bytes[i] == '\a' || bytes[i] == ESC)
            return i + (bytes[i] == '\a');
    return 0;
}

static size_t measure_sequence(const char *bytes, size_t length)
{
    if (length < 2 || (length == 2 && bytes[1] == ESC))
        return 0;
    if (bytes[1] == '[' || bytes[1] == 'O')
        return measure_control(bytes, length);
    if (bytes[1] && strchr("]P_^X", bytes[1]))
        return measure_string(bytes, length);
    if (bytes[1] == ESC)
        return 1;
    uint32_t code;
    size_t chord = measure_character(bytes + 1, length - 1, &code);
    return chord ? 1 + chord : 0;
}

static struct input mouse_input(long button, long x, long y)
{
    const long modifiers = 4 | 8 | 16;
    button &= ~modifiers;
    uint32_t key = button == 0    ? INPUT_CLICK
                   : button == 64 ? INPUT_WHEEL_UP
                   : button == 65 ? INPUT_WHEEL_DOWN
                                  : 0;
    if (x < 1 || y < 1 || x > INT16_MAX || y > INT16_MAX)
        return (struct input){0};
    return (struct input){.key = key, .x = (int)x - 1, .y = (int)y - 1};
}

static struct input read_sequence(const struct decoder *decoder, const char *bytes, size_t length)
{
    const unsigned char *raw = (const unsigned char *)bytes;
    if (length == 1)
        return (struct input){.key = INPUT_ESCAPE};
    if (length == 6 && memcmp(bytes, "\033[M", 3) == 0)
        return mouse_input(raw[3] - ' ', raw[4] - ' ', raw[5] - ' ');
    if (length > 3 && memcmp(bytes, "\033[<", 3) == 0 && bytes[length - 1] == 'M') {
        long numbers[3] = {0};
        char *at = (char *)bytes + 2;
        for (size_t i = 0; i < ARRAY_COUNT(numbers) && *at != 'M'; i++)
            numbers[i] = strtol(at + 1, &at, 10);
        return mouse_input(numbers[0], numbers[1], numbers[2]);
    }
    return (struct input){.key = look_up(decoder, bytes + 1, length - 1)};
}

static uint32_t key_of_character(uint32_t code)
{
    if (code >= 0x80 && code < 0xa0)
        return 0;
    return code == '\b' ? INPUT_BACKSPACE : code == '\r' ? INPUT_ENTER : code;
}

static size_t measure(const struct decoder *decoder, uint32_t *code)
{
    const char *bytes = decoder->bytes + decoder->start;
    size_t length = decoder->end - decoder->start;
    return bytes[0] == ESC ? measure_sequence(bytes, length)
                           : measure_character(bytes, length, code);
}

static bool holds_only_escapes(const struct decoder *decoder)
{
    return decoder->end - decoder->start <= 2 && decoder->bytes[decoder->start] == ESC &&
           decoder->bytes[decoder->end - 1] == ESC;
}

uint64_t decoder_deadline_ns(const struct decoder *decoder)
{
    uint32_t code;
    if (decoder->start == decoder->end)
        return UINT64_MAX;
    if (measure(decoder, &code) > 0 || decoder_room(decoder) == 0)
        return 0;
    if (decoder->pasting)
        return decoder->last_byte_ns + PASTE_PATIENCE_NS;
    return decoder->last_byte_ns +
           (holds_only_escapes(decoder) ? ESCAPE_PATIENCE_NS : SEQUENCE_PATIENCE_NS);
}

bool decoder_next(struct decoder *decoder, uint64_t now_ns, struct input *input)
{
    while (now_ns >= decoder_deadline_ns(decoder)) {
        const char *bytes = decoder->bytes + decoder->start;
        uint32_t code = 0;
        size_t length = measure(decoder, &code);
        *input = (struct input){0};
        if (length == 0 && holds_only_escapes(decoder)) {
            length = 1;
            decoder->after_lone_escape = true;
        }
        if (length == 0)
            length = decoder->end - decoder->start;
        else if (is_same(bytes, length, PASTE_START) || is_same(bytes, length, PASTE_END))
            decoder->pasting = is_same(bytes, length, PASTE_START);
        else if (bytes[0] != ESC)
            *input = (struct input){.key = key_of_character(code), .pasted = decoder->pasting};
        else if (!decoder->pasting)
            *input = read_sequence(decoder, bytes, length);
        decoder->start += length;
        if (input->pasted ? input_is_text(input->key) : input->key != 0)
            return true;
    }
    return false;
}
