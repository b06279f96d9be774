/* Turns the kernel's tallies for a task into its system calls in one interval. */
#include "collect/probes/syscalls.h"

#include "base/mem.h"
#include "collect/probes/call_names.h"
#include "collect/probes/probe.h"
#include "collect/probes/tallies.h"

/* See docs/reference/performance.md. */
#define COST_OF_TIMED_CALL_NS 330

_Static_assert(CALL_SLOTS + MORE_CALL_SLOTS < TALLY_LIST_LIMIT, "a list must hold every call");

struct syscalls_state {
    struct call_in_progress progress[2];
    struct calls calls[2];
    struct more_calls *more; /* two, or NULL */
    bool has_new_calls;
};

static void take(void *opaque, const struct report *report)
{
    struct syscalls_state *state = opaque;
    if (report->kind == REPORT_CALL_IN_PROGRESS) {
        state->progress[NOW] = *(const struct call_in_progress *)report;
    } else if (report->kind == REPORT_CALLS) {
        state->calls[NOW] = *(const struct calls *)report;
        state->has_new_calls = true;
    } else {
        state->more = state->more ? state->more : mem_zeroed(2, sizeof *state->more);
        state->more[NOW] = *(const struct more_calls *)report;
    }
}

static struct tally in_progress(const struct call_in_progress *progress)
{
    return (struct tally){.key = (uint32_t)progress->key, .ns = progress->ns};
}

static void list_calls(const struct syscalls_state *state, struct tally_list *list)
{
    list->count = 0;
    if (state->has_new_calls)
        tallies_list_changes(list, state->calls[BEFORE].tallies, state->calls[NOW].tallies,
                             CALL_SLOTS);
    if (state->has_new_calls && state->more)
        tallies_list_changes(list, state->more[BEFORE].tallies, state->more[NOW].tallies,
                             MORE_CALL_SLOTS);
    tallies_add_progress(list, in_progress(&state->progress[BEFORE]),
                         in_progress(&state->progress[NOW]));
}

static void add_fields(const void *state, const struct probed_task *task, struct frame *frame,
                       struct row *row)
{
    row_set(frame, row, FIELD_SYSCALLS, (struct cell){0, task->reports});
    if (!state)
        return;
    struct tally_list calls;
    list_calls(state, &calls);
    for (const struct tally *call = calls.items; call < calls.items + calls.count; call++) {
        char spare[CALL_NAME_SIZE];
        if (call->calls || call->errors || call->ns)
            row_add_entry(frame, row, FIELD_SYSCALLS, KEY_TEXT(call_name(call->key, spare)),
                          (uint64_t[]){call->calls, call->errors, call->ns});
    }
}

static uint64_t cost_ns(const void *state)
{
    struct tally_list calls;
    list_calls(state, &calls);
    uint64_t count = 0;
    for (size_t i = 0; i < calls.count; i++)
        count += calls.items[i].calls;
    return count * COST_OF_TIMED_CALL_NS;
}

static void roll(void *opaque)
{
    struct syscalls_state *state = opaque;
    state->progress[BEFORE] = state->progress[NOW];
    if (state->has_new_calls)
        state->calls[BEFORE] = state->calls[NOW];
    if (state->has_new_calls && state->more)
        state->more[BEFORE] = state->more[NOW];
    state->has_new_calls = false;
}

static void release(void *state)
{
    free(((struct syscalls_state *)state)->more);
}

const struct bpf_probe syscalls_bpf_probe = {
    .state_size = sizeof(struct syscalls_state),
    .take = take,
    .add_fields = add_fields,
    .cost_ns = cost_ns,
    .roll = roll,
    .release = release,
};
