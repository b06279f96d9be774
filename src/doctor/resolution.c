#include "doctor/resolution.h"

#include <sched.h>
#include <sys/resource.h>

#include "os/child.h"
#include "os/perf.h"
#include "os/procfs.h"

#define STEPS_WANTED 5
#define PATIENCE_NS (250 * NS_PER_MS)

struct subject {
    pid_t pid;
    struct procfs procfs;
    int task_clock_fd;
};

typedef bool time_reader(struct subject *subject, uint64_t *ns);

static bool read_task_clock(struct subject *subject, uint64_t *ns)
{
    const struct os *os = subject->procfs.os;
    return subject->task_clock_fd >= 0 &&
           os->perf_read(os->context, subject->task_clock_fd, ns, sizeof *ns) == sizeof *ns;
}

static bool read_cpu_clock(struct subject *subject, uint64_t *ns)
{
    return procfs_read_process_cpu(&subject->procfs, subject->pid, ns);
}

static bool read_schedstat(struct subject *subject, uint64_t *ns)
{
    struct proc_schedstat times = {0};
    bool ok = procfs_read_schedstat(&subject->procfs, subject->pid, subject->pid, &times);
    *ns = times.cpu_ns;
    return ok;
}

static bool read_own_usage(struct subject *subject, uint64_t *ns)
{
    (void)subject;
    struct rusage usage;
    if (getrusage(RUSAGE_SELF, &usage) != 0)
        return false;
    *ns = (uint64_t)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * NS_PER_S +
          (uint64_t)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * NS_PER_US;
    return true;
}

static bool read_ticks(struct subject *subject, uint64_t *ns)
{
    struct proc_stat stat;
    if (!procfs_read_stat(&subject->procfs, subject->pid, subject->pid, &stat))
        return false;
    *ns = stat.own.user_ns + stat.own.system_ns;
    return true;
}

static const struct {
    const char *name;
    time_reader *read;
} sources[RESOLUTION_COUNT] = {
    {"perf task clock", read_task_clock}, {"CPU-time clock", read_cpu_clock},
    {"schedstat", read_schedstat},        {"getrusage (self)", read_own_usage},
    {"/proc ticks", read_ticks},
};

static void insert_in_order(uint64_t *steps_ns, size_t count, uint64_t step_ns)
{
    for (; count > 0 && steps_ns[count - 1] > step_ns; count--)
        steps_ns[count] = steps_ns[count - 1];
    steps_ns[count] = step_ns;
}

static void watch_steps(struct subject *subject, time_reader *read, struct resolution *result)
{
    uint64_t steps_ns[STEPS_WANTED] = {0};
    size_t step_count = 0;
    uint64_t last_ns, value_ns;
    if (!read(subject, &last_ns))
        return;
    uint64_t start_ns = os_now_ns(os_real(), CLOCK_MONOTONIC);
    result->read_ns = UINT64_MAX;
    for (uint64_t at_ns = start_ns;
         step_count < STEPS_WANTED && at_ns - start_ns < PATIENCE_NS && read(subject, &value_ns);
         last_ns = value_ns) {
        uint64_t now_ns = os_now_ns(os_real(), CLOCK_MONOTONIC);
        result->read_ns = u64_min(result->read_ns, now_ns - at_ns);
        at_ns = now_ns;
        if (value_ns > last_ns)
            insert_in_order(steps_ns, step_count++, value_ns - last_ns);
    }
    result->step_ns = steps_ns[step_count / 2];
}

/* A task's clocks catch up whenever it leaves its CPU, so it must not share ours. */
static void keep_apart(pid_t pid, const cpu_set_t *allowed)
{
    cpu_set_t ours, others;
    CPU_ZERO(&ours);
    CPU_SET(sched_getcpu(), &ours);
    CPU_XOR(&others, allowed, &ours);
    if (sched_setaffinity(pid, sizeof others, &others) == 0)
        sched_setaffinity(0, sizeof ours, &ours);
}

static int spin(void *context)
{
    (void)context;
    for (volatile bool forever = true; forever;)
        continue;
    return 0;
}

void resolution_measure(const struct os *os, struct resolution results[RESOLUTION_COUNT])
{
    for (size_t i = 0; i < RESOLUTION_COUNT; i++)
        results[i] = (struct resolution){.name = sources[i].name};
    struct child child = {0};
    if (!child_hold_call(&child, spin, NULL, NULL))
        return;
    cpu_set_t allowed;
    bool knows_cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    if (knows_cpus)
        keep_apart(child.pid, &allowed);

    struct perf_event_attr attr = perf_software_attr(PERF_COUNT_SW_TASK_CLOCK);
    attr.exclude_kernel = true;
    struct subject subject = {
        .pid = child.pid, .task_clock_fd = os->perf_open(os->context, &attr, child.pid, -1, -1)};
    procfs_init(&subject.procfs, os);
    child_release(&child);
    for (size_t i = 0; i < RESOLUTION_COUNT; i++)
        watch_steps(&subject, sources[i].read, &results[i]);

    if (knows_cpus)
        sched_setaffinity(0, sizeof allowed, &allowed);
    if (subject.task_clock_fd >= 0)
        os->perf_close(os->context, subject.task_clock_fd);
    procfs_free(&subject.procfs);
    child_finish(&child);
}
