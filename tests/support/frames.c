#include "tests/support/frames.h"

#include <string.h>

#include "base/hash.h"
#include "base/mem.h"
#include "base/version.h"

#define RUN_START_NS (100 * NS_PER_S)
#define RUN_START_WALL_NS (UINT64_C(1700000000) * NS_PER_S)

static struct frame *begin(uint64_t seq, const struct frame_event *events, size_t event_count)
{
    struct frame *frame = frame_create(events, event_count);
    frame->seq = seq;
    frame->start_ns = RUN_START_NS + (seq - 1) * NS_PER_S;
    frame->elapsed_ns = frame->interval_ns = NS_PER_S;
    frame->read_error_ns = 2 * NS_PER_US;
    uint64_t end_ns = frame->start_ns + frame->elapsed_ns;
    for (size_t i = 0; i < FRAME_CLOCK_COUNT; i++)
        frame->clocks[i] = (struct clock_pair){end_ns, end_ns, 40};
    frame->clocks[FRAME_CLOCK_WALL].value_ns = RUN_START_WALL_NS + seq * NS_PER_S;
    return frame;
}

struct frame *frames_begin(uint64_t seq, const char *event_names)
{
    struct frame_event events[FRAME_EVENT_LIMIT] = {0};
    size_t count = 0;
    char *names = mem_strdup(event_names), *rest = NULL;
    for (char *name = strtok_r(names, ",", &rest); name; name = strtok_r(NULL, ",", &rest))
        events[count++] = (struct frame_event){.name = name, .scale = 1, .measured_ns = NS_PER_S};
    struct frame *frame = begin(seq, events, count);
    free(names);
    return frame;
}

static struct task_info process_info(int32_t pid, const char *name)
{
    struct task_info info = {.id = (uint64_t)pid,
                             .process_id = (uint64_t)pid,
                             .pid = pid,
                             .tid = pid,
                             .ppid = 1,
                             .thread_count = 1,
                             .parent_name = "init",
                             .user = "root"};
    memcpy(info.name, name, strnlen(name, TASK_NAME_SIZE - 1));
    memcpy(info.process_name, info.name, TASK_NAME_SIZE);
    return info;
}

struct task_row *frames_task(struct frame *frame, int32_t pid, const char *name, uint64_t cpu_ns,
                             const uint64_t *counts)
{
    struct task_info info = process_info(pid, name);
    struct task_row *task = frame_add_task(frame, &info);
    task->row.cpu_ns.value = cpu_ns;
    for (size_t i = 0; counts && i < frame->event_count; i++)
        task->row.counts[i].value = counts[i];
    row_add(&frame->total, &task->row, frame->event_count);
    return task;
}

void frames_set(struct frame *frame, struct task_row *task, enum field_id id, uint64_t value)
{
    row_set(frame, &task->row, id, (struct cell){value, QUALITY_EXACT});
}

struct task_row *frames_thread(struct frame *frame, int32_t pid, int32_t tid, uint64_t cpu_ns)
{
    struct task_info info = {0};
    VEC_FOREACH (task, &frame->tasks)
        if (task->info.tid == pid)
            info = task->info;
    info.id = (uint64_t)tid;
    info.tid = tid;
    struct task_row *thread = frame_add_task(frame, &info);
    thread->row.cpu_ns.value = cpu_ns;
    row_add(&frame->total, &thread->row, frame->event_count);
    return thread;
}

void frames_samples(struct frame *frame, const char *stack, uint64_t samples)
{
    if (!frame->profile) {
        struct profile_setup setup = {"cpu-clock", WEIGHT_CPU_NS, SAMPLE_FREQUENCY, .value = 1000,
                                      .asked = 1000};
        frame->profile = profile_create(&setup);
        frame->profile->measured_ns = frame->elapsed_ns;
    }
    struct profile *profile = frame->profile;
    uint32_t object = profile_add_object(profile, &(struct profile_object){.id = 1, .name = "app"});
    uint32_t sites[PROFILE_STACK_LIMIT] = {0}, depth = 0;
    char *names = mem_strdup(stack), *rest = NULL;
    for (char *name = strtok_r(names, ",", &rest); name; name = strtok_r(NULL, ",", &rest))
        sites[depth++] = profile_add_named_site(profile, object, hash_text(0, name) >> 40, name);
    free(names);
    profile->setup.call_graph |= depth > 1;
    profile_add_hit(profile, &(struct profile_hit){(uint32_t)frame->tasks.count - 1, 0,
                                                   profile_add_stack(profile, sites, depth),
                                                   samples, samples * NS_PER_MS});
}

