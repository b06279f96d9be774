#include "collect/probes/call_names.h"

#include <stdio.h>

#include "base/text.h"
#include "model/sleep_states.h"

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

struct numbered_call {
    unsigned number;
    const char *name;
};

/* clang-format off */
/* Calls that can block and that the headers may lack. Every architecture has these numbers. */
static const struct numbered_call recent_calls[] = {
    {407, "clock_nanosleep_time64"}, {413, "pselect6_time64"}, {414, "ppoll_time64"},
    {416, "io_pgetevents_time64"}, {417, "recvmmsg_time64"}, {418, "mq_timedsend_time64"},
    {419, "mq_timedreceive_time64"}, {420, "semtimedop_time64"}, {421, "rt_sigtimedwait_time64"},
    {422, "futex_time64"}, {426, "io_uring_enter"}, {435, "clone3"}, {437, "openat2"},
    {441, "epoll_pwait2"}, {449, "futex_waitv"}, {454, "futex_wake"}, {455, "futex_wait"},
    {456, "futex_requeue"},
};

#ifdef __aarch64__
/* The other calls of 32-bit Arm that can block. */
static const struct numbered_call arm_calls[] = {
    {0, "restart_syscall"}, {3, "read"}, {4, "write"}, {5, "open"}, {8, "creat"}, {29, "pause"},
    {36, "sync"}, {55, "fcntl"}, {72, "sigsuspend"}, {103, "syslog"}, {114, "wait4"},
    {118, "fsync"}, {120, "clone"}, {142, "_newselect"}, {143, "flock"}, {144, "msync"},
    {145, "readv"}, {146, "writev"}, {148, "fdatasync"}, {162, "nanosleep"}, {168, "poll"},
    {177, "rt_sigtimedwait"}, {179, "rt_sigsuspend"}, {180, "pread64"}, {181, "pwrite64"},
    {187, "sendfile"}, {190, "vfork"}, {221, "fcntl64"}, {239, "sendfile64"}, {240, "futex"},
    {245, "io_getevents"}, {246, "io_submit"}, {252, "epoll_wait"}, {265, "clock_nanosleep"},
    {276, "mq_timedsend"}, {277, "mq_timedreceive"}, {280, "waitid"}, {283, "connect"},
    {285, "accept"}, {289, "send"}, {290, "sendto"}, {291, "recv"}, {292, "recvfrom"},
    {296, "sendmsg"}, {297, "recvmsg"}, {298, "semop"}, {301, "msgsnd"}, {302, "msgrcv"},
    {312, "semtimedop"}, {322, "openat"}, {335, "pselect6"}, {336, "ppoll"}, {340, "splice"},
    {342, "tee"}, {343, "vmsplice"}, {346, "epoll_pwait"}, {361, "preadv"}, {362, "pwritev"},
    {365, "recvmmsg"}, {366, "accept4"}, {373, "syncfs"}, {374, "sendmmsg"}, {384, "getrandom"},
    {392, "preadv2"}, {393, "pwritev2"}, {399, "io_pgetevents"},
};
#endif
/* clang-format on */

static const char *find_name(const struct numbered_call *calls, size_t count, uint32_t number)
{
    for (size_t i = 0; i < count; i++)
        if (calls[i].number == number)
            return calls[i].name;
    return NULL;
}

const char *call_name(uint32_t key, char spare[CALL_NAME_SIZE])
{
    uint32_t number = key & KEY_NUMBER;
    bool narrow = (key & KEY_32_BIT) && sizeof(long) > sizeof(uint32_t);
    if (number == KEY_NO_CALL)
        return key & KEY_CALL ? "invalid" : "";
    const char *name = number < NUMBER_LIMIT ? (narrow ? names_32 : native_names)[number] : NULL;
    if (!name)
        name = find_name(recent_calls, ARRAY_COUNT(recent_calls), number);
#ifdef __aarch64__
    if (!name && narrow)
        name = find_name(arm_calls, ARRAY_COUNT(arm_calls), number);
#endif
    if (name)
        return name;
    snprintf(spare, CALL_NAME_SIZE, "syscall%s_%u", narrow ? "32" : "", number);
    return spare;
}

static uint16_t find_kind(uint32_t key)
{
    static const char *const calls[] = {
        [CALL_RESTART] = "restart_syscall.",
        [CALL_ASYNC] = "io_submit io_getevents io_pgetevents io_uring_enter",
        [CALL_READS] = "read. readv pread recv accept",
        [CALL_WRITES] = "write pwrite send connect",
        [CALL_EPOLL] = "epoll_wait epoll_pwait",
        [CALL_FUTEX] = "futex",
        [CALL_FILE_LOCK] = "flock fcntl",
        [CALL_CHILD] = "wait vfork clone",
        [CALL_NAP] = "nanosleep clock_nanosleep",
        [CALL_SYNC] = "fsync fdatasync sync msync",
    };
    char spare[CALL_NAME_SIZE];
    const char *name = call_name(key, spare);
    for (enum call_kind kind = CALL_PLAIN + 1; kind < ARRAY_COUNT(calls); kind++)
        if (text_matches_words(name, calls[kind]))
            return (uint16_t)kind;
    return CALL_PLAIN;
}

/* Matching a name is slow, and each sleep asks. An answer is kept plus one; any thread may ask. */
typedef _Atomic uint16_t call_answers[2][NUMBER_LIMIT];

static uint16_t answer_once(call_answers answers, uint32_t key, uint16_t (*find)(uint32_t key))
{
    if ((key & KEY_NUMBER) >= NUMBER_LIMIT)
        return find(key);
    _Atomic uint16_t *answer = &answers[(key & KEY_32_BIT) != 0][key & KEY_NUMBER];
    if (!*answer)
        *answer = (uint16_t)(find(key) + 1);
    return (uint16_t)(*answer - 1);
}

enum call_kind call_kind_of(uint32_t key)
{
    static call_answers kinds;
    return answer_once(kinds, key, find_kind);
}

static uint16_t find_state(uint32_t key)
{
    char spare[CALL_NAME_SIZE];
    return (uint16_t)sleep_state_of_call(call_name(key, spare), key & KEY_UNINTERRUPTIBLE);
}

enum field_id sleep_state(uint32_t key)
{
    if (key & KEY_STOPPED)
        return FIELD_WAIT_STOPPED;
    if (key & KEY_MEMORY)
        return FIELD_WAIT_MEMORY;
    if (key & KEY_IOWAIT)
        return FIELD_WAIT_DISK;
    if (key & KEY_RESUMES_POLL)
        return FIELD_WAIT_INPUT;
    if (key & KEY_RESUMES_FUTEX)
        return FIELD_WAIT_LOCK;
    if (key & KEY_RESUMES_NAP)
        return FIELD_WAIT_TIMER;
    static call_answers states[2];
    return answer_once(states[(key & KEY_UNINTERRUPTIBLE) != 0], key, find_state);
}
