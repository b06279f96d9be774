#include "output/json.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "output/number.h"

static void begin_member(struct strbuf *out, const char *key)
{
    if (out->length && !strchr("{[\n", out->bytes[out->length - 1]))
        strbuf_putc(out, ',');
    if (key) {
        text_append_json(out, key);
        strbuf_putc(out, ':');
    }
}

void json_open(struct strbuf *out, const char *key, char bracket)
{
    begin_member(out, key);
    strbuf_putc(out, bracket);
}

void json_close(struct strbuf *out, char bracket)
{
    strbuf_putc(out, bracket);
}

void json_string(struct strbuf *out, const char *key, const char *text)
{
    begin_member(out, key);
    text_append_json(out, text);
}

void json_literal(struct strbuf *out, const char *key, const char *literal)
{
    begin_member(out, key);
    strbuf_puts(out, *literal ? literal : "null");
}

void json_bool(struct strbuf *out, const char *key, bool truth)
{
    json_literal(out, key, truth ? "true" : "false");
}

void json_count(struct strbuf *out, const char *key, uint64_t count)
{
    json_literal(out, key, number_of_cell((struct cell){.value = count}).text);
}

void json_number(struct strbuf *out, const char *key, double number)
{
    json_value(out, key, isfinite(number) ? (struct value){.number = number} : value_none(NULL));
}

void json_value(struct strbuf *out, const char *key, struct value value)
{
    json_literal(out, key, number_of_value(value).text);
}