struct run_info frames_run(const struct frame *frame)
{
    struct run_info run = {RATETOP_VERSION, "monotonic", "cpu",
                           "all tasks",     "testhost",  .whole_machine = true};
    run.fields = frame->fields;
    for (size_t i = 0; i < frame->event_count; i++)
        vec_push(&run.events, frame_event_copy(&frame->events[i], &run.arena));
    return run;
}

uint64_t frames_random_below(uint64_t *state, uint64_t bound)
{
    *state = hash_mix(*state, 1);
    return *state % bound;
}

static bool one_in(uint64_t *state, uint64_t chances)
{
    return frames_random_below(state, chances) == 0;
}

static const char *random_text(uint64_t *state)
{
    static const char *const texts[] = {
        "make", "cc1", "worker", "", "a) R 1 (b", "a\nb", "\033[31m", "日本語", "=1+1", "\xff\",;",
    };
    return texts[frames_random_below(state, ARRAY_COUNT(texts))];
}

static const char *random_text_or_null(uint64_t *state)
{
    return one_in(state, 2) ? random_text(state) : NULL;
}

static struct cell random_cell(uint64_t *state, enum quality quality)
{
    uint64_t bound = UINT64_C(1) << frames_random_below(state, 32);
    return (struct cell){quality_has_value(quality) ? frames_random_below(state, bound) : 0,
                         quality};
}

/* An event without a value in the total has none in any row. */
static void fill_row(uint64_t *state, struct row *row, struct frame *frame)
{
    row->cpu_ns = random_cell(state, one_in(state, 8) ? QUALITY_ESTIMATED : QUALITY_EXACT);
    row_set(frame, row, FIELD_SYSTEM_NS, (struct cell){row->cpu_ns.value / 3, QUALITY_ESTIMATED});
    for (size_t i = 0; i < frame->event_count; i++) {
        enum quality quality = frame->events[i].state;
        if (quality_has_value(quality) && row != &frame->unattributed && one_in(state, 8))
            quality = (enum quality)frames_random_below(state, QUALITY_DENIED + 1);
        row->counts[i] = random_cell(state, quality);
    }
}

static struct frame *begin_random(uint64_t *state, uint64_t seq)
{
    static const struct frame_event pool[] = {
        {"page-faults", .scale = 1},
        {"context-switches", .scale = 1},
        {"cycles", .scale = 1, .enabled_ns = NS_PER_S, .running_ns = NS_PER_S / 4},
        {"instructions", .scale = 1},
        {"power/energy-pkg/", "Joules", .scale = 0x1p-32},
        {"gpu/memory/", "MiB", .scale = 0.5, .level = true},
    };
    struct frame_event events[ARRAY_COUNT(pool)] = {0};
    size_t count = 0;
    for (size_t i = 0; i < ARRAY_COUNT(pool); i++) {
        if (one_in(state, 5))
            continue;
        struct frame_event *event = &events[count++];
        *event = pool[i];
        event->state = one_in(state, 6) ? QUALITY_UNSUPPORTED : QUALITY_EXACT;
        event->why = random_text_or_null(state);
    }
    return begin(seq, events, count);
}

