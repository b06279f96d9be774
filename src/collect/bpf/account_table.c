#include "collect/bpf/account_table.h"

#include "base/hash.h"
#include "base/mem.h"
#include "collect/bpf/probe_states.h"

enum {
    BODY_AT = offsetof(struct account, last),
    BODY_WORDS = (sizeof(struct account) - BODY_AT) / sizeof(uint64_t),
};
_Static_assert(BODY_WORDS <= 64, "packed_words has too few bits");

struct packed_account {
    struct account_link link;
    uint64_t totals_hash;
    /* Each walk changes these three. */
    uint64_t time_ns, round;
    int64_t lateness_ns;
    uint8_t bytes[]; /* for each word that is not zero: which of its bytes are not, then those */
};

/* Its labels and state, and what shows that it has run. The rest of a sleeper's report varies. */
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

static struct packed_account *pack(const struct account *account)
{
    uint64_t words[BODY_WORDS];
    uint8_t bytes[BODY_WORDS * (1 + sizeof(uint64_t))], *at = bytes;
    struct account_link link = account->link;
    memcpy(words, (const char *)account + BODY_AT, sizeof words);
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
    struct packed_account *packed = mem_resize(NULL, 1, sizeof *packed + (size_t)(at - bytes));
    packed->link = link;
    memcpy(packed->bytes, bytes, (size_t)(at - bytes));
    return packed;
}

/* The account itself, or if it is packed, `copy` with its contents. */
static const struct account *view(const struct account_link *link, struct account *copy)
{
    if (!link->packed_words)
        return (const struct account *)link;
    uint64_t words[BODY_WORDS] = {0};
    const struct packed_account *packed = (const struct packed_account *)link;
    const uint8_t *at = packed->bytes;
    for (uint64_t left = link->packed_words; left; left &= left - 1)
        for (unsigned present = *at++; present; present &= present - 1)
            words[__builtin_ctzll(left)] |= (uint64_t)*at++ << 8 * __builtin_ctz(present);
    copy->link = (struct account_link){.previous = link->previous, .next = link->next};
    memcpy((char *)copy + BODY_AT, words, sizeof words);
    copy->last.report.time_ns = packed->time_ns;
    copy->round = packed->round;
    copy->lateness_ns = packed->lateness_ns;
    return copy;
}

/* Makes the maps and its neighbours lead to an account that has moved to `link`. */
static void relink(struct account_table *table, const struct account *account,
                   struct account_link *link)
{
    map_find(&table->by_address, account->last.report.task)->pointer = link;
    if (link->next)
        link->next->previous = link;
    if (link->previous)
        link->previous->next = link;
    else
        map_find(&table->by_pid, account->pid)->pointer = link;
}

void account_table_pack(struct account_table *table, struct account *account,
                        const struct totals *totals)
{
    uint64_t time_ns = account->last.report.time_ns, round = account->round;
    int64_t lateness_ns = account->lateness_ns;
    account->last.report.time_ns = account->round = account->lateness_ns = 0;
    struct packed_account *packed = pack(account);
    *packed =
        (struct packed_account){packed->link, hash_totals(totals), time_ns, round, lateness_ns};
    relink(table, account, &packed->link);
    free(account);
}

bool account_table_renew_packed(struct account_table *table, const struct totals *totals,
                                uint64_t round, int64_t lateness_ns)
{
    struct account_link *link = map_pointer(&table->by_address, totals->report.task);
    if (!link || !link->packed_words)
        return false;
    struct packed_account *packed = (struct packed_account *)link;
    if (packed->totals_hash != hash_totals(totals))
        return false;
    packed->time_ns = totals->report.time_ns;
    packed->round = round;
    packed->lateness_ns = lateness_ns;
    return true;
}

static struct account *unpack(struct account_table *table, struct account_link *link)
{
    if (!link->packed_words)
        return (struct account *)link;
    struct account *account = mem_resize(NULL, 1, sizeof *account);
    relink(table, view(link, account), &account->link);
    free(link);
    return account;
}

struct account *account_table_find(struct account_table *table, uint64_t address)
{
    struct account_link *link = map_pointer(&table->by_address, address);
    return link ? unpack(table, link) : NULL;
}

struct account *account_table_add(struct account_table *table, const struct totals *totals)
{
    struct account *account = mem_zeroed(1, sizeof *account);
    memcpy(&account->last, totals, offsetof(struct totals, cpu_ns));
    account->pid = totals->pid;
    map_insert(&table->by_address, totals->report.task, NULL);
    struct account_link *first = map_insert(&table->by_pid, account->pid, NULL)->pointer;
    account->link.previous = totals->tid == totals->pid ? NULL : first;
    account->link.next = account->link.previous ? first->next : first;
    relink(table, account, &account->link);
    return account;
}

static void list_from(struct account_table *table, struct account_link *link,
                      const struct account_filter *filter, account_list *list)
{
    while (link && list->count < filter->limit) {
        struct account copy;
        struct account_link *next = link->next;
        if (filter->test(view(link, &copy), filter->subject)) {
            vec_push(list, unpack(table, link));
            next = filter->one_of_each_process ? NULL : next;
        }
        link = next;
    }
}

void account_table_list(struct account_table *table, const struct account_filter *filter,
                        account_list *list)
{
    MAP_FOREACH (entry, &table->by_pid)
        list_from(table, entry->pointer, filter, list);
}

void account_table_list_threads(struct account_table *table, uint32_t pid,
                                const struct account_filter *filter, account_list *list)
{
    list_from(table, map_pointer(&table->by_pid, pid), filter, list);
}

void account_table_close(struct account_table *table, struct account *account)
{
    const struct account_link *link = &account->link;
    map_remove(&table->by_address, account->last.report.task);
    if (link->next)
        link->next->previous = link->previous;
    if (link->previous)
        link->previous->next = link->next;
    else if (link->next)
        map_find(&table->by_pid, account->pid)->pointer = link->next;
    else
        map_remove(&table->by_pid, account->pid);
    vec_push(&table->closed, account);
}

static void destroy(struct account_link *link)
{
    struct account copy;
    const struct account *account = view(link, &copy);
    task_release(account->task);
    probe_states_destroy(account->probes);
    free(account->counters);
    free(account->unscaled);
    free(link);
}

void account_table_tidy(struct account_table *table)
{
    VEC_FOREACH (account, &table->closed)
        destroy(&(*account)->link);
    table->closed.count = 0;
}

void account_table_free(struct account_table *table)
{
    account_table_tidy(table);
    vec_free(&table->closed);
    MAP_FOREACH (entry, &table->by_address)
        destroy(entry->pointer);
    map_free(&table->by_address);
    map_free(&table->by_pid);
}
