#include "os/perf.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "os/file.h"

enum {
    MOST_SPARE_DESCRIPTORS = 256,
    FEWEST_SPARE_DESCRIPTORS = 12,
    USUAL_MAX_SAMPLE_RATE = 100000,
    PROBE_READS = 16,
};

void perf_port_init(struct perf_port *port, const struct os *os, clockid_t clock)
{
    struct rlimit limit = {1024, 1024};
    getrlimit(RLIMIT_NOFILE, &limit);
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
        limit.rlim_cur = limit.rlim_max;
    uint64_t usable = u64_min(limit.rlim_cur, INT_MAX);
    uint64_t spare = u64_min(u64_max(usable / 8, FEWEST_SPARE_DESCRIPTORS), MOST_SPARE_DESCRIPTORS);
    *port = (struct perf_port){os, clock, (int)u64_excess(usable, spare)};
}

bool perf_check_spare_descriptors(const struct os *os, struct error *error)
{
    struct perf_port port;
    perf_port_init(&port, os, CLOCK_MONOTONIC);
    int fds[FEWEST_SPARE_DESCRIPTORS];
    size_t count = 0;
    while (count < ARRAY_COUNT(fds) && (fds[count] = eventfd(0, EFD_CLOEXEC)) >= 0)
        count++;
    for (size_t i = 0; i < count; i++)
        close(fds[i]);
    return count == ARRAY_COUNT(fds) ||
           error_fail(error, "out of file descriptors; raise ulimit -n by at least %zu",
                      ARRAY_COUNT(fds) - count);
}

struct perf_event_attr perf_software_attr(enum perf_sw_ids config)
{
    return (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE, .config = config};
}

static int control(const struct perf_port *port, int fd, unsigned long request,
                   unsigned long argument)
{
    return port->os->perf_ioctl(port->os->context, fd, request, argument);
}

static int set_filter(const struct perf_port *port, int fd, uint64_t hits)
{
    /* The kernel's TRACE_FLAG_HARDIRQ, TRACE_FLAG_SOFTIRQ and TRACE_FLAG_NMI. */
    const char *filter =
        hits == PERF_HITS_IN_TASKS ? "!(common_flags & 0x58)" : "common_flags & 0x58";
    return control(port, fd, PERF_EVENT_IOC_SET_FILTER, (unsigned long)filter);
}

int perf_open(const struct perf_port *port, const struct perf_event_attr *attr, pid_t tid, int cpu,
              int group_fd)
{
    struct perf_event_attr clocked = *attr;
    clocked.size = sizeof clocked;
    clocked.use_clockid = 1;
    clocked.clockid = port->clock;
    bool filtered = attr->type == PERF_TYPE_TRACEPOINT && attr->config2 != PERF_HITS_ALL;
    if (filtered)
        clocked.config2 = 0;
    int fd = port->os->perf_open(port->os->context, &clocked, tid, cpu, group_fd);
    if (fd < 0)
        return fd;
    int status = fd >= port->descriptor_limit ? -EMFILE
                 : filtered                   ? set_filter(port, fd, attr->config2)
                                              : 0;
    if (status == 0)
        return fd;
    perf_close(port, &fd);
    return status;
}

void perf_close(const struct perf_port *port, int *fd)
{
    if (*fd >= 0)
        port->os->perf_close(port->os->context, *fd);
    *fd = -1;
}

int perf_set_enabled(const struct perf_port *port, int fd, bool enabled)
{
    return control(port, fd, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

int perf_set_period(const struct perf_port *port, int fd, uint64_t period)
{
    return control(port, fd, PERF_EVENT_IOC_PERIOD, (unsigned long)&period);
}

int perf_set_output(const struct perf_port *port, int fd, int ring_fd)
{
    return control(port, fd, PERF_EVENT_IOC_SET_OUTPUT, (unsigned long)ring_fd);
}

int perf_get_id(const struct perf_port *port, int fd, uint64_t *id)
{
    return control(port, fd, PERF_EVENT_IOC_ID, (unsigned long)id);
}

int perf_read_group(const struct perf_port *port, int fd, struct perf_group_reading *reading)
{
    const size_t head_size = offsetof(struct perf_group_reading, values);
    ssize_t size = port->os->perf_read(port->os->context, fd, reading, sizeof *reading);
    if (size <= 0)
        return size ? (int)size : -EBUSY;
    if ((size_t)size < head_size ||
        reading->member_count != ((size_t)size - head_size) / sizeof *reading->values)
        return -EPROTO;
    return 0;
}

bool perf_is_orphaned(int fd)
{
    struct pollfd watched = {.fd = fd};
    return poll(&watched, 1, 0) > 0 && (watched.revents & POLLHUP);
}

bool perf_has_stalled(uint64_t enabled_ns, uint64_t waited_ns)
{
    /* perf's own clock is not the one that we wait on, and the two may drift. */
    uint64_t slack_ns = enabled_ns ? enabled_ns / 16 + 20 * NS_PER_MS : 5 * NS_PER_MS;
    return enabled_ns + slack_ns < waited_ns;
}

uint64_t perf_max_sample_rate(const struct os *os)
{
    int64_t rate = 0;
    file_read_number(os, &rate, "%s/sys/kernel/perf_event_max_sample_rate", os->proc_root);
    return rate > 0 ? (uint64_t)rate : USUAL_MAX_SAMPLE_RATE;
}

bool perf_is_denial(int status)
{
    return status == -EACCES || status == -EPERM;
}

/* The quickest of a few reads, which no interrupt has lengthened; or UINT64_MAX. */
static uint64_t time_read(const struct os *os, struct perf_event_attr attr,
                          struct perf_group_reading *last)
{
    struct perf_port port = {os, CLOCK_MONOTONIC, INT_MAX};
    attr.exclude_kernel = attr.exclude_hv = 1;
    attr.read_format = PERF_GROUP_FORMAT;
    int fd = perf_open(&port, &attr, 0, -1, -1);
    uint64_t least_ns = UINT64_MAX;
    for (int i = 0; fd >= 0 && i < PROBE_READS; i++) {
        uint64_t before_ns = os_now_ns(os, CLOCK_MONOTONIC);
        if (perf_read_group(&port, fd, last) == 0)
            least_ns = u64_min(least_ns, os_now_ns(os, CLOCK_MONOTONIC) - before_ns);
    }
    perf_close(&port, &fd);
    return least_ns;
}

struct counter_probe perf_probe_counter(const struct os *os)
{
    struct perf_event_attr cycles = {.type = PERF_TYPE_HARDWARE,
                                     .config = PERF_COUNT_HW_CPU_CYCLES};
    struct perf_group_reading reading = {0};
    uint64_t hardware_ns = time_read(os, cycles, &reading);
    if (hardware_ns == UINT64_MAX)
        return (struct counter_probe){0};
    bool silent = reading.running_ns > 0 && reading.values[0].count < PROBE_READS;
    uint64_t software_ns = time_read(os, perf_software_attr(PERF_COUNT_SW_DUMMY), &reading);
    return (struct counter_probe){true, silent, u64_excess(hardware_ns, software_ns)};
}
