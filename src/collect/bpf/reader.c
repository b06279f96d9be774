#include "collect/bpf/reader.h"

#include <malloc.h>

/* A larger buffer is given back, unless the next walk will need it again. */
#define MOST_KEPT_WORDS (16 << 10)

void reader_free(struct reader *reader)
{
    vec_free(&reader->hooked);
    vec_free(&reader->read);
    map_free(&reader->wanted);
}

static void want(struct reader *reader, uint64_t task, uint64_t counts_address)
{
    struct map_entry *entry = map_insert(&reader->wanted, task, NULL);
    entry->number = counts_address ? counts_address : entry->number;
}

void reader_want(struct reader *reader, const struct account *account)
{
    want(reader, account->last.report.task, account->last.counts_address);
}

void reader_note(struct reader *reader, const struct account *account)
{
    const struct totals *last = &account->last;
    /* A walk does not show a task that has been reaped, and it may still be running. */
    bool dying = account->exited_ns && !totals_are_final(last);
    bool awake = totals_are_awake(last) || (last->flags & TOTALS_IN_IOWAIT);
    if (last->report.kind == REPORT_FREED)
        map_remove(&reader->wanted, last->report.task);
    else if (dying || (awake && program_has_hook(reader->program, HOOK_WAKEUPS)))
        reader_want(reader, account);
}

static void want_unhandled(struct reader *reader)
{
    REPORTS_FOREACH (report, &reader->hooked) {
        if (report->kind == REPORT_BIRTH || report->kind == REPORT_EXIT)
            want(reader, report->task, report_totals(report)->counts_address);
        else if (report->kind == REPORT_FREED)
            map_remove(&reader->wanted, report->task);
    }
}

static bool want_marked(struct reader *reader, struct account_table *accounts)
{
    struct map marks = {0};
    bool taken = program_take_marks(reader->program, &marks);
    MAP_FOREACH (mark, &marks) {
        const struct account *account = account_table_find(accounts, mark->key);
        if (account || map_find(&reader->wanted, mark->key))
            want(reader, mark->key,
                 mark->number || !account ? mark->number : account->last.counts_address);
    }
    map_free(&marks);
    return taken;
}

static void keep_only_dying(struct reader *reader, struct account_table *accounts)
{
    struct map all = reader->wanted;
    reader->wanted = (struct map){0};
    MAP_FOREACH (entry, &all) {
        const struct account *account = account_table_find(accounts, entry->key);
        if (account && account->exited_ns)
            want(reader, entry->key, entry->number);
    }
    map_free(&all);
    want_unhandled(reader);
}

void reader_read(struct reader *reader, struct account_table *accounts, enum reading reading)
{
    struct program *program = reader->program;
    program_drain(program, &reader->hooked);
    want_unhandled(reader);
    bool marking = program_has_hook(program, HOOK_WAKEUPS);
    bool taken = program_settings(program)->marking && want_marked(reader, accounts);
    reader->misses = program_take_misses(program);
    bool enough =
        taken && (reading == READ_WANTED ? reader->knows_all
                                         : reading == READ_WORKING && reader->marks_complete);
    reader->walked = !enough || (reader->misses & (1U << MISS_MARK | 1U << MISS_EXIT));
    if (reader->walked)
        keep_only_dying(reader, accounts);
    reader->failed = reader->walked && !program_walk(program, &reader->read);
    MAP_FOREACH (entry, &reader->wanted)
        reader->failed |= !program_fetch_task(program, entry->key, entry->number, &reader->read);
    map_free(&reader->wanted);
    reader->marks_complete =
        marking && !reader->failed && (reader->walked || reading == READ_WORKING);
    reader->knows_all = reader->follows_births && !reader->failed;
    program_drain(program, &reader->hooked);
}

void reader_plan(struct reader *reader, bool marks_wanted)
{
    struct program *program = reader->program;
    bool marking =
        program_set_hook(program, HOOK_BIRTHS, marks_wanted || reader->follows_births, NULL) &&
        marks_wanted;
    marking = program_set_hook(program, HOOK_WAKEUPS, marking, NULL) && marking;
    /* Any task that is fetched needs the mark that says where its counts are. */
    program_settings(program)->marking = marking || reader->follows_births;
    reader->marks_complete &= marking;
    reader->read.count = 0;
    if ((reader->marks_complete || !reader->walked) && reader->read.capacity > MOST_KEPT_WORDS) {
        vec_free(&reader->read);
        malloc_trim(0);
    }
    if (!reader->hooked.count && reader->hooked.capacity > MOST_KEPT_WORDS)
        vec_free(&reader->hooked);
}
