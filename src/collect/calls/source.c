#include "collect/calls/source.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/mem.h"
#include "collect/calls/breakpoints.h"
#include "collect/calls/callers.h"
#include "collect/calls/hit_cost.h"

/* How soon a new task gets an event of its own, where it needs one and no ring wakes us. */
#define BIRTH_CHECK_NS (5 * NS_PER_MS)
#define LOAD_MEMORY_NS (200.0 * NS_PER_MS)
#define WHOLE_LOAD 0.05

struct uprobes {
    struct source base;
    struct uprobe_events events;
    struct hit_cost cost;
    VEC(struct uprobe *) list;
    int timer_fd;  /* -1 until there is a uprobe */
    int writes_fd; /* likewise: inotify, on the probed files */
    uint64_t timer_ns;
};

struct uprobe {
    struct uprobes *source;
    char *name;
    size_t slot;                  /* SLOT_LIMIT for a sampler's */
    struct record_event *records; /* of that sampler */
    struct uprobe_definition definition;
    uprobe_site_list sites;
    bool stale; /* its file was overwritten, so it is never placed again */
    bool emulated;
    struct breakpoints breakpoints;
    struct callers callers;
    struct duty duty;
    double load;          /* the share of a thread's time that it takes while it is in place */
    uint64_t booked_ns;   /* up to which its time and its hits have been accounted for */
    uint64_t due_ns;      /* of its next check, or of its return */
    bool unsure;          /* in the closed interval */
    bool may_be_short;    /* likewise */
    uint64_t owed_weight; /* of intervals in which it gave no sample */
};

static const struct source_ops uprobes_ops;

static struct uprobes *uprobes_of(const struct context *context)
{
    VEC_FOREACH (source, &context->sources)
        if ((*source)->ops == &uprobes_ops)
            return (struct uprobes *)*source;
    return NULL;
}

static bool is_rationed(const struct context *context)
{
    return !context->run->exact && context->scope.target->kind != TARGET_COMMAND;
}

static uint64_t hit_ns(const struct uprobe *uprobe)
{
    const struct hit_cost *cost = &uprobe->source->cost;
    return uprobe->emulated ? cost->emulated_ns : cost->stepped_ns;
}

/* Each probe has an equal part of the allowance, and may use what the others leave. */
static double share_of(const struct uprobe *uprobe)
{
    double equal = 1 / (double)uprobe->source->list.count, share = 1;
    VEC_FOREACH (other, &uprobe->source->list)
        if (*other != uprobe)
            share -= fmin((*other)->load / WHOLE_LOAD, equal);
    return share * (1 - uprobe->callers.busiest.queued_share);
}

/* Brings its time and its hits up to date, and returns whether it may stay in place. */
static bool book(struct uprobe *uprobe)
{
    struct callers *callers = &uprobe->callers;
    bool placed = uprobe->breakpoints.placed;
    uint64_t cost_ns = placed ? callers_read(callers, true) * hit_ns(uprobe) : 0;
    uint64_t now_ns = context_now_ns(callers->context);
    uint64_t elapsed_ns = u64_max(u64_excess(now_ns, uprobe->booked_ns), 1);
    uprobe->booked_ns = now_ns;
    *(placed ? &callers->open_present_ns : &callers->open_absent_ns) += elapsed_ns;
    if (!placed || !is_rationed(callers->context))
        return true;
    cost_ns = u64_min(cost_ns, elapsed_ns);
    uprobe->load += ((double)cost_ns / (double)elapsed_ns - uprobe->load) *
                    fmin((double)elapsed_ns / LOAD_MEMORY_NS, 1);
    return duty_book(&uprobe->duty, elapsed_ns, cost_ns, share_of(uprobe));
}

static void take_cpu_times(struct uprobe *uprobe)
{
    if (!is_rationed(uprobe->callers.context))
        return;
    MAP_FOREACH (entry, &uprobe->breakpoints.threads) {
        struct thread_event *thread = entry->pointer;
        callers_add_cpu_ns(&uprobe->callers, thread->task,
                           breakpoints_take_cpu_ns(&uprobe->breakpoints, thread));
    }
}

