/* The events of this machine: names to attributes, and the list behind --list and the browser. */
#pragma once

#include "base/error.h"
#include "event/entries.h"
#include "event/probe.h"
#include "event/topdown.h"

struct catalog;

/* Cheap: libpfm4, sysfs and tracefs are consulted when first needed. */
struct catalog *catalog_create(const struct os *os);
void catalog_destroy(struct catalog *catalog);

/* Whoever knows the target supplies the events of its code: call: and usdt:. */
struct code_events {
    void *context;
    /* The caller frees the event, also after a failure. */
    bool (*resolve)(void *context, const char *name, struct event *event, struct error *error);
    void (*list)(void *context, struct entries *entries);
};

void catalog_set_code(struct catalog *catalog, struct code_events code);

/*
 * Appends the events of an -e argument (commas, {groups}, globs). A name that the list already has
 * is not added again. It joins the new group, unless it has one with a member that the new one
 * lacks. An unknown name is a usage error with the nearest names, and adds nothing.
 */
bool catalog_parse(struct catalog *catalog, const char *text, event_list *list,
                   struct error *error);

/* Whether the kernel has a core PMU. Needs no permission. */
bool catalog_has_pmu(struct catalog *catalog);

/* Every known event. Built at the first call, and valid as long as the catalogue. */
const struct catalog_entry *catalog_entries(struct catalog *catalog, size_t *count);

/* Appends "; did you mean A, B or C?" if any names are near `typed`. */
void catalog_suggest(struct catalog *catalog, const char *typed, struct strbuf *out);
/* Why the entries hold no tracepoints, with the fix; or NULL if they do. */
const char *catalog_tracepoint_obstacle(struct catalog *catalog);

/*
 * Tries to open the event as this user. Where it is not OK, appends the reason to `why`. An event
 * that perf refuses but /proc supplies is OK, and `why` says so.
 */
enum event_support catalog_probe(struct catalog *catalog, const char *name, struct strbuf *why);

/*
 * Top-down level 1 on this CPU. Fails, and says why, where it has none or this user may not.
 * The text lives as long as the catalogue.
 */
bool catalog_topdown(struct catalog *catalog, struct topdown *topdown, struct error *error);
