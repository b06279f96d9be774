#include "collect/bpf/task_index.h"

#include "base/hash.h"
#include "base/mem.h"
#include "collect/bpf/probe_states.h"

enum {
    BODY_AT = offsetof(struct known_task, last),
    BODY_WORDS = (sizeof(struct known_task) - BODY_AT) / sizeof(uint64_t),
};
_Static_assert(BODY_WORDS <= 64, "packed_words has too few bits");

struct packed_task {
    struct task_link link;
    uint64_t totals_hash;
    /* Each walk changes these three. */
    uint64_t time_ns, round;
    int64_t lateness_ns;
    uint8_t bytes[]; /* for each word that is not zero: which of its bytes are not, then those */
};

/* Covers a task's labels, state and signs of having run. The rest of a sleeper's report varies. */
static uint64_t hash_totals(const struct totals *totals)
{
    uint64_t words[offsetof(struct totals, billed_until_ns) / sizeof(uint64_t)];
    uint64_t sum = hash_mix(totals->switches, totals->migrations);
    memcpy(words, totals, sizeof words);
    /* A sum, since its terms need not wait for each other. */
    for (size_t i = sizeof totals->report / sizeof *words; i < ARRAY_COUNT(words); i++)
        sum += hash_mix(i, words[i]);
    return sum;
}

static struct packed_task *pack(const struct known_task *known)
{
    uint64_t words[BODY_WORDS];
    uint8_t bytes[BODY_WORDS * (1 + sizeof(uint64_t))], *at = bytes;
    struct task_link link = known->link;
    memcpy(words, (const char *)known + BODY_AT, sizeof words);
    for (size_t i = 0; i < BODY_WORDS; i++) {
        if (!words[i])
            continue;
        link.packed_words |= UINT64_C(1) << i;
        uint8_t *tag = at++;
        unsigned present = 0;
        for (unsigned bit = 1; words[i]; bit <<= 1, words[i] >>= 8) {
            *at = (uint8_t)words[i];
            present |= *at ? bit : 0;
            at += *at != 0;
        }
        *tag = (uint8_t)present;
    }
    struct packed_task *packed = mem_resize(NULL, 1, sizeof *packed + (size_t)(at - bytes));
    packed->link = link;
    memcpy(packed->bytes, bytes, (size_t)(at - bytes));
    return packed;
}

/* The task itself, or if it is packed, `copy` with its contents. */
static const struct known_task *view(const struct task_link *link, struct known_task *copy)
{
    if (!link->packed_words)
        return (const struct known_task *)link;
    uint64_t words[BODY_WORDS] = {0};
    const struct packed_task *packed = (const struct packed_task *)link;
    const uint8_t *at = packed->bytes;
    for (uint64_t left = link->packed_words; left; left &= left - 1)
        for (unsigned present = *at++; present; present &= present - 1)
            words[__builtin_ctzll(left)] |= (uint64_t)*at++ << 8 * __builtin_ctz(present);
    copy->link = (struct task_link){.previous = link->previous, .next = link->next};
    memcpy((char *)copy + BODY_AT, words, sizeof words);
    copy->last.report.time_ns = packed->time_ns;
    copy->round = packed->round;
    copy->lateness_ns = packed->lateness_ns;
    return copy;
}

/* Makes the maps and its neighbours lead to a task that has moved to `link`. */
static void relink(struct task_index *index, const struct known_task *known, struct task_link *link)
{
    map_find(&index->by_address, known->last.report.task)->pointer = link;
    if (link->next)
        link->next->previous = link;
    if (link->previous)
        link->previous->next = link;
    else
        map_find(&index->by_pid, known->pid)->pointer = link;
}

