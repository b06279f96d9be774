#include <stdio.h>

#include "tests/support/frames.h"
#include "tests/support/scenes.h"

#define MIB (UINT64_C(1) << 20)
#define IDLE_THREADS 500

struct process {
    int32_t pid, ppid;
    const char *name, *command;
    uint64_t rss_mib;
    uint64_t running_ms, queued_ms;
    enum field_id rest; /* the state of the rest of its second */
    const char *call;   /* that it sleeps in */
};

static void set(struct frame *frame, struct task_row *task, enum field_id id, uint64_t value)
{
    row_set(frame, &task->row, id, (struct cell){value, QUALITY_EXACT});
}

static void add_waits(struct frame *frame, struct task_row *task, const struct process *process)
{
    uint64_t rest_ns = (1000 - process->running_ms - process->queued_ms) * NS_PER_MS;
    uint64_t queued_ns = process->queued_ms * NS_PER_MS;
    FIELD_FOREACH (id, fields_union(fields_union(FIELDS_WAITS, FIELDS_SYSCALLS), FIELDS_IO))
        set(frame, task, id, 0);
    set(frame, task, FIELD_WAIT_RUNNING, process->running_ms * NS_PER_MS);
    set(frame, task, FIELD_WAIT_QUEUED, queued_ns);
    set(frame, task, process->rest, rest_ns);
    set(frame, task, FIELD_RUNQ_NS,
        queued_ns + (process->rest == FIELD_WAIT_THROTTLED ? rest_ns : 0));
    if (process->call) {
        uint64_t calls = process->running_ms * 10;
        row_add_entry(frame, &task->row, FIELD_ASLEEP_IN, KEY_TEXT(process->call), &rest_ns);
        row_add_entry(frame, &task->row, FIELD_SYSCALLS, KEY_TEXT(process->call),
                      COUNTS(calls, 0, rest_ns));
        row_add_entry(frame, &task->row, FIELD_SYSCALLS, KEY_TEXT("openat"),
                      COUNTS(2 * calls, calls / 2, calls * 4000));
    }
    if (queued_ns == 0)
        return;
    uint32_t buckets[HISTOGRAM_BUCKETS] = {0};
    for (uint32_t i = 0; i < 8; i++)
        buckets[histogram_bucket(queued_ns / 50 >> i)] = 2 + 5 * i;
    row_add_buckets(frame, &task->row, FIELD_RUNQ_LATENCY, buckets);
    set(frame, task, FIELD_RUNQ_LATENCY_MAX_NS, queued_ns / 50);
    row_add_entry(frame, &task->row, FIELD_QUEUED_BEHIND, CPU_AND_TASK(1, "java"), &queued_ns);
}

static struct task_row *add_thread(struct frame *frame, const struct process *process, int32_t tid)
{
    uint64_t cpu_ns = process->running_ms * NS_PER_MS;
    struct task_info info = {.id = (uint64_t)tid,
                             .process_id = (uint64_t)process->pid,
                             .pid = process->pid,
                             .tid = tid,
                             .ppid = process->ppid,
                             .user = "app",
                             .command = process->command};
    snprintf(info.name, sizeof info.name, "%s", process->name);
    snprintf(info.process_name, sizeof info.process_name, "%s", process->name);
    struct task_row *task = frame_add_task(frame, &info);
    task->row.cpu_ns.value = cpu_ns;
    task->row.counts[0].value = process->running_ms * 10;
    row_add(&frame->total, &task->row, frame->event_count);
    row_add(&frame->cpus.items[process->pid % 2].row, &task->row, frame->event_count);
    row_set(frame, &task->row, FIELD_SYSTEM_NS, (struct cell){cpu_ns / 10, QUALITY_ESTIMATED});
    set(frame, task, FIELD_STATE,
        process->running_ms >= 300         ? 'R'
        : process->rest == FIELD_WAIT_DISK ? 'D'
                                           : 'S');
    set(frame, task, FIELD_LAST_CPU, (uint64_t)process->pid % 2);
    set(frame, task, FIELD_THREADS, 1);
    set(frame, task, FIELD_RSS_BYTES, process->rss_mib * MIB);
    set(frame, task, FIELD_RSS_CHANGE_BYTES, 0);
    add_waits(frame, task, process);
    if (cpu_ns > 0)
        frames_samples(frame, process->call ? "serve,main" : "compute,main", process->running_ms);
    return task;
}

