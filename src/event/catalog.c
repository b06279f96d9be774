#include "event/catalog.h"

#include <string.h>

#include "base/mem.h"
#include "event/resolver.h"
#include "event/syntax.h"
#include "model/event_name.h"
#include "model/frame.h"
#include "os/topology.h"

struct catalog {
    struct resolver resolver;
    struct prober prober;
    struct code_events code;
    struct entries entries; /* the resolver's, which keeps their text, and then the code's */
};

struct catalog *catalog_create(const struct os *os)
{
    struct catalog *catalog = mem_zeroed(1, sizeof *catalog);
    resolver_init(&catalog->resolver, os);
    catalog->prober.os = os;
    return catalog;
}

void catalog_destroy(struct catalog *catalog)
{
    if (!catalog)
        return;
    resolver_free(&catalog->resolver);
    entries_free(&catalog->entries);
    free(catalog);
}

void catalog_set_code(struct catalog *catalog, struct code_events code)
{
    catalog->code = code;
}

static bool resolve(struct catalog *catalog, const char *name, event_list *found,
                    struct error *error)
{
    if (!event_name_is_uprobe(name) || strlen(name) > EVENT_NAME_LIMIT)
        return resolver_resolve(&catalog->resolver, name, found, error);
    if (!catalog->code.resolve)
        return error_usage(error, "event '%s' needs a target", name);
    struct event event = {0};
    bool resolved = catalog->code.resolve(catalog->code.context, name, &event, error);
    if (resolved)
        vec_push(found, event);
    else
        event_free(&event);
    return resolved;
}

static struct event *find_named(const event_list *list, const char *name)
{
    VEC_FOREACH (event, list) {
        if (event_names_equal(event->name, name))
            return event;
    }
    return NULL;
}

/* Bit N stands for event N of a list. */
typedef uint64_t event_set;

static event_set members_of(const event_list *list, uint32_t group)
{
    event_set members = 0;
    for (size_t i = 0; group && i < list->count; i++)
        members |= (event_set)(list->items[i].group == group) << i;
    return members;
}

static uint32_t unused_group(const event_list *list)
{
    uint32_t last = 0;
    VEC_FOREACH (event, list)
        last = (uint32_t)u64_max(last, event->group);
    return last + 1;
}

/*
 * An event has one counter, so it is in one group. Joining all groups that share one could make a
 * group that nobody asked for and that never fits, so an earlier group is only ever taken whole.
 */
static void form_group(event_list *list, event_set wanted)
{
    uint32_t group = unused_group(list);
    event_set joining = 0;
    for (size_t i = 0; i < list->count; i++)
        if (!(members_of(list, list->items[i].group) & ~wanted))
            joining |= wanted & (event_set)1 << i;
    for (size_t i = 0; i < list->count; i++)
        if (joining >> i & 1)
            list->items[i].group = group;
}

static const struct event_part *slots_part(const struct event *event)
{
    VEC_FOREACH (part, &event->parts) {
        if (part->slots != SLOTS_UNRELATED)
            return part;
    }
    return NULL;
}

/* The core has one slots counter, so in separate groups its users would take turns. */
static void gather_slots(event_list *list)
{
    VEC_FOREACH (event, list) {
        const struct event_part *part = slots_part(event);
        for (struct event *first = list->items; part && first < event; first++) {
            const struct event_part *other = slots_part(first);
            if (!other || other->attr.exclude_user != part->attr.exclude_user ||
                other->attr.exclude_kernel != part->attr.exclude_kernel)
                continue;
            first->group = first->group ? first->group : unused_group(list);
            event->group = first->group;
            break;
        }
    }
}

