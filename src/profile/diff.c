#include "profile/diff.h"

#include <math.h>

#include "profile/match.h"
#include "profile/report.h"
#include "profile/walk.h"

static struct profile_change *change_of(struct profile_diff *diff, struct map *index,
                                        const struct profile_match *match,
                                        const struct profile_function *function)
{
    struct map_entry *entry = map_insert(index, profile_match_function(match, function), NULL);
    if (!entry->number) {
        vec_push(&diff->changes, (struct profile_change){.function = *function});
        entry->number = diff->changes.count;
    }
    return &diff->changes.items[entry->number - 1];
}

static int compare_changes(const void *left, const void *right)
{
    const struct profile_change *a = left, *b = right;
    int order = ORDER(fabs(b->after - b->before), fabs(a->after - a->before));
    order = order ? order : ORDER(b->inclusive_after, a->inclusive_after);
    return order ? order : profile_function_compare(&a->function, &b->function);
}

void profile_diff_build(struct profile_diff *diff, const struct profile_side *before,
                        const struct profile_side *after)
{
    struct profile_match match;
    struct profile_report old, new;
    profile_match_init(&match, before, after);
    profile_report_build(&old, &before->query, PROFILE_BY_FUNCTION);
    profile_report_build(&new, &after->query, PROFILE_BY_FUNCTION);
    *diff = (struct profile_diff){old.totals, new.totals, .comparable = match.comparable};
    struct map index = {0};
    if (match.comparable) {
        VEC_FOREACH (entry, &new.entries) {
            struct profile_change *change = change_of(diff, &index, &match, &entry->function);
            change->after += (double)entry->weight / match.after_divisor;
            change->inclusive_after += (double)entry->inclusive_weight / match.after_divisor;
        }
        VEC_FOREACH (entry, &old.entries) {
            struct profile_change *change = change_of(diff, &index, &match, &entry->function);
            change->before += (double)entry->weight / match.before_divisor;
            change->inclusive_before += (double)entry->inclusive_weight / match.before_divisor;
        }
    }
    vec_sort(&diff->changes, compare_changes);
    map_free(&index);
    profile_report_free(&old);
    profile_report_free(&new);
    profile_match_free(&match);
}

void profile_diff_free(struct profile_diff *diff)
{
    vec_free(&diff->changes);
}
