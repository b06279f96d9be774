#include "event/libpfm.h"

#include <dlfcn.h>
#include <errno.h>
#include <perfmon/pfmlib_perf_event.h>
#include <string.h>

/* Below this, Arm's event numbers mean the same on every core. */
enum {
    ARM_COMMON_EVENT_LIMIT = 0xc0
};

struct encoding {
    struct perf_event_attr attr;
    pfm_pmu_t model;
};

static struct {
    __typeof__(&pfm_initialize) initialize;
    __typeof__(&pfm_strerror) strerror;
    __typeof__(&pfm_find_event) find_event;
    __typeof__(&pfm_get_os_event_encoding) get_os_event_encoding;
    __typeof__(&pfm_get_pmu_info) get_pmu_info;
    __typeof__(&pfm_get_event_info) get_event_info;
    __typeof__(&pfm_get_event_attr_info) get_event_attr_info;
    __typeof__(&pfm_get_event_next) get_event_next;
} pfm; // NOLINT(*-non-const-global-variables): the library's own state is global too

#define BIND(library, name) (pfm.name = (__typeof__(pfm.name))dlsym(library, "pfm_" #name))

bool libpfm_load(void)
{
    void *library = dlopen("libpfm.so.4", RTLD_NOW);
    return library && BIND(library, initialize) && BIND(library, strerror) &&
           BIND(library, find_event) && BIND(library, get_os_event_encoding) &&
           BIND(library, get_pmu_info) && BIND(library, get_event_info) &&
           BIND(library, get_event_attr_info) && BIND(library, get_event_next) &&
           pfm.initialize() == PFM_SUCCESS;
}

/* libpfm4 4.13 leaves the event number out of TOPDOWN's unit masks; only SLOTS has none. */
static uint64_t repair_topdown(const char *name, const pfm_event_info_t *info, uint64_t config)
{
    const uint64_t topdown_event = 0xa4, number_bits = 0x80ff; /* with the kernel's own shares */
    bool incomplete = info->name && strcmp(info->name, "TOPDOWN") == 0 && !(config & number_bits);
    return incomplete && strcasestr(name, "_SLOTS") ? config | topdown_event : config;
}

/* Whether libpfm4's modifier ":h" or ":h=1" is among those typed. */
static bool asks_for_hypervisor(const char *name)
{
    for (const char *at = name; (at = strcasestr(at, ":h")); at++)
        if (!at[2] || at[2] == ':' || (at[2] == '=' && at[3] && strchr("1yYtT", at[3])))
            return true;
    return false;
}

static int encode(const char *name, struct encoding *encoding)
{
    struct perf_event_attr attr = {.size = sizeof attr};
    pfm_perf_encode_arg_t argument = {.attr = &attr, .size = sizeof argument};
    errno = 0; /* libpfm4 takes a stale ERANGE for its own */
    int status = pfm.get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3 | PFM_PLMH,
                                           PFM_OS_PERF_EVENT_EXT, &argument);
    if (status != PFM_SUCCESS)
        return status;
    /* With debugfs mounted it takes a bare subsystem for tracepoint 0. */
    if (attr.type == PERF_TYPE_TRACEPOINT)
        return PFM_ERR_NOTFOUND;
    if (attr.sample_period)
        return PFM_ERR_FEATCOMB;
    pfm_event_info_t info = {.size = sizeof info};
    pfm.get_event_info(argument.idx, PFM_OS_NONE, &info);
    /* What it does with guests and the hypervisor unasked depends on the host's core. */
    bool side_typed = strcasestr(name, ":mg") || strcasestr(name, ":mh");
    *encoding = (struct encoding){
        .attr =
            {
                .type = attr.type,
                .config = repair_topdown(name, &info, attr.config),
                .config1 = attr.config1,
                .config2 = attr.config2,
                .exclude_user = attr.exclude_user,
                .exclude_kernel = attr.exclude_kernel,
                .exclude_hv =
                    (attr.exclude_user || attr.exclude_kernel) && !asks_for_hypervisor(name),
                .exclude_guest = attr.exclude_guest && side_typed,
                .exclude_host = attr.exclude_host && side_typed,
                .precise_ip = attr.precise_ip,
            },
        .model = info.pmu,
    };
    return PFM_SUCCESS;
}

static bool read_core_model(int model, pfm_pmu_info_t *info)
{
    *info = (pfm_pmu_info_t){.size = sizeof *info};
    return pfm.get_pmu_info((pfm_pmu_t)model, info) == PFM_SUCCESS && info->is_present &&
           info->type == PFM_PMU_TYPE_CORE;
}

static bool same_on_every_core(const struct encoding *encoding)
{
    pfm_pmu_info_t info = {.size = sizeof info};
    pfm.get_pmu_info(encoding->model, &info);
    return encoding->model == PFM_PMU_INTEL_X86_ARCH || info.type == PFM_PMU_TYPE_OS_GENERIC ||
           (info.name && strncmp(info.name, "arm_", strlen("arm_")) == 0 &&
            encoding->attr.config < ARM_COMMON_EVENT_LIMIT);
}

static bool has_part_on(const struct event *event, const struct pmu *pmu)
{
    VEC_FOREACH (part, &event->parts) {
        if (part->pmu == pmu->type)
            return true;
    }
    return false;
}

