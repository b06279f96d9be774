#include "collect/bpf/automatic.h"

#include "collect/bpf/probe_states.h"

#define WAITS PROBE_BIT(PROBE_WAITS)
#define SYSCALLS PROBE_BIT(PROBE_SYSCALLS)
#define NET PROBE_BIT(PROBE_NET)
#define ALL (WAITS | SYSCALLS | NET)

/* Shorter intervals are planned for a second at a time. */
#define PLAN_EVERY_NS (900 * NS_PER_MS)
/* Findings rest on 5 s, so they hold steady on a probe that comes back this often. */
#define OFTEN_NS (2700 * NS_PER_MS)
#define SELDOM_NS (14500 * NS_PER_MS)
/* A probe makes ratetop walk all tasks, and --waits takes 4 KiB of the kernel's memory for each. */
#define MOST_TASKS 4000
/* A task that spends one part in this many of its time in the kernel may be spinning on calls. */
#define SUSPECT_SYSTEM_SHARE 8
#define SUSPECT_RETRANSMITS 2

static const enum expense expense_of[PROBE_COUNT] = {
    [PROBE_WAITS] = EXPENSE_WAITS, [PROBE_SYSCALLS] = EXPENSE_SYSCALLS, [PROBE_NET] = EXPENSE_NET};

static struct probe_settings *settings_of(const struct automatic *automatic, enum probe_id id)
{
    return &program_settings(automatic->view->program)->probes[id];
}

static uint64_t cut_ns_of(const struct automatic *automatic, enum probe_id id)
{
    return __atomic_load_n(&settings_of(automatic, id)->cut_ns, __ATOMIC_RELAXED);
}

/* A launched command is measured for its own sake, so nothing is added to its time. */
static bool are_wanted(const struct automatic *automatic)
{
    const struct context *context = automatic->view->context;
    return context->run->alertness && context->scope.target->kind != TARGET_COMMAND;
}

void automatic_take_probes(struct automatic *automatic)
{
    if (automatic->needs_probes && !automatic->has_probes)
        automatic->has_probes = program_load_ahead(automatic->view->program, ALL << HOOK_OF_PROBE);
}

void automatic_prepare(struct automatic *automatic, uint64_t tasks)
{
    automatic->needs_probes |= are_wanted(automatic) && tasks <= MOST_TASKS;
    automatic_take_probes(automatic);
}

void automatic_detach_spent(struct automatic *automatic)
{
    for (probe_set left = automatic->hooks->automatic; left;) {
        enum probe_id id = probes_pop(&left);
        if (cut_ns_of(automatic, id))
            program_set_hook(automatic->view->program, HOOK_OF_PROBE + id, false, NULL);
    }
}

/* Whether that probe should run in the coming second, if the budget has room. */
static bool is_due(const struct automatic *automatic, enum probe_id id, bool crowded,
                   uint64_t now_ns)
{
    enum alertness alertness = automatic->view->context->run->alertness;
    bool suspected = automatic->suspected & PROBE_BIT(id);
    if (crowded && !suspected)
        return false;
    bool was_cut = automatic->were_cut & PROBE_BIT(id);
    bool lasts = id == PROBE_WAITS || (id == PROBE_NET && !was_cut);
    if (alertness == ALERTNESS_FULL && lasts)
        return true;
    bool often = alertness == ALERTNESS_FULL ? suspected || id == PROBE_SYSCALLS
                                             : suspected && id == PROBE_NET;
    return !automatic->started_ns[id] ||
           now_ns - automatic->started_ns[id] >= (often ? OFTEN_NS : SELDOM_NS);
}

static probe_set choose(struct automatic *automatic, const struct interval *interval,
                        uint64_t tasks, uint64_t now_ns)
{
    const struct run_state *run = automatic->view->context->run;
    probe_set due = 0;
    automatic->expenses = 0;
    if (!are_wanted(automatic))
        return 0;
    for (probe_set left = ALL & ~probes_of_fields(run->fields) & ~automatic->refused; left;) {
        enum probe_id id = probes_pop(&left);
        if (is_due(automatic, id, tasks > MOST_TASKS, now_ns))
            due |= PROBE_BIT(id);
        /* The room stays theirs between turns, or the other expenses would come and go. */
        if ((due & PROBE_BIT(id)) || id != PROBE_WAITS)
            automatic->expenses |= EXPENSE_BIT(expense_of[id]);
    }
    automatic->needs_probes |= due != 0;
    if (!due || !automatic->has_probes)
        return 0;
    expense_set drops =
        hooked_cpus_unaffordable(automatic->cpus, interval, automatic->expenses,
                                 automatic->waits_dropped ? EXPENSE_BIT(EXPENSE_WAITS) : 0);
    if (due & WAITS)
        automatic->waits_dropped = drops & EXPENSE_BIT(EXPENSE_WAITS);
    automatic->expenses &= ~drops;
    for (probe_set left = due; left;) {
        enum probe_id id = probes_pop(&left);
        due &= drops & EXPENSE_BIT(expense_of[id]) ? ~PROBE_BIT(id) : ~0U;
    }
    return due;
}

/* A probe that counts calls runs for one second in three, and may spend what all three allow. */
static void grant_allowance(struct automatic *automatic, enum probe_id id)
{
    uint64_t span_ns = u64_max(automatic->view->context->run->interval_ns,
                               id == PROBE_SYSCALLS ? OFTEN_NS : NS_PER_S);
    const struct bpf_probe *probe = bpf_probe_of(id);
    uint64_t events =
        budget_limit_ns(expense_of[id], span_ns) / (probe->switch_cost_ns + probe->metered_cost_ns);
    settings_of(automatic, id)->allowance = (__u32)u64_min(events, UINT32_MAX);
    settings_of(automatic, id)->grant++;
}

