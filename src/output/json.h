/* Appends compact JSON. `key` is NULL inside arrays and at the top; commas are added as needed. */
#pragma once

#include "base/strbuf.h"
#include "table/value.h"

/* `bracket` is one of { [ and ] }. */
void json_open(struct strbuf *out, const char *key, char bracket);
void json_close(struct strbuf *out, char bracket);
/* NULL gives null. */
void json_string(struct strbuf *out, const char *key, const char *text);
/* `literal` is JSON already; "" gives null. */
void json_literal(struct strbuf *out, const char *key, const char *literal);
void json_bool(struct strbuf *out, const char *key, bool truth);
void json_count(struct strbuf *out, const char *key, uint64_t count);
void json_number(struct strbuf *out, const char *key, double number);
void json_value(struct strbuf *out, const char *key, struct value value);
