#include "app/targeting.h"

#include <pwd.h>
#include <string.h>
#include <unistd.h>

#include "app/process_finder.h"
#include "base/secrets.h"
#include "cli/argument.h"
#include "os/topology.h"

#define DESCRIPTION_LIMIT 200

static void add_once(pid_list *ids, pid_t id)
{
    VEC_FOREACH (listed, ids) {
        if (*listed == id)
            return;
    }
    vec_push(ids, id);
}

static void describe_ids(struct procfs *procfs, const char *noun, const pid_list *ids,
                         struct strbuf *out)
{
    if (!ids->count)
        return;
    strbuf_printf(out, "%s%s%s", out->length ? ", " : "", noun, ids->count > 1 ? "s" : "");
    size_t shown = u64_min(ids->count, 3);
    for (size_t i = 0; i < shown; i++) {
        struct proc_stat stat;
        strbuf_printf(out, "%s %d", i ? "," : "", ids->items[i]);
        if (!procfs_read_stat(procfs, ids->items[i], ids->items[i], &stat))
            continue;
        strbuf_puts(out, " (");
        process_finder_whole_name(procfs, ids->items[i], stat.name, out);
        strbuf_putc(out, ')');
    }
    if (ids->count > shown)
        strbuf_printf(out, " and %zu more", ids->count - shown);
}

static bool find_processes(struct process_finder *finder, const struct options *options,
                           struct error *error)
{
    VEC_FOREACH (word, &options->processes) {
        pid_t pid;
        bool found = !argument_is_digits(*word)
                         ? (options->full ? process_finder_add_matching
                                          : process_finder_add_named)(finder, *word, error)
                     : argument_id(*word, &pid, error) ? process_finder_add_pid(finder, pid, error)
                                                       : error_prefix(error, "-p/--pid");
        if (!found)
            return false;
    }
    return true;
}

/* Those that start later are followed in any case. */
static void add_descendants(struct process_finder *finder, struct target *target,
                            struct strbuf *description)
{
    size_t chosen = finder->found.count;
    process_finder_add_descendants(finder);
    if (finder->found.count > chosen)
        strbuf_puts(description, " with descendants");
    for (size_t i = chosen; i < finder->found.count; i++)
        vec_push(&target->descendants, finder->found.items[i]);
}

static bool resolve_tasks(const struct os *os, const struct options *options, pid_t command_pid,
                          struct target *target, struct strbuf *description, struct error *error)
{
    struct procfs procfs;
    procfs_init(&procfs, os);
    struct process_finder finder = {.procfs = &procfs, .command_pid = command_pid};
    target->kind = TARGET_TASKS;
    if (options->processes.count && options_wants_children(options))
        target->descendants_ns = os_now_ns(os, CLOCK_BOOTTIME);
    bool ok = find_processes(&finder, options, error);
    VEC_FOREACH (pid, &finder.found)
        vec_push(&target->pids, *pid);
    VEC_FOREACH (tid, &options->tids) {
        struct proc_status status;
        if (ok && !procfs_read_status(&procfs, *tid, &status))
            ok = error_fail(error, "there is no thread with tid %d", *tid);
        add_once(&target->tids, *tid);
    }
    describe_ids(&procfs, "pid", &target->pids, description);
    if (ok && target->descendants_ns)
        add_descendants(&finder, target, description);
    describe_ids(&procfs, "thread", &target->tids, description);
    process_finder_free(&finder);
    if (!ok && error->kind == ERROR_FAILURE && procfs_hides_tasks(&procfs)) {
        struct error cause = *error;
        error_fail(error, "%s; but " PROCFS_HIDDEN, cause.message);
    }
    procfs_free(&procfs);
    return ok;
}