static int open_records(struct uprobe *uprobe)
{
    const struct context *context = uprobe->callers.context;
    return uprobe->records && uprobe->breakpoints.placed
               ? record_event_open(uprobe->records, &context->run->counted_cpus)
               : 0;
}

/* Hits from while only some threads had the probe are left out, and their time counts as away. */
static void place(struct uprobe *uprobe)
{
    struct context *context = uprobe->callers.context;
    uprobe->stale |= uprobe_sites_are_stale(&uprobe->sites);
    if (uprobe->stale) {
        uprobe->due_ns = UINT64_MAX;
        return;
    }
    breakpoints_place(&uprobe->breakpoints);
    int status = open_records(uprobe);
    if (status < 0)
        uprobe->breakpoints.failure = status;
    callers_read(&uprobe->callers, false);
    if (is_rationed(context))
        MAP_FOREACH (entry, &uprobe->breakpoints.threads)
            breakpoints_take_cpu_ns(&uprobe->breakpoints, entry->pointer);
    uint64_t now_ns = context_now_ns(context);
    if (uprobe->booked_ns)
        uprobe->callers.open_absent_ns += u64_excess(now_ns, uprobe->booked_ns);
    uprobe->booked_ns = now_ns;
    uprobe->due_ns = now_ns + duty_next_check_ns(&uprobe->duty);
}

static void lift(struct uprobe *uprobe)
{
    if (uprobe->records)
        record_event_close(uprobe->records);
    breakpoints_lift(&uprobe->breakpoints);
}

static void start(struct uprobe *uprobe)
{
    uprobe->duty = duty_start();
    uprobe->booked_ns = 0;
    place(uprobe);
}

static void begin_pause(struct uprobe *uprobe)
{
    struct context *context = uprobe->callers.context;
    /* Otherwise the removal itself would wait for RCU, and each hit would wait for the removal. */
    hit_cost_measure(&uprobe->source->cost, &context->port);
    book(uprobe);
    take_cpu_times(uprobe);
    if (uprobe->records) /* samples are recognised only while their event is open */
        stream_drain(&context->stream);
    lift(uprobe);
    uprobe->load = fmax(uprobe->load, WHOLE_LOAD);
    duty_book(&uprobe->duty, 0, callers_read(&uprobe->callers, false) * hit_ns(uprobe), 0);
    uprobe->due_ns = context_now_ns(context) + duty_pause(&uprobe->duty, share_of(uprobe));
}

static void check(struct uprobe *uprobe)
{
    if (!uprobe->breakpoints.placed)
        place(uprobe);
    else if (book(uprobe))
        uprobe->due_ns = uprobe->booked_ns + duty_next_check_ns(&uprobe->duty);
    else
        begin_pause(uprobe);
}

static void lift_if_overwritten(struct uprobes *source)
{
    char reports[sizeof(struct inotify_event) + NAME_MAX + 1];
    bool written = false;
    while (read(source->writes_fd, reports, sizeof reports) > 0)
        written = true;
    VEC_FOREACH (entry, &source->list) {
        struct uprobe *uprobe = *entry;
        if (!written || uprobe->stale || !uprobe_sites_are_stale(&uprobe->sites))
            continue;
        book(uprobe);
        lift(uprobe);
        uprobe->stale = true;
    }
}

static void set_timer(struct uprobes *source)
{
    const struct context *context = source->base.context;
    uint64_t now_ns = context_now_ns(context), due_ns = UINT64_MAX;
    VEC_FOREACH (uprobe, &source->list) {
        const struct breakpoints *breakpoints = &(*uprobe)->breakpoints;
        if (is_rationed(context))
            due_ns = u64_min(due_ns, (*uprobe)->due_ns);
        if (breakpoints->swaps && breakpoints->threads.count &&
            context->tracking->reach == TRACKING_MACHINE)
            due_ns = u64_min(due_ns, now_ns + BIRTH_CHECK_NS);
    }
    if (!context->run->running || due_ns == UINT64_MAX ||
        (source->timer_ns > now_ns && source->timer_ns <= due_ns))
        return;
    source->timer_ns = due_ns;
    uint64_t wait_ns = u64_max(u64_excess(due_ns, now_ns), 1);
    struct itimerspec timer = {
        .it_value = {(time_t)(wait_ns / NS_PER_S), (long)(wait_ns % NS_PER_S)}};
    timerfd_settime(source->timer_fd, 0, &timer, NULL);
}

