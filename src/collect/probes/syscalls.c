/* Turns the kernel's tallies for a task into its system calls in one interval. */
#include <stdio.h>
#include <string.h>

#include "base/mem.h"
#include "base/text.h"
#include "collect/probes/call_names.h"
#include "collect/probes/probe.h"
#include "collect/probes/syscalls_records.h"
#include "collect/probes/tallies.h"

/* See docs/reference/performance.md. */
#define COST_OF_TIMED_CALL_NS 330
/* The C library has no name for it, but it does reach programs. */
#define KERNEL_ENOTSUPP 524

_Static_assert(CALL_SLOTS + MORE_CALL_SLOTS < TALLY_LIST_LIMIT, "a list must hold every call");

struct syscalls_state {
    struct call_in_progress progress[2];
    struct calls calls[2];
    struct more_calls *more;    /* two, or NULL */
    struct more_outcomes *rare; /* likewise */
    bool has_new_calls;
};

static void find_traits(struct syscalls_settings *settings)
{
    static const char may_be_empty[] =
        "poll. ppoll select. _newselect. pselect6 epoll_wait. epoll_pwait io_getevents. "
        "io_pgetevents "
        "read. readv. pread recv. recvfrom. recvmsg. splice. sendfile wait4. waitpid. sched_yield.";
    for (uint32_t narrow = 0; narrow <= 1; narrow++) {
        for (uint32_t number = 0; number < CALLS_WITH_TRAITS; number++) {
            char spare[CALL_NAME_SIZE];
            const char *name = call_name(number | narrow * KEY_32_BIT, spare);
            settings->traits[narrow][number] =
                text_matches_words(name, may_be_empty)                 ? TRAIT_MAY_BE_EMPTY
                : text_matches_words(name, "sigreturn. rt_sigreturn.") ? TRAIT_ENDS_A_HANDLER
                                                                       : TRAIT_NONE;
        }
    }
}

/* The default screen starts the probe every few seconds. */
static void configure(void *opaque)
{
    static struct syscalls_settings known;
    static bool found;
    if (!found)
        find_traits(&known);
    found = true;
    struct syscalls_settings *settings = opaque;
    memcpy(settings->traits, known.traits, sizeof known.traits);
}

static void take(void *opaque, const struct report *report)
{
    struct syscalls_state *state = opaque;
    if (report->kind == REPORT_CALL_IN_PROGRESS) {
        state->progress[NOW] = *(const struct call_in_progress *)report;
    } else if (report->kind == REPORT_CALLS) {
        state->calls[NOW] = *(const struct calls *)report;
        state->has_new_calls = true;
    } else if (report->kind == REPORT_MORE_OUTCOMES) {
        state->rare = state->rare ? state->rare : mem_zeroed(2, sizeof *state->rare);
        state->rare[NOW] = *(const struct more_outcomes *)report;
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

static const char *errno_name(uint32_t error, char spare[CALL_NAME_SIZE])
{
    if (strerrorname_np((int)error))
        return strerrorname_np((int)error);
    snprintf(spare, CALL_NAME_SIZE, "E%u", error);
    return error == KERNEL_ENOTSUPP ? "ENOTSUPP" : spare;
}

static void add_outcomes(const struct outcome *before, const struct outcome *now, size_t count,
                         struct frame *frame, struct row *row)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t added = (uint32_t)(now[i].count - before[i].count);
        if (!added)
            continue;
        char spare[2][CALL_NAME_SIZE];
        uint32_t error = now[i].key >> OUTCOME_ERRNO_SHIFT;
        const char *call = call_name(now[i].key & ((1U << OUTCOME_ERRNO_SHIFT) - 1), spare[0]);
        if (!error) {
            row_add_entry(frame, row, FIELD_EMPTY_CALLS, KEY_TEXT(call), &added);
            continue;
        }
        row_add_entry(frame, row, FIELD_ERRORS,
                      KEY_OF({.text = call}, {.text = errno_name(error, spare[1])}), &added);
        row_add_entry(frame, row, FIELD_SYSCALLS, KEY_TEXT(call), (uint64_t[]){0, added, 0});
    }
}

static void add_fields(const void *opaque, const struct probed_task *task, struct frame *frame,
                       struct row *row)
{
    const struct syscalls_state *state = opaque;
    FIELD_FOREACH (id, FIELDS_SYSCALLS)
        row_set(frame, row, id, (struct cell){0, task->reports});
    if (!state)
        return;
    if (state->has_new_calls)
        add_outcomes(state->calls[BEFORE].outcomes, state->calls[NOW].outcomes, OUTCOME_SLOTS,
                     frame, row);
    if (state->has_new_calls && state->rare)
        add_outcomes(state->rare[BEFORE].outcomes, state->rare[NOW].outcomes, MORE_OUTCOME_SLOTS,
                     frame, row);
    struct tally_list calls;
    list_calls(state, &calls);
    for (const struct tally *call = calls.items; call < calls.items + calls.count; call++) {
        char spare[CALL_NAME_SIZE];
        if (call->calls || call->ns)
            row_add_entry(frame, row, FIELD_SYSCALLS, KEY_TEXT(call_name(call->key, spare)),
                          (uint64_t[]){call->calls, 0, call->ns});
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
    if (state->has_new_calls && state->rare)
        state->rare[BEFORE] = state->rare[NOW];
    state->has_new_calls = false;
}

static void release(void *state)
{
    free(((struct syscalls_state *)state)->more);
    free(((struct syscalls_state *)state)->rare);
}

const struct bpf_probe syscalls_bpf_probe = {
    .makes_own_records = true,
    .metered_cost_ns = COST_OF_TIMED_CALL_NS,
    .state_size = sizeof(struct syscalls_state),
    .settings_name = "syscalls_settings",
    .configure = configure,
    .take = take,
    .add_fields = add_fields,
    .cost_ns = cost_ns,
    .roll = roll,
    .release = release,
};
