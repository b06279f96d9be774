#include "collect/bpf/known_tasks.h"

#include "base/mem.h"

/* A CPU that has no ticks still bills its task once a second. */
#define MOST_UNBILLED_NS (2 * NS_PER_S)

void known_tasks_init(struct known_tasks *tasks)
{
    *tasks = (struct known_tasks){
        .round = 1, .round_starts = {UINT64_MAX, UINT64_MAX}, .new_since_ns = UINT64_MAX};
}

void known_tasks_begin_read(struct known_tasks *tasks, const struct kernel_facts *facts,
                            bool baseline)
{
    /* A task is born a moment before a walk can see it, so one round is not enough to be sure. */
    tasks->new_since_ns = baseline ? UINT64_MAX : tasks->round_starts[1];
    tasks->round_starts[1] = baseline ? facts->now_ns : tasks->round_starts[0];
    tasks->round_starts[0] = facts->now_ns;
    tasks->scheduler_lead_ns = facts->scheduler_lead_ns;
}

void known_tasks_next_round(struct known_tasks *tasks)
{
    task_index_tidy(&tasks->index);
    tasks->new_since_ns = tasks->round_starts[1];
    tasks->round++;
}

/* A thread that calls exec takes over its leader's id and birth time. */
static bool is_same_task(const struct totals *before, const struct totals *now)
{
    return now->born_ns == before->born_ns ||
           (now->pid == before->pid && now->tid == now->pid && before->tid != before->pid &&
            now->born_ns < before->born_ns);
}

struct known_task *known_tasks_match(struct known_tasks *tasks, const struct totals *totals)
{
    struct known_task *known = task_index_find(&tasks->index, totals->report.task);
    enum report_kind kind = totals->report.kind;
    if (known && is_same_task(&known->last, totals))
        return known;
    if (kind == REPORT_FETCHED || (known && totals->report.time_ns < known->last.report.time_ns))
        return NULL;
    if (known)
        task_index_close(&tasks->index, known);
    /* While the hook is being replaced it runs twice, and its first run has removed the ledger. */
    if (kind == REPORT_FREED && (totals->flags & TOTALS_UNCOUNTED))
        return NULL;
    bool is_new = kind == REPORT_BIRTH || totals->born_ns >= tasks->new_since_ns;
    if (!totals->tid || (!is_new && kind != REPORT_WALKED))
        return NULL;

    known = task_index_add(&tasks->index, totals);
    struct change earlier;
    if (!is_new)
        known_tasks_advance(tasks, known, totals, &earlier);
    return known;
}

static uint64_t advance(__u64 *baseline, uint64_t now)
{
    uint64_t added = u64_excess(now, *baseline);
    *baseline += added;
    return added;
}

struct counter_value counter_advance(struct counter_value *baseline, struct counter_value now)
{
    return (struct counter_value){advance(&baseline->count, now.count),
                                  advance(&baseline->enabled_ns, now.enabled_ns),
                                  advance(&baseline->running_ns, now.running_ns)};
}

struct cell counter_change_cell(struct counter_value change)
{
    /* A task's two times are sums of short differences, each of which can be a little off. */
    if (change.running_ns + change.enabled_ns / 1000 >= change.enabled_ns)
        return (struct cell){change.count, QUALITY_EXACT};
    return cell_scale_if_seen(change.count, change.enabled_ns, change.running_ns);
}

/* Ticks divide CPU time. A stretch that had none goes by the task's whole life. */
static struct cell system_part(uint64_t cpu_ns, struct totals *last, const struct totals *now)
{
    uint64_t system_ns = advance(&last->system_tick_ns, now->system_tick_ns);
    uint64_t ticked_ns = system_ns + advance(&last->user_tick_ns, now->user_tick_ns);
    if (!ticked_ns) {
        system_ns = now->system_tick_ns;
        ticked_ns = system_ns + now->user_tick_ns;
    }
    double share = now->flags & TOTALS_KERNEL_THREAD ? 1
                   : ticked_ns                       ? (double)system_ns / (double)ticked_ns
                                                     : 0;
    return (struct cell){(uint64_t)((double)cpu_ns * share), QUALITY_ESTIMATED};
}

/*
 * The kernel has added a sleep of unknown length to the wait for a CPU. A wait that is small
 * beside the task's CPU time can stand as an estimate; a longer one could be all sleep.
 */
static struct cell guess_runq(__u64 *baseline, uint64_t now_ns, uint64_t cpu_ns)
{
    uint64_t added_ns = u64_excess(now_ns, *baseline);
    *baseline = now_ns;
    return added_ns <= cpu_ns ? (struct cell){added_ns, QUALITY_ESTIMATED} : CELL_GAP;
}

