/* A frame as the rules read it: its threads by process, and where the time of each went. */
#pragma once

#include "diagnose/finding.h"
#include "model/frame.h"

/* The time in which a task had work to do. A field that was measured for a part is stretched. */
struct work_times {
    double cpu_ns;
    double queued_ns; /* ready to run, and not throttled */
    double throttled_ns;
    double disk_ns;
    double memory_ns;
    double blocked_ns; /* on a lock, a reply or a full pipe */
};

struct survey_thread {
    uint64_t id; /* as in task_info; 0 for what a task did under an earlier label */
    struct party party;
    const char *thread_name;
    const struct row *row;
    uint32_t folded; /* as in task_info */
    struct survey_process *process;
    struct survey_thread *next; /* of its process */
    struct work_times times;
    double lived_ns;
};

struct survey_process {
    struct party party;
    const struct row *row; /* of its busiest thread, for the fields of a process or a cgroup */
    int32_t ppid;          /* 0 if unknown */
    const char *parent_name;
    struct survey_thread *threads;
    struct work_times times;
    double lived_ns;
    uint32_t folded; /* how many short-lived processes it stands for; else 0 */
    bool ended;
    bool of_kernel;
    bool is_ratetop;
    bool chosen;       /* it is part of the target, which may be the whole machine */
    bool lacks_memory; /* a finding says so, which explains its waits for a disk too */
    bool followed;     /* a chosen one waits for it */
};

#define THREADS_FOREACH(thread, process)                                                           \
    for (const struct survey_thread *thread = (process)->threads; thread; thread = thread->next)

struct survey {
    const struct frame *frame;
    double span_ns;
    bool has_target;               /* only some tasks were chosen */
    bool sees_machine;             /* every task has its row, chosen or not */
    struct survey_thread *threads; /* first one for each of the frame's tasks, in their order */
    size_t thread_count;
    struct survey_process *processes;
    size_t process_count;
    struct map thread_index, pid_index;
};

#define PROCESSES_FOREACH(process, survey)                                                         \
    for (const struct survey_process *process = (survey)->processes;                               \
         process < (survey)->processes + (survey)->process_count; process++)

/* It borrows from the frame. */
void survey_init(struct survey *survey, const struct frame *frame, bool whole_machine);
void survey_free(struct survey *survey);

/* NULL if it has no row. */
const struct survey_thread *survey_find_thread(const struct survey *survey,
                                               const struct task_key *task);
const struct survey_process *survey_find_pid(const struct survey *survey, int32_t pid);
/* The process itself if it lives; else its nearest ancestor that does, as far as that is known. */
struct party survey_living_ancestor(const struct survey *survey,
                                    const struct survey_process *process);

/* What a field's counts are multiplied by, to stand for the whole span. */
double survey_stretch(const struct survey *survey, enum field_id id);
/* A counter over the whole span; 0 where it has no value. */
double survey_count(const struct survey *survey, const struct row *row, enum field_id id);
double survey_process_count(const struct survey *survey, const struct survey_process *process,
                            enum field_id id);
/* A gauge as it is stored; NAN where it has no value. */
double survey_gauge(const struct survey *survey, const struct row *row, enum field_id id);
double survey_per_second(const struct survey *survey, double count);
/* The time in one of FIELDS_WAIT_STATES, also where only its state tells that it is stopped. */
double survey_time_in(const struct survey *survey, const struct survey_thread *thread,
                      enum field_id state);
/* Whether a hook told why this row's thread slept. */
bool survey_knows_sleeps(const struct survey *survey, const struct row *row);

double work_times_total(const struct work_times *times);
/* What a wait is a share of: the process's life or, if that is more, its threads' work. */
double survey_whole_ns(const struct survey_process *process);

/* `entry` is each entry of a row's breakdown in turn. */
#define ENTRIES_FOREACH(entry, row, id)                                                            \
    for (const struct breakdown *entry##_all = row_breakdown(row, id); entry##_all;                \
         entry##_all = NULL)                                                                       \
        for (const struct breakdown_entry *entry = entry##_all->entries;                           \
             entry < entry##_all->entries + entry##_all->count; entry++)
