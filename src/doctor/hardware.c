#include "doctor/hardware.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/units.h"
#include "event/pmus.h"
#include "os/perf.h"
#include "table/formula.h"

#if defined(__x86_64__) || defined(__i386__)
#define LOOP_OF_TWO "1: dec %0; jnz 1b"
#elif defined(__aarch64__)
#define LOOP_OF_TWO "1: subs %0, %0, #1; b.ne 1b"
#else
#define LOOP_OF_TWO ""
#endif

/* Long enough for groups that take turns to have several each. */
#define SHARED_LOOP_NS (200 * NS_PER_MS)

static void execute(unsigned long instructions)
{
    unsigned long turns = instructions / 2;
    __asm__ volatile(LOOP_OF_TWO : "+r"(turns) : : "cc");
}

/* One after the other, so that they are told apart on one CPU too. */
static int loop_in_two_processes(void *context)
{
    (void)context;
    execute(LOOP_INSTRUCTIONS);
    pid_t child = fork();
    if (child == 0) {
        usleep(20000); /* a source that gives it counters of its own does so after its birth */
        execute(2UL * LOOP_INSTRUCTIONS);
        _exit(EXIT_SUCCESS);
    }
    return child > 0 && waitpid(child, NULL, 0) == child ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int loop_for_a_while(void *context)
{
    (void)context;
    while (os_now_ns(os_real(), CLOCK_PROCESS_CPUTIME_ID) < SHARED_LOOP_NS)
        execute(LOOP_INSTRUCTIONS / 10);
    return EXIT_SUCCESS;
}

bool hardware_count_loop(const struct os *os, struct catalog *catalog, enum source_kind source,
                         struct loop_counts *counts, struct error *error)
{
    if (sizeof LOOP_OF_TWO == 1)
        return error_fail(error, "there is no loop of known length for this architecture");
    pid_t pid;
    struct trial trial = {os,  catalog, source, "{instructions:u,cycles:u}", loop_in_two_processes,
                          NULL};
    struct frame *frame = trial_run(&trial, &pid, error);
    if (!frame)
        return false;
    *counts = (struct loop_counts){.total = frame->total.counts[0],
                                   .cycles = frame->total.counts[1],
                                   .parent = {.quality = QUALITY_NOT_COUNTED}};
    VEC_FOREACH (task, &frame->tasks) {
        counts->rows = cell_add(counts->rows, task->row.counts[0]);
        if (task->info.pid == pid)
            counts->parent = task->row.counts[0];
    }
    frame_release(frame);
    return true;
}

static bool is_about(struct cell cell, double expected)
{
    double tolerance = cell.quality <= QUALITY_USER_ONLY ? 0.01 : 0.25;
    return quality_has_value(cell.quality) && fabs((double)cell.value / expected - 1) <= tolerance;
}

bool hardware_loop_is_right(const struct loop_counts *counts)
{
    /* No core completes 16 instructions in a cycle. */
    return is_about(counts->total, 3.0 * LOOP_INSTRUCTIONS) &&
           is_about(counts->rows, 3.0 * LOOP_INSTRUCTIONS) &&
           is_about(counts->parent, LOOP_INSTRUCTIONS) &&
           counts->cycles.value > counts->total.value / 16;
}

static struct value evaluate(const char *text, const struct frame *frame)
{
    struct formula *formula = formula_parse(text, NULL, 0, NULL);
    struct value value = formula_evaluate(formula, frame, &frame->total);
    formula_destroy(formula);
    value.why = NULL; /* it may be the frame's */
    return value;
}

bool hardware_share_loop(const struct os *os, struct catalog *catalog, struct loop_shares *shares,
                         struct error *error)
{
    struct topdown topdown;
    if (!catalog_topdown(catalog, &topdown, error))
        return false;
    struct strbuf events = {0};
    /* On a hybrid CPU, slots would leave out the time on E-cores. */
    bool has_slots = catalog_probe(catalog, "cpu_atom/cycles/", &events) >= SUPPORT_UNSUPPORTED &&
                     catalog_probe(catalog, "cpu/slots/", &events) < SUPPORT_UNSUPPORTED;
    strbuf_clear(&events);
    strbuf_printf(&events, "%s%s", has_slots ? "slots," : "", topdown.events);
    pid_t pid;
    struct trial trial = {os, catalog, SOURCE_TASK, events.bytes, loop_for_a_while, NULL};
    struct frame *frame = trial_run(&trial, &pid, error);
    strbuf_free(&events);
    if (!frame)
        return false;
    shares->count = topdown.metric_count;
    for (size_t i = 0; i < shares->count; i++)
        shares->shares[i] = evaluate(topdown.metrics[i].formula, frame);
    shares->of_slots = evaluate("100 * (topdown-retiring + topdown-bad-spec + topdown-fe-bound + "
                                "topdown-be-bound) / slots",
                                frame);
    frame_release(frame);
    return true;
}

/* The shares add up by their formula, which gives none where the counts come to over 100%. */
bool hardware_shares_are_right(const struct loop_shares *shares)
{
    for (size_t i = 0; i < shares->count; i++)
        if (!value_is_known(shares->shares[i]))
            return false;
    /* The loop has one predictable branch and touches no memory. */
    return shares->shares[0].number > 5 && shares->shares[1].number < 20 &&
           (!value_is_known(shares->of_slots) || fabs(shares->of_slots.number - 100) <= 5);
}

static void describe_processor(const struct os *os, const struct processor *processor,
                               struct strbuf *out)
{
    struct strbuf text = {0};
    file_read(os, &text, "%s/cpuinfo", os->proc_root);
    const char *name = strstr(strbuf_text(&text), "model name\t: ");
    if (name) {
        name += strlen("model name\t: ");
        strbuf_printf(out, "%.*s, ", (int)strcspn(name, "\n"), name);
    }
    strbuf_free(&text);
    if (processor->vendor == VENDOR_ARM)
        strbuf_printf(out, "MIDR 0x%08" PRIx32, processor->midr);
    else
        strbuf_printf(out, "family 0x%x, model 0x%x", processor->family, processor->model);
    strbuf_puts(out, processor->guest ? ", in a virtual machine" : "");
}

static void describe_setting(const struct os *os, const char *name, const char *root,
                             const char *path, struct strbuf *out)
{
    int64_t value;
    if (file_read_number(os, &value, "%s/%s", root, path) == 0)
        strbuf_printf(out, "; %s %" PRId64, name, value);
}

void hardware_describe(const struct os *os, struct strbuf *out)
{
    struct pmus pmus;
    pmus_init(&pmus, os);
    describe_processor(os, &pmus.processor, out);
    VEC_FOREACH (pmu, &pmus.list) {
        if (pmu->core)
            strbuf_printf(out, "; PMU %s", pmu->name);
    }
    describe_setting(os, "SMT", os->sys_root, "devices/system/cpu/smt/active", out);
    describe_setting(os, "nmi_watchdog", os->proc_root, "sys/kernel/nmi_watchdog", out);
    describe_setting(os, "perf_event_paranoid", os->proc_root, "sys/kernel/perf_event_paranoid",
                     out);
    strbuf_printf(out, "; pages of %ld KiB", sysconf(_SC_PAGESIZE) >> 10);
    struct counter_probe probe = perf_probe_counter(os);
    if (probe.opened)
        strbuf_printf(out, "; reading a counter takes %" PRIu64 " ns", probe.read_ns);
    pmus_free(&pmus);
}