static int wake_on(const struct uprobes *source, int fd)
{
    struct epoll_event wake = {.events = EPOLLIN | EPOLLET};
    if (fd >= 0)
        epoll_ctl(source->base.context->stream.epoll_fd, EPOLL_CTL_ADD, fd, &wake);
    return fd;
}

static bool open_waits(struct uprobes *source, struct error *error)
{
    if (source->timer_fd < 0)
        source->timer_fd =
            wake_on(source, timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));
    if (source->writes_fd < 0)
        source->writes_fd = wake_on(source, inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
    return (source->timer_fd >= 0 && source->writes_fd >= 0) ||
           error_fail(error,
                      "cannot set up a wait: %s; raise ulimit -n or fs.inotify.max_user_instances",
                      strerror(errno));
}

static struct uprobe *create(struct context *context, const struct event *event, size_t slot,
                             struct error *error)
{
    struct uprobes *source = uprobes_of(context);
    struct uprobe_definition definition;
    source->events.denied = false;
    if (uprobe_sites_are_stale(&event->sites)) {
        error_fail(error, "its file was overwritten; name the event again");
        return NULL;
    }
    if (!open_waits(source, error) ||
        (is_rationed(context) &&
         !hit_cost_prepare(&source->cost, &source->events, &context->port, error)) ||
        !uprobe_events_define(&source->events, &context->port, &event->sites, &definition, error))
        return NULL;
    struct uprobe *uprobe = *vec_push(&source->list, mem_zeroed(1, sizeof *uprobe));
    *uprobe = (struct uprobe){
        .source = source,
        .name = mem_strdup(event->name),
        .slot = slot,
        .definition = definition,
        .emulated = true,
        .breakpoints = {.context = context, .attr = definition.attr},
        .callers = {.context = context, .ignored_pid = source->events.cleaner},
    };
    VEC_FOREACH (site, &event->sites) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/self/fd/%d", context->port.os->proc_root, site->fd);
        inotify_add_watch(source->writes_fd, path, IN_MODIFY);
        vec_push(&uprobe->sites, *site);
        uprobe->emulated &= site->emulated;
    }
    if (!tally_open(&uprobe->callers.tally, &context->procfs, definition.holder_fd,
                    cpulist_count(&context->run->topology.online), slot == SLOT_LIMIT, error)) {
        source->events.denied = uprobe->callers.tally.denied;
        uprobe_destroy(uprobe);
        return NULL;
    }
    if (context->run->running)
        start(uprobe);
    set_timer(source);
    return uprobe;
}

void uprobe_destroy(struct uprobe *uprobe)
{
    if (!uprobe)
        return;
    struct uprobes *source = uprobe->source;
    lift(uprobe);
    uprobe_events_remove(&source->events, &source->base.context->port, &uprobe->definition);
    callers_free(&uprobe->callers);
    for (size_t i = source->list.count; i-- > 0;)
        if (source->list.items[i] == uprobe)
            vec_remove_unordered(&source->list, i);
    vec_free(&uprobe->sites);
    free(uprobe->name);
    free(uprobe);
}

void uprobes_offer(struct context *context, struct counted_event *counted)
{
    struct error error;
    if (create(context, &counted->event, (size_t)(counted - context->events.slots), &error))
        counted->rows_from = counted->total_from = FROM_UPROBE;
    else
        counted_event_refuse(
            counted, uprobes_of(context)->events.denied ? QUALITY_DENIED : QUALITY_UNSUPPORTED,
            error.message);
}

