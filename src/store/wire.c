#include "store/wire.h"

#include <string.h>

#include "base/hash.h"

enum {
    MORE_BIT = 0x80,
    LONGEST_NUMBER = 10,
};

void wire_put(struct wire_out *out, uint64_t number)
{
    struct strbuf *bytes = &out->bytes;
    if (bytes->capacity - bytes->length <= LONGEST_NUMBER)
        strbuf_reserve(bytes, LONGEST_NUMBER);
    char *at = bytes->bytes + bytes->length;
    for (; number >= MORE_BIT; number >>= 7)
        *at++ = (char)(number | MORE_BIT);
    *at++ = (char)number;
    *at = '\0';
    bytes->length = (size_t)(at - bytes->bytes);
}

void wire_put_near(struct wire_out *out, uint64_t number, uint64_t base)
{
    uint64_t difference = number - base;
    wire_put(out, difference << 1 ^ -(difference >> 63));
}

void wire_put_count(struct wire_out *out, size_t count, size_t limit, const char *fault)
{
    if (count > limit)
        out->fault = fault;
    wire_put(out, count);
}

size_t wire_put_text(struct wire_out *out, const char *text, size_t limit)
{
    if (!text) {
        wire_put(out, 0);
        return 0;
    }
    size_t length = strnlen(text, limit);
    struct map_entry *entry = map_insert(&out->text_index, hash_bytes(0, text, length), NULL);
    if (entry->number) {
        struct wire_text known = out->texts.items[entry->number - 1];
        if (known.length == length && memcmp(known.bytes, text, length) == 0) {
            wire_put(out, entry->number + 1);
            return entry->number;
        }
    }
    vec_push(&out->texts, (struct wire_text){text, length});
    entry->number = out->texts.count;
    wire_put(out, 1);
    wire_put(out, length);
    strbuf_append(&out->bytes, text, length);
    return out->texts.count;
}

void wire_out_free(struct wire_out *out)
{
    strbuf_free(&out->bytes);
    vec_free(&out->texts);
    map_free(&out->text_index);
}

void wire_refuse(struct wire_in *in, const char *fault)
{
    if (!in->fault)
        in->fault = fault;
    in->at = in->end;
}

uint64_t wire_get(struct wire_in *in)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64 && in->at < in->end; shift += 7) {
        uint8_t byte = *in->at++;
        number |= (uint64_t)(byte & ~MORE_BIT) << shift;
        if (!(byte & MORE_BIT))
            return number;
    }
    wire_refuse(in, "a number has no end");
    return 0;
}

uint64_t wire_get_near(struct wire_in *in, uint64_t base)
{
    uint64_t folded = wire_get(in);
    return in->fault ? 0 : base + (folded >> 1 ^ -(folded & 1));
}

uint64_t wire_check(struct wire_in *in, uint64_t number, uint64_t limit)
{
    if (number <= limit)
        return number;
    wire_refuse(in, "a value is out of range");
    return 0;
}

uint64_t wire_get_up_to(struct wire_in *in, uint64_t limit)
{
    return wire_check(in, wire_get(in), limit);
}

size_t wire_get_count(struct wire_in *in, size_t limit)
{
    uint64_t count = wire_get(in);
    if (count <= limit && count <= (size_t)(in->end - in->at))
        return count;
    wire_refuse(in, "a size is beyond its limit");
    return 0;
}

const char *wire_get_text(struct wire_in *in, size_t limit)
{
    uint64_t tag = wire_get_up_to(in, in->texts.count + 1);
    in->last_text = 0;
    if (tag == 0)
        return NULL;
    if (tag == 1) {
        size_t length = wire_get_count(in, limit);
        const char *copy = arena_strndup(in->arena, (const char *)in->at, length);
        in->at += length;
        vec_push(&in->texts, (struct wire_text){copy, length});
        tag = in->texts.count + 1;
    }
    struct wire_text text = in->texts.items[tag - 2];
    wire_check(in, text.length, limit);
    if (in->fault)
        return NULL;
    in->last_text = tag - 1;
    return text.bytes;
}

const char *wire_get_required_text(struct wire_in *in, size_t limit)
{
    const char *text = wire_get_text(in, limit);
    if (!text)
        wire_refuse(in, "a name is missing");
    return text ? text : "";
}

const char *wire_in_finish(struct wire_in *in)
{
    if (in->at != in->end)
        wire_refuse(in, "bytes are left over");
    vec_free(&in->texts);
    return in->fault;
}
