#include "event/topdown.h"

#include <stdlib.h>
#include <string.h>

#include "event/terms.h"

enum share {
    RETIRING,
    BAD_SPECULATION,
    FRONTEND,
    BACKEND,
    SMT_CONTENTION,
};

/* Makes an Intel event count both threads of the core. */
#define INTEL_ANY_THREAD (UINT64_C(1) << 21)

static const char *format_in(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);

static const char *format_in(struct arena *arena, const char *format, ...)
{
    struct strbuf text = {0};
    va_list arguments;
    va_start(arguments, format);
    strbuf_vprintf(&text, format, arguments);
    va_end(arguments);
    const char *copy = arena_strdup(arena, strbuf_text(&text));
    strbuf_free(&text);
    return copy;
}

static bool every_core_has(const struct pmus *pmus, const char *event)
{
    VEC_FOREACH (pmu, &pmus->list) {
        if (pmu->core && !pmus_has_event(pmus, pmu, event))
            return false;
    }
    return true;
}

/*
 * P-cores from Ice Lake on, and E-cores, count each share. Their sum is the divisor: the kernel's
 * rounding can take it past `slots`, which E-cores lack anyway.
 */
#define INTEL_SHARES "topdown-retiring,topdown-bad-spec,topdown-fe-bound,topdown-be-bound"
#define DROPPED_DESCRIPTION                                                                        \
    "Slots whose operations were dropped, which is not the front end's fault"

static const struct topdown_method intel_plain_shares = {
    .events = "{" INTEL_SHARES "}",
    .slots = {"topdown-retiring", "topdown-bad-spec", "topdown-fe-bound", "topdown-be-bound"},
};

/* Dropped operations are counted as the front end's, but belong to bad speculation. */
static const struct topdown_method golden_cove_shares = {
    .events = "{" INTEL_SHARES ",topdown-dropped}",
    .own_events =
        (const struct topdown_event[]){
            {"topdown-dropped", "event=0xad,umask=0x10", DROPPED_DESCRIPTION},
            {0},
        },
    .slots = {"topdown-retiring", "topdown-bad-spec + topdown-dropped",
              "topdown-fe-bound - topdown-dropped", "topdown-be-bound"},
};

/* The same, and at each clear of the pipeline one cycle's five slots are the back end's. */
static const struct topdown_method sunny_cove_shares = {
    .events = "{" INTEL_SHARES ",topdown-dropped,topdown-clears}",
    .own_events =
        (const struct topdown_event[]){
            {"topdown-dropped", "event=0x0d,umask=0x10", DROPPED_DESCRIPTION},
            {"topdown-clears", "event=0x0d,umask=0x01,cmask=1,edge=1",
             "Clears of the pipeline, as after a mispredicted branch"},
            {0},
        },
    .slots = {"topdown-retiring", "topdown-bad-spec + topdown-dropped - 5 * topdown-clears",
              "topdown-fe-bound - topdown-dropped", "topdown-be-bound + 5 * topdown-clears"},
};

static struct topdown_method intel_shares(const struct processor *processor)
{
    /* Ice Lake, its server, Tiger Lake and Rocket Lake. */
    static const uint8_t sunny_cove[] = {0x7d, 0x7e, 0x6a, 0x6c, 0x8c, 0x8d, 0xa7};
    /* Alder, Raptor and Meteor Lake; Sapphire, Emerald and Granite Rapids. */
    static const uint8_t golden_cove[] = {0x97, 0x9a, 0xb7, 0xba, 0xbf, 0xaa,
                                          0xac, 0xb5, 0x8f, 0xcf, 0xad, 0xae};
    if (processor->family == 6 && memchr(sunny_cove, (int)processor->model, sizeof sunny_cove))
        return sunny_cove_shares;
    if (processor->family == 6 && memchr(golden_cove, (int)processor->model, sizeof golden_cove))
        return golden_cove_shares;
    return intel_plain_shares;
}