struct uprobe *uprobe_create_sampled(struct context *context, struct event *event,
                                     struct error *error)
{
    struct uprobe *uprobe = create(context, event, SLOT_LIMIT, error);
    event->parts.count = 0; /* a copy of another sampler's event has that one's */
    if (uprobe)
        vec_push(&event->parts,
                 (struct event_part){.attr = {.type = uprobe->definition.attr.type,
                                              .config = uprobe->definition.attr.config}});
    return uprobe;
}

int uprobe_start_sampling(struct uprobe *uprobe, struct record_event *records)
{
    struct context *context = records->context;
    uprobe->records = records;
    records->roots = scope_is_named(&context->scope) ? &uprobe->breakpoints.roots : NULL;
    int status = stream_cover(&context->stream, records->channel, &context->run->counted_cpus);
    return status < 0 ? status : open_records(uprobe);
}

static void update(struct source *base)
{
    struct uprobes *source = (struct uprobes *)base;
    for (size_t i = source->list.count; i-- > 0;) {
        struct uprobe *uprobe = source->list.items[i];
        if (uprobe->slot != SLOT_LIMIT && !base->context->events.slots[uprobe->slot].used)
            uprobe_destroy(uprobe);
    }
}

static void set_running(struct source *base)
{
    struct uprobes *source = (struct uprobes *)base;
    VEC_FOREACH (uprobe, &source->list) {
        lift(*uprobe);
        if (base->context->run->running)
            start(*uprobe);
    }
    set_timer(source);
}

static void on_record(struct source *base, const struct record *record, int cpu)
{
    (void)cpu;
    VEC_FOREACH (uprobe, &((struct uprobes *)base)->list)
        breakpoints_note_record(&(*uprobe)->breakpoints, record);
}

static void on_drained(struct source *base)
{
    struct uprobes *source = (struct uprobes *)base;
    const struct context *context = base->context;
    if (!source->list.count || !context->run->running)
        return;
    lift_if_overwritten(source);
    VEC_FOREACH (uprobe, &source->list) {
        breakpoints_follow_births(&(*uprobe)->breakpoints);
        if (is_rationed(context) && context_now_ns(context) >= (*uprobe)->due_ns)
            check(*uprobe);
    }
    set_timer(source);
}

static void read_all(struct source *base, struct interval *interval)
{
    VEC_FOREACH (entry, &((struct uprobes *)base)->list) {
        struct uprobe *uprobe = *entry;
        book(uprobe);
        take_cpu_times(uprobe);
        callers_close_interval(&uprobe->callers);
        if (uprobe->slot == SLOT_LIMIT || !uprobe->callers.closed_present_ns)
            continue;
        interval->running_ns[uprobe->slot] = uprobe->callers.closed_present_ns;
        interval->enabled_ns[uprobe->slot] =
            uprobe->callers.closed_present_ns + uprobe->callers.closed_absent_ns;
    }
}

static void after_read(struct source *base, struct interval *interval)
{
    VEC_FOREACH (entry, &((struct uprobes *)base)->list) {
        struct uprobe *uprobe = *entry;
        uprobe->unsure = uprobe->breakpoints.unsure || uprobe->breakpoints.failure || uprobe->stale;
        uprobe->breakpoints.unsure = false;
        if (uprobe->slot != SLOT_LIMIT && !interval->baseline)
            callers_add_rows(&uprobe->callers, interval);
    }
}

static void hand_over(struct source *base, struct interval *interval, size_t slot)
{
    VEC_FOREACH (entry, &((struct uprobes *)base)->list) {
        struct uprobe *uprobe = *entry;
        if (uprobe->slot != slot)
            continue;
        struct call_counts counts = callers_count(&uprobe->callers, interval, slot, hit_ns(uprobe));
        uprobe->may_be_short = counts.may_be_short;
        if (uprobe->unsure)
            cell_merge(&counts.total,
                       uprobe->breakpoints.failure || uprobe->stale ? CELL_GAP : CELL_DOUBT);
        struct cell mark = {0, cell_close(counts.total).quality};
        cell_merge(&interval->total[slot], counts.total);
        for (size_t row = 0; row < interval->tasks.count; row++)
            cell_merge(&interval_row_counts(interval, row)[slot], mark);
        CPULIST_FOREACH (cpu, &base->context->run->counted_cpus)
            cell_merge(&interval_cpu_counts(interval, cpu)[slot], mark);
        MAP_FOREACH (each, &uprobe->callers.by_id)
            interval->induced_cpu_ns +=
                ((struct caller *)each->pointer)->closed_hits * hit_ns(uprobe);
    }
}

