/* Signatures, inlined frames, cut stacks, late names and differences: in views, sums and files. */
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "base/hash.h"
#include "base/mem.h"
#include "model/profile_merge.h"
#include "output/flamegraph.h"
#include "profile/diff.h"
#include "profile/report.h"
#include "profile/review.h"
#include "profile/tree.h"
#include "store/codec.h"
#include "tests/support/frames.h"

#include <cmocka.h>

static struct frame *begin(const char *process, enum weight_unit unit)
{
    struct frame *frame = frames_begin(1, "page-faults");
    frames_task(frame, 10, process, 0, NULL);
    frame->profile =
        profile_create(&(struct profile_setup){.event = "event", .unit = unit, .call_graph = true});
    return frame;
}

/* "name", "name(parameters)", "k:name" in the kernel, "?" for generated code, "outer+inlined". */
static uint32_t parse_site(struct frame *frame, char *text)
{
    struct profile *profile = frame->profile;
    bool kernel = strncmp(text, "k:", 2) == 0, runnable = !strcmp(text, PROFILE_RUNNABLE_NAME);
    const char *object = kernel ? "[kernel]" : frame->tasks.items[0].info.process_name;
    struct profile_object model = {hash_text(0, object), object, .kernel = kernel};
    if (runnable)
        model = (struct profile_object){.id = PROFILE_RUNNABLE_ID, .name = text};
    struct profile_site site = {profile_add_object(profile, &model),
                                .offset = hash_text(0, text) >> 16};
    text += kernel ? 2 : 0;
    const char *whole = strsep(&text, "+");
    char *name = mem_strndup(whole, strcspn(whole, "("));
    site.moment = *whole == '?';
    site.symbol = site.moment ? NULL : name;
    site.signature = strchr(whole, '(') ? whole : NULL;
    while (text)
        site.inlined = profile_add_inline(
            profile, (struct profile_inline){strsep(&text, "+"), .caller = site.inlined});
    uint32_t index = profile_add_whole_site(profile, site);
    free(name);
    return index;
}

/* Innermost first. */
static void add(struct frame *frame, const char *stack, uint64_t weight, enum stack_cut cut)
{
    uint32_t sites[16], depth = 0;
    char *copy = mem_strdup(stack);
    for (char *rest = copy; rest;)
        sites[depth++] = parse_site(frame, strsep(&rest, ","));
    free(copy);
    uint32_t index = profile_add_cut_stack(frame->profile, sites, depth, cut);
    profile_add_hit(frame->profile, &(struct profile_hit){0, 0, index, 1, weight});
}

static void append_paths(struct strbuf *out, const struct profile_tree *tree, uint32_t parent)
{
    for (uint32_t at = tree->nodes.items[parent].first_child; at;
         at = tree->nodes.items[at].next_sibling) {
        const struct profile_node *node = &tree->nodes.items[at];
        const char *name = node->process_name ? node->process_name : node->function.label;
        strbuf_printf(out, "%s%s=%d", name ? name : "?", node->function.inlined ? "*" : "",
                      (int)node->weight);
        if (tree->compared)
            strbuf_printf(out, "/%g", node->before);
        strbuf_putc(out, '{');
        append_paths(out, tree, at);
        strbuf_putc(out, '}');
    }
}

static void check_paths(struct profile_tree *tree, const char *expected)
{
    struct strbuf text = {0};
    append_paths(&text, tree, 0);
    assert_string_equal(strbuf_text(&text), expected);
    strbuf_free(&text);
    profile_tree_free(tree);
}

static void check_tree(struct profile_query query, const char *expected)
{
    struct profile_tree tree;
    profile_tree_build(&tree, &query, false);
    check_paths(&tree, expected);
}

static void pass_through_a_recording(struct frame *frame)
{
    struct wire_out out = {0};
    codec_put_profile(&out, frame->profile);
    const uint8_t *bytes = (const uint8_t *)out.bytes.bytes;
    struct wire_in in = {.at = bytes, .end = bytes + out.bytes.length};
    struct profile *copy = codec_get_profile(&in, 1);
    assert_null(wire_in_finish(&in));
    wire_out_free(&out);
    profile_destroy(frame->profile);
    frame->profile = copy;
}

