/* What the command line and the config file come to, alone and together. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "cli/argument.h"
#include "cli/options.h"
#include "tests/support/tree.h"

static struct options options;
static struct error error;

/* `line` is split at spaces. */
static bool parse(void **state, const char *config, const char *line)
{
    static char text[512];
    static char *words[64];
    const struct tree *tree = *state;
    tree_write(tree, "ratetop/config.ini", "%s", config);
    setenv("XDG_CONFIG_HOME", tree->root, true);
    snprintf(text, sizeof text, "ratetop %s", line);
    int count = 0;
    for (char *word = strtok(text, " "); word; word = strtok(NULL, " "))
        words[count++] = word;
    words[count] = NULL;
    options_free(&options);
    return options_parse(&options, count, words, &error);
}

static void assert_refused(void **state, const char *config, const char *line, const char *wanted)
{
    assert_false(parse(state, config, line));
    assert_int_equal(error.kind, ERROR_USAGE);
    if (!strstr(error.message, wanted))
        fail_msg("'%s' is not in '%s'", wanted, error.message);
}

static void bare_numbers_follow_perf_and_top(void **state)
{
    assert_true(parse(state, "", "-I 250 -D 1500 --duration 2 -F 1.5k -m 5"));
    assert_int_equal(options.interval_ns, 250 * NS_PER_MS);
    assert_int_equal(options.delay_ns, 1500 * NS_PER_MS);
    assert_int_equal(options.duration_ns, 2 * NS_PER_S);
    assert_int_equal(options.frequency_hz, 1500);
    assert_int_equal(options.ring_pages, 8);
    assert_true(parse(state, "", "-d0.5 -D -1"));
    assert_int_equal(options.interval_ns, 500 * NS_PER_MS);
    assert_int_equal(options.delay_ns, OPTIONS_START_DISABLED);
}

static void options_after_the_command_are_its_own(void **state)
{
    assert_true(parse(state, "", "-gH make -j4 --nonsense"));
    assert_int_equal(options.call_graph, CALL_GRAPH_FP);
    assert_int_equal(options.view.group_by, GROUP_BY_THREAD);
    assert_false(options.batch);
    assert_string_equal(options.command[1], "-j4");
    assert_true(parse(state, "", "-- -odd"));
    assert_string_equal(options.command[0], "-odd");
}

static void options_may_follow_a_list_pattern(void **state)
{
    assert_true(parse(state, "", "--list cache -j"));
    assert_string_equal(options.list_pattern, "cache");
    assert_int_equal(options.format, OUTPUT_JSON);
    assert_true(parse(state, "", "--list -- cache"));
    assert_string_equal(options.list_pattern, "cache");
    assert_refused(state, "", "--list a b", "one pattern");
}

static void lists_of_ids_may_come_from_pgrep(void **state)
{
    assert_true(parse(state, "", "-p 1\n22,nginx -p 3 -t 4,5"));
    assert_int_equal(options.processes.count, 4);
    assert_string_equal(options.processes.items[1], "22");
    assert_string_equal(options.processes.items[2], "nginx");
    assert_int_equal(options.tids.items[1], 5);
}

static void the_command_line_overrides_the_file(void **state)
{
    const char *config = "interval=2s\nfrequency=99\nevents=cs\nthreads=yes\n[metrics]\na=cs*2\n";
    assert_true(parse(state, config, "-M b=cs"));
    assert_int_equal(options.interval_ns, 2 * NS_PER_S);
    assert_int_equal(options.frequency_hz, 99);
    assert_false(options.profile_asked);
    assert_int_equal(options.metrics.count, 2);

    assert_true(parse(state, config, "-d 3 -c 100 -e faults --group-by user"));
    assert_int_equal(options.interval_ns, 3 * NS_PER_S);
    assert_int_equal(options.frequency_hz, 0);
    assert_true(options.profile_asked);
    assert_int_equal(options.events.count, 1);
    assert_string_equal(options.events.items[0], "faults");
    assert_int_equal(options.metrics.count, 0);
    assert_int_equal(options.view.group_by, GROUP_BY_USER);

    assert_true(parse(state, config, "--replay file"));
    assert_int_equal(options.events.count + options.metrics.count, 0);
    assert_true(parse(state, "no-profile = on", "-g"));
    assert_false(options.no_profile);
}

