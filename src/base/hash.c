#include "base/hash.h"

#include <endian.h>
#include <string.h>

uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t size)
{
    const uint8_t *at = bytes;
    uint64_t hash = hash_mix(seed, size), word;
    for (; size >= sizeof word; at += sizeof word, size -= sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = hash_mix(hash, le64toh(word));
    }
    if (size == 0)
        return hash;
    for (word = 0; size > 0; size--)
        word = word << 8 | at[size - 1];
    return hash_mix(hash, word);
}

uint64_t hash_text(uint64_t seed, const char *text)
{
    return text ? hash_bytes(seed, text, strlen(text)) : hash_mix(seed, UINT64_MAX);
}
