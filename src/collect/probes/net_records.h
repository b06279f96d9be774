/* The reports of the probe that counts network traffic. */
#pragma once

#include "collect/bpf/records.h"
#include "collect/probes/tally_records.h"

/* A task's last slot of each kind takes all that has no other, and its key is 0. */
#define INTERFACE_SLOTS 8
#define PORT_SLOTS 16

enum {
    REPORT_TRAFFIC = PROBE_REPORT(PROBE_NET, 0),
    REPORT_OVERFLOWS,
};

/*
 * The two hooks that find the interface of an unconnected socket's datagram also run for each TCP
 * packet. They pause after an interval with this many transfers over TCP and fewer such datagrams.
 */
#define MANY_STREAM_TRANSFERS 5000
#define MANY_LOOSE_DATAGRAMS 50

/* Since user space last cleared it. A count stops at its limit, so CPUs seldom share a write. */
struct traffic_mix {
    __u32 stream_transfers, loose_datagrams;
    __u32 packets_unseen; /* set by user space while those hooks pause */
};

/* The hook for splices out of layered sockets runs at every call's end, so it waits for a need. */
struct splice_watch {
    __u32 has_mptcp;  /* such a splice passes no other hook */
    __u32 was_missed; /* one out of kernel TLS, say, does */
    __u32 attached;   /* set by user space */
};

/* Which of a call's arguments, counted from 1, are descriptors; 0 for none. */
struct net_call {
    __u8 read_from, sent_to;
    __u8 splices; /* from the one to the other */
};

struct net_settings {
    struct net_call calls[2][CALL_NUMBER_LIMIT]; /* by whether the call is 32-bit, and its number */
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
    __u64 own_segments;               /* new ones, counted by the task itself */
    __u64 late_segments, retransmits; /* added from any CPU */
    __u64 transfers;                  /* how often bytes were added */
    __u64 missed_reads;               /* calls that took an unknown number of bytes */
    __u64 missed_sends;               /* likewise */
    __u64 unfollowed_sends;           /* on a connection that found no room for its record */
    struct interface_traffic interfaces[INTERFACE_SLOTS];
};

struct overflows {
    struct report report;
    struct port_overflows {
        __u64 port;
        __u64 count;
    } ports[PORT_SLOTS];
};
