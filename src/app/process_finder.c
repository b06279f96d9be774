#include "app/process_finder.h"

#include <string.h>
#include <unistd.h>

#define KERNEL_NAME_LENGTH (PROCFS_NAME_SIZE - 1)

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

/* Each word ends with a NUL. Empty for a kernel thread. */
static void read_words(const struct process_finder *finder, pid_t pid, struct strbuf *words)
{
    const struct os *os = finder->procfs->os;
    if (file_read(os, words, "%s/%d/cmdline", os->proc_root, pid) != 0)
        strbuf_clear(words);
}

/*
 * The kernel keeps 15 bytes of a name. The rest is in the word that names the program or script. A
 * process that has no such word can only be told by those 15.
 */
static bool has_long_name(const struct process_finder *finder, pid_t pid, const char *name)
{
    struct strbuf words = {0};
    read_words(finder, pid, &words);
    bool same = true;
    for (size_t at = 0; at < words.length; at += strlen(words.bytes + at) + 1) {
        const char *word = basename(words.bytes + at);
        if (strncmp(word, name, KERNEL_NAME_LENGTH) == 0) {
            same = strcmp(word, name) == 0;
            break;
        }
    }
    strbuf_free(&words);
    return same;
}

bool process_finder_add_named(struct process_finder *finder, const char *name, struct error *error)
{
    list_all(finder);
    bool found = false;
    VEC_FOREACH (process, &finder->all) {
        if (strncmp(process->name, name, KERNEL_NAME_LENGTH) == 0 &&
            (strlen(name) <= KERNEL_NAME_LENGTH || has_long_name(finder, process->pid, name))) {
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
        read_words(finder, process->pid, &line);
        for (size_t i = 0; i + 1 < line.length; i++)
            line.bytes[i] = (char)(line.bytes[i] ? line.bytes[i] : ' ');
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
