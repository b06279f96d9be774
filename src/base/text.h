/*
 * Text from processes, symbols, recordings and users stays text: these functions make it safe for
 * a terminal or for JSON, and measure it in terminal cells (by LC_CTYPE).
 */
#pragma once

#include "base/strbuf.h"

#define TEXT_INVALID UINT32_MAX

/*
 * The code point at *cursor, which moves past it; 0 at the end, where it stays. A byte that starts
 * no well-formed UTF-8 sequence is consumed alone and gives TEXT_INVALID.
 */
uint32_t text_decode(const char **cursor);

/*
 * Replaces control, C1, line-separating, bidirectional and invalid input by a visible one-cell
 * placeholder. With `ascii`, that is '?', and it stands for everything else beyond ASCII too.
 */
void text_append_safe(struct strbuf *out, const char *text, bool ascii);

/* For files that programs read: replaces only controls and invalid bytes, whatever the locale. */
void text_append_inert(struct strbuf *out, const char *text);

/* Whether LC_CTYPE calls for `ascii`. */
bool text_locale_is_ascii(void);

/* The cells that text_append_safe's result takes. */
size_t text_width(const char *text, bool ascii);

/* Safe text in at most `width` cells, ending in an ellipsis if cut. Returns the cells used. */
size_t text_append_clipped(struct strbuf *out, const char *text, size_t width, bool ascii);

enum text_align {
    TEXT_LEFT,
    TEXT_RIGHT,
};

/* The same, padded with spaces to exactly `width` cells. */
void text_append_fitted(struct strbuf *out, const char *text, size_t width, enum text_align align,
                        bool ascii);

/*
 * Safe text that starts at column `indent`, broken at spaces into lines of at most `room` bytes
 * that start there too. A longer word stays whole, so that it can be copied.
 */
void text_append_wrapped(struct strbuf *out, const char *text, size_t indent, size_t room,
                         bool ascii);

/* A quoted JSON string, exact but for invalid bytes, which become U+FFFD. NULL gives null. */
void text_append_json(struct strbuf *out, const char *text);

/* Edits (insert, delete, replace, swap neighbours) between two names, ignoring ASCII case. */
size_t text_distance(const char *a, const char *b);
/* Whether `typed` is near enough to `name` to be offered as a correction. */
bool text_is_typo_of(const char *typed, const char *name);

/*
 * Whether `name` starts with one of the words, which spaces part. A word that ends in a dot must be
 * the whole name, but for a compiler's suffix such as ".isra.0".
 */
bool text_matches_words(const char *name, const char *words);
/* For our own words, which are ASCII. */
void text_append_upper(struct strbuf *out, const char *word);
