#include "tests/support/frame_text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/strbuf.h"

static void put_numbers(struct strbuf *out, const char *label, const uint64_t *numbers,
                        size_t count)
{
    strbuf_puts(out, label);
    for (size_t i = 0; i < count; i++)
        strbuf_printf(out, " %" PRIu64, numbers[i]);
}

#define NUMBERS(out, label, ...)                                                                   \
    put_numbers(out, label, (uint64_t[]){__VA_ARGS__}, ARRAY_COUNT(((uint64_t[]){__VA_ARGS__})))

static void put_text(struct strbuf *out, const char *text)
{
    strbuf_puts(out, text ? " \"" : " null");
    for (; text && *text; text++)
        strbuf_printf(out, *text >= ' ' && *text <= '~' ? "%c" : "\\x%02x", (uint8_t)*text);
    if (text)
        strbuf_putc(out, '"');
}

static void put_event(struct strbuf *out, const struct frame_event *event)
{
    NUMBERS(out, "\nevent", event->level, event->state, event->enabled_ns, event->running_ns,
            event->measured_ns);
    strbuf_printf(out, " %a", event->scale);
    put_text(out, event->name);
    put_text(out, event->unit);
    put_text(out, event->why);
}

static void put_cell(struct strbuf *out, struct cell cell)
{
    strbuf_printf(out, " %" PRIu64 ":%s", cell.value, quality_word(cell.quality));
}

static void put_key(struct strbuf *out, const struct key_layout *layout, union key key)
{
    struct strbuf text = {0};
    key_append_text(&text, layout, key);
    put_text(out, strbuf_text(&text));
    strbuf_free(&text);
    for (size_t i = 0; i < key_member_count(layout); i++) {
        const struct task_key *task = key_member(layout, key, i).task;
        if (layout->members[i].type == KEY_TYPE_TASK && task->id)
            NUMBERS(out, " task", task->id, task->pid, task->tid);
    }
}

static void put_fields(struct strbuf *out, const struct field_values *values, field_set fields)
{
    enum field_id ids[FIELD_COUNT];
    size_t count = fields_in_csv_order(fields_common(field_values_given(values), fields), ids);
    for (size_t at = 0; at < count; at++) {
        enum field_id id = ids[at];
        strbuf_printf(out, " %s", field_table[id].name);
        put_cell(out, field_values_get(values, id));
        for (unsigned i = 0; field_table[id].kind == FIELD_HISTOGRAM && i < HISTOGRAM_BUCKETS; i++)
            if (histogram_at(field_values_histogram(values, id), i))
                NUMBERS(out, " bucket", i, histogram_at(field_values_histogram(values, id), i));
        if (field_table[id].kind != FIELD_BREAKDOWN)
            continue;
        const struct breakdown *breakdown = field_values_breakdown(values, id);
        for (size_t i = 0; i < breakdown_count(breakdown); i++) {
            put_key(out, &field_table[id].key, breakdown->entries[i].key);
            put_numbers(out, "", breakdown->entries[i].values, field_part_count(id));
        }
    }
}

/* What format 1 does not have comes last, and only where it is set. */
static void put_row(struct strbuf *out, const char *label, const struct row *row, size_t events)
{
    strbuf_puts(out, label);
    put_cell(out, row->cpu_ns);
    put_cell(out, field_values_get(row->fields, FIELD_SYSTEM_NS));
    for (size_t i = 0; i < events; i++)
        put_cell(out, row->counts[i]);
    put_fields(out, row->fields, fields_without(FIELDS_ALL, FIELDS(FIELD_SYSTEM_NS)));
    put_fields(out, row->process ? row->process->fields : NULL, FIELDS_ALL);
}

static void put_field_names(struct strbuf *out, field_set fields, const uint64_t *missed_ns)
{
    enum field_id ids[FIELD_COUNT];
    size_t count = fields_in_csv_order(fields_without(fields, FIELDS(FIELD_SYSTEM_NS)), ids);
    for (size_t at = 0; at < count; at++) {
        enum field_id id = ids[at];
        strbuf_printf(out, "\nfield %s", field_table[id].name);
        if (missed_ns && missed_ns[id])
            NUMBERS(out, " missed", missed_ns[id]);
    }
}

static void put_metrics(struct strbuf *out, const struct run_metric *metrics, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        strbuf_puts(out, "\nmetric");
        put_text(out, metrics[i].name);
        put_text(out, metrics[i].formula);
    }
}

static void put_task(struct strbuf *out, const struct task_info *info)
{
    NUMBERS(out, "\ntask", info->id, info->process_id, info->pid, info->tid, info->ppid, info->uid,
            info->folded, info->thread_count, info->born_ns, info->ended_ns, info->process_exited);
    put_text(out, info->name);
    put_text(out, info->process_name);
    put_text(out, info->parent_name);
    put_text(out, info->user);
    put_text(out, info->cgroup);
    if (info->full_name || info->full_parent_name || info->command || info->ours ||
        info->relabelled) {
        put_text(out, info->full_name);
        put_text(out, info->full_parent_name);
        put_text(out, info->command);
        NUMBERS(out, "", info->ours, info->relabelled);
    }
}

