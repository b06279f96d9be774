#include "collect/stuck/inspector.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/text.h"
#include "collect/stuck/channels.h"
#include "collect/stuck/children.h"
#include "collect/stuck/file_locks.h"
#include "collect/stuck/freezer.h"
#include "collect/stuck/mutexes.h"
#include "os/lines.h"

#define STACK_COPY_BYTES (32 << 10)
#define F_SETLKW_32_BIT 14 /* F_SETLKW64 of a 32-bit task */

struct inspector {
    struct procfs procfs;
    struct sharers sharers;
    struct file_locks locks;
    struct connections connections;
    struct freezer freezer;
    /* The last that were read, since a process's threads come one after another. */
    struct strbuf maps;
    pid_t maps_pid;
    uint64_t maps_asked_ns;
};

struct inspector *inspector_create(const struct os *os)
{
    struct inspector *inspector = mem_zeroed(1, sizeof *inspector);
    procfs_init(&inspector->procfs, os);
    return inspector;
}

void inspector_rest(struct inspector *inspector)
{
    sharers_free(&inspector->sharers);
    file_locks_free(&inspector->locks);
    connections_free(&inspector->connections);
    strbuf_free(&inspector->maps);
    inspector->maps_pid = 0;
}

void inspector_destroy(struct inspector *inspector)
{
    inspector_rest(inspector);
    freezer_free(&inspector->freezer);
    procfs_free(&inspector->procfs);
    free(inspector);
}

static void find_tracer(struct sleep *sleep)
{
    struct proc_status status;
    uint64_t tracer = 0;
    if (procfs_read_status(sleep->procfs, sleep->look->tid, &status))
        procfs_parse_field(strbuf_text(&sleep->procfs->text), "\nTracerPid:", &tracer, 1);
    if (tracer && procfs_read_status(sleep->procfs, (pid_t)tracer, &status)) {
        sleep->owner->via = VIA_OTHER;
        sleep->owner->pid = status.pid;
        sleep->owner->tid = (pid_t)tracer;
    }
}

/* Such a task still shows the call that it was in before. */
static bool find_stop(struct inspector *inspector, struct sleep *sleep)
{
    char state = sleep->look->state;
    const char *word = state == 'T'                                ? WAIT_WHAT_STOPPED
                       : state == 't'                              ? WAIT_WHAT_TRACED
                       : freezer_holds(&inspector->freezer, sleep) ? WAIT_WHAT_FROZEN
                                                                   : NULL;
    if (!word)
        return false;
    sleep->owner->stopped = true;
    sleep_set_what(sleep, "%s", word);
    if (state == 't')
        find_tracer(sleep);
    return true;
}

/* Linux 5.10 as Debian builds it names no kernel function. */
static bool is_in_vfork(struct sleep *sleep)
{
    if (*sleep_wchan(sleep))
        return text_matches_words(sleep_wchan(sleep), "kernel_clone wait_for_vfork_done");
    return sleep_is_in(sleep, "vfork. clone3.") ||
           (sleep_is_in(sleep, "clone.") && (sleep->arguments[0] & CLONE_VFORK));
}

static void describe_uninterruptible(struct sleep *sleep)
{
    if (is_in_vfork(sleep)) {
        children_find_owner(sleep);
    } else if (sleep->look->in_iowait ||
               text_matches_words(sleep_wchan(sleep),
                                  "io_schedule folio_wait_ wait_on_page_ wait_on_buffer "
                                  "submit_bio_wait blk_ rq_qos_wait balance_dirty_pages jbd2_")) {
        sleep->owner->via = VIA_DISK;
        sleep->owner->blocking = BLOCKED;
    } else {
        sleep_set_what(sleep, "%s", sleep_wchan(sleep));
    }
}

static bool is_in_file_lock(const struct sleep *sleep)
{
    uint64_t command = (uint32_t)sleep->arguments[1];
    return sleep_is_in(sleep, "flock.") ||
           (sleep_is_in(sleep, "fcntl") && (command == F_SETLKW || command == F_OFD_SETLKW ||
                                            (sleep->narrow && command == F_SETLKW_32_BIT)));
}

static void find_without_call(struct inspector *inspector, struct sleep *sleep)
{
    const char *wchan = sleep_wchan(sleep);
    if (text_matches_words(wchan, "do_nanosleep hrtimer_nanosleep"))
        sleep->owner->via = VIA_TIMER;
    else if (text_matches_words(wchan, "do_wait.") && sleep_wants_owner(sleep))
        children_find_only_child(sleep);
    else if (!file_locks_find_owner(&inspector->locks, &inspector->sharers, sleep))
        channels_find_owner(&inspector->connections, &inspector->sharers, sleep);
}

