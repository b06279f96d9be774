#include "collect/collector.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/mem.h"
#include "collect/choose.h"
#include "collect/seal.h"
#include "os/clocks.h"

#define FLUSH_STEP_NS NS_PER_MS

enum wake_reason {
    WAKE_RING, /* what the stream's rings are added with */
    WAKE_PATIENCE,
    WAKE_TARGET_EXIT,
};

struct collector {
    struct rig *rig;
    struct collection *collection; /* the rig's */
    int epoll_fd;
    int patience_fd; /* a timer for the closing interval's last records */
    VEC(int) pidfds;
    VEC(struct frame *) ready;
    uint64_t ledger_serial;
    uint64_t frame_count;
    uint64_t own_cpu_ns;
    struct clock_pair clocks[FRAME_CLOCK_COUNT];
    struct error sampling_error;
    bool list_idle;
    bool target_ended;
};

static void wake_on(const struct collector *collector, int fd, enum wake_reason reason)
{
    struct epoll_event event = {.events = EPOLLIN | EPOLLET, .data.u32 = reason};
    epoll_ctl(collector->epoll_fd, EPOLL_CTL_ADD, fd, &event);
}

static void arm_patience(const struct collector *collector, uint64_t wait_ns)
{
    struct itimerspec timer = {
        .it_value = {(time_t)(wait_ns / NS_PER_S), (long)(wait_ns % NS_PER_S)}};
    timerfd_settime(collector->patience_fd, 0, &timer, NULL);
}

static uint64_t patience_ns(const struct collector *collector)
{
    uint64_t longest_ns = 0;
    VEC_FOREACH (source, &collector->rig->sources)
        if ((*source)->ops->patience_ns)
            longest_ns = u64_max(longest_ns, (*source)->ops->patience_ns(*source));
    return longest_ns;
}

static void set_running(struct collector *collector, bool running)
{
    collector->collection->running = running;
    RIG_CALL(collector->rig, set_running);
    sampler_set_running(&collector->rig->sampler);
}

static bool settle_sources(const struct collector *collector, bool must)
{
    VEC_FOREACH (source, &collector->rig->sources)
        if ((*source)->ops->settle &&
            !(*source)->ops->settle(*source, collector->collection->closing, must))
            return false;
    return true;
}

/* A chosen process that did nothing reads 0, and so does every task when asked for. */
static void add_idle_rows(const struct collector *collector, struct ledger *ledger)
{
    struct collection *collection = collector->collection;
    VEC_FOREACH (task, &collection->scope.named)
        if (!(*task)->ended_ns)
            ledger_task_index(ledger, *task);
    if (!collector->list_idle)
        return;
    MAP_FOREACH (entry, &collection->registry.tasks) {
        struct task *task = entry->pointer;
        if (!task->ended_ns && task->born_ns < ledger->end_ns &&
            scope_contains(&collection->scope, task, ledger->end_ns))
            ledger_task_index(ledger, task);
    }
}

static void try_to_seal(struct collector *collector, bool must)
{
    struct collection *collection = collector->collection;
    struct ledger *ledger = collection->closing;
    if (!ledger || !settle_sources(collector, must))
        return;
    add_idle_rows(collector, ledger);
    struct frame *frame = seal_ledger(collection, ledger);
    frame->seq = ++collector->frame_count;
    vec_push(&collector->ready, frame);
    sampler_learn(&collector->rig->sampler, frame);
    collection->closing = NULL;
    if (!collection->open)
        set_running(collector, false);
    rig_tidy(collector->rig, ledger);
    ledger_destroy(ledger);
}

static void check_target(struct collector *collector)
{
    struct collection *collection = collector->collection;
    collector->rig->member_exited = false;
    collector->target_ended = scope_check_ended(&collection->scope, collection_now_ns(collection));
}

static struct ledger *begin_ledger(struct collector *collector, uint64_t start_ns,
                                   uint64_t error_ns)
{
    struct ledger *ledger =
        ledger_create(++collector->ledger_serial, collector->collection->measures.width);
    ledger->start_ns = start_ns;
    ledger->start_error_ns = error_ns;
    ledger->end_ns = UINT64_MAX;
    sampler_begin_ledger(&collector->rig->sampler, ledger);
    return ledger;
}

static void read_clocks(struct collector *collector, struct ledger *ledger)
{
    const struct perf_port *port = &collector->collection->port;
    clocks_read_pairs(port->os, port->clock, ledger->clocks);
    ledger->suspended_ns = clocks_suspended_ns(collector->clocks, ledger->clocks);
    memcpy(collector->clocks, ledger->clocks, sizeof collector->clocks);
    uint64_t own_cpu_ns = os_now_ns(port->os, CLOCK_PROCESS_CPUTIME_ID);
    ledger->own_cpu_ns = u64_excess(own_cpu_ns, collector->own_cpu_ns);
    collector->own_cpu_ns = own_cpu_ns;
}

