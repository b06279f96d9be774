#include "cli/option_value.h"

#include <string.h>
#include <strings.h>

#include "base/units.h"
#include "cli/argument.h"
#include "cli/option_set.h"

bool option_flag(void *field, const char *text, struct error *error)
{
    return argument_boolean(text, field, error);
}

bool option_text(void *field, const char *text, struct error *error)
{
    *(const char **)field = text;
    return *text || error_usage(error, "the value is empty");
}

bool option_texts(void *field, const char *text, struct error *error)
{
    return option_text(vec_push((text_list *)field, NULL), text, error);
}

bool option_positive(void *field, const char *text, struct error *error)
{
    return argument_positive(text, field, error);
}

bool option_warmup(void *field, const char *text, struct error *error)
{
    uint64_t *runs = field;
    return units_parse_count(text, runs, error) &&
           (*runs <= OPTION_RUN_LIMIT || error_usage(error, "there can be at most %s runs",
                                                     units_grouped_count(OPTION_RUN_LIMIT).text));
}

bool option_runs(void *field, const char *text, struct error *error)
{
    return argument_positive(text, field, error) && option_warmup(field, text, error);
}

bool option_children(void *field, const char *text, struct error *error)
{
    bool wanted;
    if (!argument_boolean(text, &wanted, error))
        return false;
    *(enum children_choice *)field = wanted ? CHILDREN_YES : CHILDREN_NO;
    return true;
}

bool option_rows(void *field, const char *text, struct error *error)
{
    uint64_t rows;
    if (!argument_positive(text, &rows, error))
        return false;
    *(size_t *)field = u64_min(rows, SIZE_MAX);
    return true;
}

bool option_ring_pages(void *field, const char *text, struct error *error)
{
    uint64_t asked;
    if (!argument_positive(text, &asked, error))
        return false;
    if (asked > OPTION_RING_PAGE_LIMIT)
        return error_usage(error, "a ring can have at most %s pages",
                           units_grouped_count(OPTION_RING_PAGE_LIMIT).text);
    size_t pages = 1;
    while (pages < asked)
        pages *= 2;
    *(size_t *)field = pages;
    return true;
}

bool option_history(void *field, const char *text, struct error *error)
{
    uint64_t *bytes = field;
    if (!units_parse_bytes(text, bytes, error))
        return false;
    return *bytes >= OPTION_LEAST_HISTORY_BYTES ||
           error_usage(error, "%s is too little: give a size from 64K up, such as 32M",
                       units_bytes(*bytes).text);
}

bool option_interval_ms(void *field, const char *text, struct error *error)
{
    return argument_interval(text, NS_PER_MS, field, error);
}

bool option_interval_s(void *field, const char *text, struct error *error)
{
    return argument_interval(text, NS_PER_S, field, error);
}

bool option_delay(void *field, const char *text, struct error *error)
{
    if (strcmp(text, "-1") != 0)
        return units_parse_time(text, NS_PER_MS, field, error);
    *(uint64_t *)field = OPTIONS_START_DISABLED;
    return true;
}

bool option_duration(void *field, const char *text, struct error *error)
{
    uint64_t *ns = field;
    if (!units_parse_time(text, NS_PER_S, ns, error))
        return false;
    return *ns > 0 || error_usage(error, "it must be longer than 0");
}

/* Only the letter's case tells 10m, which is minutes, from 10M. */
bool option_keep(void *field, const char *text, struct error *error)
{
    struct keep *keep = field;
    uint64_t amount;
    bool has_unit = text[strspn(text, "0123456789. ")] != '\0';
    if (has_unit && !strchr(text, 'M') && units_parse_time(text, NS_PER_S, &amount, NULL)) {
        /* Whoever means megabytes would lose all but the last few hours, and not be told. */
        int digits = (int)strspn(text, "0123456789");
        if (digits >= 3 && strcmp(text + digits, "m") == 0)
            return error_usage(error, "'%.20s' could be a size or a time: write %.*sM or %.*smin",
                               text, digits, text, digits, text);
        keep->ns = amount;
        return amount > 0 || error_usage(error, "it must be longer than 0");
    }
    if (!units_parse_bytes(text, &amount, NULL))
        return error_usage(error, "'%.60s' is neither a size such as 500M nor a time such as 7d",
                           text);
    keep->bytes = amount;
    return amount >= KEEP_LEAST_BYTES ||
           error_usage(error, "%s is too little: give a size from 64K up, or a time such as 7d",
                       units_bytes(amount).text);
}

bool option_moment(void *field, const char *text, struct error *error)
{
    return moment_parse(text, moment_now_ns(), field, error);
}

bool option_ago(void *field, const char *text, struct error *error)
{
    uint64_t age_ns;
    if (!units_parse_time(text, NS_PER_S, &age_ns, error))
        return false;
    *(struct moment *)field = moment_ago(age_ns, moment_now_ns());
    return true;
}

