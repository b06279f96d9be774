/* Top-down on each design of core: its events, and its formulas against perf's published output. */
#include <errno.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "event/catalog.h"
#include "table/formula.h"
#include "tests/support/processors.h"

struct machine {
    struct tree tree;
    const struct processor_model *model;
    struct perf_event_attr opened[2];
    int open_count;
    struct catalog *catalog;
    struct topdown topdown;
    struct error error;
    event_list events;
};

static int open_event(void *context, const struct perf_event_attr *attr, pid_t tid, int cpu,
                      int group_fd)
{
    struct machine *machine = context;
    (void)tid, (void)cpu;
    int status = core_check_event(processor_core_for(machine->model, attr), attr,
                                  group_fd < 0 ? attr : &machine->opened[group_fd]);
    if (status < 0)
        return status;
    machine->opened[machine->open_count] = *attr;
    return machine->open_count++;
}

static void close_event(void *context, int fd)
{
    (void)fd;
    ((struct machine *)context)->open_count--;
}

/* `identity` is that of an x86 CPU whose PMU looks the same; or NULL. */
static bool boot_as(struct machine *machine, enum processor_id id, const char *identity)
{
    *machine = (struct machine){.model = processor_model(id)};
    tree_init(&machine->tree);
    processor_write_sysfs(&machine->tree, id);
    if (identity)
        tree_write(&machine->tree, "sys/devices/system/cpu/modalias", "cpu:type:x86,%s\n",
                   identity);
    machine->tree.os.context = machine;
    machine->tree.os.perf_open = open_event;
    machine->tree.os.perf_close = close_event;
    machine->catalog = catalog_create(&machine->tree.os);
    return catalog_topdown(machine->catalog, &machine->topdown, &machine->error) &&
           catalog_parse(machine->catalog, machine->topdown.events, &machine->events, NULL);
}

static bool boot(struct machine *machine, enum processor_id id)
{
    return boot_as(machine, id, NULL);
}

static void halt(struct machine *machine)
{
    assert_int_equal(machine->open_count, 0);
    event_list_free(&machine->events);
    catalog_destroy(machine->catalog);
    tree_free(&machine->tree);
}

struct vector {
    const char *name;
    enum processor_id processor;
    struct {
        uint64_t config; /* of the event's first part: on Alder Lake that is the E-cores' */
        double count;
    } counts[8];
    double percent[TOPDOWN_SHARE_LIMIT];
    double tolerance;
};

static void evaluate(const struct vector *vector, const char *identity,
                     struct value shares[TOPDOWN_SHARE_LIMIT])
{
    struct machine machine;
    if (!boot_as(&machine, vector->processor, identity))
        fail_msg("%s: %s", vector->name, machine.error.message);
    struct frame_event described[8];
    size_t count = 0;
    VEC_FOREACH (event, &machine.events)
        described[count++] = (struct frame_event){.name = event->name, .scale = event->scale};
    struct frame *frame = frame_create(described, count);
    frame->elapsed_ns = NS_PER_S;
    for (size_t i = 0; i < count; i++) {
        size_t at = 0;
        while (vector->counts[at].config != machine.events.items[i].parts.items[0].attr.config)
            if (!vector->counts[++at].config)
                fail_msg("%s: %s has another encoding", vector->name, described[i].name);
        frame->total.counts[i].value = (uint64_t)vector->counts[at].count;
    }
    for (size_t i = 0; i < TOPDOWN_SHARE_LIMIT; i++)
        shares[i] = (struct value){0};
    for (size_t i = 0; i < machine.topdown.metric_count; i++) {
        assert_string_equal(machine.topdown.metrics[i].name, topdown_names[i]);
        struct formula *formula = formula_parse(machine.topdown.metrics[i].formula, NULL, 0, NULL);
        assert_non_null(formula);
        shares[i] = formula_evaluate(formula, frame, &frame->total);
        formula_destroy(formula);
    }
    frame_release(frame);
    halt(&machine);
}

