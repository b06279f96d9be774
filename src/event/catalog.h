/* The events of this machine: names to attributes, and the list behind --list and the browser. */
#pragma once

#include "base/error.h"
#include "event/event.h"
#include "model/run.h"
#include "model/topdown.h"
#include "os/os.h"

#define EVENT_NAME_LIMIT 256

struct catalog;

/* Cheap: libpfm4, sysfs and tracefs are consulted when first needed. */
struct catalog *catalog_create(const struct os *os);
void catalog_destroy(struct catalog *catalog);

/*
 * Appends the events of an -e argument (commas, {groups}, globs). A name that the list already has
 * is not added again. It joins the new group, unless it has one with a member that the new one
 * lacks. An unknown name is a usage error with the nearest names, and adds nothing.
 */
bool catalog_parse(struct catalog *catalog, const char *text, event_list *list,
                   struct error *error);

/* Whether the kernel has a core PMU. Needs no permission. */
bool catalog_has_pmu(struct catalog *catalog);

struct catalog_entry {
    const char *name;   /* as catalog_parse takes it */
    const char *family; /* "software", "hardware", "cache", "tracepoint", or a PMU's name */
    const char *description;
};

/* Every known event. Built at the first call, and valid as long as the catalogue. */
const struct catalog_entry *catalog_entries(struct catalog *catalog, size_t *count);
/* Words or a glob, in any letter case, against the name, the family and the description. */
bool catalog_entry_matches(const struct catalog_entry *entry, const char *pattern);

/* Appends "; did you mean A, B or C?" if any names are near `typed`. */
void catalog_suggest(struct catalog *catalog, const char *typed, struct strbuf *out);
/* Why the entries hold no tracepoints, with the fix; or NULL if they do. */
const char *catalog_tracepoint_obstacle(struct catalog *catalog);

enum event_support {
    SUPPORT_OK,
    SUPPORT_USER_ONLY,
    SUPPORT_UNSUPPORTED,
    SUPPORT_DENIED,
};

/*
 * Tries to open the event as this user. Where it is not OK, appends the reason to `why`. An event
 * that perf refuses but /proc supplies is OK, and `why` says so.
 */
enum event_support catalog_probe(struct catalog *catalog, const char *name, struct strbuf *why);

/* Its text lives as long as the catalogue. */
struct topdown {
    const char *events; /* for catalog_parse: all that the metrics need, in their groups */
    struct run_metric metrics[TOPDOWN_SHARE_LIMIT];
    size_t metric_count;
};

/* Top-down level 1 on this CPU. Fails, and says why, where it has none or this user may not. */
bool catalog_topdown(struct catalog *catalog, struct topdown *topdown, struct error *error);
