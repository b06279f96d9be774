/* The reports of the probe that counts network traffic. */
#pragma once

#include "collect/bpf/records.h"

/* A task's last slot of each kind takes all that has no other, and its key is 0. */
#define INTERFACE_SLOTS 8
#define PORT_SLOTS 16

enum {
    REPORT_TRAFFIC = PROBE_REPORT(PROBE_NET, 0),
    REPORT_OVERFLOWS,
};

enum traffic_direction {
    TRAFFIC_SENT,
    TRAFFIC_RECEIVED,
    TRAFFIC_DIRECTIONS,
};

struct interface_traffic {
    __u64 key; /* of the namespace and the index in it */
    __u64 bytes[TRAFFIC_DIRECTIONS];
    char name[NAME_BYTES];
    __u64 foreign_namespace; /* its inode, or 0 for an interface in ours */
};

struct traffic {
    struct report report;
    __u64 new_segments, retransmits;
    __u64 transfers;    /* how often bytes were added */
    __u64 missed_reads; /* calls that took an unknown number of bytes */
    struct interface_traffic interfaces[INTERFACE_SLOTS];
};

struct overflows {
    struct report report;
    struct port_overflows {
        __u64 port;
        __u64 count;
    } ports[PORT_SLOTS];
};
