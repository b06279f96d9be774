#include "event/resolver.h"

#include <ctype.h>
#include <string.h>

#include "base/mem.h"
#include "event/generic.h"
#include "event/libpfm.h"
#include "event/modifiers.h"
#include "event/sysfs.h"

#define NO_LIBPFM "the CPU maker's names need libpfm4: install it"

void resolver_init(struct resolver *resolver, const struct os *os)
{
    *resolver = (struct resolver){.os = os};
}

void resolver_free(struct resolver *resolver)
{
    pmus_free(&resolver->pmus);
    tracepoints_free(&resolver->tracepoints);
    entries_free(&resolver->entries);
    arena_free(&resolver->text);
}

static struct pmus *resolver_pmus(struct resolver *resolver)
{
    if (!resolver->pmus_loaded)
        pmus_init(&resolver->pmus, resolver->os);
    resolver->pmus_loaded = true;
    return &resolver->pmus;
}

const struct tracepoints *resolver_tracepoints(struct resolver *resolver)
{
    if (!resolver->tracepoints_loaded)
        tracepoints_init(&resolver->tracepoints, resolver->os);
    resolver->tracepoints_loaded = true;
    return &resolver->tracepoints;
}

const struct topdown_method *resolver_topdown(struct resolver *resolver)
{
    if (!resolver->topdown_loaded)
        resolver->topdown = topdown_choose(resolver_pmus(resolver), &resolver->text);
    resolver->topdown_loaded = true;
    return &resolver->topdown;
}

const struct entries *resolver_entries(struct resolver *resolver)
{
    if (!resolver->entries_loaded) {
        generic_list(&resolver->entries, resolver_pmus(resolver)->processor.vendor);
        for (const struct topdown_event *event = resolver_topdown(resolver)->own_events;
             event && event->name; event++)
            entries_add(&resolver->entries, event->name, "topdown", event->description);
        sysfs_list(resolver_pmus(resolver), &resolver->entries);
        libpfm_list(&resolver->entries);
        tracepoints_list(resolver_tracepoints(resolver), &resolver->entries);
    }
    resolver->entries_loaded = true;
    return &resolver->entries;
}

static enum name_lookup refuse_modifier(const char *letters, struct error *error)
{
    error_usage(error, "'%s' is no modifier; there are " MODIFIERS_HELP, letters);
    return LOOKUP_INVALID;
}

/* pmu/terms/modifiers */
static enum name_lookup resolve_slashed(struct resolver *resolver, const char *name,
                                        struct modifiers *modifiers, struct event *event,
                                        struct error *error)
{
    char copy[EVENT_NAME_LIMIT + 1], *rest = copy;
    memcpy(copy, name, strlen(name) + 1);
    const char *pmu = strsep(&rest, "/");
    const char *terms = strsep(&rest, "/");
    if (!*pmu || !*terms || !rest) {
        error_usage(error, "the form is PMU/NAME/ or PMU/TERM=VALUE,.../, with both slashes");
        return LOOKUP_INVALID;
    }
    if (generic_encode(pmu, &(struct perf_event_attr){0})) {
        error_usage(error, "'%s' takes no terms; sample with -F HZ or -c PERIOD", pmu);
        return LOOKUP_INVALID;
    }
    if (!modifiers_parse(modifiers, rest))
        return refuse_modifier(rest, error);
    return sysfs_resolve(resolver_pmus(resolver), pmu, terms, event, error);
}

static bool resolve_generic(struct resolver *resolver, const char *name, struct event *event)
{
    struct perf_event_attr attr = {0};
    if (!generic_encode(name, &attr))
        return false;
    if (attr.type == PERF_TYPE_SOFTWARE)
        vec_push(&event->parts, (struct event_part){.attr = attr, .pmu = PERF_TYPE_SOFTWARE});
    else
        pmus_add_core_parts(resolver_pmus(resolver), &attr, event);
    event->counts_all_work =
        attr.type == PERF_TYPE_HARDWARE && attr.config <= PERF_COUNT_HW_INSTRUCTIONS;
    event->caveat = generic_caveat(&attr, resolver->pmus.processor.vendor);
    return true;
}

