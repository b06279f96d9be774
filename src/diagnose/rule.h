/*
 * The rules, each in its file under rules/, and what they share. A rule concludes only from fields
 * that were measured. It reports a trouble from well below its threshold on, with a `strength`, so
 * that the examiner can hold a finding steady.
 */
#pragma once

#include "diagnose/growth.h"
#include "diagnose/survey.h"

/* A finding's harm is one of these, plus at most about 100 for its size. */
enum {
    HARM_WAIT = 0,
    HARM_CGROUP_LIMIT = 150,
    HARM_SPIN = 260,
    HARM_REFUSAL = 300,
    HARM_DEATH = 450,
};

/* Weaker findings are not even reported. */
#define LEAST_STRENGTH 0.3

struct examination {
    struct survey survey;
    struct frame *const *frames; /* those that the survey's frame is the sum of, for profiles */
    size_t frame_count;
    const struct growths *growths;   /* may be NULL */
    const struct findings *previous; /* may be NULL */
    struct findings *found;
    struct arena scratch; /* for text, until it is reported */
};

typedef void rule(struct examination *exam);

rule rule_blocked, rule_turns, rule_lock_retries, rule_cpu_contention, rule_cpu_quota,
    rule_cpu_steal, rule_disk, rule_memory, rule_memory_growth, rule_deaths, rule_limit_reached,
    rule_listen_overflow, rule_packet_loss, rule_busy_poll, rule_no_fault;

/* Runs every rule. The findings are not worded yet, nor dated unless their rule knows better. */
struct findings *rules_apply(struct examination *exam);

bool rule_is_victim(const struct survey_process *process);
#define VICTIMS_FOREACH(process, exam)                                                             \
    PROCESSES_FOREACH (process, &(exam)->survey)                                                   \
        if (!rule_is_victim(process)) {                                                            \
        } else

/* `victim` may be NULL. Findings of one cause with the same `subject` are one trouble. */
struct finding rule_begin(const struct examination *exam, enum cause cause,
                          const struct survey_process *victim, uint64_t subject);
/*
 * Sets the loss, the strength and the harm of a wait of `ns`, which came from the field `source`.
 * The threshold is `share` of the victim's time. Returns whether it is strong enough to report.
 */
bool rule_set_wait(const struct examination *exam, struct finding *finding,
                   const struct survey_process *victim, enum field_id source, double ns,
                   double share);
/* Sets a count that came from `source`, with the time for which that field was measured. */
void rule_set_count(const struct examination *exam, struct finding *finding, enum field_id source,
                    double count);
/* Of several victims of one trouble, the most harmed is kept and the others are counted. */
void rule_report(struct examination *exam, const struct finding *finding,
                 const struct survey_process *victim);

/* Whether the limit that the field `link` names is the same for both. */
bool rule_share_cgroup(const struct survey *survey, const struct survey_process *a,
                       const struct survey_process *b, enum field_id link);
/* The system call that more than half of the row's sleep was in, or NULL. */
const char *rule_main_call(const struct row *row);
/* The one that most of its time in that wait state was in, or NULL if that cannot be told. */
const char *rule_call_in_state(const struct row *row, const struct frame *frame,
                               enum field_id state);

/* Adds up who is to blame, by name. All zeroes is an empty one. */
struct blame {
    VEC(struct suspect) suspects;
    struct map index;
    double total;
};

struct suspect {
    struct party party;
    double weight;
    const char *children; /* the name of its short-lived children, if the weight is theirs */
};

/* Short-lived processes pass their weight to the nearest ancestor that lives on. */
void blame_add(struct blame *blame, const struct survey *survey,
               const struct survey_process *process, double weight);
void blame_add_party(struct blame *blame, struct suspect suspect);
/*
 * Makes the heaviest the finding's culprit, if it has `least_weight`, and frees the blame. The
 * culprit of a second ago stays while it is nearly as heavy.
 */
void blame_settle(struct blame *blame, const struct examination *exam, struct finding *finding,
                  double least_weight);
/* Leaves it empty. */
void blame_free(struct blame *blame);