/* Reads every counter between two readings of the clock, whose middle ends the open interval. */
static void end_interval(struct collector *collector, bool begin_next)
{
    struct collection *collection = collector->collection;
    struct rig *rig = collector->rig;
    struct ledger *ledger = collection->open;
    rig_drain(rig);
    uint64_t before_ns = collection_now_ns(collection);
    RIG_CALL(rig, read, ledger);
    ledger->end_error_ns = (collection_now_ns(collection) - before_ns + 1) / 2;
    ledger->end_ns = before_ns + ledger->end_error_ns;
    read_clocks(collector, ledger);

    collection->closing = ledger;
    collection->open = NULL;
    sampler_switch(&rig->sampler, ledger->end_ns);
    if (begin_next)
        collection->open = begin_ledger(collector, ledger->end_ns, ledger->end_error_ns);
    rig_drain(rig);
    sampler_end_ledger(&rig->sampler, ledger);
    sampler_retire(&rig->sampler);
    rig_maintain(rig, ledger);
}

static void cut(struct collector *collector, bool begin_next)
{
    collector_flush(collector);
    if (!collector->collection->open)
        return;
    end_interval(collector, begin_next);
    check_target(collector);
    try_to_seal(collector, false);
    if (collector->collection->closing)
        arm_patience(collector, patience_ns(collector));
}

uint64_t collector_start(struct collector *collector)
{
    struct collection *collection = collector->collection;
    collector_flush(collector);
    if (collection->open)
        return collection->open->start_ns;
    rig_drain(collector->rig);
    set_running(collector, true);
    /* Baselines are the reads that end an interval which nobody sees. */
    collection->open = begin_ledger(collector, collection_now_ns(collection), 0);
    end_interval(collector, true);
    settle_sources(collector, true);
    ledger_destroy(collection->closing);
    collection->closing = NULL;
    MEASURES_FOREACH (slot, &collection->measures)
        collection->measures.slots[slot].excess = 0;
    return collection->open->start_ns;
}

void collector_cut(struct collector *collector)
{
    cut(collector, true);
}

void collector_stop(struct collector *collector)
{
    cut(collector, false);
}

void collector_flush(struct collector *collector)
{
    struct collection *collection = collector->collection;
    if (!collection->closing)
        return;
    uint64_t waited_ns = collection_now_ns(collection) - collection->closing->end_ns;
    for (uint64_t limit_ns = patience_ns(collector);; waited_ns += FLUSH_STEP_NS) {
        rig_drain(collector->rig);
        try_to_seal(collector, waited_ns >= limit_ns);
        if (!collection->closing)
            break;
        usleep(FLUSH_STEP_NS / NS_PER_US);
    }
    arm_patience(collector, 0);
}

void collector_poll(struct collector *collector)
{
    struct epoll_event events[64];
    bool woken[WAKE_TARGET_EXIT + 1] = {0};
    int count = epoll_wait(collector->epoll_fd, events, ARRAY_COUNT(events), 0);
    for (int i = 0; i < count; i++)
        woken[events[i].data.u32] = true;
    rig_drain(collector->rig);
    try_to_seal(collector, woken[WAKE_PATIENCE]);
    if (woken[WAKE_TARGET_EXIT] || collector->rig->member_exited)
        check_target(collector);
    if (!collector->collection->running)
        rig_tidy_stopped(collector->rig);
}

struct frame *collector_take(struct collector *collector)
{
    if (!collector->ready.count)
        return NULL;
    struct frame *oldest = collector->ready.items[0];
    memmove(collector->ready.items, collector->ready.items + 1,
            --collector->ready.count * vec_item_size(&collector->ready));
    return oldest;
}

static void watch_for_exits(struct collector *collector)
{
    VEC_FOREACH (task, &collector->collection->scope.named) {
        int fd = (int)syscall(SYS_pidfd_open, (*task)->process->pid, 0);
        if (collector->pidfds.count && fd >= collector->collection->port.descriptor_limit) {
            close(fd); /* the spare descriptors are for reading /proc */
            break;
        }
        if (fd >= 0) /* without one, an exit is noticed at the next cut */
            wake_on(collector, *vec_push(&collector->pidfds, fd), WAKE_TARGET_EXIT);
    }
}