static void a_recording_has_the_kernels_functions_but_not_its_addresses(void **state)
{
    (void)state;
    static const struct {
        struct profile_object object;
        uint64_t offset, written;
        const char *symbol;
    } cases[] = {
        {{1, "[kernel]", .kernel = true}, 0xffffffff9a2345f0, PROFILE_OFFSET_POOLED, "schedule"},
        {{2, "[ext4]", .kernel = true}, 0xc0345000, PROFILE_OFFSET_POOLED, NULL},
        {{3, "[unknown]", .kernel = false}, 0xffffffff9a000010, PROFILE_OFFSET_POOLED, NULL},
        {{4, "app", .kernel = false}, 0x1234, 0x1234, "main"},
    };
    struct frame *frame = begin("app", WEIGHT_CPU_NS);
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++)
        profile_add_named_site(frame->profile, profile_add_object(frame->profile, &cases[i].object),
                               cases[i].offset, cases[i].symbol);
    pass_through_a_recording(frame);
    assert_int_equal(frame->profile->sites.count, ARRAY_COUNT(cases));
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        const struct profile_site *site = &frame->profile->sites.items[i];
        assert_int_equal(site->offset, cases[i].written);
        assert_string_equal(site->symbol ? site->symbol : "",
                            cases[i].symbol ? cases[i].symbol : "");
    }
    frame_release(frame);
}

static void overloads_inlines_and_cuts_survive_files_and_sums(void **state)
{
    (void)state;
    struct frame *frame = begin("app", WEIGHT_CPU_NS);
    add(frame, "encode(double)+round+floor,main(int)", 6, STACK_WHOLE);
    add(frame, "encode(char),main(int)", 2, STACK_WHOLE);
    add(frame, "deep", 1, STACK_CUT_COPY);
    pass_through_a_recording(frame);
    struct profile *sum = profile_create(&frame->profile->setup);
    profile_merge_functions(sum, frame->profile, NULL);
    profile_destroy(frame->profile);
    frame->profile = sum;

    struct profile_query query = {&frame, .frame_count = 1};
    check_tree(query, "[truncated]=1{deep=1{}}"
                      "main=8{encode(char)=2{}encode(double)=6{round*=6{floor*=6{}}}}");
    struct profile_report report;
    profile_report_build(&report, &query, PROFILE_BY_FUNCTION);
    assert_int_equal(report.entries.count, 4);
    assert_string_equal(report.entries.items[0].function.symbol, "encode");
    assert_string_equal(report.entries.items[0].function.signature, "encode(double)");
    assert_int_equal(report.entries.items[0].weight, 6);
    assert_string_equal(report.entries.items[2].function.signature, "deep");
    profile_report_free(&report);
    frame_release(frame);
}

static void late_names_reach_earlier_frames_and_sums(void **state)
{
    (void)state;
    struct frame *frames[] = {begin("app", WEIGHT_CPU_NS), begin("app", WEIGHT_CPU_NS)};
    add(frames[0], "?1", 5, STACK_WHOLE);
    add(frames[0], "?2", 2, STACK_WHOLE);
    add(frames[1], "hot", 1, STACK_WHOLE);
    struct profile_site late = frames[0]->profile->sites.items[0];
    late.symbol = "hot";
    profile_add_late_name(frames[1]->profile, late);
    pass_through_a_recording(frames[0]);
    pass_through_a_recording(frames[1]);
    check_tree((struct profile_query){frames, .frame_count = 2}, "hot=6{}?=2{}");

    struct profile *sum = profile_create(&frames[0]->profile->setup);
    profile_merge_functions(sum, frames[0]->profile, NULL);
    profile_merge_functions(sum, frames[1]->profile, NULL);
    profile_destroy(frames[0]->profile);
    frames[0]->profile = sum;
    check_tree((struct profile_query){frames, .frame_count = 1}, "hot=6{}?=2{}");
    frame_release(frames[0]);
    frame_release(frames[1]);
}

