/* The fields and columns of the probe behind --net. model/field.h explains the members. */
#pragma once

#define FIELDS_NET fields_of_probe(PROBE_NET)

/* clang-format off */
#define NET_FIELD_TABLE(FIELD)                                                                     \
    FIELD(FIELD_NET_SENT_BYTES, .csv = 110, .name = "net_sent_bytes", .unit = UNIT_BYTES,          \
          .help = "payload sent over IP sockets, loopback included",                               \
          .shown = SHOWN_PER_SECOND, .column = "sent", .title = "NETTX",                           \
          .prometheus = "net_sent_bytes")                                                          \
    FIELD(FIELD_NET_RECEIVED_BYTES, .csv = 111, .name = "net_received_bytes", .unit = UNIT_BYTES,  \
          .help = "payload received over IP sockets, loopback included",                           \
          .shown = SHOWN_PER_SECOND, .column = "received", .title = "NETRX",                       \
          .prometheus = "net_received_bytes")                                                      \
    FIELD(FIELD_NET_RETRANSMITS, .csv = 112, .name = "tcp_retransmits",                            \
          .help = "TCP segments that its sockets sent again",                                      \
          .shown = SHOWN_PER_SECOND, .column = "retransmits", .title = "RETRANS",                  \
          .prometheus = "tcp_retransmits")                                                         \
    FIELD(FIELD_NET_SEGMENTS, .csv = 113, .name = "tcp_segments_sent",                             \
          .help = "TCP segments with data that its sockets sent, retransmits included",            \
          .shown = SHOWN_PER_SECOND, .prometheus = "tcp_segments_sent")                            \
    /* The key is "" where the socket does not tell. */                                            \
    FIELD(FIELD_NET_BY_INTERFACE, .csv = 114, .name = "net_by_interface", .kind = FIELD_BREAKDOWN, \
          .help = "payload, by network interface", .key.members = {KEY_MEMBER("name", TEXT)},      \
          .parts = {"sent_bytes", "received_bytes"},                                               \
          .prometheus = "net_by_interface", .label = "interface")                                  \
    FIELD(FIELD_NET_OVERFLOWS, .csv = 115, .name = "listen_overflows", .kind = FIELD_BREAKDOWN,    \
          .help = "connections that its listening sockets dropped, by port",                       \
          .key.members = {KEY_MEMBER("port", NUMBER)}, .parts = {"count"},                         \
          .shown = SHOWN_PER_SECOND, .column = "overflows", .title = "OVERFLOW",                   \
          .prometheus = "listen_overflows", .label = "port")
/* clang-format on */
