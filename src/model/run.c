#include "model/run.h"

void run_info_free(struct run_info *run)
{
    vec_free(&run->events);
    vec_free(&run->metrics);
    arena_free(&run->arena);
    *run = (struct run_info){0};
}
