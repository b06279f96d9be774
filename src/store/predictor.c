#include "store/predictor.h"

enum outcome {
    OUTCOME_NONE,
    OUTCOME_SAME,
    OUTCOME_SAME_AGAIN,
    OUTCOME_ECHO,
    OUTCOME_OTHER,
};

enum {
    LEAST_ECHO = 1024,
    PAGE_BITS = 12,
    LEADING_BITS = 2, /* after the highest; those below them are as good as random */
};

/* From 1 to 64; the number is not 0. */
static unsigned length_of(uint64_t number)
{
    return 64 - (unsigned)__builtin_clzll(number | 1);
}

/* `trust` says where the expected length is from. */
static unsigned code_length(struct predictor *predictor, struct range_coder *coder, unsigned trust,
                            unsigned expected, unsigned length)
{
    if (range_bit(coder, &predictor->same_length[trust], length == expected))
        return expected;
    bool longer = expected == 1 ||
                  (expected < 64 && range_bit(coder, &predictor->longer[trust], length > expected));
    unsigned at = expected;
    for (unsigned step = 0;; step += step < 7) {
        at = longer ? at + 1 : at - 1;
        if (at == 1 || at == 64 ||
            !range_bit(coder, &predictor->further[trust][longer][step], length != at))
            return at;
    }
}

/* A number from 1 up. `like` is one that it may resemble, or 0. */
static uint64_t code_size(struct predictor *predictor, struct range_coder *coder, uint64_t like,
                          bool is_own, uint64_t number)
{
    unsigned expected = like ? length_of(like) : (unsigned)u64_max(predictor->last_length, 1);
    unsigned length =
        code_length(predictor, coder, like ? 1U + is_own : 0, expected, length_of(number));
    predictor->last_length = (uint8_t)length;
    unsigned left = length - 1, zeroes = 0;
    if (left >= PAGE_BITS &&
        range_bit(coder, &predictor->whole_pages, number % (1U << PAGE_BITS) == 0))
        zeroes = PAGE_BITS;
    uint64_t result = 1;
    for (; left > zeroes && result < 1U << LEADING_BITS; left--) {
        bool agrees = like >> left == result;
        unsigned hint = agrees ? 1 + (unsigned)(like >> (left - 1) & 1) : 0;
        struct odds *odds = &predictor->leading[u64_min(length, 5) - 2][hint][result];
        result = result << 1 | range_bit(coder, odds, number >> (left - 1) & 1);
    }
    return result << left | range_raw_bits(coder, number >> zeroes, left - zeroes) << zeroes;
}

static bool code_echo(struct predictor *predictor, struct range_coder *coder,
                      const struct memory *memory, const struct echoes *echoes, uint64_t *value)
{
    size_t found = 0, at = 0;
    while (found < echoes->count && echoes->values[found] != *value)
        found++;
    if (!echoes->count ||
        !range_bit(coder, &predictor->echo[memory->outcome], found < echoes->count))
        return false;
    while (at + 1 < echoes->count && range_bit(coder, &predictor->which_echo[at], at != found))
        at++;
    *value = echoes->values[at];
    return true;
}

static uint64_t code_step(struct predictor *predictor, struct range_coder *coder, uint64_t expected,
                          uint64_t value)
{
    uint64_t base = expected ? expected : predictor->last_nonzero;
    /* From `base` itself, a rise is counted from 1, since the value may equal it. */
    uint64_t start = expected ? base : base - 1;
    if (range_bit(coder, &predictor->falls, value < base))
        return base - code_size(predictor, coder, 0, false, base - value);
    if (!base)
        return code_size(predictor, coder, 0, false, value);
    return start + code_size(predictor, coder, 0, false, value - start);
}

uint64_t predictor_code(struct predictor *predictor, struct range_coder *coder,
                        enum number_style style, struct memory *memory, struct echoes *echoes,
                        uint64_t value)
{
    bool is_own = memory->outcome != OUTCOME_NONE;
    uint64_t expected = is_own ? memory->value : predictor->last;
    enum outcome outcome = OUTCOME_OTHER;
    if (range_bit(coder, &predictor->same[memory->outcome][expected == 0][predictor->last_was_same],
                  value == expected)) {
        value = expected;
        bool again = memory->outcome == OUTCOME_SAME || memory->outcome == OUTCOME_SAME_AGAIN;
        outcome = again ? OUTCOME_SAME_AGAIN : OUTCOME_SAME;
    } else if (expected && range_bit(coder, &predictor->zero[is_own], value == 0)) {
        value = 0;
    } else if (style == NUMBER_LEVEL) {
        value = code_step(predictor, coder, expected, value);
    } else if (style == NUMBER_AMOUNT && code_echo(predictor, coder, memory, echoes, &value)) {
        outcome = OUTCOME_ECHO;
    } else {
        value = code_size(predictor, coder, expected, is_own, value);
        if (style == NUMBER_AMOUNT && value >= LEAST_ECHO && echoes->count < PREDICTOR_ECHOES)
            echoes->values[echoes->count++] = value;
    }
    *memory = (struct memory){value, (uint8_t)outcome};
    predictor->last = value;
    predictor->last_nonzero = value ? value : predictor->last_nonzero;
    predictor->last_was_same = outcome <= OUTCOME_SAME_AGAIN;
    return value;
}
