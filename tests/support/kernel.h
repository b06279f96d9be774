/*
 * A scripted kernel underneath struct os: perf events with groups, inheritance and rings, and a
 * clock, CPUs and tasks that do only what a test tells them to. It keeps the real one's traps: a
 * member is silent until its leader is enabled, a loss is reported with the next record that fits,
 * and a CPU that goes offline leaves its events frozen and ungrouped.
 */
#pragma once

#include "base/cpulist.h"
#include "base/vec.h"
#include "tests/support/processors.h"

enum {
    KERNEL_TASK_LIMIT = 64,
    KERNEL_CPU_LIMIT = 512,
    /* Above any real pid, so that no real process is mistaken for a scripted one. */
    KERNEL_FIRST_PID = 5000000,
    KERNEL_FREQUENCY_PERIOD = 10, /* what any frequency works out to */
};

enum kernel_call {
    CALL_OPEN,
    CALL_IOCTL,
    CALL_READ,
    CALL_MAP,
    CALL_FILE_OPEN,
    CALL_BPF_WALK,
    CALL_BPF_FETCH,
    CALL_BPF, /* any other */
    CALL_KIND_COUNT,
};

struct kernel_ring {
    struct perf_event_mmap_page *control;
    char *data;
    uint64_t size;
    uint64_t unreported_losses;
};

struct kernel_event {
    int fd;
    uint64_t id;
    struct perf_event_attr attr;
    int cpu;
    bool cpu_wide;
    uint64_t tasks; /* a bit for each task that has it or has inherited it */
    struct kernel_event *leader;
    struct kernel_event *output; /* whose ring it writes to */
    struct kernel_ring ring;
    bool enabled, scheduled, frozen;
    bool failed; /* a pinned leader that found no counters: it reads as empty until enabled */
    uint64_t count, enabled_ns, running_ns, lost;
    uint64_t since_sample;
    unsigned holders;       /* its descriptor, and each place in a BPF map */
    unsigned fault_handler; /* an `enum fault_kind` plus one, or 0 */
};

struct kernel_task {
    pid_t pid, tid, ppid; /* tid is 0 in a free slot */
    char name[16];
    uid_t uid;
    const char *cgroup; /* its id is the inode of that folder under cg/ in the tree */
    bool withheld;      /* no sample of it is written, and none is reported lost */
    bool gone;          /* it has exited, but is still on its CPU */
    int last_cpu;
    bool ready; /* /proc shows it as running or waiting to; the script sets this */
    uint64_t start_ns, cpu_ns, switches, migrations, faults;
    uint64_t runq_ns, runs;
    uint64_t unbilled_ns; /* run on a CPU without a tick, and not yet in `cpu_ns` */
};

/* What the samplers of one occurrence of a software event share, from Linux 6.3. 0 is unset. */
struct kernel_sample {
    uint64_t id, stream_id, time_ns;
};

struct kernel {
    struct tree tree; /* tree.os is the seam */

    /* Settings, which a test may change at any time. */
    int version;  /* 504 for Linux 5.4 */
    int paranoid; /* as it applies to the caller: -1 for root */
    int open_error;
    size_t most_ring_pages;
    size_t hardware_counters;
    unsigned running_percent; /* of hardware events that are not pinned */
    struct cpulist atom_cpus;
    const struct processor_model *processor; /* in place of the three above, or NULL */
    unsigned foreign_counters;               /* general ones that other programs have pinned */
    bool counters_silent;                    /* hardware events run and count nothing */
    uint64_t lockable_bytes;                 /* by all rings together; 0 for any amount */
    bool timers_late;
    struct cpulist tickless; /* nohz_full; set it before the collector opens */
    /* Another program that samples every software event, ahead of us. Its id is 0 if none does. */
    struct {
        uint64_t id;
        int64_t clock_lead_ns;
    } foreign_sampler;
    uint64_t cgroup_id; /* in every sample that asks for one */
    uint64_t suspended_ns;
    uint64_t file_open_ns; /* the clock moves on by this much, and nothing else does */
    void (*before_call)(struct kernel *kernel); /* runs ahead of each perf call */
    struct {
        enum kernel_call call;
        size_t number; /* from 1; 0 for none */
        int code;
    } failure;
    unsigned failing_calls; /* a bit for each kind of call that always fails, with ENOMEM */
    struct {
        bool allowed;           /* see kernel_allow_bpf */
        unsigned refused_hooks; /* a bit for each `enum hook` that does not load */
        unsigned skipped_hooks; /* and for each that is attached but does not run */
        size_t ring_bytes;
        size_t sleepers; /* threads of init that only BPF sees, and that never run; set it first */
        bool no_memory;  /* for the records of a task that has none yet */
        bool no_counter_times; /* BPF can read only a counter's count */
    } bpf;

