#include "store/syncer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/thread.h"

/* Leaves over half of the ten seconds that a power cut may cost to the disk. */
#define REST_NS (4 * NS_PER_S)
#define FILE_LIMIT 16

struct syncer {
    struct thread thread;
    struct {
        int fd;
        uint64_t key;
    } files[FILE_LIMIT];
    size_t count;
    bool stopping;
    int failure;
};

/* Some file systems cannot sync a folder. */
static int sync_file(int fd)
{
    return fdatasync(fd) == 0 || errno == EINVAL ? 0 : errno;
}

static void sync_all(struct syncer *syncer)
{
    int fds[FILE_LIMIT], failure = 0;
    size_t count = syncer->count;
    for (size_t i = 0; i < count; i++)
        fds[i] = syncer->files[i].fd;
    syncer->count = 0;
    thread_unlock(&syncer->thread);
    for (size_t i = 0; i < count; i++) {
        int cause = sync_file(fds[i]);
        failure = cause ? cause : failure;
        close(fds[i]);
    }
    thread_lock(&syncer->thread);
    syncer->failure = failure ? failure : syncer->failure;
}

static void *run(void *context)
{
    struct syncer *syncer = context;
    thread_lock(&syncer->thread);
    while (syncer->count || !syncer->stopping) {
        if (!syncer->count) {
            thread_wait(&syncer->thread, THREAD_FOREVER);
            continue;
        }
        uint64_t next_ns = thread_now_ns() + REST_NS;
        sync_all(syncer);
        /* A second file is a new segment. The old one's space is free only once it is closed. */
        while (!syncer->stopping && syncer->count < 2 && thread_wait(&syncer->thread, next_ns))
            continue;
    }
    thread_unlock(&syncer->thread);
    return NULL;
}

struct syncer *syncer_create(void)
{
    struct syncer *syncer = mem_zeroed(1, sizeof *syncer);
    if (thread_start(&syncer->thread, run, syncer))
        return syncer;
    free(syncer);
    return NULL;
}

int syncer_destroy(struct syncer *syncer)
{
    if (!syncer)
        return 0;
    thread_lock(&syncer->thread);
    syncer->stopping = true;
    thread_wake(&syncer->thread);
    thread_unlock(&syncer->thread);
    thread_join(&syncer->thread);
    int failure = syncer->failure;
    free(syncer);
    return failure;
}

int syncer_add(struct syncer *syncer, int fd, uint64_t key)
{
    thread_lock(&syncer->thread);
    bool listed = false;
    for (size_t i = 0; i < syncer->count; i++)
        listed |= syncer->files[i].key == key;
    int copy = listed || syncer->count == FILE_LIMIT ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (copy >= 0) {
        syncer->files[syncer->count].fd = copy;
        syncer->files[syncer->count++].key = key;
        thread_wake(&syncer->thread);
    }
    int failure = syncer->failure;
    syncer->failure = 0;
    thread_unlock(&syncer->thread);
    return failure || listed || copy >= 0 ? failure : sync_file(fd);
}
