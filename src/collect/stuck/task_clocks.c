#include "collect/stuck/task_clocks.h"

#include <sched.h>
#include <stdatomic.h>

#include "base/mem.h"
#include "base/thread.h"
#include "os/file.h"

struct task_clocks {
    atomic_int references;
    atomic_bool done;
    clockid_t clock;
    struct cpulist cpus;
    int count;
    _Atomic uint64_t leads_ns[]; /* by CPU: its clock less the run's, or 0 */
};

/* "se.exec_start   :   11489910.793523", in ms. The first line has the task's name. */
static bool parse_last_run(const char *sched, uint64_t *ns)
{
    const char *at = strstr(sched, "--------------------\nse.exec_start");
    at = at ? strchr(at, ':') : NULL;
    if (!at)
        return false;
    char *end;
    *ns = strtoull(at + 1, &end, 10) * NS_PER_MS;
    *ns += *end == '.' ? strtoull(end + 1, NULL, 10) : 0;
    return *ns;
}

static void read_here(struct task_clocks *clocks, int cpu, struct strbuf *text)
{
    const struct os *os = os_real();
    uint64_t task_ns;
    os_now_ns(os, CLOCK_THREAD_CPUTIME_ID); /* to answer, the scheduler bills the thread */
    if (file_read_record(os, text, "%s/thread-self/sched", os->proc_root) == 0 &&
        parse_last_run(strbuf_text(text), &task_ns))
        clocks->leads_ns[cpu] = (task_ns - os_now_ns(os, clocks->clock)) | 1;
}

static void *visit_cpus(void *opaque)
{
    struct task_clocks *clocks = opaque;
    struct strbuf text = {0};
    cpu_set_t allowed, one;
    if (sched_getaffinity(0, sizeof allowed, &allowed) < 0)
        CPU_ZERO(&allowed);
    CPULIST_FOREACH (cpu, &clocks->cpus) {
        CPU_ZERO(&one);
        CPU_SET(cpu, &one);
        if (CPU_ISSET(cpu, &allowed) && sched_setaffinity(0, sizeof one, &one) == 0)
            read_here(clocks, cpu, &text);
    }
    strbuf_free(&text);
    clocks->done = true;
    task_clocks_release(clocks);
    return NULL;
}

struct task_clocks *task_clocks_compare(const struct os *os, clockid_t clock,
                                        const struct cpulist *cpus)
{
    if (os != os_real())
        return NULL;
    int count = 0;
    CPULIST_FOREACH (cpu, cpus)
        count = cpu + 1;
    struct task_clocks *clocks =
        mem_zeroed(1, sizeof *clocks + (size_t)count * sizeof *clocks->leads_ns);
    clocks->references = 2;
    clocks->clock = clock;
    clocks->cpus = *cpus;
    clocks->count = count;
    if (thread_start_detached(visit_cpus, clocks, NULL))
        return clocks;
    free(clocks);
    return NULL;
}

void task_clocks_release(struct task_clocks *clocks)
{
    if (clocks && atomic_fetch_sub(&clocks->references, 1) == 1)
        free(clocks);
}

bool task_clocks_are_read(const struct task_clocks *clocks)
{
    return !clocks || clocks->done;
}

bool task_clocks_last_run(const struct task_clocks *clocks, int cpu, const char *sched,
                          uint64_t *time_ns)
{
    uint64_t lead_ns = clocks && cpu >= 0 && cpu < clocks->count ? clocks->leads_ns[cpu] : 0;
    uint64_t task_ns;
    if (!lead_ns || !parse_last_run(sched, &task_ns))
        return false;
    *time_ns = task_ns - lead_ns;
    return true;
}
