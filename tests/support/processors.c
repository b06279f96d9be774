/* From arch/x86/events/{intel,amd}/core.c and drivers/perf/arm_pmuv3.c. */
#include "tests/support/processors.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "tests/support/machines.h"

#define LACKS(event) (1U << PERF_COUNT_HW_##event)
#define NO_STALLS (LACKS(STALLED_CYCLES_FRONTEND) | LACKS(STALLED_CYCLES_BACKEND))
#define INTEL_FIXED (FIXED_INSTRUCTIONS | FIXED_CYCLES)
#define INTEL(general, fixed)                                                                      \
    {                                                                                              \
        {                                                                                          \
            "cpu", PERF_TYPE_RAW, 0, 3, general, fixed, NO_STALLS, false                           \
        }                                                                                          \
    }
#define ZEN                                                                                        \
    {                                                                                              \
        {                                                                                          \
            "cpu", PERF_TYPE_RAW, 0, 3, 6, 0, LACKS(STALLED_CYCLES_BACKEND) | LACKS(BUS_CYCLES),   \
                false                                                                              \
        }                                                                                          \
    }
#define NEOVERSE                                                                                   \
    {                                                                                              \
        {                                                                                          \
            "armv8_pmuv3_0", MACHINE_ARM_TYPE, 0, 3, 6, FIXED_CYCLES, LACKS(REF_CPU_CYCLES), false \
        }                                                                                          \
    }

static const struct processor_model models[PROCESSOR_COUNT] = {
    [SKYLAKE_SMT] = {"Skylake with SMT", INTEL(4, INTEL_FIXED), 30, "ven0000fam0006mod0055"},
    [SKYLAKE] = {"Skylake", INTEL(8, INTEL_FIXED), 30, "ven0000fam0006mod0055"},
    [ICE_LAKE] = {"Ice Lake", INTEL(8, INTEL_FIXED | FIXED_SLOTS), 30, "ven0000fam0006mod006A"},
    [ALDER_LAKE] = {"Alder Lake",
                    {{"cpu_core", PERF_TYPE_RAW, 0, 1, 8, INTEL_FIXED | FIXED_SLOTS, NO_STALLS,
                      false},
                     {"cpu_atom", MACHINE_ATOM_TYPE, 2, 3, 6, INTEL_FIXED, NO_STALLS, true}},
                    30,
                    "ven0000fam0006mod0097"},
    [ZEN_3] = {"Zen 3", ZEN, 30, "ven0002fam0019mod0001"},
    [ZEN_4] = {"Zen 4", ZEN, 30, "ven0002fam0019mod0011"},
    [ZEN_5] = {"Zen 5", ZEN, 30, "ven0002fam001Amod0002"},
    [NEOVERSE_N1] = {"Neoverse N1", NEOVERSE, 30, "0x00000000413fd0c1"},
    [NEOVERSE_N2_R0P0] = {"Neoverse N2 r0p0", NEOVERSE, 30, "0x00000000410fd490"},
    [NEOVERSE_N2_R0P3] = {"Neoverse N2 r0p3", NEOVERSE, 30, "0x00000000410fd493"},
    [AMPERE_ONE] = {"AmpereOne", NEOVERSE, 30, "0x00000000c00fac30"},
    [NEOVERSE_V1] = {"Neoverse V1", NEOVERSE, 30, "0x00000000411fd401"},
    [NEOVERSE_V2] = {"Neoverse V2", NEOVERSE, 30, "0x00000000410fd4f1"},
    [GUEST] = {"a guest", INTEL(8, INTEL_FIXED), 1500, "ven0000fam0006mod006A"},
};

const struct processor_model *processor_model(enum processor_id id)
{
    return &models[id];
}

/* `files` is "path=text path=text ...". */
static void put(const struct tree *tree, const struct core_model *core, const char *folder,
                const char *files)
{
    char name[64], text[64], path[256];
    for (int length; sscanf(files, " %63[^=]=%63s%n", name, text, &length) == 2; files += length) {
        snprintf(path, sizeof path, PMUS "%s/%s/%s", core->pmu, folder, name);
        tree_write(tree, path, "%s\n", text);
    }
}

