#include "collect/bpf/call_names.h"

#include <stdio.h>
#include <string.h>

#include "collect/bpf/records.h"

enum {
    NUMBER_LIMIT = 1024
};

static const char *const native_names[NUMBER_LIMIT] = {
#include <calls.inc>
};

/* Only x86-64 has a header for its 32-bit tasks. */
static const char *const names_32[NUMBER_LIMIT] = {
#include <calls_32.inc>
};

const char *call_name(uint32_t key, char spare[CALL_NAME_SIZE])
{
    uint32_t number = key & KEY_NUMBER;
    bool narrow = (key & KEY_32_BIT) && sizeof(long) > sizeof(uint32_t);
    if (number == KEY_NO_CALL)
        return key & KEY_CALL ? "invalid" : "";
    const char *name = number < NUMBER_LIMIT ? (narrow ? names_32 : native_names)[number] : NULL;
    if (name)
        return name;
    snprintf(spare, CALL_NAME_SIZE, "syscall%s_%u", narrow ? "32" : "", number);
    return spare;
}

/* Each word is the start of some calls' names; one that ends in a dot is a whole name. */
static const struct {
    enum field_id state;
    bool uninterruptible; /* a sleep that no signal ends, as for a file or a lock in the kernel */
    const char *calls;
} meanings[] = {
    {FIELD_WAIT_LOCK, false, "futex semop semtimedop flock fcntl ipc."},
    {FIELD_WAIT_INPUT, false,
     "poll ppoll select _newselect pselect epoll_ read. readv pread write pwrite recv send accept "
     "connect socketcall splice tee vmsplice msgrcv msgsnd mq_timed io_getevents io_pgetevents "
     "io_uring_enter"},
    {FIELD_WAIT_TIMER, false,
     "nanosleep clock_nanosleep pause sigsuspend rt_sigsuspend rt_sigtimedwait"},
    {FIELD_WAIT_CHILD, false, "wait"},
    {FIELD_WAIT_CHILD, true, "vfork clone"},
    {FIELD_WAIT_DISK, true, "fsync fdatasync sync msync"}, /* for the journal's own I/O */
};

static bool is_among(const char *name, const char *words)
{
    for (const char *word = words; *word; word += strspn(word, ". ")) {
        size_t length = strcspn(word, ". ");
        if (strncmp(name, word, length) == 0 && (word[length] != '.' || !name[length]))
            return true;
        word += length;
    }
    return false;
}

enum field_id sleep_state(uint32_t key)
{
    if (key & KEY_STOPPED)
        return FIELD_WAIT_STOPPED;
    if (key & KEY_IOWAIT)
        return FIELD_WAIT_DISK;
    char spare[CALL_NAME_SIZE];
    const char *name = call_name(key, spare);
    for (size_t i = 0; *name && i < ARRAY_COUNT(meanings); i++)
        if (meanings[i].uninterruptible == !!(key & KEY_UNINTERRUPTIBLE) &&
            is_among(name, meanings[i].calls))
            return meanings[i].state;
    return FIELD_WAIT_OTHER;
}
