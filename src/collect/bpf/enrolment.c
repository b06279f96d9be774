#include "collect/bpf/enrolment.h"

void enrolment_reset(struct enrolment *enrolment)
{
    const struct target *target = enrolment->view->context->scope.target;
    struct settings *settings = program_settings(enrolment->view->program);
    settings->sum_key = target_is_named(target)         ? SUM_BY_ENROLMENT
                        : target->kind == TARGET_USER   ? SUM_BY_USER
                        : target->kind == TARGET_CGROUP ? SUM_BY_CGROUP
                                                        : SUM_ALL_TOGETHER;
    settings->follows_children = target->follow_children;
    settings->target_id += target_is_named(target);
    kernel_view_refresh(enrolment->view);
    enrolment->since_ns = enrolment->view->facts.now_ns;
}

/* perf's record of the task's birth was lost, or it is an orphan that /proc cannot place. */
static void adopt(struct context *context, const struct totals *totals, uint64_t seen_ns)
{
    struct task *task =
        registry_get(&context->registry, (pid_t)totals->pid, (pid_t)totals->tid, seen_ns);
    scope_note_birth(&context->scope, context->scope.named.items[0], task);
}

void enrolment_match(const struct enrolment *enrolment, const struct totals *totals)
{
    struct context *context = enrolment->view->context;
    bool enrolled = totals->flags & TOTALS_IN_TARGET;
    if (!scope_is_named(&context->scope) || !context->scope.named.count || !totals->tid)
        return;
    const struct task *task = registry_find(&context->registry, (pid_t)totals->tid);
    uint64_t seen_ns = kernel_view_run_ns(enrolment->view, totals->report.time_ns);
    if (task && task->born_ns > seen_ns) /* its id is a later task's by now */
        return;
    bool chosen = task && task->chosen;
    if (enrolled && !chosen && totals->report.time_ns > enrolment->since_ns)
        adopt(context, totals, seen_ns);
    /* Enrolling a leader enrols its threads too. */
    else if (chosen && !enrolled && !task->ended_ns &&
             (totals->tid == totals->pid || !task->process->chosen))
        program_enrol(enrolment->view->program, totals->report.task, task->process->chosen);
}
