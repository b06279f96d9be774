/* The rules, each in its file under rules/. diagnose.c has their table. */
#pragma once

#include "diagnose/subject.h"
#include "diagnose/waits.h"

/* Either kind returns whether it applies, and if so fills in the finding, all but its cause. */
typedef bool wait_rule(const struct row_waits *waits, struct finding *finding);
typedef bool subject_rule(const struct subject *subject, struct finding *finding);

wait_rule rule_disk, rule_cpu_quota, rule_cpu_contention, rule_asleep;
subject_rule rule_memory_growth;