/* The samples of the windows stand for the calls of the whole interval. */
static void scale_profile(struct uprobe *uprobe, struct interval *interval)
{
    struct profile *profile = interval->profile;
    if (!profile || !uprobe->callers.closed_absent_ns ||
        strcmp(profile->setup.event, uprobe->name) != 0)
        return;
    struct call_counts counts =
        callers_count(&uprobe->callers, interval, SLOT_LIMIT, hit_ns(uprobe));
    uprobe->may_be_short = counts.may_be_short;
    uprobe->owed_weight += counts.total.value;
    if (!profile->weight)
        return;
    double factor = (double)uprobe->owed_weight / (double)profile->weight;
    profile->weight = uprobe->owed_weight = 0;
    VEC_FOREACH (hit, &profile->hits)
        profile->weight += hit->weight = (uint64_t)llround((double)hit->weight * factor);
}

static void add_notes(struct source *base, struct interval *interval, struct frame *frame)
{
    struct strbuf note = {0};
    VEC_FOREACH (entry, &((struct uprobes *)base)->list) {
        struct uprobe *uprobe = *entry;
        struct error error;
        if (uprobe->slot == SLOT_LIMIT)
            scale_profile(uprobe, interval);
        strbuf_clear(&note);
        if (uprobe->stale) {
            strbuf_printf(&note,
                          "%s is no longer counted, since its file was overwritten; drop the event "
                          "and add it again",
                          uprobe->name);
        } else if (uprobe->breakpoints.failure) {
            context_explain(base->context, uprobe->breakpoints.failure, ACCESS_OTHER_TASKS, &error);
            strbuf_printf(&note, "%s misses some tasks: %s", uprobe->name, error.message);
        } else if (uprobe->unsure) {
            strbuf_printf(&note,
                          "%s may miss calls: before Linux 6.12, a task that ends at once can "
                          "take the probe from another",
                          uprobe->name);
        } else if (uprobe->callers.closed_absent_ns && uprobe->may_be_short) {
            strbuf_printf(&note,
                          "%s is called far faster than a probe can count, so its scaled rate "
                          "is rough and may be much too low; count a function that calls it",
                          uprobe->name);
        } else if (uprobe->callers.closed_absent_ns) {
            strbuf_printf(&note,
                          "%s would slow the target by over 5%%, so it is probed part of the "
                          "time and scaled; --exact counts every call",
                          uprobe->name);
        }
        if (note.length)
            frame_add_note(frame, note.bytes);
    }
    strbuf_free(&note);
}

static void close_source(struct source *base)
{
    struct uprobes *source = (struct uprobes *)base;
    for (size_t i = source->list.count; i-- > 0;)
        uprobe_destroy(source->list.items[i]);
    vec_free(&source->list);
    hit_cost_free(&source->cost, &source->events, &base->context->port);
    uprobe_events_free(&source->events);
    if (source->timer_fd >= 0)
        close(source->timer_fd);
    if (source->writes_fd >= 0)
        close(source->writes_fd);
    free(source);
}

static const struct source_ops uprobes_ops = {
    .close = close_source,
    .update = update,
    .set_running = set_running,
    .read = read_all,
    .after_read = after_read,
    .hand_over = hand_over,
    .add_fields = add_notes,
    .on_record = on_record,
    .on_drained = on_drained,
};

struct source *uprobes_open(struct context *context)
{
    struct uprobes *source = mem_zeroed(1, sizeof *source);
    *source = (struct uprobes){
        .base = {.ops = &uprobes_ops, .context = context}, .timer_fd = -1, .writes_fd = -1};
    return &source->base;
}
