#include "collect/probes/wait_causes.h"

#include <arpa/inet.h>
#include <string.h>

#include "collect/probes/call_names.h"
#include "model/breakdown.h"
#include "model/wait_edges.h"

/* Readings miss the interval's ends a little. A gap of one part in this many is only that. */
#define HARMLESS_GAP_SHARE 100

static void take_queued(struct wait_causes *causes, const struct queued *queued)
{
    if (queued->rival.ns)
        vec_push(&causes->edges, queued->rival);
    causes->rival_now = (struct told_rival){queued->rival.peer.tid, queued->rival.ns};
    /* The kernel counts the sleep once the task has its CPU. */
    if (queued->waker.ns && causes->open_key)
        vec_push(&causes->edges, queued->waker)->count = 0;
    causes->open_key = 0;
}

static void take_progress(struct wait_causes *causes, const struct wait_in_progress *progress)
{
    causes->open_key = progress->sleep_key & KEY_HELD ? 0 : (uint32_t)progress->sleep_key;
    causes->open_is_old = progress->untold_ns < progress->sleep_ns;
    causes->open_ns = progress->sleep_ns;
    causes->open_untold_ns = progress->untold_ns;
    causes->open_disk = progress->disk;
    if (progress->report.size == sizeof(struct queued))
        take_queued(causes, (const struct queued *)progress);
}

static void take_edges(struct wait_causes *causes, const struct edges *edges)
{
    const char *end = (const char *)edges + edges->report.size;
    for (size_t i = 0; (const char *)&edges->items[i] < end; i++) {
        if (i == edges->retried_slot && edges->retried_ns && !causes->retried_ns) {
            causes->retried_edge = causes->edges.count;
            causes->retried_ns = edges->retried_ns;
        }
        vec_push(&causes->edges, edges->items[i]);
    }
}

void wait_causes_take(struct wait_causes *causes, const struct report *report)
{
    if (report->kind == REPORT_WAIT_IN_PROGRESS)
        take_progress(causes, (const struct wait_in_progress *)report);
    else if (report->kind == REPORT_WAIT_PATH)
        vec_push(&causes->paths, *(const struct wait_path *)report);
    else if (report->kind == REPORT_EDGES)
        take_edges(causes, (const struct edges *)report);
}

void wait_causes_free(struct wait_causes *causes)
{
    vec_free(&causes->edges);
    vec_free(&causes->paths);
}

void wait_causes_roll(struct wait_causes *causes)
{
    wait_causes_free(causes);
    bool goes_on = causes->open_key && causes->open_is_old;
    causes->unknown_before_ns = (goes_on ? causes->unknown_before_ns : 0) + causes->unknown_now_ns;
    causes->unknown_now_ns = causes->retried_ns = 0;
    causes->rival_before = causes->rival_now;
    causes->rival_now = (struct told_rival){0};
}

void wait_causes_note_open(struct wait_causes *causes, const struct open_sleep *open, bool known)
{
    if (known)
        causes->unknown_before_ns = 0;
    else
        causes->unknown_now_ns = open->ns;
}

static void append_path(struct strbuf *out, const struct wait_path *path)
{
    size_t end = u64_min(path->length, sizeof path->text);
    if (path->form == PATH_OF_SOCKET) {
        size_t start = end && !path->text[0]; /* an abstract address */
        strbuf_printf(out, "%s%.*s", start ? "@" : "", (int)(end - start), path->text + start);
        return;
    }
    strbuf_puts(out, path->form == PATH_CUT ? "..." : end ? "" : "/");
    while (end > 0) {
        const char *gap = memrchr(path->text, '\0', end - 1);
        size_t start = gap ? (size_t)(gap - path->text) + 1 : 0;
        strbuf_printf(out, "/%.*s", (int)(end - 1 - start), path->text + start);
        end = start;
    }
}

