#include "output/json_comparison.h"

#include "output/json.h"

static void write_quality(struct strbuf *out, enum quality quality)
{
    if (quality != QUALITY_EXACT)
        json_string(out, "quality", quality_word(quality));
}

void json_runs_write(struct strbuf *out, const struct runs *runs)
{
    if (!runs)
        return;
    json_open(out, "runs", '{');
    json_count(out, "count", runs->count);
    json_open(out, "values", '{');
    for (size_t i = 0; i < runs->quantities.count; i++) {
        const struct run_figures *figures = &runs->figures.items[i];
        json_open(out, runs->quantities.items[i].key, '{');
        json_number(out, "mean", figures->description.mean);
        json_number(out, "stddev", figures->description.stddev);
        json_number(out, "median", figures->description.median);
        json_number(out, "min", figures->description.min);
        json_number(out, "max", figures->description.max);
        if (figures->count != runs->count)
            json_count(out, "count", figures->count);
        write_quality(out, figures->mean.quality);
        if (!value_is_known(figures->mean))
            json_string(out, "why", figures->mean.why);
        json_close(out, '}');
    }
    json_close(out, '}');
    json_close(out, '}');
}

static void write_side(struct strbuf *out, const char *key, const struct side *side, size_t count)
{
    json_open(out, key, '{');
    json_string(out, "target", side->run->target);
    json_string(out, "host", side->run->host);
    json_string(out, "source", side->run->source);
    json_count(out, "count", count);
    json_close(out, '}');
}

static void write_values(struct strbuf *out, const struct comparison *comparison)
{
    json_open(out, "values", '{');
    VEC_FOREACH (compared, &comparison->values) {
        json_open(out, compared->quantity->key, '{');
        json_value(out, "before", compared->before);
        json_value(out, "after", compared->after);
        json_number(out, "change", compared->change.change);
        json_number(out, "low", compared->change.low);
        json_number(out, "high", compared->change.high);
        json_string(out, "verdict", direction_word(compared->change.direction));
        write_quality(out, quality_worse(compared->before.quality, compared->after.quality));
        if (compared->why)
            json_string(out, "why", compared->why);
        json_close(out, '}');
    }
    json_close(out, '}');
}

static void write_presence(struct strbuf *out, enum presence presence)
{
    if (presence != PRESENT_ON_BOTH)
        json_string(out, "only", presence == PRESENT_BEFORE ? "before" : "after");
}

static void write_task_values(struct strbuf *out, const char *key, const struct task_changes *tasks,
                              const struct value *values)
{
    struct strbuf qualities = {0};
    json_open(out, key, '{');
    for (size_t i = 0; i < tasks->quantities.count; i++) {
        const char *name = tasks->quantities.items[i]->key;
        json_value(out, name, values[i]);
        if (values[i].quality != QUALITY_EXACT)
            json_string(&qualities, name, quality_word(values[i].quality));
    }
    if (qualities.length)
        strbuf_printf(out, ",\"quality\":{%s}", qualities.bytes);
    json_close(out, '}');
    strbuf_free(&qualities);
}

static void write_tasks(struct strbuf *out, const struct task_changes *tasks)
{
    json_open(out, "tasks", '[');
    VEC_FOREACH (task, &tasks->list) {
        json_open(out, NULL, '{');
        json_string(out, "name", task->name);
        write_presence(out, task->presence);
        write_task_values(out, "before", tasks, task->before);
        write_task_values(out, "after", tasks, task->after);
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void write_functions(struct strbuf *out, const struct profile_diff *functions)
{
    json_open(out, "symbols", '[');
    VEC_FOREACH (change, &functions->changes) {
        if (change->before == 0 && change->after == 0)
            continue;
        json_open(out, NULL, '{');
        json_string(out, "symbol", change->function.symbol);
        json_string(out, "signature", change->function.signature);
        json_string(out, "object", change->function.object->name);
        write_presence(out, presence_of_function(change));
        json_number(out, "before", change->before);
        json_number(out, "after", change->after);
        json_close(out, '}');
    }
    json_close(out, ']');
}

void json_comparison_write(struct strbuf *out, const struct comparison *comparison)
{
    if (!comparison)
        return;
    json_open(out, "comparison", '{');
    json_string(out, "basis", comparison->basis == BASIS_RUN ? "run" : "second");
    json_bool(out, "paired", comparison->sides.paired);
    write_side(out, "before", &comparison->sides.before, comparison->before_count);
    write_side(out, "after", &comparison->sides.after, comparison->after_count);
    write_values(out, comparison);
    write_tasks(out, &comparison->tasks);
    write_functions(out, &comparison->functions);
    json_open(out, "notes", '[');
    VEC_FOREACH (note, &comparison->notes)
        json_string(out, NULL, *note);
    json_close(out, ']');
    json_close(out, '}');
}
