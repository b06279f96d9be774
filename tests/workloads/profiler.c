/*
 * Samples every context switch of CPU 0 as perf record does, on perf's own clock. On SIGTERM it
 * prints how many of its samples bear its own id, and how many another.
 */
#include <linux/perf_event.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "workload.h"

#define RING_BYTES (2 << 20)

int main(void)
{
    struct perf_event_attr attr = {
        .size = sizeof attr,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
    };
    uint64_t id, own = 0, foreign = 0;
    int fd = (int)syscall(SYS_perf_event_open, &attr, -1, 0, -1, 0);
    if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_ID, &id) != 0)
        die("perf_event_open");
    struct perf_event_mmap_page *ring =
        mmap(NULL, (size_t)getpagesize() + RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (ring == MAP_FAILED)
        die("mmap");
    sigset_t end;
    sigemptyset(&end);
    sigaddset(&end, SIGTERM);
    sigprocmask(SIG_BLOCK, &end, NULL);
    say_ready();
    while (sigwaitinfo(&end, NULL) < 0)
        continue;
    ioctl(fd, PERF_EVENT_IOC_DISABLE, 0);

    /* Nothing was ever consumed, so the ring has not wrapped. */
    const char *data = (const char *)ring + ring->data_offset;
    for (uint64_t at = 0; at < ring->data_head;) {
        const struct perf_event_header *header = (const void *)(data + at);
        if (header->type == PERF_RECORD_SAMPLE)
            ++*(*(const uint64_t *)(header + 1) == id ? &own : &foreign);
        at += header->size;
    }
    printf("%ju %ju\n", (uintmax_t)own, (uintmax_t)foreign);
    return 0;
}
