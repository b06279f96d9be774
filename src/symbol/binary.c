#include "symbol/binary.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/hash.h"
#include "os/guarded.h"
#include "symbol/fuse_probe.h"

/* Above these bits, overlayfs may put the number of the layer. */
#define OVERLAY_INODE_MASK ((UINT64_C(1) << 48) - 1)

enum way {
    WAY_MAP_FILES, /* reaches deleted files, but needs privilege */
    WAY_OWN_ROOT,
    WAY_PROCESS_ROOT,
    WAY_EXECUTABLE,
    WAY_PARENT_ROOT,
    WAY_COUNT,
};

static int open_by(enum way way, const struct binary_request *request, struct stat *status)
{
    const struct binary_place *place = &request->place;
    const struct mapping *mapping = &place->mapping;
    int flags = request->may_be_empty ? GUARDED_MAY_BE_EMPTY : 0;
    char path[PATH_MAX];
    switch (way) {
    case WAY_MAP_FILES:
        snprintf(path, sizeof path, "%s/%d/map_files/%" PRIx64 "-%" PRIx64, request->proc_root,
                 place->pid, mapping->start, mapping->start + mapping->length);
        return guarded_open(path, flags, status);
    case WAY_OWN_ROOT:
        return guarded_open(mapping->path, flags, status);
    case WAY_EXECUTABLE:
        snprintf(path, sizeof path, "%s/%d/exe", request->proc_root, place->pid);
        return guarded_open(path, flags, status);
    default:
        snprintf(path, sizeof path, "%s/%d/root", request->proc_root,
                 way == WAY_PARENT_ROOT ? place->parent : place->pid);
        return guarded_open_below(path, mapping->path, flags, status);
    }
}

/* A deleted file's inode number is soon used again, but with another generation. 0 if unknown. */
static uint32_t generation_of(int fd)
{
    union {
        uint32_t value;
        long room; /* the request is declared for a long, but file systems write an int */
    } generation = {.room = 0};
    return ioctl(fd, FS_IOC_GETVERSION, &generation) == 0 ? generation.value : 0;
}

static bool is_mapped_inode(int fd, const struct stat *status, const struct mapping *mapping)
{
    if (status->st_dev == makedev(mapping->device_major, mapping->device_minor))
        return status->st_ino == mapping->inode;
    /* For layers and subvolumes, stat makes up a device that mappings never show. */
    struct statfs system;
    if (fstatfs(fd, &system) != 0)
        return false;
    if (system.f_type == OVERLAYFS_SUPER_MAGIC)
        return ((status->st_ino ^ mapping->inode) & OVERLAY_INODE_MASK) == 0;
    return (uint32_t)system.f_type == BTRFS_SUPER_MAGIC && status->st_ino == mapping->inode;
}

static bool identify(int fd, const struct stat *status, const struct mapping *mapping,
                     struct binary_version *version)
{
    if (!is_mapped_inode(fd, status, mapping))
        return false;
    uint32_t generation = generation_of(fd);
    if (generation && mapping->inode_generation && generation != mapping->inode_generation)
        return false;
    uint64_t modified_ns = guarded_time_ns(&status->st_mtim);
    uint64_t parts[] = {status->st_dev, status->st_ino, generation, (uint64_t)status->st_size,
                        modified_ns};
    version->id = hash_bytes(0, parts, sizeof parts);
    /* A write sets both times; a rename sets only one, and an archive may set the other ahead. */
    version->written_ns = u64_min(modified_ns, guarded_time_ns(&status->st_ctim));
    return true;
}

static int open_mapped(const struct binary_request *request, struct binary_version *version)
{
    int failure = -ENOENT;
    for (enum way way = 0; way < WAY_COUNT; way++) {
        struct stat status;
        int fd = open_by(way, request, &status);
        if (fd >= 0 && identify(fd, &status, &request->place.mapping, version))
            return fd;
        if (fd >= 0)
            close(fd);
        else if (fd == -EMFILE || (fd == -EACCES && way != WAY_PARENT_ROOT && way != WAY_MAP_FILES))
            failure = fd;
    }
    return failure;
}

static int open_vdso(void)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives the address as a number
    const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return -ENOENT;
    int fd = memfd_create("vdso", MFD_CLOEXEC);
    if (fd < 0)
        return -errno;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    if (write(fd, header, size) == (ssize_t)size)
        return fd;
    close(fd);
    return -EIO;
}

void binary_request_init(struct binary_request *request, const struct os *os,
                         const struct binary_place *place)
{
    *request = (struct binary_request){.place = *place, .written_by_ns = UINT64_MAX};
    struct debug_search *search = &request->search;
    snprintf(request->proc_root, sizeof request->proc_root, "%s", os->proc_root);
    snprintf(search->root, sizeof search->root, "%s/%d/root", os->proc_root, place->pid);
    snprintf(search->path, sizeof search->path, "%s",
             place->mapping.path ? place->mapping.path : "");
    request->place.mapping.path = search->path;
}

static int open_for_probe(const void *request)
{
    struct binary_version version;
    return open_mapped(request, &version);
}

int binary_open(const struct binary_request *request, struct binary_version *version)
{
    if (request->vdso)
        return open_vdso();
    const struct binary_place *place = &request->place;
    if (place->mapping.device_major == 0 &&
        fuse_serves(request->proc_root, place->pid, place->mapping.device_minor))
        fuse_probe(open_for_probe, request);
    struct binary_version found = {0};
    int fd = open_mapped(request, &found);
    if (fd >= 0 && (request->version_id ? found.id != request->version_id
                                        : found.written_ns > request->written_by_ns)) {
        close(fd);
        return -ENOENT;
    }
    if (version)
        *version = found;
    return fd;
}
