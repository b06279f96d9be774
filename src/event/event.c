#include "event/event.h"

#include <string.h>

#include "base/mem.h"
#include "model/event_name.h"

static char *copy_text(const char *text)
{
    return text ? mem_strdup(text) : NULL;
}

void event_copy(struct event *copy, const struct event *event)
{
    *copy = *event;
    copy->name = copy_text(event->name);
    copy->unit = copy_text(event->unit);
    copy->unavailable = copy_text(event->unavailable);
    memset(&copy->parts, 0, sizeof copy->parts);
    VEC_FOREACH (part, &event->parts)
        vec_push(&copy->parts, *part);
    memset(&copy->sites, 0, sizeof copy->sites);
    VEC_FOREACH (site, &event->sites)
        vec_push(&copy->sites, *site);
}

void event_free(struct event *event)
{
    free(event->name);
    free(event->unit);
    free(event->unavailable);
    vec_free(&event->parts);
    vec_free(&event->sites);
    *event = (struct event){0};
}

void event_list_free(event_list *list)
{
    VEC_FOREACH (event, list)
        event_free(event);
    vec_free(list);
}

static bool same_part(const struct event_part *a, const struct event_part *b)
{
    const struct perf_event_attr *x = &a->attr, *y = &b->attr;
    return x->type == y->type && x->config == y->config && x->config1 == y->config1 &&
           x->config2 == y->config2 && x->exclude_user == y->exclude_user &&
           x->exclude_kernel == y->exclude_kernel && x->exclude_hv == y->exclude_hv &&
           x->exclude_host == y->exclude_host && x->exclude_guest == y->exclude_guest &&
           x->precise_ip == y->precise_ip && memcmp(&a->cpus, &b->cpus, sizeof a->cpus) == 0;
}

bool event_same(const struct event *a, const struct event *b)
{
    if (a->kind == EVENT_UPROBE || b->kind == EVENT_UPROBE)
        return event_names_equal(a->name, b->name);
    if (a->parts.count != b->parts.count)
        return false;
    if (a->parts.count == 0)
        return strcasecmp(a->name, b->name) == 0;
    for (size_t i = 0; i < a->parts.count; i++) {
        if (!same_part(&a->parts.items[i], &b->parts.items[i]))
            return false;
    }
    return true;
}

struct perf_event_attr event_slots_attr(const struct perf_event_attr *follower)
{
    struct perf_event_attr attr = *follower;
    attr.config = INTEL_SLOTS_CONFIG;
    return attr;
}
