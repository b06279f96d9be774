/* The scripted kernel's side of the seam. */
#include "tests/support/kernel.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/mem.h"
#include "os/perf.h"
#include "os/ring.h"
#include "tests/support/machines.h"

int kernel_enter(struct kernel *kernel, enum kernel_call call)
{
    kernel->now_ns += call == CALL_FILE_OPEN ? kernel->file_open_ns : 0;
    if (kernel->before_call && call != CALL_FILE_OPEN)
        kernel->before_call(kernel);
    bool fails = ++kernel->calls[call] == kernel->failure.number && kernel->failure.call == call;
    return fails ? -kernel->failure.code : kernel->failing_calls & 1U << call ? -ENOMEM : 0;
}

/* Using a descriptor that is not open is a fault in the caller, not something to survive. */
struct kernel_event *kernel_event_of(const struct kernel *kernel, int fd)
{
    VEC_FOREACH (event, &kernel->events)
        if ((*event)->fd == fd)
            return *event;
    abort();
}

bool kernel_is_hardware(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE ||
           attr->type == PERF_TYPE_RAW || attr->type == MACHINE_ATOM_TYPE ||
           attr->type == MACHINE_ARM_TYPE;
}

static bool is_too_new(const struct kernel *kernel, const struct perf_event_attr *attr)
{
    return (kernel->version < 507 && (attr->sample_type & PERF_SAMPLE_CGROUP)) ||
           (kernel->version < 513 && attr->inherit_thread) ||
           (kernel->version < 600 && (attr->read_format & PERF_FORMAT_LOST)) ||
           (kernel->version < 612 && attr->inherit && (attr->sample_type & PERF_SAMPLE_READ));
}

static bool fits_group(const struct kernel *kernel, const struct kernel_event *member)
{
    const struct kernel_event *leader = member->leader;
    size_t counters = kernel_is_hardware(&member->attr);
    VEC_FOREACH (other, &kernel->events)
        counters += (*other)->leader == leader && kernel_is_hardware(&(*other)->attr) &&
                    ((*other)->enabled || *other == leader);
    return (kernel->processor || counters <= kernel->hardware_counters) &&
           member->cpu == leader->cpu && member->attr.inherit == leader->attr.inherit &&
           !member->attr.pinned && member->attr.clockid == leader->attr.clockid;
}

/* In the order of the real checks. */
static int check_open(struct kernel *kernel, const struct perf_event_attr *attr, pid_t tid, int cpu)
{
    if (kernel->open_error)
        return -kernel->open_error;
    if (kernel->paranoid > 2)
        return -EACCES;
    if (is_too_new(kernel, attr) || (tid < 0 && cpu < 0))
        return -EINVAL;
    if (kernel->paranoid > 1 && !attr->exclude_kernel)
        return -EACCES;
    if (tid > 0 && !kernel_find_task(kernel, tid))
        return -ESRCH;
    if (kernel_is_hardware(attr) && !kernel->hardware_counters && !kernel->processor)
        return -ENOENT;
    if (tid < 0 && kernel->paranoid > 0)
        return -EACCES;
    return tid < 0 && !cpulist_has(&kernel->online, cpu) ? -ENODEV : 0;
}

static int open_event(void *context, const struct perf_event_attr *attr, pid_t tid, int cpu,
                      int group_fd)
{
    struct kernel *kernel = context;
    int status = kernel_enter(kernel, CALL_OPEN);
    if (status < 0 || (status = check_open(kernel, attr, tid, cpu)) < 0)
        return status;
    struct kernel_event *event = mem_zeroed(1, sizeof *event);
    *event = (struct kernel_event){
        .id = ++kernel->last_id,
        .attr = *attr,
        .cpu = cpu,
        .cpu_wide = tid<0, .tasks = tid> 0
                        ? UINT64_C(1) << (kernel_find_task(kernel, tid) - kernel->tasks)
                        : 0,
        .leader = group_fd < 0 ? event : kernel_event_of(kernel, group_fd),
        .holders = 1,
        .enabled = !attr->disabled,
        .scheduled = !attr->disabled && group_fd < 0,
    };
    if (group_fd >= 0 && !fits_group(kernel, event))
        status = -EINVAL;
    else if (kernel->processor)
        status = kernel_pmu_check(kernel, event);
    if (status < 0) {
        free(event);
        return status;
    }
    event->fd = eventfd(0, EFD_CLOEXEC);
    vec_push(&kernel->events, event);
    kernel_pmu_schedule(kernel, cpu);
    return event->fd;
}

static void set_enabled(struct kernel *kernel, struct kernel_event *event, bool enabled)
{
    if (event->enabled == enabled)
        return;
    event->enabled = enabled;
    event->scheduled = event->failed = false;
    VEC_FOREACH (member, &kernel->events)
        if ((*member)->leader == event)
            (*member)->scheduled = enabled && (*member)->enabled && !(*member)->frozen;
    kernel_pmu_schedule(kernel, event->cpu);
}

