#include "symbol/jit_code.h"

#include <unistd.h>

#include "base/hash.h"
#include "base/mem.h"

struct jit *jit_create(const struct os *os, pid_t pid, uint64_t since_wall_ns)
{
    struct jit *jit = mem_zeroed(1, sizeof *jit);
    jit->files = mem_zeroed(1, sizeof *jit->files);
    jit->files->dump_fd = -1;
    jit_file_init(&jit->files->map_file, os, pid, since_wall_ns);
    return jit;
}

void jit_files_close(struct jit_files *files)
{
    jit_file_close(&files->map_file);
    if (files->dump_fd >= 0)
        close(files->dump_fd);
    files->dump_fd = -1;
}

static void unload_files(struct jit_files *files)
{
    jit_map_free(&files->map);
    jit_dump_free(&files->dump);
    files->loaded = false;
}

void jit_files_destroy(struct jit_files *files)
{
    if (!files)
        return;
    unload_files(files);
    jit_files_close(files);
    free(files);
}

void jit_destroy(struct jit *jit)
{
    if (!jit)
        return;
    jit_files_destroy(jit->files);
    vec_free(&jit->unnamed);
    map_free(&jit->unnamed_keys);
    free(jit);
}

void jit_unload(struct jit *jit)
{
    if (jit && jit->files)
        unload_files(jit->files);
}

size_t jit_bytes(const struct jit *jit)
{
    return jit && jit->files ? jit_map_bytes(&jit->files->map) + jit_dump_bytes(&jit->files->dump)
                             : 0;
}

static uint64_t stamp_of(uint64_t seed, const struct stat *status)
{
    return hash_mix(hash_mix(seed, (uint64_t)status->st_size), guarded_time_ns(&status->st_mtim));
}

void jit_files_read(struct jit_files *files, const struct binary_request *dump, bool needed)
{
    if (dump)
        files->dump_fd = binary_open(dump, NULL);
    struct stat map_status = {0}, dump_status = {0};
    int map_fd = jit_file_open(&files->map_file, &map_status, &files->hint);
    bool has_dump = files->dump_fd >= 0 && fstat(files->dump_fd, &dump_status) == 0;
    uint64_t stamp = stamp_of(stamp_of(0, &map_status), &dump_status);
    if (stamp != files->stamp || files->loaded || needed) {
        if (map_fd >= 0 && jit_map_check(&files->map, map_fd, (uint64_t)map_status.st_size))
            jit_map_read(&files->map, map_fd);
        if (has_dump)
            jit_dump_read(&files->dump, files->dump_fd, (uint64_t)dump_status.st_size);
        files->changed |= stamp != files->stamp;
        files->stamp = stamp;
        files->loaded = true;
    }
    if (has_dump && files->dump.damaged)
        files->hint = "its jitdump is damaged, and is read only up to the damage";
    else if (map_fd < 0 && (has_dump || dump))
        files->hint = "generated code that its jitdump does not list yet";
    if (map_fd >= 0)
        close(map_fd);
}
