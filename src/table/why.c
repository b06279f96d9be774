#include "table/why.h"

#include <math.h>
#include <string.h>

#include "table/reading.h"

/* A wait stands out from this share of the time in which its tasks had work to do... */
#define HELD_UP_SHARE 0.25
/* ...if it is also this share of one thread's time, */
#define HELD_UP_FLOOR 0.1
/* and a sleep, which is normal, from this share of the thread's time. */
#define ASLEEP_SHARE 0.5

struct account {
    const struct frame *frame;
    const struct row *row;
    const struct row *limited; /* whose quota it is */
    bool one_thread;
    double lived_ns; /* of one thread */
    double busy_ns;  /* running, ready or in I/O wait */
    struct strbuf *out;
};

/* Over the whole frame, also where it was measured for a part. */
static double ns_of(const struct account *account, enum field_id id)
{
    return value_shown(account->frame, account->row, id).number / 100 *
           (double)account->frame->elapsed_ns;
}

static double lived_ns(const struct frame *frame, const struct table_row *row)
{
    if (row->task_count != 1)
        return (double)frame->elapsed_ns;
    const struct task_info *task = &frame->tasks.items[row->tasks[0]].info;
    uint64_t start = u64_max(task->born_ns, frame->start_ns);
    uint64_t end = task->ended_ns ? task->ended_ns
                                  : u64_max(frame->clocks[0].reference_ns,
                                            frame->start_ns + frame->elapsed_ns);
    return (double)u64_min(u64_excess(end, start), frame->elapsed_ns);
}

static bool is_one_thread(const struct frame *frame, const struct table_row *row)
{
    if (row->kind != ROW_TASKS || row->task_count == 0 || row->folded)
        return false;
    for (size_t i = 1; i < row->task_count; i++)
        if (frame->tasks.items[row->tasks[i]].info.id != frame->tasks.items[row->tasks[0]].info.id)
            return false;
    return true;
}

/* A total has no quota of its own. It takes its tasks', if most of its waiting was under one. */
static const struct row *limited_row(const struct frame *frame, const struct table_row *row)
{
    if (row->kind != ROW_TOTAL ||
        value_is_known(value_of_field(frame, &row->row, FIELD_QUOTA_PERIODS)))
        return &row->row;
    const struct row *longest = NULL;
    double all_ns = 0, limited_ns = 0;
    VEC_FOREACH (task, &frame->tasks) {
        uint64_t ns = row_get(frame, &task->row, FIELD_RUNQ_NS).value;
        all_ns += (double)ns;
        if (row_get(frame, &task->row, FIELD_THROTTLED_PERIODS).value == 0)
            continue;
        limited_ns += (double)ns;
        if (!longest || ns > row_get(frame, longest, FIELD_RUNQ_NS).value)
            longest = &task->row;
    }
    return longest && limited_ns > all_ns / 2 ? longest : &row->row;
}

static void say_share(const struct account *account, const char *verb, enum field_id id, double ns)
{
    double whole =
        account->one_thread ? fmax(account->lived_ns, account->busy_ns) : account->busy_ns;
    bool inexact = *value_mark(value_of_field(account->frame, account->row, id).quality);
    strbuf_printf(account->out, "%s %s%.0f%% of %s", verb, inexact ? "about " : "",
                  fmin(100 * ns / whole, 100),
                  account->one_thread ? "the time" : "its threads' busy time");
}

static void say_quota(const struct account *account)
{
    struct value cpus = value_of_field(account->frame, account->limited, FIELD_QUOTA_MILLICPUS);
    strbuf_puts(account->out, "quota");
    if (value_is_known(cpus))
        strbuf_printf(account->out, " of %g CPU%s", cpus.number, cpus.number == 1 ? "" : "s");
}

static const struct breakdown_entry *largest(const struct breakdown *breakdown)
{
    const struct breakdown_entry *best = NULL;
    for (size_t i = 0; i < breakdown_count(breakdown); i++)
        if (!best || breakdown->entries[i].values[0] > best->values[0])
            best = &breakdown->entries[i];
    return best && strcmp(best->key, BREAKDOWN_REST_KEY) != 0 ? best : NULL;
}

/* Keys are "3 ffmpeg". */
static void say_neighbour(const struct account *account)
{
    const struct breakdown *behind = row_breakdown(account->row, FIELD_QUEUED_BEHIND);
    const struct breakdown_entry *top = largest(behind);
    const char *name = top ? strchr(top->key, ' ') : NULL;
    if (!name)
        return;
    uint64_t half = row_get(account->frame, account->row, FIELD_WAIT_QUEUED).value / 2;
    uint64_t same_cpu = 0, same_task = 0;
    int cpu_length = (int)(name - top->key);
    for (size_t i = 0; i < behind->count; i++) {
        const struct breakdown_entry *entry = &behind->entries[i];
        const char *other = strchr(entry->key, ' ');
        same_task += other && strcmp(other, name) == 0 ? entry->values[0] : 0;
        same_cpu +=
            strncmp(entry->key, top->key, (size_t)cpu_length + 1) == 0 ? entry->values[0] : 0;
    }
    if (top->values[0] > half)
        strbuf_printf(account->out, ", mostly CPU %.*s, which%s was using", cpu_length, top->key,
                      name);
    else if (same_task > half)
        strbuf_printf(account->out, ", mostly behind%s", name);
    else if (same_cpu > half)
        strbuf_printf(account->out, ", mostly CPU %.*s, which%s and others were using", cpu_length,
                      top->key, name);
}

