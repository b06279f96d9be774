#include "compare/comparison.h"

#include <math.h>
#include <string.h>
#include <strings.h>

/* One side's values of one quantity. */
struct gathered {
    struct observed observed;
    struct value worst; /* the known value of the worst quality, or why there is none */
};

static void gather(struct gathered *gathered, struct value value)
{
    sample *values = &gathered->observed.values;
    if (!values->count || (value_is_known(value) && value.quality > gathered->worst.quality))
        gathered->worst = value;
    if (value_is_known(value))
        vec_push(values, value.number);
}

static struct value amount_in_run(const struct quantity *quantity, const struct side *side,
                                  size_t nth)
{
    const struct frame *run = side->series->runs.items[nth];
    return quantity_amount(quantity, run, &run->total);
}

static struct gathered gather_runs(const struct quantity *quantity, const struct side *side)
{
    struct gathered gathered = {.observed = {.level = NAN, .step = quantity->counted}};
    for (size_t i = 0; i < side->series->runs.count; i++)
        gather(&gathered, amount_in_run(quantity, side, i));
    return gathered;
}

/* Leaves out the pairs that lack a value, unless all do: then each side is shown alone. */
static void keep_pairs(const struct comparison *comparison, const struct quantity *quantity,
                       struct gathered *before, struct gathered *after)
{
    double before_mean = statistics_describe(&before->observed.values).mean;
    double after_mean = statistics_describe(&after->observed.values).mean;
    before->observed.values.count = after->observed.values.count = 0;
    for (size_t i = 0; i < comparison->after_count; i++) {
        struct value first = amount_in_run(quantity, &comparison->sides.before, i);
        struct value second = amount_in_run(quantity, &comparison->sides.after, i);
        if (value_is_known(first) && value_is_known(second)) {
            vec_push(&before->observed.values, first.number);
            vec_push(&after->observed.values, second.number);
        }
    }
    if (!after->observed.values.count) {
        before->observed.level = before_mean;
        after->observed.level = after_mean;
    }
}

static struct gathered gather_stretches(const struct quantity *quantity, const struct side *side,
                                        bool per_second)
{
    const struct series *series = side->series;
    struct value (*get)(const struct quantity *, const struct frame *, const struct row *) =
        per_second ? quantity_rate : quantity_amount;
    struct gathered gathered = {0};
    VEC_FOREACH (stretch, &series->stretches)
        gather(&gathered, get(quantity, *stretch, &(*stretch)->total));
    if (gathered.observed.values.count < COMPARISON_LEAST_STRETCHES)
        gathered.observed.values.count = 0;
    gathered.worst = get(quantity, series->whole, &series->whole->total);
    gathered.observed.level = value_is_known(gathered.worst) ? gathered.worst.number : NAN;
    if (per_second && quantity->counted && series->stretch_ns)
        gathered.observed.step = 1e9 / (double)series->stretch_ns;
    return gathered;
}

/* Each time has a third of the risk, so its verdict does not depend on what else is counted. */
static double risk_for(const struct comparison *comparison, const struct quantity *quantity)
{
    size_t sharing = quantity_is_time(quantity) ? 1 : u64_max(comparison->sharing_count, 1);
    return COMPARISON_RISK / 3 / (double)sharing;
}

static void withhold(struct compared *compared, const char *why)
{
    compared->change = (struct change){.change = NAN, .low = NAN, .high = NAN};
    compared->why = why;
}

static void explain(const struct comparison *comparison, struct compared *compared)
{
    struct value before = compared->before, after = compared->after;
    if (!value_is_known(before) && !value_is_known(after))
        withhold(compared, after.why);
    else if (!value_is_known(before))
        withhold(compared, "not in the baseline");
    else if (!value_is_known(after))
        withhold(compared, "only in the baseline");
    else if ((before.quality == QUALITY_USER_ONLY) != (after.quality == QUALITY_USER_ONLY))
        withhold(compared, "one side was counted in user mode only");
    else if (isnan(compared->change.change))
        compared->why = before.number == 0 ? "the baseline is 0" : "the baseline is negative";
    else if (!compared->change.has_spread)
        compared->why = comparison->basis == BASIS_RUN ? "too few runs" : "too few intervals";
}

static struct compared compare(const struct comparison *comparison, const struct quantity *quantity)
{
    const struct sides *sides = &comparison->sides;
    struct compared compared = {.quantity = quantity};
    struct gathered before, after;
    enum design design = sides->paired ? DESIGN_PAIRED : DESIGN_APART;
    enum growth growth = GROWTH_UNKNOWN;
    if (comparison->basis == BASIS_RUN) {
        before = gather_runs(quantity, &sides->before);
        after = gather_runs(quantity, &sides->after);
        if (sides->paired)
            keep_pairs(comparison, quantity, &before, &after);
    } else {
        design = DESIGN_STRETCHES;
        growth = quantity_growth(quantity, sides->after.series->whole);
        if (growth == GROWTH_UNKNOWN)
            growth = quantity_growth(quantity, sides->before.series->whole);
        compared.per_second = growth == GROWTH_LINEAR;
        before = gather_stretches(quantity, &sides->before, compared.per_second);
        after = gather_stretches(quantity, &sides->after, compared.per_second);
    }
    compared.change = statistics_compare(&before.observed, &after.observed, design,
                                         risk_for(comparison, quantity));
    compared.before = before.worst;
    compared.after = after.worst;
    if (value_is_known(compared.before))
        compared.before.number = compared.change.before;
    if (value_is_known(compared.after))
        compared.after.number = compared.change.after;
    explain(comparison, &compared);
    if (growth == GROWTH_OTHER)
        withhold(&compared, "it is neither a count nor a ratio, so the durations would decide");
    vec_free(&before.observed.values);
    vec_free(&after.observed.values);
    return compared;
}