static void set_intel_slots(struct topdown_method *method, const char *total, const char *recovery,
                            struct arena *arena)
{
    method->slots[RETIRING] = "topdown-slots-retired";
    method->slots[BAD_SPECULATION] =
        format_in(arena, "topdown-slots-issued - topdown-slots-retired + %s", recovery);
    method->slots[FRONTEND] = "topdown-fetch-bubbles";
    method->slots[BACKEND] =
        format_in(arena, "%s - topdown-slots-issued - %s - topdown-fetch-bubbles", total, recovery);
}

/*
 * Sandy Bridge to Cascade Lake. Beside the NMI watchdog the five events need five general counters
 * and there may be four, so they are not one group.
 */
static struct topdown_method intel_bubbles(struct pmus *pmus, struct pmu *core, struct arena *arena)
{
    struct topdown_method method = {
        .events = "{topdown-total-slots,topdown-fetch-bubbles},"
                  "{topdown-slots-issued,topdown-slots-retired,topdown-recovery-bubbles}",
    };
    struct perf_event_attr total;
    const char *named;
    terms_encode(pmus, core, "topdown-total-slots", &total, &named, NULL);
    if (!(total.config & INTEL_ANY_THREAD)) {
        set_intel_slots(&method, "topdown-total-slots", "topdown-recovery-bubbles", arena);
        return method;
    }
    /*
     * With SMT on, the kernel's two events count both threads and give each of them half, which is
     * wrong by two for a task that has the core to itself. So count this thread, and how often it
     * was alone.
     */
    static const struct topdown_event events[] = {
        {"topdown-own-slots", "topdown-total-slots,any=0",
         "A thread's slots when it shares a core"},
        {"topdown-own-recovery", "topdown-recovery-bubbles,any=0",
         "Those of them spent recovering from bad speculation"},
        {"topdown-ticks", "event=0x3c,umask=0x01", "Reference ticks in which the thread ran"},
        {"topdown-ticks-alone", "event=0x3c,umask=0x02", "Those in which its sibling was idle"},
        {0},
    };
    method.events = "{topdown-own-slots,topdown-fetch-bubbles},"
                    "{topdown-slots-issued,topdown-slots-retired,topdown-own-recovery},"
                    "{topdown-ticks,topdown-ticks-alone}";
    method.own_events = events;
    method.caveat = "with SMT, this CPU cannot tell which thread a slot belonged to: a task is "
                    "given half while its sibling is busy, so only the total's top-down is sure";
    set_intel_slots(&method, "topdown-own-slots * (1 + topdown-ticks-alone / topdown-ticks)",
                    "topdown-own-recovery * (1 + topdown-ticks-alone / topdown-ticks)", arena);
    return method;
}

/* Slots a cycle, or 0 where the events are missing or not known to us. */
static unsigned zen_width(const struct processor *processor)
{
    static const struct {
        unsigned family, first_model, last_model, width;
    } designs[] = {
        {0x19, 0x10, 0x1f, 6}, {0x19, 0x60, 0xff, 6}, /* Zen 4 */
        {0x1a, 0x00, 0x2f, 8}, {0x1a, 0x40, 0x4f, 8}, /* Zen 5 */
        {0x1a, 0x60, 0x7f, 8}, {0x1a, 0xd0, 0xd7, 8},
    };
    for (size_t i = 0; i < ARRAY_COUNT(designs); i++) {
        if (processor->family == designs[i].family && processor->model >= designs[i].first_model &&
            processor->model <= designs[i].last_model)
            return designs[i].width;
    }
    return 0;
}

