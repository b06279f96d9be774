#include "base/mem.h"

#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define LARGE_BLOCK_BYTES (1 << 20)
/* Each thread's heap keeps up to this much at its end, which malloc_trim does not reach. */
#define UNUSED_END_BYTES (256 << 10)
#define RESERVE_BYTES (64 << 10)

/* Left alone, glibc raises both limits to the largest block ever freed, and then keeps those. */
void mem_prepare(void)
{
#ifdef __GLIBC__
    mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES);
    mallopt(M_TRIM_THRESHOLD, UNUSED_END_BYTES);
#endif
}

void mem_lock_code(void)
{
    mlockall(MCL_CURRENT | MCL_ONFAULT);
}

void mem_return_unused(void)
{
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

/* An allocation knows no caller to hand its failure to. */
static struct {
    pthread_mutex_t lock;
    void (*call)(void *context);
    void *context;
    void *reserve;                                           /* freed for the call to use */
} rescue = {.lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP}; // NOLINT(*-non-const-global-variables)

void mem_on_exhaustion(void (*call)(void *context), void *context)
{
    pthread_mutex_lock(&rescue.lock);
    free(rescue.reserve);
    rescue.reserve = call ? malloc(RESERVE_BYTES) : NULL;
    rescue.context = context;
    rescue.call = call;
    pthread_mutex_unlock(&rescue.lock);
}

static void *or_exit(void *block)
{
    if (block)
        return block;
    pthread_mutex_lock(&rescue.lock); /* for good: other threads that fail wait here for the exit */
    void (*call)(void *) = rescue.call;
    mem_on_exhaustion(NULL, rescue.context);
    if (call)
        call(rescue.context);
    fputs("ratetop: out of memory; raise ulimit -v, or lower --history or --mmap-pages\n", stderr);
    _exit(EXIT_FAILURE);
}

void *mem_zeroed(size_t count, size_t size)
{
    return or_exit(calloc(count ? count : 1, size ? size : 1));
}

void *mem_resize(void *block, size_t count, size_t size)
{
    return or_exit(reallocarray(block, count ? count : 1, size ? size : 1));
}

void *mem_copy(const void *bytes, size_t size)
{
    void *copy = mem_resize(NULL, size, 1);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *mem_strdup(const char *text)
{
    return or_exit(strdup(text));
}

char *mem_strndup(const char *text, size_t length)
{
    return or_exit(strndup(text, length));
}
