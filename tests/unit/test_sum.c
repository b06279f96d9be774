/* Sums of frames and the folding of short-lived tasks. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "model/fold.h"
#include "model/profile_merge.h"
#include "model/rate.h"
#include "model/sum.h"
#include "tests/support/frame_text.h"
#include "tests/support/frames.h"

static void add_and_release(struct sum *sum, struct frame *frame)
{
    frame_seal(frame);
    sum_add(sum, frame);
    frame_release(frame);
}

static struct frame *finish(struct sum *sum)
{
    struct frame *frame = sum_take(sum);
    sum_destroy(sum);
    assert_true(frames_rows_add_up(frame));
    return frame;
}

static void assert_cell(struct cell cell, uint64_t value, enum quality quality)
{
    assert_int_equal(cell.value, value);
    assert_int_equal(cell.quality, quality);
}

static bool has_note(const struct frame *frame, const char *words)
{
    VEC_FOREACH (note, &frame->notes)
        if (strstr(*note, words))
            return true;
    return false;
}

/* The samples of a task, or of all if it is NULL, in a function, or in all if that is NULL. */
static uint64_t samples_in(const struct frame *frame, const struct task_row *task,
                           const char *symbol)
{
    const struct profile *profile = frame->profile;
    uint64_t samples = 0;
    VEC_FOREACH (hit, &profile->hits) {
        const char *found = profile->sites.items[profile->stacks.items[hit->stack].sites[0]].symbol;
        assert_true(hit->task < frame->tasks.count);
        if ((!task || task == &frame->tasks.items[hit->task]) &&
            (!symbol || (found && strcmp(found, symbol) == 0)))
            samples += hit->samples;
    }
    return samples;
}

/* A process that is born with the frame and makes 400 of the first event. */
static struct task_info *add_ended(struct frame *frame, int32_t pid, const char *name,
                                   uint64_t life_ms)
{
    struct task_info *info = &frames_task(frame, pid, name, NS_PER_MS, COUNTS(400))->info;
    info->born_ns = frame->start_ns;
    info->ended_ns = info->born_ns + life_ms * NS_PER_MS;
    info->process_exited = true;
    return info;
}

static struct task_info *as_thread_of(struct task_info *info, int32_t pid, bool exited)
{
    info->process_id = (uint64_t)(info->pid = pid);
    info->process_exited = exited;
    return info;
}

static void short_processes_fold_with_their_hits(void **state)
{
    (void)state;
    uint64_t ids[2];
    for (int round = 0; round < 2; round++) {
        struct frame *frame = frames_begin(round + 1, "page-faults");
        for (int i = 0; i < 50; i++) {
            add_ended(frame, 1000 * round + 100 + i, "cc1", 5);
            frames_samples(frame, "parse", 2);
        }
        frames_task(frame, 7, "make", NS_PER_MS, COUNTS(9));
        frames_samples(frame, "spawn", 3);
        frame_seal(frame);

        assert_int_equal(frame->tasks.count, 2);
        const struct task_row *folded = frames_find_task(frame, "cc1");
        assert_int_equal(folded->info.pid, 0);
        assert_int_equal(folded->info.ppid, 1);
        assert_int_equal(folded->info.folded, 50);
        assert_cell(folded->row.counts[0], 20000, QUALITY_EXACT);
        assert_int_equal(frame->profile->hits.count, 2);
        assert_int_equal(samples_in(frame, folded, "parse"), 100);
        assert_int_equal(samples_in(frame, frames_find_task(frame, "make"), "spawn"), 3);
        ids[round] = folded->info.id;
        frame_release(frame);
    }
    assert_int_equal(ids[0], ids[1]);
}

static void others_do_not_fold(void **state)
{
    (void)state;
    struct frame *frame = frames_begin(1, "page-faults");
    add_ended(frame, 10, "cc1", 5);
    add_ended(frame, 11, "cc1", 250);
    add_ended(frame, 12, "cc1", 5)->born_ns -= 1;
    add_ended(frame, 13, "cc1", 5)->uid = 1000;
    add_ended(frame, 14, "cc1", 5)->parent_name[0] = 'I';
    add_ended(frame, 15, "ld", 5);
    add_ended(frame, 16, "cc1", 5)->process_exited = false;
    as_thread_of(add_ended(frame, 18, "cc1", 5), 17, true); /* its first thread is older */
    frame_seal(frame);
    assert_int_equal(frame->tasks.count, 8);
    VEC_FOREACH (task, &frame->tasks)
        assert_int_equal(task->info.folded, 0);
    frame_release(frame);
}