static void add_machine(struct frame *frame)
{
    static const uint64_t values[FIELD_COUNT] = {
        [FIELD_LOAD_1] = 352,
        [FIELD_LOAD_5] = 210,
        [FIELD_LOAD_15] = 95,
        [FIELD_MEMORY_TOTAL_BYTES] = 8192 * MIB,
        [FIELD_MEMORY_AVAILABLE_BYTES] = 5120 * MIB,
        [FIELD_SWAP_TOTAL_BYTES] = 2048 * MIB,
        [FIELD_SWAP_USED_BYTES] = 100 * MIB,
        [FIELD_IOWAIT_NS] = 40 * NS_PER_MS,
        [FIELD_PRESSURE_CPU_NS] = 610 * NS_PER_MS,
        [FIELD_PRESSURE_IO_NS] = 70 * NS_PER_MS,
        [FIELD_MEMORY_LIMIT_BYTES] = 4096 * MIB,
        [FIELD_MEMORY_CHARGED_BYTES] = 2560 * MIB,
        [FIELD_CPU_LIMIT_MILLICPUS] = 2000,
    };
    FIELD_FOREACH (id, FIELDS_MACHINE)
        frame_set_machine(frame, (enum field_id)id, (struct cell){values[id], QUALITY_EXACT});
}

static void add_pool(struct frame *frame)
{
    struct process java = {401,         1,   "java", "/usr/bin/java -Xmx2g -jar search.jar",
                           1800,        600, 50,     FIELD_WAIT_INPUT,
                           "epoll_wait"};
    add_thread(frame, &java, java.pid)->info.thread_count = 1 + IDLE_THREADS;
    java.running_ms = java.queued_ms = 0;
    java.rest = FIELD_WAIT_LOCK;
    java.call = "futex";
    for (int32_t i = 0; i < IDLE_THREADS; i++)
        set(frame, add_thread(frame, &java, 1000 + i), FIELD_THREADS, 1 + IDLE_THREADS);
}

struct frame *scene_service(uint64_t seq)
{
    static const struct process steady[] = {
        {1, 0, "init", "/sbin/init", 12, 0, 0, FIELD_WAIT_INPUT, NULL},
        {200, 1, "postgres", "/usr/bin/postgres -D /srv/db", 30, 1, 0, FIELD_WAIT_INPUT,
         "epoll_wait"},
        {202, 200, "postgres", "postgres: shop UPDATE waiting", 90, 80, 20, FIELD_WAIT_LOCK,
         "futex"},
        {204, 200, "postgres", "postgres: walwriter", 10, 20, 0, FIELD_WAIT_DISK, "fdatasync"},
        {303, 1, "python3", "python3 resize.py --queue images", 70, 300, 650, FIELD_WAIT_TIMER,
         "pselect6"},
    };
    struct frame *plain = frames_begin(seq, "page-faults");
    struct frame *frame = frame_create_with_fields(
        plain->events, plain->event_count, fields_without(FIELDS_ALL, FIELDS(FIELD_CHOSEN)));
    frame->seq = seq;
    frame->start_ns = plain->start_ns;
    frame->elapsed_ns = frame->interval_ns = plain->elapsed_ns;
    for (size_t i = 0; i < FRAME_CLOCK_COUNT; i++)
        frame->clocks[i] = plain->clocks[i];
    frame_release(plain);
    frame_add_cpu(frame, 0);
    frame_add_cpu(frame, 1);

    for (size_t i = 0; i < ARRAY_COUNT(steady); i++) {
        struct task_row *task = add_thread(frame, &steady[i], steady[i].pid);
        set(frame, task, FIELD_WRITE_BYTES, steady[i].rest == FIELD_WAIT_DISK ? 50 * MIB : 0);
    }
    struct process leak = {300,
                           1,
                           "python3",
                           "python3 cache.py --port 8000",
                           100 + 2 * seq,
                           (seq < SCENE_SPIKE_SEQ ? 10 : 30) + seq % 2 * 10,
                           0,
                           FIELD_WAIT_INPUT,
                           "recvfrom"};
    struct task_row *leaker = add_thread(frame, &leak, leak.pid);
    set(frame, leaker, FIELD_RSS_CHANGE_BYTES, 2 * MIB);
    set(frame, leaker, FIELD_ANON_CHANGE_BYTES, 2 * MIB);
    struct process limited = {306, 1, "encoder", "encoder in.mkv", 40, 200, 0, FIELD_WAIT_THROTTLED,
                              NULL};
    struct task_row *task = add_thread(frame, &limited, limited.pid);
    set(frame, task, FIELD_QUOTA_PERIODS, 10);
    set(frame, task, FIELD_THROTTLED_PERIODS, 10);
    set(frame, task, FIELD_QUOTA_MILLICPUS, 200);
    add_pool(frame);
    add_machine(frame);
    frame_seal(frame);
    return frame;
}
