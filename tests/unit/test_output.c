/* Each output, written to a real file from frames with known numbers. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include <locale.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "diagnose/examiner.h"
#include "model/sum.h"
#include "output/exposition.h"
#include "output/output.h"
#include "tests/support/frames.h"

struct written {
    char text[1 << 17];
    mode_t mode;
};

/* Takes over the frames, which end with NULL. The result is for the caller to free. */
static struct written *write_run(struct output_config config, struct frame *const *frames)
{
    char path[] = "/tmp/ratetop-output-XXXXXX";
    close(mkstemp(path));
    config.path = path;
    struct run_info run = frames_run(frames[0]);
    struct sum *sum = sum_create(SUM_SMALL_PROFILE);
    struct output *output = output_open(&config, NULL);
    assert_non_null(output);
    assert_int_equal(output_begin(output, &run, NULL), OUTPUT_OK);
    for (; *frames; frames++) {
        assert_int_equal(output_interval(output, *frames, NULL), OUTPUT_OK);
        sum_add(sum, *frames);
        frame_release(*frames);
    }
    struct frame *summary = sum_take(sum);
    struct examiner *examiner = examiner_create(run.whole_machine);
    struct findings *findings = summary ? examiner_summarize(examiner, summary) : NULL;
    output_set_findings(output, findings);
    assert_int_equal(output_summary(output, summary, NULL), OUTPUT_OK);
    output_close(output);
    findings_release(findings);
    examiner_destroy(examiner);
    frame_release(summary);
    sum_destroy(sum);
    run_info_free(&run);

    struct written *written = calloc(1, sizeof *written);
    FILE *file = fopen(path, "r");
    struct stat status;
    assert_int_equal(fstat(fileno(file), &status), 0);
    assert_int_equal(fread(written->text, 1, sizeof written->text - 1, file), status.st_size);
    written->mode = status.st_mode & 0777;
    fclose(file);
    unlink(path);
    return written;
}

#define FRAMES(...) ((struct frame *const[]){__VA_ARGS__, NULL})

static void assert_has(const struct written *written, const char *part)
{
    if (!strstr(written->text, part))
        fail_msg("no\n%s\nin\n%s", part, written->text);
}

static struct frame *one_task(uint64_t seq, const char *name, uint64_t faults)
{
    struct frame *frame = frames_begin(seq, "page-faults");
    frames_task(frame, 10, name, NS_PER_S / 2, COUNTS(faults));
    return frame;
}

static void test_text_summary_has_both_rates_and_the_spread(void **state)
{
    (void)state;
    struct frame *last = one_task(4, "app", 0);
    last->elapsed_ns = last->events[0].measured_ns = 0;
    last->total.cpu_ns.value = last->tasks.items[0].row.cpu_ns.value = 0;
    struct written *written = write_run(
        (struct output_config){.format = OUTPUT_TEXT, .summary_only = true},
        FRAMES(one_task(1, "app", 900), one_task(2, "app", 1000), one_task(3, "app", 1100), last));
    assert_has(written, "  EVENT              TOTAL       /s   /cpu-s  MIN/s  MAX/s  SPREAD\n");
    assert_has(written, "  page-faults        3,000  1,000.0  2,000.0    900  1.10k  ±10.0%\n");
    assert_null(strstr(written->text, "interval 1"));
    free(written);
}

static void test_text_columns_stay_in_line_under_any_name(void **state)
{
    (void)state;
    static const char *const names[] = {"日本語", "🚀", "a日本語日\xe6\x9c", "a\nb", "\033[31m", ""};
    struct frame *frame = frames_begin(1, "page-faults");
    for (size_t i = 0; i < ARRAY_COUNT(names); i++)
        frames_task(frame, 10 + (int32_t)i, names[i], 1, COUNTS(777));
    struct written *written =
        write_run((struct output_config){.format = OUTPUT_TEXT}, FRAMES(frame));
    assert_null(strchr(written->text, '\033'));
    size_t header_width = 0, rows = 0;
    char *rest = written->text;
    for (char *line; (line = strsep(&rest, "\n"));) {
        if (strstr(line, "FAULTS"))
            header_width = text_width(line, false);
        if (strstr(line, " 777") && !strstr(line, "page-faults")) {
            assert_int_equal(text_width(line, false), header_width);
            rows++;
        }
    }
    assert_int_equal(rows, 3 * ARRAY_COUNT(names)); /* the interval, the summary, its totals */
    free(written);
}