    uint64_t now_ns;
    uint64_t last_id;
    size_t calls[CALL_KIND_COUNT];
    size_t mapped_rings;
    uint64_t locked_bytes;
    size_t grace_periods; /* of RCU, that opens have waited for */
    struct cpulist online;
    VEC(struct kernel_event *) events; /* oldest first */
    struct kernel_task tasks[KERNEL_TASK_LIMIT];
    struct {
        struct kernel_task *running; /* NULL when idle */
        uint64_t busy_ns, idle_ns;
        uint64_t switches, idle_switches;
        uint64_t timer_interrupts; /* for clock events */
    } cpus[KERNEL_CPU_LIMIT];
    uint64_t switches, faults, forks;
    struct kernel_sample sample;
    struct program *program; /* the BPF program, while it is loaded */
};

/* A recent kernel, seen by root, with idle CPUs and no tasks. It must not be moved. */
void kernel_boot(struct kernel *kernel, const char *online_cpus);
void kernel_halt(struct kernel *kernel);

/* Lets the bpf source open. Also starts init, by which that source knows that it sees all tasks. */
void kernel_allow_bpf(struct kernel *kernel);
void kernel_use_processor(struct kernel *kernel, enum processor_id id);
/* General counters that nothing has pinned. */
unsigned kernel_free_counters(const struct kernel *kernel, int cpu);

/* The script. A creator of 0 makes a task appear with no record; a tid of 0 is the idle task. */
struct kernel_task *kernel_spawn(struct kernel *kernel, pid_t creator, pid_t pid, pid_t tid,
                                 const char *name);
void kernel_switch(struct kernel *kernel, int cpu, pid_t tid);
/* The CPU's task exits. Until the next switch it runs on, and records give its ids as -1. */
void kernel_exit(struct kernel *kernel, int cpu);
void kernel_advance(struct kernel *kernel, uint64_t ns);
/* The event happens so many times on that CPU. */
void kernel_count(struct kernel *kernel, int cpu, uint32_t type, uint64_t config, uint64_t times);
void kernel_fault(struct kernel *kernel, int cpu, uint64_t times);
void kernel_throttle(struct kernel *kernel, int cpu);
void kernel_set_online(struct kernel *kernel, int cpu, bool online);

/* Adds what it has run without a tick to its account, as the kernel does once a second. */
void kernel_bill(struct kernel_task *task);

struct kernel_task *kernel_find_task(struct kernel *kernel, pid_t tid);
/* The oldest such event that only counts, or NULL. */
struct kernel_event *kernel_find_counter(struct kernel *kernel, int cpu, uint32_t type,
                                         uint64_t config);

/* Between the parts of the scripted kernel. */
/* Counts a call, and returns 0 or the -errno with which it is to fail. */
int kernel_enter(struct kernel *kernel, enum kernel_call call);
struct kernel_event *kernel_event_of(const struct kernel *kernel, int fd);
void kernel_release_event(struct kernel *kernel, struct kernel_event *closed);
bool kernel_is_hardware(const struct perf_event_attr *attr);
bool kernel_is_active_on(const struct kernel *kernel, const struct kernel_event *event, int cpu);
int kernel_pmu_check(struct kernel *kernel, const struct kernel_event *event);
void kernel_pmu_schedule(struct kernel *kernel, int cpu);
/* The share of the time in which the event holds a counter of that CPU. */
unsigned kernel_pmu_percent(const struct kernel *kernel, const struct kernel_event *event, int cpu);
/* The caller reads an event on itself. */
void kernel_pmu_read_own(struct kernel *kernel, struct kernel_event *event);
size_t kernel_read_values(const struct kernel *kernel, const struct kernel_event *event,
                          uint64_t *words);
void kernel_write_sample(struct kernel *kernel, struct kernel_event *event, int cpu);
void kernel_write_record(struct kernel *kernel, struct kernel_event *event, int cpu, uint32_t type,
                         const void *body, size_t size);
/* A descriptor for a file of procfs or sysfs that shows the script's state, or -ENOENT. */
int kernel_open_state(struct kernel *kernel, const char *path);

/* Where the BPF program has its hooks. `creator` may be NULL. */
void kernel_bpf_birth(struct kernel *kernel, const struct kernel_task *creator,
                      struct kernel_task *task);
void kernel_bpf_exit(struct kernel *kernel, const struct kernel_task *task);
/* The task has left its CPU for good. */
void kernel_bpf_death(struct kernel *kernel, const struct kernel_task *task);
void kernel_bpf_free_dead(struct kernel *kernel);
/* The task is about to run on that CPU. */
void kernel_bpf_wake(struct kernel *kernel, const struct kernel_task *task, int cpu);
void kernel_bpf_switch(struct kernel *kernel, int cpu);
void kernel_bpf_fault(struct kernel *kernel, int cpu, unsigned kind, uint64_t times);
