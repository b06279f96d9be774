#include "os/child.h"

#include <errno.h>
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/secrets.h"
#include "os/procfs.h"

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"
#define REAP_POLL_US 2000

static int status_of_exec_errno(int code)
{
    return code == ENOENT ? ERROR_NOT_FOUND : ERROR_CANNOT_RUN;
}

static int check_program(const char *path)
{
    struct stat info;
    if (stat(path, &info) != 0)
        return errno;
    if (S_ISDIR(info.st_mode))
        return EISDIR;
    return eaccess(path, X_OK) == 0 ? 0 : errno;
}

/* As a shell would, but before the fork: each failed exec would count as the command's work. */
static int find_program(const char *name, struct strbuf *path)
{
    if (strchr(name, '/')) {
        strbuf_puts(path, name);
        return check_program(name);
    }
    const char *search = getenv("PATH");
    int refusal = ENOENT;
    for (const char *at = search ? search : DEFAULT_PATH;; at++) {
        int length = (int)strcspn(at, ":");
        strbuf_clear(path);
        strbuf_printf(path, "%.*s/%s", length ? length : 1, length ? at : ".", name);
        int code = check_program(path->bytes);
        if (code == 0)
            return 0;
        if (code == EACCES && access(path->bytes, F_OK) == 0)
            refusal = code;
        at += length;
        if (!*at)
            return refusal;
    }
}

/* Through syscall() alone, so that the exec needs no page or symbol that is not there yet. */
static void wait_at_gate(int gate_fd)
{
    char byte = 0;
    if (syscall(SYS_write, gate_fd, &byte, 1) != 1 || syscall(SYS_read, gate_fd, &byte, 1) != 1)
        _exit(ERROR_FAILURE);
}

static bool open_gate(int gate[2], struct error *error)
{
    return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) == 0 ||
           error_fail(error, "cannot start a process: %s", strerror(errno));
}

/* In the child, which keeps gate[1]. */
static void settle_in(const int gate[2], pid_t parent)
{
    close(gate[0]);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
        _exit(ERROR_FAILURE);
}

/* `pid` is what the fork returned. */
static bool meet_at_gate(struct child *child, pid_t pid, const int gate[2], struct error *error)
{
    int code = errno;
    close(gate[1]);
    if (pid < 0) {
        close(gate[0]);
        return error_fail(error, "cannot start a process: %s", strerror(code));
    }
    *child = (struct child){.pid = pid, .gate_fd = gate[0]};
    char ready;
    if (TEMP_FAILURE_RETRY(read(child->gate_fd, &ready, 1)) == 1)
        return true;
    child_finish(child);
    return error_fail(error, "the new process ended before it could start");
}

/* Returns in both processes, each with its end of the gate; `pid` is 0 in the child. */
static bool fork_with_gate(struct child *child, struct error *error)
{
    int gate[2];
    if (!open_gate(gate, error))
        return false;
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid != 0)
        return meet_at_gate(child, pid, gate, error);
    settle_in(gate, parent);
    *child = (struct child){.gate_fd = gate[1]};
    return true;
}

/*
 * What was granted to ratetop is not for the command. An empty inheritable set empties the ambient
 * one too. Root keeps its permitted set, which the exec would fill again in any case.
 */
static bool drop_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3], kept[ARRAY_COUNT(held)] = {0};
    if (syscall(SYS_capget, &header, held) != 0)
        return false;
    for (size_t i = 0; geteuid() == 0 && i < ARRAY_COUNT(held); i++) {
        kept[i].permitted = held[i].permitted;
        kept[i].effective = held[i].effective;
    }
    /* A seccomp filter may forbid the call to a process that has nothing to drop. */
    return memcmp(held, kept, sizeof held) == 0 || syscall(SYS_capset, &header, kept) == 0;
}