static void test_json_has_null_for_the_unmeasured_and_accounts_for_the_hidden(void **state)
{
    (void)state;
    struct frame *frame = frames_begin(1, "page-faults,cycles");
    frames_task(frame, 10, "a\"\n\xff", 2, COUNTS(UINT64_MAX - 5, 0));
    frames_samples(frame, "leaf,main", 3);
    frames_task(frame, 11, "hidden", 1, COUNTS(5, 0));
    frame->total.counts[1].quality = frame->events[1].state = QUALITY_UNSUPPORTED;
    frame->events[1].why = "no PMU";
    frame->suspended_ns = 42;
    struct written *written =
        write_run((struct output_config){.format = OUTPUT_JSON, .view.top = 1}, FRAMES(frame));
    assert_has(written, "{\"name\":\"cycles\",\"state\":\"unsupported\",\"why\":\"no PMU\"}");
    assert_has(written, "\"counts\":{\"page-faults\":18446744073709551615,\"cycles\":null}");
    assert_has(written, "\"quality\":{\"cycles\":\"unsupported\"}");
    assert_has(written, "\"name\":\"a\\\"\\u000a�\"");
    assert_has(written, "\"others\":{\"rows\":1,\"cpu_ns\":1,");
    assert_has(written, "\"suspended_ns\":42");
    assert_has(written, "{\"symbol\":\"leaf\",\"signature\":\"leaf\",\"object\":\"app\","
                        "\"samples\":3,\"weight\":3000000");
    assert_null(strstr(written->text, "hidden"));
    free(written);
}

static void test_csv_defuses_names_and_keeps_its_columns(void **state)
{
    (void)state;
    struct frame *changed = frames_begin(2, "context-switches,cycles");
    frames_task(changed, 10, " -2", 1, COUNTS(1, 2));
    struct written *written =
        write_run((struct output_config){.format = OUTPUT_CSV, .separator = "."},
                  FRAMES(one_task(1, "=\"a\"\r\n", 3), changed));
    assert_has(written, ".\"'=\"\"a\"\"␍␊\".");
    assert_has(written, ".\"' -2\".");
    assert_has(written, "...not-counted.\r\n");
    size_t separators = 0, expected = 0;
    bool quoted = false;
    for (const char *at = written->text; *at; at++) {
        quoted ^= *at == '"';
        separators += !quoted && *at == '.';
        if (*at == '\n') {
            expected = expected ? expected : separators;
            assert_int_equal(separators, expected);
            separators = 0;
        }
    }
    free(written);
    assert_null(
        output_open(&(struct output_config){.format = OUTPUT_CSV, .separator = "\""}, NULL));
}

