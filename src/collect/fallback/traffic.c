/* The fields of --net without its hooks. They miss UDP and short connections, so all are marked. */
#include <errno.h>
#include <ifaddrs.h>
#include <unistd.h>

#include "base/mem.h"
#include "collect/fallback/sources.h"
#include "collect/fallback/tcp_sockets.h"

struct traffic_source {
    struct source base;
    struct tcp_sockets sockets;
    socket_gain_list gains;
    struct map rows; /* by pid: the index of its row in the interval */
    bool covered;    /* the sockets were read at both ends of the interval */
    bool was_read;
};

static bool is_needed(const struct context *context)
{
    VEC_FOREACH (source, &context->sources)
        if (fields_overlap((*source)->abilities.hooked, FIELDS_NET))
            return false;
    return fields_overlap(context->run->fields, FIELDS_NET);
}

static void add_rows(struct traffic_source *source, struct interval *interval)
{
    struct context *context = source->base.context;
    VEC_FOREACH (gain, &source->gains) {
        struct task *leader = registry_find(&context->registry, gain->pid);
        if (leader && !leader->end_reported &&
            scope_contains(&context->scope, leader, interval->end_ns))
            map_insert(&source->rows, (uint64_t)gain->pid, NULL)->number =
                interval_row_index(interval, leader);
    }
}

static void after_read(struct source *base, struct interval *interval)
{
    struct traffic_source *source = (struct traffic_source *)base;
    bool needed = is_needed(base->context);
    source->gains.count = 0;
    map_clear(&source->rows);
    if (!needed || interval->baseline)
        tcp_sockets_free(&source->sockets);
    int status = needed ? tcp_sockets_read(&source->sockets, base->context, &source->gains) : 0;
    if (status)
        notes_set(&base->context->notes, NOTE_SOCKETS, "cannot list TCP sockets: %s",
                  status == -ENOENT ? "the kernel lacks sock_diag; run modprobe tcp_diag"
                                    : strerror(-status));
    else
        notes_clear(&base->context->notes, NOTE_SOCKETS);
    source->covered = source->was_read && needed && !status;
    source->was_read = needed && !status;
    if (source->covered)
        add_rows(source, interval);
}

static bool has_address(const struct ifaddrs *interface, const struct in6_addr *address)
{
    const void *own = interface->ifa_addr;
    int family = own ? interface->ifa_addr->sa_family : AF_UNSPEC;
    if (family == AF_INET)
        return IN6_IS_ADDR_V4MAPPED(address) &&
               ((const struct sockaddr_in *)own)->sin_addr.s_addr == address->s6_addr32[3];
    return family == AF_INET6 &&
           IN6_ARE_ADDR_EQUAL(&((const struct sockaddr_in6 *)own)->sin6_addr, address);
}

static const char *interface_with(const struct ifaddrs *interfaces, const struct in6_addr *address)
{
    for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next)
        if (has_address(each, address))
            return each->ifa_name;
    return NULL;
}

/* sock_diag tells no route, so it is the interface with the socket's own address. */
static const char *interface_of(const struct socket_gain *gain, const struct ifaddrs *interfaces)
{
    const struct in6_addr *remote = &gain->socket.remote.address;
    if (gain->foreign)
        return "";
    if ((IN6_IS_ADDR_V4MAPPED(remote) && remote->s6_addr[12] == IN_LOOPBACKNET) ||
        interface_with(interfaces, remote))
        return "lo";
    const char *name = interface_with(interfaces, &gain->socket.local.address);
    return name ? name : "";
}

static void add_count(struct frame *frame, struct row *row, enum field_id id, uint64_t count)
{
    row_set(frame, row, id,
            (struct cell){row_get(frame, row, id).value + count, QUALITY_ESTIMATED});
}

static void add_gain(struct frame *frame, struct row *row, const struct socket_gain *gain,
                     const struct ifaddrs *interfaces)
{
    const struct tcp_socket *socket = &gain->socket;
    add_count(frame, row, FIELD_NET_SENT_BYTES, socket->sent_bytes);
    add_count(frame, row, FIELD_NET_RECEIVED_BYTES, socket->received_bytes);
    add_count(frame, row, FIELD_NET_RETRANSMITS, socket->retransmits);
    add_count(frame, row, FIELD_NET_SEGMENTS, socket->data_segments);
    if (socket->sent_bytes || socket->received_bytes)
        row_add_entry(frame, row, FIELD_NET_BY_INTERFACE, KEY_TEXT(interface_of(gain, interfaces)),
                      (uint64_t[FIELD_PART_LIMIT]){socket->sent_bytes, socket->received_bytes});
    if (socket->drops)
        row_add_entry(frame, row, FIELD_NET_OVERFLOWS, (union key){.number = socket->local.port},
                      (uint64_t[FIELD_PART_LIMIT]){socket->drops});
}

/* /proc shows an ordinary user the descriptors of that user's processes only. */
static void begin_rows(const struct traffic_source *source, struct frame *frame)
{
    uid_t user = geteuid();
    VEC_FOREACH (task, &frame->tasks) {
        bool visible = user == 0 || task->info.uid == user ||
                       map_find(&source->rows, (uint64_t)task->info.pid);
        FIELD_FOREACH (id, FIELDS_NET)
            row_set(frame, &task->row, id,
                    (struct cell){0, visible ? QUALITY_ESTIMATED : QUALITY_DENIED});
    }
    if (!frame->tasks.count) /* the total would be an exact 0 */
        FIELD_FOREACH (id, FIELDS_NET)
            row_set(frame, &frame->total, id, (struct cell){0, QUALITY_ESTIMATED});
}

static void add_fields(struct source *base, struct interval *interval, struct frame *frame)
{
    struct traffic_source *source = (struct traffic_source *)base;
    (void)interval;
    if (!is_needed(base->context) || !fields_overlap(frame->fields, FIELDS_NET))
        return;
    if (!source->covered) {
        FIELD_FOREACH (id, FIELDS_NET)
            row_set(frame, &frame->total, id, (struct cell){0, QUALITY_NOT_COUNTED});
        return;
    }
    begin_rows(source, frame);
    struct ifaddrs *interfaces = NULL;
    if (source->rows.count && getifaddrs(&interfaces) != 0)
        interfaces = NULL;
    VEC_FOREACH (gain, &source->gains) {
        const struct map_entry *row = map_find(&source->rows, (uint64_t)gain->pid);
        if (row)
            add_gain(frame, &frame->tasks.items[row->number].row, gain, interfaces);
    }
    if (interfaces)
        freeifaddrs(interfaces);
}

static void close_source(struct source *base)
{
    struct traffic_source *source = (struct traffic_source *)base;
    tcp_sockets_free(&source->sockets);
    vec_free(&source->gains);
    map_free(&source->rows);
    free(source);
}

struct source *traffic_open(struct context *context)
{
    static const struct source_ops ops = {
        .close = close_source,
        .after_read = after_read,
        .add_fields = add_fields,
    };
    struct traffic_source *source = mem_zeroed(1, sizeof *source);
    source->base = (struct source){.ops = &ops, .context = context};
    return &source->base;
}