/* A name without a model's prefix gave the first model's code; other cores have their own. */
static void add_other_models(const struct pmus *pmus, const char *name, struct event *event)
{
    struct strbuf prefixed = {0};
    for (int model = PFM_PMU_NONE; model < PFM_PMU_MAX; model++) {
        pfm_pmu_info_t info;
        struct encoding encoding;
        if (!read_core_model(model, &info))
            continue;
        strbuf_clear(&prefixed);
        strbuf_printf(&prefixed, "%s::%s", info.name, name);
        if (encode(prefixed.bytes, &encoding) != PFM_SUCCESS)
            continue;
        const struct pmu *pmu = pmus_find_type(pmus, encoding.attr.type);
        if (pmu && pmu->core && !has_part_on(event, pmu))
            pmus_add_part(pmus, pmu, &encoding.attr, event);
    }
    strbuf_free(&prefixed);
}

static bool add_parts(const struct pmus *pmus, const char *name, const struct encoding *encoding,
                      struct event *event, struct error *error)
{
    const struct perf_event_attr *attr = &encoding->attr;
    const struct pmu *pmu = pmus_find_type(pmus, attr->type);
    if (attr->type == PERF_TYPE_SOFTWARE) {
        vec_push(&event->parts, (struct event_part){.attr = *attr, .pmu = PERF_TYPE_SOFTWARE});
    } else if (pmu && !pmu->core) {
        pmus_add_part(pmus, pmu, attr, event);
    } else if (pmus->core_count < 2 || same_on_every_core(encoding)) {
        pmus_add_core_parts(pmus, attr, event);
    } else if (pmu) {
        pmus_add_part(pmus, pmu, attr, event);
        add_other_models(pmus, name, event);
    } else {
        return error_usage(error, "this CPU's cores differ; name one PMU, as in PMU/event=0x%llx/",
                           (unsigned long long)attr->config);
    }
    return true;
}

/* Calls `visit` with each unit mask of the event, and returns how many it has. */
static size_t visit_masks(const pfm_event_info_t *event,
                          void (*visit)(void *context, const pfm_event_attr_info_t *mask),
                          void *context)
{
    size_t count = 0;
    for (int i = 0; i < event->nattrs; i++) {
        pfm_event_attr_info_t info = {.size = sizeof info};
        if (pfm.get_event_attr_info(event->idx, i, PFM_OS_NONE, &info) == PFM_SUCCESS &&
            info.type == PFM_ATTR_UMASK) {
            visit(context, &info);
            count++;
        }
    }
    return count;
}

static void append_mask(void *text, const pfm_event_attr_info_t *mask)
{
    strbuf_printf(text, " %s", mask->name);
}

static void explain(const char *name, int status, struct error *error)
{
    const char *model_end = strstr(name, "::");
    const char *bare = model_end ? model_end + strlen("::") : name;
    struct strbuf text = {0};
    strbuf_append(&text, name, (size_t)(bare - name) + strcspn(bare, ":."));
    pfm_event_info_t info = {.size = sizeof info};
    int index = pfm.find_event(strbuf_text(&text));
    strbuf_clear(&text);
    if (index >= 0 && pfm.get_event_info(index, PFM_OS_NONE, &info) == PFM_SUCCESS)
        visit_masks(&info, append_mask, &text);
    error_usage(error, "%s%s%s", pfm.strerror(status), text.length ? "; its unit masks are" : "",
                strbuf_text(&text));
    strbuf_free(&text);
}

enum name_lookup libpfm_resolve(const struct pmus *pmus, const char *name, struct event *event,
                                struct error *error)
{
    if (!libpfm_load())
        return LOOKUP_UNKNOWN;
    struct encoding encoding;
    int status = encode(name, &encoding);
    if (status == PFM_SUCCESS)
        return add_parts(pmus, name, &encoding, event, error) ? LOOKUP_FOUND : LOOKUP_INVALID;
    if (status == PFM_ERR_NOTFOUND || status == PFM_ERR_INVAL)
        return LOOKUP_UNKNOWN;
    explain(name, status, error);
    return LOOKUP_INVALID;
}

struct lister {
    struct entries *entries;
    const pfm_pmu_info_t *model;
    const pfm_event_info_t *event;
};

/* `mask` is NULL for an event that has none. */
static void list_one(void *context, const pfm_event_attr_info_t *mask)
{
    const struct lister *lister = context;
    struct strbuf name = {0}, description = {0};
    if (pfm.find_event(lister->event->name) != lister->event->idx) /* another model has it too */
        strbuf_printf(&name, "%s::", lister->model->name);
    strbuf_puts(&name, lister->event->name);
    strbuf_puts(&description, lister->event->desc ? lister->event->desc : "");
    if (mask) {
        strbuf_printf(&name, ":%s", mask->name);
        if (description.length > 0 && description.bytes[description.length - 1] == '.')
            strbuf_set_length(&description, description.length - 1);
        strbuf_printf(&description, ": %s", mask->desc ? mask->desc : mask->name);
    }
    entries_add(lister->entries, name.bytes, lister->model->name, strbuf_text(&description));
    strbuf_free(&name);
    strbuf_free(&description);
}

void libpfm_list(struct entries *entries)
{
    if (!libpfm_load())
        return;
    for (int model = PFM_PMU_NONE; model < PFM_PMU_MAX; model++) {
        pfm_pmu_info_t info;
        if (!read_core_model(model, &info))
            continue;
        for (int index = info.first_event; index != -1; index = pfm.get_event_next(index)) {
            pfm_event_info_t event = {.size = sizeof event};
            struct lister lister = {entries, &info, &event};
            if (pfm.get_event_info(index, PFM_OS_NONE, &event) == PFM_SUCCESS &&
                visit_masks(&event, list_one, &lister) == 0)
                list_one(&lister, NULL);
        }
    }
}