/* A process that waits and makes calls, on a loaded machine. */
static struct frame *with_fields(uint64_t seq)
{
    struct frame *frame = frames_begin(seq, "page-faults");
    frame->fields = FIELDS_ALL;
    frame->induced_unknown = true;
    frames_task(frame, 9, "helper", 0, COUNTS(1234));
    struct task_row *task = frames_task(frame, 10, "app", 400 * NS_PER_MS, COUNTS(5000));
    frame_describe_process(frame, task, NULL, "=app --password secret");
    const uint64_t values[FIELD_COUNT] = {[FIELD_RUNQ_NS] = 600 * NS_PER_MS,
                                          [FIELD_WAIT_QUEUED] = 600 * NS_PER_MS,
                                          [FIELD_STATE] = 'R',
                                          [FIELD_RSS_BYTES] = seq * 4096,
                                          [FIELD_RSS_CHANGE_BYTES] = (uint64_t)-4096,
                                          [FIELD_RUNQ_LATENCY_MAX_NS] = 1100};
    FIELD_FOREACH (
        id, fields_union(fields_union(fields_union(FIELDS_WAITS, FIELDS_SYSCALLS), FIELDS_RSS),
                         FIELDS(FIELD_RUNQ_NS, FIELD_STATE)))
        frames_set(frame, task, id, values[id]);
    frames_set(frame, task, FIELD_CHOSEN, 1);
    uint32_t buckets[HISTOGRAM_BUCKETS] = {0};
    buckets[histogram_bucket(1100)] = 4;
    row_add_buckets(frame, &task->row, FIELD_RUNQ_LATENCY, buckets);
    row_add_entry(frame, &task->row, FIELD_ASLEEP_IN, KEY_TEXT(""), COUNTS(5));
    row_add_entry(frame, &task->row, FIELD_ASLEEP_IN, KEY_TEXT("futex"), COUNTS(70));
    row_add_entry(frame, &task->row, FIELD_SYSCALLS, KEY_TEXT("close"), COUNTS(3000, 2, 9000));
    frame_set_machine(frame, FIELD_LOAD_5, (struct cell){125, QUALITY_EXACT});
    frame_set_machine(frame, FIELD_PRESSURE_IO_NS, (struct cell){NS_PER_S / 4, QUALITY_EXACT});
    if (seq == 2)
        frame_set_metrics(frame, &(struct run_metric){"late", "runq% / 2"}, 1);
    frame_seal(frame);
    return frame;
}

static struct written *write_fields(struct output_config config)
{
    return write_run(config, FRAMES(with_fields(1), with_fields(2)));
}

static void test_json_has_every_kind_of_field(void **state)
{
    (void)state;
    struct written *written = write_fields((struct output_config){.format = OUTPUT_JSON});
    assert_has(written, "\"command\":\"=app --password secret\"");
    assert_has(written, "\"state\":\"R\"");
    assert_has(written, "\"rss_bytes\":8192,\"rss_change_bytes\":-8192");
    assert_has(written, "\"waits\":{\"running\":0,\"queued\":600000000,\"throttled\":0,");
    assert_has(written,
               "\"runq_latency\":{\"count\":8,\"p50_ns\":1100,\"p99_ns\":1100,\"max_ns\":1100}");
    assert_has(written,
               "\"asleep_in\":[{\"syscall\":\"futex\",\"ns\":70},{\"syscall\":null,\"ns\":5}]");
    assert_has(written,
               "\"syscalls\":[{\"name\":\"close\",\"calls\":6000,\"errors\":4,\"ns\":18000}]");
    assert_has(written, "\"runq_pct\":60,\"throttled_pct\":null");
    assert_has(written, "\"machine\":{\"load\":[null,1.25,null],");
    assert_has(written, "\"pressure\":{\"cpu\":null,\"memory\":null,\"io\":25}");
    assert_has(written, "\"induced_cpu_ns_estimate\":null");
    assert_has(written, "\"metrics\":{\"late\":\"runq% / 2\"}");
    assert_non_null(
        strstr(strstr(written->text, "\"type\":\"summary\""), "\"metrics\":{\"late\":30}"));
    free(written);
}

static void test_new_columns_come_after_the_released_ones(void **state)
{
    (void)state;
    struct written *written = write_fields((struct output_config){.format = OUTPUT_CSV});
    assert_has(written, ",system_ns_estimate,page-faults,page-faults/s,page-faults "
                        "quality,run,runq_ns,runq_ns quality,runq_pct,read_bytes,");
    assert_has(written, ",5000,5000,,,600000000,,60,");
    assert_has(written, ",\"[{\"\"name\"\":\"\"close\"\",\"\"calls\"\":3000,\"\"errors\"\":2,"
                        "\"\"ns\"\":9000}]\",,3000,2,9000,");
    assert_has(written, ",\"'=app --password secret\"");
    free(written);

    written = write_fields((struct output_config){.format = OUTPUT_TEXT, .plain_numbers = true});
    assert_has(written, "CPU%  FAULTS/s  CPUWAIT%");
    assert_has(written, "futex 140ns, the kernel 10ns\n");
    assert_has(written, "\n  close     6000       4  18µs       3ns\n");
    assert_non_null(strstr(strstr(written->text, "Totals"), " 800ms   10000 "));
    assert_has(written, "\n  app (10) waits 60% of its time for a CPU.");
    assert_null(strstr(written->text, "12,468"));
    free(written);
}

