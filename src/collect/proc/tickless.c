#include "collect/proc/tickless.h"

static bool stat_bills(const struct context *context)
{
    return context->procfs.kernel_version >= 516;
}

static bool is_tickless(const struct context *context, int cpu)
{
    return cpulist_has(&context->run->topology.tickless, cpu);
}

/* Reading every sleeper of a large machine would cost too much. */
static bool may_be_running(const struct polled_thread *thread, const struct thread_poll *poll)
{
    if (poll->thorough || thread->state == 'R' || thread->was_active)
        return true;
    if (!is_tickless(poll->context, thread->last_cpu))
        return false;
    const struct interval_cpu *cpu = interval_cpu(poll->interval, thread->last_cpu);
    return !cpu->ticks_known || cpu->busy_ns > poll->context->procfs.tick_ns;
}

void tickless_refresh(struct proc_threads *known, const struct thread_poll *poll)
{
    struct context *context = poll->context;
    if (!stat_bills(context) || cpulist_next(&context->run->topology.tickless, -1) < 0)
        return;
    VEC_FOREACH (thread, &known->threads) {
        struct proc_stat stat;
        thread->was_refreshed = thread->refreshed;
        thread->refreshed = may_be_running(thread, poll) &&
                            procfs_read_stat(&context->procfs, poll->pid, thread->task->tid, &stat);
    }
}

bool tickless_refresh_late(struct thread_poll *poll, const struct polled_thread *thread, pid_t tid,
                           const struct proc_stat *stat)
{
    struct context *context = poll->context;
    struct proc_stat again;
    if (stat->state != 'R' || !is_tickless(context, stat->last_cpu) || !stat_bills(context) ||
        (thread && thread->refreshed))
        return false;
    poll->refreshed_late = true;
    return procfs_read_stat(&context->procfs, poll->pid, tid, &again);
}

bool tickless_correct(struct thread_poll *poll, struct polled_thread *thread,
                      const struct runq_span *span, bool changed_cpu, struct usage *added)
{
    const struct context *context = poll->context;
    bool tickless = is_tickless(context, thread->last_cpu);
    bool running = tickless && span->ready_at_end;
    /* A sleeper that woke on another CPU may have been running there, unseen, at the last scan. */
    bool was_behind = thread->behind || (tickless && changed_cpu && !thread->was_refreshed);
    thread->behind = running && !stat_bills(context);
    thread->refreshed |= running && stat_bills(context);
    if (!was_behind && !thread->behind)
        return true;

    struct cell *cpu_ns = &added->of[USAGE_CPU_NS];
    bool on_cpu = thread->runs > thread->baseline.of[USAGE_SWITCHES].value;
    bool throughout = on_cpu && span->ready_at_start && !added->of[USAGE_SWITCHES].value &&
                      !added->of[USAGE_RUNQ_NS].value;
    uint64_t most_ns = u64_excess(span->span_ns, span->stolen_ns);
    uint64_t likely_ns = throughout ? most_ns : u64_min(cpu_ns->value, most_ns);
    poll->unbilled_ns += (int64_t)likely_ns - (int64_t)cpu_ns->value;
    poll->lagging = true;
    *cpu_ns = (struct cell){likely_ns, quality_worse(cpu_ns->quality, QUALITY_ESTIMATED)};
    return false;
}