static void a_folded_row_counts_processes_not_threads(void **state)
{
    (void)state;
    struct frame *frame = frames_begin(1, "page-faults");
    as_thread_of(add_ended(frame, 11, "worker", 2), 10, true);
    add_ended(frame, 10, "go", 5);
    add_ended(frame, 20, "go", 5)->ppid = 2;
    frame_seal(frame);
    assert_int_equal(frame->tasks.count, 1);
    assert_int_equal(frame->tasks.items[0].info.folded, 2);
    assert_int_equal(frame->tasks.items[0].info.ppid, 0);
    assert_cell(frame->tasks.items[0].row.counts[0], 1200, QUALITY_EXACT);
    frame_release(frame);
}

static void short_threads_fold_within_their_process(void **state)
{
    (void)state;
    struct frame *frame = frames_begin(1, "page-faults");
    for (int i = 0; i < 5; i++)
        as_thread_of(add_ended(frame, 100 + i, "request", 2), i < 4 ? 10 : 20, false);
    frame_seal(frame);
    assert_int_equal(frame->tasks.count, 2);
    const struct task_info *info = &frame->tasks.items[0].info;
    assert_true(info->pid == 10 && info->process_id == 10 && info->tid == 0 && info->folded == 4);
    assert_int_equal(frame->tasks.items[1].info.tid, 104);
    frame_release(frame);
}

static void a_sum_folds_what_no_single_frame_could(void **state)
{
    (void)state;
    struct sum *sum = sum_create(SUM_NO_PROFILE);
    for (int seq = 1; seq <= 4; seq++) {
        struct frame *frame = frames_begin(seq, "page-faults");
        for (int i = 0; i < (seq % 2 ? 1 : 3); i++)
            add_ended(frame, seq * 100 + i, "date", 1);
        add_and_release(sum, frame);
    }
    struct frame *total = finish(sum);
    assert_int_equal(total->tasks.count, 1);
    assert_int_equal(total->tasks.items[0].info.folded, 8);
    assert_cell(total->tasks.items[0].row.counts[0], 3200, QUALITY_EXACT);
    frame_release(total);
}

static void tasks_add_by_id_and_work_keeps_its_label(void **state)
{
    (void)state;
    struct sum *sum = sum_create(SUM_NO_PROFILE);
    assert_null(sum_snapshot(sum));
    struct frame *frame = frames_begin(1, "page-faults");
    frames_task(frame, 10, "sh", 5, COUNTS(1));
    as_thread_of(add_ended(frame, 11, "helper", 900), 10, false);
    frames_task(frame, 30, "asleep", 0, NULL);
    frames_samples(frame, "main", 1);
    add_and_release(sum, frame);
    add_and_release(sum, frames_begin(2, "page-faults"));
    frame = frames_begin(3, "page-faults");
    frames_task(frame, 10, "make", 7, COUNTS(2))->info.process_exited = true;
    frames_task(frame, 10, "reused", 1, COUNTS(4))->info.id = 99;
    frame->tasks.items[1].info.process_id = 99;
    add_and_release(sum, frame);

    struct frame *total = finish(sum);
    assert_true(total->seq == 3 && total->interval_count == 3 && total->elapsed_ns == 3 * NS_PER_S);
    assert_null(total->profile);
    assert_null(frames_find_task(total, "asleep"));
    assert_cell(frames_find_task(total, "sh")->row.counts[0], 1, QUALITY_EXACT);
    assert_true(frames_find_task(total, "sh")->info.relabelled);
    assert_cell(frames_find_task(total, "make")->row.counts[0], 2, QUALITY_EXACT);
    assert_cell(frames_find_task(total, "reused")->row.counts[0], 4, QUALITY_EXACT);
    assert_string_equal(frames_find_task(total, "helper")->info.process_name, "helper");
    assert_true(frames_find_task(total, "helper")->info.process_exited);
    frame_release(total);
}

