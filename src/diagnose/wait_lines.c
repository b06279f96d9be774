#include "diagnose/wait_lines.h"

#include <math.h>

#include "base/units.h"
#include "diagnose/wording.h"
#include "model/wait_edges.h"

/* A shorter sleep is one of many, and its length says nothing. */
#define LASTING_SLEEP_NS NS_PER_S

struct draft {
    struct strbuf subject, detail;
};

static void add_line(struct wait_lines *lines, struct wait_line line, struct draft *draft)
{
    line.mark = line.mark ? line.mark : "";
    line.subject = arena_strdup(&lines->arena, strbuf_text(&draft->subject));
    line.detail = arena_strdup(&lines->arena, strbuf_text(&draft->detail));
    vec_push(&lines->list, line);
    strbuf_free(&draft->subject);
    strbuf_free(&draft->detail);
}

void thread_describe(const struct survey_thread *thread, struct strbuf *out)
{
    const struct party *party = &thread->party;
    bool has_own_name =
        party->tid > 0 && party->tid != party->pid && strcmp(thread->thread_name, party->name) != 0;
    if (has_own_name)
        strbuf_printf(out, "%s (%d, thread %d %s)", party->name, party->pid, party->tid,
                      thread->thread_name);
    else
        party_describe(party, out);
}

static void add_others(struct strbuf *out, size_t count)
{
    if (count > 1)
        strbuf_printf(out, " and %zu more", count - 1);
}

/* A wait without work in hand is not known to be for a lock. */
static void describe_means(const struct hop *hop, bool blocked, bool of_waiter, struct strbuf *out)
{
    if (hop_is_via(hop, VIA_CHILD))
        strbuf_puts(out, of_waiter ? "as its parent" : "to end");
    else if (hop_is_via(hop, VIA_FUTEX) && strcmp(hop->what, "join") == 0)
        strbuf_puts(out, of_waiter ? "in a join" : "to end");
    else if (hop_is_via(hop, VIA_FUTEX) && !blocked && !*hop->what)
        strbuf_puts(out, "on a futex");
    else if (hop_is_via(hop, VIA_OTHER) && strcmp(hop->what, WAIT_WHAT_TRACED) == 0)
        strbuf_puts(out, "under a debugger");
    else
        hop_describe_means(hop, out);
    if (hop_is_via(hop, VIA_SOCKET) && !blocked)
        strbuf_puts(out, ", idle");
}

/* For a hop that leads to no task. */
static void describe_thing(const struct hop *hop, struct strbuf *out)
{
    static const struct {
        enum wait_via via;
        const char *alone, *before_what;
    } things[] = {
        {VIA_TIMER, "a timer", "a timer: "},
        {VIA_DISK, "a disk", "the disk "},
        {VIA_NETWORK, "the network", "the remote peer "},
        {VIA_INTERRUPT, "an interrupt", "an interrupt: "},
    };
    for (size_t i = 0; i < ARRAY_COUNT(things); i++) {
        if (hop_is_via(hop, things[i].via)) {
            strbuf_printf(out, "%s%s", *hop->what ? things[i].before_what : things[i].alone,
                          hop->what);
            return;
        }
    }
    if (strcmp(hop->what, WAIT_WHAT_STOPPED) == 0 || strcmp(hop->what, WAIT_WHAT_FROZEN) == 0)
        strbuf_printf(out, "someone to resume it: it is %s", hop->what);
    else
        strbuf_printf(out, "something unknown%s%s", *hop->what ? ": " : "", hop->what);
}

/* Which of a row's many threads the chain starts from. */
static void describe_start(const struct link *link, struct strbuf *out)
{
    const struct survey_thread *waiter = link->waiter;
    strbuf_printf(out, "%sfrom %s", out->length ? "; " : "", waiter->thread_name);
    if (waiter->party.tid > 0)
        strbuf_printf(out, " (%d)", waiter->party.tid);
    add_others(out, link->waiter_count);
}

/* Without the hooks, only the sleeps that a look happens to meet have an owner. */
static const char *mark_of(const struct survey *survey, const struct survey_thread *waiter)
{
    if (row_get(survey->frame, waiter->row, FIELD_WAITS_FOR).quality != QUALITY_ESTIMATED)
        return "";
    return survey_knows_sleeps(survey, waiter->row) ? "~" : ">";
}

static void add_hop(struct wait_lines *lines, const struct survey *survey,
                    const struct row_waits *waits, size_t index)
{
    const struct hop *hop = &waits->chain.hops[index];
    const struct link *link = &waits->chain.links[index];
    struct draft draft = {0};
    if (link->thread && link->thread->party.tid > 0 &&
        link->thread->party.pid == link->waiter->party.pid)
        strbuf_printf(&draft.subject, "thread %s (%d)", link->thread->thread_name,
                      link->thread->party.tid);
    else if (link->thread)
        thread_describe(link->thread, &draft.subject);
    else if (hop->task.name)
        party_describe(&hop->task, &draft.subject);
    else
        describe_thing(hop, &draft.subject);
    add_others(&draft.subject, link->thread_count);
    if (hop->task.name)
        describe_means(hop, link->blocked_ns > hop->ns / 2, false, &draft.detail);
    if (index == 0 && waits->thread_count > 1)
        describe_start(link, &draft.detail);
    add_line(lines,
             (struct wait_line){.kind = WAIT_LINE_HOP,
                                .label = index ? "which for" : "waits for",
                                .share_pct = hop->share_pct,
                                .mark = mark_of(survey, link->waiter),
                                .idle = !row_waits_is_held_up(waits),
                                .thread = link->thread},
             &draft);
}

