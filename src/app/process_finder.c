#include "app/process_finder.h"

#include <string.h>
#include <unistd.h>

#include "os/cmdline.h"

static bool is_alive(const struct proc_stat *stat)
{
    return !stat->ending || stat->thread_count > 1;
}

static void list_all(struct process_finder *finder)
{
    if (finder->all.count)
        return;
    pid_list pids = {0};
    procfs_list_processes(finder->procfs, &pids);
    VEC_FOREACH (pid, &pids) {
        struct proc_stat stat;
        if (*pid == getpid() || *pid == finder->command_pid ||
            !procfs_read_stat(finder->procfs, *pid, *pid, &stat) || !is_alive(&stat))
            continue;
        struct listed_process *process =
            vec_push(&finder->all, (struct listed_process){.pid = *pid, .ppid = stat.ppid});
        memcpy(process->name, stat.name, sizeof process->name);
    }
    vec_free(&pids);
}

static void add_once(struct process_finder *finder, pid_t pid)
{
    bool is_new;
    map_insert(&finder->is_found, (uint64_t)pid, &is_new);
    if (is_new)
        vec_push(&finder->found, pid);
}

bool process_finder_add_pid(struct process_finder *finder, pid_t pid, struct error *error)
{
    struct proc_status status;
    struct proc_stat stat;
    if (!procfs_read_status(finder->procfs, pid, &status) ||
        !procfs_read_stat(finder->procfs, pid, pid, &stat))
        return error_fail(error, "there is no process with pid %d", pid);
    if (status.pid != pid)
        return error_fail(error, "%d is a thread of process %d: use -t %d, or -p %d", pid,
                          status.pid, pid, status.pid);
    if (!is_alive(&stat))
        return error_fail(error, "process %d has already ended", pid);
    add_once(finder, pid);
    return true;
}

bool process_finder_whole_name(const struct procfs *procfs, pid_t pid, const char *name,
                               struct strbuf *out)
{
    char *whole = NULL;
    if (strlen(name) == PROCFS_SHORT_NAME_LENGTH) {
        struct strbuf words = {0};
        cmdline_read(procfs->os, pid, &words);
        whole = cmdline_whole_name(procfs->os, pid, name, &words);
        strbuf_free(&words);
    }
    bool known = whole || strlen(name) != PROCFS_SHORT_NAME_LENGTH;
    strbuf_puts(out, whole ? whole : name);
    free(whole);
    return known;
}

/* A process whose whole name is not to be found can only be told by the kernel's 15 bytes. */
static bool has_name(const struct process_finder *finder, const struct listed_process *process,
                     const char *name)
{
    if (strncmp(process->name, name, PROCFS_SHORT_NAME_LENGTH) != 0)
        return false;
    if (strlen(name) <= PROCFS_SHORT_NAME_LENGTH)
        return true;
    struct strbuf whole = {0};
    bool same = !process_finder_whole_name(finder->procfs, process->pid, process->name, &whole) ||
                strcmp(whole.bytes, name) == 0;
    strbuf_free(&whole);
    return same;
}

bool process_finder_add_named(struct process_finder *finder, const char *name, struct error *error)
{
    list_all(finder);
    bool found = false;
    VEC_FOREACH (process, &finder->all) {
        if (has_name(finder, process, name)) {
            add_once(finder, process->pid);
            found = true;
        }
    }
    return found || error_fail(error,
                               "no process is named '%.80s'; the whole name must match, or with -f "
                               "any part of the command line",
                               name);
}

static bool started_us(const struct process_finder *finder, pid_t pid)
{
    struct proc_stat stat;
    for (pid_t ancestor = getppid(); ancestor > 0; ancestor = stat.ppid) {
        if (ancestor == pid)
            return true;
        if (!procfs_read_stat(finder->procfs, ancestor, ancestor, &stat))
            break;
    }
    return false;
}

bool process_finder_add_matching(struct process_finder *finder, const char *text,
                                 struct error *error)
{
    list_all(finder);
    struct strbuf line = {0};
    bool found = false;
    VEC_FOREACH (process, &finder->all) {
        cmdline_read(finder->procfs->os, process->pid, &line);
        cmdline_join(&line);
        if (strstr(line.length ? line.bytes : process->name, text) &&
            !started_us(finder, process->pid)) {
            add_once(finder, process->pid);
            found = true;
        }
    }
    strbuf_free(&line);
    return found || error_fail(error, "no process has '%.80s' in its command line", text);
}

void process_finder_add_descendants(struct process_finder *finder)
{
    list_all(finder);
    /* Pids wrap, so a child can come before its parent in the list. */
    for (size_t before = 0; before < finder->found.count;) {
        before = finder->found.count;
        VEC_FOREACH (process, &finder->all) {
            if (map_find(&finder->is_found, (uint64_t)process->ppid))
                add_once(finder, process->pid);
        }
    }
}

void process_finder_free(struct process_finder *finder)
{
    vec_free(&finder->all);
    vec_free(&finder->found);
    map_free(&finder->is_found);
}