static void add_random_entry(uint64_t *state, struct frame *frame, struct row *row,
                             enum field_id id, const uint64_t *values)
{
    const struct key_layout *layout = &field_table[id].key;
    struct task_key task = {.name = random_text(state)};
    const union key by_type[] = {[KEY_TYPE_NUMBER] = {.number = (int32_t)values[0] - 2},
                                 [KEY_TYPE_TEXT] = {.text = task.name},
                                 [KEY_TYPE_TASK] = {.task = &task},
                                 [KEY_TYPE_BOOLEAN] = {.number = (int32_t)(values[0] % 2)}};
    union key members[KEY_MEMBER_LIMIT];
    for (size_t i = 0; i < KEY_MEMBER_LIMIT; i++)
        members[i] = by_type[layout->members[i].type];
    row_add_entry(frame, row, id,
                  key_member_count(layout) == 1 ? members[0] : (union key){.members = members},
                  values);
}

/* `row` is NULL for the machine. */
static void fill_fields(uint64_t *state, struct frame *frame, struct row *row)
{
    FIELD_FOREACH (id, fields_without(frame->fields, fields_union(fields_of_kind(FIELD_TEXT),
                                                                  FIELDS(FIELD_SYSTEM_NS)))) {
        const struct field *field = &field_table[id];
        if ((field->owner == OWNER_MACHINE) != (row == NULL) || one_in(state, 12))
            continue;
        enum quality quality = one_in(state, 12)
                                   ? (enum quality)frames_random_below(state, QUALITY_DENIED + 1)
                                   : QUALITY_EXACT;
        struct cell cell = random_cell(state, quality);
        if (field->kind == FIELD_CHANGE && one_in(state, 2))
            cell.value = -cell.value;
        if (!row) {
            frame_set_machine(frame, id, cell);
            continue;
        }
        row_set(frame, row, id, cell);
        for (uint64_t left = frames_random_below(state, 4); left > 0; left--) {
            uint32_t buckets[HISTOGRAM_BUCKETS] = {0};
            buckets[frames_random_below(state, HISTOGRAM_BUCKETS)] = 7;
            if (field->kind == FIELD_HISTOGRAM)
                row_add_buckets(frame, row, id, buckets);
            else if (field->kind == FIELD_BREAKDOWN)
                add_random_entry(state, frame, row, id, COUNTS(left, 1, cell.value, 2));
        }
    }
}

static void add_random_task(uint64_t *state, struct frame *frame, int32_t pid, bool short_lived)
{
    struct task_info info = process_info(pid, random_text(state));
    if (short_lived) {
        info.born_ns = frame->start_ns + frames_random_below(state, NS_PER_S / 2);
        info.ended_ns = info.born_ns + frames_random_below(state, NS_PER_S / 2);
        info.process_exited = true;
    } else {
        info.uid = (uint32_t)pid % 3;
        info.user = random_text_or_null(state);
        info.cgroup = random_text_or_null(state);
    }
    if (pid % 3 == 0) {
        info.pid = 2;
        info.process_id = 2;
        info.process_exited = false;
    }
    struct task_row *task = frame_add_task(frame, &info);
    fill_row(state, &task->row, frame);
    fill_fields(state, frame, &task->row);
    if (one_in(state, 3))
        frame_describe_process(frame, task, NULL, random_text(state));
    row_add(&frame->total, &task->row, frame->event_count);
}

