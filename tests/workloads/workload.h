/* What the workloads share: time, threads, fresh pages, a steady pace and the word that they are
 * ready. */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define NS_PER_S UINT64_C(1000000000)
#define FOREVER UINT64_MAX

__attribute__((noreturn)) static inline void die(const char *what)
{
    perror(what);
    exit(99);
}

__attribute__((noreturn)) static inline void usage(const char *synopsis)
{
    fprintf(stderr, "usage: %s\n", synopsis);
    exit(98);
}

static inline uint64_t number(const char *text)
{
    return strtoull(text, NULL, 10);
}

static inline uint64_t seconds_as_ns(const char *text)
{
    return (uint64_t)(strtod(text, NULL) * 1e9);
}

static inline uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

static inline void sleep_until(uint64_t deadline_ns)
{
    struct timespec deadline = {(time_t)(deadline_ns / NS_PER_S), (long)(deadline_ns % NS_PER_S)};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL) == EINTR)
        continue;
}

/* Silent unless the harness waits for it, since a launched command shares ratetop's stdout. */
static inline void say_ready(void)
{
    if (getenv("WORKLOAD_SAYS_READY") && write(STDOUT_FILENO, "ready\n", 6) != 6)
        die("write");
}

#define STACK_SIZE ((size_t)256 << 10)

static inline void *sleep_forever(void *unused)
{
    pause();
    return unused;
}

static inline void start_thread(void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_t thread;
    errno = pthread_create(&thread, &attributes, run, argument);
    if (errno)
        die("pthread_create");
    pthread_attr_destroy(&attributes);
}

#define POOL_PAGES 1024

struct page_pool {
    char *base;
    size_t page_size;
    size_t used;
};

static inline struct page_pool pool_create(void)
{
    struct page_pool pool = {.page_size = (size_t)sysconf(_SC_PAGESIZE)};
    size_t size = POOL_PAGES * pool.page_size;
    pool.base = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pool.base == MAP_FAILED)
        die("mmap");
    madvise(pool.base, size, MADV_NOHUGEPAGE); /* fails only where there are no huge pages */
    return pool;
}

/* Exactly `count` page faults, all in this function. */
__attribute__((noinline, unused)) static void touch_pages(struct page_pool *pool, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++) {
        if (pool->used == POOL_PAGES) {
            madvise(pool->base, POOL_PAGES * pool->page_size, MADV_DONTNEED);
            pool->used = 0;
        }
        *(volatile char *)(pool->base + pool->used++ * pool->page_size) = 1;
    }
}

/* Keeps both rates per wall second: after a late wake-up, the missed steps follow at once. */
static inline void fault_steadily(uint64_t faults_per_s, uint64_t sleeps_per_s, uint64_t run_ns)
{
    struct page_pool pool = pool_create();
    uint64_t start_ns = now_ns();
    uint64_t touched = 0;
    for (uint64_t step = 1; step * NS_PER_S / sleeps_per_s <= run_ns; step++) {
        uint64_t deadline_ns = start_ns + step * NS_PER_S / sleeps_per_s;
        uint64_t soonest_ns = now_ns() + 50000; /* a deadline in the past would be no sleep */
        sleep_until(deadline_ns > soonest_ns ? deadline_ns : soonest_ns);
        uint64_t due = step * faults_per_s / sleeps_per_s;
        touch_pages(&pool, due - touched);
        touched = due;
    }
}
