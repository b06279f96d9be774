#include "diagnose/survey.h"

#include <math.h>

#include "base/hash.h"
#include "base/mem.h"
#include "model/wait_edges.h"

/* Without the hooks, time in the queue counts as throttled from this share of throttled periods. */
#define THROTTLED_PERIODS_SHARE 0.25
#define ANCESTOR_LIMIT 32

double survey_stretch(const struct survey *survey, enum field_id id)
{
    uint64_t measured_ns = frame_field_ns(survey->frame, id);
    return measured_ns ? survey->span_ns / (double)measured_ns : 0;
}

double survey_count(const struct survey *survey, const struct row *row, enum field_id id)
{
    uint64_t value = row_get(survey->frame, row, id).value;
    return value ? (double)value * survey_stretch(survey, id) : 0;
}

double survey_process_count(const struct survey *survey, const struct survey_process *process,
                            enum field_id id)
{
    double count = 0;
    THREADS_FOREACH (thread, process)
        count += survey_count(survey, thread->row, id);
    return count;
}

double survey_gauge(const struct survey *survey, const struct row *row, enum field_id id)
{
    struct cell cell = field_table[id].owner == OWNER_MACHINE ? frame_get_machine(survey->frame, id)
                                                              : row_get(survey->frame, row, id);
    return quality_has_value(cell.quality) ? (double)cell.value : NAN;
}

double survey_per_second(const struct survey *survey, double count)
{
    return count * (double)NS_PER_S / survey->span_ns;
}

/* Without the hooks, only an edge tells. */
static bool is_frozen(const struct row *row)
{
    ENTRIES_FOREACH (entry, row, FIELD_WAITS_FOR) {
        struct wait_edge edge = wait_edge_of(entry);
        if (!edge.count && strcmp(edge.what, WAIT_WHAT_FROZEN) == 0)
            return true;
    }
    return false;
}

double survey_time_in(const struct survey *survey, const struct survey_thread *thread,
                      enum field_id state)
{
    if (state == FIELD_WAIT_RUNNING)
        return thread->times.cpu_ns;
    if (state == FIELD_WAIT_STOPPED &&
        (survey_gauge(survey, thread->row, FIELD_STATE) == 'T' || is_frozen(thread->row)))
        return fmax(survey_count(survey, thread->row, state),
                    thread->lived_ns - thread->times.cpu_ns);
    return survey_count(survey, thread->row, state);
}

bool survey_knows_sleeps(const struct survey *survey, const struct row *row)
{
    return quality_has_value(row_get(survey->frame, row, FIELD_WAIT_LOCK).quality);
}

double work_times_total(const struct work_times *times)
{
    return times->cpu_ns + times->queued_ns + times->throttled_ns + times->disk_ns +
           times->memory_ns + times->blocked_ns;
}

double survey_whole_ns(const struct survey_process *process)
{
    return fmax(process->lived_ns, work_times_total(&process->times));
}

static struct work_times read_times(const struct survey *survey, const struct row *row)
{
    struct work_times times = {
        .cpu_ns = (double)row->cpu_ns.value,
        .throttled_ns = survey_count(survey, row, FIELD_WAIT_THROTTLED),
        .disk_ns = survey_count(survey, row, FIELD_WAIT_DISK),
        .memory_ns = survey_count(survey, row, FIELD_WAIT_MEMORY),
    };
    double ready_ns = fmax(survey_count(survey, row, FIELD_RUNQ_NS),
                           survey_count(survey, row, FIELD_WAIT_QUEUED) + times.throttled_ns);
    if (isnan(survey_gauge(survey, row, FIELD_WAIT_THROTTLED)) &&
        survey_count(survey, row, FIELD_THROTTLED_PERIODS) >
            THROTTLED_PERIODS_SHARE * survey_count(survey, row, FIELD_QUOTA_PERIODS))
        times.throttled_ns = ready_ns;
    times.queued_ns = ready_ns - times.throttled_ns;
    ENTRIES_FOREACH (entry, row, FIELD_WAITS_FOR) {
        struct wait_edge edge = wait_edge_of(entry);
        if (edge.via != VIA_DISK)
            times.blocked_ns += (double)edge.blocked_ns * survey_stretch(survey, FIELD_WAITS_FOR);
    }
    return times;
}

