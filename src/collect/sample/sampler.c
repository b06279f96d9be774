#include "collect/sample/sampler.h"

#include "base/mem.h"
#include "collect/cost.h"
#include "model/rate.h"

#define FADING 0.5
#define COUNTER_CHECK_NS (3 * NS_PER_S)

bool sampler_prepare(struct sampler *sampler, const struct sampling *sampling, struct error *error)
{
    sampler->next = sampling_event_open(sampler->base.context, sampling, error);
    return sampler->next != NULL;
}

bool sampler_next_is_alike(const struct sampler *sampler)
{
    return sampler->current && sampler->current->setup.unit == sampler->next->setup.unit &&
           event_same(&sampler->current->event, &sampler->next->event);
}

void sampler_switch(struct sampler *sampler, uint64_t time_ns)
{
    if (!sampler->next)
        return;
    struct interval *open = sampler->base.context->run->open;
    idle_cpus_forget(&sampler->idle_cpus, sampler->base.context);
    if (!sampler_next_is_alike(sampler)) {
        sampler->weight = sampler->cpu_ns = 0;
        sampler->counter_note = NULL;
    } else {
        if (open && open->profile)
            profile_set_setup(open->profile, &sampler->next->setup);
    }
    sampler->retiring = sampler->current;
    sampler->current = sampler->next;
    sampler->next = NULL;
    sampler->current->from_ns = time_ns;
    if (sampler->retiring) {
        sampler->retiring->until_ns = time_ns;
        record_event_enable(&sampler->retiring->records,
                            false); /* which waits for a sample being written */
    }
}

void sampler_retire(struct sampler *sampler)
{
    struct interval *open = sampler->base.context->run->open;
    if (!sampler->retiring)
        return;
    if (open && open->profile)
        open->profile->lost += sampling_event_take_losses(sampler->retiring);
    if (!sampler->current->sampling.off_cpu)
        off_cpu_clear(&sampler->off_cpu);
    sampling_event_close(sampler->retiring);
    sampler->retiring = NULL;
}

void sampler_switch_now(struct sampler *sampler)
{
    sampler_switch(sampler, context_now_ns(sampler->base.context));
    context_drain(sampler->base.context);
    sampler_retire(sampler);
}

static double events_per_cpu_s(const struct sampler *sampler)
{
    const struct event *event = &sampler->current->event;
    const struct counted_event *counted = event_table_find(&sampler->base.context->events, event);
    if (event->kind == EVENT_CLOCK)
        return NS_PER_S;
    if (counted && counted->per_cpu_s > 0)
        return counted->per_cpu_s;
    if (sampler->weight > 0 && sampler->cpu_ns > 0)
        return sampler->weight * NS_PER_S / sampler->cpu_ns;
    /* Nothing has happened yet, so any density keeps that; these are the usual magnitudes. */
    return event->kind == EVENT_HARDWARE ? NS_PER_S : SAMPLING_DEFAULT_HZ;
}

struct sampling sampler_toggled(const struct sampler *sampler)
{
    struct sampling sampling = sampler->current->sampling;
    sampling.mode = sampling.mode == SAMPLE_FREQUENCY ? SAMPLE_PERIOD : SAMPLE_FREQUENCY;
    sampling.value = rate_convert_density(sampler->current->setup.value, events_per_cpu_s(sampler));
    return sampling;
}

static void set_running(struct source *source)
{
    struct sampler *sampler = (struct sampler *)source;
    idle_cpus_forget(&sampler->idle_cpus, source->context);
    if (sampler->current)
        record_event_enable(&sampler->current->records, sampler->base.context->run->running);
    off_cpu_clear(&sampler->off_cpu);
}

static void on_adopted(struct source *source, struct task *task)
{
    struct sampler *sampler = (struct sampler *)source;
    if (sampler->current && !sampler->current->uprobe)
        record_event_add_root(&sampler->current->records, task);
    if (sampler->next && !sampler->next->uprobe)
        record_event_add_root(&sampler->next->records, task);
}

