#include "event/tracepoints.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "base/mem.h"
#include "os/mounts.h"
#include "os/perf.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-*?[]!"

static const char not_mounted[] =
    "tracefs is not mounted; fix: sudo mount -t tracefs nodev /sys/kernel/tracing";
static const char closed[] =
    "tracefs is closed to this user; use sudo, or remount it with gid=GROUP,mode=750";

void tracepoints_init(struct tracepoints *tracepoints, const struct os *os)
{
    *tracepoints = (struct tracepoints){.os = os, .unavailable = not_mounted};
    struct strbuf place = {0};
    if (mounts_find(os, "tracefs", &place, NULL))
        strbuf_puts(&place, "/events");
    else if (mounts_find(os, "debugfs", &place, NULL))
        strbuf_puts(&place, "/tracing/events");
    else
        return;
    int fd = file_open(os, O_RDONLY | O_DIRECTORY, "%s", place.bytes);
    if (fd >= 0) {
        close(fd);
        tracepoints->directory = strbuf_take(&place);
        tracepoints->unavailable = NULL;
    } else if (fd == -EACCES || fd == -EPERM) {
        tracepoints->unavailable = closed;
        tracepoints->denied = true;
    }
    strbuf_free(&place);
}

void tracepoints_free(struct tracepoints *tracepoints)
{
    free(tracepoints->directory);
}

bool tracepoints_is_name(const char *name)
{
    const char *colon = name + strspn(name, NAME_LETTERS);
    return colon > name && *colon == ':' && colon[1] && !colon[1 + strspn(colon + 1, NAME_LETTERS)];
}

static void match_in(const struct tracepoints *tracepoints, const char *subsystem,
                     const char *pattern, name_list *names)
{
    name_list files = {0};
    file_list_names(tracepoints->os, &files, "%s/%s", tracepoints->directory, subsystem);
    VEC_FOREACH (file, &files) {
        bool control_file = strcmp(*file, "enable") == 0 || strcmp(*file, "filter") == 0;
        if (control_file || fnmatch(pattern, *file, FNM_CASEFOLD) != 0)
            continue;
        struct strbuf name = {0};
        strbuf_printf(&name, "%s:%s", subsystem, *file);
        vec_push(names, strbuf_take(&name));
    }
    name_list_free(&files);
}

void tracepoints_match(const struct tracepoints *tracepoints, const char *pattern, name_list *names)
{
    if (!tracepoints->directory)
        return;
    char *copy = mem_strdup(pattern), *name_pattern = copy;
    const char *subsystem_pattern = strsep(&name_pattern, ":");
    name_list subsystems = {0};
    file_list_names(tracepoints->os, &subsystems, "%s", tracepoints->directory);
    VEC_FOREACH (subsystem, &subsystems) {
        /* ftrace's entries are the tracer's own record types, most of which perf cannot open. */
        if (strcmp(*subsystem, "ftrace") != 0 &&
            fnmatch(subsystem_pattern, *subsystem, FNM_CASEFOLD) == 0)
            match_in(tracepoints, *subsystem, name_pattern, names);
    }
    name_list_free(&subsystems);
    free(copy);
}

static int read_id(const struct tracepoints *tracepoints, const char *name, int64_t *id)
{
    int colon = (int)strcspn(name, ":");
    return file_read_number(tracepoints->os, id, "%s/%.*s/%s/id", tracepoints->directory, colon,
                            name, name + colon + 1);
}

static void set_unavailable(const char *why, bool denied, struct event *event)
{
    event->kind = EVENT_TRACEPOINT;
    event->unavailable = mem_strdup(why);
    event->denied = denied;
}

void tracepoints_set_unavailable(const struct tracepoints *tracepoints, struct event *event)
{
    set_unavailable(tracepoints->unavailable, tracepoints->denied, event);
}

static bool starts_with_any(const char *name, const char *const *starts)
{
    for (; *starts; starts++)
        if (strncasecmp(name, *starts, strlen(*starts)) == 0)
            return true;
    return false;
}

