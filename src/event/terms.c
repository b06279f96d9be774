#include "event/terms.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/mem.h"
#include "event/generic.h"

struct encoder {
    const struct pmus *pmus;
    struct pmu *pmu;
    struct perf_event_attr *attr;
    name_list owed; /* terms that a named event leaves to the user: "core=?" */
    struct error *error;
};

/* perf's terms that are options here. */
static const struct {
    const char *term, *instead;
} foreign_terms[] = {
    {"period", "-c PERIOD"},
    {"freq", "-F HZ"},
    {"name", "-M NAME=FORMULA"},
    {"call-graph", "--call-graph"},
};

static __u64 *config_word(struct perf_event_attr *attr, const char *name)
{
    return strcasecmp(name, "config") == 0    ? &attr->config
           : strcasecmp(name, "config1") == 0 ? &attr->config1
           : strcasecmp(name, "config2") == 0 ? &attr->config2
                                              : NULL;
}

static const char *find_name(const name_list *names, const char *wanted)
{
    VEC_FOREACH (name, names) {
        if (strcasecmp(*name, wanted) == 0)
            return *name;
    }
    return NULL;
}

static bool parse_value(const char *text, uint64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    return isdigit((unsigned char)*text) && !*end && errno == 0;
}

/* `format` is like "config:0-7,32-35": the value's bits fill those, lowest first. */
static bool place_bits(struct encoder *encoder, const char *term, char *format, uint64_t value)
{
    __u64 *word = config_word(encoder->attr, strsep(&format, ":"));
    struct cpulist bits; /* the same syntax */
    if (!word || !format || !cpulist_parse(&bits, format) || cpulist_next(&bits, 63) >= 0)
        return error_usage(encoder->error, "the kernel's format for '%s' is not supported", term);
    CPULIST_FOREACH (bit, &bits) {
        *word = (*word & ~(UINT64_C(1) << bit)) | (value & 1) << bit;
        value >>= 1;
    }
    return value == 0 || error_usage(encoder->error, "the value of '%s' does not fit its %zu bits",
                                     term, cpulist_count(&bits));
}

static void explain_unknown_term(const struct encoder *encoder, const char *term)
{
    for (size_t i = 0; i < ARRAY_COUNT(foreign_terms); i++) {
        if (strcasecmp(term, foreign_terms[i].term) == 0) {
            error_usage(encoder->error, "use %s instead of '%s='", foreign_terms[i].instead, term);
            return;
        }
    }
    const struct os *os = encoder->pmus->os;
    name_list known = {0};
    struct strbuf text = {0};
    file_list_names(os, &known, PMU_DIRECTORY "/format", os->sys_root, encoder->pmu->name);
    VEC_FOREACH (name, &known)
        strbuf_printf(&text, "%s, ", *name);
    error_usage(encoder->error, "%s has no term '%s'; it has %sconfig, config1 and config2",
                encoder->pmu->name, term, strbuf_text(&text));
    strbuf_free(&text);
    name_list_free(&known);
}

static bool read_format(const struct encoder *encoder, const char *term, struct strbuf *format)
{
    const struct os *os = encoder->pmus->os;
    name_list known = {0};
    file_list_names(os, &known, PMU_DIRECTORY "/format", os->sys_root, encoder->pmu->name);
    const char *file = find_name(&known, term);
    bool found = file &&
                 file_read(os, format, PMU_DIRECTORY "/format/%s", os->sys_root, encoder->pmu->name,
                           file) == 0 &&
                 format->length > 0;
    name_list_free(&known);
    return found;
}

static void settle_owed(struct encoder *encoder, const char *term)
{
    for (size_t i = encoder->owed.count; i-- > 0;) {
        if (strcasecmp(encoder->owed.items[i], term) == 0) {
            free(encoder->owed.items[i]);
            vec_remove_unordered(&encoder->owed, i);
        }
    }
}

/* "term=value", or "term" for a value of 1. */
static enum name_lookup apply_term(struct encoder *encoder, char *text)
{
    const char *term = strsep(&text, "=");
    if (text && strcmp(text, "?") == 0) {
        vec_push(&encoder->owed, mem_strdup(term));
        return LOOKUP_FOUND;
    }
    settle_owed(encoder, term);
    struct strbuf format = {0};
    __u64 *word = config_word(encoder->attr, term);
    uint64_t value = 1;
    enum name_lookup result = LOOKUP_INVALID;
    if (!word && !read_format(encoder, term, &format)) {
        explain_unknown_term(encoder, term);
        result = text ? LOOKUP_INVALID : LOOKUP_UNKNOWN;
    } else if (text && !parse_value(text, &value)) {
        error_usage(encoder->error, "'%s' needs a decimal or 0x number, not '%s'", term, text);
    } else if (word) {
        *word = value;
        result = LOOKUP_FOUND;
    } else if (place_bits(encoder, term, format.bytes, value)) {
        result = LOOKUP_FOUND;
    }
    strbuf_free(&format);
    return result;
}

static enum name_lookup apply_named(struct encoder *encoder, const char *name)
{
    const struct os *os = encoder->pmus->os;
    struct strbuf text = {0};
    file_read(os, &text, PMU_DIRECTORY "/events/%s", os->sys_root, encoder->pmu->name, name);
    bool encoded = error_usage(encoder->error, "the kernel's definition of '%s' is empty", name);
    for (char *rest = text.bytes; rest;) {
        char *term = strsep(&rest, ", \n");
        if (*term && !(encoded = apply_term(encoder, term) == LOOKUP_FOUND))
            break;
    }
    strbuf_free(&text);
    return encoded ? LOOKUP_FOUND : LOOKUP_INVALID;
}

/* cpu_core/cycles/ and cpu/r1a8/ */
static bool apply_generic(struct encoder *encoder, const char *name)
{
    struct perf_event_attr generic = {0};
    if (!encoder->pmu->core || !generic_encode(name, &generic) ||
        generic.type == PERF_TYPE_SOFTWARE)
        return false;
    encoder->attr->type = generic.type == PERF_TYPE_RAW ? encoder->pmu->type : generic.type;
    encoder->attr->config = generic.config;
    return true;
}

enum name_lookup terms_encode(const struct pmus *pmus, struct pmu *pmu, const char *terms,
                              struct perf_event_attr *attr, const char **named, struct error *error)
{
    struct encoder encoder = {.pmus = pmus, .pmu = pmu, .attr = attr, .error = error};
    *attr = (struct perf_event_attr){.type = pmu->type};
    *named = NULL;
    char *copy = mem_strdup(terms);
    enum name_lookup result = LOOKUP_FOUND;
    for (char *rest = copy; rest && result == LOOKUP_FOUND;) {
        char *term = strsep(&rest, ",");
        const char *name = find_name(pmus_events(pmus, pmu), term);
        if (name && term != copy) {
            /* It would overwrite the terms before it, and count something else in silence. */
            error_usage(error, "the event's name, '%s', must come first and be the only one", name);
            result = LOOKUP_INVALID;
        } else if (name) {
            *named = name;
            result = apply_named(&encoder, name);
        } else if (term != copy || !apply_generic(&encoder, term)) {
            result = apply_term(&encoder, term);
        }
    }
    if (result == LOOKUP_FOUND && encoder.owed.count > 0) {
        error_usage(error, "it needs a value for '%s'", encoder.owed.items[0]);
        result = LOOKUP_INVALID;
    }
    name_list_free(&encoder.owed);
    free(copy);
    return result;
}