static void a_wait_state_selects_its_stacks(void **state)
{
    (void)state;
    struct frame *frame = begin("app", WEIGHT_WAIT_NS);
    frame->profile->setup.hides_kernel = true;
    add(frame, "k:schedule,k:futex_wait_queue,lock", 1, STACK_WHOLE);
    add(frame, "k:schedule,k:io_schedule,k:pipe_write,sync", 2, STACK_WHOLE);
    add(frame, "k:schedule,k:ep_poll,serve", 3, STACK_WHOLE);
    add(frame, "k:schedule,k:do_nanosleep,nap", 4, STACK_WHOLE);
    add(frame, "k:schedule,k:do_wait,reap", 5, STACK_WHOLE);
    add(frame, "k:schedule,k:do_signal_stop,any", 6, STACK_WHOLE);
    add(frame, "k:schedule,k:worker_thread", 7, STACK_WHOLE);
    add(frame, "[runnable],spin", 8, STACK_WHOLE);
    static const char *const expected[] = {
        [FIELD_WAIT_QUEUED] = "spin=8{[runnable]=8{}}",
        [FIELD_WAIT_DISK] = "sync=2{}",
        [FIELD_WAIT_LOCK] = "lock=1{}",
        [FIELD_WAIT_INPUT] = "serve=3{}",
        [FIELD_WAIT_TIMER] = "nap=4{}",
        [FIELD_WAIT_CHILD] = "reap=5{}",
        [FIELD_WAIT_STOPPED] = "any=6{}",
        [FIELD_WAIT_OTHER] = "worker_thread=7{}",
    };
    for (enum field_id wait = 0; wait < ARRAY_COUNT(expected); wait++)
        if (expected[wait])
            check_tree((struct profile_query){&frame, 1, {.by_wait = true, .wait = wait}},
                       expected[wait]);
    frame_release(frame);
}

static void a_tracepoint_belongs_to_the_code_that_hit_it(void **state)
{
    (void)state;
    struct frame *frame = begin("app", WEIGHT_EVENTS);
    frame->profile->setup.tracepoint = true;
    add(frame, "k:perf_trace_kmalloc,k:__traceiter_kmalloc,k:__kmalloc,k:getname", 1, STACK_WHOLE);
    check_tree((struct profile_query){&frame, .frame_count = 1}, "getname=1{__kmalloc=1{}}");
    frame->profile->setup.call_graph = false;
    check_tree((struct profile_query){&frame, .frame_count = 1}, "__kmalloc=1{}");
    frame_release(frame);
}

static void a_stack_that_reaches_its_threads_start_is_whole(void **state)
{
    (void)state;
    struct frame *frame = begin("app", WEIGHT_CPU_NS);
    add(frame, "leaf,main,junk", 1, STACK_CUT_FRAME_POINTER);
    add(frame, "leaf,runtime.mstart", 2, STACK_CUT_FRAME_POINTER);
    add(frame, "leaf,runtime.main", 3, STACK_CUT_KERNEL_LIMIT);
    frame->profile->cuts_unchecked = true;
    profile_review(frame);
    check_tree((struct profile_query){&frame, .frame_count = 1},
               "[truncated]=3{runtime.main=3{leaf=3{}}}junk=1{main=1{leaf=1{}}}runtime.mstart=2{"
               "leaf=2{}}");
    assert_int_equal(frame->notes.count, 1);
    assert_non_null(strstr(frame->notes.items[0], "perf_event_max_stack"));
    frame_release(frame);
}

