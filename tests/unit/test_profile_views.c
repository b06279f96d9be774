#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "profile/name.h"
#include "profile/report.h"
#include "profile/tree.h"
#include "tests/support/frames.h"

#include <cmocka.h>

/* In 2 s: 60 ms in leaf, of which 20 under a recursion; 30 in other; 10 in walk itself. */
static int make_window(void **state)
{
    struct frame **frames = calloc(2, sizeof(struct frame *));
    frames[0] = frames_begin(1, "page-faults");
    frames_task(frames[0], 10, "one", 0, NULL);
    frames_samples(frames[0], "leaf,walk,main", 40);
    frames_samples(frames[0], "walk,main", 10);
    frames[1] = frames_begin(2, "page-faults");
    frames_task(frames[1], 10, "one", 0, NULL);
    frames_samples(frames[1], "leaf,walk,walk,walk,main", 20);
    frames_task(frames[1], 20, "two", 0, NULL);
    frames_samples(frames[1], "other,main", 30);
    *state = frames;
    return 0;
}

static int free_window(void **state)
{
    struct frame **frames = *state;
    frame_release(frames[0]);
    frame_release(frames[1]);
    free(frames);
    return 0;
}

static const struct profile_entry *entry_of(const struct profile_report *report, const char *name)
{
    VEC_FOREACH (entry, &report->entries)
        if (entry->function.symbol && strcmp(entry->function.symbol, name) == 0)
            return entry;
    fail_msg("no %s", name);
    abort();
}

static uint64_t key_of(const struct profile_query *query, const char *name)
{
    struct profile_report report;
    profile_report_build(&report, query, PROFILE_BY_FUNCTION);
    uint64_t key = entry_of(&report, name)->key;
    profile_report_free(&report);
    return key;
}

static struct profile_totals totals_of(const struct profile_query *query)
{
    struct profile_report report;
    profile_report_build(&report, query, PROFILE_BY_THREAD);
    profile_report_free(&report);
    return report.totals;
}

static void recursion_counts_once(void **state)
{
    struct profile_report report;
    profile_report_build(&report, &(struct profile_query){*state, .frame_count = 2},
                         PROFILE_BY_FUNCTION);
    assert_int_equal(report.entries.count, 4);
    assert_ptr_equal(entry_of(&report, "leaf"), report.entries.items);
    assert_int_equal(entry_of(&report, "walk")->samples, 10);
    assert_int_equal(entry_of(&report, "walk")->inclusive_weight, 70 * NS_PER_MS);
    assert_float_equal(profile_share(&report.totals, report.entries.items[0].weight), 0.6, 1e-6);
    assert_float_equal(profile_rate(&report.totals, report.entries.items[0].weight), 3, 1e-6);
    profile_report_sort_inclusive(&report);
    assert_ptr_equal(entry_of(&report, "main"), report.entries.items);
    profile_report_free(&report);
}

static void filters_and_other_events_leave_samples_out(void **state)
{
    struct frame **frames = *state;
    struct profile_query query = {frames, 2, {.by_task = true}};
    assert_int_equal(totals_of(&query).samples, 0);
    query.filter.process_ids = (uint64_t[]){20};
    query.filter.process_id_count = 1;
    assert_int_equal(totals_of(&query).samples, 30);
    query.filter = (struct profile_filter){.by_cpu = true, .cpu = 77};
    assert_int_equal(totals_of(&query).samples, 0);
    query.filter = (struct profile_filter){0};
    frames[0]->profile->setup.event = "page-faults";
    assert_int_equal(totals_of(&query).samples, 50);
    assert_int_equal(totals_of(&query).elapsed_ns, NS_PER_S);
}

static void hidden_kernel_time_is_dropped_but_waits_move_to_their_callers(void **state)
{
    struct frame **frames = *state;
    struct profile *profile = frames[0]->profile;
    uint32_t kernel =
        profile_add_object(profile, &(struct profile_object){99, "[kernel]", .kernel = true});
    uint32_t sites[] = {profile_add_site(profile, kernel, 1), profile->stacks.items[0].sites[0]};
    profile_add_hit(profile, &(struct profile_hit){.stack = profile_add_stack(profile, sites, 2),
                                                   .samples = 5,
                                                   .weight = 5});
    struct profile_query query = {frames, 1, {.hide_kernel = true}};
    assert_int_equal(totals_of(&query).hidden_samples, 5);
    assert_int_equal(totals_of(&query).samples, 50);
    profile->setup.unit = WEIGHT_WAIT_NS;
    struct profile_report report;
    profile_report_build(&report, &query, PROFILE_BY_FUNCTION);
    assert_int_equal(entry_of(&report, "leaf")->samples, 45);
    profile_report_free(&report);
}