/* Adds the events of one name, and their places to `places`. */
static bool add_name(struct catalog *catalog, const char *name, event_list *list, event_set *places,
                     struct error *error)
{
    event_list found = {0};
    bool resolved = resolve(catalog, name, &found, error);
    VEC_FOREACH (event, &found) {
        const struct event *listed = find_named(list, event->name);
        if (listed)
            event_free(event);
        else
            listed = vec_push(list, *event);
        if (listed - list->items < FRAME_EVENT_LIMIT)
            *places |= (event_set)1 << (listed - list->items);
    }
    vec_free(&found);
    return resolved && (list->count <= FRAME_EVENT_LIMIT ||
                        error_usage(error, "'%s' brings the events to %zu; the limit is %d", name,
                                    list->count, FRAME_EVENT_LIMIT));
}

static bool add_names(struct catalog *catalog, const typed_names *names, event_list *list,
                      struct error *error)
{
    event_set places = 0;
    VEC_FOREACH (typed, names) {
        if (!add_name(catalog, typed->name, list, &places, error))
            return false;
        if (typed + 1 < names->items + names->count && typed[1].group == typed->group)
            continue;
        if (typed->group)
            form_group(list, places);
        places = 0;
    }
    gather_slots(list);
    return true;
}

bool catalog_parse(struct catalog *catalog, const char *text, event_list *list, struct error *error)
{
    event_list longer = {0};
    VEC_FOREACH (event, list)
        event_copy(vec_push(&longer, (struct event){0}), event);
    typed_names names = {0};
    bool parsed = syntax_split(text, &names, error) && add_names(catalog, &names, &longer, error);
    typed_names_free(&names);
    /* The events that were there keep their memory: callers may hold their names. */
    for (size_t i = 0; parsed && i < longer.count; i++) {
        if (i < list->count)
            list->items[i].group = longer.items[i].group;
        else
            event_copy(vec_push(list, (struct event){0}), &longer.items[i]);
    }
    event_list_free(&longer);
    return parsed;
}

bool catalog_has_pmu(struct catalog *catalog)
{
    return topology_has_pmu(catalog->resolver.os);
}

const struct catalog_entry *catalog_entries(struct catalog *catalog, size_t *count)
{
    struct entries *entries = &catalog->entries;
    if (!entries->list.count) {
        const struct entries *known = resolver_entries(&catalog->resolver);
        VEC_FOREACH (entry, &known->list)
            vec_push(&entries->list, *entry);
        if (catalog->code.list)
            catalog->code.list(catalog->code.context, entries);
    }
    *count = entries->list.count;
    return entries->list.items;
}

void catalog_suggest(struct catalog *catalog, const char *typed, struct strbuf *out)
{
    size_t count;
    catalog_entries(catalog, &count);
    entries_suggest(&catalog->entries, typed, out);
}

const char *catalog_tracepoint_obstacle(struct catalog *catalog)
{
    return resolver_tracepoints(&catalog->resolver)->unavailable;
}

enum event_support catalog_probe(struct catalog *catalog, const char *name, struct strbuf *why)
{
    if (event_name_is_uprobe(name)) /* finding each of a list's functions again would take long */
        return probe_uprobes(&catalog->prober, why);
    event_list events = {0};
    struct error error;
    enum event_support support = SUPPORT_UNSUPPORTED;
    if (catalog_parse(catalog, name, &events, &error))
        support = probe_event(&catalog->prober, &events.items[0], why);
    else
        strbuf_puts(why, error.message);
    event_list_free(&events);
    return support;
}

bool catalog_topdown(struct catalog *catalog, struct topdown *topdown, struct error *error)
{
    *topdown = (struct topdown){0};
    const struct topdown_method *method = resolver_topdown(&catalog->resolver);
    if (method->absent)
        return error_fail(error, "top-down is not available: %s", method->absent);
    event_list events = {0};
    struct strbuf why = {0};
    bool usable = catalog_parse(catalog, method->events, &events, error);
    VEC_FOREACH (event, &events) {
        strbuf_clear(&why);
        if (usable && probe_event(&catalog->prober, event, &why) >= SUPPORT_UNSUPPORTED)
            usable = error_fail(error, "top-down needs %s: %s", event->name, strbuf_text(&why));
    }
    strbuf_free(&why);
    event_list_free(&events);
    if (usable)
        topdown_make_metrics(method, &catalog->resolver.text, topdown);
    return usable;
}
