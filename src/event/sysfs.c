#include "event/sysfs.h"

#include <fnmatch.h>
#include <math.h>
#include <string.h>

#include "base/hash.h"
#include "base/map.h"
#include "base/mem.h"
#include "base/text.h"
#include "event/terms.h"
#include "os/topology.h"

/* sysfs has no descriptions. These names are also right on a machine that lacks them. */
static const struct {
    const char *pmu, *name, *description;
} well_known[] = {
    {"msr", "tsc", "Ticks of the time stamp counter, at a constant rate"},
    {"msr", "aperf", "Cycles at the actual frequency while not idle"},
    {"msr", "mperf", "Cycles at the base frequency while not idle"},
    {"msr", "smi", "System management interrupts, which stop the CPU unseen"},
    {"msr", "cpu_thermal_margin", "Degrees below the temperature at which a core slows down"},
    {"power", "energy-pkg", "Energy of the CPU packages; its rate is watts"},
    {"power", "energy-cores", "Energy of the cores; its rate is watts"},
    {"power", "energy-ram", "Energy of the memory; its rate is watts"},
    {"power", "energy-gpu", "Energy of the built-in GPU; its rate is watts"},
    {"power", "energy-psys", "Energy of the whole platform; its rate is watts"},
    {"i915", "rcs0-busy", "Nanoseconds in which the GPU's render engine was busy"},
    {"i915", "vcs0-busy", "Nanoseconds in which the GPU's video engine was busy"},
    {"i915", "bcs0-busy", "Nanoseconds in which the GPU's copy engine was busy"},
    {"i915", "rc6-residency", "Nanoseconds in which the GPU slept"},
};

static const char *known_description(const char *pmu, const char *name)
{
    for (size_t i = 0; i < ARRAY_COUNT(well_known); i++) {
        if (strcasecmp(pmu, well_known[i].pmu) == 0 && strcasecmp(name, well_known[i].name) == 0)
            return well_known[i].description;
    }
    return NULL;
}

/* The first line of events/NAME plus `suffix`. */
static bool read_property(const struct pmus *pmus, const struct pmu *pmu, const char *name,
                          const char *suffix, struct strbuf *text)
{
    if (file_read(pmus->os, text, PMU_DIRECTORY "/events/%s%s", pmus->os->sys_root, pmu->name, name,
                  suffix) < 0)
        return false;
    strbuf_set_length(text, strcspn(strbuf_text(text), "\n"));
    return text->length > 0;
}

static bool apply_properties(const struct pmus *pmus, const struct pmu *pmu, const char *name,
                             struct event_part *part, struct event *event, struct error *error)
{
    struct strbuf text = {0};
    if (read_property(pmus, pmu, name, ".scale", &text))
        event->scale = strtod(text.bytes, NULL);
    if (!event->unit && read_property(pmus, pmu, name, ".unit", &text))
        event->unit = strbuf_take(&text);
    event->level = read_property(pmus, pmu, name, ".snapshot", &text) && *text.bytes != '0';
    if (read_property(pmus, pmu, name, ".per-pkg", &text) && *text.bytes != '0') {
        pmus_keep_one_cpu_per_package(pmus, part);
        event->kind = EVENT_DEVICE;
    } else if (event->level && event->kind == EVENT_FREE_RUNNING) {
        /* A reading such as a temperature belongs to its CPU, whichever task runs there. */
        topology_read_online(pmus->os, &part->cpus);
        event->kind = EVENT_DEVICE;
        event->averaged = true;
    }
    strbuf_free(&text);
    return (isfinite(event->scale) && event->scale > 0) ||
           error_usage(error, "the kernel's scale for '%s' is not a positive number", name);
}

static enum name_lookup add_part(struct pmus *pmus, struct pmu *pmu, const char *terms,
                                 struct event *event, struct error *error)
{
    struct perf_event_attr attr;
    const char *named;
    enum name_lookup result = terms_encode(pmus, pmu, terms, &attr, &named, error);
    if (result != LOOKUP_FOUND)
        return result;
    struct event_part *part = pmus_add_part(pmus, pmu, &attr, event);
    return !named || apply_properties(pmus, pmu, named, part, event, error) ? LOOKUP_FOUND
                                                                            : LOOKUP_INVALID;
}

static bool has_stem(const struct pmu *pmu, const char *stem, size_t length)
{
    return pmu_stem_length(pmu) == length && strncasecmp(pmu->name, stem, length) == 0;
}

