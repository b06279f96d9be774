#include "collect/sampler.h"

#include "collect/cost.h"
#include "model/rate.h"

#define FADING 0.5

void sampler_init(struct sampler *sampler, struct collection *collection, struct symbols *symbols)
{
    *sampler = (struct sampler){
        .collection = collection, .symbols = symbols, .waits = {collection, symbols, {0}}};
}

void sampler_free(struct sampler *sampler)
{
    sample_tap_close(sampler->current);
    sample_tap_close(sampler->next);
    sample_tap_close(sampler->retiring);
    waits_clear(&sampler->waits);
}

bool sampler_prepare(struct sampler *sampler, const struct sampling *sampling, struct error *error)
{
    /* A failed attempt has left its claims on tasks, so its serial cannot be used again. */
    sampler->serial++;
    if (sampler->current && (sampler->serial & 1) == (sampler->current->tap.serial & 1))
        sampler->serial++;
    sampler->next = sample_tap_open(sampler->collection, sampling, sampler->serial, error);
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
    struct ledger *open = sampler->collection->open;
    if (!sampler_next_is_alike(sampler))
        sampler->weight = sampler->cpu_ns = 0;
    else if (open && open->profile)
        profile_set_setup(open->profile, &sampler->next->setup);
    sampler->retiring = sampler->current;
    sampler->current = sampler->next;
    sampler->next = NULL;
    sampler->current->from_ns = time_ns;
    if (sampler->retiring) {
        sampler->retiring->until_ns = time_ns;
        tap_enable(&sampler->retiring->tap, false); /* which waits for a sample being written */
    }
}

void sampler_retire(struct sampler *sampler)
{
    struct ledger *open = sampler->collection->open;
    if (!sampler->retiring)
        return;
    if (open && open->profile)
        open->profile->lost += sample_tap_take_losses(sampler->retiring);
    if (!sampler->current->sampling.off_cpu)
        waits_clear(&sampler->waits);
    sample_tap_close(sampler->retiring);
    sampler->retiring = NULL;
}

static double events_per_cpu_s(const struct sampler *sampler)
{
    const struct event *event = &sampler->current->event;
    const struct measure *counted = measures_find(&sampler->collection->measures, event);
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

void sampler_set_running(struct sampler *sampler)
{
    if (sampler->current)
        tap_enable(&sampler->current->tap, sampler->collection->running);
    waits_clear(&sampler->waits);
}

void sampler_add_root(struct sampler *sampler, struct task *task)
{
    if (sampler->current)
        tap_add_root(&sampler->current->tap, task);
}

static const struct sample_tap *writer_of(const struct sampler *sampler,
                                          const struct record *record)
{
    const struct sample_tap *writer = sampler->current;
    if (writer && record->time_ns < writer->from_ns)
        writer = sampler->retiring;
    return writer && tap_wrote(&writer->tap, record) ? writer : NULL;
}

static void on_sample(struct sampler *sampler, const struct sample_tap *writer,
                      const struct record *record, struct task *task, int cpu,
                      struct ledger *ledger)
{
    struct sample sample;
    struct trace trace;
    pid_t pid = task->process->pid;
    if (!record_parse_sample(record, &writer->tap.attr, &sample))
        return;
    /* Every wait ends in the scheduler, which says nothing unless whole stacks were asked for. */
    bool user_only = writer->sampling.off_cpu && writer->sampling.call_graph == CALL_GRAPH_NONE;
    trace_capture(&trace, sampler->symbols, record, &sample, pid, user_only);
    bool interrupts = writer->event.kind == EVENT_CLOCK || writer->event.kind == EVENT_HARDWARE;
    ledger->induced_cpu_ns += interrupts ? COST_OF_INTERRUPT_NS : COST_OF_SOFTWARE_SAMPLE_NS;
    if (writer->sampling.off_cpu) {
        waits_begin(&sampler->waits, task, &trace, cpu, record->time_ns);
        return;
    }
    struct profile_hit hit = {
        .task = ledger_task_index(ledger, task),
        .cpu = cpu,
        .stack = trace_locate(trace.addresses, trace.depth, trace.kernel_depth, sampler->symbols,
                              pid, ledger->profile),
        .samples = 1,
        .weight = writer->fixed_weight ? writer->fixed_weight : sample.period,
    };
    profile_add_hit(ledger->profile, &hit);
}

static void on_loss(struct sampler *sampler, const struct record *record, struct ledger *ledger)
{
    sampler->losses_suspected = true;
    if (ledger && ledger->profile && !sample_tap_counts_losses(sampler->current))
        ledger->profile->lost += record->lost;
    waits_clear(&sampler->waits);
}

void sampler_on_record(struct sampler *sampler, const struct record *record, int cpu)
{
    struct collection *collection = sampler->collection;
    struct ledger *ledger = collection_ledger_at(collection, record->time_ns);
    if (record->kind == RECORD_LOST && sampler->current) {
        on_loss(sampler, record, ledger);
        return;
    }
    const struct sample_tap *writer = writer_of(sampler, record);
    if (!writer || !ledger || !ledger->profile || record->kind == RECORD_OTHER)
        return;
    if (record->kind == RECORD_THROTTLE) {
        ledger->profile->throttled++;
        return;
    }
    struct task *task =
        registry_resolve(&collection->registry, record->pid, record->tid, cpu, record->time_ns);
    if (!task || !scope_contains(&collection->scope, task, record->time_ns) ||
        !tap_speaks_for(&writer->tap, record, task))
        return;
    if (record->kind == RECORD_SAMPLE)
        on_sample(sampler, writer, record, task, cpu, ledger);
    else if (record->kind == RECORD_SWITCH_IN)
        waits_end(&sampler->waits, task, record->time_ns);
}

void sampler_begin_ledger(const struct sampler *sampler, struct ledger *ledger)
{
    if (!sampler->current)
        return;
    ledger->profile = profile_create(&sampler->current->setup);
    const struct ledger *previous = sampler->collection->closing;
    if (previous && previous->profile)
        profile_reserve(ledger->profile, previous->profile->hits.count / 8 * 9);
}

void sampler_end_ledger(struct sampler *sampler, struct ledger *ledger)
{
    if (!ledger->profile)
        return;
    /* The record of a loss waits for the next one that fits, which may never come. */
    bool *overflowed = &sampler->collection->stream.channels[CHANNEL_SAMPLES].overflowed;
    uint64_t lost = 0;
    struct sample_tap *writer = sampler->retiring ? sampler->retiring : sampler->current;
    bool may_never_fit = writer->sampling.call_graph == CALL_GRAPH_DWARF;
    if (sampler->losses_suspected || *overflowed || may_never_fit)
        lost = sample_tap_take_losses(writer);
    sampler->losses_suspected = *overflowed = false;
    ledger->profile->lost += lost;
    if (lost)
        waits_clear(&sampler->waits);
    waits_cut(&sampler->waits, ledger);
    tap_collect_garbage(&sampler->current->tap);
}

void sampler_learn(struct sampler *sampler, const struct frame *frame)
{
    if (!frame->profile || frame->start_ns + frame->elapsed_ns <= sampler->current->from_ns ||
        !frame->profile->weight)
        return;
    sampler->weight = sampler->weight * FADING + (double)frame->profile->weight;
    sampler->cpu_ns = sampler->cpu_ns * FADING + (double)frame->total.cpu_ns.value;
}
