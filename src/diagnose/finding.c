#include "diagnose/finding.h"

#include <math.h>

#include "base/mem.h"

const char *cause_word(enum cause cause)
{
    static const char *const words[] = {
        [CAUSE_CPU_CONTENTION] = "cpu-contention",
        [CAUSE_CPU_QUOTA] = "cpu-quota",
        [CAUSE_MEMORY_LIMIT] = "memory-limit",
        [CAUSE_DISK_LIMIT] = "disk-limit",
        [CAUSE_CPU_STEAL] = "cpu-steal",
        [CAUSE_DISK] = "disk",
        [CAUSE_MEMORY_SHORTAGE] = "memory-shortage",
        [CAUSE_MEMORY_GROWTH] = "memory-growth",
        [CAUSE_BLOCKED] = "blocked",
        [CAUSE_DEADLOCK] = "deadlock",
        [CAUSE_OOM_KILL] = "oom-kill",
        [CAUSE_CRASH_LOOP] = "crash-loop",
        [CAUSE_LIMIT_REACHED] = "limit-reached",
        [CAUSE_LISTEN_OVERFLOW] = "listen-overflow",
        [CAUSE_PACKET_LOSS] = "packet-loss",
        [CAUSE_BUSY_POLL] = "busy-poll",
        [CAUSE_OWN_CODE] = "own-code",
        [CAUSE_IDLE] = "idle",
    };
    _Static_assert(ARRAY_COUNT(words) == CAUSE_COUNT, "each cause has its word");
    return words[cause];
}

bool cause_is_fault(enum cause cause)
{
    return cause != CAUSE_OWN_CODE && cause != CAUSE_IDLE;
}

const char *evidence_name(enum evidence_id id)
{
#define EVIDENCE_NAME(id, name) name,
    static const char *const names[] = {EVIDENCE_TABLE(EVIDENCE_NAME)};
    return names[id];
}

void finding_set(struct finding *finding, enum evidence_id id, double number)
{
    bool known = isfinite(number);
    finding->evidence[id] = (struct evidence){.known = known, .number = known ? number : 0};
}

void finding_set_text(struct finding *finding, enum evidence_id id, const char *text)
{
    bool known = text && *text;
    finding->evidence[id] = (struct evidence){.known = known, .text = known ? text : NULL};
}

struct findings *findings_create(void)
{
    return findings_retain(mem_zeroed(1, sizeof(struct findings)));
}

struct findings *findings_retain(struct findings *findings)
{
    findings->references++;
    return findings;
}

void findings_release(struct findings *findings)
{
    if (!findings || --findings->references)
        return;
    vec_free(&findings->list);
    arena_free(&findings->arena);
    free(findings);
}

static void own_text(struct findings *findings, const char **text)
{
    *text = arena_strdup(&findings->arena, *text);
}

struct finding *findings_add(struct findings *findings, const struct finding *finding)
{
    struct finding *copy = vec_push(&findings->list, *finding);
    own_text(findings, &copy->victim.name);
    own_text(findings, &copy->culprit.name);
    own_text(findings, &copy->text);
    own_text(findings, &copy->advice);
    for (struct hop *hop = copy->chain; hop < copy->chain + copy->hop_count; hop++) {
        own_text(findings, &hop->task.name);
        own_text(findings, &hop->via);
        own_text(findings, &hop->what);
    }
    for (size_t i = 0; i < EVIDENCE_ID_COUNT; i++)
        own_text(findings, &copy->evidence[i].text);
    return copy;
}

struct finding *findings_find(const struct findings *findings, uint64_t identity)
{
    for (size_t i = 0; findings && i < findings->list.count; i++)
        if (findings->list.items[i].identity == identity)
            return &findings->list.items[i];
    return NULL;
}

size_t findings_fault_count(const struct findings *findings)
{
    size_t count = 0;
    for (size_t i = 0; findings && i < findings->list.count; i++)
        count += cause_is_fault(findings->list.items[i].cause);
    return count;
}

cause_set findings_faults(const struct findings *findings)
{
    cause_set causes = 0;
    for (size_t i = 0; findings && i < findings->list.count; i++)
        if (cause_is_fault(findings->list.items[i].cause))
            causes |= CAUSE_BIT(findings->list.items[i].cause);
    return causes;
}

static int by_harm(const void *untyped_a, const void *untyped_b)
{
    const struct finding *a = untyped_a, *b = untyped_b;
    if (a->harm != b->harm)
        return a->harm > b->harm ? -1 : 1;
    return (a->identity > b->identity) - (a->identity < b->identity);
}

void findings_sort(struct findings *findings)
{
    vec_sort(&findings->list, by_harm);
}