static void test_text_on_a_terminal_drops_what_does_not_fit(void **state)
{
    (void)state;
    for (size_t width = 80; width <= 130; width += 10) {
        struct written *written =
            write_fields((struct output_config){.format = OUTPUT_TEXT, .line_width = width});
        assert_has(written, "CPUWAIT%");
        assert_has(written, "QUEUED%");
        assert_int_equal(strstr(written->text, "COMMAND") != NULL, width >= 110);
        char *rest = written->text;
        for (char *line; (line = strsep(&rest, "\n"));)
            assert_true(text_width(line, false) <= width);
        free(written);
    }
}

static void test_csv_has_the_marks_of_memory_and_percentiles(void **state)
{
    (void)state;
    struct written *written = write_fields((struct output_config){.format = OUTPUT_CSV});
    assert_has(written, ",command,cancelled_write_bytes,cancelled_write_bytes quality,"
                        "threads quality,rss_bytes quality,runq_latency.p50_ns quality,"
                        "runq_latency.p99_ns quality,");
    assert_has(written, ",,,estimated,,");
    free(written);
}

static void test_prometheus_has_fields_but_no_command(void **state)
{
    (void)state;
    struct written *written = write_fields((struct output_config){.format = OUTPUT_PROMETHEUS});
    assert_has(written, "\nratetop_runq_seconds_total 1.2\n");
    assert_has(
        written,
        "\nratetop_task_wait_seconds_total{row=\"task\",name=\"app\",state=\"queued\"} 1.2\n");
    assert_has(written, "\nratetop_task_rss_bytes{row=\"task\",name=\"app\"} 8192\n");
    assert_has(written, "\nratetop_syscall_errors_total{syscall=\"close\"} 4\n");
    assert_has(written, "\nratetop_runq_latency_p99_seconds 1.1e-06\n");
    assert_has(written, "\nratetop_load5 1.25\n");
    assert_has(
        written,
        "\nratetop_field_quality{metric=\"runq_latency_p50_seconds\",quality=\"estimated\"} 1\n");
    assert_null(strstr(written->text, "secret"));
    free(written);
}

static void test_folded_stacks_run_from_the_process_inwards(void **state)
{
    (void)state;
    struct frame *frame = one_task(1, "a;b\n", 0);
    frames_samples(frame, "leaf,main", 3);
    frames_samples(frame, "main", 1);
    struct written *written =
        write_run((struct output_config){.format = OUTPUT_FOLDED}, FRAMES(frame));
    assert_string_equal(written->text, "a:b␊;main 1000000\na:b␊;main;leaf 3000000\n");
    free(written);
}

static void test_prometheus_accumulates_in_base_units(void **state)
{
    (void)state;
    struct frame *second = frames_begin(2, "power/energy-pkg/,page-faults,cycles");
    second->events[0].unit = "Joules";
    second->events[0].scale = 0.5;
    frames_task(second, 11, "q\"\\\xfe", NS_PER_S, COUNTS(7, 20, 0))->row.counts[2].quality =
        QUALITY_DENIED;
    second->total.counts[2].quality = QUALITY_DENIED;
    struct written *written = write_run((struct output_config){.format = OUTPUT_PROMETHEUS},
                                        FRAMES(one_task(1, "q\"\\\xff", 100), second));
    assert_has(written, "\nratetop_busy_seconds_total 1.5\n");
    assert_has(written, "\nratetop_event_joules_total{event=\"power/energy-pkg/\"} 3.5\n");
    assert_has(written, "{row=\"task\",name=\"q\\\"\\\\�\",event=\"page-faults\"} 120\n");
    assert_has(written, "\nratetop_quality{event=\"cycles\",quality=\"denied\"} 1\n");
    assert_null(strstr(written->text, "ratetop_events_total{event=\"cycles\"}"));
    assert_int_equal(written->mode, 0644);
    free(written);
}

