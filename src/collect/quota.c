#include "collect/quota.h"

#include <string.h>

#include "base/hash.h"
#include "base/mem.h"
#include "os/procfs_parse.h"

#define DISCOVERY_LIMIT 2048
/* A cgroup without a quota is looked at again after this long. */
#define UNLIMITED_AGE_NS (5 * NS_PER_S)

struct quota_cgroup {
    char *path;
    uint64_t read_ns;
    uint64_t period_ns;
    struct quota added;  /* millicpus is 0 without a quota */
    struct quota totals; /* as last read */
};

void quotas_init(struct quotas *quotas, const struct os *os)
{
    *quotas = (struct quotas){0};
    cgroups_init_for(&quotas->tree, os, "cpu");
}

static void free_cgroup(struct quota_cgroup *cgroup)
{
    free(cgroup->path);
    free(cgroup);
}

void quotas_free(struct quotas *quotas)
{
    MAP_FOREACH (entry, &quotas->cgroups)
        free_cgroup(entry->pointer);
    map_free(&quotas->cgroups);
    strbuf_free(&quotas->text);
    cgroups_free(&quotas->tree);
}

/* "max" is no number, and -1 reads as 0. */
static bool read_numbers(struct quotas *quotas, const char *path, const char *name,
                         uint64_t *numbers, size_t count)
{
    return cgroups_read(&quotas->tree, path, name, &quotas->text) &&
           procfs_parse_field(strbuf_text(&quotas->text), "", numbers, count) && numbers[0];
}

static uint64_t read_limit(struct quotas *quotas, struct quota_cgroup *cgroup)
{
    uint64_t us[2]; /* the quota and its period */
    bool limited = quotas->tree.v1
                       ? read_numbers(quotas, cgroup->path, "cpu.cfs_quota_us", us, 1) &&
                             read_numbers(quotas, cgroup->path, "cpu.cfs_period_us", us + 1, 1)
                       : read_numbers(quotas, cgroup->path, "cpu.max", us, 2) && us[1];
    if (!limited)
        return 0;
    cgroup->period_ns = us[1] * NS_PER_US;
    return u64_max(us[0] * 1000 / us[1], 1);
}

static bool read_totals(struct quotas *quotas, const char *path, struct quota *totals)
{
    if (!cgroups_read(&quotas->tree, path, "cpu.stat", &quotas->text))
        return false;
    const char *text = strbuf_text(&quotas->text);
    bool v1 = quotas->tree.v1;
    bool ok = procfs_parse_field(text, "nr_periods ", &totals->periods, 1) &&
              procfs_parse_field(text, "nr_throttled ", &totals->throttled_periods, 1) &&
              procfs_parse_field(text, v1 ? "throttled_time " : "throttled_usec ",
                                 &totals->throttled_ns, 1);
    totals->throttled_ns *= v1 ? 1 : NS_PER_US;
    return ok;
}

static void read_cgroup(struct quotas *quotas, struct quota_cgroup *cgroup)
{
    struct quota before = cgroup->totals;
    struct quota now = {.millicpus = read_limit(quotas, cgroup)};
    if (!now.millicpus || !read_totals(quotas, cgroup->path, &now))
        now = (struct quota){.millicpus = now.millicpus, .quality = QUALITY_NOT_COUNTED};
    cgroup->read_ns = quotas->read_ns;
    cgroup->totals = cgroup->added = now;
    if (!quality_has_value(now.quality))
        return;
    if (quality_has_value(before.quality) && now.periods >= before.periods) {
        cgroup->added.periods -= before.periods;
        cgroup->added.throttled_periods =
            u64_excess(now.throttled_periods, before.throttled_periods);
        cgroup->added.throttled_ns = u64_excess(now.throttled_ns, before.throttled_ns);
    } else if (now.periods <= quotas->elapsed_ns / cgroup->period_ns + 1) {
        cgroup->added.quality = QUALITY_ESTIMATED; /* so few that the quota is probably new */
    } else {
        cgroup->added = (struct quota){.millicpus = now.millicpus, .quality = QUALITY_NOT_COUNTED};
    }
}

static struct quota_cgroup *get_cgroup(struct quotas *quotas, const char *path, bool recheck)
{
    bool is_new;
    struct map_entry *entry = map_insert(&quotas->cgroups, hash_text(0, path), &is_new);
    if (is_new)
        entry->pointer = mem_zeroed(1, sizeof(struct quota_cgroup));
    struct quota_cgroup *cgroup = entry->pointer;
    if (is_new)
        *cgroup = (struct quota_cgroup){mem_strdup(path), .totals.quality = QUALITY_NOT_COUNTED};
    if (is_new || (recheck && cgroup->read_ns != quotas->read_ns))
        read_cgroup(quotas, cgroup);
    return cgroup;
}

void quotas_discover(struct quotas *quotas)
{
    name_list paths = {0};
    if (quotas->discovered)
        return;
    quotas->discovered = true;
    cgroups_list(&quotas->tree, DISCOVERY_LIMIT, &paths);
    VEC_FOREACH (path, &paths)
        get_cgroup(quotas, *path, false);
    name_list_free(&paths);
}

void quotas_read(struct quotas *quotas, uint64_t now_ns)
{
    VEC(uint64_t) old = {0};
    quotas->elapsed_ns = quotas->read_ns ? now_ns - quotas->read_ns : 0;
    quotas->read_ns = now_ns;
    MAP_FOREACH (entry, &quotas->cgroups) {
        struct quota_cgroup *cgroup = entry->pointer;
        if (cgroup->added.millicpus)
            read_cgroup(quotas, cgroup);
        else if (now_ns - cgroup->read_ns > UNLIMITED_AGE_NS)
            vec_push(&old, entry->key);
    }
    VEC_FOREACH (key, &old) {
        free_cgroup(map_pointer(&quotas->cgroups, *key));
        map_remove(&quotas->cgroups, *key);
    }
    vec_free(&old);
}

static bool is_lower(const struct quota *a, const struct quota *b)
{
    return a->millicpus < b->millicpus;
}

static bool is_hit_more(const struct quota *a, const struct quota *b)
{
    uint64_t first = a->throttled_periods * u64_max(b->periods, 1);
    uint64_t second = b->throttled_periods * u64_max(a->periods, 1);
    return first == second ? is_lower(a, b) : first > second;
}

static const struct quota *find_best(struct quotas *quotas, const char *path, bool recheck,
                                     bool (*beats)(const struct quota *a, const struct quota *b))
{
    const struct quota *best = NULL;
    char *ancestor = mem_strdup(path);
    do {
        struct quota_cgroup *cgroup = get_cgroup(quotas, ancestor, recheck);
        struct quota *quota = &cgroup->added;
        quota->path = cgroup->path;
        if (quota->millicpus && (!best || beats(quota, best)))
            best = quota;
    } while (cgroup_ascend(ancestor));
    free(ancestor);
    return best;
}

const struct quota *quotas_worst(struct quotas *quotas, const char *path, bool recheck)
{
    return path ? find_best(quotas, path, recheck, is_hit_more) : NULL;
}

const struct quota *quotas_of_task(struct quotas *quotas, const struct task *task, bool recheck)
{
    return quotas_worst(quotas, quotas->tree.v1 ? task->cpu_cgroup : task->cgroup, recheck);
}

uint64_t quotas_millicpus(struct quotas *quotas, const char *path)
{
    const struct quota *lowest = path ? find_best(quotas, path, false, is_lower) : NULL;
    return lowest ? lowest->millicpus : 0;
}