bool option_period(void *field, const char *text, struct error *error)
{
    uint64_t period;
    return argument_period(text, true, &period, error) && option_text(field, text, error);
}

bool option_cpus(void *field, const char *text, struct error *error)
{
    struct cpulist more;
    if (!cpulist_parse(&more, text) || cpulist_count(&more) == 0)
        return error_usage(error, "'%.80s' is not a list of CPUs such as 0,2-3", text);
    CPULIST_FOREACH (cpu, &more)
        cpulist_add(field, cpu);
    return true;
}

bool option_source(void *field, const char *text, struct error *error)
{
    size_t index;
    if (!argument_choice(text, argument_sources, &index, error))
        return false;
    *(enum source_kind *)field = (enum source_kind)index;
    return true;
}

bool option_clock(void *field, const char *text, struct error *error)
{
    static const char *const words[] = {"monotonic", "monotonic_raw", NULL};
    size_t raw;
    if (!argument_choice(text, words, &raw, error))
        return false;
    *(clockid_t *)field = raw ? CLOCK_MONOTONIC_RAW : CLOCK_MONOTONIC;
    return true;
}

bool option_per(void *field, const char *text, struct error *error)
{
    static const char *const words[] = {"wall", "cpu", NULL};
    size_t per_cpu_second;
    if (!argument_choice(text, words, &per_cpu_second, error))
        return false;
    *(bool *)field = per_cpu_second;
    return true;
}

bool option_call_graph(void *field, const char *text, struct error *error)
{
    return argument_call_graph(text, field, error);
}

bool option_group_by(void *field, const char *text, struct error *error)
{
    return group_by_parse(text, field, error);
}

bool option_mode(void *field, const char *text, struct error *error)
{
    static const char *const words[] = {[PROGRAM_MONITOR] = "monitor",
                                        [PROGRAM_LIST] = "list",
                                        [PROGRAM_LIST_NAMES] = "names",
                                        [PROGRAM_DOCTOR] = "doctor",
                                        [PROGRAM_HELP] = "help",
                                        [PROGRAM_VERSION] = "version",
                                        NULL};
    size_t index;
    if (!argument_choice(text, words, &index, error))
        return false;
    ((struct options *)field)->mode = (enum program_mode)index;
    return true;
}

/* Commas separate the items, and so do line ends, as in "$(pgrep nginx)". */
static bool split_list(struct arena *arena, const char *text, text_list *items, struct error *error)
{
    size_t count_before = items->count;
    for (const char *at = text; *(at += strspn(at, ",\n "));) {
        size_t digits = strspn(at, "0123456789");
        size_t length = digits && at[digits] == ' ' ? digits : strcspn(at, ",\n");
        vec_push(items, arena_strndup(arena, at, length));
        at += length;
    }
    return items->count > count_before || error_usage(error, "the list is empty");
}

bool option_processes(void *field, const char *text, struct error *error)
{
    struct options *options = field;
    return split_list(&options->arena, text, &options->processes, error);
}

bool option_tids(void *field, const char *text, struct error *error)
{
    struct options *options = field;
    text_list items = {0};
    bool ok = split_list(&options->arena, text, &items, error);
    VEC_FOREACH (item, &items)
        ok = ok && argument_id(*item, vec_push(&options->tids, 0), error);
    vec_free(&items);
    return ok;
}

bool option_users(void *field, const char *text, struct error *error)
{
    struct options *options = field;
    return split_list(&options->arena, text, &options->users, error);
}

bool option_metric(void *field, const char *text, struct error *error)
{
    struct options *options = field;
    if (strcasecmp(text, "TopdownL1") != 0)
        return option_texts(&options->metrics, text, error);
    options->topdown = true;
    return true;
}

bool option_versus(void *field, const char *text, struct error *error)
{
    struct options *options = field;
    options->versus = argument_words(text, &options->arena, error);
    return options->versus != NULL;
}

bool option_json(void *field, const char *text, struct error *error)
{
    struct options *options = field;
    options->format = OUTPUT_JSON;
    return option_flag(&options->batch, text, error);
}

bool option_csv(void *field, const char *text, struct error *error)
{
    struct options *options = field;
    options->format = OUTPUT_CSV;
    options->batch = true;
    return option_text(&options->separator, text, error);
}

bool option_control(void *field, const char *text, struct error *error)
{
    static const char scheme[] = "fifo:";
    struct options *options = field;
    if (strncmp(text, scheme, strlen(scheme)) == 0) {
        const char *paths = text + strlen(scheme);
        const char *comma = strchrnul(paths, ',');
        options->control_path = arena_strndup(&options->arena, paths, (size_t)(comma - paths));
        options->ack_path = *comma ? comma + 1 : NULL;
        if (comma > paths && (!*comma || comma[1]))
            return true;
    }
    return error_usage(error, "'%.80s' is not of the form fifo:CTL or fifo:CTL,ACK", text);
}