struct compared comparison_judge(const struct comparison *comparison,
                                 const struct quantity *quantity)
{
    VEC_FOREACH (listed, &comparison->values)
        if (strcasecmp(listed->quantity->key, quantity->key) == 0)
            return *listed;
    return compare(comparison, quantity);
}

static bool has_value(const struct quantity *quantity, const struct side *side)
{
    const struct frame *whole = side->series->whole;
    return value_is_known(quantity_amount(quantity, whole, &whole->total));
}

static void PRINTF_LIKE(2, 3) add_note(struct comparison *comparison, const char *format, ...)
{
    struct strbuf note = {0};
    va_list arguments;
    va_start(arguments, format);
    strbuf_vprintf(&note, format, arguments);
    va_end(arguments);
    vec_push(&comparison->notes, arena_strdup(&comparison->arena, strbuf_text(&note)));
    strbuf_free(&note);
}

static void note_difference(struct comparison *comparison, const char *what, const char *before,
                            const char *after)
{
    if (before && after && strcmp(before, after) != 0)
        add_note(comparison, "the baseline has another %s: %s, not %s", what, before, after);
}

static void note_lone_events(struct comparison *comparison, const struct side *with,
                             const struct side *without, const char *words)
{
    struct strbuf names = {0};
    VEC_FOREACH (quantity, &comparison->quantities)
        if (quantity->kind == QUANTITY_EVENT && has_value(quantity, with) &&
            !has_value(quantity, without))
            strbuf_printf(&names, "%s%s", names.length ? ", " : "", quantity->key);
    if (names.length)
        add_note(comparison, "%s %s", words, names.bytes);
    strbuf_free(&names);
}

/* As after --duration or a quit. The command is the first process that the run met. */
static bool was_cut_short(const struct side *side)
{
    const struct task_info *first = NULL;
    VEC_FOREACH (task, &side->summary->tasks)
        if (task->info.pid && (!first || task->info.process_id < first->process_id))
            first = &task->info;
    return !side->summary->run_number && first && !first->process_exited;
}

static void note_circumstances(struct comparison *comparison)
{
    const struct side *before = &comparison->sides.before, *after = &comparison->sides.after;
    note_difference(comparison, "host", before->run->host, after->run->host);
    note_difference(comparison, "source", before->run->source, after->run->source);
    if (before->run->whole_machine != after->run->whole_machine)
        add_note(comparison, "one side is the whole machine, and the other only some tasks");
    if (comparison->basis == BASIS_RUN && (was_cut_short(before) || was_cut_short(after)))
        add_note(comparison, "a command had not ended, so counts depend on how long it was "
                             "watched; compare rates, as with -M 'rate=page-faults/s'");
    note_lone_events(comparison, before, after, "the events differ: only the baseline has");
    note_lone_events(comparison, after, before, "the events differ: the baseline lacks");
    const struct profile *old = before->summary->profile, *new = after->summary->profile;
    if (!old != !new)
        add_note(comparison, "functions are not compared: %s",
                 old ? "only the baseline has a profile; add -g or -F"
                     : "the baseline has no profile");
    else if (old && !comparison->functions.comparable)
        add_note(comparison, "functions are not compared: the baseline sampled %s, not %s",
                 old->setup.event, new->setup.event);
    else if (old && old->setup.user_only != new->setup.user_only)
        add_note(comparison, "one side was sampled in user mode only, so lacks the kernel");
}

static size_t count_of(const struct comparison *comparison, const struct side *side)
{
    return comparison->basis == BASIS_RUN ? side->series->runs.count
                                          : side->series->whole->interval_count;
}

void comparison_build(struct comparison *comparison, const struct sides *sides,
                      const struct view *view)
{
    *comparison = (struct comparison){
        .sides = *sides,
        .basis = sides_basis(sides),
        .quantities = quantity_list_create(sides->after.run, sides->after.series->whole,
                                           sides->before.series->whole),
    };
    comparison->before_count = count_of(comparison, &sides->before);
    comparison->after_count = count_of(comparison, &sides->after);
    if (sides->paired)
        comparison->before_count = comparison->after_count =
            u64_min(comparison->before_count, comparison->after_count);
    VEC_FOREACH (quantity, &comparison->quantities)
        comparison->sharing_count += !quantity_is_time(quantity) &&
                                     has_value(quantity, &sides->before) &&
                                     has_value(quantity, &sides->after);
    VEC_FOREACH (quantity, &comparison->quantities)
        if (quantity->kind != QUANTITY_ELAPSED || comparison->basis == BASIS_RUN)
            vec_push(&comparison->values, compare(comparison, quantity));
    task_changes_build(&comparison->tasks, sides, &comparison->quantities, view);
    struct profile_side before = side_profile(&comparison->sides.before, comparison->basis);
    struct profile_side after = side_profile(&comparison->sides.after, comparison->basis);
    profile_diff_build(&comparison->functions, &before, &after);
    note_circumstances(comparison);
}

void comparison_free(struct comparison *comparison)
{
    task_changes_free(&comparison->tasks);
    profile_diff_free(&comparison->functions);
    vec_free(&comparison->values);
    vec_free(&comparison->notes);
    quantity_list_free(&comparison->quantities);
    arena_free(&comparison->arena);
}