static void test_prometheus_groups_are_bounded_and_still_add_up(void **state)
{
    (void)state;
    struct exposition set = {0};
    for (uint64_t seq = 1; seq <= 1000; seq++) {
        struct frame *frame = one_task(seq, units_grouped_count(seq).text, 1);
        exposition_add(&set, frame, &(struct view){0});
        frame_release(frame);
    }
    assert_int_equal(set.group_count, EXPOSITION_GROUP_LIMIT);
    double faults = 0;
    VEC_FOREACH (subject, &set.subjects)
        faults += subject->scope == SCOPE_TASK ? subject->amounts.items[1] : 0;
    assert_float_equal(faults, 1000, 0);

    struct frame *later = one_task(1001, "newcomer", 1);
    later->elapsed_ns = 2 * EXPOSITION_QUIET_NS;
    exposition_add(&set, later, &(struct view){0});
    exposition_add(&set, later, &(struct view){0});
    assert_int_equal(set.group_count, 1);
    frame_release(later);
    exposition_free(&set);
}

static void test_prometheus_gives_an_ended_group_s_place_to_a_busy_one(void **state)
{
    (void)state;
    struct exposition set = {0};
    for (uint64_t seq = 1; seq <= 223; seq++) {
        struct frame *frame = one_task(seq, seq <= 220 ? units_grouped_count(seq).text : "hog", 1);
        exposition_add(&set, frame, &(struct view){0});
        frame_release(frame);
    }
    assert_int_equal(set.group_count, EXPOSITION_GROUP_LIMIT);
    double hog_faults = 0, other_faults = 0;
    VEC_FOREACH (subject, &set.subjects) {
        assert_null(strstr(subject->labels, "name=\"1\""));
        hog_faults += strstr(subject->labels, "hog") ? subject->amounts.items[1] : 0;
        other_faults += strstr(subject->labels, "others") ? subject->amounts.items[1] : 0;
    }
    assert_float_equal(hog_faults, 2, 0);
    assert_float_equal(other_faults, 21, 0);
    exposition_free(&set);
}

static void test_prometheus_replaces_only_regular_files(void **state)
{
    (void)state;
    char directory[] = "/tmp/ratetop-output-XXXXXX", fifo[64];
    assert_non_null(mkdtemp(directory));
    snprintf(fifo, sizeof fifo, "%s/fifo", directory);
    assert_int_equal(mkfifo(fifo, 0600), 0);
    struct error error;
    struct output_config config = {.format = OUTPUT_PROMETHEUS, .path = fifo};
    assert_null(output_open(&config, &error));
    assert_non_null(strstr(error.message, "not a regular file"));
    unlink(fifo);
    assert_int_equal(rmdir(directory), 0);
    assert_null(output_open(&config, &error));
    assert_non_null(strstr(error.message, "No such file"));
}

static void test_a_full_disk_fails_and_a_closed_pipe_does_not(void **state)
{
    (void)state;
    struct run_info run = {0};
    struct error error;
    struct output *output =
        output_open(&(struct output_config){.format = OUTPUT_JSON, .path = "/dev/full"}, NULL);
    assert_int_equal(output_begin(output, &run, &error), OUTPUT_FAILED);
    assert_non_null(strstr(error.message, "No space left"));
    output_close(output);

    int ends[2];
    char path[64];
    assert_int_equal(pipe(ends), 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", ends[1]);
    output = output_open(&(struct output_config){.format = OUTPUT_JSON, .path = path}, NULL);
    close(ends[0]);
    close(ends[1]);
    signal(SIGPIPE, SIG_IGN);
    assert_int_equal(output_begin(output, &run, &error), OUTPUT_CLOSED);
    output_close(output);
}

static void test_any_frames_give_the_same_clean_bytes_twice(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 100; seed++) {
        struct output_config config = {
            .format = (enum output_format)(seed % (OUTPUT_PROMETHEUS + 1)),
            .view = {.group_by = (enum group_by)(seed / 5 % GROUP_BY_COUNT), .top = 8},
        };
        struct written *twins[2];
        for (size_t i = 0; i < ARRAY_COUNT(twins); i++) {
            uint64_t random = seed;
            struct frame *first = frames_random(&random, 1);
            twins[i] = write_run(config, FRAMES(first, frames_random(&random, 2)));
        }
        assert_string_equal(twins[0]->text, twins[1]->text);
        for (const char *at = twins[0]->text; *at;) {
            uint32_t point = text_decode(&at);
            assert_true(point != TEXT_INVALID && (point >= ' ' || point == '\n' || point == '\r'));
        }
        free(twins[0]);
        free(twins[1]);
    }
}

