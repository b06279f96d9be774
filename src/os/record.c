#include "os/record.h"

#include <string.h>

struct id_pair {
    int32_t pid, tid;
};

struct sample_head {
    uint64_t ip;
    struct id_pair task;
    uint64_t time_ns, writer_id;
};

/* Ends every record that is no sample. */
struct trailer {
    struct id_pair task;
    uint64_t time_ns, writer_id;
};

struct task_body {
    int32_t pid, creator_pid, tid, creator_tid;
};

bool record_shares_samples(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE && attr->sample_period &&
           attr->config != PERF_COUNT_SW_CPU_CLOCK && attr->config != PERF_COUNT_SW_TASK_CLOCK;
}

/*
 * Our id would end up in the samples of other programs, which then drop them. The stream id takes
 * the same place in a record, and profilers do not ask for it.
 */
void record_set_format(struct perf_event_attr *attr)
{
    bool id_is_in_values = record_shares_samples(attr) && (attr->sample_type & PERF_SAMPLE_READ);
    attr->sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                         (id_is_in_values ? PERF_SAMPLE_STREAM_ID : PERF_SAMPLE_ID);
    attr->sample_id_all = 1;
}

static bool parse_sample_head(const struct perf_event_header *header, size_t size,
                              struct record *record)
{
    const struct sample_head *head = (const void *)(header + 1);
    if (size < sizeof *head)
        return false;
    *record = (struct record){
        .kind = RECORD_SAMPLE,
        .time_ns = head->time_ns,
        .writer_id = head->writer_id,
        .pid = head->task.pid,
        .tid = head->task.tid,
        .sample = {.ip = head->ip,
                   .cpu_mode = header->misc & PERF_RECORD_MISC_CPUMODE_MASK,
                   .rest = (const void *)(head + 1),
                   .rest_words = (size - sizeof *head) / sizeof(uint64_t)},
    };
    return true;
}

static bool has_text_after(const void *body, size_t size, size_t offset)
{
    return size > offset && memchr((const char *)body + offset, 0, size - offset);
}

static bool parse_body(const struct perf_event_header *header, size_t size, struct record *record)
{
    const void *body = header + 1;
    switch (header->type) {
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT: {
        const struct task_body *task = body;
        if (size < sizeof *task)
            return false;
        record->kind = header->type == PERF_RECORD_FORK ? RECORD_FORK : RECORD_EXIT;
        record->pid = task->pid;
        record->tid = task->tid;
        record->creator.pid = task->creator_pid;
        record->creator.tid = task->creator_tid;
        return true;
    }
    case PERF_RECORD_COMM: {
        const struct id_pair *task = body; /* one thread can rename another */
        if (!has_text_after(body, size, sizeof *task))
            return false;
        record->kind = RECORD_NAME;
        record->pid = task->pid;
        record->tid = task->tid;
        record->name.text = (const char *)(task + 1);
        record->name.exec = header->misc & PERF_RECORD_MISC_COMM_EXEC;
        return true;
    }
    case PERF_RECORD_MMAP2:
        record->kind = RECORD_MAPPING;
        record->mapping = body;
        return has_text_after(body, size, offsetof(struct record_mapping, path));
    case PERF_RECORD_LOST:
        if (size < 2 * sizeof(uint64_t))
            return false;
        record->kind = RECORD_LOST;
        record->lost = ((const uint64_t *)body)[1];
        return true;
    case PERF_RECORD_THROTTLE:
        record->kind = RECORD_THROTTLE;
        return true;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        record->kind = !(header->misc & PERF_RECORD_MISC_SWITCH_OUT)        ? RECORD_SWITCH_IN
                       : header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? RECORD_PREEMPTED
                                                                            : RECORD_SWITCH_OUT;
        return true;
    default:
        return true;
    }
}

bool record_parse(const struct perf_event_header *header, struct record *record)
{
    if (header->size < sizeof *header || header->size % sizeof(uint64_t))
        return false;
    size_t size = header->size - sizeof *header;
    if (header->type == PERF_RECORD_SAMPLE)
        return parse_sample_head(header, size, record);
    if (size < sizeof(struct trailer))
        return false;
    size -= sizeof(struct trailer);
    const struct trailer *trailer = (const void *)((const char *)(header + 1) + size);
    *record = (struct record){
        .time_ns = trailer->time_ns,
        .writer_id = trailer->writer_id,
        .pid = trailer->task.pid,
        .tid = trailer->task.tid,
    };
    return parse_body(header, size, record);
}

/* Once it has run out, it stays failed and gives nothing. */
struct words {
    const uint64_t *next;
    size_t left;
    bool failed;
};

static const uint64_t *take_words(struct words *words, uint64_t count)
{
    if (count > words->left) {
        *words = (struct words){.failed = true};
        return NULL;
    }
    const uint64_t *taken = words->next;
    if (count)
        words->next += count;
    words->left -= count;
    return taken;
}

static uint64_t take_word(struct words *words)
{
    const uint64_t *word = take_words(words, 1);
    return word ? *word : 0;
}

static void take_stack(struct words *words, struct sample *sample)
{
    uint64_t room = take_word(words);
    if (!room)
        return;
    sample->stack = take_words(words, room / sizeof(uint64_t));
    sample->stack_size = u64_min(take_word(words), room & ~UINT64_C(7));
}

static void take_values(struct words *words, uint64_t format, struct sample *sample)
{
    uint64_t first = take_word(words);
    if (format & PERF_FORMAT_GROUP) {
        sample->value_count = u64_min(first, UINT16_MAX);
        sample->values = (const void *)take_words(words, 2 * (uint64_t)sample->value_count);
        return;
    }
    if (format & PERF_FORMAT_TOTAL_TIME_ENABLED)
        sample->enabled_ns = take_word(words);
    if (format & PERF_FORMAT_TOTAL_TIME_RUNNING)
        take_word(words);
    if (format & PERF_FORMAT_ID)
        sample->own_id = take_word(words);
    if (format & PERF_FORMAT_LOST)
        take_word(words);
}

bool record_parse_sample(const struct record *record, const struct perf_event_attr *writer,
                         struct sample *sample)
{
    struct words words = {record->sample.rest, record->sample.rest_words, false};
    *sample = (struct sample){0};
    if (writer->sample_type & PERF_SAMPLE_PERIOD)
        sample->period = take_word(&words);
    if (writer->sample_type & PERF_SAMPLE_READ)
        take_values(&words, writer->read_format, sample);
    if (writer->sample_type & PERF_SAMPLE_CALLCHAIN) {
        sample->chain_length = u64_min(take_word(&words), UINT16_MAX);
        sample->chain = take_words(&words, sample->chain_length);
    }
    if (writer->sample_type & PERF_SAMPLE_REGS_USER) {
        sample->register_abi = take_word(&words);
        if (sample->register_abi)
            sample->registers =
                take_words(&words, (uint64_t)__builtin_popcountll(writer->sample_regs_user));
    }
    if (writer->sample_type & PERF_SAMPLE_STACK_USER)
        take_stack(&words, sample);
    if (writer->sample_type & PERF_SAMPLE_CGROUP)
        sample->cgroup_id = take_word(&words);
    return !words.failed;
}