static void a_wait_belongs_to_the_caller_of_the_scheduler(void **state)
{
    struct frame **frames = *state;
    struct profile *profile = frames[0]->profile;
    uint32_t kernel =
        profile_add_object(profile, &(struct profile_object){99, "[kernel]", .kernel = true});
    const char *names[] = {"__schedule", "schedule", "pipe_read"};
    uint32_t sites[ARRAY_COUNT(names)];
    for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
        sites[i] = profile_add_site(profile, kernel, i);
        profile_name_site(profile, sites[i], names[i]);
    }
    profile_add_hit(profile, &(struct profile_hit){.stack = profile_add_stack(profile, sites, 3),
                                                   .samples = 5,
                                                   .weight = 5});
    struct profile_query query = {.frames = frames, .frame_count = 1};
    struct profile_report report;
    profile_report_build(&report, &query, PROFILE_BY_FUNCTION);
    assert_int_equal(entry_of(&report, "__schedule")->samples, 5);
    profile_report_free(&report);
    profile->setup.unit = WEIGHT_WAIT_NS;
    profile_report_build(&report, &query, PROFILE_BY_FUNCTION);
    assert_int_equal(entry_of(&report, "pipe_read")->samples, 5);
    profile_report_free(&report);
}

static void unknown_addresses_pool_apart_from_pending_ones(void **state)
{
    struct frame **frames = *state;
    struct profile *profile = frames[0]->profile;
    uint32_t object =
        profile_add_object(profile, &(struct profile_object){7, "libx.so", .hint = "install it"});
    for (uint64_t offset = 0; offset < 5; offset++) {
        uint32_t site = profile_add_site(profile, object, offset);
        if (offset < 3)
            profile_name_site(profile, site, NULL);
        profile_add_hit(profile,
                        &(struct profile_hit){.stack = profile_add_stack(profile, &site, 1),
                                              .samples = 1,
                                              .weight = NS_PER_S});
    }
    struct profile_query query = {frames, .frame_count = 1};
    struct profile_report report;
    profile_report_build(&report, &query, PROFILE_BY_FUNCTION);
    const struct profile_entry *entries = report.entries.items;
    assert_int_equal(entries[0].function.state, FUNCTION_UNKNOWN);
    assert_int_equal(entries[0].samples, 3);
    assert_string_equal(entries[0].function.object->hint, "install it");
    assert_int_equal(entries[1].function.state, FUNCTION_PENDING);

    struct profile_spots spots;
    profile_spots_build(&spots, &query, entries[0].key);
    assert_int_equal(spots.spots.count, 3);
    assert_int_equal(profile_spots_weight(&spots, 1, 1), NS_PER_S);
    assert_int_equal(profile_spots_weight(&spots, 1, 9), 2 * NS_PER_S);
    profile_spots_free(&spots);
    profile_report_free(&report);

    profile_report_build(&report, &query, PROFILE_BY_OBJECT);
    assert_int_equal(report.entries.items[0].samples, 5);
    assert_int_equal(report.entries.items[1].inclusive_weight, 50 * NS_PER_MS);
    profile_report_free(&report);
}

static void callers_and_callees(void **state)
{
    struct profile_query query = {*state, .frame_count = 2};
    struct profile_calls calls;
    profile_calls_build(&calls, &query, key_of(&query, "walk"));
    assert_int_equal(calls.focus.samples, 10);
    assert_int_equal(calls.callers.count, 2);
    assert_string_equal(calls.callers.items[0].function.symbol, "main");
    assert_int_equal(calls.callers.items[0].samples, 70);
    assert_int_equal(calls.callers.items[1].samples, 20);
    assert_string_equal(calls.callees.items[0].function.symbol, "leaf");
    assert_int_equal(calls.callees.items[0].samples, 60);
    profile_calls_free(&calls);
}

