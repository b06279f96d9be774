#include "collect/stuck/proc_census.h"

#define CLOCKS_AGE_NS (10 * NS_PER_S)
#define CLOCKS_PATIENCE_NS (200 * NS_PER_MS)
/* The v1 freezer stops a sleeper without running it, and only its state shows that. */
#define READ_IN_TURN 32
#define KTHREADD_PID 2

void proc_census_free(struct proc_census *reader)
{
    vec_free(&reader->processes);
    vec_free(&reader->threads);
    task_clocks_release(reader->clocks);
    task_clocks_release(reader->next_clocks);
    *reader = (struct proc_census){0};
}

static void compare_clocks(struct proc_census *reader, const struct context *context)
{
    uint64_t now_ns = context_now_ns(context);
    if (reader->next_clocks && task_clocks_are_read(reader->next_clocks)) {
        task_clocks_release(reader->clocks);
        reader->clocks = reader->next_clocks;
        reader->next_clocks = NULL;
    }
    if (reader->next_clocks || (reader->clocks && now_ns - reader->compared_ns < CLOCKS_AGE_NS))
        return;
    struct cpulist cpus = {0};
    CPULIST_FOREACH (cpu, &context->run->topology.online)
        if (!cpulist_has(&context->run->topology.tickless, cpu))
            cpulist_add(&cpus, cpu);
    *(reader->clocks ? &reader->next_clocks : &reader->clocks) =
        task_clocks_compare(context->port.os, context->port.clock, &cpus);
    reader->compared_ns = now_ns;
}

static void add_all(struct proc_census *reader, struct context *context)
{
    if (!scope_is_named(&context->scope))
        procfs_list_processes(&context->procfs, &reader->processes);
    VEC_FOREACH (member, &context->scope.members) {
        const struct process *process = (*member)->process;
        if (process->chosen)
            vec_push(&reader->processes, process->pid);
        else
            vec_push(&reader->threads, (struct task_id){process->pid, (*member)->tid});
    }
}

static void add_those_in_turn(struct proc_census *reader, const struct census *census)
{
    for (int i = 0; i < READ_IN_TURN; i++) {
        const struct map_entry *entry = map_scan(&census->by_tid, reader->turn);
        reader->turn = entry ? (size_t)(entry - census->by_tid.entries) + 1 : 0;
        if (!entry)
            return;
        const struct sighting *seen = &((const struct sleeper *)entry->pointer)->seen;
        vec_push(&reader->threads, (struct task_id){seen->pid, seen->tid});
    }
}

static bool has_run(const struct interval *interval, size_t row)
{
    const struct usage *usage = &interval->rows.items[row].usage;
    return usage->of[USAGE_CPU_NS].value || usage->of[USAGE_SWITCHES].value ||
           interval_row_counts(interval, row)[SLOT_CPU].value;
}

void proc_census_begin(struct proc_census *reader, struct context *context,
                       const struct interval *interval)
{
    struct census *census = &context->census;
    compare_clocks(reader, context);
    if (!census->whole)
        add_all(reader, context);
    for (size_t i = 0; i < interval->tasks.count; i++) {
        const struct task *task = interval->tasks.items[i];
        if (task->tid && task->ended_ns)
            census_forget(census, task->tid);
        else if (task->tid && (has_run(interval, i) || !census_find(census, task->tid)))
            vec_push(&reader->threads, (struct task_id){task->process->pid, task->tid});
    }
    /* These may have gone to sleep so soon after their last reading that no row shows it. */
    MAP_FOREACH (entry, &census->by_tid) {
        const struct sighting *seen = &((const struct sleeper *)entry->pointer)->seen;
        if (seen->state == 'R' || (seen->state == 'D' && !seen->kernel_thread))
            vec_push(&reader->threads, (struct task_id){seen->pid, seen->tid});
    }
    add_those_in_turn(reader, census);
}

static bool read_sighting(const struct proc_census *reader, struct context *context,
                          struct sighting *seen)
{
    struct procfs *procfs = &context->procfs;
    struct proc_stat stat;
    struct proc_sched sched;
    struct proc_status status;
    if (!procfs_read_stat(procfs, seen->pid, seen->tid, &stat))
        return false;
    seen->state = stat.state;
    seen->cpu = stat.last_cpu;
    seen->kernel_thread = !stat.resident_pages && stat.ppid <= KTHREADD_PID;
    if (stat.state == 'R')
        return true;
    seen->since_ns = context_now_ns(context);
    if (procfs_read_sched(procfs, seen->pid, seen->tid, &sched)) {
        seen->switches = sched.switches;
        seen->began_unseen = !task_clocks_last_run(reader->clocks, stat.last_cpu,
                                                   strbuf_text(&procfs->text), &seen->since_ns);
        return true;
    }
    seen->began_unseen = true;
    if (!procfs_read_status(procfs, seen->tid, &status))
        return false;
    seen->switches = status.switches;
    return true;
}

void proc_census_read(struct proc_census *reader, struct context *context, struct task_id id)
{
    struct census *census = &context->census;
    const struct sleeper *known = census_find(census, id.tid);
    struct sighting seen = {.pid = id.pid, .tid = id.tid};
    if (known && known->round == census->round)
        return;
    if (read_sighting(reader, context, &seen))
        census_note(census, &seen);
    else
        census_forget(census, id.tid);
}

static void list_next_process(struct proc_census *reader, struct context *context)
{
    pid_t pid = reader->processes.items[--reader->processes.count];
    pid_list tids = {0};
    procfs_list_threads(&context->procfs, pid, &tids);
    VEC_FOREACH (tid, &tids)
        vec_push(&reader->threads, (struct task_id){pid, *tid});
    vec_free(&tids);
}

uint64_t proc_census_continue(struct proc_census *reader, struct context *context)
{
    uint64_t now_ns = context_now_ns(context), until_ns = now_ns + SOURCE_SLICE_NS;
    if (!task_clocks_are_read(reader->clocks) && now_ns < reader->compared_ns + CLOCKS_PATIENCE_NS)
        return now_ns + NS_PER_MS / 2;
    while (reader->threads.count || reader->processes.count) {
        if (reader->threads.count)
            proc_census_read(reader, context, reader->threads.items[--reader->threads.count]);
        else
            list_next_process(reader, context);
        if (context_now_ns(context) > until_ns)
            return until_ns;
    }
    context->census.whole = true;
    vec_free(&reader->threads);
    return SOURCE_SETTLED;
}
