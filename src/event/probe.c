#include "event/probe.h"

#include <errno.h>

#include "os/refusal.h"
#include "os/topology.h"
#include "os/uprobe_events.h"

static bool is_refusal(int code)
{
    return code == EACCES || code == EPERM;
}

static int try_part(const struct os *os, const struct event *event, const struct event_part *part,
                    bool user_only)
{
    struct perf_event_attr attr = part->attr;
    attr.disabled = true;
    attr.exclude_kernel |= user_only;
    attr.exclude_hv |= user_only;
    int leader_fd = -1;
    if (part->slots == SLOTS_FOLLOWER) {
        struct perf_event_attr leader = event_slots_attr(&attr);
        leader_fd = os->perf_open(os->context, &leader, 0, -1, -1);
        if (leader_fd < 0)
            return -leader_fd;
    }
    int fd = event->kind == EVENT_DEVICE
                 ? os->perf_open(os->context, &attr, -1, cpulist_next(&part->cpus, -1), -1)
                 : os->perf_open(os->context, &attr, 0, -1, leader_fd);
    if (fd >= 0)
        os->perf_close(os->context, fd);
    if (leader_fd >= 0)
        os->perf_close(os->context, leader_fd);
    return fd < 0 ? -fd : 0;
}

static int try_parts(const struct os *os, const struct event *event, bool user_only)
{
    int code = 0;
    VEC_FOREACH (part, &event->parts) {
        int answer = try_part(os, event, part, user_only);
        if (answer == 0 && event->kind == EVENT_HARDWARE)
            return 0; /* a hybrid CPU counts it on the cores that have it */
        code = code ? code : answer;
    }
    return code;
}

static struct probe_answer ask(const struct os *os, const struct event *event)
{
    struct probe_answer answer = {.tried = true, .with_kernel = try_parts(os, event, false)};
    answer.user_only =
        is_refusal(answer.with_kernel) ? try_parts(os, event, true) : answer.with_kernel;
    return answer;
}

static enum event_support judge(const struct os *os, const struct event *event,
                                struct probe_answer answer, struct strbuf *why)
{
    if (answer.with_kernel == 0)
        return SUPPORT_OK;
    int code = answer.with_kernel;
    /* The kernel checks permission before it looks for the event. */
    if (event->kind == EVENT_HARDWARE && is_refusal(code) &&
        (answer.user_only == ENOENT || !topology_has_pmu(os)))
        code = ENOENT;
    bool narrowed = answer.user_only == 0 && !event->needs_kernel && !event->privilege_typed;
    if (narrowed && (event->kind == EVENT_CLOCK || event->kind == EVENT_TRACEPOINT))
        return SUPPORT_OK; /* these count the same either way */
    if (!narrowed && event->role != ROLE_NONE) {
        strbuf_puts(why, "read from /proc, since perf does not allow it");
        return SUPPORT_OK;
    }
    enum perf_access access = event->kind == EVENT_DEVICE                 ? ACCESS_CPU_WIDE
                              : event->parts.items[0].attr.exclude_kernel ? ACCESS_OWN_TASKS
                                                                          : ACCESS_KERNEL;
    refusal_explain(os, code, access, why);
    return narrowed ? SUPPORT_USER_ONLY : is_refusal(code) ? SUPPORT_DENIED : SUPPORT_UNSUPPORTED;
}

enum event_support probe_event(struct prober *prober, const struct event *event, struct strbuf *why)
{
    if (event->unavailable) {
        strbuf_puts(why, event->unavailable);
        return event->denied ? SUPPORT_DENIED : SUPPORT_UNSUPPORTED;
    }
    if (event->kind != EVENT_TRACEPOINT || event->privilege_typed)
        return judge(prober->os, event, ask(prober->os, event), why);
    if (!prober->tracepoints.tried)
        prober->tracepoints = ask(prober->os, event);
    return judge(prober->os, event, prober->tracepoints, why);
}

enum event_support probe_uprobes(struct prober *prober, struct strbuf *why)
{
    if (!prober->uprobes_tried)
        uprobe_events_check(prober->os, &prober->uprobes_denied, &prober->uprobes_refusal);
    prober->uprobes_tried = true;
    if (prober->uprobes_refusal.kind == ERROR_NONE)
        return SUPPORT_OK;
    strbuf_puts(why, prober->uprobes_refusal.message);
    return prober->uprobes_denied ? SUPPORT_DENIED : SUPPORT_UNSUPPORTED;
}