static void on_family_dropped(struct source *source, uint64_t family)
{
    struct sampler *sampler = (struct sampler *)source;
    if (sampler->current)
        record_event_drop_family(&sampler->current->records, family);
    if (sampler->next)
        record_event_drop_family(&sampler->next->records, family);
}

static void on_unfollowed(struct source *source, struct task *task)
{
    off_cpu_end(&((struct sampler *)source)->off_cpu, task, context_now_ns(source->context));
}

/* The one that wrote the record by its id, or NULL. */
static const struct sampling_event *owner_of(const struct sampler *sampler,
                                             const struct record *record)
{
    const struct sampling_event *all[] = {sampler->current, sampler->retiring, sampler->next};
    for (size_t i = 0; i < ARRAY_COUNT(all); i++)
        if (all[i] && record_event_wrote(&all[i]->records, record))
            return all[i];
    return NULL;
}

static bool shares_without_values(const struct sampling_event *sampled)
{
    return record_shares_samples(&sampled->records.attr) &&
           !(sampled->records.attr.sample_type & PERF_SAMPLE_READ);
}

static void restamp(void *opaque, struct record *record, int cpu)
{
    const struct sampler *sampler = opaque;
    const struct sampling_event *all[] = {sampler->current, sampler->retiring, sampler->next};
    for (size_t i = 0; i < ARRAY_COUNT(all); i++)
        if (all[i] && record_event_restamp(&all[i]->records, record, cpu))
            return;
    if (sampler->current && shares_without_values(sampler->current))
        record->time_ns = stream_check_stamp(&sampler->base.context->stream, record->time_ns,
                                             (struct clock_anchor){0}, 0);
}

/*
 * A sampler that shares its samples also owns the records with an id that is none of ours: a sample
 * without values has another program's, and the other records have that of an inherited copy.
 */
static struct sampling_event *writer_of(const struct sampler *sampler, const struct record *record)
{
    struct sampling_event *writer = sampler->current;
    if (writer && record->time_ns < writer->from_ns)
        writer = sampler->retiring;
    if (!writer || record_event_wrote(&writer->records, record))
        return writer;
    bool id_may_differ = record->kind == RECORD_SAMPLE
                             ? shares_without_values(writer)
                             : record_shares_samples(&writer->records.attr);
    return id_may_differ && !owner_of(sampler, record) ? writer : NULL;
}

static void on_sample(struct sampler *sampler, const struct sampling_event *writer,
                      const struct record *record, struct task *task, int cpu,
                      struct interval *interval)
{
    struct sample sample;
    struct trace trace;
    pid_t pid = task->process->pid;
    if (!record_parse_sample(record, &writer->records.attr, &sample))
        return;
    if (writer->at_entry)
        trace_capture_at_entry(&trace, record, &sample, writer->chain_limit);
    else
        trace_capture(&trace, sampler->base.context->symbols, record, &sample, pid,
                      writer->chain_limit);
    bool interrupts = writer->event.kind == EVENT_CLOCK || writer->event.kind == EVENT_HARDWARE;
    interval->induced_cpu_ns += interrupts ? COST_OF_INTERRUPT_NS : COST_OF_SOFTWARE_SAMPLE_NS;
    if (writer->sampling.off_cpu) {
        off_cpu_begin(&sampler->off_cpu, task, &trace, cpu);
        return;
    }
    struct profile_hit hit = {
        .task = interval_row_index(interval, task),
        .cpu = cpu,
        .stack = trace_locate(&trace, sampler->base.context->symbols, pid, interval->profile),
        .samples = 1,
        .weight = writer->fixed_weight ? writer->fixed_weight : sample.period,
    };
    profile_add_hit(interval->profile, &hit);
}

static void on_loss(struct sampler *sampler, const struct record *record, struct interval *interval)
{
    sampler->losses_suspected = true;
    if (interval && interval->profile && !sampling_event_counts_losses(sampler->current))
        interval->profile->lost += record->lost;
    off_cpu_clear(&sampler->off_cpu);
}

