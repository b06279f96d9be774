/*
 * Calls functions a known number of times.
 *
 *   callee family N     N calls in itself, a thread, a child, a grandchild and a new program
 *   callee timed N      N calls, and prints their CPU time
 *   callee brood N      from a child, eight children on one CPU; each makes N calls, as does it
 *   callee kinds N      N calls of each function that is hard to probe, and checks their results
 *   callee plugin N SO  loads a library, and makes N calls of its function `plugged`
 *   callee serve N      does as `family` for each line on stdin, and answers it
 *   callee spin NS      calls `counted`, which takes about NS, for ever; answers a line with the
 * count
 */
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* The no-op and the note that sys/sdt.h makes for a probe with a semaphore and no arguments. */
#define GUARDED_PROBE()                                                                            \
    __asm__ volatile("1: nop\n.pushsection .note.stapsdt, \"\", \"note\"\n.balign 4\n"             \
                     ".4byte 8, 3f - 2f, 3\n.asciz \"stapsdt\"\n"                                  \
                     "2: .8byte 1b, 0, callee_guarded_semaphore\n"                                 \
                     ".asciz \"callee\", \"guarded\", \"\"\n3: .balign 4\n.popsection")

#define KEPT __attribute__((noinline, used))

__attribute__((section(".probes"), used)) volatile unsigned short callee_guarded_semaphore;
static volatile unsigned long calls, sink;
static long count, rounds;

KEPT static void counted(void)
{
    for (long i = 0; i < rounds; i++)
        sink += (unsigned long)i;
    calls++;
}

KEPT static void Counted(void)
{
    sink++;
}

__attribute__((always_inline)) static inline void only_inlined(void)
{
    sink += 3;
}

KEPT static void *make_calls(void *unused)
{
    for (long i = 0; i < count; i++)
        counted();
    return unused;
}

static void family(char **argv)
{
    pthread_t thread;
    pthread_create(&thread, NULL, make_calls, NULL);
    make_calls(NULL);
    pthread_join(thread, NULL);
    if (fork() == 0) {
        bool is_grandchild = fork() == 0;
        make_calls(NULL);
        if (!is_grandchild && wait(NULL) > 0)
            execl("/proc/self/exe", argv[0], "alone", argv[2], NULL);
        _exit(0);
    }
    wait(NULL);
}

static void brood(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    for (int i = fork() == 0 ? 8 : 0; i > 0; i--) {
        if (fork() == 0) {
            make_calls(NULL);
            _exit(0);
        }
        wait(NULL);
        if (i == 1)
            _exit(make_calls(NULL) != NULL);
    }
    wait(NULL);
}

#ifdef __x86_64__
/* The kernel takes the first for a jump, and refuses the second. The third starts over, as in Go.
 */
__asm__(".text\n"
        ".type vector_first, @function\n"
        "vector_first: vpcmpeqb %xmm0, %xmm0, %xmm0; vpmovmskb %xmm0, %eax; nop; ret\n"
        ".size vector_first, . - vector_first\n"
        ".type lock_first, @function\n"
        "lock_first: lock incq (%rdi); ret\n"
        ".size lock_first, . - lock_first\n"
        ".type checks_stack, @function\n"
        "checks_stack: cmp 16(%r14), %rsp; jbe 1f; ret\n"
        "1: movq $0, 16(%r14); jmp checks_stack\n"
        ".size checks_stack, . - checks_stack\n"
        "with_small_stack: push %r14; push $-1; sub $16, %rsp; mov %rsp, %r14; call checks_stack\n"
        "add $24, %rsp; pop %r14; ret\n");
__attribute__((visibility("hidden"))) int vector_first(void), with_small_stack(void);
#endif

static int kinds(void)
{
    void *(*volatile copy)(void *, const void *, size_t) = memcpy;
    void *(*volatile fill)(void *, int, size_t) = memset;
    char from[40], to[40];
    for (long i = 0; i < count; i++) {
        Counted();
        only_inlined();
        fill(from, (int)i, sizeof from);
        copy(to, from, sizeof to);
        if (to[sizeof to - 1] != (char)i)
            return 1;
        if (callee_guarded_semaphore) {
            GUARDED_PROBE();
            GUARDED_PROBE();
        }
#ifdef __x86_64__
        with_small_stack();
        if (__builtin_cpu_supports("avx") && vector_first() != 0xffff)
            return 1;
#endif
    }
    return 0;
}

static void *spin(void *unused)
{
    for (;;)
        counted();
    return unused;
}

static long cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void time_rounds(void)
{
    rounds = 2000000;
    long start_ns = cpu_ns();
    counted();
    rounds = rounds * count / (cpu_ns() - start_ns);
}

static void serve(char **argv, bool spins)
{
    pthread_t thread;
    char line[16];
    if (spins) {
        time_rounds();
        pthread_create(&thread, NULL, spin, NULL);
    }
    setlinebuf(stdout);
    puts("ready");
    while (fgets(line, sizeof line, stdin)) {
        if (!spins)
            family(argv);
        printf("%lu %u\n", calls, callee_guarded_semaphore);
    }
}

int main(int argc, char **argv)
{
    const char *mode = argc > 2 ? argv[1] : "";
    count = argc > 2 ? atol(argv[2]) : 0;
    if (strcmp(mode, "family") == 0) {
        family(argv);
    } else if (strcmp(mode, "alone") == 0) {
        make_calls(NULL);
    } else if (strcmp(mode, "timed") == 0) {
        long start_ns = cpu_ns();
        make_calls(NULL);
        printf("took %ld\n", cpu_ns() - start_ns);
    } else if (strcmp(mode, "brood") == 0) {
        brood();
    } else if (strcmp(mode, "kinds") == 0) {
        return kinds();
    } else if (strcmp(mode, "plugin") == 0 && argc > 3) {
        void (*plugged)(void) = (void (*)(void))dlsym(dlopen(argv[3], RTLD_NOW), "plugged");
        for (long i = 0; i < count; i++)
            plugged();
    } else if (strcmp(mode, "serve") == 0 || strcmp(mode, "spin") == 0) {
        serve(argv, strcmp(mode, "spin") == 0);
    } else {
        return 2;
    }
    return 0;
}