static struct in6_addr address_of(const struct edge *edge)
{
    struct in6_addr address;
    memcpy(&address, edge->what.address, sizeof address);
    return address;
}

/* A server's clients go by their address alone, since their ports mean nothing. */
static void append_address(struct strbuf *out, const struct edge *edge)
{
    struct in6_addr address = address_of(edge);
    if (IN6_IS_ADDR_UNSPECIFIED(&address)) {
        strbuf_printf(out, "%s port %u", (edge->flags & EDGE_WHAT) == WHAT_TCP ? "TCP" : "UDP",
                      edge->number);
        return;
    }
    char text[INET6_ADDRSTRLEN];
    bool is_v4 = IN6_IS_ADDR_V4MAPPED(&address);
    inet_ntop(is_v4 ? AF_INET : AF_INET6, &address.s6_addr[is_v4 ? 12 : 0], text, sizeof text);
    if (edge->flags & EDGE_OWN_PORT)
        strbuf_puts(out, text);
    else
        strbuf_printf(out, is_v4 ? "%s:%u" : "[%s]:%u", text, edge->number);
}

static bool is_for_loopback(const struct edge *edge)
{
    struct in6_addr address = address_of(edge);
    return edge->via == VIA_NETWORK &&
           (IN6_IS_ADDR_LOOPBACK(&address) ||
            (IN6_IS_ADDR_V4MAPPED(&address) && address.s6_addr[12] == IN_LOOPBACKNET));
}

static const char *describe(const struct wait_causes *causes, const struct edge *edge,
                            struct arena *texts)
{
    struct strbuf out = {0};
    enum what_kind kind = edge->flags & EDGE_WHAT;
    if (kind == WHAT_DEVICE)
        strbuf_printf(&out, "%.*s", (int)sizeof edge->what.device, edge->what.device);
    else if (kind == WHAT_PAUSE)
        strbuf_puts(&out, WAIT_WHAT_PAUSE);
    else if (kind == WHAT_TCP || kind == WHAT_UDP)
        append_address(&out, edge);
    VEC_FOREACH (path, &causes->paths)
        if (kind == WHAT_PATH && path->id == edge->what.path_id && !out.length)
            append_path(&out, path);
    const char *text = out.length ? arena_strdup(texts, strbuf_text(&out)) : "";
    strbuf_free(&out);
    return text;
}

static struct open_sleep describe_open(const struct wait_causes *causes, struct arena *texts)
{
    uint32_t key = causes->open_key;
    if (!key)
        return (struct open_sleep){.via = VIA_UNKNOWN};
    struct open_sleep open = {key,
                              causes->open_ns,
                              causes->open_untold_ns,
                              causes->open_is_old ? causes->unknown_before_ns : 0,
                              VIA_UNKNOWN,
                              .what = ""};
    enum call_kind kind = key & KEY_UNINTERRUPTIBLE ? CALL_PLAIN : call_kind_of(key);
    open.blocked = (key & KEY_MUTEX) || kind == CALL_WRITES || kind == CALL_FILE_LOCK;
    if (sleep_state(key & ~KEY_MEMORY) == FIELD_WAIT_DISK) {
        open.via = VIA_DISK;
        open.what = describe(
            causes, &(struct edge){.what = causes->open_disk, .flags = WHAT_DEVICE}, texts);
        open.blocked = true;
    } else if (kind == CALL_NAP || (key & KEY_RESUMES_NAP)) {
        open.via = VIA_TIMER;
    }
    return open;
}

static uint64_t sum_of(const struct cause_list *list, bool of_rivals)
{
    uint64_t ns = 0;
    VEC_FOREACH (listed, &list->edges)
        ns += (listed->edge.via == VIA_CPU) == of_rivals ? listed->edge.ns : 0;
    return ns;
}