static bool resolve_user(const char *user, struct target *target, struct error *error)
{
    target->kind = TARGET_USER;
    const struct passwd *entry = getpwnam(user);
    uint64_t uid = entry                      ? entry->pw_uid
                   : argument_is_digits(user) ? strtoull(user, NULL, 10)
                                              : UINT32_MAX;
    if (uid >= UINT32_MAX)
        return error_usage(error, "-u/--user: there is no user '%.80s'; give a name or a uid",
                           user);
    vec_push(&target->uids, (uid_t)uid);
    return true;
}

void targeting_describe_command(const struct options *options, char *const *command,
                                struct strbuf *out)
{
    struct strbuf words = {0};
    for (size_t i = 0; command[i] && (i == 0 || !options->no_commands); i++) {
        if (i)
            strbuf_putc(&words, options->show_secrets ? ' ' : '\0');
        strbuf_puts(&words, command[i]);
    }
    if (options->show_secrets)
        strbuf_append(out, strbuf_text(&words), words.length);
    else
        secrets_mask(out, strbuf_text(&words), words.length);
    strbuf_free(&words);
}

static void describe_launch(const struct options *options, struct strbuf *out)
{
    struct strbuf line = {0};
    targeting_describe_command(options, options->command, &line);
    size_t directory = (size_t)(basename(options->command[0]) - options->command[0]);
    /* Masking may have shortened even the program's path. */
    bool has_path = strncmp(strbuf_text(&line), options->command[0], directory) == 0;
    const char *text = strbuf_text(&line) + (has_path ? directory : 0);
    const char *cut =
        strlen(text) > DESCRIPTION_LIMIT ? memrchr(text, ' ', DESCRIPTION_LIMIT + 1) : NULL;
    strbuf_append(out, text, cut ? (size_t)(cut - text) : strlen(text));
    strbuf_puts(out, cut ? " ..." : "");
    strbuf_free(&line);
}

static bool resolve_cpus(const struct os *os, const struct cpulist *cpus,
                         struct strbuf *description, struct error *error)
{
    if (!cpulist_count(cpus))
        return true;
    strbuf_puts(description, cpulist_count(cpus) > 1 ? " on CPUs " : " on CPU ");
    cpulist_format(cpus, description);

    struct cpulist online, usable = *cpus;
    topology_read_online(os, &online);
    cpulist_intersect(&usable, &online);
    if (cpulist_count(&usable))
        return true;
    struct strbuf list = {0};
    cpulist_format(&online, &list);
    error_usage(error, "-C/--cpu: no such CPU is online; this machine has %s", strbuf_text(&list));
    strbuf_free(&list);
    return false;
}

bool targeting_resolve(const struct os *os, const struct options *options, pid_t command_pid,
                       struct target *target, struct strbuf *description, struct error *error)
{
    *target = (struct target){.cpus = options->cpus, .follow_children = !options->no_inherit};
    if (options->processes.count || options->tids.count)
        return resolve_tasks(os, options, command_pid, target, description, error);
    if (options->users.count) {
        strbuf_puts(description, options->users.count > 1 ? "users" : "user");
        VEC_FOREACH (user, &options->users) {
            if (!resolve_user(*user, target, error))
                return false;
            strbuf_printf(description, "%s %s", user == options->users.items ? "" : ",", *user);
        }
    } else if (options->cgroup) {
        target->kind = TARGET_CGROUP;
        target->cgroup = options->cgroup;
        strbuf_printf(description, "cgroup %s", options->cgroup);
    } else if (command_pid && !options->all_cpus && !cpulist_count(&options->cpus)) {
        target->kind = TARGET_COMMAND;
        vec_push(&target->pids, command_pid);
        describe_launch(options, description);
    } else {
        target->kind = TARGET_MACHINE;
        strbuf_puts(description, "all tasks");
    }
    return resolve_cpus(os, &options->cpus, description, error);
}

void targeting_free(struct target *target)
{
    vec_free(&target->pids);
    vec_free(&target->descendants);
    vec_free(&target->tids);
    vec_free(&target->uids);
}
