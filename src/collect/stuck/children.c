#include "collect/stuck/children.h"

#include <sys/wait.h>

#define WAIT_BY_PIDFD 3
#define MOST_THREADS_TO_ASK 256

/* Oldest first, and without those that have ended. */
static void add_children_of(struct sleep *sleep, pid_t tid, pid_list *children)
{
    const struct os *os = sleep->procfs->os;
    struct strbuf text = {0};
    file_read(os, &text, "%s/%d/task/%d/children", os->proc_root, sleep->look->pid, tid);
    char *end;
    for (const char *at = strbuf_text(&text);; at = end) {
        pid_t pid = (pid_t)strtol(at, &end, 10);
        struct proc_stat stat;
        if (end == at)
            break;
        if (procfs_read_stat(sleep->procfs, pid, pid, &stat) &&
            (stat.state != 'Z' || stat.thread_count > 1))
            vec_push(children, pid);
    }
    strbuf_free(&text);
}

/* A thread may wait for the children of the others. Its own come last. */
static pid_list list_children(struct sleep *sleep)
{
    pid_list tids = {0}, children = {0};
    procfs_list_threads(sleep->procfs, sleep->look->pid, &tids);
    for (size_t i = 0; i < tids.count && i < MOST_THREADS_TO_ASK; i++)
        if (tids.items[i] != sleep->look->tid)
            add_children_of(sleep, tids.items[i], &children);
    add_children_of(sleep, sleep->look->tid, &children);
    vec_free(&tids);
    return children;
}

/* The id that the call names, in the sleeper's pid namespace; 0 for any child. */
static pid_t named_child(const struct sleep *sleep)
{
    pid_t id = 0;
    if (sleep_is_in(sleep, "wait4. waitpid."))
        id = (pid_t)sleep->arguments[0];
    else if (sleep_is_in(sleep, "waitid.") && sleep->arguments[0] == P_PID)
        id = (pid_t)sleep->arguments[1];
    return id > 0 ? id : 0;
}

/* A child in a namespace of its own has an id in each, and one of them is in its parent's. */
static bool has_id(struct sleep *sleep, pid_t child, pid_t id)
{
    struct proc_status status;
    const char *at = procfs_read_status(sleep->procfs, child, &status)
                         ? strstr(strbuf_text(&sleep->procfs->text), "\nNSpid:")
                         : NULL;
    char *end;
    for (at = at ? strchr(at, '\t') : NULL; at && *at == '\t'; at = end)
        if (strtol(at, &end, 10) == id)
            return true;
    return child == id;
}

void children_find_owner(struct sleep *sleep)
{
    uint64_t pid = 0;
    sleep->owner->cheap = true;
    if (sleep_is_in(sleep, "waitid.") && sleep->arguments[0] == WAIT_BY_PIDFD) {
        procfs_parse_field(
            descriptor_info(sleep->procfs, sleep->look->tid, (int)sleep->arguments[1]),
            "\nPid:", &pid, 1);
    } else {
        pid_t id = named_child(sleep);
        pid_list children = list_children(sleep);
        for (size_t i = children.count; !pid && i-- > 0;)
            if (!id || has_id(sleep, children.items[i], id))
                pid = (uint64_t)children.items[i];
        vec_free(&children);
    }
    sleep_set_process(sleep, VIA_CHILD, (pid_t)pid);
}

void children_find_only_child(struct sleep *sleep)
{
    pid_list children = list_children(sleep);
    sleep->owner->cheap = true;
    if (children.count == 1)
        sleep_set_process(sleep, VIA_CHILD, children.items[0]);
    vec_free(&children);
}