static bool answers_to(const struct pmu *pmu, const char *name)
{
    static const char optional_prefix[] = "uncore_";
    size_t skipped = strncmp(pmu->name, optional_prefix, strlen(optional_prefix)) == 0
                         ? strlen(optional_prefix)
                         : 0;
    size_t length = strlen(name);
    return fnmatch(name, pmu->name, FNM_CASEFOLD) == 0 ||
           fnmatch(name, pmu->name + skipped, FNM_CASEFOLD) == 0 || has_stem(pmu, name, length) ||
           (pmu_stem_length(pmu) == skipped + length &&
            strncasecmp(pmu->name + skipped, name, length) == 0) ||
           (pmu->core && strcasecmp(name, "cpu") == 0);
}

static enum name_lookup set_absent(const char *what, const char *name, struct event *event)
{
    struct strbuf why = {0};
    strbuf_printf(&why, "this machine has no %s '%s'", what, name);
    event->unavailable = strbuf_take(&why);
    event->kind = strncasecmp(name, "cpu", 3) == 0 ? EVENT_HARDWARE : EVENT_DEVICE;
    return LOOKUP_FOUND;
}

enum name_lookup sysfs_resolve(struct pmus *pmus, const char *pmu_name, const char *terms,
                               struct event *event, struct error *error)
{
    const struct pmu *first = NULL;
    bool misspelt = false;
    VEC_FOREACH (pmu, &pmus->list) {
        if (!answers_to(pmu, pmu_name)) {
            misspelt |= text_distance(pmu_name, pmu->name) == 1;
            continue;
        }
        size_t parts_before = event->parts.count;
        enum event_kind kind_before = event->kind;
        if (add_part(pmus, pmu, terms, event, error) == LOOKUP_INVALID)
            return LOOKUP_INVALID;
        if (parts_before > 0 && event->kind != kind_before) {
            error_usage(error, "'%s' matches PMUs of different kinds", pmu_name);
            return LOOKUP_INVALID;
        }
        first = first ? first : pmu;
    }
    if (event->parts.count > 0)
        return LOOKUP_FOUND;
    if (!first)
        return misspelt ? LOOKUP_UNKNOWN : set_absent("PMU named", pmu_name, event);
    if (known_description(first->name, terms))
        return set_absent("counter for", terms, event);
    return strchr(terms, ',') ? LOOKUP_INVALID : LOOKUP_UNKNOWN;
}

enum name_lookup sysfs_resolve_bare(struct pmus *pmus, const char *name, struct event *event,
                                    struct error *error)
{
    const struct pmu *first = NULL;
    VEC_FOREACH (pmu, &pmus->list) {
        VEC_FOREACH (known, pmus_events(pmus, pmu)) {
            if (strcasecmp(*known, name) != 0)
                continue;
            first = first ? first : pmu;
            if (!(first->core && pmu->core) &&
                !has_stem(pmu, first->name, pmu_stem_length(first))) {
                error_usage(error, "it could be %s/%s/ or %s/%s/; say which", first->name, *known,
                            pmu->name, *known);
                return LOOKUP_INVALID;
            }
            if (add_part(pmus, pmu, name, event, error) != LOOKUP_FOUND)
                return LOOKUP_INVALID;
        }
    }
    return first ? LOOKUP_FOUND : LOOKUP_UNKNOWN;
}

static void describe(const struct pmus *pmus, const struct pmu *pmu, const char *name,
                     struct strbuf *out)
{
    const char *known = known_description(pmu->name, name);
    struct strbuf text = {0};
    strbuf_clear(out);
    if (known) {
        strbuf_puts(out, known);
    } else {
        read_property(pmus, pmu, name, "", &text);
        strbuf_printf(out, "The kernel's name for %s", strbuf_text(&text));
        if (read_property(pmus, pmu, name, ".unit", &text))
            strbuf_printf(out, ", in %s", text.bytes);
    }
    strbuf_free(&text);
}

void sysfs_list(struct pmus *pmus, struct entries *entries)
{
    struct strbuf family = {0}, name = {0}, description = {0};
    struct map listed = {0}; /* numbered boxes are listed once, under their common name */
    VEC_FOREACH (pmu, &pmus->list) {
        strbuf_clear(&family);
        strbuf_append(&family, pmu->name, pmu_stem_length(pmu));
        VEC_FOREACH (known, pmus_events(pmus, pmu)) {
            strbuf_clear(&name);
            strbuf_printf(&name, "%s/%s/", strbuf_text(&family), *known);
            bool added;
            map_insert(&listed, hash_text(0, name.bytes), &added);
            if (added) {
                describe(pmus, pmu, *known, &description);
                entries_add(entries, name.bytes, strbuf_text(&family), description.bytes);
            }
        }
    }
    map_free(&listed);
    strbuf_free(&family);
    strbuf_free(&name);
    strbuf_free(&description);
}