static void on_record(struct source *source, const struct record *record, int cpu)
{
    struct sampler *sampler = (struct sampler *)source;
    struct context *context = source->context;
    cpulist_add(&sampler->idle_cpus.sampled, cpu);
    struct interval *interval = context_interval_at(context, record->time_ns);
    if (record->kind == RECORD_LOST && sampler->current) {
        on_loss(sampler, record, interval);
        return;
    }
    struct sampling_event *writer = writer_of(sampler, record);
    if (!writer || !interval || !interval->profile || record->kind == RECORD_OTHER)
        return;
    if (record->kind == RECORD_THROTTLE) {
        interval->profile->throttled++;
        return;
    }
    struct task *task =
        registry_resolve(&context->registry, record->pid, record->tid, cpu, record->time_ns);
    if (!task || !scope_contains(&context->scope, task, record->time_ns) ||
        !record_event_speaks_for(&writer->records, record, task))
        return;
    if (record->kind == RECORD_SAMPLE)
        on_sample(sampler, writer, record, task, cpu, interval);
    else if (record->kind == RECORD_SWITCH_IN)
        off_cpu_end(&sampler->off_cpu, task, record->time_ns);
    else if (record->kind == RECORD_PREEMPTED || record->kind == RECORD_SWITCH_OUT)
        off_cpu_note_switch(&sampler->off_cpu, task, record);
}

static void on_drained(struct source *source)
{
    idle_cpus_check(&((struct sampler *)source)->idle_cpus, source->context);
}

void sampler_begin_interval(const struct sampler *sampler, struct interval *interval)
{
    if (!sampler->current)
        return;
    interval->profile = profile_create(&sampler->current->setup);
    const struct interval *previous = sampler->base.context->run->closing;
    if (previous && previous->profile)
        profile_reserve(interval->profile, previous->profile->hits.count / 8 * 9);
}

void sampler_end_interval(struct sampler *sampler, struct interval *interval)
{
    if (!interval->profile)
        return;
    /* The record of a loss waits for the next one that fits, which may never come. */
    bool *overflowed = &sampler->base.context->stream.channels[CHANNEL_SAMPLES].overflowed;
    uint64_t lost = 0;
    struct sampling_event *writer = sampler->retiring ? sampler->retiring : sampler->current;
    bool may_never_fit = writer->sampling.call_graph == CALL_GRAPH_DWARF;
    if (sampler->losses_suspected || *overflowed || may_never_fit)
        lost = sampling_event_take_losses(writer);
    sampler->losses_suspected = *overflowed = false;
    interval->profile->lost += lost;
    if (lost)
        off_cpu_clear(&sampler->off_cpu);
    off_cpu_cut(&sampler->off_cpu, interval);
    record_event_collect_garbage(&sampler->current->records);
    record_event_anchor(&sampler->current->records);
}

/* A CPU that has come online has no sampling event yet. */
static void follow_cpus(struct sampler *sampler)
{
    struct context *context = sampler->base.context;
    struct sampling sampling = sampler->current->sampling;
    struct error error;
    sampler->stale = !sampler_prepare(sampler, &sampling, &error);
    if (sampler->stale) {
        notes_set(&context->notes, NOTE_PROFILE, "the profile misses a CPU that came online: %s",
                  error.message);
    } else {
        notes_clear(&context->notes, NOTE_PROFILE);
        sampler->next->by_default = sampler->current->by_default;
        sampler_switch_now(sampler);
    }
}

/* Only an interval without samples can change its event. */
static bool replace_by_clock(struct sampler *sampler)
{
    struct interval *open = sampler->base.context->run->open;
    if (!sampler->current->by_default || !open || !open->profile || open->profile->samples ||
        !(sampler->next = sampling_event_open_clock(sampler->current, NULL)))
        return false;
    profile_set_setup(open->profile, &sampler->next->setup);
    sampler_switch_now(sampler);
    return true;
}

