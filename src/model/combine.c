#include "model/combine.h"

#include <string.h>
#include <strings.h>

#include "model/event_name.h"
#include "model/keyed_rows.h"

enum {
    METRICS_KEPT = 256,
};

static void combine_counts(struct row *sum, const struct row *row, const struct event_match *match,
                           bool first)
{
    struct cell counts[FRAME_EVENT_LIMIT];
    for (size_t i = 0; i < match->count; i++)
        counts[i] = match->source[i] == NO_EVENT ? (struct cell){0, QUALITY_NOT_COUNTED}
                                                 : row->counts[match->source[i]];
    struct row aligned = {.cpu_ns = row->cpu_ns, .counts = counts};
    (first ? row_copy : row_add)(sum, &aligned, match->count);
}

void combine_row(struct frame *sum, struct row *summed, const struct frame *frame,
                 const struct row *row, const struct event_match *match, bool first)
{
    combine_counts(summed, row, match, first);
    field_set fields = first ? field_values_given(row->fields) : row_fields_to_add(frame, row);
    row_combine_fields(sum, summed, row->fields, fields, OVER_TIME);
}

void combine_open_gaps(struct frame *sum, struct row *summed, const struct frame *frame,
                       const struct row *row)
{
    row_combine_fields(
        sum, summed, NULL,
        fields_without(row_fields_to_add(frame, row), field_values_given(row->fields)), OVER_TIME);
}

void combine_process(struct frame *sum, struct row *summed, const struct row *row, struct map *done)
{
    if (row_brings_process(row, done))
        row_combine_fields(sum, summed, row->process->fields,
                           field_values_given(row->process->fields), OVER_TIME);
}

static void combine_machine(struct frame *sum, const struct frame *frame)
{
    if (frame->machine)
        field_values_combine(frame_machine_room(sum), &sum->arena, frame->machine,
                             field_values_given(frame->machine), OVER_TIME);
}

/* The sum has the events of all its frames, so it has all their metrics too. */
static void combine_metrics(struct frame *sum, const struct frame *frame)
{
    struct run_metric all[METRICS_KEPT];
    size_t count = 0;
    bool changed = frame->metrics && !sum->metrics;
    for (; sum->metrics && count < sum->metric_count; count++)
        all[count] = sum->metrics[count];
    for (size_t i = 0; frame->metrics && i < frame->metric_count; i++) {
        size_t at = 0;
        while (at < count && strcasecmp(all[at].name, frame->metrics[i].name) != 0)
            at++;
        if (at == METRICS_KEPT ||
            (at < count && !strcmp(all[at].formula, frame->metrics[i].formula)))
            continue;
        all[at] = frame->metrics[i];
        count += at == count;
        changed = true;
    }
    if (changed)
        frame_set_metrics(sum, all, count);
}

void combine_totals(struct frame *sum, const struct frame *frame, const struct event_match *match,
                    bool first)
{
    if (first) {
        sum->start_ns = frame->start_ns;
        sum->interval_count = 0;
    }
    sum->seq = frame->seq;
    sum->run_number = frame->run_number;
    sum->induced_unknown |= frame->induced_unknown;
    sum->interval_ns = frame->interval_ns;
    memcpy(sum->clocks, frame->clocks, sizeof sum->clocks);
    sum->interval_count = u64_sum(sum->interval_count, frame->interval_count);
    sum->elapsed_ns = u64_sum(sum->elapsed_ns, frame->elapsed_ns);
    sum->read_error_ns = u64_max(sum->read_error_ns, frame->read_error_ns);
    sum->suspended_ns = u64_sum(sum->suspended_ns, frame->suspended_ns);
    sum->own_cpu_ns = u64_sum(sum->own_cpu_ns, frame->own_cpu_ns);
    sum->induced_cpu_ns = u64_sum(sum->induced_cpu_ns, frame->induced_cpu_ns);
    sum->spawns = first ? frame->spawns : cell_add(sum->spawns, frame->spawns);
    combine_row(sum, &sum->total, frame, &frame->total, match, first);
    combine_row(sum, &sum->idle, frame, &frame->idle, match, first);
    combine_row(sum, &sum->unattributed, frame, &frame->unattributed, match, first);
    combine_machine(sum, frame);
    combine_metrics(sum, frame);
}

void combine_keyed_rows(struct frame *sum, const struct frame *frame,
                        const struct event_match *match)
{
    for (enum row_kind_id kind = 0; row_kind_exists(kind); kind++) {
        VEC_FOREACH (row, &frame->keyed[kind]) {
            bool first;
            struct keyed_row *summed = keyed_rows_find_or_add(sum, kind, row->key, &first);
            summed->core_type = row->core_type;
            summed->offline = row->offline && (first || summed->offline);
            combine_row(sum, &summed->row, frame, &row->row, match, first);
        }
    }
}

struct event_match combine_match_events(const struct frame_event *events, size_t count,
                                        const struct frame *frame)
{
    struct event_match match = {.count = count};
    bool taken[FRAME_EVENT_LIMIT] = {0};
    for (size_t i = 0; i < count; i++) {
        match.source[i] = NO_EVENT;
        for (size_t at = 0; at < frame->event_count && match.source[i] == NO_EVENT; at++) {
            if (!taken[at] && event_names_equal(events[i].name, frame->events[at].name)) {
                taken[at] = true;
                match.source[i] = (int)at;
            }
        }
    }
    return match;
}

struct frame *combine_copy(const struct frame *frame, const struct frame_event *events,
                           size_t event_count, field_set fields)
{
    struct frame *copy = frame_create_with_fields(events, event_count, fields);
    struct event_match match = combine_match_events(events, event_count, frame);
    combine_totals(copy, frame, &match, true);
    combine_keyed_rows(copy, frame, &match);
    vec_reserve(&copy->tasks, frame->tasks.count);
    struct map processes = {0};
    VEC_FOREACH (task, &frame->tasks) {
        struct row *row = &frame_add_task(copy, &task->info)->row;
        combine_row(copy, row, frame, &task->row, &match, true);
        combine_process(copy, row, &task->row, &processes);
    }
    map_free(&processes);
    VEC_FOREACH (note, &frame->notes)
        frame_add_note(copy, *note);
    return copy;
}