static void check(const struct vector *vectors, size_t count, const char *identity)
{
    for (const struct vector *vector = vectors; vector < vectors + count; vector++) {
        struct value shares[TOPDOWN_SHARE_LIMIT];
        evaluate(vector, identity, shares);
        double sum = 0;
        for (size_t i = 0; i < TOPDOWN_SHARE_LIMIT; i++) {
            sum += shares[i].number;
            if (shares[i].quality != QUALITY_EXACT ||
                fabs(shares[i].number - vector->percent[i]) > vector->tolerance)
                fail_msg("%s: %s is %.2f (%s), not %.2f", vector->name, topdown_names[i],
                         shares[i].number, quality_word(shares[i].quality), vector->percent[i]);
        }
        assert_true(fabs(sum - 100) < 1e-6);
    }
}

/*
 * Counts and results of perf stat, from the kernel's mailing lists and commit d98079c05b5a, and for
 * Zen from two articles. Counts that came with cycles of their own are brought to the same cycles.
 */
static void published_counts_give_perfs_shares(void **state)
{
    /* clang-format off */
    static const struct vector vectors[] = {
        {"Skylake", SKYLAKE,
         {{0x3c, 5364230382}, {0x10e, 14613100390}, {0x2c2, 10194062626}, {0x19c, 2928793077},
          {0x100010d, 608066701}},
         {47.51, 31.93, 13.65, 6.91}, 0.01},
        {"Ice Lake", ICE_LAKE,
         {{0x8000, 8336760}, {0x8100, 5066320}, {0x8200, 22769750}, {0x8300, 35080387},
          {0x100d, 0}, {0x104010d, 0}},
         {11.70, 7.11, 31.96, 49.23}, 0.01},
        {"Ice Lake, with shares of 102.6% of its slots", ICE_LAKE,
         {{0x8000, 7086628768}, {0x8100, 8997514811}, {0x8200, 4778060526}, {0x8300, 10997536028},
          {0x100d, 0}, {0x104010d, 0}},
         {22.24, 28.24, 15.00, 34.52}, 0.01},
        /* perf did not count bad speculation, but took the rest of five slots a cycle. */
        {"Alder Lake's E-core", ALDER_LAKE,
         {{0xc2, 279769310}, {0x71, 783519226}, {0x74, 879845633},
          {0x73, 5.0 * 457917232 - 279769310 - 783519226 - 879845633}, {0xff00003c, 0}},
         {12.22, 15.13, 34.22, 38.43}, 0.01},
        {"Zen 4", ZEN_4,
         {{0x76, 30857165236}, {0xc1, 62341441785}, {0x7aa, 62366721033},
          {0x1000001a0, 120535278946.0 * 30857165236 / 30882682226},
          {0x100001ea0, 2266091111.0 * 30857165236 / 30840562367}},
         {33.67, 0.01, 65.05, 1.22, 0.04}, 0.01},
        {"Zen 5", ZEN_5,
         {{0x76, 16835340004}, {0xc1, 145556518}, {0x7aa, 152510727}, {0x1000001a0, 299934689},
          {0x100001ea0, 134229711115}},
         {0.11, 0.01, 0.22, 99.66, 0}, 0.01},
        /* perf's four add up to 100.51, since they were counted at different times. */
        {"Neoverse N2 with its erratum", NEOVERSE_N2_R0P0,
         {{0x11, 4310905590}, {0x3a, 854335288}, {0x3b, 855659327}, {0x10, 0},
          {0x3e, 10207186460.0 * 4310905590 / 4330308058},
          {0x3d, 14979136808.0 * 4310905590 / 4316583673}},
         {3.96 - 0.51, 0.01, 27.14, 69.40}, 0.01},
    };
    /* clang-format on */
    (void)state;
    check(vectors, ARRAY_COUNT(vectors), NULL);
}

