#include "collect/exits.h"

#include <signal.h>
#include <sys/wait.h>

#include "base/mem.h"
#include "os/holdings.h"

struct exits {
    struct source base;
    bool reported;
    /* The machine's OOM kills at the last three reads, the latest first. A death can be slow. */
    struct cell oom_kills[3];
};

static bool wanted(const struct exits *exits)
{
    return fields_have(exits->base.context->run->fields, FIELD_EXITS);
}

static void read_oom_kills(struct source *source, struct interval *interval)
{
    struct exits *exits = (struct exits *)source;
    if (exits->reported)
        return;
    struct cell now = wanted(exits) ? holdings_read_oom_kills(&source->context->procfs) : CELL_GAP;
    exits->oom_kills[2] = interval->baseline ? now : exits->oom_kills[1];
    exits->oom_kills[1] = interval->baseline ? now : exits->oom_kills[0];
    exits->oom_kills[0] = now;
}

/* Only counters of OOM kills can be read: the machine's, and that of the process's cgroup. */
static void infer_oom(const struct exits *exits, const struct task *task)
{
    struct context *context = exits->base.context;
    struct ending *end = &task->process->end;
    struct cell before = exits->oom_kills[2], now = holdings_read_oom_kills(&context->procfs);
    if (cell_is_exact(before) && cell_is_exact(now) && before.value == now.value)
        return;
    const char *path = labels_limit_cgroup(&context->labels, task, CONTROLLER_MEMORY);
    struct cell in_cgroup = CELL_GAP;
    if (path)
        in_cgroup = cgroup_read_oom_kills(&context->labels.limit_trees[CONTROLLER_MEMORY], path,
                                          &context->procfs.text);
    /* None in its cgroup proves nothing: it may have moved since that was read. */
    end->oom = in_cgroup.value && cell_is_exact(before) ? OOM_YES : OOM_UNKNOWN;
    end->inferred = end->oom == OOM_YES;
}

/* Returns false for a process that has not ended after all, as after a setuid exec. */
static bool ask_zombie(const struct exits *exits, const struct task *task)
{
    struct context *context = exits->base.context;
    struct process *process = task->process;
    const struct task *leader = registry_find(&context->registry, process->pid);
    if (!leader || leader->process != process)
        return true;
    enum end_reading found = holdings_read_end(&context->procfs, process->pid, leader->start_ticks,
                                               &process->end.wait_status);
    process->end.known = found == PROCESS_END_KNOWN ||
                         (context->scope.target->kind == TARGET_COMMAND &&
                          holdings_read_child_end(process->pid, &process->end.wait_status));
    if (process->end.known && WIFSIGNALED(process->end.wait_status) &&
        WTERMSIG(process->end.wait_status) == SIGKILL)
        infer_oom(exits, task);
    return found != PROCESS_LIVES;
}

/* Returns how well the row tells its process's end, if there was one. */
static enum quality add_end(const struct exits *exits, const struct task *task, struct frame *frame,
                            struct task_row *row)
{
    struct ending *end = &task->process->end;
    bool ended = row->info.process_exited;
    if (end->shown)
        return QUALITY_EXACT;
    if (ended && !end->known && !exits->reported)
        ended = ask_zombie(exits, task);
    if (!end->known)
        return !ended ? QUALITY_EXACT : exits->reported ? QUALITY_ESTIMATED : QUALITY_UNSUPPORTED;
    end->shown = true;
    row_add_exit(frame, &row->row, end->wait_status, end->oom);
    row_add_exit(frame, &frame->total, end->wait_status, end->oom);
    return end->inferred ? QUALITY_ESTIMATED : QUALITY_EXACT;
}

static void add_fields(struct source *source, struct interval *interval, struct frame *frame)
{
    const struct exits *exits = (struct exits *)source;
    if (!fields_have(frame->fields, FIELD_EXITS))
        return;
    /* A process whose birth has no record can come and go without a row. */
    bool misses_some =
        !exits->reported && (!cell_is_exact(frame->spawns) ||
                             (frame->spawns.value && !context_sees_births(source->context)));
    enum quality total = misses_some || interval->ends_lost ? QUALITY_ESTIMATED : QUALITY_EXACT;
    for (int leaders = 1; leaders >= 0; leaders--) { /* a leader's row gets it, if there is one */
        for (size_t i = 0; i < interval->tasks.count; i++) {
            const struct task *task = interval->tasks.items[i];
            if (task_is_leader(task) != leaders)
                continue;
            enum quality quality = add_end(exits, task, frame, &frame->tasks.items[i]);
            row_set(frame, &frame->tasks.items[i].row, FIELD_EXITS, (struct cell){0, quality});
            total = quality_worse(total, quality);
        }
    }
    row_set(frame, &frame->total, FIELD_EXITS, (struct cell){0, total});
}

static void close_exits(struct source *source)
{
    free(source);
}

struct source *exits_open(struct context *context, bool reported)
{
    static const struct source_ops ops = {
        .close = close_exits,
        .after_read = read_oom_kills,
        .add_fields = add_fields,
    };
    struct exits *exits = mem_zeroed(1, sizeof *exits);
    *exits = (struct exits){.base = {.ops = &ops, .context = context}, .reported = reported};
    return &exits->base;
}