void task_index_pack(struct task_index *index, struct known_task *known,
                     const struct totals *totals)
{
    uint64_t time_ns = known->last.report.time_ns, round = known->round;
    int64_t lateness_ns = known->lateness_ns;
    known->last.report.time_ns = known->round = known->lateness_ns = 0;
    struct packed_task *packed = pack(known);
    *packed = (struct packed_task){packed->link, hash_totals(totals), time_ns, round, lateness_ns};
    relink(index, known, &packed->link);
    free(known);
}

bool task_index_renew_packed(struct task_index *index, const struct totals *totals, uint64_t round,
                             int64_t lateness_ns)
{
    struct task_link *link = map_pointer(&index->by_address, totals->report.task);
    if (!link || !link->packed_words)
        return false;
    struct packed_task *packed = (struct packed_task *)link;
    if (packed->totals_hash != hash_totals(totals))
        return false;
    packed->time_ns = totals->report.time_ns;
    packed->round = round;
    packed->lateness_ns = lateness_ns;
    return true;
}

static struct known_task *unpack(struct task_index *index, struct task_link *link)
{
    if (!link->packed_words)
        return (struct known_task *)link;
    struct known_task *known = mem_resize(NULL, 1, sizeof *known);
    relink(index, view(link, known), &known->link);
    free(link);
    return known;
}

struct known_task *task_index_find(struct task_index *index, uint64_t address)
{
    struct task_link *link = map_pointer(&index->by_address, address);
    return link ? unpack(index, link) : NULL;
}

struct known_task *task_index_add(struct task_index *index, const struct totals *totals)
{
    struct known_task *known = mem_zeroed(1, sizeof *known);
    memcpy(&known->last, totals, offsetof(struct totals, cpu_ns));
    known->pid = totals->pid;
    map_insert(&index->by_address, totals->report.task, NULL);
    struct task_link *first = map_insert(&index->by_pid, known->pid, NULL)->pointer;
    known->link.previous = totals->tid == totals->pid ? NULL : first;
    known->link.next = known->link.previous ? first->next : first;
    relink(index, known, &known->link);
    return known;
}

static void list_from(struct task_index *index, struct task_link *link,
                      const struct task_filter *filter, known_list *list)
{
    while (link && list->count < filter->limit) {
        struct known_task copy;
        struct task_link *next = link->next;
        if (filter->test(view(link, &copy), filter->subject)) {
            vec_push(list, unpack(index, link));
            next = filter->one_of_each_process ? NULL : next;
        }
        link = next;
    }
}

void task_index_list(struct task_index *index, const struct task_filter *filter, known_list *list)
{
    MAP_FOREACH (entry, &index->by_pid)
        list_from(index, entry->pointer, filter, list);
}

void task_index_list_threads(struct task_index *index, uint32_t pid,
                             const struct task_filter *filter, known_list *list)
{
    list_from(index, map_pointer(&index->by_pid, pid), filter, list);
}

void task_index_close(struct task_index *index, struct known_task *known)
{
    const struct task_link *link = &known->link;
    map_remove(&index->by_address, known->last.report.task);
    if (link->next)
        link->next->previous = link->previous;
    if (link->previous)
        link->previous->next = link->next;
    else if (link->next)
        map_find(&index->by_pid, known->pid)->pointer = link->next;
    else
        map_remove(&index->by_pid, known->pid);
    vec_push(&index->closed, known);
}

static void destroy(struct task_link *link)
{
    struct known_task copy;
    const struct known_task *known = view(link, &copy);
    task_release(known->task);
    probe_states_destroy(known->probes);
    free(known->counters);
    free(known->unscaled);
    free(link);
}

void task_index_tidy(struct task_index *index)
{
    VEC_FOREACH (known, &index->closed)
        destroy(&(*known)->link);
    index->closed.count = 0;
}

void task_index_free(struct task_index *index)
{
    task_index_tidy(index);
    vec_free(&index->closed);
    MAP_FOREACH (entry, &index->by_address)
        destroy(entry->pointer);
    map_free(&index->by_address);
    map_free(&index->by_pid);
}
