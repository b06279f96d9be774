#include "base/mem.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LARGE_BLOCK_BYTES (1 << 20)

/* Left alone, glibc raises both limits to the largest block ever freed, and then keeps those. */
void mem_prepare(void)
{
#ifdef __GLIBC__
    mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES);
    mallopt(M_TRIM_THRESHOLD, LARGE_BLOCK_BYTES);
#endif
}

static void *or_abort(void *block)
{
    if (block)
        return block;
    fputs("ratetop: out of memory; is ulimit -v too low?\n", stderr);
    abort();
}

void *mem_zeroed(size_t count, size_t size)
{
    return or_abort(calloc(count ? count : 1, size ? size : 1));
}

void *mem_resize(void *block, size_t count, size_t size)
{
    return or_abort(reallocarray(block, count ? count : 1, size ? size : 1));
}

void *mem_copy(const void *bytes, size_t size)
{
    void *copy = mem_resize(NULL, size, 1);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *mem_strdup(const char *text)
{
    return or_abort(strdup(text));
}

char *mem_strndup(const char *text, size_t length)
{
    return or_abort(strndup(text, length));
}
