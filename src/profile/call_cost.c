#include "profile/call_cost.h"

#include "model/event_name.h"
#include "profile/report.h"

static int short_length(const char *object)
{
    const char *suffix = strstr(object, ".so.");
    return (int)(suffix ? (size_t)(suffix - object) : strlen(object));
}

void call_cost_event_name(const struct profile_function *function, bool by_signature,
                          struct strbuf *out)
{
    const char *object = function->object->name;
    strbuf_printf(out, EVENT_CALL_PREFIX "%.*s:%s", short_length(object), object,
                  by_signature && function->signature ? function->signature : function->symbol);
}

static bool names_function(const char *text, const struct profile_function *function)
{
    return function_names_equal(text, function->symbol) ||
           (function->signature && function_names_equal(text, function->signature));
}

bool call_cost_event_fits(const char *event, const struct profile_function *function)
{
    if (!function->symbol || function->object->kernel || !event_name_is_call(event))
        return false;
    const char *text = event + strlen(EVENT_CALL_PREFIX), *colon = strchr(text, ':');
    if (names_function(text, function))
        return true;
    if (!colon || !names_function(colon + 1, function))
        return false;
    const char *slash = memrchr(text, '/', (size_t)(colon - text));
    const char *typed = slash ? slash + 1 : text;
    size_t length = (size_t)(colon - typed);
    const char *object = function->object->name;
    return strncmp(object, typed, length) == 0 && (!object[length] || strchr(".-", object[length]));
}

static bool is_listed(const uint64_t *ids, size_t count, uint64_t id)
{
    while (count && ids[count - 1] != id)
        count--;
    return count > 0;
}

struct usage_sum {
    struct cell calls, cpu_ns;
};

static void add_row(struct usage_sum *sum, const struct row *row, size_t event)
{
    sum->calls = cell_add(sum->calls, row->counts[event]);
    sum->cpu_ns = cell_add(sum->cpu_ns, row->cpu_ns);
}

static void add_frame(struct usage_sum *sum, const struct frame *frame, size_t event,
                      const struct profile_filter *filter)
{
    if (filter->by_task) {
        VEC_FOREACH (task, &frame->tasks)
            if (is_listed(filter->task_ids, filter->task_id_count, task->info.id) ||
                is_listed(filter->process_ids, filter->process_id_count, task->info.process_id))
                add_row(sum, &task->row, event);
    } else if (filter->by_cpu) {
        VEC_FOREACH (cpu, &frame->cpus)
            if (cpu->cpu == filter->cpu)
                add_row(sum, &cpu->row, event);
    } else {
        add_row(sum, &frame->total, event);
    }
}

static bool find_event(const struct frame *frame, const struct profile_function *function,
                       size_t *event)
{
    for (*event = 0; *event < frame->event_count; ++*event)
        if (call_cost_event_fits(frame->events[*event].name, function))
            return true;
    return false;
}

/* The function's share of the CPU time, or a negative number where the samples do not tell. */
static double measure_share(struct profile_query query, const struct profile_function *function)
{
    struct profile_calls calls;
    query.filter.hide_kernel = query.filter.hide_user = false;
    profile_calls_build(&calls, &query, function->key);
    uint64_t weight = u64_max(calls.focus.inclusive_weight, calls.focus.weight);
    VEC_FOREACH (callee, &calls.callees) {
        const char *name = callee->function.symbol;
        if (name && (strcmp(name, "asm_exc_int3") == 0 || strcmp(name, "asm_exc_debug") == 0))
            weight = u64_excess(weight, callee->weight);
    }
    const struct profile_setup *setup = calls.totals.setup;
    bool of_time = setup && (setup->unit == WEIGHT_CPU_NS || strstr(setup->event, "cycles"));
    double share = of_time && weight ? profile_share(&calls.totals, weight) : -1;
    profile_calls_free(&calls);
    return share;
}

bool call_cost_measure(const struct profile_query *query, const struct profile_function *function,
                       struct call_cost *cost)
{
    struct usage_sum sum = {0};
    uint64_t elapsed_ns = 0;
    size_t first = query->frame_count, event;
    for (; first > 0 && find_event(query->frames[first - 1], function, &event); first--) {
        add_frame(&sum, query->frames[first - 1], event, &query->filter);
        elapsed_ns += query->frames[first - 1]->elapsed_ns;
    }
    if (first == query->frame_count)
        return false;
    double share = measure_share(
        (struct profile_query){query->frames + first, query->frame_count - first, query->filter},
        function);
    struct figure own_ns = {share * (double)sum.cpu_ns.value,
                            share < 0 ? QUALITY_NOT_COUNTED : sum.cpu_ns.quality};
    *cost = (struct call_cost){rate_over(sum.calls, elapsed_ns),
                               figure_divide(own_ns, figure_of_cell(sum.calls))};
    return true;
}
