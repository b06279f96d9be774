#include "app/selection.h"

#include "base/mem.h"
#include "model/event_name.h"
#include "table/expectation.h"
#include "table/metric.h"

static struct event *find_event(const event_list *events, const char *name)
{
    VEC_FOREACH (event, events) {
        if (event_names_equal(event->name, name))
            return event;
    }
    return NULL;
}

/* Unlike catalog_parse, it takes an empty text: a formula may need no event. */
static bool parse_events(const struct selection *selection, const char *text, event_list *events,
                         struct error *error)
{
    return !text || !*text || catalog_parse(selection->catalog, text, events, error);
}

static bool add_events(struct selection *selection, const char *text, bool asked,
                       struct error *error)
{
    if (!parse_events(selection, text, &selection->events, error))
        return false;
    event_list named = {0};
    parse_events(selection, text, &named, NULL);
    VEC_FOREACH (event, &named) {
        struct event *added = find_event(&selection->events, event->name);
        if (added)
            added->unasked = false;
        if (asked)
            vec_push(&selection->asked, mem_strdup(event->name));
    }
    event_list_free(&named);
    return true;
}

/* Whether all of them can be counted here, if need be from /proc. */
static bool check_events_work(const struct selection *selection, const char *text,
                              struct error *error)
{
    event_list events = {0};
    struct strbuf why = {0};
    bool ok = parse_events(selection, text, &events, error);
    VEC_FOREACH (event, &events) {
        strbuf_clear(&why);
        if (ok && event->role == ROLE_NONE &&
            catalog_probe(selection->catalog, event->name, &why) >= SUPPORT_UNSUPPORTED)
            ok = error_fail(error, "%s cannot be counted: %s", event->name, strbuf_text(&why));
    }
    strbuf_free(&why);
    event_list_free(&events);
    return ok;
}

static bool add_topdown(struct selection *selection, bool asked, struct error *error)
{
    struct topdown topdown;
    struct strbuf needed = {0};
    bool ok = catalog_topdown(selection->catalog, &topdown, error) &&
              add_events(selection, topdown.events, asked, error);
    for (size_t i = 0; ok && i < topdown.metric_count; i++)
        ok = metric_add(&selection->derived, &topdown.metrics[i], &needed, error);
    strbuf_free(&needed);
    return ok;
}

static bool add_part(struct selection *selection, const struct preset_part *part, bool asked,
                     struct error *error)
{
    if (part->topdown)
        return add_topdown(selection, asked, error);
    struct strbuf needed = {0};
    bool ok =
        add_events(selection, part->events, asked, error) &&
        (!part->metric.name || metric_add(&selection->derived, &part->metric, &needed, error)) &&
        add_events(selection, needed.bytes, asked, error);
    strbuf_free(&needed);
    return ok;
}

/* The default preset keeps what the machine lacks, so that the outputs say why it is missing. */
static bool add_preset(struct selection *selection, const struct preset *preset, bool asked,
                       struct error *error)
{
    selection->preset = preset;
    bool is_default = preset == selection->options->presets.list.items;
    VEC_FOREACH (part, &preset->parts) {
        if (part->optional && !is_default && !check_events_work(selection, part->events, NULL))
            continue;
        if (!add_part(selection, part, asked, error))
            return error_prefix(error, "preset %s", preset->name);
    }
    VEC_FOREACH (event, &selection->events)
        event->unasked = is_default && !asked;
    return true;
}

static bool add_metrics(struct selection *selection, struct error *error)
{
    const struct options *options = selection->options;
    VEC_FOREACH (definition, &options->metrics) {
        /* A config file is shared among machines, and must not keep one from starting. */
        bool asked = !options_setting(options, *definition)->place;
        struct strbuf needed = {0};
        bool ok = metric_add_text(&selection->derived, *definition, &needed, error) &&
                  add_events(selection, needed.bytes, asked, error);
        strbuf_free(&needed);
        if (!ok)
            return options_blame(options, *definition, error);
    }
    return true;
}

static bool add_expected(struct selection *selection, struct error *error)
{
    const struct options *options = selection->options;
    VEC_FOREACH (condition, &options->expectations) {
        struct strbuf needed = {0};
        struct expectation *expectation = expectation_parse(
            *condition, selection->derived.metrics.items, selection->derived.metrics.count, error);
        if (expectation)
            expectation_list_events(expectation, &needed);
        bool ok = expectation && add_events(selection, needed.bytes, false, error);
        expectation_destroy(expectation);
        strbuf_free(&needed);
        if (!ok)
            return options_blame(options, *condition, error);
    }
    return true;
}

