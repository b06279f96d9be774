#include "table/preset.h"

#include <strings.h>

#include "base/strbuf.h"

#define SYSCALL(name) "syscalls:sys_enter_" name

static const struct builtin {
    const char *name;
    const char *description;
    struct preset_part parts[10]; /* up to an empty one */
} builtins[] = {
    {"default",
     "switches, migrations and faults; cycles and misses where there is a PMU",
     {
         {.events = "context-switches,cpu-migrations,page-faults"},
         {.events = "{cycles,instructions}", .optional = true},
         {.events = "cache-misses", .optional = true},
         {.events = "branch-misses", .optional = true},
     }},
    {"cpu",
     "clock speed, instructions per cycle and stalls",
     {
         {.events = "{cycles,instructions}"},
         {.events = "stalled-cycles-frontend",
          .metric = {"front-stall%", "100 * stalled-cycles-frontend / cycles"},
          .optional = true},
         {.events = "stalled-cycles-backend",
          .metric = {"back-stall%", "100 * stalled-cycles-backend / cycles"},
          .optional = true},
     }},
    {"cache",
     "miss ratios: of the last level on Intel, level 2 on AMD, and level 1",
     {
         {.events = "{cache-references,cache-misses}",
          .metric = {"cache-miss%", "100 * cache-misses / cache-references"}},
         {.events = "{L1-dcache-loads,L1-dcache-load-misses}",
          .metric = {"L1d-miss%", "100 * L1-dcache-load-misses / L1-dcache-loads"},
          .optional = true},
         {.events = "L1-icache-load-misses", .optional = true},
     }},
    {"branch",
     "branches and how many are mispredicted",
     {
         {.events = "{branches,branch-misses}",
          .metric = {"branch-miss%", "100 * branch-misses / branches"}},
         {.events = "instructions",
          .metric = {"branch-MPKI", "1000 * branch-misses / instructions"},
          .optional = true},
     }},
    {"memory",
     "all and major faults, page allocations and TLB misses",
     {
         {.events = "page-faults,major-faults"},
         {.events = "kmem:mm_page_alloc", .optional = true},
         {.events = "dTLB-load-misses", .optional = true},
     }},
    {"scheduler",
     "switches, migrations, wake-ups and the length of a turn on a CPU",
     {
         {.events = "context-switches,cpu-migrations",
          .metric = {"slice-us", "cpu_ns / 1000 / context-switches"}},
         {.events = "sched:sched_waking", .optional = true},
         {.events = "sched:sched_process_fork", .optional = true},
     }},
    {"syscalls",
     "all system calls, and those that read, write, open and lock",
     {
         {.events = "raw_syscalls:sys_enter"},
         {.events = SYSCALL("read") "," SYSCALL("write"), .optional = true},
         {.events = SYSCALL("openat") "," SYSCALL("futex"), .optional = true},
     }},
    {"io",
     "reads, writes and syncs of every kind, block requests, packets and major faults",
     {
         {.events = SYSCALL("read") "," SYSCALL("write") "," SYSCALL("fsync") ",major-faults"},
         {.events = "block:block_rq_issue", .optional = true},
         {.events = "net:net_dev_xmit,net:netif_receive_skb", .optional = true},
         {.metric = {"reads_per_s",
                     "(" SYSCALL("read") " + " SYSCALL("pread64") " + " SYSCALL(
                         "readv") " + " SYSCALL("preadv") " + " SYSCALL("preadv2") ") / s"}},
         {.metric = {"writes_per_s",
                     "(" SYSCALL("write") " + " SYSCALL("pwrite64") " + " SYSCALL(
                         "writev") " + " SYSCALL("pwritev") " + " SYSCALL("pwritev2") ") / s"}},
         {.metric = {"syncs_per_s", "(" SYSCALL("fsync") " + " SYSCALL("fdatasync") " + " SYSCALL(
                                        "msync") " + " SYSCALL("syncfs") ") / s"}},
         {.events = SYSCALL("sendfile64") "," SYSCALL("copy_file_range"), .optional = true},
         {.events = SYSCALL("io_submit"), .optional = true},
         {.events = SYSCALL("io_uring_enter"), .optional = true},
     }},
    {"power",
     "watts of the package, cores, memory and graphics",
     {
         {.events = "power/energy-pkg/"},
         {.events = "power/energy-cores/", .optional = true},
         {.events = "power/energy-ram/", .optional = true},
         {.events = "power/energy-gpu/", .optional = true},
         {.events = "power/energy-psys/", .optional = true},
     }},
    {"topdown",
     "what became of the core's slots: retired, misspeculated, or stalled at the front or back",
     {
         {.topdown = true},
     }},
};

void presets_init(struct presets *presets)
{
    *presets = (struct presets){0};
    for (const struct builtin *builtin = builtins; builtin < builtins + ARRAY_COUNT(builtins);
         builtin++) {
        struct preset *preset = presets_define(presets, builtin->name, builtin->description);
        for (const struct preset_part *part = builtin->parts;
             part->events || part->metric.name || part->topdown; part++)
            presets_add_part(presets, preset, part);
    }
}

void presets_free(struct presets *presets)
{
    VEC_FOREACH (preset, &presets->list)
        vec_free(&preset->parts);
    vec_free(&presets->list);
    arena_free(&presets->arena);
}

static struct preset *find(const struct presets *presets, const char *name)
{
    VEC_FOREACH (preset, &presets->list)
        if (strcasecmp(preset->name, name) == 0)
            return preset;
    return NULL;
}

const struct preset *presets_find(const struct presets *presets, const char *name,
                                  struct error *error)
{
    const struct preset *found = find(presets, name);
    if (found)
        return found;
    struct strbuf names = {0};
    VEC_FOREACH (preset, &presets->list)
        strbuf_printf(&names, "%s%s", names.length ? ", " : "", preset->name);
    error_usage(error, "no preset '%.60s'; there are: %s", name, strbuf_text(&names));
    strbuf_free(&names);
    return NULL;
}

struct preset *presets_define(struct presets *presets, const char *name, const char *description)
{
    struct preset *preset = find(presets, name);
    if (!preset)
        preset = vec_push(&presets->list, (struct preset){0});
    preset->name = arena_strdup(&presets->arena, name);
    preset->description = arena_strdup(&presets->arena, description);
    preset->parts.count = 0;
    return preset;
}

void presets_add_part(struct presets *presets, struct preset *preset,
                      const struct preset_part *part)
{
    struct preset_part *copy = vec_push(&preset->parts, *part);
    copy->events = arena_strdup(&presets->arena, copy->events);
    copy->metric.name = arena_strdup(&presets->arena, copy->metric.name);
    copy->metric.formula = arena_strdup(&presets->arena, copy->metric.formula);
}