__attribute__((noreturn)) static void become(const char *path, const struct child_config *config,
                                             int gate_fd)
{
    for (int fd = 0; fd < (int)ARRAY_COUNT(config->streams); fd++) {
        if (config->streams[fd] >= 0 && dup2(config->streams[fd], fd) < 0)
            _exit(ERROR_FAILURE);
    }
    if (!drop_capabilities())
        _exit(ERROR_FAILURE);
    wait_at_gate(gate_fd);
    syscall(SYS_execve, path, config->argv, environ);
    if (errno == ENOEXEC)
        execvp(path, config->argv); /* hands a script without #! to the shell */
    int code = errno;
    send(gate_fd, &code, sizeof code, MSG_NOSIGNAL);
    _exit(status_of_exec_errno(code));
}

static bool locate(const char *name, struct strbuf *path, struct error *error)
{
    int code = find_program(name, path);
    if (code == 0)
        return true;
    bool searched = code == ENOENT && !strchr(name, '/');
    /* A whole line in quotes, or a variable's setting, may have been taken for the name. */
    struct strbuf shown = {0};
    secrets_mask(&shown, name, strlen(name));
    if (searched && *name && !name[strspn(name, "0123456789,")])
        error_fail(error, "there is no command '%.200s'; to watch a process, write -p %.200s", name,
                   name);
    else
        error_fail(error, "cannot run '%.200s': %s", strbuf_text(&shown),
                   searched ? "no such command in PATH" : strerror(code));
    strbuf_free(&shown);
    error->kind = (enum error_kind)status_of_exec_errno(code);
    return false;
}

bool child_hold(struct child *child, const struct child_config *config, struct error *error)
{
    struct strbuf path = {0};
    bool ok = locate(config->argv[0], &path, error) && fork_with_gate(child, error);
    if (ok && child->pid == 0)
        become(path.bytes, config, child->gate_fd);
    strbuf_free(&path);
    return ok;
}

static int run_sibling(void *context)
{
    const struct child_loan *loan = context;
    settle_in(loan->gate, loan->parent);
    become(loan->path.bytes, &loan->config, loan->gate[1]);
}

bool child_hold_sibling(struct child *child, struct child_loan *loan, struct error *error)
{
    if (!locate(loan->config.argv[0], &loan->path, error) || !open_gate(loan->gate, error))
        return false;
    loan->parent = getppid();
    pid_t pid = clone(run_sibling, loan->stack_end, CLONE_VM | CLONE_PARENT | SIGCHLD, loan);
    return meet_at_gate(child, pid, loan->gate, error);
}

bool child_hold_call(struct child *child, int (*run)(void *context), void *context,
                     struct error *error)
{
    if (!fork_with_gate(child, error))
        return false;
    if (child->pid == 0) {
        wait_at_gate(child->gate_fd);
        _exit(run(context));
    }
    return true;
}

static bool has_pid(const pid_list *pids, pid_t pid)
{
    VEC_FOREACH (listed, pids) {
        if (*listed == pid)
            return true;
    }
    return false;
}