/* The NMI watchdog leaves five counters, so the sibling's slots are what remains. */
static struct topdown_method amd_zen(const struct processor *processor, struct arena *arena)
{
    static const struct topdown_event events[] = {
        {"topdown-cycles", "event=0x76", "Cycles, counted beside the other top-down events"},
        {"topdown-retired", "event=0xc1", "Operations completed"},
        {"topdown-issued", "event=0xaa,umask=0x07", "Operations dispatched"},
        {"topdown-frontend", "event=0x1a0,umask=0x01", "Slots that the front end left empty"},
        {"topdown-backend", "event=0x1a0,umask=0x1e", "Slots that the back end could not take"},
        {0},
    };
    unsigned width = zen_width(processor);
    if (!width)
        return (struct topdown_method){.absent = "of AMD's cores, it is known for Zen 4 and 5"};
    return (struct topdown_method){
        .events = "{topdown-cycles,topdown-retired,topdown-issued,topdown-frontend,"
                  "topdown-backend}",
        .own_events = events,
        .slots = {"topdown-retired", "topdown-issued - topdown-retired", "topdown-frontend",
                  "topdown-backend",
                  format_in(arena,
                            "%u * topdown-cycles - topdown-issued - topdown-frontend - "
                            "topdown-backend",
                            width)},
    };
}

static unsigned arm_width(const struct pmus *pmus, const struct pmu *core)
{
    struct strbuf text = {0};
    file_read(pmus->os, &text, PMU_DIRECTORY "/caps/slots", pmus->os->sys_root, core->name);
    unsigned width = (unsigned)strtoul(strbuf_text(&text), NULL, 16);
    strbuf_free(&text);
    return width;
}

#define MIDR_VERSION_BITS UINT32_C(0x00f0000f)

/* Cycles of stall that each mispredicted branch causes, which belong to bad speculation. */
struct arm_design {
    uint32_t midr; /* without variant and revision */
    unsigned frontend_cycles, backend_cycles;
    bool counts_extra_slot; /* up to r0p2, a front-end stall too many in every cycle */
};

static struct arm_design arm_design_of(uint32_t midr)
{
    static const struct arm_design designs[] = {
        {0x410fd400, 4, 0, false}, /* Neoverse V1 */
        {0x410fd490, 1, 3, true},  /* Neoverse N2 */
        {0x6d0fd490, 1, 3, true},  /* the same in Azure Cobalt 100 */
        {0x410fd4f0, 1, 3, false}, /* Neoverse V2 */
    };
    struct arm_design design = {0};
    for (size_t i = 0; i < ARRAY_COUNT(designs); i++)
        if (designs[i].midr == (midr & ~MIDR_VERSION_BITS))
            design = designs[i];
    design.counts_extra_slot &= (midr & MIDR_VERSION_BITS) <= 2;
    return design;
}

static bool is_ampere_one(uint32_t midr)
{
    uint32_t design = midr & ~MIDR_VERSION_BITS;
    return design == 0xc00fac30 || design == 0xc00fac40;
}

/* By its erratum AC03_CPU_29, stalls of the front end are miscounted. They are what remains. */
static struct topdown_method ampere_one(const struct topdown_event *events, unsigned width,
                                        struct arena *arena)
{
    return (struct topdown_method){
        .events = "{topdown-cycles,topdown-retired,topdown-issued,topdown-backend}",
        .own_events = events,
        .slots = {"topdown-retired", "topdown-issued - topdown-retired",
                  format_in(arena, "%u * topdown-cycles - topdown-issued - topdown-backend", width),
                  "topdown-backend"},
    };
}

