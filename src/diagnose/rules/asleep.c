/*
 * A thread slept in one way for half of its time. Rows of several threads are left out, because
 * the sleep of an idle pool would hide what the busy threads did.
 */
#include "diagnose/rule.h"

#define ASLEEP_LIFE_SHARE 0.5

bool rule_asleep(const struct row_waits *waits, struct finding *finding)
{
    static const enum field_id states[] = {FIELD_WAIT_LOCK, FIELD_WAIT_INPUT, FIELD_WAIT_TIMER,
                                           FIELD_WAIT_CHILD, FIELD_WAIT_STOPPED};
    for (size_t i = 0; waits->one_thread && i < ARRAY_COUNT(states); i++) {
        double ns = row_waits_ns(waits, states[i]);
        if (ns < ASLEEP_LIFE_SHARE * waits->lived_ns)
            continue;
        row_waits_set_loss(waits, states[i], ns, finding);
        finding->state = states[i];
        if (states[i] != FIELD_WAIT_STOPPED)
            finding->call = row_waits_main_call(waits, states[i]);
        return true;
    }
    return false;
}
