#include "store/range_coder.h"

enum {
    HALF = 1 << 15,
    SURE = HALF - 16, /* no bit is ever taken for certain */
    SLOWEST_COUNT = 250,
};

struct range_coder range_encoder(struct strbuf *out)
{
    return (struct range_coder){.high = UINT32_MAX, .out = out};
}

static void read_byte(struct range_coder *coder)
{
    coder->code = coder->code << 8 | (coder->at < coder->end ? *coder->at++ : 0U);
}

struct range_coder range_decoder(const void *bytes, size_t size)
{
    struct range_coder coder = {
        .high = UINT32_MAX, .at = bytes, .end = (const uint8_t *)bytes + size};
    for (size_t i = 0; i < sizeof coder.code; i++)
        read_byte(&coder);
    return coder;
}

/* The top bytes of the two ends differ, so that of `high`, followed by zeroes, lies between them.
 */
void range_finish(struct range_coder *coder)
{
    strbuf_putc(coder->out, (char)(coder->high >> 24));
}

static inline bool code_bit(struct range_coder *coder, uint32_t chance, bool bit)
{
    uint32_t middle = coder->low + (uint32_t)((uint64_t)(coder->high - coder->low) * chance >> 16);
    if (!coder->out)
        bit = coder->code <= middle;
    if (bit)
        coder->high = middle;
    else
        coder->low = middle + 1;
    while ((coder->low ^ coder->high) >> 24 == 0) {
        if (coder->out)
            strbuf_putc(coder->out, (char)(coder->high >> 24));
        else
            read_byte(coder);
        coder->low <<= 8;
        coder->high = coder->high << 8 | 0xff;
    }
    return bit;
}

bool range_bit(struct range_coder *coder, struct odds *odds, bool bit)
{
    bit = code_bit(coder, (uint32_t)(HALF + odds->bias), bit);
    /* The running mean of the bits, until it has become a moving one. */
    odds->bias =
        (int16_t)(odds->bias + ((bit ? SURE : -SURE) - odds->bias) * 4 / (4 * odds->count + 5));
    odds->count += odds->count < SLOWEST_COUNT;
    return bit;
}

uint64_t range_raw_bits(struct range_coder *coder, uint64_t bits, unsigned count)
{
    uint64_t result = 0;
    while (count-- > 0)
        result = result << 1 | code_bit(coder, HALF, bits >> count & 1);
    return result;
}