static void tree_orders_siblings_by_name(void **state)
{
    struct profile_tree tree;
    profile_tree_build(&tree, &(struct profile_query){*state, .frame_count = 2}, false);
    const struct profile_node *nodes = tree.nodes.items, *top = &nodes[nodes[0].first_child];
    const struct profile_node *first = &nodes[top->first_child];
    const struct profile_node *second = &nodes[first->next_sibling];
    assert_int_equal(tree.depth, 5);
    assert_string_equal(first->function.symbol, "other");
    assert_int_equal(second->start_weight, 30 * NS_PER_MS);
    assert_int_equal(second->samples, 70);
    assert_int_equal(second->self_samples, 10);
    assert_int_equal(profile_tree_find(&tree, second->path_key), first->next_sibling);
    profile_tree_free(&tree);
}

static void every_view_of_random_frames_adds_up(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (uint64_t seq = 1; seq < 200; seq++) {
        struct frame *frame = frames_random(&seed, seq);
        struct profile_query query = {&frame, .frame_count = 1};
        uint64_t samples = frame->profile ? frame->profile->samples : 0;
        for (int grouping = PROFILE_BY_FUNCTION; grouping <= PROFILE_BY_THREAD; grouping++) {
            struct profile_report report;
            profile_report_build(&report, &query, grouping);
            uint64_t sum = 0;
            VEC_FOREACH (entry, &report.entries)
                sum = u64_sum(sum, entry->samples);
            assert_int_equal(sum, samples);
            profile_report_free(&report);
        }
        struct profile_tree tree;
        profile_tree_build(&tree, &query, true);
        assert_int_equal(tree.nodes.items[0].samples, samples);
        profile_tree_free(&tree);
        frame_release(frame);
    }
}

static void templates_give_way_before_the_name(void **state)
{
    (void)state;
    static const char lookup[] = "app::Index<std::pair<long, long> >::lookup";
    static const struct {
        const char *name;
        size_t width;
        const char *shown;
    } cases[] = {
        {lookup, 80, lookup},
        {lookup, 40, "app::Index<std::pair<~> >::lookup"},
        {lookup, 25, "app::Index<~>::lookup"},
        {lookup, 19, "~::Index<~>::lookup"},
        {lookup, 3, "~::lookup"},
        {"Set<long long>::operator<<", 20, "Set<~>::operator<<"},
        {"Set<long long>::operator->", 20, "Set<~>::operator->"},
        {"run(int, long)::Local::operator()", 28, "run(~)::Local::operator()"},
        {"<alloc::Vec<T> as core::Drop>::drop", 12, "<~>::drop"},
        {"plain_and_long", 4, "plain_and_long"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct strbuf out = {0};
        profile_name_shorten(&out, cases[i].name, cases[i].width, "~");
        assert_string_equal(strbuf_text(&out), cases[i].shown);
        strbuf_free(&out);
    }
}

static void a_throttled_event_is_not_called_rare(void **state)
{
    (void)state;
    struct profile_totals totals = {.setup = &(struct profile_setup){.unit = WEIGHT_EVENTS}};
    assert_non_null(strstr(profile_why_empty(&totals), "not seen often enough"));
    totals.throttled = 1;
    assert_non_null(strstr(profile_why_empty(&totals), "throttled"));
}

#define WINDOW_TEST(test) cmocka_unit_test_setup_teardown(test, make_window, free_window)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WINDOW_TEST(recursion_counts_once),
        WINDOW_TEST(filters_and_other_events_leave_samples_out),
        WINDOW_TEST(hidden_kernel_time_is_dropped_but_waits_move_to_their_callers),
        WINDOW_TEST(a_wait_belongs_to_the_caller_of_the_scheduler),
        WINDOW_TEST(unknown_addresses_pool_apart_from_pending_ones),
        WINDOW_TEST(callers_and_callees),
        WINDOW_TEST(tree_orders_siblings_by_name),
        cmocka_unit_test(every_view_of_random_frames_adds_up),
        cmocka_unit_test(a_throttled_event_is_not_called_rare),
        cmocka_unit_test(templates_give_way_before_the_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
