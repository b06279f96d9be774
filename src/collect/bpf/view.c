#include "collect/bpf/view.h"

bool kernel_view_refresh(struct kernel_view *view)
{
    /* The first look takes the faults and the cache misses, so the second is quick. */
    program_look_around(view->program);
    const struct kernel_facts *facts = program_look_around(view->program);
    uint64_t run_ns = context_now_ns(view->context);
    if (!facts) {
        view->facts.now_ns = run_ns + view->lead_ns;
        return false;
    }
    if (facts->sleepers_moved != view->facts.sleepers_moved)
        view->sleeper_moved_ns = facts->now_ns;
    view->facts = *facts;
    view->lead_ns = facts->now_ns - run_ns;
    return true;
}