/* All stalls are taken as the front end's and the back end's, which saves a counter. */
static struct topdown_method arm_neoverse(const struct pmus *pmus, const struct pmu *core,
                                          struct arena *arena)
{
    static const struct topdown_event events[] = {
        {"topdown-cycles", "cpu_cycles", "Cycles, counted beside the other top-down events"},
        {"topdown-retired", "op_retired", "Operations completed"},
        {"topdown-issued", "op_spec", "Operations started"},
        {"topdown-frontend", "stall_slot_frontend", "Slots that the front end left empty"},
        {"topdown-backend", "stall_slot_backend", "Slots that the back end could not take"},
        {"topdown-mispredicts", "br_mis_pred", "Mispredicted branches"},
        {0},
    };
    if (pmus->core_count > 1)
        return (struct topdown_method){.absent = "this CPU's kinds of core differ in their slots"};
    for (const struct topdown_event *event = events; event->name; event++)
        if (!pmus_has_event(pmus, core, event->terms))
            return (struct topdown_method){.absent = "this core has no events for stalled slots"};
    unsigned width = arm_width(pmus, core);
    if (!width)
        return (struct topdown_method){.absent = "the kernel does not say how many slots a cycle "
                                                 "has (caps/slots, from Linux 5.10)"};
    if (is_ampere_one(pmus->processor.midr))
        return ampere_one(events, width, arena);
    struct arm_design design = arm_design_of(pmus->processor.midr);
    const char *used = format_in(
        arena, "(%u * topdown-cycles - topdown-frontend - topdown-backend) / topdown-issued",
        width + design.counts_extra_slot);
    return (struct topdown_method){
        .events = "{topdown-cycles,topdown-retired,topdown-issued,topdown-frontend,"
                  "topdown-backend,topdown-mispredicts}",
        .own_events = events,
        .slots = {format_in(arena, "topdown-retired * %s", used),
                  format_in(arena,
                            "(topdown-issued - topdown-retired) * %s + %u * topdown-mispredicts",
                            used, width * (design.frontend_cycles + design.backend_cycles)),
                  format_in(arena, "topdown-frontend%s - %u * topdown-mispredicts",
                            design.counts_extra_slot ? " - topdown-cycles" : "",
                            width * design.frontend_cycles),
                  format_in(arena, "topdown-backend - %u * topdown-mispredicts",
                            width * design.backend_cycles)},
    };
}

struct topdown_method topdown_choose(struct pmus *pmus, struct arena *arena)
{
    struct pmu *core = NULL;
    VEC_FOREACH (pmu, &pmus->list)
        core = !core && pmu->core ? pmu : core;
    if (!core)
        return (struct topdown_method){.absent = "this machine has no hardware counters (no PMU)"};
    if (every_core_has(pmus, "topdown-retiring"))
        return intel_shares(&pmus->processor);
    if (every_core_has(pmus, "topdown-recovery-bubbles"))
        return intel_bubbles(pmus, core, arena);
    if (pmus->processor.vendor == VENDOR_AMD)
        return amd_zen(&pmus->processor, arena);
    if (pmus->processor.vendor == VENDOR_ARM)
        return arm_neoverse(pmus, core, arena);
    return (struct topdown_method){
        .absent = pmus->processor.guest ? "the hypervisor does not pass on its counters"
                                        : "the kernel lists no topdown events for this CPU"};
}

const struct topdown_event *topdown_find_event(const struct topdown_method *method,
                                               const char *name)
{
    for (const struct topdown_event *event = method->own_events; event && event->name; event++)
        if (strcasecmp(event->name, name) == 0)
            return event;
    return NULL;
}

void topdown_make_metrics(const struct topdown_method *method, struct arena *arena,
                          struct topdown *topdown)
{
    size_t count = method->slots[SMT_CONTENTION] ? SMT_CONTENTION + 1 : SMT_CONTENTION;
    *topdown = (struct topdown){.events = method->events, .metric_count = count};
    struct strbuf formula = {0};
    for (size_t share = 0; share < count; share++) {
        strbuf_clear(&formula);
        strbuf_printf(&formula, "share(%s", method->slots[share]);
        for (size_t other = 0; other < count; other++)
            if (other != share)
                strbuf_printf(&formula, ", %s", method->slots[other]);
        strbuf_putc(&formula, ')');
        topdown->metrics[share] =
            (struct run_metric){topdown_names[share], arena_strdup(arena, formula.bytes)};
    }
    strbuf_free(&formula);
}
