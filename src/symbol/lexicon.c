#include "symbol/lexicon.h"

#include <string.h>

#include "base/hash.h"

/* ASCII stands for itself. A higher byte and the next are a word's number, but for ESCAPE. */
enum {
    FIRST_CODE = 0x80,
    ESCAPE = 0xff,
    WORDS_PER_CODE = 255,
    MOST_WORDS = (ESCAPE - FIRST_CODE) * WORDS_PER_CODE,
    SHORTEST_WORD = 3,
};

/* MOST_WORDS for a word that has no number and cannot get one. */
static size_t number_of(struct lexicon *lexicon, const char *word, size_t length)
{
    uint64_t hash = hash_bytes(0, word, length);
    const struct map_entry *known = map_find(&lexicon->numbers, hash);
    if (known) {
        const char *same = lexicon->words.bytes + lexicon->starts.items[known->number];
        return strncmp(same, word, length) == 0 && !same[length] ? known->number : MOST_WORDS;
    }
    if (lexicon->starts.count == MOST_WORDS)
        return MOST_WORDS;
    map_insert(&lexicon->numbers, hash, NULL)->number = lexicon->starts.count;
    vec_push(&lexicon->starts, (uint32_t)lexicon->words.length);
    strbuf_append(&lexicon->words, word, length);
    strbuf_putc(&lexicon->words, '\0');
    return lexicon->starts.count - 1;
}

void lexicon_abbreviate(struct lexicon *lexicon, const char *name, struct strbuf *out)
{
    char *at = strbuf_reserve(out, LEXICON_MOST_GROWTH * strlen(name));
    for (const char *end; *name; name = end) {
        end = strchrnul(name, '_');
        end += *end != '\0';
        size_t length = (size_t)(end - name);
        size_t number = length < SHORTEST_WORD ? MOST_WORDS : number_of(lexicon, name, length);
        if (number < MOST_WORDS) {
            *at++ = (char)(FIRST_CODE + number / WORDS_PER_CODE);
            *at++ = (char)(1 + number % WORDS_PER_CODE);
            continue;
        }
        for (; name < end; name++) {
            if ((unsigned char)*name >= FIRST_CODE)
                *at++ = (char)ESCAPE;
            *at++ = *name;
        }
    }
    strbuf_set_length(out, (size_t)(at - out->bytes));
}

void lexicon_expand(const struct lexicon *lexicon, const char *abbreviation, char *name)
{
    for (const unsigned char *at = (const unsigned char *)abbreviation; *at; at++) {
        if (*at < FIRST_CODE || *at == ESCAPE) {
            at += *at == ESCAPE;
            *name++ = (char)*at;
            continue;
        }
        size_t number = (size_t)(at[0] - FIRST_CODE) * WORDS_PER_CODE + at[1] - 1;
        name = stpcpy(name, lexicon->words.bytes + lexicon->starts.items[number]);
        at++;
    }
    *name = '\0';
}

void lexicon_seal(struct lexicon *lexicon)
{
    map_free(&lexicon->numbers);
}

size_t lexicon_bytes(const struct lexicon *lexicon)
{
    return lexicon->words.length + lexicon->starts.count * sizeof *lexicon->starts.items;
}

void lexicon_free(struct lexicon *lexicon)
{
    lexicon_seal(lexicon);
    strbuf_free(&lexicon->words);
    vec_free(&lexicon->starts);
}