/* As 0.2 wrote them. Newer columns come after these. */
static void test_csv_keeps_the_released_columns_in_order(void **state)
{
    (void)state;
    struct written *written = write_fields((struct output_config){.format = OUTPUT_CSV});
    assert_has(written, ",cpu_ns,cpu_pct,cpu_ns quality,system_ns_estimate,page-faults,");
    assert_has(
        written,
        "run,runq_ns,runq_ns quality,runq_pct,read_bytes,read_bytes quality,write_bytes,"
        "write_bytes quality,state,last_cpu,threads,rss_bytes,rss_change_bytes,"
        "rss_change_bytes quality,quota_periods,quota_periods quality,throttled_periods,"
        "throttled_periods quality,throttled_pct,quota_cpus,waits.running,"
        "waits.running quality,waits.queued,waits.queued quality,waits.throttled,"
        "waits.throttled quality,waits.disk,waits.disk quality,waits.lock,waits.lock quality,"
        "waits.input,waits.input quality,waits.timer,waits.timer quality,waits.child,"
        "waits.child quality,waits.stopped,waits.stopped quality,waits.other,"
        "waits.other quality,runq_latency.count,runq_latency quality,runq_latency.p50_ns,"
        "runq_latency.p99_ns,runq_latency.max_ns,runq_latency.max_ns quality,asleep_in,"
        "asleep_in quality,asleep_in.ns,queued_behind,queued_behind quality,queued_behind.ns,"
        "syscalls,syscalls quality,syscalls.calls,syscalls.errors,syscalls.ns,load_1,load_5,"
        "load_15,memory_total_bytes,memory_available_bytes,swap_total_bytes,swap_used_bytes,"
        "iowait_ns,iowait_ns quality,steal_ns,steal_ns quality,pressure_cpu_ns,"
        "pressure_cpu_ns quality,pressure.cpu,pressure_memory_ns,pressure_memory_ns quality,"
        "pressure.memory,pressure_io_ns,pressure_io_ns quality,pressure.io,memory_limit_bytes,"
        "memory_charged_bytes,cpu_limit,command,");
    free(written);
}

int main(void)
{
    setlocale(LC_CTYPE, "C.UTF-8");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_csv_keeps_the_released_columns_in_order),
        cmocka_unit_test(test_text_summary_has_both_rates_and_the_spread),
        cmocka_unit_test(test_text_columns_stay_in_line_under_any_name),
        cmocka_unit_test(test_json_has_null_for_the_unmeasured_and_accounts_for_the_hidden),
        cmocka_unit_test(test_csv_defuses_names_and_keeps_its_columns),
        cmocka_unit_test(test_json_has_every_kind_of_field),
        cmocka_unit_test(test_new_columns_come_after_the_released_ones),
        cmocka_unit_test(test_text_on_a_terminal_drops_what_does_not_fit),
        cmocka_unit_test(test_csv_has_the_marks_of_memory_and_percentiles),
        cmocka_unit_test(test_prometheus_has_fields_but_no_command),
        cmocka_unit_test(test_folded_stacks_run_from_the_process_inwards),
        cmocka_unit_test(test_prometheus_accumulates_in_base_units),
        cmocka_unit_test(test_prometheus_groups_are_bounded_and_still_add_up),
        cmocka_unit_test(test_prometheus_gives_an_ended_group_s_place_to_a_busy_one),
        cmocka_unit_test(test_prometheus_replaces_only_regular_files),
        cmocka_unit_test(test_a_full_disk_fails_and_a_closed_pipe_does_not),
        cmocka_unit_test(test_any_frames_give_the_same_clean_bytes_twice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
