/* 64-bit hashes, the same on every machine and run. Not for security. */
#pragma once

#include "base/common.h"

/* Every bit of the result depends on every bit of both arguments. */
static inline uint64_t hash_mix(uint64_t seed, uint64_t value)
{
    uint64_t bits = (seed + UINT64_C(0x632be59bd9b4e019)) * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ (bits >> 32) ^ value) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 29)) * UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 32);
}

uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t size);
/* NULL hashes differently from "". */
uint64_t hash_text(uint64_t seed, const char *text);