/* Worked by hand from the makers' formulas, where no published counts were found. */
static void mispredictions_and_siblings_move_slots(void **state)
{
    /* clang-format off */
    static const struct vector vectors[] = {
        {"N2 without the erratum", NEOVERSE_N2_R0P3,
         {{0x11, 1000}, {0x3a, 900}, {0x3b, 1000}, {0x3e, 1000}, {0x3d, 2000}, {0x10, 10}},
         {36, 8, 19, 37}, 0.001},
        {"V1", NEOVERSE_V1,
         {{0x11, 1000}, {0x3a, 900}, {0x3b, 1000}, {0x3e, 1600}, {0x3d, 3200}, {0x10, 10}},
         {36, 8, 16, 40}, 0.001},
        {"V2", NEOVERSE_V2,
         {{0x11, 1000}, {0x3a, 900}, {0x3b, 1000}, {0x3e, 1600}, {0x3d, 3200}, {0x10, 10}},
         {36, 8, 19, 37}, 0.001},
        {"AmpereOne, without its miscounted front end", AMPERE_ONE,
         {{0x11, 1000}, {0x3a, 1600}, {0x3b, 2000}, {0x3d, 1200}},
         {40, 10, 20, 30}, 0.001},
        {"Ice Lake with dropped operations and clears", ICE_LAKE,
         {{0x8000, 4000}, {0x8100, 2000}, {0x8200, 1000}, {0x8300, 3000}, {0x100d, 200},
          {0x104010d, 100}},
         {40, 17, 8, 35}, 0.001},
        {"Zen 4 with a busy sibling", ZEN_4,
         {{0x76, 1000}, {0xc1, 1200}, {0x7aa, 1500}, {0x1000001a0, 600}, {0x100001ea0, 1500}},
         {20, 5, 10, 25, 40}, 0.001},
        {"Skylake with an idle sibling", SKYLAKE_SMT,
         {{0x3c, 1000}, {0x10e, 3000}, {0x2c2, 2800}, {0x19c, 400}, {0x100010d, 50},
          {0x13c, 100}, {0x23c, 100}},
         {70, 10, 10, 10}, 0.001},
        {"Skylake with a busy sibling", SKYLAKE_SMT,
         {{0x3c, 1000}, {0x10e, 1100}, {0x2c2, 1000}, {0x19c, 200}, {0x100010d, 50},
          {0x13c, 100}, {0x23c, 0}},
         {50, 10, 10, 30}, 0.001},
    };
    /* clang-format on */
    (void)state;
    check(vectors, ARRAY_COUNT(vectors), NULL);
}

static void the_model_chooses_the_formulas(void **state)
{
    /* clang-format off */
    /* Published counts, for which perf printed 34.1, 10.4, 19.7 and 35.7. */
    static const struct vector golden_cove = {"Alder Lake's P-core", ICE_LAKE,
        {{0x8000, 2668927977}, {0x8100, 803623987}, {0x8200, 1555265776}, {0x8300, 2792733013},
         {0x10ad, 10790192}},
        {34.13, 10.41, 19.75, 35.71}, 0.01};
    static const struct vector unknown = {"an unknown P-core", ICE_LAKE,
        {{0x8000, 400}, {0x8100, 300}, {0x8200, 200}, {0x8300, 100}},
        {40, 30, 20, 10}, 0.001};
    static const struct vector zen_5 = {"a late Zen 5", ZEN_5,
        {{0x76, 1000}, {0xc1, 1600}, {0x7aa, 2000}, {0x1000001a0, 800}, {0x100001ea0, 2000}},
        {20, 5, 10, 25, 40}, 0.001};
    /* clang-format on */
    (void)state;
    check(&golden_cove, 1, "ven0000fam0006mod0097");
    check(&golden_cove, 1, "ven0000fam0006mod008F");
    check(&unknown, 1, "ven0000fam0012mod006A");
    check(&zen_5, 1, "ven0002fam001Amod00D0");
    check(&zen_5, 1, "ven0002fam001Amod00D7");
    struct machine zen_6;
    assert_false(boot_as(&zen_6, ZEN_5, "ven0002fam001Amod00D8"));
    halt(&zen_6);
}

