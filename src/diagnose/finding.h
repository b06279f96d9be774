/* A finding says what is wrong, for whom, and who is to blame. All of its text is untrusted. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "model/field.h"

/* A recording's index stores these numbers, so new causes go last. */
enum cause {
    CAUSE_CPU_CONTENTION,
    CAUSE_CPU_QUOTA,
    CAUSE_MEMORY_LIMIT,
    CAUSE_DISK_LIMIT,
    CAUSE_CPU_STEAL,
    CAUSE_DISK,
    CAUSE_MEMORY_SHORTAGE,
    CAUSE_MEMORY_GROWTH,
    CAUSE_BLOCKED,
    CAUSE_DEADLOCK,
    CAUSE_OOM_KILL,
    CAUSE_CRASH_LOOP,
    CAUSE_LIMIT_REACHED,
    CAUSE_LISTEN_OVERFLOW,
    CAUSE_PACKET_LOSS,
    CAUSE_BUSY_POLL,
    CAUSE_OWN_CODE,
    CAUSE_IDLE,
    CAUSE_COUNT,
};

typedef uint32_t cause_set;
#define CAUSE_BIT(cause) ((cause_set)1 << (cause))

/* A process or one of its threads. */
struct party {
    const char *name;    /* of the process; NULL for nobody */
    int32_t pid;         /* 0 for folded processes */
    int32_t tid;         /* 0 for a whole process */
    uint64_t process_id; /* as in task_info; 0 where it has no row */
};

/* One step of a chain: whom the task before it waited for. */
struct hop {
    struct party task; /* nobody where a timer, a disk or a remote peer ends the chain */
    const char *via;   /* as in the field waits_for */
    const char *what;  /* the lock's file, the port or the device; "" if unknown */
    double share_pct;  /* of the waiter's time */
    uint64_t ns;
    uint64_t count; /* of waits that ended */
};

#define CHAIN_LIMIT 12

/* ROW(ID, its name in JSON). docs/reference/findings.md says what each means. */
#define EVIDENCE_TABLE(ROW)                                                                        \
    ROW(SPAN_NS, "span_ns")                                                                        \
    ROW(MEASURED_NS, "measured_ns")                                                                \
    ROW(LOST_NS, "lost_ns")                                                                        \
    ROW(MEAN_WAIT_NS, "mean_wait_ns")                                                              \
    ROW(ASLEEP_FOR_NS, "asleep_for_ns")                                                            \
    ROW(OTHER_VICTIMS, "other_victims")                                                            \
    ROW(CPU, "cpu")                                                                                \
    ROW(CPU_PCT, "cpu_pct")                                                                        \
    ROW(IDLE_CPUS, "idle_cpus")                                                                    \
    ROW(THREADS, "threads")                                                                        \
    ROW(CULPRIT_PCT, "culprit_pct")                                                                \
    ROW(CULPRIT_STATE, "culprit_state")                                                            \
    ROW(CULPRIT_STATE_PCT, "culprit_state_pct")                                                    \
    ROW(CULPRIT_ASLEEP_FOR_NS, "culprit_asleep_for_ns")                                            \
    ROW(CHILDREN, "children")                                                                      \
    ROW(CGROUP, "cgroup")                                                                          \
    ROW(QUOTA_CPUS, "quota_cpus")                                                                  \
    ROW(THROTTLED_PCT, "throttled_pct")                                                            \
    ROW(RESOURCE, "resource")                                                                      \
    ROW(LIMIT, "limit")                                                                            \
    ROW(LIMIT_BYTES, "limit_bytes")                                                                \
    ROW(USED_BYTES, "used_bytes")                                                                  \
    ROW(AVAILABLE_BYTES, "available_bytes")                                                        \
    ROW(BYTES_PER_S, "bytes_per_s")                                                                \
    ROW(SECONDS_LEFT, "seconds_left")                                                              \
    ROW(DEVICE, "device")                                                                          \
    ROW(BUSY_PCT, "busy_pct")                                                                      \
    ROW(PRESSURE_PCT, "pressure_pct")                                                              \
    ROW(PORT, "port")                                                                              \
    ROW(COUNT, "count")                                                                            \
    ROW(PER_S, "per_s")                                                                            \
    ROW(SHARE_PCT, "share_pct")                                                                    \
    ROW(SYSCALL, "syscall")                                                                        \
    ROW(ERRNO, "errno")                                                                            \
    ROW(SIGNAL, "signal")                                                                          \
    ROW(STATUS, "status")                                                                          \
    ROW(PARENT, "parent")                                                                          \
    ROW(FUNCTION, "function")                                                                      \
    ROW(FUNCTIONS, "functions")

#define EVIDENCE_ENUMERATOR(id, name) EVIDENCE_##id,
enum evidence_id {
    EVIDENCE_TABLE(EVIDENCE_ENUMERATOR) EVIDENCE_ID_COUNT
};

struct evidence {
    bool known;
    double number;
    const char *text; /* NULL for a number */
};

struct finding {
    enum cause cause;
    struct party victim, culprit;
    double lost_pct;             /* of the victim's time; NAN where unknown */
    bool estimated;              /* lost_pct rests on a marked number */
    uint64_t since_ns, until_ns; /* on the wall clock */
    bool over;                   /* in a summary: it ended before the run did */
    struct hop chain[CHAIN_LIMIT];
    size_t hop_count;
    struct evidence evidence[EVIDENCE_ID_COUNT];
    const char *text, *advice;

    uint64_t identity;    /* the same for one trouble from second to second */
    double strength;      /* 1 at the rule's threshold */
    double harm;          /* orders the findings */
    enum field_id source; /* a probe's field without which it cannot be seen, or FIELD_COUNT */
    bool own_fault;       /* the victim waits for a load that it makes itself */
    bool beyond_target;   /* the victim is one that the target waits for */
};

/* Those of one moment or one summary, the worst first. Shared by reference count. */
struct findings {
    VEC(struct finding) list;
    /* What could not be looked for, and what would tell; NULL if nothing is missing. */
    const char *unknown;
    struct arena arena;
    size_t references;
};

/* "cpu-quota": as in JSON. */
const char *cause_word(enum cause cause);
/* `own-code` and `idle` answer a question about a target, but nothing is wrong with it. */
bool cause_is_fault(enum cause cause);
const char *evidence_name(enum evidence_id id);

/* A number that is not finite, and text that is NULL or empty, leave it unknown. */
void finding_set(struct finding *finding, enum evidence_id id, double number);
void finding_set_text(struct finding *finding, enum evidence_id id, const char *text);

struct findings *findings_create(void);
struct findings *findings_retain(struct findings *findings);
/* Accepts NULL, as do the three after findings_add. */
void findings_release(struct findings *findings);
/* Copies it with its text. The result is valid until the next is added. */
struct finding *findings_add(struct findings *findings, const struct finding *finding);
struct finding *findings_find(const struct findings *findings, uint64_t identity);
size_t findings_fault_count(const struct findings *findings);
cause_set findings_faults(const struct findings *findings);
void findings_sort(struct findings *findings);
