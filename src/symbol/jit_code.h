/* What is known of one process's generated code, and the reading of the files that name it. */
#pragma once

#include "symbol/binary.h"
#include "symbol/jit_dump.h"
#include "symbol/jit_file.h"
#include "symbol/jit_map.h"

/* All that a job touches. */
struct jit_files {
    struct jit_file map_file;
    struct jit_map map;
    int dump_fd; /* held, since it may be flushed only at exit, in a root that is then gone */
    struct jit_dump dump;
    uint64_t stamp; /* of both files as they were last read */
    bool loaded;
    bool changed; /* since late names were last looked for */
    const char *hint;
};

struct unnamed {
    uint64_t address;
    uint32_t moment;
};

struct jit {
    struct jit_files *files; /* NULL while a job has them */
    bool has_dump;           /* the object's `place` is then its mapping */
    bool followed;           /* it has been put among the objects' `generated` */
    uint64_t device;         /* of the queue that reads the files */
    bool ended, finished;    /* the latter once the files were read after the end */
    uint64_t read_serial;    /* profiles up to this one began naming before the last read */
    uint64_t late_serial;    /* the last profile that was offered its late names */
    VEC(struct unnamed) unnamed;
    struct map unnamed_keys;
};

/* See jit_file_init. */
struct jit *jit_create(const struct os *os, pid_t pid, uint64_t since_wall_ns);
/* These four accept NULL. */
void jit_destroy(struct jit *jit);
void jit_unload(struct jit *jit);
size_t jit_bytes(const struct jit *jit);
void jit_files_destroy(struct jit_files *files);

/*
 * Reads what is new, and opens the jitdump first unless `dump` is NULL. Files that were unloaded
 * and have not changed are read only if `needed`. For the worker, like the next.
 */
void jit_files_read(struct jit_files *files, const struct binary_request *dump, bool needed);
void jit_files_close(struct jit_files *files);