/* The names that the core's driver has, and ours for top-down. */
static enum name_lookup resolve_on_core(struct resolver *resolver, const char *name,
                                        struct event *event, struct error *error)
{
    struct pmus *pmus = resolver_pmus(resolver);
    VEC_FOREACH (pmu, &pmus->list) {
        if (pmu->core && pmus_has_event(pmus, pmu, name))
            return sysfs_resolve(pmus, "cpu", name, event, error);
    }
    if (strncasecmp(name, "topdown-", strlen("topdown-")) != 0)
        return LOOKUP_UNKNOWN;
    const struct topdown_method *method = resolver_topdown(resolver);
    const struct topdown_event *own = topdown_find_event(method, name);
    if (!own)
        return LOOKUP_UNKNOWN;
    event->caveat = method->caveat;
    event->of_whole_core = method->caveat != NULL;
    enum name_lookup result = LOOKUP_UNKNOWN;
    VEC_FOREACH (pmu, &pmus->list) {
        const char *terms = strcmp(pmu->name, "cpu_atom") == 0 ? TOPDOWN_E_CORE_TERMS : own->terms;
        if (pmu->core && result != LOOKUP_INVALID)
            result = sysfs_resolve(pmus, pmu->name, terms, event, error);
    }
    return result;
}

/* What follows the colon in "cycles:x", or NULL. */
static const char *after_generic(const char *name)
{
    size_t length = strcspn(name, ":");
    char *head = mem_strndup(name, length);
    bool generic = name[length] && generic_encode(head, &(struct perf_event_attr){0});
    free(head);
    return generic ? name + length + 1 : NULL;
}

/* CPU makers write their names in capitals, and tracepoints have hardly any. */
static void doubt_tracepoint(const char *name, struct event *event)
{
    if (!isupper((unsigned char)name[0]))
        return;
    struct strbuf why = {0};
    strbuf_printf(&why, "%s; if it is a tracepoint: %s",
                  libpfm_load() ? "libpfm4 has no such event for this CPU" : NO_LIBPFM,
                  event->unavailable);
    free(event->unavailable);
    event->unavailable = strbuf_take(&why);
}

/* From the cheapest source to the dearest. */
static enum name_lookup resolve_plain(struct resolver *resolver, const char *name,
                                      struct event *event, struct error *error)
{
    if (resolve_generic(resolver, name, event))
        return LOOKUP_FOUND;
    bool like_tracepoint = tracepoints_is_name(name);
    if (like_tracepoint && tracepoints_resolve(resolver_tracepoints(resolver), name, event))
        return LOOKUP_FOUND;
    if (strcasestr(name, ":period=") || strcasestr(name, ":freq=")) {
        error_usage(error, "use -c PERIOD or -F HZ to say how often to sample");
        return LOOKUP_INVALID;
    }
    enum name_lookup result = resolve_on_core(resolver, name, event, error);
    if (result == LOOKUP_UNKNOWN)
        result = libpfm_resolve(resolver_pmus(resolver), name, event, error);
    if (result != LOOKUP_FOUND && after_generic(name) && !strchr(name, '='))
        return refuse_modifier(after_generic(name), error);
    if (result == LOOKUP_UNKNOWN)
        result = sysfs_resolve_bare(resolver_pmus(resolver), name, event, error);
    if (result == LOOKUP_UNKNOWN && like_tracepoint &&
        resolver_tracepoints(resolver)->unavailable) {
        tracepoints_set_unavailable(resolver_tracepoints(resolver), event);
        doubt_tracepoint(name, event);
        return LOOKUP_FOUND;
    }
    return result;
}

/* Why the kernel would take these exclusions and then count something other than was asked. */
static const char *misleading_filter(const struct event *event, const struct perf_event_attr *attr)
{
    if (attr->exclude_user && attr->exclude_kernel && attr->exclude_hv)
        return "its modifiers leave neither user nor kernel mode to count";
    if (event->kind == EVENT_CLOCK)
        return NULL; /* they choose its samples */
    if (attr->exclude_kernel && event->needs_kernel && event->kind == EVENT_SOFTWARE)
        return "it happens only in the kernel, so with :u it would always read 0";
    if ((attr->exclude_kernel || attr->exclude_user) &&
        (event->kind == EVENT_DEVICE || event->kind == EVENT_FREE_RUNNING))
        return "its PMU cannot tell user from kernel; leave out :u and :k";
    return NULL;
}