static void find_owner(struct inspector *inspector, struct sleep *sleep)
{
    if (find_stop(inspector, sleep))
        return;
    if (sleep->look->state == 'D')
        describe_uninterruptible(sleep);
    else if (!sleep->has_call)
        find_without_call(inspector, sleep);
    else if (sleep_is_in(sleep, "futex. futex_time64."))
        mutexes_find_owner(sleep);
    else if (is_in_file_lock(sleep))
        file_locks_find_owner(&inspector->locks, &inspector->sharers, sleep);
    else if (sleep_is_in(sleep, "nanosleep clock_nanosleep"))
        sleep->owner->via = VIA_TIMER;
    else if (sleep_is_in(sleep, "wait") && sleep_wants_owner(sleep))
        children_find_owner(sleep);
    else if (sleep_is_in(sleep, "sigsuspend rt_sigsuspend") && sleep_wants_owner(sleep))
        children_find_only_child(sleep);
    else
        channels_find_owner(&inspector->connections, &inspector->sharers, sleep);
}

/* "[<0>] pipe_write+0x3ce/0x650 [module]". Only root may read them; others get the innermost. */
static char *read_kernel_stack(struct sleep *sleep)
{
    struct procfs *procfs = sleep->procfs;
    struct strbuf names = {0};
    file_read(procfs->os, &procfs->text, "%s/%d/task/%d/stack", procfs->os->proc_root,
              sleep->look->pid, sleep->look->tid);
    for (const char *at = strbuf_text(&procfs->text); (at = strstr(at, ">] "));) {
        at += strlen(">] ");
        if (*at != '0') /* an address without a name */
            strbuf_printf(&names, "%.*s\n", (int)strcspn(at, "+\n"), at);
    }
    if (!names.length && *sleep_wchan(sleep))
        strbuf_printf(&names, "%s\n", sleep_wchan(sleep));
    return names.length ? strbuf_take(&names) : NULL;
}

/* A process has two mappings for each thread's stack, and those say nothing of its code. */
static bool keep_mapping(void *maps, char *line)
{
    const char *permissions = strchr(line, ' ');
    if (permissions && strlen(permissions) > 3 && (permissions[3] == 'x' || strchr(line, '/')))
        strbuf_printf(maps, "%s\n", line);
    return true;
}

static const char *read_maps(struct inspector *inspector, const struct look *look)
{
    const struct os *os = inspector->procfs.os;
    if (inspector->maps_pid != look->pid || inspector->maps_asked_ns != look->asked_ns) {
        int fd = file_open(os, O_RDONLY, "%s/%d/maps", os->proc_root, look->tid);
        strbuf_clear(&inspector->maps);
        if (fd >= 0) {
            lines_read(fd, 0, UINT64_MAX, keep_mapping, &inspector->maps);
            close(fd);
        }
        inspector->maps_pid = look->pid;
        inspector->maps_asked_ns = look->asked_ns;
    }
    return strbuf_text(&inspector->maps);
}

static void copy_stack(struct inspector *inspector, struct sleep *sleep, struct stack_copy *copy)
{
    *copy = (struct stack_copy){.kernel = read_kernel_stack(sleep),
                                .pc = sleep->pc,
                                .sp = sleep->sp,
                                .narrow = sleep->narrow};
    /* A task that sleeps in a fault holds the lock on its memory, or waits for it. */
    if (!sleep->has_call ||
        text_matches_words(sleep_wchan(sleep), "handle_userfault lock_mm_ vm_mmap_ mmap_"))
        return;
    copy->bytes = mem_resize(NULL, 1, STACK_COPY_BYTES);
    copy->size = sleep_read_stack(sleep, copy->bytes, STACK_COPY_BYTES);
    copy->maps = mem_strdup(read_maps(inspector, sleep->look));
}

static bool is_same_sleep(struct procfs *procfs, const struct look *look)
{
    struct proc_status status;
    if (!procfs_read_status(procfs, look->tid, &status) || status.switches != look->switches)
        return false;
    const char *state = strstr(strbuf_text(&procfs->text), "\nState:\t");
    return state && state[strlen("\nState:\t")] != 'R';
}

void inspector_answer(struct inspector *inspector, struct look *look)
{
    struct sleep sleep;
    sleep_begin(&sleep, &inspector->procfs, look);
    bool confirmed = sharers_confirm(&sleep);
    if (!confirmed && look->owner.link_hash && look->owner.via == VIA_FILE_LOCK) {
        look->outcome = LOOK_RELEASED;
        return;
    }
    if (!confirmed) {
        free(look->owner.what);
        look->owner = (struct owner){.via = VIA_UNKNOWN};
        find_owner(inspector, &sleep);
    } else if (look->owner.by_server) {
        connections_ask_server(&sleep);
    }
    if (look->depth == LOOK_STACK)
        copy_stack(inspector, &sleep, &look->stack);
    /* Most sleepers are idle, and an answer that says nothing cannot be of the wrong sleep. */
    bool says_nothing = !sleep_wants_owner(&sleep) && !look->owner.stopped && !look->owner.pid &&
                        look->owner.via == VIA_UNKNOWN;
    look->outcome =
        says_nothing || is_same_sleep(&inspector->procfs, look) ? LOOK_ANSWERED : LOOK_WOKEN;
}