static void events_that_come_and_go_keep_their_rates(void **state)
{
    (void)state;
    static const char *const events[] = {"a,b", "B,c", "c,b", "b"};
    struct sum *sum = sum_create(SUM_NO_PROFILE);
    for (int i = 0; i < 4; i++) {
        struct frame *frame = frames_begin(i + 1, events[i]);
        frames_task(frame, 10, "steady", 5, COUNTS(100, 100));
        if (i == 0)
            frames_task(frame, 11, "early", 5, COUNTS(0, 0));
        add_and_release(sum, frame);
    }
    struct frame *total = finish(sum);
    assert_int_equal(total->event_count, 3);
    const struct row *steady = &frames_find_task(total, "steady")->row;
    assert_cell(steady->counts[0], 100, QUALITY_ESTIMATED);
    assert_cell(steady->counts[1], 400, QUALITY_EXACT);
    assert_cell(steady->counts[2], 200, QUALITY_ESTIMATED);
    for (size_t i = 0; i < 3; i++)
        assert_true(rate_per_second(total, steady, i).value == 100);
    assert_cell(frames_find_task(total, "early")->row.counts[2], 0, QUALITY_NOT_COUNTED);
    frame_release(total);
}

static void an_event_without_values_never_reads_zero(void **state)
{
    (void)state;
    struct sum *sum = sum_create(SUM_NO_PROFILE);
    for (int seq = 1; seq <= 2; seq++) {
        struct frame *frame = frames_begin(seq, "cycles");
        frames_task(frame, seq, "any", 5, NULL)->row.counts[0].quality = QUALITY_DENIED;
        frames_task(frame, 10, "any", 5, NULL)->row.counts[0].quality = QUALITY_DENIED;
        frame->total.counts[0].quality = QUALITY_DENIED;
        add_and_release(sum, frame);
    }
    struct frame *total = finish(sum);
    assert_cell(total->total.counts[0], 0, QUALITY_DENIED);
    VEC_FOREACH (task, &total->tasks)
        assert_cell(task->row.counts[0], 0, QUALITY_DENIED);
    frame_release(total);
}

static void levels_are_means_over_time_and_cpus_stay_in_order(void **state)
{
    (void)state;
    struct sum *sum = sum_create(SUM_NO_PROFILE);
    for (int seq = 1; seq <= 2; seq++) {
        struct frame *frame = frames_begin(seq, "memory");
        frame->events[0].level = true;
        frame->elapsed_ns = frame->events[0].measured_ns = seq == 1 ? 3 * NS_PER_S : NS_PER_S;
        uint64_t reading = seq == 1 ? 100 : 500;
        frame->total.counts[0].value = frame->unattributed.counts[0].value = reading;
        frame_add_cpu(frame, seq == 1 ? 4 : 2)->row.counts[0].value = reading;
        frame_add_cpu(frame, 300)->row.counts[0].value = reading;
        add_and_release(sum, frame);
    }
    struct frame *total = finish(sum);
    assert_cell(total->total.counts[0], 200, QUALITY_EXACT);
    static const uint64_t expected[][2] = {{2, 500}, {4, 100}, {300, 200}};
    assert_int_equal(total->cpus.count, 3);
    for (size_t i = 0; i < 3; i++) {
        assert_int_equal(total->cpus.items[i].cpu, expected[i][0]);
        assert_cell(total->cpus.items[i].row.counts[0], expected[i][1], QUALITY_EXACT);
    }
    frame_release(total);
}

static void reused_jit_memory_keeps_both_names(void **state)
{
    (void)state;
    struct sum *sum = sum_create(SUM_SMALL_PROFILE);
    for (int seq = 1; seq <= 2; seq++) {
        struct frame *frame = frames_begin(seq, "");
        frames_task(frame, 10, "node", 5, NULL);
        frames_samples(frame, "old", seq);
        if (seq == 2)
            profile_name_site(frame->profile, 0, "new");
        add_and_release(sum, frame);
    }
    struct frame *total = finish(sum);
    assert_int_equal(samples_in(total, NULL, "old"), 1);
    assert_int_equal(samples_in(total, NULL, "new"), 2);
    frame_release(total);
}