static bool add_chosen(struct selection *selection, struct error *error)
{
    const struct options *options = selection->options;
    if (options->preset) {
        const struct preset *preset = presets_find(&options->presets, options->preset, error);
        if (!preset || !add_preset(selection, preset, true, error))
            return options_blame(options, options->preset, error);
    } else if (!options->events.count && !options->topdown &&
               !add_preset(selection, options->presets.list.items, false, error)) {
        return false;
    }
    VEC_FOREACH (text, &options->events) {
        selection->preset = NULL;
        if (!add_events(selection, *text, true, error))
            return options_blame(options, *text, error);
    }
    return !options->topdown || add_topdown(selection, true, error);
}

bool selection_init(struct selection *selection, const struct options *options,
                    struct catalog *catalog, struct error *error)
{
    *selection = (struct selection){.options = options, .catalog = catalog};
    return add_chosen(selection, error) && add_metrics(selection, error) &&
           add_expected(selection, error);
}

void selection_free(struct selection *selection)
{
    event_list_free(&selection->events);
    run_info_free(&selection->derived);
    name_list_free(&selection->asked);
}

bool selection_check_counted(const struct selection *selection, const struct frame_event *opened,
                             size_t count, struct error *error)
{
    const struct frame_event *first = NULL;
    VEC_FOREACH (name, &selection->asked) {
        for (const struct frame_event *event = opened; event < opened + count; event++) {
            if (!event_names_equal(event->name, *name))
                continue;
            if (quality_has_value(event->state))
                return true;
            first = first ? first : event;
        }
    }
    return !first || error_fail(error, "cannot count %s%s: %s", first->name,
                                selection->asked.count > 1 ? " or any other event asked for" : "",
                                first->why ? first->why : quality_word(first->state));
}

static bool needs_only(const struct selection *selection, const struct run_metric *metric)
{
    struct formula *formula = formula_parse(metric->formula, selection->derived.metrics.items,
                                            selection->derived.metrics.count, NULL);
    struct strbuf text = {0};
    event_list needed = {0};
    if (formula)
        formula_list_events(formula, &text);
    bool has_all = formula && parse_events(selection, text.bytes, &needed, NULL);
    VEC_FOREACH (event, &needed)
        has_all = has_all && find_event(&selection->events, event->name);
    event_list_free(&needed);
    strbuf_free(&text);
    formula_destroy(formula);
    return has_all;
}

static bool copy_without(struct selection *next, const struct selection *selection,
                         const char *name, struct error *error)
{
    const struct event *dropped = find_event(&selection->events, name);
    if (!dropped)
        return error_usage(error, "'%.80s' is not being counted", name);
    next->preset = selection->preset;
    VEC_FOREACH (event, &selection->events) {
        if (event != dropped)
            event_copy(vec_push(&next->events, (struct event){0}), event);
    }
    struct strbuf unused = {0};
    VEC_FOREACH (metric, &selection->derived.metrics) {
        if (needs_only(next, metric))
            metric_add(&next->derived, metric, &unused, NULL);
    }
    strbuf_free(&unused);
    return true;
}

static bool preset_works(const struct selection *selection, const struct preset *preset)
{
    VEC_FOREACH (part, &preset->parts) {
        if (part->topdown ? !catalog_topdown(selection->catalog, &(struct topdown){0}, NULL)
                          : !part->optional && !check_events_work(selection, part->events, NULL))
            return false;
    }
    return true;
}

/* The round ends with the events given with -e, if any, so that there is a way back to them. */
static bool choose_next_preset(struct selection *next, const struct selection *selection,
                               struct error *error)
{
    const struct options *options = selection->options;
    const struct preset *presets = options->presets.list.items;
    size_t preset_count = options->presets.list.count;
    size_t round = preset_count + (options->events.count > 0 || options->topdown);
    size_t current = selection->preset ? (size_t)(selection->preset - presets) : preset_count;
    for (size_t step = 1; step < round; step++) {
        size_t at = (current + step) % round;
        if (at == preset_count)
            return selection_init(next, options, selection->catalog, error);
        if (preset_works(selection, &presets[at]))
            return add_preset(next, &presets[at], false, error) && add_metrics(next, error) &&
                   add_expected(next, error);
    }
    return error_fail(error, "no other preset works on this machine");
}

bool selection_command(struct selection *selection, const struct command *command,
                       struct error *error)
{
    if (command->kind == COMMAND_ADD_EVENT)
        return add_events(selection, command->argument, false, error);
    struct selection next = {.options = selection->options, .catalog = selection->catalog};
    bool ok = command->kind == COMMAND_DROP_EVENT
                  ? copy_without(&next, selection, command->argument, error)
                  : choose_next_preset(&next, selection, error);
    selection_free(ok ? selection : &next);
    if (ok)
        *selection = next;
    return ok;
}