static void finish(struct event *event, const struct modifiers *modifiers)
{
    if (event->parts.count == 0)
        return;
    VEC_FOREACH (part, &event->parts) {
        part->attr.size = sizeof part->attr;
        modifiers_apply(modifiers, &part->attr);
    }
    struct event_part *first = event->parts.items;
    if (first->attr.type == PERF_TYPE_SOFTWARE)
        generic_describe_software(first->attr.config, event);
    event->privilege_typed = modifiers->user || modifiers->kernel || first->attr.exclude_user ||
                             first->attr.exclude_kernel;
    if (first->attr.exclude_user || first->attr.exclude_kernel)
        event->role = ROLE_NONE;
    const char *why = misleading_filter(event, &first->attr);
    if (why) {
        event->unavailable = mem_strdup(why);
        vec_free(&event->parts);
    }
}

static bool refuse_unknown(struct resolver *resolver, const char *name, struct error *error)
{
    struct strbuf hint = {0};
    entries_suggest(resolver_entries(resolver), name, &hint);
    if (!hint.length)
        strbuf_puts(&hint, "; ratetop --list shows this machine's events");
    error_usage(error, "unknown event '%s'%s%s", name, libpfm_load() ? "" : " (" NO_LIBPFM ")",
                hint.bytes);
    strbuf_free(&hint);
    return false;
}

/* `bare` is the name without the modifiers that follow a colon. */
static bool resolve_one(struct resolver *resolver, const char *name, const char *bare,
                        struct modifiers modifiers, event_list *events, struct error *error)
{
    struct event event = {.name = mem_strdup(name), .scale = 1};
    struct error cause = {0};
    enum name_lookup result = strchr(bare, '/')
                                  ? resolve_slashed(resolver, bare, &modifiers, &event, &cause)
                                  : resolve_plain(resolver, bare, &event, &cause);
    if (result == LOOKUP_FOUND) {
        finish(&event, &modifiers);
        event.some_cores =
            event.kind == EVENT_HARDWARE && event.parts.count < resolver->pmus.core_count;
        vec_push(events, event);
        return true;
    }
    event_free(&event);
    return result == LOOKUP_UNKNOWN ? refuse_unknown(resolver, bare, error)
                                    : error_usage(error, "event '%s': %s", name, cause.message);
}

static bool resolve_glob(struct resolver *resolver, const char *pattern, const char *suffix,
                         struct modifiers modifiers, event_list *events, struct error *error)
{
    name_list matches = {0};
    struct strbuf name = {0};
    tracepoints_match(resolver_tracepoints(resolver), pattern, &matches);
    bool resolved =
        matches.count > 0 ||
        error_usage(error, "no tracepoint matches '%s'; ratetop --list tracepoint shows them",
                    pattern);
    VEC_FOREACH (match, &matches) {
        strbuf_clear(&name);
        strbuf_printf(&name, "%s%s", *match, suffix);
        resolved = resolved && resolve_one(resolver, name.bytes, *match, modifiers, events, error);
    }
    strbuf_free(&name);
    name_list_free(&matches);
    return resolved;
}

bool resolver_resolve(struct resolver *resolver, const char *name, event_list *events,
                      struct error *error)
{
    if (strlen(name) > EVENT_NAME_LIMIT)
        return error_usage(error, "event '%.32s...' is longer than the limit of %d bytes", name,
                           EVENT_NAME_LIMIT);
    char *bare = mem_strdup(name);
    struct modifiers modifiers = {0};
    modifiers_take(&modifiers, bare);
    bool glob = strpbrk(bare, "*?[") && tracepoints_is_name(bare) &&
                !resolver_tracepoints(resolver)->unavailable;
    bool resolved =
        glob ? resolve_glob(resolver, bare, name + strlen(bare), modifiers, events, error)
             : resolve_one(resolver, name, bare, modifiers, events, error);
    free(bare);
    return resolved;
}