/* The kernel adds to CPU time and to a wait only at a tick or a switch; this adds the rest. */
static void advance_times(struct totals *last, const struct totals *now, uint64_t clock_ns,
                          struct usage *usage)
{
    uint64_t cpu_ns = now->cpu_ns, runq_ns = now->runq_ns;
    uint64_t unbilled_ns = u64_excess(clock_ns, now->billed_until_ns);
    /* A task that is just arriving still has the billing time of its last turn. */
    if ((now->flags & TOTALS_ON_CPU) && !now->queued_since_ns && unbilled_ns < MOST_UNBILLED_NS)
        cpu_ns += unbilled_ns;
    if (now->queued_since_ns && !now->state)
        runq_ns += u64_excess(clock_ns, now->queued_since_ns);
    runq_ns = (int64_t)runq_ns < 0 ? 0 : runq_ns;
    usage->of[USAGE_CPU_NS].value = advance(&last->cpu_ns, cpu_ns);
    usage->of[USAGE_RUNQ_NS] =
        now->unchecked_sleeps == last->unchecked_sleeps
            ? (struct cell){advance(&last->runq_ns, runq_ns), QUALITY_EXACT}
            : guess_runq(&last->runq_ns, runq_ns, usage->of[USAGE_CPU_NS].value);
    last->unchecked_sleeps = now->unchecked_sleeps;
    usage->of[USAGE_SYSTEM_NS] = system_part(usage->of[USAGE_CPU_NS].value, last, now);
}

static void advance_counts(struct known_task *known, const struct totals *now,
                           struct change *change)
{
    change->counter_count = (now->report.size - sizeof *now) / sizeof(struct counter_value);
    change->lacks_counts = now->flags & TOTALS_UNCOUNTED;
    change->own_faults[0] = advance(&known->last.minor_faults, now->minor_faults);
    change->own_faults[1] = advance(&known->last.major_faults, now->major_faults);
    for (enum fault_kind i = 0; i < FAULT_KINDS; i++)
        change->usage.of[usage_of_faults(i)].value =
            advance(&known->last.faults[i], now->faults[i]);
    if (change->counter_count && !known->counters)
        known->counters = mem_zeroed(COUNTER_LIMIT, sizeof *known->counters);
    const struct counter_value *counters = (const struct counter_value *)(now + 1);
    for (size_t i = 0; i < change->counter_count; i++)
        change->counters[i] = counter_advance(&known->counters[i], counters[i]);
}

/* An ending task loses its ids, or swaps them with the thread that replaces it, and its cgroup. */
static void take_labels(struct known_task *known, const struct totals *now)
{
    struct totals *last = &known->last;
    if (now->tid && !known->exited_ns && now->report.kind != REPORT_FREED) {
        memcpy(last, now, offsetof(struct totals, cpu_ns));
    } else {
        last->report = now->report;
        last->state = now->state;
        last->flags = now->flags;
        last->cpu = now->cpu;
    }
}

bool known_tasks_advance(const struct known_tasks *tasks, struct known_task *known,
                         const struct totals *now, struct change *change)
{
    struct totals *last = &known->last;
    if (now->report.time_ns < last->report.time_ns)
        return false;
    uint64_t uid = last->uid, cgroup_id = last->cgroup_id;
    take_labels(known, now);
    if (now->end.ended && !last->end.ended) {
        known->ended_round = tasks->round;
        last->end = now->end;
    }
    last->end.oom_victim |= now->end.oom_victim; /* the kernel marks a victim after its signal */
    if (now->switches == last->switches && now->cpu_ns == last->cpu_ns && now->state &&
        now->migrations == last->migrations && !(now->flags & TOTALS_ON_CPU) &&
        now->report.kind != REPORT_MIGRATION)
        return false;

    struct usage *usage = &change->usage;
    *usage = (struct usage){0};
    advance_times(last, now, now->report.time_ns + tasks->scheduler_lead_ns, usage);
    advance_counts(known, now, change);
    usage->of[USAGE_SWITCHES].value = advance(&last->switches, now->switches);
    usage->of[USAGE_MIGRATIONS].value = advance(&last->migrations, now->migrations);
    usage->of[USAGE_READ_BYTES].value = advance(&last->read_bytes, now->read_bytes);
    usage->of[USAGE_WRITE_BYTES].value = advance(&last->write_bytes, now->write_bytes);
    usage->of[USAGE_CANCELLED_BYTES].value =
        advance(&last->cancelled_write_bytes, now->cancelled_write_bytes);
    change->relabelled = uid != last->uid || cgroup_id != last->cgroup_id;
    change->strayed = usage->of[USAGE_MIGRATIONS].value > known->just_moved;
    known->just_moved = now->report.kind == REPORT_MIGRATION ||
                        (known->just_moved && !usage->of[USAGE_MIGRATIONS].value);
    return !usage_is_zero(usage);
}

bool totals_are_awake(const struct totals *totals)
{
    return !totals->state || (totals->state & STATE_WAKING) ||
           (totals->flags & (TOTALS_ON_CPU | TOTALS_ON_QUEUE));
}

bool totals_are_final(const struct totals *totals)
{
    return (totals->state & STATE_DEAD) && !(totals->flags & TOTALS_ON_CPU);
}

char totals_state_letter(const struct totals *totals)
{
    static const struct {
        uint32_t bits;
        char letter;
    } letters[] = {
        {STATE_ZOMBIE, 'Z'},
        {STATE_EXIT_DEAD | STATE_DEAD, 'X'},
        {STATE_PARKED, 'P'},
        {STATE_TRACED, 't'},
        {STATE_STOPPED, 'T'},
        {STATE_NO_LOAD, 'I'},
        {STATE_UNINTERRUPTIBLE | STATE_FROZEN, 'D'},
        {STATE_INTERRUPTIBLE, 'S'},
    };
    for (size_t i = 0; i < ARRAY_COUNT(letters); i++)
        if (totals->state & letters[i].bits)
            return letters[i].letter;
    return 'R';
}