static int control_event(void *context, int fd, unsigned long request, unsigned long argument)
{
    struct kernel *kernel = context;
    struct kernel_event *event = kernel_event_of(kernel, fd);
    uint64_t *word = (uint64_t *)argument; // NOLINT(performance-no-int-to-ptr)
    int status = kernel_enter(kernel, CALL_IOCTL);
    if (status < 0)
        return status;
    if (request == PERF_EVENT_IOC_ENABLE || request == PERF_EVENT_IOC_DISABLE) {
        set_enabled(kernel, event, request == PERF_EVENT_IOC_ENABLE);
    } else if (request == PERF_EVENT_IOC_ID) {
        *word = event->id;
    } else if (request == PERF_EVENT_IOC_PERIOD && event->attr.sample_period) {
        event->attr.sample_period = *word;
        event->since_sample = 0;
    } else if (request == PERF_EVENT_IOC_SET_OUTPUT) {
        struct kernel_event *owner = kernel_event_of(kernel, (int)argument);
        if (!owner->ring.control || owner->cpu != event->cpu)
            return -EINVAL;
        event->output = owner;
    } else if (request != PERF_EVENT_IOC_SET_FILTER || event->attr.type != PERF_TYPE_TRACEPOINT) {
        return -EINVAL;
    }
    return 0;
}

static ssize_t read_event(void *context, int fd, void *buffer, size_t size)
{
    struct kernel *kernel = context;
    int status = kernel_enter(kernel, CALL_READ);
    if (status < 0)
        return status;
    struct kernel_event *event = kernel_event_of(kernel, fd);
    if (event->failed)
        return 0;
    if (!event->cpu_wide && !event->tasks)
        kernel_pmu_read_own(kernel, event);
    uint64_t words[3 + 2 * PERF_GROUP_LIMIT];
    size_t bytes = kernel_read_values(kernel, event, words) * sizeof *words;
    if (bytes > size)
        return -ENOSPC;
    memcpy(buffer, words, bytes);
    return (ssize_t)bytes;
}

static int map_ring(void *context, int fd, size_t size, void **memory)
{
    struct kernel *kernel = context;
    size_t page_size = ring_page_size(&kernel->tree.os);
    size_t pages = size / page_size - 1;
    int status = kernel_enter(kernel, CALL_MAP);
    if (status < 0)
        return status;
    if (pages & (pages - 1) ||
        (kernel_event_of(kernel, fd)->attr.inherit && kernel_event_of(kernel, fd)->cpu < 0))
        return -EINVAL;
    if (pages > kernel->most_ring_pages ||
        (kernel->lockable_bytes && kernel->locked_bytes + size > kernel->lockable_bytes))
        return -EPERM;
    *memory = memset(mem_resize(NULL, 1, size), 0, page_size);
    kernel_event_of(kernel, fd)->ring =
        (struct kernel_ring){*memory, (char *)*memory + page_size, pages * page_size, 0};
    kernel->mapped_rings++;
    kernel->locked_bytes += size;
    return 0;
}

static void unmap_ring(void *context, void *memory, size_t size)
{
    struct kernel *kernel = context;
    kernel->locked_bytes -= size;
    VEC_FOREACH (event, &kernel->events)
        if ((*event)->ring.control == memory)
            (*event)->ring.control = NULL;
    kernel->mapped_rings--;
    free(memory);
}

void kernel_release_event(struct kernel *kernel, struct kernel_event *closed)
{
    if (--closed->holders)
        return;
    size_t kept = 0;
    VEC_FOREACH (entry, &kernel->events) {
        struct kernel_event *event = *entry;
        event->leader = event->leader == closed ? event : event->leader;
        event->output = event->output == closed ? NULL : event->output;
        if (event != closed)
            kernel->events.items[kept++] = event;
    }
    kernel->events.count = kept;
    free(closed);
}

static void close_event(void *context, int fd)
{
    struct kernel_event *event = kernel_event_of(context, fd);
    close(fd);
    event->fd = -1;
    kernel_release_event(context, event);
}

static int read_clock(void *context, clockid_t clock, uint64_t *ns)
{
    struct kernel *kernel = context;
    bool counts_sleep = clock == CLOCK_BOOTTIME || clock == CLOCK_REALTIME;
    if (clock >= 0) {
        *ns = kernel->now_ns + (counts_sleep ? kernel->suspended_ns : 0);
        return 0;
    }
    pid_t pid = ~(clock >> 3);
    *ns = 0;
    for (size_t i = 0; i < KERNEL_TASK_LIMIT; i++)
        *ns += kernel->tasks[i].pid == pid ? kernel->tasks[i].cpu_ns : 0;
    return kernel_find_task(kernel, pid) ? 0 : -EINVAL;
}

static int open_file(void *context, const char *path, int flags)
{
    struct kernel *kernel = context;
    int fd = kernel_enter(kernel, CALL_FILE_OPEN);
    if (fd == 0)
        fd = kernel_open_state(kernel, path + strlen(kernel->tree.root));
    return fd == -ENOENT ? os_real()->file_open(NULL, path, flags) : fd;
}

void kernel_boot(struct kernel *kernel, const char *online_cpus)
{
    *kernel = (struct kernel){.version = 612,
                              .paranoid = -1,
                              .most_ring_pages = SIZE_MAX,
                              .running_percent = 100,
                              .bpf.ring_bytes = 1 << 20,
                              .now_ns = 1000 * NS_PER_S};
    cpulist_parse(&kernel->online, online_cpus);
    tree_init(&kernel->tree);
    struct os *os = &kernel->tree.os;
    *os =
        (struct os){os->proc_root, os->sys_root, kernel,      open_event, control_event, read_event,
                    map_ring,      unmap_ring,   close_event, read_clock, open_file,     0};
}

void kernel_allow_bpf(struct kernel *kernel)
{
    if (!kernel->bpf.allowed)
        kernel_spawn(kernel, 0, 1, 1, "init");
    kernel->bpf.allowed = true;
}

void kernel_halt(struct kernel *kernel)
{
    vec_free(&kernel->events);
    tree_free(&kernel->tree);
}