static void write_intel(const struct tree *tree, enum processor_id id,
                        const struct core_model *core)
{
    put(tree, core, "format",
        "event=config:0-7 umask=config:8-15 edge=config:18 pc=config:19 inv=config:23 "
        "cmask=config:24-31");
    put(tree, core, "events", "cpu-cycles=event=0x3c instructions=event=0xc0");
    if (id == SKYLAKE || id == SKYLAKE_SMT) {
        put(tree, core, "format", "any=config:21");
        put(tree, core, "events",
            "topdown-slots-issued=event=0xe,umask=0x1 topdown-slots-retired=event=0xc2,umask=0x2 "
            "topdown-fetch-bubbles=event=0x9c,umask=0x1");
        put(tree, core, "events",
            id == SKYLAKE
                ? "topdown-total-slots=event=0x3c,umask=0x0 topdown-total-slots.scale=4 "
                  "topdown-recovery-bubbles=event=0xd,umask=0x1,cmask=1 "
                  "topdown-recovery-bubbles.scale=4"
                : "topdown-total-slots=event=0x3c,umask=0x0,any=1 topdown-total-slots.scale=2 "
                  "topdown-recovery-bubbles=event=0xd,umask=0x1,cmask=1,any=1 "
                  "topdown-recovery-bubbles.scale=2");
    } else if (core->fixed_counters & FIXED_SLOTS) {
        put(tree, core, "events",
            "slots=event=0x00,umask=0x4 topdown-retiring=event=0x00,umask=0x80 "
            "topdown-bad-spec=event=0x00,umask=0x81 topdown-fe-bound=event=0x00,umask=0x82 "
            "topdown-be-bound=event=0x00,umask=0x83");
    } else if (id == ALDER_LAKE) {
        put(tree, core, "events",
            "topdown-retiring=event=0xc2,umask=0x0 topdown-bad-spec=event=0x73,umask=0x0 "
            "topdown-fe-bound=event=0x71,umask=0x0 topdown-be-bound=event=0x74,umask=0x0");
    }
}

static void write_arm(const struct tree *tree, enum processor_id id, const struct core_model *core)
{
    put(tree, core, "format", "event=config:0-15 long=config1:0");
    put(tree, core, "events",
        "cpu_cycles=event=0x0011 inst_retired=event=0x0008 br_mis_pred=event=0x0010 "
        "l1d_cache=event=0x0004 l1d_cache_refill=event=0x0003");
    put(tree, core, "caps",
        id == NEOVERSE_N1   ? "slots=0x00000000"
        : id == AMPERE_ONE  ? "slots=0x00000004"
        : id >= NEOVERSE_V1 ? "slots=0x00000008"
                            : "slots=0x00000005");
    if (id != NEOVERSE_N1)
        put(tree, core, "events",
            "op_retired=event=0x003a op_spec=event=0x003b stall_slot_backend=event=0x003d "
            "stall_slot_frontend=event=0x003e stall_slot=event=0x003f");
}

void processor_write_sysfs(const struct tree *tree, enum processor_id id)
{
    const struct processor_model *model = &models[id];
    bool arm = id >= NEOVERSE_N1 && id <= NEOVERSE_V2;
    tree_write(tree, "sys/devices/system/cpu/online", "0-3\n");
    tree_write(tree, "proc/sys/kernel/nmi_watchdog", "1\n");
    if (arm)
        tree_write(tree, "sys/devices/system/cpu/cpu0/regs/identification/midr_el1", "%s\n",
                   model->identity);
    else
        tree_write(tree, "sys/devices/system/cpu/modalias", "cpu:type:x86,%s:feature:,0000%s\n",
                   model->identity, id == GUEST ? ",009F" : "");
    for (const struct core_model *core = model->cores; core < model->cores + 2 && core->pmu;
         core++) {
        char files[64];
        snprintf(files, sizeof files, "type=%u", core->type);
        put(tree, core, ".", files);
        snprintf(files, sizeof files, "cpus=%d-%d", core->first_cpu, core->last_cpu);
        if (arm || model->cores[1].pmu)
            put(tree, core, ".", files);
        if (arm)
            write_arm(tree, id, core);
        else if (id >= ZEN_3 && id <= ZEN_5)
            put(tree, core, "format", "event=config:0-7,32-35 umask=config:8-15");
        else
            write_intel(tree, id, core);
    }
}

