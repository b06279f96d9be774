/*
 * From frames to findings. Each rule is a pure function of its subject, so a rewind and a replay
 * find what the live run found. A rule concludes only from fields that were measured.
 */
#pragma once

#include "diagnose/finding.h"
#include "diagnose/subject.h"

typedef uint32_t cause_set;

#define CAUSE_BIT(cause) ((cause_set)1 << (cause))
/* The row had work to do, and could not do it. */
#define CAUSES_HELD_UP                                                                             \
    (CAUSE_BIT(CAUSE_DISK) | CAUSE_BIT(CAUSE_CPU_QUOTA) | CAUSE_BIT(CAUSE_CPU_CONTENTION))
#define CAUSES_WAITING (CAUSES_HELD_UP | CAUSE_BIT(CAUSE_ASLEEP))

/* The subject's most serious finding among `causes`. False if it has none. */
bool diagnose(const struct subject *subject, cause_set causes, struct finding *finding);