static const char *state_words(enum field_id state)
{
    static const char *const words[FIELD_COUNT + 1] = {
        [FIELD_WAIT_RUNNING] = "running",
        [FIELD_WAIT_QUEUED] = "queued for a CPU",
        [FIELD_WAIT_THROTTLED] = "throttled by its CPU quota",
        [FIELD_WAIT_DISK] = "waiting for a disk",
        [FIELD_WAIT_MEMORY] = "waiting for memory",
        [FIELD_WAIT_LOCK] = "asleep on a lock",
        [FIELD_WAIT_INPUT] = "waiting for input",
        [FIELD_WAIT_OUTPUT] = "waiting to write",
        [FIELD_WAIT_TIMER] = "asleep on a timer",
        [FIELD_WAIT_CHILD] = "waiting for a child",
        [FIELD_WAIT_STOPPED] = "stopped",
    };
    return words[state] ? words[state] : "asleep";
}

/* `last` is a hop that ends the chain with no task, and that this line stands for; or NULL. */
static void add_end(struct wait_lines *lines, const struct survey *survey,
                    const struct row_waits *waits, const struct hop *last, bool ascii)
{
    struct activity activity = waits->activity;
    bool known = activity.state != FIELD_COUNT;
    bool lasts = activity.asleep_for_ns >= LASTING_SLEEP_NS;
    bool sleeps = !known || !field_table[activity.state].has_work;
    bool awake = survey_gauge(survey, waits->end->row, FIELD_STATE) == 'R';
    if (!known && !lasts && !last && !awake)
        return;
    struct draft draft = {0};
    if (last && hop_is_via(last, VIA_TIMER)) {
        strbuf_puts(&draft.subject, state_words(FIELD_WAIT_TIMER));
    } else if (last) {
        strbuf_puts(&draft.subject, "waiting for ");
        describe_thing(last, &draft.subject);
    } else {
        strbuf_puts(&draft.subject,
                    !known && awake ? "running or queued" : state_words(activity.state));
    }
    if (lasts) {
        struct cell asleep = row_get(survey->frame, waits->end->row, FIELD_ASLEEP_FOR_NS);
        strbuf_printf(&draft.subject, " for %s%s",
                      asleep.quality == QUALITY_EXACT ? "" : "at least ",
                      units_duration(asleep.value / NS_PER_S * NS_PER_S, ascii).text);
    }
    if (waits->function)
        strbuf_printf(&draft.detail, "in %s", waits->function);
    if (activity.syscall && activity.state != FIELD_WAIT_STOPPED &&
        (sleeps || activity.state == FIELD_WAIT_DISK) &&
        !(waits->function &&
          (strstr(waits->function, activity.syscall) || strstr(activity.syscall, waits->function))))
        strbuf_printf(&draft.detail, waits->function ? " (%s)" : "in %s", activity.syscall);
    add_line(lines,
             (struct wait_line){.kind = WAIT_LINE_END,
                                .label = "which is",
                                .share_pct = last    ? last->share_pct
                                             : known ? 100 * activity.share
                                                     : NAN,
                                .idle = !row_waits_is_held_up(waits),
                                .thread = waits->end},
             &draft);
}

static void add_deadlock(struct wait_lines *lines, const struct chain *chain)
{
    struct draft draft = {0};
    size_t length = chain->count - chain->ring_start;
    if (length == 1)
        strbuf_puts(&draft.subject, "this thread waits for itself");
    else
        strbuf_printf(&draft.subject, "%s %zu threads wait for each other",
                      chain->ring_start ? "the last" : "these", length);
    add_line(lines,
             (struct wait_line){.kind = WAIT_LINE_DEADLOCK, .label = "deadlock", .share_pct = NAN},
             &draft);
}

void wait_lines_add_chain(struct wait_lines *lines, const struct survey *survey,
                          const struct row_waits *waits, bool ascii)
{
    const struct chain *chain = &waits->chain;
    const struct hop *last = waits->end ? &chain->hops[chain->count - 1] : NULL;
    bool end_has_last = last && !last->task.name && !hop_is_via(last, VIA_UNKNOWN);
    for (size_t i = 0; i < chain->count - (last && !last->task.name); i++)
        add_hop(lines, survey, waits, i);
    if (chain->deadlock)
        add_deadlock(lines, chain);
    else if (waits->end)
        add_end(lines, survey, waits, end_has_last ? last : NULL, ascii);
}

void wait_lines_add_waiters(struct wait_lines *lines, const struct survey *survey,
                            const struct row_waits *waits)
{
    for (size_t i = 0; i < waits->waiter_count; i++) {
        const struct waiter_group *group = &waits->waiters[i];
        bool blocked = waiter_group_is_blocked(group);
        bool as_before = i && waiter_group_is_blocked(group - 1) == blocked;
        struct draft draft = {0};
        thread_describe(group->thread, &draft.subject);
        add_others(&draft.subject, group->thread_count);
        describe_means(&group->hop, blocked, true, &draft.detail);
        if (i + 1 == waits->waiter_count && waits->waiters_left_out)
            strbuf_printf(&draft.detail, "; %zu others are not listed", waits->waiters_left_out);
        add_line(lines,
                 (struct wait_line){.kind = WAIT_LINE_WAITER,
                                    .label = as_before ? ""
                                             : blocked ? "holds up"
                                                       : "awaited by",
                                    .share_pct = group->hop.share_pct,
                                    .mark = mark_of(survey, group->thread),
                                    .idle = !blocked,
                                    .thread = group->thread},
                 &draft);
    }
}

void wait_lines_free(struct wait_lines *lines)
{
    vec_free(&lines->list);
    arena_free(&lines->arena);
}