static void pythons_interpreter_gets_advice_by_version(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"python3.9", "eval", "only 3.12 and later"},
        {"libpython3.12.s", "eval", "start it with -X perf"},
        {"python3.13", "eval,py::work", NULL},
        {"python3", "eval", "start it with -X perf"},
        {"python3.12", "py::work", "functions, use --call-graph dwarf"},
        {"perl", "eval", NULL},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct frame *frame = begin(cases[i][0], WEIGHT_CPU_NS);
        for (int sample = 0; sample < 50; sample++)
            add(frame, cases[i][1], 1, STACK_WHOLE);
        profile_review(frame);
        assert_int_equal(frame->notes.count, cases[i][2] != NULL);
        VEC_FOREACH (note, &frame->notes)
            assert_true(cases[i][2] && strstr(*note, cases[i][2]));
        frame_release(frame);
    }
}

static void python_gets_its_advice_beside_a_busier_program(void **state)
{
    (void)state;
    struct frame *frame = begin("python3.12", WEIGHT_CPU_NS);
    for (int sample = 0; sample < 200; sample++)
        add(frame, sample % 4 ? "k:copy" : "eval", 1, STACK_WHOLE);
    profile_review(frame);
    assert_int_equal(frame->notes.count, 1);
    frame_release(frame);
}

static void the_interpreters_work_goes_to_pythons_functions(void **state)
{
    (void)state;
    struct frame *frame = begin("python3.12", WEIGHT_CPU_NS);
    add(frame, "long_add,eval,py::work,call,eval,py::main,Py_RunMain", 5, STACK_WHOLE);
    add(frame, "k:read,os_read,eval,py::main,Py_RunMain", 2, STACK_WHOLE);
    add(frame, "import,Py_RunMain", 1, STACK_WHOLE);
    check_tree((struct profile_query){.frames = &frame, .frame_count = 1},
               "Py_RunMain=1{import=1{}}py::main=7{py::work=5{}read=2{}}");
    frame_release(frame);
}

static void unnamed_functions_stay_apart_on_request(void **state)
{
    (void)state;
    struct frame *frame = begin("app", WEIGHT_CPU_NS);
    add(frame, "?(1)", 5, STACK_WHOLE);
    add(frame, "?(2)", 2, STACK_WHOLE);
    pass_through_a_recording(frame);
    struct profile_query query = {.frames = &frame, .frame_count = 1};
    check_tree(query, "?=7{}");
    query.filter.splits_unnamed = true;
    check_tree(query, "?(1)=5{}?(2)=2{}");
    frame_release(frame);
}

static void two_builds_compare_by_signature_on_their_bases(void **state)
{
    (void)state;
    struct frame *old = begin("app-old", WEIGHT_CPU_NS), *new = begin("app-new", WEIGHT_CPU_NS);
    add(old, "f(int),main", 20, STACK_WHOLE);
    add(old, "f(char),main", 20, STACK_WHOLE);
    add(old, "gone,main", 4, STACK_WHOLE);
    add(new, "f(int),main", 10, STACK_WHOLE);
    add(new, "f(char),main", 30, STACK_WHOLE);
    struct profile_side before = {{&old, .frame_count = 1}, 2},
                        after = {{&new, .frame_count = 1}, 1};
    struct profile_diff diff;
    profile_diff_build(&diff, &before, &after);
    assert_int_equal(diff.changes.count, 4);
    const struct profile_change *changes = diff.changes.items;
    assert_string_equal(changes[0].function.signature, "f(char)");
    assert_true(changes[0].before == 10 && changes[0].after == 30);
    assert_string_equal(changes[1].function.signature, "gone");
    assert_true(changes[1].before == 2 && changes[1].after == 0);
    profile_diff_free(&diff);

    struct profile_tree tree;
    profile_tree_compare(&tree, &before, &after, true);
    check_paths(&tree, "app-new=40/22{main=40/22{f(char)=30/10{}f(int)=10/10{}gone=0/2{}}}");
    struct strbuf svg = {0};
    flamegraph_write(&svg, &after, &before, "app");
    assert_non_null(strstr(svg.bytes, "+200.0% from 10ns</title><rect width=\"100%\" height=\"16\" "
                                      "fill=\"hsl(0,90%,62%)\"/><text x=\"4\" y=\"12\">f(char)<"));
    strbuf_free(&svg);

    old->profile->setup.unit = WEIGHT_EVENTS;
    profile_diff_build(&diff, &before, &after);
    assert_false(diff.comparable || diff.changes.count);
    profile_diff_free(&diff);
    frame_release(old);
    frame_release(new);
}

