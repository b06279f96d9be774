#include "collect/stuck/sleep.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

#define PAGEMAP_PRESENT (UINT64_C(1) << 63)
#define PAGEMAP_SWAPPED (UINT64_C(1) << 62)
#define MOST_PAGES_READ 16

static bool read_file(struct sleep *sleep, const char *name)
{
    const struct os *os = sleep->procfs->os;
    return file_read_record(os, &sleep->procfs->text, "%s/%d/task/%d/%s", os->proc_root,
                            sleep->look->pid, sleep->look->tid, name) == 0;
}

/*
 * A static 64-bit program can have both its code and a stack below 4 GB. Its auxiliary vector then
 * begins with a small type in 8 bytes, where a 32-bit task's has a type and its value.
 */
static bool is_narrow(struct sleep *sleep)
{
    uint64_t type;
    if (sleep->sp > UINT32_MAX || sleep->pc > UINT32_MAX)
        return false;
    if (!read_file(sleep, "auxv") || sleep->procfs->text.length < sizeof type)
        return true;
    memcpy(&type, sleep->procfs->text.bytes, sizeof type);
    return type > UINT32_MAX;
}

/* "202 0x5590 0x80 0x2 0x0 0x0 0x0 0x7ffc 0x7f21", or "-1 0x7ffc 0x7f21" outside a call. */
static bool parse_call(const char *text, struct sleep *sleep)
{
    char *at;
    long number = strtol(text, &at, 10);
    if (at == text)
        return false;
    for (size_t i = 0; number >= 0 && i < CALL_ARGUMENTS; i++)
        sleep->arguments[i] = strtoull(at, &at, 16);
    sleep->sp = strtoull(at, &at, 16);
    sleep->pc = strtoull(at, &at, 16);
    if (!sleep->pc) /* a kernel thread */
        return false;
    sleep->narrow = is_narrow(sleep); /* the file does not say whose numbers it uses */
    uint32_t key = number < 0 || number >= KEY_NO_CALL ? KEY_NO_CALL : (uint32_t)number;
    char spare[CALL_NAME_SIZE];
    snprintf(sleep->call, sizeof sleep->call, "%s",
             call_name(key | (sleep->narrow ? KEY_32_BIT : 0), spare));
    return true;
}

/* A call that goes on after a stop has lost its number, but not its arguments. */
static const char *resumed_call(const char *wchan)
{
    return text_matches_words(wchan, "futex")                            ? "futex"
           : text_matches_words(wchan, "do_poll do_sys_poll poll_")      ? "poll"
           : text_matches_words(wchan, "do_nanosleep hrtimer_nanosleep") ? "nanosleep"
                                                                         : "";
}

void sleep_begin(struct sleep *sleep, struct procfs *procfs, struct look *look)
{
    *sleep = (struct sleep){.procfs = procfs, .look = look, .owner = &look->owner};
    sleep->has_call = read_file(sleep, "syscall") && parse_call(strbuf_text(&procfs->text), sleep);
    if (sleep_is_in(sleep, "restart_syscall."))
        snprintf(sleep->call, sizeof sleep->call, "%s", resumed_call(sleep_wchan(sleep)));
}

bool sleep_is_in(const struct sleep *sleep, const char *calls)
{
    return text_matches_words(sleep->call, calls);
}

const char *sleep_wchan(struct sleep *sleep)
{
    if (!sleep->has_wchan && read_file(sleep, "wchan")) {
        const char *name = strbuf_text(&sleep->procfs->text);
        name += strspn(name, "_0");
        snprintf(sleep->wchan, sizeof sleep->wchan, "%.*s", (int)strcspn(name, ". \n"), name);
    }
    sleep->has_wchan = true;
    return sleep->wchan;
}

/*
 * To read a page that is not mapped, the kernel faults it in with the task's memory locked. That
 * undoes its swapping, and a file system that hangs would then stop the task's next mmap.
 */
static size_t read_mapped_pages(int memory, int pagemap, uint64_t address, char *bytes, size_t size,
                                bool skips_untouched)
{
    uint64_t page_size = (uint64_t)sysconf(_SC_PAGESIZE), entries[MOST_PAGES_READ];
    uint64_t first = address / page_size;
    size_t count = u64_min((address % page_size + size - 1) / page_size + 1, ARRAY_COUNT(entries));
    ssize_t got =
        pread(pagemap, entries, count * sizeof *entries, (off_t)(first * sizeof *entries));
    size_t done = 0, at = 0;
    for (ssize_t i = 0; i < got / (ssize_t)sizeof *entries; i++) {
        size_t length = u64_min(size - at, page_size - (address + at) % page_size);
        if (entries[i] & PAGEMAP_PRESENT) {
            if (pread(memory, bytes + at, length, (off_t)(address + at)) != (ssize_t)length)
                break;
            done = at + length;
        } else if (skips_untouched && !(entries[i] & PAGEMAP_SWAPPED)) {
            memset(bytes + at, 0, length);
        } else {
            break;
        }
        at += length;
    }
    return done;
}

