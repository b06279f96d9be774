#include "model/run.h"

#include <string.h>

struct run_metric run_metric_copy(const struct run_metric *metric, struct arena *arena)
{
    return (struct run_metric){arena_strdup(arena, metric->name),
                               arena_strdup(arena, metric->formula)};
}

size_t run_info_subject_length(const struct run_info *run)
{
    return run->target ? strcspn(run->target, run->launched && !run->whole_machine ? " " : "") : 0;
}

void run_info_free(struct run_info *run)
{
    vec_free(&run->events);
    vec_free(&run->metrics);
    arena_free(&run->arena);
    *run = (struct run_info){0};
}