struct collector *collector_open(const struct collector_config *config, struct error *error)
{
    struct collector *collector = mem_zeroed(1, sizeof *collector);
    collector->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    collector->patience_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (collector->epoll_fd < 0 || collector->patience_fd < 0)
        error_fail(error, "cannot set up a wait: %s; raise ulimit -n", strerror(errno));
    else
        collector->rig = choose_rig(config, collector->epoll_fd, error);
    if (!collector->rig) {
        collector_close(collector);
        return NULL;
    }
    collector->collection = &collector->rig->collection;
    wake_on(collector, collector->patience_fd, WAKE_PATIENCE);
    watch_for_exits(collector);
    if (config->sampling &&
        !collector_set_sampling(collector, config->sampling, &collector->sampling_error) &&
        collector->collection->kind != SOURCE_PROC)
        notes_set(&collector->collection->notes, NOTE_PROFILE, "%s",
                  collector->sampling_error.message);
    rig_note_rings(collector->rig);
    return collector;
}

void collector_close(struct collector *collector)
{
    if (!collector)
        return;
    rig_destroy(collector->rig);
    VEC_FOREACH (frame, &collector->ready)
        frame_release(*frame);
    vec_free(&collector->ready);
    vec_push(&collector->pidfds, collector->patience_fd);
    vec_push(&collector->pidfds, collector->epoll_fd);
    VEC_FOREACH (fd, &collector->pidfds)
        if (*fd >= 0)
            close(*fd);
    vec_free(&collector->pidfds);
    free(collector);
}

const char *collector_source_name(const struct collector *collector)
{
    static const char *const names[] = {
        [SOURCE_CPU] = "cpu", [SOURCE_TASK] = "task", [SOURCE_PROC] = "proc"};
    return names[collector->collection->kind];
}

const struct frame_event *collector_events(const struct collector *collector, size_t *count)
{
    *count = collector->collection->measures.shown_count;
    return collector->collection->measures.shown;
}

const char *const *collector_notes(const struct collector *collector, size_t *count)
{
    *count = collector->collection->notes.count;
    return collector->collection->notes.lines;
}

int collector_fd(const struct collector *collector)
{
    return collector->epoll_fd;
}

bool collector_target_ended(const struct collector *collector)
{
    return collector->target_ended;
}

void collector_set_interval(struct collector *collector, uint64_t interval_ns)
{
    collector->collection->interval_ns = interval_ns;
}

void collector_list_idle_tasks(struct collector *collector, bool wanted)
{
    if (wanted && !collector->list_idle)
        scope_add_threads(&collector->collection->scope, collection_now_ns(collector->collection));
    collector->list_idle = wanted;
}

void collector_set_events(struct collector *collector, const event_list *events)
{
    collector_flush(collector);
    rig_change_events(collector->rig, events);
    /* This cut's reads are the new events' baselines. */
    collector_cut(collector);
    collector_flush(collector);
    measures_show(&collector->collection->measures, events);
}

const struct profile_setup *collector_sampling(const struct collector *collector)
{
    const struct sample_tap *current = collector->rig->sampler.current;
    return current ? &current->setup : NULL;
}

const struct error *collector_sampling_error(const struct collector *collector)
{
    return collector->sampling_error.kind ? &collector->sampling_error : NULL;
}

bool collector_set_sampling(struct collector *collector, const struct sampling *sampling,
                            struct error *error)
{
    struct sampler *sampler = &collector->rig->sampler;
    if (!rig_prepare_sampler(collector->rig, sampling, error))
        return false;
    collector->sampling_error = (struct error){0};
    notes_clear(&collector->collection->notes, NOTE_PROFILE);
    if (collector->collection->open && !sampler_next_is_alike(sampler)) {
        collector_cut(collector); /* a profile has one event, so the cut is where they switch */
        return true;
    }
    sampler_switch(sampler, collection_now_ns(collector->collection));
    rig_drain(collector->rig);
    sampler_retire(sampler);
    return true;
}

static bool has_density(const struct collector *collector, struct error *error)
{
    const struct sample_tap *current = collector->rig->sampler.current;
    if (!current && collector->sampling_error.kind)
        return error_fail(error, "%s", collector->sampling_error.message);
    if (!current)
        return error_fail(error, "the profile is off; start it with a frequency or a period");
    return !current->sampling.off_cpu ||
           error_fail(error, "off-cpu records every switch; sample another event to set a density");
}

bool collector_set_density(struct collector *collector, enum sample_mode mode, uint64_t value,
                           struct error *error)
{
    const struct sample_tap *current = collector->rig->sampler.current;
    struct sampling sampling = current ? current->sampling : (struct sampling){0};
    sampling.mode = mode;
    sampling.value = value;
    return (!current || has_density(collector, error)) &&
           collector_set_sampling(collector, &sampling, error);
}

bool collector_toggle_sampling(struct collector *collector, struct error *error)
{
    if (!has_density(collector, error))
        return false;
    struct sampling sampling = sampler_toggled(&collector->rig->sampler);
    return collector_set_sampling(collector, &sampling, error);
}
