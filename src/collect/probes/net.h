/* The reports of the probe that counts network traffic. */
#pragma once

#include "collect/bpf/records.h"

enum {
    REPORT_TRAFFIC = PROBE_REPORT(PROBE_NET, 0),
};

enum direction {
    SENT,
    RECEIVED,
    DIRECTIONS,
};

struct traffic {
    struct report report;
    __u64 bytes[DIRECTIONS];
};