const struct core_model *processor_core_on(const struct processor_model *model, int cpu)
{
    return &model->cores[model->cores[1].pmu && cpu >= model->cores[1].first_cpu];
}

static bool is_generic(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

const struct core_model *processor_core_for(const struct processor_model *model,
                                            const struct perf_event_attr *attr)
{
    uint32_t type = is_generic(attr) ? (uint32_t)(attr->config >> 32) : attr->type;
    if (is_generic(attr) && type == 0) /* on a hybrid CPU, that is the P-cores' */
        return &model->cores[0];
    for (size_t i = 0; i < ARRAY_COUNT(model->cores); i++)
        if (model->cores[i].pmu && model->cores[i].type == type)
            return &model->cores[i];
    return type == PERF_TYPE_RAW ? &model->cores[0] : NULL;
}

static bool is_slots(const struct core_model *core, const struct perf_event_attr *attr)
{
    return (core->fixed_counters & FIXED_SLOTS) && attr->type == core->type &&
           attr->config == 0x400;
}

static bool is_share(const struct core_model *core, const struct perf_event_attr *attr)
{
    return (core->fixed_counters & FIXED_SLOTS) && attr->type == core->type &&
           !(attr->config & 0xff) && attr->config >= 0x8000 && attr->config <= 0x8700;
}

int core_check_event(const struct core_model *core, const struct perf_event_attr *attr,
                     const struct perf_event_attr *leader)
{
    uint32_t config = (uint32_t)attr->config;
    if (attr->type == PERF_TYPE_HARDWARE && (core->missing_generic >> config & 1))
        return -ENOENT;
    if (attr->type == PERF_TYPE_HW_CACHE && config == 0x10000 && core->lacks_cache_events)
        return -ENOENT;
    if (attr->type == PERF_TYPE_HW_CACHE && config == PERF_COUNT_HW_CACHE_ITLB &&
        core->lacks_cache_events)
        return -EINVAL; /* the driver's table has -1 for this one, and 0 for the other */
    if (is_share(core, attr) &&
        (attr->sample_period || leader->sample_period || !is_slots(core, leader)))
        return -EINVAL;
    return 0;
}

static unsigned fixed_counter_for(const struct core_model *core, const struct perf_event_attr *attr)
{
    uint64_t cycles_code = core->fixed_counters == FIXED_CYCLES ? 0x11 : 0x3c;
    if (attr->type == PERF_TYPE_HARDWARE)
        return (uint32_t)attr->config == PERF_COUNT_HW_CPU_CYCLES     ? FIXED_CYCLES
               : (uint32_t)attr->config == PERF_COUNT_HW_INSTRUCTIONS ? FIXED_INSTRUCTIONS
                                                                      : 0;
    if (is_slots(core, attr))
        return FIXED_SLOTS;
    return !is_generic(attr) && (attr->config & 0xffff) == cycles_code ? FIXED_CYCLES : 0;
}

bool core_take_counter(const struct core_model *core, const struct perf_event_attr *attr,
                       struct core_usage *usage)
{
    if (is_share(core, attr))
        return true;
    unsigned fixed = fixed_counter_for(core, attr) & core->fixed_counters & ~usage->fixed;
    usage->fixed |= fixed;
    return fixed || (!is_slots(core, attr) && ++usage->general <= core->general_counters);
}