static void a_baseline_without_signatures_matches_by_name(void **state)
{
    (void)state;
    struct frame *old = begin("app", WEIGHT_CPU_NS), *new = begin("app", WEIGHT_CPU_NS);
    add(old, "f", 7, STACK_WHOLE);
    add(new, "f(int)", 3, STACK_WHOLE);
    add(new, "f(char)", 4, STACK_WHOLE);
    struct profile_diff diff;
    profile_diff_build(&diff, &(struct profile_side){{&old, .frame_count = 1}, 0},
                       &(struct profile_side){{&new, .frame_count = 1}, 0});
    assert_int_equal(diff.changes.count, 1);
    assert_true(diff.changes.items[0].before == 7 && diff.changes.items[0].after == 7);
    profile_diff_free(&diff);
    frame_release(old);
    frame_release(new);
}

static void processes_that_differ_beyond_15_bytes_are_apart(void **state)
{
    (void)state;
    struct frame *frames[] = {begin("billing00001234", WEIGHT_CPU_NS),
                              begin("billing00001234", WEIGHT_CPU_NS)};
    frames[0]->tasks.items[0].info.full_name = "billing00001234-reader";
    frames[1]->tasks.items[0].info.full_name = "billing00001234-writer";
    add(frames[0], "f", 1, STACK_WHOLE);
    add(frames[1], "f", 2, STACK_WHOLE);
    struct profile_tree tree;
    profile_tree_build(&tree, &(struct profile_query){frames, .frame_count = 2}, true);
    check_paths(&tree, "billing00001234-reader=1{f=1{}}billing00001234-writer=2{f=2{}}");
    frame_release(frames[0]);
    frame_release(frames[1]);
}

static void names_stay_text_in_a_flame_graph(void **state)
{
    (void)state;
    struct frame *frame = begin("<b>", WEIGHT_EVENTS);
    add(frame, "]]><script>&\x01\xff\xef\xbf\xbf", 1, STACK_WHOLE);
    struct strbuf svg = {0};
    flamegraph_write(&svg, &(struct profile_side){{&frame, .frame_count = 1}, 0}, NULL, "<b>");
    assert_non_null(strstr(svg.bytes, "]]&gt;&lt;script&gt;&amp;"));
    assert_null(strstr(svg.bytes, "<b>"));
    assert_null(strpbrk(svg.bytes, "\x01\xff"));
    assert_null(strstr(svg.bytes, "\xef\xbf\xbf"));
    strbuf_free(&svg);
    frame_release(frame);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_recording_has_the_kernels_functions_but_not_its_addresses),
        cmocka_unit_test(overloads_inlines_and_cuts_survive_files_and_sums),
        cmocka_unit_test(late_names_reach_earlier_frames_and_sums),
        cmocka_unit_test(a_wait_state_selects_its_stacks),
        cmocka_unit_test(a_tracepoint_belongs_to_the_code_that_hit_it),
        cmocka_unit_test(a_stack_that_reaches_its_threads_start_is_whole),
        cmocka_unit_test(pythons_interpreter_gets_advice_by_version),
        cmocka_unit_test(python_gets_its_advice_beside_a_busier_program),
        cmocka_unit_test(the_interpreters_work_goes_to_pythons_functions),
        cmocka_unit_test(unnamed_functions_stay_apart_on_request),
        cmocka_unit_test(two_builds_compare_by_signature_on_their_bases),
        cmocka_unit_test(a_baseline_without_signatures_matches_by_name),
        cmocka_unit_test(processes_that_differ_beyond_15_bytes_are_apart),
        cmocka_unit_test(names_stay_text_in_a_flame_graph),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