static void put_profile(struct strbuf *out, const struct profile *profile)
{
    const struct profile_setup *setup = &profile->setup;
    NUMBERS(out, "\nprofile", setup->unit, setup->mode, setup->value, setup->asked,
            setup->call_graph, setup->user_only, profile->samples, profile->weight, profile->lost,
            profile->throttled, profile->measured_ns);
    put_text(out, setup->event);
    VEC_FOREACH (object, &profile->objects) {
        NUMBERS(out, "\nobject", object->id, object->kernel);
        put_text(out, object->name);
        put_text(out, object->hint);
    }
    VEC_FOREACH (site, &profile->sites) {
        NUMBERS(out, "\nsite", site->object, site->pending, site->offset);
        put_text(out, site->symbol);
    }
    VEC_FOREACH (stack, &profile->stacks)
        for (uint32_t i = 0; i < stack->depth; i++)
            NUMBERS(out, i == 0 ? "\nstack" : "", stack->sites[i]);
    VEC_FOREACH (hit, &profile->hits)
        NUMBERS(out, "\nhit", hit->task, hit->cpu, hit->stack, hit->samples, hit->weight);
}

char *frame_text(const struct frame *frame)
{
    struct strbuf out = {0};
    NUMBERS(&out, "\nframe", frame->seq, frame->interval_count, frame->start_ns, frame->elapsed_ns,
            frame->read_error_ns, frame->interval_ns, frame->suspended_ns, frame->own_cpu_ns,
            frame->induced_cpu_ns);
    put_cell(&out, frame->spawns);
    for (size_t i = 0; i < FRAME_CLOCK_COUNT; i++)
        NUMBERS(&out, "\nclock", frame->clocks[i].value_ns, frame->clocks[i].reference_ns,
                frame->clocks[i].error_ns);
    for (size_t i = 0; i < frame->event_count; i++)
        put_event(&out, &frame->events[i]);
    put_row(&out, "\ntotal", &frame->total, frame->event_count);
    put_row(&out, "\nidle", &frame->idle, frame->event_count);
    put_row(&out, "\nunattributed", &frame->unattributed, frame->event_count);
    VEC_FOREACH (cpu, &frame->cpus) {
        NUMBERS(&out, "\ncpu", cpu->cpu, cpu->core_type, cpu->offline);
        put_row(&out, "", &cpu->row, frame->event_count);
    }
    for (enum row_kind_id kind = ROWS_OF_CPUS + 1; row_kind_exists(kind); kind++) {
        VEC_FOREACH (row, &frame->keyed[kind]) {
            strbuf_printf(&out, "\n%s %d", row_kind_table[kind].word, row->offline);
            put_key(&out, &row_kind_table[kind].key, row->key);
            put_row(&out, "", &row->row, frame->event_count);
        }
    }
    VEC_FOREACH (task, &frame->tasks) {
        put_task(&out, &task->info);
        put_row(&out, "", &task->row, frame->event_count);
    }
    VEC_FOREACH (note, &frame->notes) {
        strbuf_puts(&out, "\nnote");
        put_text(&out, *note);
    }
    if (frame->run_number || frame->induced_unknown)
        NUMBERS(&out, "\nmore", frame->run_number, frame->induced_unknown);
    if (frame->exact_cpu_intervals)
        NUMBERS(&out, "\nexact CPU time over", frame->exact_cpu_intervals);
    put_field_names(&out, frame->fields, frame->field_missed_ns);
    put_fields(&out, frame->machine, FIELDS_ALL);
    put_metrics(&out, frame->metrics, frame->metric_count);
    if (frame->profile)
        put_profile(&out, frame->profile);
    return strbuf_take(&out);
}

char *frame_text_of_run(const struct run_info *run)
{
    struct strbuf out = {0};
    NUMBERS(&out, "run", run->whole_machine, run->has_pmu);
    const char *texts[] = {run->version, run->clock, run->source, run->target, run->host};
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        put_text(&out, texts[i]);
    VEC_FOREACH (event, &run->events)
        put_event(&out, event);
    put_metrics(&out, run->metrics.items, run->metrics.count);
    put_field_names(&out, run->fields, NULL);
    return strbuf_take(&out);
}

bool frame_text_equal(const struct frame *a, const struct frame *b)
{
    if (!a || !b)
        return false;
    char *first = frame_text(a), *second = frame_text(b);
    bool equal = strcmp(first, second) == 0;
    if (!equal)
        fprintf(stderr, "one frame:%s\nthe other:%s\n", first, second);
    free(first);
    free(second);
    return equal;
}