static void a_file_reads_the_same_however_it_was_saved(void **state)
{
    static const char *const forms[] = {
        "[options]\ninterval = 2s\nno-inherit = yes\n[preset p]\nevents = cs\nx = cs * 2\n",
        "\xef\xbb\xbf[options]\r\ninterval = 2s\r\nno-inherit = yes\r\n[preset p]\r\nevents = "
        "cs\r\nx = cs * 2",
        "[options]\rinterval = 2s\rno-inherit = yes\r[preset p]\revents = cs\rx = cs * 2\r",
        "\n\n[ OPTIONS ]\n\nInterval=2s\n\nNO_INHERIT=True\n[Preset  P]\nEVENTS=cs\nx=cs * 2\n",
        "# a\n  --interval: \"2s\" # b\n\tno-inherit = 1 ; c\n [preset p]\n  event = 'cs'\n  x = "
        "cs * 2\n",
        "interval =\u00a02s\nno-inherit = 'yes'\n[preset p]\nevents = cs\nx = \"cs * 2\"\n",
    };
    for (size_t i = 0; i < ARRAY_COUNT(forms); i++) {
        assert_true(parse(state, forms[i], ""));
        assert_int_equal(options.interval_ns, 2 * NS_PER_S);
        assert_true(options.no_inherit);
        const struct preset *preset = presets_find(&options.presets, "p", NULL);
        assert_non_null(preset);
        assert_int_equal(preset->parts.count, 2);
        assert_string_equal(preset->parts.items[0].events, "cs");
        assert_string_equal(preset->parts.items[1].metric.formula, "cs * 2");
    }
}

static void an_error_in_the_file_names_its_line(void **state)
{
    assert_refused(state, "\r\n\r\nintreval = 1s", "",
                   "config.ini:3: unknown option 'intreval'; did you mean interval?");
    assert_refused(state, "\ninterval = soon", "", "config.ini:2: interval: ");
    assert_refused(state, "ascii\nnonsense = 1", "", "config.ini:1: expected 'key = value'");
    assert_refused(state, "ascii = maybe", "", "config.ini:1: ascii: 'maybe' is not yes or no");
    assert_refused(state, "[colours]\nred = 1", "", "config.ini:2: it is under [colours]");
    assert_refused(state, "[preset p]\n\nx = (cs", "", "config.ini:3: metric 'x'");
    assert_refused(state, "[preset]\nevents = cs", "", "config.ini:2: the preset has no name");
    assert_refused(state, "period = 5\nfrequency = 5", "",
                   "config.ini:2: frequency: it cannot go with");
    char long_line[400];
    snprintf(long_line, sizeof long_line, "\nfilter = %0300d", 1);
    assert_refused(state, long_line, "", "config.ini:2: the line is longer than");
    assert_true(parse(state, "nonsense", "--help"));
}

static void the_file_can_write_and_fetch_nothing(void **state)
{
    static const char *const lines[] = {"output = x",       "record = x",       "folded = x",
                                        "flamegraph = x",   "versus = x",       "prometheus = x",
                                        "control = fifo:x", "debuginfod = yes", "force = yes",
                                        "config = x",       "pid = 1"};
    for (size_t i = 0; i < ARRAY_COUNT(lines); i++)
        assert_refused(state, lines[i], "", "can only be given on the command line");
    assert_refused(state, "command = sh", "", "unknown option");
}

static void lists_accumulate_and_a_second_target_warns(void **state)
{
    assert_true(parse(state, "", "-C 0 -C 2-3 -u root -u 5,6"));
    assert_int_equal(cpulist_count(&options.cpus), 3);
    assert_int_equal(options.users.count, 3);
    assert_int_equal(options.warnings.count, 0);
    assert_true(parse(state, "", "--replay a --replay b"));
    assert_string_equal(options.replay_path, "b");
    assert_string_equal(options.warnings.items[0], "--replay takes one FILE: using 'b', not 'a'");
    assert_true(parse(state, "", "-G a -G b"));
    assert_int_equal(options.warnings.count, 1);
}

static void an_option_among_formulas_is_an_error(void **state)
{
    static const char *const misplaced[] = {"no-commands = 1",   "Tree = yes",      "interval = 2s",
                                            "top = 10",          "group_by = name", "sort = rss",
                                            "events = cs,faults"};
    char config[100];
    for (size_t i = 0; i < ARRAY_COUNT(misplaced); i++) {
        snprintf(config, sizeof config, "[metrics]\n%s", misplaced[i]);
        assert_refused(state, config, "", "move it under [options]");
    }
    assert_refused(state, "[preset p]\nascii = on", "", "config.ini:2: ascii is an option");
    assert_refused(state, "[metrics]\nduration = 5", "", "give it on the command line");
    assert_true(parse(state,
                      "[metrics]\nsyscalls = raw_syscalls:sys_enter\nfrequency = cycles / cpu_ns\n"
                      "period = cycles",
                      ""));
    assert_int_equal(options.metrics.count, 3);
}