static void add_random_profile(uint64_t *state, struct frame *frame)
{
    static const struct profile_object objects[] = {
        {1, "app", NULL, false},
        {2, "[kernel]", NULL, true},
        {UINT64_C(0x8765432187654321), "lib\033.so", "install its symbols", false},
    };
    struct profile_setup setup = {"cpu-clock", WEIGHT_CPU_NS, .value = 997, .asked = 1000};
    setup.mode = one_in(state, 2) ? SAMPLE_FREQUENCY : SAMPLE_PERIOD;
    setup.call_graph = one_in(state, 2);
    setup.user_only = one_in(state, 2);
    struct profile *profile = frame->profile = profile_create(&setup);
    profile->lost = frames_random_below(state, 3);
    profile->throttled = frames_random_below(state, 2);
    for (uint64_t left = frames_random_below(state, 40); left > 0; left--) {
        uint32_t sites[4], depth = setup.call_graph ? 1 + frames_random_below(state, 4) : 1;
        for (uint32_t i = 0; i < depth; i++) {
            uint32_t object = profile_add_object(profile, &objects[frames_random_below(state, 3)]);
            uint64_t offset = frames_random_below(state, 64) * 0x1001;
            if (profile->objects.items[object].kernel) /* as it comes back from a recording */
                offset = PROFILE_OFFSET_POOLED;
            sites[i] = profile_add_site(profile, object, offset);
            profile_name_site(profile, sites[i], one_in(state, 8) ? NULL : random_text(state));
        }
        struct profile_hit hit = {.stack = profile_add_stack(profile, sites, depth)};
        hit.task = (uint32_t)frames_random_below(state, frame->tasks.count);
        hit.cpu = (int32_t)frames_random_below(state, 4);
        hit.samples = 1 + frames_random_below(state, 50);
        hit.weight = hit.samples * 1003009 + frames_random_below(state, 2);
        profile_add_hit(profile, &hit);
    }
}

struct frame *frames_random(uint64_t *state, uint64_t seq)
{
    struct frame *frame = begin_random(state, seq);
    frame->fields =
        fields_union(FIELDS_DEFAULT,
                     one_in(state, 2) ? fields_union(FIELDS_WAITS, FIELDS_SYSCALLS) : FIELDS_NONE);
    fill_fields(state, frame, NULL);
    frame->elapsed_ns += frames_random_below(state, NS_PER_MS);
    frame->suspended_ns = one_in(state, 20) ? NS_PER_S : 0;
    frame->spawns = random_cell(state, one_in(state, 4) ? QUALITY_NOT_COUNTED : QUALITY_EXACT);
    frame->own_cpu_ns = frames_random_below(state, NS_PER_MS);
    frame->induced_cpu_ns = frames_random_below(state, NS_PER_MS);
    fill_row(state, &frame->unattributed, frame);
    fill_row(state, &frame->idle, frame);
    frame->idle.cpu_ns.value = 0;
    row_set(frame, &frame->idle, FIELD_SYSTEM_NS, (struct cell){0, QUALITY_ESTIMATED});
    row_copy(&frame->total, &frame->unattributed, frame->event_count);
    row_add(&frame->total, &frame->idle, frame->event_count);
    for (int32_t cpu = 0; cpu < 4; cpu++) {
        if (one_in(state, 4))
            continue;
        struct keyed_row *row = frame_add_cpu(frame, cpu);
        row->core_type = cpu < 2 ? 'P' : 'E';
        row->offline = one_in(state, 10);
        fill_row(state, &row->row, frame);
    }
    for (int32_t pid = 10; pid < 20; pid++)
        if (one_in(state, 2))
            add_random_task(state, frame, pid, false);
    for (uint64_t left = frames_random_below(state, 16); left > 0; left--)
        add_random_task(state, frame, (int32_t)(100 + seq * 16 + left), true);
    if (frame->tasks.count && !one_in(state, 4))
        add_random_profile(state, frame);
    if (one_in(state, 2))
        frame_add_note(frame, random_text(state));
    frame_seal(frame);
    return frame;
}

bool frames_rows_add_up(const struct frame *frame)
{
    struct cell counts[FRAME_EVENT_LIMIT] = {0};
    struct row sum = {.counts = counts};
    row_add(&sum, &frame->idle, frame->event_count);
    row_add(&sum, &frame->unattributed, frame->event_count);
    VEC_FOREACH (task, &frame->tasks)
        row_add(&sum, &task->row, frame->event_count);
    for (size_t i = 0; i < frame->event_count; i++)
        if (counts[i].value != frame->total.counts[i].value)
            return false;
    return sum.cpu_ns.value == frame->total.cpu_ns.value;
}

const struct task_row *frames_find_task(const struct frame *frame, const char *name)
{
    VEC_FOREACH (task, &frame->tasks)
        if (strcmp(task->info.name, name) == 0)
            return task;
    return NULL;
}
