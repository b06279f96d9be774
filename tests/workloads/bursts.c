/* ROUNDS bursts of 4,000 page faults, 3:1 between fault_a and fault_b, PAUSE_US apart. */
#include "workload.h"

#define PAGES 4000

static inline __attribute__((always_inline)) void touch(char *pages, size_t count, size_t page_size)
{
    for (size_t i = 0; i < count; i++)
        *(volatile char *)(pages + i * page_size) = 1;
}

__attribute__((noinline)) static void fault_a(char *pages, size_t page_size)
{
    touch(pages, PAGES * 3 / 4, page_size);
}

__attribute__((noinline)) static void fault_b(char *pages, size_t page_size)
{
    touch(pages + PAGES * 3 / 4 * page_size, PAGES / 4, page_size);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        usage("bursts ROUNDS PAUSE_US");
    size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
    char *pages =
        mmap(NULL, PAGES * page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        die("mmap");
    madvise(pages, PAGES * page_size, MADV_NOHUGEPAGE);
    say_ready();
    for (uint64_t left = number(argv[1]); left > 0; left--) {
        fault_a(pages, page_size);
        fault_b(pages, page_size);
        madvise(pages, PAGES * page_size, MADV_DONTNEED);
        sleep_until(now_ns() + number(argv[2]) * 1000);
    }
    return 0;
}