static void weights_of_different_events_do_not_add(void **state)
{
    (void)state;
    struct sum *sum = sum_create(SUM_SMALL_PROFILE);
    for (int seq = 1; seq <= 3; seq++) {
        struct frame *frame = frames_begin(seq, "");
        frames_task(frame, 10, "app", 5, NULL);
        frames_samples(frame, "main", 10);
        frame->profile->setup.event = seq == 1 ? "cpu-clock" : "page-faults";
        frame->profile->setup.mode = seq == 3 ? SAMPLE_PERIOD : SAMPLE_FREQUENCY;
        add_and_release(sum, frame);
    }
    struct frame *total = finish(sum);
    assert_int_equal(total->profile->samples, 20);
    assert_int_equal(total->profile->measured_ns, 2 * NS_PER_S);
    assert_int_equal(total->profile->setup.mode, SAMPLE_PERIOD);
    assert_true(has_note(total, "sampled event changed"));
    frame_release(total);
}

static void endless_churn_is_pooled_without_loss(void **state)
{
    (void)state;
    enum {
        FRAMES = 150,
        EACH = 100
    };
    struct sum *sum = sum_create(SUM_SMALL_PROFILE);
    for (int seq = 1, pid = 100; seq <= FRAMES; seq++) {
        struct frame *frame = frames_begin(seq, "page-faults");
        frames_task(frame, 10, "quiet", 1, COUNTS(1));
        char name[32];
        for (int i = 0; i < EACH; i++, pid++) {
            snprintf(name, sizeof name, "job%d", pid);
            struct task_info *info = add_ended(frame, pid, name, 500);
            if (i % 2)
                as_thread_of(info, 20, false);
            frames_samples(frame, "main", 1);
        }
        frame_add_note(frame, name);
        add_and_release(sum, frame);
    }
    struct frame *total = finish(sum);
    assert_in_range(total->tasks.count, 1000, SUM_TASK_LIMIT);
    assert_cell(frames_find_task(total, "quiet")->row.counts[0], FRAMES, QUALITY_EXACT);
    assert_int_equal(frames_find_task(total, FOLD_THREAD_POOL_NAME)->info.pid, 20);
    const struct task_row *pool = frames_find_task(total, FOLD_POOL_NAME);
    assert_int_equal(pool->row.counts[0].value, 400 * pool->info.folded);
    assert_int_equal(samples_in(total, pool, "main"), pool->info.folded);
    assert_int_equal(samples_in(total, NULL, "main"), FRAMES * EACH);
    assert_in_range(total->notes.count, 3, 40);
    assert_true(has_note(total, "job199") && has_note(total, "job15099") &&
                has_note(total, "pooled"));
    frame_release(total);
}

/* Samples 200 new addresses a frame, spread over `functions`, beside one that is always hot. */
static struct frame *sum_scattered_samples(int functions, size_t limit_bytes)
{
    struct sum *sum = sum_create(limit_bytes);
    for (int seq = 1, address = 0; seq <= 50; seq++) {
        struct frame *frame = frames_begin(seq, "");
        frames_task(frame, 10, "app", 5, NULL);
        frames_samples(frame, "hot,main", 100);
        for (int i = 0; i < 200; i++, address++) {
            char name[32];
            snprintf(name, sizeof name, "f%d", address % functions);
            uint32_t sites[] = {profile_add_named_site(frame->profile, 0, address, name), 1};
            uint32_t stack = profile_add_stack(frame->profile, sites, 2);
            profile_add_hit(frame->profile, &(struct profile_hit){0, 0, stack, 1, NS_PER_MS});
        }
        add_and_release(sum, frame);
    }
    struct frame *total = finish(sum);
    assert_true(profile_bytes(total->profile) <= limit_bytes);
    assert_int_equal(total->profile->weight, 15000 * NS_PER_MS);
    assert_int_equal(samples_in(total, NULL, NULL), 15000);
    assert_int_equal(samples_in(total, NULL, "hot"), 5000);
    assert_true(has_note(total, PROFILE_POOL_NAME));
    return total;
}