static void scale(struct cause_list *list, bool of_rivals, uint64_t from_ns, uint64_t to_ns)
{
    double factor = (double)to_ns / (double)u64_max(from_ns, 1);
    VEC_FOREACH (listed, &list->edges) {
        struct edge *edge = &listed->edge;
        if ((edge->via == VIA_CPU) != of_rivals)
            continue;
        edge->ns = (uint64_t)((double)edge->ns * factor);
        edge->blocked_ns = (uint64_t)((double)edge->blocked_ns * factor);
    }
}

/* The hook sees only a CPU's last few turns, so rivals are lower bounds. */
static void fit_rivals(const struct wait_causes *causes, uint64_t queued_ns,
                       struct cause_list *list)
{
    struct told_rival told = causes->rival_before;
    for (size_t i = list->edges.count; i-- > 0;) {
        struct edge *edge = &list->edges.items[i].edge;
        uint64_t told_ns = edge->via == VIA_CPU && edge->peer.tid == told.tid ? told.ns : 0;
        told_ns = u64_min(told_ns, edge->ns);
        edge->ns -= told_ns;
        told.ns -= told_ns;
    }
    uint64_t sum_ns = sum_of(list, true);
    if (sum_ns > queued_ns)
        scale(list, true, sum_ns, queued_ns);
}

static void fit_sleeps(uint64_t asleep_ns, uint64_t slack_ns, struct cause_list *list)
{
    uint64_t ended_ns = sum_of(list, false), sum_ns = ended_ns + list->open.ns;
    bool fits = sum_ns && sum_ns + asleep_ns / HARMLESS_GAP_SHARE + slack_ns >= asleep_ns;
    if (!fits && sum_ns < asleep_ns && !(list->open.key && !ended_ns)) {
        struct edge lost = {.via = VIA_UNKNOWN, .ns = asleep_ns - sum_ns};
        vec_push(&list->edges, (struct listed_edge){lost, .what = ""});
        return;
    }
    if (ended_ns)
        scale(list, false, sum_ns, asleep_ns);
    if (list->open.key)
        list->open.ns = u64_excess(asleep_ns, sum_of(list, false));
}

/* If the sleep that spanned the interval's start timed out, it was one of those retries. */
static void add_retries(struct listed_edge *waker, uint64_t retried_ns, struct cause_list *list)
{
    VEC_FOREACH (listed, &list->edges)
        if (listed->edge.via == VIA_TIMER)
            listed->earlier_ns = listed->earlier_blocked_ns = 0;
    waker->earlier_ns += retried_ns;
    waker->earlier_blocked_ns += waker->edge.blocked_ns > waker->edge.ns / 2 ? retried_ns : 0;
}

void wait_causes_list(const struct wait_causes *causes, const struct frame *frame,
                      const struct row *row, struct arena *texts, struct cause_list *list)
{
    list->edges.count = 0;
    list->open = describe_open(causes, texts);
    uint64_t earlier_ns = causes->unknown_before_ns - list->open.earlier_ns;
    VEC_FOREACH (edge, &causes->edges) {
        struct listed_edge listed = {*edge, .what = describe(causes, edge, texts)};
        if (is_for_loopback(edge)) /* the peer is a task, but which is not known */
            listed.edge.via = VIA_UNKNOWN;
        if (edge->via != VIA_CPU && (edge->flags & EDGE_RESUMED)) {
            listed.earlier_ns = earlier_ns;
            listed.earlier_blocked_ns = edge->flags & EDGE_RESUMED_BLOCKED ? earlier_ns : 0;
            earlier_ns = 0;
        }
        vec_push(&list->edges, listed);
    }
    if (causes->retried_ns)
        add_retries(&list->edges.items[causes->retried_edge], causes->retried_ns, list);
    fit_rivals(causes, row_get(frame, row, FIELD_WAIT_QUEUED).value, list);
    fit_sleeps(breakdown_total(row_breakdown(row, FIELD_ASLEEP_IN), 0), 2 * frame->read_error_ns,
               list);
}
