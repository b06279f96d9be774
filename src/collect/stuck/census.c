#include "collect/stuck/census.h"

#include "base/mem.h"
#include "os/file.h"

static void drop_owner(struct sleeper *sleeper)
{
    if (sleeper->owner)
        free(sleeper->owner->what);
    free(sleeper->owner);
    sleeper->owner = NULL;
}

void sleeper_set_owner(struct sleeper *sleeper, struct owner *owner)
{
    drop_owner(sleeper);
    if (owner->via != VIA_UNKNOWN || owner->what || owner->blocking != NOT_BLOCKED)
        sleeper->owner = mem_copy(owner, sizeof *owner);
    owner->what = NULL;
}

static void drop_answers(struct census *census, struct sleeper *sleeper)
{
    drop_owner(sleeper);
    census->stack_count -= sleeper->stack != NULL;
    sleeper_stack_destroy(sleeper->stack);
    *sleeper = (struct sleeper){
        .seen = sleeper->seen, .listed_mark = sleeper->listed_mark, .request = sleeper->request};
}

void census_clear(struct census *census)
{
    MAP_FOREACH (entry, &census->by_tid) {
        drop_answers(census, entry->pointer);
        free(entry->pointer);
    }
    map_free(&census->by_tid);
    census->whole = false;
}

void census_note(struct census *census, const struct sighting *sighting)
{
    if (sighting->state == 'Z' || sighting->state == 'X') {
        census_forget(census, sighting->tid);
        return;
    }
    struct map_entry *entry = map_insert(&census->by_tid, (uint64_t)sighting->tid, NULL);
    struct sleeper *sleeper = entry->pointer ? entry->pointer : mem_zeroed(1, sizeof *sleeper);
    struct sighting *seen = &sleeper->seen;
    entry->pointer = sleeper;
    if (seen->pid != sighting->pid || seen->switches != sighting->switches ||
        !sleeper_is_asleep(sleeper) || sighting->state == 'R') {
        drop_answers(census, sleeper);
        *seen = *sighting;
    } else if (seen->state != sighting->state) { /* the v1 freezer takes a sleeper as it lies */
        drop_answers(census, sleeper);
        seen->state = sighting->state;
    }
    seen->quiet_socket = sighting->quiet_socket;
    sleeper->missed = false;
    sleeper->round = census->round;
}

void census_forget(struct census *census, pid_t tid)
{
    struct sleeper *sleeper = census_find(census, tid);
    if (!sleeper)
        return;
    drop_answers(census, sleeper);
    free(sleeper);
    map_remove(&census->by_tid, (uint64_t)tid);
}

void census_sweep(struct census *census)
{
    pid_list gone = {0};
    MAP_FOREACH (entry, &census->by_tid)
        if (((const struct sleeper *)entry->pointer)->round != census->round)
            vec_push(&gone, (pid_t)entry->key);
    VEC_FOREACH (tid, &gone)
        census_forget(census, *tid);
    vec_free(&gone);
    census->whole = true;
}