static double lived_ns(const struct frame *frame, const struct task_info *task)
{
    if (task->folded)
        return (double)frame->elapsed_ns;
    uint64_t start = u64_max(task->born_ns, frame->start_ns);
    uint64_t end = task->ended_ns ? task->ended_ns
                                  : u64_max(frame->clocks[0].reference_ns,
                                            frame->start_ns + frame->elapsed_ns);
    return (double)u64_min(u64_excess(end, start), frame->elapsed_ns);
}

static struct survey_process *process_with_key(struct survey *survey, struct map *index,
                                               uint64_t key, bool *added)
{
    struct map_entry *entry = map_insert(index, key, added);
    if (*added)
        entry->pointer = &survey->processes[survey->process_count++];
    return entry->pointer;
}

static void add_thread(struct survey *survey, struct survey_process *process, uint64_t id,
                       struct survey_thread read)
{
    struct survey_thread *thread = &survey->threads[survey->thread_count++];
    *thread = read;
    thread->id = id;
    thread->process = process;
    /* The busiest stays first. */
    bool busiest = !process->threads ||
                   work_times_total(&thread->times) > work_times_total(&process->threads->times);
    struct survey_thread **place = busiest ? &process->threads : &process->threads->next;
    thread->next = *place;
    *place = thread;
    process->row = process->threads->row;
    process->lived_ns = fmax(process->lived_ns, thread->lived_ns);
    process->times.cpu_ns += thread->times.cpu_ns;
    process->times.queued_ns += thread->times.queued_ns;
    process->times.throttled_ns += thread->times.throttled_ns;
    process->times.disk_ns += thread->times.disk_ns;
    process->times.memory_ns += thread->times.memory_ns;
    process->times.blocked_ns += thread->times.blocked_ns;
    if (id)
        map_insert(&survey->thread_index, id, NULL)->pointer = thread;
}

static void add_task(struct survey *survey, struct map *index, const struct task_row *task)
{
    const struct task_info *info = &task->info;
    bool added;
    struct survey_process *process = process_with_key(survey, index, info->process_id, &added);
    struct party party = {task_process_name(info), info->pid, 0, info->process_id};
    if (added || !info->relabelled) {
        process->party = party;
        process->ppid = info->ppid;
        process->parent_name = task_parent_name(info);
        process->folded = info->pid ? 0 : info->folded;
        process->of_kernel = strcmp(info->parent_name, "kthreadd") == 0;
        process->is_ratetop =
            (info->ours || !survey->has_target) && strcmp(info->process_name, "ratetop") == 0;
    }
    process->ended |= info->process_exited || !info->pid;
    process->chosen |= !fields_have(survey->frame->fields, FIELD_CHOSEN) ||
                       row_get(survey->frame, &task->row, FIELD_CHOSEN).value;
    party.tid = info->tid;
    add_thread(survey, process, info->relabelled ? 0 : info->id,
               (struct survey_thread){.party = party,
                                      .thread_name = task_name(info),
                                      .row = &task->row,
                                      .folded = info->folded,
                                      .times = read_times(survey, &task->row),
                                      .lived_ns = lived_ns(survey->frame, info)});
}