static void start(struct automatic *automatic, enum probe_id id)
{
    grant_allowance(automatic, id);
    automatic->started_ns[id] = context_now_ns(automatic->view->context);
    automatic->were_cut &= ~PROBE_BIT(id);
    if (!hooks_start_automatic(automatic->hooks, id))
        automatic->refused |= PROBE_BIT(id);
}

/* Sleeps are known only if the hook saw the interval's end, so those of a cut one are dropped. */
static void abandon_waits(struct automatic *automatic, struct interval *interval)
{
    interval->induced_cpu_ns +=
        settings_of(automatic, PROBE_WAITS)->allowance * waits_bpf_probe.switch_cost_ns;
    hooks_stop_probe(automatic->hooks, PROBE_WAITS);
    automatic->hooks->probed &= ~WAITS;
    automatic->waits_dropped = true;
}

static void measure_gap(struct automatic *automatic, const struct interval *interval,
                        enum probe_id id, uint64_t now_ns)
{
    uint64_t since_ns = kernel_view_run_ns(automatic->view, settings_of(automatic, id)->since_ns);
    uint64_t cut_ns = cut_ns_of(automatic, id);
    automatic->missed_ns[id] =
        (id == PROBE_WAITS ? 0 : u64_excess(since_ns, interval->start_ns)) +
        (cut_ns ? u64_excess(now_ns, kernel_view_run_ns(automatic->view, cut_ns)) : 0);
}

void automatic_before_read(struct automatic *automatic, struct interval *interval, uint64_t tasks)
{
    struct hooks *hooks = automatic->hooks;
    const struct run_state *run = automatic->view->context->run;
    uint64_t now_ns = context_now_ns(automatic->view->context);
    memset(automatic->missed_ns, 0, sizeof automatic->missed_ns);
    if ((hooks->automatic & WAITS) && cut_ns_of(automatic, PROBE_WAITS))
        abandon_waits(automatic, interval);
    probe_set cut = 0;
    for (probe_set left = hooks->automatic; left;) {
        enum probe_id id = probes_pop(&left);
        measure_gap(automatic, interval, id, now_ns);
        cut |= cut_ns_of(automatic, id) ? PROBE_BIT(id) : 0;
        if (hooks->probed & PROBE_BIT(id))
            interval->unasked = fields_union(interval->unasked, fields_of_probe(id));
    }
    automatic->were_cut |= cut;

    bool plans = !interval->baseline && (now_ns - automatic->planned_ns >= PLAN_EVERY_NS ||
                                         run->alertness != automatic->planned_for);
    probe_set next = plans ? choose(automatic, interval, tasks, now_ns) : hooks->automatic & ~cut;
    probe_set going_on = next & hooks->automatic & ~cut & (plans ? ~SYSCALLS : ALL);
    automatic->stopping = hooks->automatic & ~going_on;
    automatic->starting = next & ~going_on;
    if (plans) {
        automatic->planned_ns = now_ns;
        automatic->planned_for = run->alertness;
    }
    for (probe_set left = plans ? going_on : 0; left;)
        grant_allowance(automatic, probes_pop(&left));

    /* The read takes the last counts of these, so that the next turn needs no baseline. */
    for (probe_set left = automatic->stopping & ~WAITS & ~cut; left;)
        settings_of(automatic, probes_pop(&left))->cut_ns = automatic->view->facts.now_ns;
    automatic_detach_spent(automatic);
    if (automatic->starting & WAITS) /* this one does need it */
        start(automatic, PROBE_WAITS);
}

void automatic_after_read(struct automatic *automatic)
{
    while (automatic->stopping)
        hooks_stop_probe(automatic->hooks, probes_pop(&automatic->stopping));
    probe_set left = automatic->view->context->run->open ? automatic->starting & ~WAITS : 0;
    /* Calls come last, since starting another probe makes many. */
    if (left & NET)
        start(automatic, PROBE_NET);
    if (left & SYSCALLS)
        start(automatic, PROBE_SYSCALLS);
}

static probe_set find_suspects(const struct frame *frame)
{
    probe_set suspected = 0;
    if (frame_get_machine(frame, FIELD_MACHINE_LISTEN_OVERFLOWS).value ||
        frame_get_machine(frame, FIELD_MACHINE_TCP_RETRANSMITS).value >= SUSPECT_RETRANSMITS)
        suspected |= NET;
    VEC_FOREACH (task, &frame->tasks) {
        uint64_t least_ns = frame->elapsed_ns / SUSPECT_SYSTEM_SHARE;
        if (task->row.cpu_ns.value > least_ns && !task->info.ours &&
            row_get(frame, &task->row, FIELD_SYSTEM_NS).value > least_ns)
            return suspected | SYSCALLS;
    }
    return suspected;
}

void automatic_finish_frame(struct automatic *automatic, struct frame *frame)
{
    for (enum probe_id id = 0; id < PROBE_COUNT; id++) {
        uint64_t missed_ns = u64_min(automatic->missed_ns[id], frame->elapsed_ns - 1);
        /* A listener's drops are read from its own count, which needs no hook. */
        field_set fields = fields_without(fields_of_probe(id), FIELDS(FIELD_NET_OVERFLOWS));
        FIELD_FOREACH (field, missed_ns ? fields_common(fields, frame->fields) : FIELDS_NONE)
            frame_set_missed_ns(frame, field, missed_ns);
    }
    automatic_take_probes(automatic);
    if (are_wanted(automatic))
        automatic->suspected = find_suspects(frame);
}
