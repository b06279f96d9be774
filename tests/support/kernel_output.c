/* What the scripted kernel writes: reads, ring records, and the text of procfs and sysfs. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <sys/mman.h>

#include "os/perf.h"
#include "tests/support/kernel.h"

#define SAMPLED_ADDRESS 0x401000

size_t kernel_read_values(const struct kernel *kernel, const struct kernel_event *event,
                          uint64_t *words)
{
    uint64_t format = event->attr.read_format;
    bool group = format & PERF_FORMAT_GROUP;
    size_t count = 0;
    words[count++] = group ? 0 : event->count;
    if (format & PERF_FORMAT_TOTAL_TIME_ENABLED)
        words[count++] = event->leader->enabled_ns;
    if (format & PERF_FORMAT_TOTAL_TIME_RUNNING)
        words[count++] = event->leader->running_ns;
    if ((format & PERF_FORMAT_ID) && !group)
        words[count++] = event->id;
    if (format & PERF_FORMAT_LOST)
        words[count++] = event->lost;
    VEC_FOREACH (member, &kernel->events) {
        if (!group || (*member)->leader != event->leader)
            continue;
        words[0]++;
        words[count++] = (*member)->count;
        words[count++] = (*member)->id;
    }
    return count;
}

static uint64_t ids_on(const struct kernel *kernel, int cpu)
{
    const struct kernel_task *task = kernel->cpus[cpu].running;
    int32_t ids[2] = {0};
    if (task) {
        ids[0] = task->gone && task->pid == task->tid ? -1 : task->pid;
        ids[1] = task->gone ? -1 : task->tid;
    }
    uint64_t word;
    memcpy(&word, ids, sizeof word);
    return word;
}

static void put(struct kernel_ring *ring, const void *bytes, size_t size)
{
    char *data = ring->data;
    size_t offset = ring->control->data_head % ring->size;
    size_t before_end = u64_min(size, ring->size - offset);
    memcpy(data + offset, bytes, before_end);
    memcpy(data, (const char *)bytes + before_end, size - before_end);
    ring->control->data_head += size;
}

void kernel_write_record(struct kernel *kernel, struct kernel_event *event, int cpu, uint32_t type,
                         const void *body, size_t size)
{
    if (!event->output || !event->output->ring.control)
        return;
    struct kernel_ring *ring = &event->output->ring;
    uint64_t trailer[] = {ids_on(kernel, cpu), kernel->now_ns, event->id};
    size_t trailer_size = type == PERF_RECORD_SAMPLE ? 0 : sizeof trailer;
    struct perf_event_header header = {type, PERF_RECORD_MISC_USER,
                                       (uint16_t)(sizeof header + size + trailer_size)};
    uint64_t loss[] = {event->id, ring->unreported_losses};
    struct perf_event_header loss_header = {PERF_RECORD_LOST, 0,
                                            sizeof header + sizeof loss + sizeof trailer};
    size_t needed = header.size + (ring->unreported_losses ? loss_header.size : 0U);
    if (ring->control->data_head - ring->control->data_tail + needed >= ring->size) {
        ring->unreported_losses++;
        event->lost++;
        return;
    }
    if (ring->unreported_losses) {
        put(ring, &loss_header, sizeof loss_header);
        put(ring, loss, sizeof loss);
        put(ring, trailer, sizeof trailer);
        ring->unreported_losses = 0;
    }
    put(ring, &header, sizeof header);
    put(ring, body, size);
    put(ring, trailer, trailer_size);
}

void kernel_write_sample(struct kernel *kernel, struct kernel_event *event, int cpu)
{
    uint64_t type = event->attr.sample_type;
    uint64_t words[UINT16_MAX / sizeof(uint64_t)];
    size_t count = 0;
    struct kernel_sample own = {0};
    bool shared = kernel->version >= 603 && event->attr.type == PERF_TYPE_SOFTWARE &&
                  event->attr.config > PERF_COUNT_SW_TASK_CLOCK;
    struct kernel_sample *sample = shared ? &kernel->sample : &own;
    uint64_t *id = type & PERF_SAMPLE_STREAM_ID ? &sample->stream_id : &sample->id;
    *id = *id ? *id : event->id;
    words[count++] = SAMPLED_ADDRESS;
    words[count++] = ids_on(kernel, cpu);
    words[count++] = sample->time_ns ? sample->time_ns : kernel->now_ns;
    words[count++] = *id;
    if (type & PERF_SAMPLE_PERIOD)
        words[count++] = KERNEL_FREQUENCY_PERIOD;
    if (type & PERF_SAMPLE_READ)
        count += kernel_read_values(kernel, event, words + count);
    if (type & PERF_SAMPLE_CALLCHAIN)
        words[count++] = 0;
    if (type & PERF_SAMPLE_REGS_USER)
        words[count++] = PERF_SAMPLE_REGS_ABI_NONE;
    if (type & PERF_SAMPLE_STACK_USER) {
        words[count++] = event->attr.sample_stack_user;
        memset(words + count, 0, event->attr.sample_stack_user + sizeof *words);
        count += event->attr.sample_stack_user / sizeof *words + 1;
    }
    if (type & PERF_SAMPLE_CGROUP)
        words[count++] = kernel->cgroup_id;
    kernel_write_record(kernel, event, cpu, PERF_RECORD_SAMPLE, words, count * sizeof *words);
}

static uint64_t ticks(uint64_t ns)
{
    return ns / (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK));
}

static void print_stat(const struct kernel *kernel, const struct kernel_task *task,
                       bool whole_process, struct strbuf *text)
{
    uint64_t faults = 0, cpu_ns = 0;
    int threads = 0;
    for (const struct kernel_task *other = kernel->tasks; other < kernel->tasks + KERNEL_TASK_LIMIT;
         other++) {
        threads += other->pid == task->pid && other->tid && !other->gone;
        if (whole_process ? other->pid == task->pid : other == task) {
            faults += other->faults;
            cpu_ns += other->cpu_ns;
        }
    }
    strbuf_printf(text,
                  "%d (%s) %c %d 0 0 0 -1 0 %" PRIu64 " 0 0 0 %" PRIu64 " 0 0 0 20 0 %d 0 %" PRIu64
                  " 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 17 %d 0 0\n",
                  task->tid, task->name, task->ready ? 'R' : 'S', task->ppid, faults, ticks(cpu_ns),
                  threads, ticks(task->start_ns), task->last_cpu);
}

static void print_task_file(struct kernel *kernel, const char *path, struct strbuf *text)
{
    char *end;
    pid_t tid = (pid_t)strtol(path, &end, 10);
    bool whole_process = strncmp(end, "/task/", strlen("/task/")) != 0;
    if (!whole_process)
        tid = (pid_t)strtol(end + strlen("/task/"), &end, 10);
    struct kernel_task *task = kernel_find_task(kernel, tid);
    if (!task)
        return;
    if (strcmp(end, "/stat") == 0 && !whole_process && kernel->version >= 516)
        kernel_bill(task);
    if (strcmp(end, "/stat") == 0)
        print_stat(kernel, task, whole_process, text);
    else if (strcmp(end, "/schedstat") == 0)
        strbuf_printf(text, "%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", task->cpu_ns, task->runq_ns,
                      task->runs);
    else if (strcmp(end, "/sched") == 0)
        strbuf_printf(text,
                      "%s\n--------------------\nse.nr_migrations : %" PRIu64
                      "\nnr_switches : %" PRIu64 "\nnr_voluntary_switches : %" PRIu64 "\n",
                      task->name, task->migrations, task->switches, task->switches);
    else if (strcmp(end, "/cgroup") == 0)
        strbuf_printf(text, "0::%s\n", task->cgroup);
    else if (strcmp(end, "/status") == 0)
        strbuf_printf(text,
                      "Name:\t%s\nTgid:\t%d\nUid:\t%u\t%u\nvoluntary_ctxt_switches:\t%" PRIu64
                      "\nnonvoluntary_ctxt_switches:\t0\n",
                      task->name, task->pid, task->uid, task->uid, task->switches);
}

static void print_machine(const struct kernel *kernel, struct strbuf *text)
{
    strbuf_puts(text, "cpu  0 0 0 0 0 0 0 0 0 0\n");
    CPULIST_FOREACH (cpu, &kernel->online)
        strbuf_printf(text, "cpu%d %" PRIu64 " 0 0 %" PRIu64 " 0 0 0 0 0 0\n", cpu,
                      ticks(kernel->cpus[cpu].busy_ns), ticks(kernel->cpus[cpu].idle_ns));
    strbuf_printf(text, "ctxt %" PRIu64 "\nprocesses %" PRIu64 "\n", kernel->switches,
                  kernel->forks);
}

int kernel_open_state(struct kernel *kernel, const char *path)
{
    struct strbuf text = {0};
    if (strcmp(path, "/sys/devices/system/cpu/online") == 0)
        cpulist_format(&kernel->online, &text);
    else if (strcmp(path, "/proc/sys/kernel/perf_event_paranoid") == 0)
        strbuf_printf(&text, "%d\n", kernel->paranoid);
    else if (strcmp(path, "/sys/devices/system/cpu/nohz_full") == 0)
        cpulist_format(&kernel->tickless, &text);
    else if (strcmp(path, "/proc/sys/kernel/osrelease") == 0)
        strbuf_printf(&text, "%d.%d.0\n", kernel->version / 100, kernel->version % 100);
    else if (strcmp(path, "/proc/stat") == 0)
        print_machine(kernel, &text);
    else if (strcmp(path, "/proc/vmstat") == 0)
        strbuf_printf(&text, "pgfree 0\npgfault %" PRIu64 "\npgmajfault 0\n", kernel->faults);
    else if (strncmp(path, "/proc/", strlen("/proc/")) == 0)
        print_task_file(kernel, path + strlen("/proc/"), &text);
    if (!text.length)
        return -ENOENT;
    int fd = memfd_create("state", MFD_CLOEXEC);
    if (pwrite(fd, text.bytes, text.length, 0) != (ssize_t)text.length)
        abort();
    strbuf_free(&text);
    return fd;
}