/* One that is in neither list is told apart hit by hit, so the lists need not be complete. */
enum event_fires tracepoint_fires(const char *name)
{
    /* The tick reports sched_stat_runtime, but of the task that it interrupted. */
    static const char *const in_tasks[] = {"syscalls:", "raw_syscalls:", "sched:sched_switch",
                                           "sched:sched_stat_runtime", NULL};
    static const char *const in_interrupts[] = {"block:block_rq_complete",
                                                "ipi:ipi_entry",
                                                "ipi:ipi_exit",
                                                "irq:irq_handler_",
                                                "irq:softirq_entry",
                                                "irq:softirq_exit",
                                                "irq:tasklet_",
                                                "irq_vectors:call_function_",
                                                "irq_vectors:local_timer_",
                                                "irq_vectors:reschedule_",
                                                "napi:",
                                                "net:napi_gro_",
                                                "net:netif_receive_skb",
                                                "nmi:",
                                                "timer:hrtimer_expire_",
                                                "timer:timer_expire_",
                                                NULL};
    return starts_with_any(name, in_tasks)        ? FIRES_IN_TASKS
           : starts_with_any(name, in_interrupts) ? FIRES_IN_INTERRUPTS
                                                  : FIRES_ANYWHERE;
}

bool tracepoints_resolve(const struct tracepoints *tracepoints, const char *name,
                         struct event *event)
{
    if (!tracepoints->directory)
        return false;
    int64_t id;
    int status = read_id(tracepoints, name, &id);
    if (status == -ENOENT) {
        name_list other_case = {0};
        tracepoints_match(tracepoints, name, &other_case);
        if (other_case.count > 0)
            status = read_id(tracepoints, other_case.items[0], &id);
        name_list_free(&other_case);
    }
    if (status == -EACCES || status == -EPERM) {
        set_unavailable(closed, true, event);
        return true;
    }
    if (status < 0)
        return false;
    event->kind = EVENT_TRACEPOINT;
    /* Those of system calls fire with the user's registers, so they count in user mode too. */
    event->needs_kernel = strncasecmp(name, "syscalls:", strlen("syscalls:")) != 0;
    event->fires = tracepoint_fires(name);
    struct perf_event_attr attr = {.type = PERF_TYPE_TRACEPOINT, .config = (uint64_t)id};
    if (event->fires == FIRES_ANYWHERE)
        perf_attr_set_hits(&attr, PERF_HITS_IN_TASKS);
    vec_push(&event->parts, (struct event_part){.attr = attr, .pmu = PERF_TYPE_SOFTWARE});
    return true;
}

/* tracefs has no descriptions. A name that ends in _ stands for all that start so. */
static const struct {
    const char *name, *description;
} well_known[] = {
    {"syscalls:sys_enter_", "Calls of the system call "},
    {"syscalls:sys_exit_", "Returns from the system call "},
    {"raw_syscalls:sys_enter", "System calls of every kind"},
    {"sched:sched_switch", "A CPU changed from one task to another"},
    {"sched:sched_wakeup", "A task became ready to run"},
    {"sched:sched_process_fork", "A process or thread was created"},
    {"sched:sched_process_exec", "A process started a program"},
    {"block:block_rq_issue", "A request was sent to a disk"},
    {"irq:irq_handler_entry", "A device interrupt was handled"},
    {"irq:softirq_entry", "Deferred interrupt work ran"},
    {"kmem:mm_page_alloc", "The kernel allocated pages"},
    {"net:net_dev_xmit", "A network packet was sent"},
    {"net:netif_receive_skb", "A network packet was received"},
    {"tcp:tcp_retransmit_skb", "A TCP segment was sent again"},
};

static void describe(const char *name, struct strbuf *out)
{
    strbuf_clear(out);
    for (size_t i = 0; i < ARRAY_COUNT(well_known); i++) {
        size_t length = strlen(well_known[i].name);
        if (strncmp(name, well_known[i].name, length) == 0 &&
            (!name[length] || name[length - 1] == '_')) {
            strbuf_printf(out, "%s%s", well_known[i].description, name + length);
            return;
        }
    }
    strbuf_printf(out, "A tracepoint of the %.*s subsystem", (int)strcspn(name, ":"), name);
}

void tracepoints_list(const struct tracepoints *tracepoints, struct entries *entries)
{
    name_list names = {0};
    struct strbuf description = {0};
    tracepoints_match(tracepoints, "*:*", &names);
    VEC_FOREACH (name, &names) {
        describe(*name, &description);
        entries_add(entries, *name, "tracepoint", description.bytes);
    }
    strbuf_free(&description);
    name_list_free(&names);
}