static size_t read_memory(const struct sleep *sleep, uint64_t address, void *bytes, size_t size,
                          bool skips_untouched)
{
    const struct os *os = sleep->procfs->os;
    int memory = size ? file_open(os, O_RDONLY, "%s/%d/mem", os->proc_root, sleep->look->tid) : -1;
    if (memory < 0)
        return 0;
    int pagemap = file_open(os, O_RDONLY, "%s/%d/pagemap", os->proc_root, sleep->look->tid);
    size_t done = 0;
    if (pagemap >= 0) {
        done = read_mapped_pages(memory, pagemap, address, bytes, size, skips_untouched);
        close(pagemap);
    }
    close(memory);
    return done;
}

size_t sleep_read_memory(const struct sleep *sleep, uint64_t address, void *bytes, size_t size)
{
    return read_memory(sleep, address, bytes, size, false);
}

size_t sleep_read_stack(const struct sleep *sleep, void *bytes, size_t size)
{
    return read_memory(sleep, sleep->sp, bytes, size, true);
}

void sleep_set_what(struct sleep *sleep, const char *format, ...)
{
    struct strbuf text = {0};
    va_list arguments;
    va_start(arguments, format);
    strbuf_vprintf(&text, format, arguments);
    va_end(arguments);
    free(sleep->owner->what);
    sleep->owner->what = strbuf_take(&text);
}

void sleep_set_process(struct sleep *sleep, enum wait_via via, pid_t pid)
{
    struct proc_stat stat;
    if (pid <= 0 || !procfs_read_stat(sleep->procfs, pid, pid, &stat))
        return;
    pid_t tid = stat.thread_count == 1 ? pid : 0;
    if (pid == sleep->look->pid && stat.thread_count == 2) {
        pid_list tids = {0};
        procfs_list_threads(sleep->procfs, pid, &tids);
        VEC_FOREACH (each, &tids)
            tid = *each == sleep->look->tid ? tid : *each;
        vec_free(&tids);
    }
    if (pid == sleep->look->pid && !tid)
        return;
    sleep->owner->via = via;
    sleep->owner->pid = pid;
    sleep->owner->tid = tid;
}

pid_t task_own_id(struct procfs *procfs, pid_t tid)
{
    struct proc_status status;
    if (!procfs_read_status(procfs, tid, &status))
        return 0;
    const char *line = strstr(strbuf_text(&procfs->text), "\nNSpid:");
    const char *last = line ? memrchr(line, '\t', strcspn(line + 1, "\n") + 1) : NULL;
    return last ? (pid_t)strtol(last, NULL, 10) : tid;
}

pid_t thread_with_own_id(struct procfs *procfs, pid_t pid, pid_t id)
{
    struct proc_stat stat;
    if (id <= 0)
        return 0;
    if (procfs_read_stat(procfs, pid, id, &stat) && task_own_id(procfs, id) == id)
        return id;
    if (task_own_id(procfs, pid) == pid) /* its namespace is ours */
        return 0;
    pid_t found = 0;
    pid_list tids = {0};
    procfs_list_threads(procfs, pid, &tids);
    for (size_t i = 0; !found && i < tids.count; i++)
        found = task_own_id(procfs, tids.items[i]) == id ? tids.items[i] : 0;
    vec_free(&tids);
    return found;
}

bool task_read_link(const struct procfs *procfs, pid_t id, const char *name, char link[LINK_SIZE])
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%d/%s", procfs->os->proc_root, id, name);
    ssize_t length = readlink(path, link, LINK_SIZE - 1);
    link[length > 0 ? length : 0] = '\0';
    return length > 0;
}

bool descriptor_link(const struct procfs *procfs, pid_t id, int fd, char link[LINK_SIZE])
{
    char name[24];
    snprintf(name, sizeof name, "fd/%d", fd);
    return task_read_link(procfs, id, name, link);
}

char *descriptor_info(struct procfs *procfs, pid_t id, int fd)
{
    file_read(procfs->os, &procfs->text, "%s/%d/fdinfo/%d", procfs->os->proc_root, id, fd);
    strbuf_reserve(&procfs->text, 1)[0] = '\0';
    return procfs->text.bytes;
}

uint64_t descriptor_inode(struct procfs *procfs, pid_t id, int fd)
{
    uint64_t inode;
    if (procfs_parse_field(descriptor_info(procfs, id, fd), "\nino:", &inode, 1))
        return inode;
    /* Before Linux 5.14 only the file system tells. It is asked for what it has in memory. */
    char path[PATH_MAX];
    struct statx status;
    snprintf(path, sizeof path, "%s/%d/fd/%d", procfs->os->proc_root, id, fd);
    return statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_INO, &status) == 0 ? status.stx_ino : 0;
}