static void a_large_profile_loses_offsets_before_functions(void **state)
{
    (void)state;
    struct frame *total = sum_scattered_samples(100, 256 << 10);
    assert_int_equal(samples_in(total, NULL, "f42"), 100);
    assert_int_equal(samples_in(total, NULL, PROFILE_POOL_NAME), 0);
    frame_release(total);

    total = sum_scattered_samples(10000, 256 << 10);
    assert_true(samples_in(total, NULL, PROFILE_POOL_NAME) > 0);
    frame_release(total);
}

static void the_earliest_dropped_events_make_room(void **state)
{
    (void)state;
    struct sum *sum = sum_create(SUM_NO_PROFILE);
    for (int seq = 1; seq <= 70; seq++) {
        char names[32];
        snprintf(names, sizeof names, "always,e%d", seq);
        struct frame *frame = frames_begin(seq, names);
        frames_task(frame, 10, "app", 5, COUNTS(1, seq));
        add_and_release(sum, frame);
    }
    struct frame *total = finish(sum);
    assert_int_equal(total->event_count, FRAME_EVENT_LIMIT);
    assert_cell(total->total.counts[0], 70, QUALITY_EXACT);
    assert_int_equal(frame_find_event(total, "e7"), -1);
    assert_int_equal(total->total.counts[frame_find_event(total, "E70")].value, 70);
    frame_release(total);
}

static uint64_t total_of(const struct frame *frame, const char *event)
{
    int index = frame_find_event(frame, event);
    return index < 0 ? 0 : frame->total.counts[index].value;
}

static void random_frames_add(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 20; seed++) {
        struct sum *whole = sum_create(SUM_SMALL_PROFILE), *part = sum_create(SUM_SMALL_PROFILE);
        struct sum *of_parts = sum_create(SUM_SMALL_PROFILE);
        uint64_t random = seed, faults = 0, cpu_ns = 0, samples = 0;
        for (uint64_t seq = 1; seq <= 30; seq++) {
            struct frame *frame = frames_random(&random, seq);
            assert_true(frames_rows_add_up(frame));
            faults += total_of(frame, "page-faults");
            cpu_ns += frame->total.cpu_ns.value;
            samples += frame->profile ? frame->profile->samples : 0;
            sum_add(whole, frame);
            add_and_release(part, frame);
            if (seq % 10 == 0)
                add_and_release(of_parts, sum_take(part));
        }
        struct frame *snapshot = sum_snapshot(whole);
        struct frame *results[] = {finish(whole), finish(of_parts)};
        assert_true(frame_text_equal(snapshot, results[0]));
        for (size_t i = 0; i < 2; i++) {
            assert_int_equal(total_of(results[i], "page-faults"), faults);
            assert_int_equal(results[i]->total.cpu_ns.value, cpu_ns);
            assert_int_equal(samples_in(results[i], NULL, NULL), samples);
            assert_int_equal(results[i]->interval_count, 30);
            frame_release(results[i]);
        }
        frame_release(snapshot);
        sum_destroy(part);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(short_processes_fold_with_their_hits),
        cmocka_unit_test(others_do_not_fold),
        cmocka_unit_test(a_folded_row_counts_processes_not_threads),
        cmocka_unit_test(short_threads_fold_within_their_process),
        cmocka_unit_test(a_sum_folds_what_no_single_frame_could),
        cmocka_unit_test(tasks_add_by_id_and_work_keeps_its_label),
        cmocka_unit_test(events_that_come_and_go_keep_their_rates),
        cmocka_unit_test(an_event_without_values_never_reads_zero),
        cmocka_unit_test(levels_are_means_over_time_and_cpus_stay_in_order),
        cmocka_unit_test(reused_jit_memory_keeps_both_names),
        cmocka_unit_test(weights_of_different_events_do_not_add),
        cmocka_unit_test(endless_churn_is_pooled_without_loss),
        cmocka_unit_test(a_large_profile_loses_offsets_before_functions),
        cmocka_unit_test(the_earliest_dropped_events_make_room),
        cmocka_unit_test(random_frames_add),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
