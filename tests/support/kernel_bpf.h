/*
 * The BPF program on the scripted kernel. kernel_bpf.c does what src/collect/bpf/kernel does, under
 * the same names, and kernel_bpf_program.c is linked in place of src/collect/bpf/program.c. A
 * probe's hook attaches, and sends no reports.
 */
#pragma once

#include "collect/bpf/program.h"
#include "tests/support/kernel.h"

enum {
    SCRIPTED_ADDRESSES = 2 * KERNEL_TASK_LIMIT,
    /* The kernel frees a dead task after a grace period, and only then uses its address again. */
    FREE_DELAY_NS = 30 * NS_PER_MS,
    PROBE_VARIABLE_BYTES = 16 << 10,
};

/* What the program keeps for a task. */
struct ledger {
    bool exists;
    size_t counter_count; /* it has memory for this many */
    uint64_t faults[FAULT_KINDS];
    struct counter_value counters[COUNTER_LIMIT];
    struct ended_work reported;
    uint32_t target_id;
    bool enrols_threads, summed;
    uint64_t sum_key;
    uint64_t unchecked_sleeps; /* the test sets it */
};

/* One address at which the kernel can keep a task. */
struct traced_task {
    struct kernel_task *task; /* NULL while the address is free */
    struct kernel_task last;  /* `task` points here once the script has let go of it */
    uint64_t born_ns, dead_ns;
    struct ledger ledger;
};

struct traced_cpu {
    bool governed;
    struct kernel_event *events[EVENTS_PER_CPU];
    struct counter_value last_read[COUNTER_LIMIT];
    struct cpu_totals totals;
    struct meter {
        uint32_t grant;
        uint64_t events;
    } rations[RATION_COUNT];
};

struct program {
    struct kernel *kernel;
    unsigned loaded, attached, refused; /* a bit for each hook */
    unsigned misses;
    struct settings settings;
    struct kernel_facts facts;
    uint64_t clock_ns; /* as last read */
    int ring_fd;
    report_list ring;
    work_list sums;
    uint8_t woken_flags[WOKEN_FLAGS];
    struct cpu_totals cpu_answer;
    uint64_t probe_variable[PROBE_VARIABLE_BYTES / sizeof(uint64_t)];
    VEC(struct traced_task) tasks; /* by address; it never grows after the load */
    VEC(struct traced_cpu) cpus;
};

/* The script's clock stands still between its steps. This one never gives the same time twice. */
uint64_t traced_clock_ns(struct program *program);
struct traced_cpu *traced_cpu_at(struct program *program, int cpu);
struct traced_task *traced_task_at(struct program *program, uint64_t address);
struct traced_task *traced_add(struct program *program, struct kernel_task *task, uint64_t born_ns);

void traced_prepare(struct program *program, struct traced_task *traced);
struct long_totals traced_totals(struct program *program, struct traced_task *traced,
                                 enum report_kind kind);
void traced_note_reported(struct program *program, struct traced_task *traced,
                          const struct long_totals *whole);
/* Returns false, with zeroes, if that place is empty or its event has lost its counter. */
bool traced_read_event(struct program *program, int cpu, unsigned index,
                       struct counter_value *value);
void traced_charge_counters(struct program *program, int cpu);
