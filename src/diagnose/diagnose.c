#include "diagnose/diagnose.h"

#include "diagnose/rule.h"

struct rule {
    enum cause cause;
    wait_rule *of_waits; /* for a cause in CAUSES_WAITING */
    subject_rule *of_subject;
};

/* The most serious first: the first rule that applies gives the finding. */
static const struct rule rules[] = {
    {CAUSE_DISK, .of_waits = rule_disk},
    {CAUSE_CPU_QUOTA, .of_waits = rule_cpu_quota},
    {CAUSE_CPU_CONTENTION, .of_waits = rule_cpu_contention},
    {CAUSE_ASLEEP, .of_waits = rule_asleep},
    {CAUSE_MEMORY_GROWTH, .of_subject = rule_memory_growth},
};

_Static_assert(ARRAY_COUNT(rules) == CAUSE_COUNT, "each cause has one rule");

bool diagnose(const struct subject *subject, cause_set causes, struct finding *finding)
{
    struct row_waits waits;
    bool has_waits =
        (causes & CAUSES_WAITING) && row_waits_read(&waits, subject->frame, subject->row);
    for (const struct rule *rule = rules; rule < rules + ARRAY_COUNT(rules); rule++) {
        if (!(causes & CAUSE_BIT(rule->cause)))
            continue;
        *finding = (struct finding){.cause = rule->cause};
        if (rule->of_waits ? has_waits && rule->of_waits(&waits, finding)
                           : rule->of_subject(subject, finding))
            return true;
    }
    return false;
}
