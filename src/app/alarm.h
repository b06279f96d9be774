/*
 * When a recorder records more: for a short while after a finding appears. Then it rests, and for
 * longer if the trouble is one that it has just recorded, so a lasting one does not fill the
 * folder.
 */
#pragma once

#include "base/common.h"

#define ALARM_NS (10 * NS_PER_S)
#define ALARM_REST_NS (60 * NS_PER_S)
#define ALARM_REST_FOR_SAME_CAUSE_NS (600 * NS_PER_S)

/* All zeroes is one that has never gone off. */
struct alarm {
    uint64_t until_ns;
    uint32_t recorded; /* a bit for each cause since the last long rest */
};

/* Takes the causes that are found or suspected now, and returns whether to record more. */
bool alarm_update(struct alarm *alarm, uint32_t causes, uint64_t now_ns);
