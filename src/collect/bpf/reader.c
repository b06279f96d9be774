#include "collect/bpf/reader.h"

#include <malloc.h>

/* A larger buffer is given back, unless the next walk will need it again. */
#define MOST_KEPT_WORDS (16 << 10)
/* A task can be taken for gone only once two reads have passed since its birth. */
#define SWEEPS_AFTER_A_LOSS 3
/* A failure is most often a passing lack of memory, and it would spoil two intervals. */
#define MOST_TRIES 2

void reader_free(struct reader *reader)
{
    vec_free(&reader->hooked);
    vec_free(&reader->read);
    vec_free(&reader->sums);
    map_free(&reader->wanted);
}

static void want(struct reader *reader, uint64_t task)
{
    map_insert(&reader->wanted, task, NULL);
}

void reader_want(struct reader *reader, const struct known_task *known)
{
    want(reader, known->last.report.task);
}

void reader_note(struct reader *reader, const struct known_task *known)
{
    const struct totals *last = &known->last;
    /* A walk does not show a task that has been reaped, and it may still be running. */
    bool dying = known->exited_ns && !totals_are_final(last);
    bool awake = totals_are_awake(last) || (last->flags & TOTALS_IN_IOWAIT) ||
                 last->report.kind == REPORT_BIRTH;
    reader->walk_due |= (last->flags & (TOTALS_UNCOUNTED | TOTALS_EXITING)) == TOTALS_UNCOUNTED;
    if (last->report.kind == REPORT_FREED)
        map_remove(&reader->wanted, last->report.task);
    else if (dying || (awake && program_has_hook(reader->program, HOOK_WAKEUPS)))
        reader_want(reader, known);
}

static void want_unhandled(struct reader *reader)
{
    REPORTS_FOREACH (report, &reader->hooked) {
        if (report->kind == REPORT_BIRTH || report->kind == REPORT_EXIT)
            want(reader, report->task);
        else if (report->kind == REPORT_FREED)
            map_remove(&reader->wanted, report->task);
    }
}

static void want_woken(struct reader *reader, const struct task_index *tasks)
{
    uint8_t flags[WOKEN_FLAGS];
    program_take_woken(reader->program, flags);
    MAP_FOREACH (entry, &tasks->by_address)
        if (flags[woken_flag_of(entry->key)])
            want(reader, entry->key);
}

static void keep_only_dying(struct reader *reader, struct task_index *tasks)
{
    struct map all = reader->wanted;
    reader->wanted = (struct map){0};
    MAP_FOREACH (entry, &all) {
        const struct known_task *known = task_index_find(tasks, entry->key);
        if (known && known->exited_ns)
            want(reader, entry->key);
    }
    map_free(&all);
    want_unhandled(reader);
}

static bool walk(struct reader *reader)
{
    for (int tries = 0; tries < MOST_TRIES; tries++)
        if (program_walk(reader->program, &reader->read))
            return true;
    return false;
}

static bool fetch(struct reader *reader, uint64_t task)
{
    for (int tries = 0; tries < MOST_TRIES; tries++)
        if (program_fetch_task(reader->program, task, true, &reader->read))
            return true;
    return false;
}

void reader_read(struct reader *reader, struct task_index *tasks, enum reading reading,
                 bool baseline)
{
    struct program *program = reader->program;
    reader->baseline = baseline;
    program_drain(program, &reader->hooked);
    want_unhandled(reader);
    bool flagging = program_has_hook(program, HOOK_WAKEUPS);
    if (flagging)
        want_woken(reader, tasks);
    reader->misses = program_take_misses(program);
    bool enough = reading == READ_WANTED ? reader->knows_all
                                         : reading == READ_WORKING && reader->flags_complete;
    reader->walked = !enough || reader->walk_due || reader->sweeps_due ||
                     (reader->misses & (1U << MISS_WAKEUP | MISSES_OF_EXITS));
    reader->walk_due = false;
    if (reader->misses & MISSES_OF_EXITS)
        reader->sweeps_due = SWEEPS_AFTER_A_LOSS;
    if (reader->walked)
        keep_only_dying(reader, tasks);
    reader->failed = reader->walked && !walk(reader);
    MAP_FOREACH (entry, &reader->wanted)
        reader->failed |= !fetch(reader, entry->key);
    map_free(&reader->wanted);
    reader->flags_complete =
        flagging && !reader->failed && (reader->walked || reading == READ_WORKING);
    reader->knows_all = reader->follows_births && !reader->failed;
    program_drain(program, &reader->hooked);
    reader->sums.count = 0;
    reader->failed |= !program_take_sums(program, &reader->sums);
}

bool reader_take_sweep(struct reader *reader)
{
    bool sweeps = reader->sweeps_due && reader->walked && !reader->failed;
    reader->sweeps_due -= sweeps;
    return sweeps;
}

void reader_next_round(struct reader *reader)
{
    reader->failed_before = reader->failed;
    reader->no_baseline = reader->failed && (reader->baseline || reader->no_baseline);
}

void reader_plan(struct reader *reader, bool flags_wanted)
{
    struct program *program = reader->program;
    /* Only a task that a walk or a birth has shown is fetched, or has its files' names taken. */
    program_settings(program)->reports_births = flags_wanted || reader->follows_births ||
                                                program_has_hook(program, HOOK_OF_PROBE + PROBE_IO);
    program_set_hook(program, HOOK_WAKEUPS, flags_wanted, NULL);
    reader->flags_complete &= program_has_hook(program, HOOK_WAKEUPS);
    reader->read.count = 0;
    if ((reader->flags_complete || !reader->walked) && reader->read.capacity > MOST_KEPT_WORDS) {
        vec_free(&reader->read);
        malloc_trim(0);
    }
    if (!reader->hooked.count && reader->hooked.capacity > MOST_KEPT_WORDS)
        vec_free(&reader->hooked);
}