/* Appends our children that are in neither list. Fails without CONFIG_PROC_CHILDREN. */
static bool add_new_children(pid_list *pids, const pid_list *spared)
{
    const struct os *os = os_real();
    struct strbuf text = {0};
    bool listed = file_read(os, &text, "%s/thread-self/children", os->proc_root) >= 0;
    char *end;
    pid_t pid;
    for (const char *at = strbuf_text(&text); (pid = (pid_t)strtol(at, &end, 10)) > 0; at = end) {
        if (!has_pid(pids, pid) && !has_pid(spared, pid) &&
            waitid(P_PID, (id_t)pid, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0)
            vec_push(pids, pid);
    }
    strbuf_free(&text);
    return listed;
}

void child_adopt_orphans(struct child *child)
{
    child->adopts_orphans =
        add_new_children(&child->earlier, &(pid_list){0}) && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
}

void child_reap_orphans(struct child *child)
{
    if (!child->adopts_orphans)
        return;
    pid_list children = {0};
    child->left_orphans |= !add_new_children(&children, &(pid_list){0});
    VEC_FOREACH (pid, &children) {
        child->left_orphans |= !has_pid(&child->earlier, *pid);
        if (*pid != child->pid && *pid != child->server_pid)
            waitpid(*pid, NULL, WNOHANG);
    }
    vec_free(&children);
}

void child_release(struct child *child)
{
    send(child->gate_fd, "", 1, MSG_NOSIGNAL);
    child->released = true;
}

bool child_check(struct child *child)
{
    siginfo_t info = {0};
    bool just_ended = !child->ended &&
                      waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 &&
                      info.si_pid;
    child_reap_orphans(child); /* second, since the command's end makes orphans of its children */
    if (!just_ended)
        return child->ended;
    child->ended = true;
    struct proc_zombie zombie;
    if (child->adopts_orphans && !child->left_orphans && procfs_read_zombie(child->pid, &zombie))
        child->family_cpu_ns = zombie.cpu_ns;
    child->signal = info.si_code == CLD_EXITED ? 0 : info.si_status;
    child->exit_status = child->signal ? 128 + child->signal : info.si_status;
    int code;
    if (recv(child->gate_fd, &code, sizeof code, MSG_DONTWAIT) == sizeof code)
        child->exec_errno = code;
    return true;
}

void child_share_key(const struct child *child, int number)
{
    pid_t group = getpgid(child->pid);
    if (group != getpgrp())
        kill(group == child->pid ? -group : child->pid, number);
}

bool child_handles(const struct child *child, int number)
{
    static const char *const masks[] = {"\nSigCgt:", "\nSigBlk:"};
    const struct os *os = os_real();
    struct strbuf status = {0};
    file_read(os, &status, "%s/%d/status", os->proc_root, child->pid);
    uint64_t signals = 0;
    for (size_t i = 0; i < ARRAY_COUNT(masks); i++) {
        const char *line = strstr(strbuf_text(&status), masks[i]);
        signals |= line ? strtoull(line + strlen(masks[i]), NULL, 16) : 0;
    }
    strbuf_free(&status);
    return signals >> (number - 1) & 1;
}

/*
 * A shell that is killed leaves its own children running. As a subreaper we inherit those, and end
 * them in turn. Only our unreaped children are ever signalled, so no pid can have been reused.
 */
static void terminate(pid_t command)
{
    pid_list spared = {0}, dying = {0};
    vec_push(&dying, command);
    add_new_children(&spared, &dying); /* from before our own exec, as with >(...) in a shell */
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    uint64_t start_ns = os_now_ns(os_real(), CLOCK_MONOTONIC);
    for (size_t told = 0; dying.count; usleep(REAP_POLL_US)) {
        uint64_t waited_ns = os_now_ns(os_real(), CLOCK_MONOTONIC) - start_ns;
        if (waited_ns > 2 * CHILD_GRACE_NS)
            break; /* not ours to signal, or stuck in the kernel */
        for (size_t i = dying.count; i-- > 0;) {
            pid_t pid = dying.items[i];
            if (i >= told || waited_ns > CHILD_GRACE_NS) {
                kill(pid, waited_ns > CHILD_GRACE_NS ? SIGKILL : SIGTERM);
                kill(pid, SIGCONT);
            }
            if (waitpid(pid, NULL, WNOHANG) != 0)
                vec_remove_unordered(&dying, i);
        }
        told = dying.count;
        add_new_children(&dying, &spared);
    }
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    vec_free(&spared);
    vec_free(&dying);
}

void child_finish(struct child *child)
{
    if (!child->pid)
        return;
    close(child->gate_fd);
    if (!child->released)
        kill(child->pid, SIGKILL);
    if (child->released && !child->ended)
        terminate(child->pid);
    else
        TEMP_FAILURE_RETRY(waitpid(child->pid, NULL, 0));
    vec_free(&child->earlier);
    child->adopts_orphans = false;
    child->pid = 0;
}