static void only_the_p_cores_of_a_hybrid_cpu_count_dropped_operations(void **state)
{
    struct machine machine;
    (void)state;
    assert_true(boot(&machine, ALDER_LAKE));
    const struct event *dropped = &machine.events.items[4];
    assert_int_equal(dropped->parts.count, 2);
    VEC_FOREACH (part, &dropped->parts)
        assert_int_equal(part->attr.config, part->attr.type == PERF_TYPE_RAW ? 0x10ad : 0xff00003c);
    halt(&machine);
}

/* perf printed 485.6%, 182.9%, 1211.9% and -1780.4% for these. */
static void nonsense_is_invalid(void **state)
{
    static const struct vector vector = {
        .name = "nonsense",
        .processor = SKYLAKE,
        .counts = {{0x3c, 194420 / 4.0},
                   {0x10e, 1073595},
                   {0x2c2, 944133},
                   {0x19c, 2356235},
                   {0x100010d, 226132 / 4.0}},
    };
    struct value shares[TOPDOWN_SHARE_LIMIT];
    (void)state;
    evaluate(&vector, NULL, shares);
    for (size_t i = 0; i < 4; i++) {
        assert_false(value_is_known(shares[i]));
        assert_non_null(strstr(shares[i].why, "invalid"));
    }
}

static void share_takes_two_parts_or_more(void **state)
{
    static const char *const bad[] = {"share()", "share(1)", "share(1,)", "share(1, 2",
                                      "share(1 2)"};
    struct frame *frame = frame_create(NULL, 0);
    (void)state;
    for (size_t i = 0; i < ARRAY_COUNT(bad); i++)
        assert_null(formula_parse(bad[i], NULL, 0, NULL));
    struct formula *formula = formula_parse("1 + SHARE(2 - 1, share(3, 97)) * 2", NULL, 0, NULL);
    assert_true(formula_evaluate(formula, frame, &frame->total).number == 51);
    formula_destroy(formula);
    frame_release(frame);
}

static void a_core_without_it_says_why(void **state)
{
    static const struct {
        enum processor_id processor;
        const char *why;
    } table[] = {{ZEN_3, "Zen 4 and 5"}, {NEOVERSE_N1, "stalled slots"}, {GUEST, "hypervisor"}};
    (void)state;
    for (size_t i = 0; i < ARRAY_COUNT(table); i++) {
        struct machine machine;
        assert_false(boot(&machine, table[i].processor));
        assert_int_not_equal(machine.error.kind, ERROR_USAGE);
        assert_non_null(strstr(machine.error.message, table[i].why));
        halt(&machine);
    }
}

static void shares_typed_alone_join_the_group_of_slots(void **state)
{
    struct machine machine;
    (void)state;
    assert_true(boot(&machine, ALDER_LAKE));
    event_list_free(&machine.events);
    assert_true(catalog_parse(machine.catalog, "topdown-be-bound,cycles,slots,topdown-retiring:u",
                              &machine.events, NULL));
    const struct event *events = machine.events.items;
    assert_int_equal(events[0].parts.items[0].slots, SLOTS_UNRELATED);
    assert_int_equal(events[0].parts.items[1].slots, SLOTS_FOLLOWER);
    assert_int_equal(events[2].parts.items[0].slots, SLOTS_LEADER);
    assert_true(events[0].group && events[0].group == events[2].group);
    assert_true(!events[1].group && !events[3].group);
    halt(&machine);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(published_counts_give_perfs_shares),
        cmocka_unit_test(mispredictions_and_siblings_move_slots),
        cmocka_unit_test(the_model_chooses_the_formulas),
        cmocka_unit_test(only_the_p_cores_of_a_hybrid_cpu_count_dropped_operations),
        cmocka_unit_test(nonsense_is_invalid),
        cmocka_unit_test(share_takes_two_parts_or_more),
        cmocka_unit_test(a_core_without_it_says_why),
        cmocka_unit_test(shares_typed_alone_join_the_group_of_slots),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