static void add_outside(struct survey *survey, struct map *index, const struct keyed_row *outside)
{
    const struct task_key *task = outside->key.members[0].task;
    const char *name = outside->key.members[1].text;
    bool added;
    struct survey_process *process =
        process_with_key(survey, index, hash_text((uint64_t)task->pid, name), &added);
    double ppid = survey_gauge(survey, &outside->row, FIELD_OUTSIDE_PPID);
    process->party = (struct party){.name = name, .pid = task->pid};
    process->ppid = ppid > 0 && ppid < INT32_MAX ? (int32_t)ppid : 0;
    process->parent_name = "";
    process->ended = !task->pid || survey_gauge(survey, &outside->row, FIELD_STATE) == 'Z';
    struct work_times times = read_times(survey, &outside->row);
    times.cpu_ns = survey_count(survey, &outside->row, FIELD_WAIT_RUNNING);
    add_thread(survey, process, task->id,
               (struct survey_thread){.party = {.name = name, .pid = task->pid, .tid = task->tid},
                                      .thread_name = task->name,
                                      .row = &outside->row,
                                      .times = times,
                                      .lived_ns = survey->span_ns});
}

void survey_init(struct survey *survey, const struct frame *frame, bool whole_machine)
{
    const struct keyed_rows *outside = &frame->keyed[ROWS_OUTSIDE];
    size_t room = frame->tasks.count + outside->count;
    *survey = (struct survey){
        .frame = frame,
        .span_ns = fmax((double)frame->elapsed_ns, 1),
        .has_target = !whole_machine || fields_have(frame->fields, FIELD_CHOSEN),
        .sees_machine = whole_machine,
        .threads = mem_zeroed(room, sizeof *survey->threads),
        .processes = mem_zeroed(room, sizeof *survey->processes),
    };
    struct map index = {0};
    map_reserve(&index, room);
    map_reserve(&survey->thread_index, room);
    VEC_FOREACH (task, &frame->tasks)
        add_task(survey, &index, task);
    VEC_FOREACH (row, outside)
        if (!key_is_rest(&row_kind_table[ROWS_OUTSIDE].key, row->key))
            add_outside(survey, &index, row);
    map_free(&index);
    for (size_t i = 0; i < survey->process_count; i++) {
        struct survey_process *process = &survey->processes[i];
        if (process->party.pid <= 0)
            continue;
        /* Of two with one pid, the living one has it now. An outside row is only one thread. */
        struct map_entry *entry =
            map_insert(&survey->pid_index, (uint64_t)process->party.pid, NULL);
        const struct survey_process *other = entry->pointer;
        if (!other || (!process->ended && (other->ended || process->party.process_id)))
            entry->pointer = process;
    }
}

void survey_free(struct survey *survey)
{
    free(survey->threads);
    free(survey->processes);
    map_free(&survey->thread_index);
    map_free(&survey->pid_index);
}

const struct survey_process *survey_find_pid(const struct survey *survey, int32_t pid)
{
    return pid > 0 ? map_pointer(&survey->pid_index, (uint64_t)pid) : NULL;
}

const struct survey_thread *survey_find_thread(const struct survey *survey,
                                               const struct task_key *task)
{
    return map_pointer(&survey->thread_index, task->id);
}

/* Folded processes with several parents know only their name. */
static const struct survey_process *parent_of(const struct survey *survey,
                                              const struct survey_process *child)
{
    const struct survey_process *parent = survey_find_pid(survey, child->ppid);
    if (parent || !child->folded)
        return parent;
    PROCESSES_FOREACH (process, survey) {
        if (process == child || strcmp(process->party.name, child->parent_name) != 0)
            continue;
        bool better = !parent || (process->ended != parent->ended
                                      ? process->ended
                                      : process->times.cpu_ns > parent->times.cpu_ns);
        if (better && (process->ended || !child->ppid))
            parent = process;
    }
    return parent;
}

struct party survey_living_ancestor(const struct survey *survey,
                                    const struct survey_process *process)
{
    for (int depth = 0; process->ended && depth < ANCESTOR_LIMIT; depth++) {
        const struct survey_process *parent = parent_of(survey, process);
        if (!parent)
            return process->ppid > 0 && *process->parent_name
                       ? (struct party){.name = process->parent_name, .pid = process->ppid}
                       : process->party;
        process = parent;
    }
    return process->party;
}