static void no_setting_is_ignored_in_silence(void **state)
{
    assert_true(parse(state, "group-by = name", "--tree"));
    assert_int_equal(options.view.group_by, GROUP_BY_PROCESS);
    assert_true(parse(state, "threads = yes", "--tree"));
    assert_int_equal(options.view.group_by, GROUP_BY_THREAD);
    assert_true(parse(state, "", "--tree --group-by name"));
    assert_int_equal(options.warnings.count, 1);
    assert_true(parse(state, "tree = yes\ntree = no", ""));
    assert_false(options.view.tree);
}

static void children_are_in_by_default_for_every_output(void **state)
{
    static const struct {
        const char *config, *line;
        bool wanted;
    } cases[] = {
        {"", "-p 1", true},
        {"", "-p 1 -j", true},
        {"", "-p 1 --record x", true},
        {"", "-p 1 --no-inherit", false},
        {"", "-p 1 -j --no-children", false},
        {"children = no", "-p 1", false},
        {"children = no", "-p 1 -j --children", true},
        {"children = yes", "-p 1 --no-children", false},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        assert_true(parse(state, cases[i].config, cases[i].line));
        assert_int_equal(options_wants_children(&options), cases[i].wanted);
    }
}

static void some_options_imply_others(void **state)
{
    assert_true(parse(state, "", "--versus old new"));
    assert_true(options.repeat == 10 && options.batch);
    assert_true(parse(state, "", "--flamegraph x.svg -M topdownl1"));
    assert_true(options.call_graph == CALL_GRAPH_FP && options.profile_asked && options.topdown);
    assert_true(parse(state, "", "--call-graph none --flamegraph x.svg"));
    assert_int_equal(options.call_graph, CALL_GRAPH_NONE);
    assert_refused(state, "", "-r 3", "needs a COMMAND");
    assert_refused(state, "", "-r 1M true", "at most 100,000 runs");
}

static void a_second_command_is_split_without_a_shell(void **state)
{
    (void)state;
    struct arena arena = {0};
    char **words = argument_words(" a\\ b 'c \"$d' \"e\\\"\"f '' '*'", &arena, &error);
    static const char *const wanted[] = {"a b", "c \"$d", "e\"f", "", "*"};
    for (size_t i = 0; i < ARRAY_COUNT(wanted); i++)
        assert_string_equal(words[i], wanted[i]);
    assert_null(words[ARRAY_COUNT(wanted)]);
    assert_null(argument_words("a 'b", &arena, &error));
    static const char *const for_a_shell[] = {"a >b",  "a *.c", "a \"$B\"",
                                              "a ~/b", "A=1 b", "a\nb"};
    for (size_t i = 0; i < ARRAY_COUNT(for_a_shell); i++)
        assert_null(argument_words(for_a_shell[i], &arena, &error));
    assert_non_null(argument_words("./a=b c~ --d=e\n", &arena, &error));
    assert_null(argument_words(" ", &arena, &error));
    arena_free(&arena);
}

static void perf_spellings_work_and_false_friends_warn(void **state)
{
    assert_true(
        parse(state, "", "--interval-count 2 --interval 50 -i --per-thread --field-separator ,"));
    assert_true(options.interval_limit == 2 && options.interval_ns == 50 * NS_PER_MS);
    assert_true(options.no_inherit && options.view.group_by == GROUP_BY_THREAD);
    assert_true(parse(state, "", "-e page-faults -c 100"));
    assert_non_null(strstr(options.warnings.items[0], "--sample-event page-faults"));
    assert_true(parse(state, "", "-e a:b --filter fd==1"));
    assert_non_null(strstr(options.warnings.items[0], "counted unfiltered"));
    assert_true(parse(state, "", "-e cs --sample-event cs -c 100 --filter nginx stat /"));
    assert_int_equal(options.warnings.count, 0);
}

static int teardown(void **state)
{
    options_free(&options);
    return tree_teardown(state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bare_numbers_follow_perf_and_top),
        cmocka_unit_test(options_after_the_command_are_its_own),
        cmocka_unit_test(options_may_follow_a_list_pattern),
        cmocka_unit_test(lists_of_ids_may_come_from_pgrep),
        cmocka_unit_test(the_command_line_overrides_the_file),
        cmocka_unit_test(a_file_reads_the_same_however_it_was_saved),
        cmocka_unit_test(an_error_in_the_file_names_its_line),
        cmocka_unit_test(the_file_can_write_and_fetch_nothing),
        cmocka_unit_test(lists_accumulate_and_a_second_target_warns),
        cmocka_unit_test(an_option_among_formulas_is_an_error),
        cmocka_unit_test(no_setting_is_ignored_in_silence),
        cmocka_unit_test(children_are_in_by_default_for_every_output),
        cmocka_unit_test(some_options_imply_others),
        cmocka_unit_test(a_second_command_is_split_without_a_shell),
        cmocka_unit_test(perf_spellings_work_and_false_friends_warn),
    };
    return cmocka_run_group_tests(tests, tree_setup, teardown);
}
