#include "store/envelope.h"

#include <endian.h>
#include <lzma.h>
#include <string.h>

#define MAGIC UINT32_C(0x5452f1) /* the bytes f1 'R' 'T'; the kind follows them */

enum {
    MAGIC_AT = 0,
    SIZE_AT = 4,
    CHECKSUM_AT = 8,
    OWN_CHECKSUM_AT = 12,
};

/* The CRC-32 of zlib and PNG. */
static uint32_t checksum(const void *bytes, size_t size)
{
    return lzma_crc32(bytes, size, 0);
}

uint32_t envelope_load_u32(const void *bytes)
{
    uint32_t number;
    memcpy(&number, bytes, sizeof number);
    return le32toh(number);
}

static void store_u32(void *bytes, uint32_t number)
{
    number = htole32(number);
    memcpy(bytes, &number, sizeof number);
}

void envelope_append_u32(struct strbuf *out, uint32_t number)
{
    store_u32(strbuf_reserve(out, sizeof number), number);
    strbuf_set_length(out, out->length + sizeof number);
}

size_t envelope_open(struct strbuf *out)
{
    static const char blank[ENVELOPE_HEADER_SIZE];
    strbuf_append(out, blank, sizeof blank);
    return out->length - sizeof blank;
}

void envelope_close(struct strbuf *out, size_t header_at, enum envelope_kind kind)
{
    char *header = out->bytes + header_at;
    size_t size = out->length - header_at - ENVELOPE_HEADER_SIZE;
    store_u32(header + MAGIC_AT, MAGIC | (uint32_t)kind << 24);
    store_u32(header + SIZE_AT, (uint32_t)size);
    store_u32(header + CHECKSUM_AT, checksum(header + ENVELOPE_HEADER_SIZE, size));
    store_u32(header + OWN_CHECKSUM_AT, checksum(header, OWN_CHECKSUM_AT));
}

bool envelope_parse(const void *header, struct envelope *envelope)
{
    const char *bytes = header;
    uint32_t magic = envelope_load_u32(bytes + MAGIC_AT);
    if ((magic & 0xffffff) != MAGIC ||
        envelope_load_u32(bytes + OWN_CHECKSUM_AT) != checksum(bytes, OWN_CHECKSUM_AT))
        return false;
    *envelope =
        (struct envelope){(enum envelope_kind)(magic >> 24), envelope_load_u32(bytes + SIZE_AT),
                          envelope_load_u32(bytes + CHECKSUM_AT)};
    return envelope->size <= ENVELOPE_PAYLOAD_LIMIT;
}

bool envelope_holds(const struct envelope *envelope, const void *payload)
{
    return checksum(payload, envelope->size) == envelope->checksum;
}
