/* The programs and libraries that a target runs, or will run. All zeroes is an empty list. */
#pragma once

#include "symbol/binary.h"

struct code_file {
    struct binary_request request; /* its mapping has a length only if a process has mapped it */
    const char *name;              /* the last part of its path */
    bool program;
    int fd; /* -1 until code_file_open */
    dev_t device;
    ino_t inode;
};

typedef VEC(struct code_file *) code_file_list;

struct code_files {
    code_file_list list; /* each file once */
    VEC(pid_t) pids;     /* one process for each program */
};

void code_files_free(struct code_files *files);

/* What the process has mapped. For a file that was replaced, its successor too. */
void code_files_add_process(struct code_files *files, const struct os *os, pid_t pid);
/* A program that `word` names as a shell would find it, with the libraries that it will load. */
void code_files_add_command(struct code_files *files, const struct os *os, const char *word);
/*
 * Appends the files that a path or a short name such as libc stands for. If none is loaded, they
 * are looked for where the target's dynamic linker would look, and beside its program.
 */
void code_files_select(struct code_files *files, const struct os *os, const char *object,
                       code_file_list *selected);

/* Whether it can be read. `fd` is then valid as long as the list. */
bool code_file_open(struct code_file *file);
/* The length of "libc" in "libc.so.6". */
size_t code_file_short_length(const struct code_file *file);