/* A hardware event opens even where it will never get a counter, or where those count nothing. */
static void check_counter(struct sampler *sampler, const struct interval *interval)
{
    struct sampling_event *current = sampler->current;
    if (interval->baseline || !interval->profile || interval->end_ns <= current->from_ns ||
        interval->end_ns - sampler->counter_checked_ns <
            (interval->profile->samples ? COUNTER_CHECK_NS : LONGER_THAN_A_TURN_NS))
        return;
    sampler->counter_checked_ns = interval->end_ns;
    struct sampling_times times = sampling_event_take_times(current);
    if (times.wanted_ns < LONGER_THAN_A_TURN_NS)
        return;
    bool silent = current->by_default && !times.count && !current->times.count;
    if ((!times.running_ns || silent) && replace_by_clock(sampler))
        sampler->counter_note =
            times.running_ns
                ? "the profile samples cpu-clock, since the cycle counter counts nothing here"
                : "the profile samples cpu-clock, since no hardware counter was free for cycles";
    else if (!times.running_ns)
        sampler->counter_note =
            "the profile is empty: its event got no hardware counter; count fewer events, stop "
            "whatever else holds the counters, or use --sample-event cpu-clock";
    else if (times.running_ns < times.wanted_ns / 10 * 9)
        sampler->counter_note = "the profile's event takes turns on a hardware counter, so its "
                                "shares hold but its rates are too low; count fewer events";
    else
        sampler->counter_note = NULL;
}

static uint64_t settle(struct source *source, struct interval *interval, bool hurry)
{
    struct sampler *sampler = (struct sampler *)source;
    (void)hurry;
    if (!sampler->current)
        return SOURCE_SETTLED;
    if (source->context->run->cpus_changed || sampler->stale)
        follow_cpus(sampler);
    else if (sampler->current->event.kind == EVENT_HARDWARE)
        check_counter(sampler, interval);
    else if (sampler->current->event.kind == EVENT_CLOCK &&
             source->context->tracking->reach ==
                 TRACKING_MACHINE) /* a task's timer stops with the task */
        idle_cpus_review(&sampler->idle_cpus, &sampler->current->records, interval);
    return SOURCE_SETTLED;
}

static void finish_profile(struct source *source, struct interval *interval, struct frame *frame)
{
    struct sampler *sampler = (struct sampler *)source;
    off_cpu_seal(&sampler->off_cpu, interval);
    if (sampler->counter_note)
        frame_add_note(frame, sampler->counter_note);
    if (sampler->current && sampler->current->records.attr.freq &&
        cpulist_count(&source->context->run->topology.tickless))
        frame_add_note(frame, "sampling this event by frequency keeps the tick running on every "
                              "nohz_full CPU; sample by period (-c) to leave them alone");
}

static void learn_rate(struct source *source, const struct interval *interval,
                       const struct frame *frame)
{
    struct sampler *sampler = (struct sampler *)source;
    (void)interval;
    if (!frame->profile || frame->start_ns + frame->elapsed_ns <= sampler->current->from_ns ||
        !frame->profile->weight)
        return;
    sampler->weight = sampler->weight * FADING + (double)frame->profile->weight;
    sampler->cpu_ns = sampler->cpu_ns * FADING + (double)frame->total.cpu_ns.value;
}

static void close_sampler(struct source *source)
{
    struct sampler *sampler = (struct sampler *)source;
    source->context->stream.channels[CHANNEL_SAMPLES].restamp = NULL;
    idle_cpus_forget(&sampler->idle_cpus, source->context);
    sampling_event_close(sampler->current);
    sampling_event_close(sampler->next);
    sampling_event_close(sampler->retiring);
    off_cpu_free(&sampler->off_cpu);
    free(sampler);
}

struct sampler *sampler_open(struct context *context)
{
    static const struct source_ops ops = {
        .close = close_sampler,
        .set_running = set_running,
        .settle = settle,
        .add_fields = finish_profile,
        .tidy = learn_rate,
        .on_profile_record = on_record,
        .on_drained = on_drained,
        .on_adopted = on_adopted,
        .on_family_dropped = on_family_dropped,
        .on_unfollowed = on_unfollowed,
    };
    struct sampler *sampler = mem_zeroed(1, sizeof *sampler);
    sampler->base = (struct source){.ops = &ops, .context = context};
    sampler->off_cpu = (struct off_cpu){.context = context};
    context->stream.channels[CHANNEL_SAMPLES].restamp = restamp;
    context->stream.channels[CHANNEL_SAMPLES].restamp_context = sampler;
    return sampler;
}
