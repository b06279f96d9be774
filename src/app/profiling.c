#include "app/profiling.h"

#include <strings.h>

#include "cli/argument.h"

/* Fills `chosen`, which must be empty, and points `sampling` at it. */
static bool choose_event(struct catalog *catalog, const char *name, event_list *chosen,
                         struct sampling *sampling, struct error *error)
{
    sampling->event = NULL;
    sampling->off_cpu = strcasecmp(name, "off-cpu") == 0;
    if (sampling->off_cpu || strcasecmp(name, "default") == 0)
        return true;
    if (!catalog_parse(catalog, name, chosen, error))
        return false;
    if (chosen->count != 1)
        return error_usage(error, "'%.80s' is %zu events, and one is sampled at a time", name,
                           chosen->count);
    sampling->event = chosen->items;
    return true;
}

static bool set_period(struct profiling *profiling, const char *text, struct error *error)
{
    struct sampling *sampling = &profiling->sampling;
    bool is_time = !argument_period(text, false, &sampling->value, NULL);
    if (is_time && !sampling->event && !sampling->off_cpu &&
        !choose_event(profiling->catalog, "cpu-clock", &profiling->chosen, sampling, error))
        return false;
    sampling->mode = SAMPLE_PERIOD;
    bool of_clock = sampling->event && sampling->event->kind == EVENT_CLOCK;
    return argument_period(text, of_clock, &sampling->value, error);
}

bool profiling_init(struct profiling *profiling, struct catalog *catalog,
                    const struct options *options, struct error *error)
{
    *profiling = (struct profiling){
        .catalog = catalog,
        .sampling = {.mode = SAMPLE_FREQUENCY,
                     .value = options->frequency_hz,
                     .call_graph = options->call_graph,
                     .ring_pages = options->ring_pages},
    };
    if (options->sample_event && !choose_event(catalog, options->sample_event, &profiling->chosen,
                                               &profiling->sampling, error))
        return options_blame(options, options->sample_event, error);
    if (options->period && !set_period(profiling, options->period, error))
        return options_blame(options, options->period, error);
    return true;
}

void profiling_free(struct profiling *profiling)
{
    event_list_free(&profiling->chosen);
}

static bool change_event(struct profiling *profiling, struct collector *collector, const char *name,
                         struct error *error)
{
    struct profiling next = {.catalog = profiling->catalog, .sampling = profiling->sampling};
    next.sampling.value = 0; /* a density that suits one event is absurd for another */
    if (!choose_event(next.catalog, name, &next.chosen, &next.sampling, error) ||
        !collector_set_sampling(collector, &next.sampling, error)) {
        profiling_free(&next);
        return false;
    }
    profiling_free(profiling);
    *profiling = next;
    return true;
}

static bool change_call_graph(struct profiling *profiling, struct collector *collector,
                              const char *method, struct error *error)
{
    struct sampling next = profiling->sampling;
    const struct profile_setup *setup = collector_sampling(collector);
    if (setup) {
        next.mode = setup->mode;
        next.value = setup->asked;
    }
    if (!argument_call_graph(method, &next.call_graph, error) ||
        !collector_set_sampling(collector, &next, error))
        return false;
    profiling->sampling = next;
    return true;
}

static bool change_density(struct profiling *profiling, struct collector *collector,
                           enum sample_mode mode, const char *text, struct error *error)
{
    struct sampling next = profiling->sampling;
    const struct profile_setup *setup = collector_sampling(collector);
    bool of_clock = setup        ? setup->unit == WEIGHT_CPU_NS
                    : next.event ? next.event->kind == EVENT_CLOCK
                                 : !next.off_cpu && !catalog_has_pmu(profiling->catalog);
    next.mode = mode;
    if (mode == SAMPLE_PERIOD ? !argument_period(text, of_clock, &next.value, error)
                              : !argument_positive(text, &next.value, error))
        return false;
    return setup ? collector_set_density(collector, mode, next.value, error)
                 : collector_set_sampling(collector, &next, error);
}

static bool step_density(struct collector *collector, bool denser, struct error *error)
{
    const struct profile_setup *setup = collector_sampling(collector);
    bool doubles = denser == (setup->mode == SAMPLE_FREQUENCY);
    if (doubles ? setup->value > INT64_MAX / 2 : setup->value == 1)
        return error_usage(error, "sampling is as %s as it can be", denser ? "dense" : "sparse");
    uint64_t value = doubles ? setup->value * 2 : setup->value / 2;
    return collector_set_density(collector, setup->mode, value, error);
}

static bool switch_off_cpu(struct profiling *profiling, struct collector *collector,
                           const char *text, struct error *error)
{
    bool wanted;
    if (!argument_boolean(text, &wanted, error))
        return false;
    const struct profile_setup *setup = collector_sampling(collector);
    struct sampling now = profiling->sampling;
    if (wanted == now.off_cpu && (setup || !wanted))
        return true;
    if (setup) {
        now.mode = setup->mode;
        now.value = setup->asked;
    }
    struct sampling next = wanted ? (struct sampling){.off_cpu = true} : profiling->on_cpu;
    next.ring_pages = now.ring_pages;
    next.call_graph = now.call_graph;
    if (!collector_set_sampling(collector, &next, error))
        return false;
    if (!now.off_cpu)
        profiling->on_cpu = now;
    profiling->sampling = next;
    return true;
}

static bool explain_absence(const struct collector *collector, struct error *error)
{
    const struct error *cause = collector_sampling_error(collector);
    if (cause && cause->kind != ERROR_NONE)
        return error_fail(error, "there is no profile: %s", cause->message);
    return error_usage(error, "there is no profile: set a frequency or a period to start one");
}

bool profiling_command(struct profiling *profiling, struct collector *collector,
                       const struct command *command, struct error *error)
{
    switch (command->kind) {
    case COMMAND_SAMPLE_EVENT:
        return change_event(profiling, collector, command->argument, error);
    case COMMAND_OFF_CPU:
        return switch_off_cpu(profiling, collector, command->argument, error);
    case COMMAND_CALL_GRAPH:
        return change_call_graph(profiling, collector, command->argument, error);
    case COMMAND_FREQUENCY:
        return change_density(profiling, collector, SAMPLE_FREQUENCY, command->argument, error);
    case COMMAND_PERIOD:
        return change_density(profiling, collector, SAMPLE_PERIOD, command->argument, error);
    default:
        break;
    }
    if (!collector_sampling(collector))
        return explain_absence(collector, error);
    if (command->kind == COMMAND_TOGGLE_SAMPLING)
        return collector_toggle_sampling(collector, error);
    return step_density(collector, command->kind == COMMAND_DENSER, error);
}
