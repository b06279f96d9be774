#include "doctor/calibration.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cli/argument.h"
#include "os/child.h"

#define POOL_PAGES 250
#define POLL_MS 5
/* What the workload's own code and its exit may add. */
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
    struct calibration *account = context;
    uint64_t switches_before = own_switches();
    uint64_t cpu_before_ns = own_cpu_ns();
    if (!touch_fresh_pages())
        return EXIT_FAILURE;
    for (int i = 0; i < CALIBRATION_SLEEPS; i++)
        usleep(200);
    while (own_cpu_ns() - cpu_before_ns < CALIBRATION_CPU_NS)
        continue;
    account->own_cpu_ns = own_cpu_ns() - cpu_before_ns;
    account->own_switches = own_switches() - switches_before;
    return EXIT_SUCCESS;
}

static void count_child(struct collector *collector, struct child *child,
                        struct calibration *counted)
{
    collector_start(collector);
    child_release(child);
    while (!child_check(child)) {
        poll(&(struct pollfd){.fd = collector_fd(collector), .events = POLLIN}, 1, POLL_MS);
        collector_poll(collector);
    }
    collector_stop(collector);
    collector_flush(collector);

    struct frame *frame = collector_take(collector);
    struct cell missing = {.quality = QUALITY_NOT_COUNTED};
    counted->faults = frame ? frame->total.counts[0] : missing;
    counted->switches = frame ? frame->total.counts[1] : missing;
    counted->cpu_ns = frame ? frame->total.cpu_ns : missing;
    frame_release(frame);
}

static bool measure(struct collector_config config, struct child *child,
                    struct calibration *counted, struct error *error)
{
    struct target target = {.kind = TARGET_TASKS};
    vec_push(&target.pids, child->pid);
    config.target = &target;
    struct collector *collector = collector_open(&config, error);
    bool ok = collector != NULL;
    if (ok && strcmp(collector_source_name(collector), argument_sources[config.source]) != 0)
        ok = error_fail(error, "ratetop would use %s instead", collector_source_name(collector));
    if (ok)
        count_child(collector, child, counted);
    if (collector)
        collector_close(collector);
    vec_free(&target.pids);
    return ok && (child->exit_status == 0 || error_fail(error, "the workload failed"));
}

bool calibration_run(const struct os *os, struct catalog *catalog, enum source_kind source,
                     struct calibration *calibration, struct error *error)
{
    struct calibration *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return error_fail(error, "cannot map memory: %s", strerror(errno));
    event_list events = {0};
    struct child child = {0};
    struct collector_config config = {.os = os,
                                      .source = source,
                                      .events = &events,
                                      .clock = CLOCK_MONOTONIC,
                                      .interval_ns = NS_PER_S,
                                      .exact = true};
    bool ok = catalog_parse(catalog, "page-faults,context-switches", &events, error) &&
              child_hold_call(&child, work, shared, error) &&
              measure(config, &child, shared, error);
    child_finish(&child);
    *calibration = *shared;
    event_list_free(&events);
    munmap(shared, sizeof *shared);
    return ok;
}

static bool is_within(struct cell cell, uint64_t least, uint64_t most)
{
    return !quality_has_value(cell.quality) || (cell.value >= least && cell.value <= most);
}

bool calibration_is_right(const struct calibration *calibration)
{
    uint64_t cpu_ns = calibration->own_cpu_ns;
    uint64_t switches = calibration->own_switches;
    return (quality_has_value(calibration->faults.quality) ||
            quality_has_value(calibration->switches.quality) ||
            quality_has_value(calibration->cpu_ns.quality)) &&
           is_within(calibration->faults, CALIBRATION_FAULTS, CALIBRATION_FAULTS + SPARE_FAULTS) &&
           is_within(calibration->switches, u64_excess(switches, 1), switches + SPARE_SWITCHES) &&
           is_within(calibration->cpu_ns, cpu_ns - cpu_ns / 10, cpu_ns + cpu_ns / 10);
}
