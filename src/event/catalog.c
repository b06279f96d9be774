#include "event/catalog.h"

#include <string.h>

#include "base/mem.h"
#include "event/probe.h"
#include "event/resolver.h"
#include "event/syntax.h"
#include "model/frame.h"
#include "os/topology.h"

struct catalog {
    struct resolver resolver;
    struct prober prober;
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
    if (catalog)
        resolver_free(&catalog->resolver);
    free(catalog);
}

static struct event *find_named(const event_list *list, const char *name)
{
    VEC_FOREACH (event, list) {
        if (strcasecmp(event->name, name) == 0)
            return event;
    }
    return NULL;
}

static void rename_group(event_list *list, uint32_t old_group, uint32_t new_group)
{
    VEC_FOREACH (event, list) {
        if (event->group == old_group)
            event->group = new_group;
    }
}

/* Takes the event over. An event has one counter, so two groups that share it become one. */
static void add_event(event_list *list, struct event *event, uint32_t group)
{
    struct event *present = find_named(list, event->name);
    if (!present) {
        event->group = group;
        vec_push(list, *event);
        return;
    }
    if (group && present->group)
        rename_group(list, present->group, group);
    else if (group)
        present->group = group;
    event_free(event);
}

static bool add_names(struct catalog *catalog, const typed_names *names, event_list *list,
                      struct error *error)
{
    uint32_t last_group = 0;
    VEC_FOREACH (event, list)
        last_group = (uint32_t)u64_max(last_group, event->group);
    VEC_FOREACH (typed, names) {
        event_list found = {0};
        bool resolved = resolver_resolve(&catalog->resolver, typed->name, &found, error);
        VEC_FOREACH (event, &found)
            add_event(list, event, typed->group ? last_group + typed->group : 0);
        vec_free(&found);
        if (!resolved)
            return false;
        if (list->count > FRAME_EVENT_LIMIT)
            return error_usage(error, "'%s' brings the events to %zu; the limit is %d", typed->name,
                               list->count, FRAME_EVENT_LIMIT);
    }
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
    const struct entries *entries = resolver_entries(&catalog->resolver);
    *count = entries->list.count;
    return entries->list.items;
}

void catalog_suggest(struct catalog *catalog, const char *typed, struct strbuf *out)
{
    entries_suggest(resolver_entries(&catalog->resolver), typed, out);
}

const char *catalog_tracepoint_obstacle(struct catalog *catalog)
{
    return resolver_tracepoints(&catalog->resolver)->unavailable;
}

enum event_support catalog_probe(struct catalog *catalog, const char *name, struct strbuf *why)
{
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
