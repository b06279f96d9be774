#include "doctor/calibration.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "doctor/trial.h"

#define POOL_PAGES 250
/* What the last of its exit may add, after its parent has read its rusage. */
#define SPARE_FAULTS (CALIBRATION_FAULTS / 50)
#define SPARE_SWITCHES 10

static uint64_t own_switches(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (uint64_t)(usage.ru_nvcsw + usage.ru_nivcsw);
}

static uint64_t own_cpu_ns(void)
{
    return os_now_ns(os_real(), CLOCK_PROCESS_CPUTIME_ID);
}

static uint64_t timeval_ns(struct timeval time)
{
    return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_usec * NS_PER_US;
}

static struct lifetime reaped_children(void)
{
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    return (struct lifetime){(uint64_t)(usage.ru_minflt + usage.ru_majflt),
                             (uint64_t)(usage.ru_nvcsw + usage.ru_nivcsw),
                             timeval_ns(usage.ru_utime) + timeval_ns(usage.ru_stime)};
}

static bool touch_fresh_pages(void)
{
    size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
    size_t size = POOL_PAGES * page_size;
    char *pool = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pool == MAP_FAILED)
        return false;
    madvise(pool, size, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < CALIBRATION_FAULTS; i++) {
        if (i % POOL_PAGES == 0)
            madvise(pool, size, MADV_DONTNEED);
        *(volatile char *)(pool + i % POOL_PAGES * page_size) = 1;
    }
    return true;
}

/* Runs in the child. `context` is memory that it shares with us. */
static int work(void *context)
{
    struct calibration *calibration = context;
    uint64_t switches_before = own_switches();
    uint64_t cpu_before_ns = own_cpu_ns();
    if (!touch_fresh_pages())
        return EXIT_FAILURE;
    for (int i = 0; i < CALIBRATION_SLEEPS; i++)
        usleep(200);
    while (own_cpu_ns() - cpu_before_ns < CALIBRATION_CPU_NS)
        continue;
    calibration->own_cpu_ns = own_cpu_ns() - cpu_before_ns;
    calibration->own_switches = own_switches() - switches_before;
    return EXIT_SUCCESS;
}

bool calibration_run(const struct os *os, struct catalog *catalog, enum source_kind source,
                     struct calibration *calibration, struct error *error)
{
    struct calibration *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return error_fail(error, "cannot map memory: %s", strerror(errno));
    pid_t pid;
    struct trial trial = {os, catalog, source, "page-faults,context-switches", work, shared};
    struct lifetime before = reaped_children();
    struct frame *frame = trial_run(&trial, &pid, error);
    struct lifetime after = reaped_children();
    *calibration = *shared;
    calibration->lifetime =
        (struct lifetime){after.faults - before.faults, after.switches - before.switches,
                          after.cpu_ns - before.cpu_ns};
    munmap(shared, sizeof *shared);
    if (!frame)
        return false;
    calibration->faults = frame->total.counts[0];
    calibration->switches = frame->total.counts[1];
    calibration->cpu_ns = frame->total.cpu_ns;
    frame_release(frame);
    return true;
}

static bool is_within(struct cell cell, uint64_t least, uint64_t most)
{
    if (cell.quality > QUALITY_USER_ONLY) { /* it does not claim to be exact */
        least -= least / 4;
        most += most / 4;
    }
    return !quality_has_value(cell.quality) || (cell.value >= least && cell.value <= most);
}

bool calibration_is_right(const struct calibration *calibration)
{
    uint64_t cpu_ns = calibration->own_cpu_ns;
    uint64_t switches = calibration->own_switches;
    const struct lifetime *most = &calibration->lifetime;
    return (quality_has_value(calibration->faults.quality) ||
            quality_has_value(calibration->switches.quality) ||
            quality_has_value(calibration->cpu_ns.quality)) &&
           is_within(calibration->faults, CALIBRATION_FAULTS, most->faults + SPARE_FAULTS) &&
           is_within(calibration->switches, u64_excess(switches, 1),
                     most->switches + SPARE_SWITCHES) &&
           is_within(calibration->cpu_ns, cpu_ns - cpu_ns / 10, most->cpu_ns + cpu_ns / 10);
}