/* Sleeps by call are not split by state, so a call is named only where it must be this state's. */
static void say_call(const struct account *account, enum field_id state)
{
    const struct breakdown *calls = row_breakdown(account->row, FIELD_ASLEEP_IN);
    const struct breakdown_entry *top = largest(calls);
    uint64_t ns = row_get(account->frame, account->row, state).value;
    uint64_t in_other_states = u64_excess(breakdown_total(calls, 0), ns);
    if (top && *top->key && u64_excess(top->values[0], in_other_states) > ns / 2)
        strbuf_printf(account->out, ", mostly in %s", top->key);
}

static bool say_held_up(const struct account *account, double ready_ns)
{
    double throttled = ns_of(account, FIELD_WAIT_THROTTLED), disk = ns_of(account, FIELD_WAIT_DISK);
    double queued = fmax(ready_ns - throttled, 0), worst = fmax(disk, fmax(throttled, queued));
    if (worst == 0 || worst < HELD_UP_SHARE * account->busy_ns ||
        worst < HELD_UP_FLOOR * account->lived_ns)
        return false;
    if (worst == disk) {
        say_share(account, "waited", FIELD_WAIT_DISK, disk);
        strbuf_puts(account->out, " for the disk");
        say_call(account, FIELD_WAIT_DISK);
        return true;
    }
    if (worst == throttled) {
        say_share(account, "waited", FIELD_WAIT_THROTTLED, throttled);
        strbuf_puts(account->out, " for its cgroup's ");
        say_quota(account);
        return true;
    }
    say_share(account, "waited", FIELD_RUNQ_NS, queued);
    strbuf_puts(account->out, " for a CPU");
    struct value periods = value_shown(account->frame, account->limited, FIELD_THROTTLED_PERIODS);
    bool told_apart =
        value_is_known(value_of_field(account->frame, account->row, FIELD_WAIT_THROTTLED));
    if (told_apart || periods.number < 100 * HELD_UP_SHARE) {
        say_neighbour(account);
        return true;
    }
    strbuf_puts(account->out, "; its cgroup used up its ");
    say_quota(account);
    strbuf_printf(account->out, " in %.0f%% of periods", periods.number);
    return true;
}

/* Only for one thread: in a process, an idle pool would drown all else. */
static bool say_asleep(const struct account *account)
{
    static const struct {
        enum field_id state;
        const char *verb, *object;
    } sleeps[] = {
        {FIELD_WAIT_LOCK, "waited", " on a lock or condition"},
        {FIELD_WAIT_INPUT, "waited", " for input"},
        {FIELD_WAIT_TIMER, "slept", " by request"},
        {FIELD_WAIT_CHILD, "waited", " for a child"},
        {FIELD_WAIT_STOPPED, "was stopped", ""},
    };
    for (size_t i = 0; account->one_thread && i < ARRAY_COUNT(sleeps); i++) {
        double ns = ns_of(account, sleeps[i].state);
        if (ns > 0 && ns >= ASLEEP_SHARE * account->lived_ns) {
            say_share(account, sleeps[i].verb, sleeps[i].state, ns);
            strbuf_puts(account->out, sleeps[i].object);
            if (sleeps[i].state != FIELD_WAIT_STOPPED)
                say_call(account, sleeps[i].state);
            return true;
        }
    }
    return false;
}

enum why why_sentence(const struct frame *frame, const struct table_row *row, struct strbuf *out)
{
    struct account account = {.frame = frame, .row = &row->row, .out = out};
    account.limited = limited_row(frame, row);
    account.one_thread = is_one_thread(frame, row);
    account.lived_ns = account.one_thread ? lived_ns(frame, row) : (double)frame->elapsed_ns;
    double ready_ns =
        fmax(ns_of(&account, FIELD_RUNQ_NS),
             ns_of(&account, FIELD_WAIT_QUEUED) + ns_of(&account, FIELD_WAIT_THROTTLED));
    account.busy_ns = (double)row->row.cpu_ns.value + ready_ns + ns_of(&account, FIELD_WAIT_DISK);
    if (!quality_has_value(row->row.cpu_ns.quality) || account.lived_ns == 0)
        return WHY_NOTHING_STANDS_OUT;
    return say_held_up(&account, ready_ns) ? WHY_HELD_UP
           : say_asleep(&account)          ? WHY_ASLEEP
                                           : WHY_NOTHING_STANDS_OUT;
}
