#include "app/files.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/argument.h"

#define LINK_LIMIT 40

/* A file that is there, or the directory and name that a new one would get. */
struct identity {
    bool known; /* false for what may be shared, such as /dev/null */
    dev_t device;
    ino_t inode;
    char new_name[NAME_MAX + 1];
};

/* Writing to a link that leads nowhere creates the file that it names. */
static void follow_links(char path[PATH_MAX])
{
    char target[PATH_MAX];
    ssize_t length;
    for (int i = 0; i < LINK_LIMIT && (length = readlink(path, target, PATH_MAX - 1)) > 0; i++) {
        char *start = *target == '/' ? path : basename(path);
        snprintf(start, PATH_MAX - (size_t)(start - path), "%.*s", (int)length, target);
    }
}

static struct identity identify_new(const char *path)
{
    char directory[PATH_MAX];
    snprintf(directory, sizeof directory, "%s", path);
    follow_links(directory);
    struct identity identity = {0};
    char *name = basename(directory);
    snprintf(identity.new_name, sizeof identity.new_name, "%.*s", NAME_MAX, name);
    *name = '\0';
    const char *parent = *directory ? directory : ".";
    struct stat info;
    if (stat(parent, &info) != 0)
        return identity;
    identity.known = true;
    identity.device = info.st_dev;
    identity.inode = info.st_ino;
    return identity;
}

static struct identity identify_open(int fd)
{
    struct stat info = {0};
    bool known = fstat(fd, &info) == 0 && S_ISREG(info.st_mode);
    return (struct identity){.known = known, .device = info.st_dev, .inode = info.st_ino};
}

static struct identity identify(const char *path, int stream_fd)
{
    if (!path)
        return (struct identity){0};
    if (argument_is_stream(path))
        return identify_open(stream_fd);
    struct stat info;
    if (stat(path, &info) != 0)
        return errno == ENOENT ? identify_new(path) : (struct identity){0};
    return (struct identity){
        .known = S_ISREG(info.st_mode) || S_ISDIR(info.st_mode),
        .device = info.st_dev,
        .inode = info.st_ino,
    };
}

static bool is_same(const struct identity *a, const struct identity *b)
{
    return a->known && b->known && a->device == b->device && a->inode == b->inode &&
           strcmp(a->new_name, b->new_name) == 0;
}

bool files_check(const struct options *options, struct error *error)
{
    enum use {
        READ,
        WRITTEN
    };
    bool by_stdout = options->batch && !options->output_path && !options_stdout_is_taken(options);
    const struct {
        const char *path;
        enum use use;
    } files[] = {
        {options->replay_path, READ},        {options->baseline_path, READ},
        {options->config_path, READ},        {by_stdout ? "-" : options->output_path, WRITTEN},
        {options->record_path, WRITTEN},     {options->folded_path, WRITTEN},
        {options->flamegraph_path, WRITTEN}, {options->prometheus_path, WRITTEN},
    };
    struct identity identities[ARRAY_COUNT(files)];
    for (size_t i = 0; i < ARRAY_COUNT(files); i++) {
        const char *path = files[i].path;
        identities[i] = identify(path, files[i].use == READ ? STDIN_FILENO : STDOUT_FILENO);
        for (size_t earlier = 0; files[i].use != READ && earlier < i; earlier++) {
            if (!is_same(&identities[i], &identities[earlier]))
                continue;
            error_usage(error, "%s is already %s: choose another file",
                        argument_is_stream(path) ? "the file behind stdout" : path,
                        files[earlier].use == READ                ? "read by another option"
                        : argument_is_stream(files[earlier].path) ? "written through stdout"
                                                                  : "written by another option");
            return options_blame(options, path, error);
        }
    }
    return true;
}

struct recording_reader *files_open_recording(const struct options *options, const char *path,
                                              const struct span *span, struct error *error)
{
    if (strcmp(path, OPTIONS_SERVICE_FOLDER) == 0 && access(path, R_OK | X_OK) != 0) {
        error_fail(error, "cannot read %s: %s; %s", path, strerror(errno),
                   errno == ENOENT
                       ? "the service fills it after: sudo systemctl enable --now ratetop-recorder"
                       : "use sudo, or join the group ratetop");
        return NULL;
    }
    struct recording_reader *reader = recording_open_span(path, span, error);
    if (reader && options->no_commands)
        recording_hide_commands(reader);
    else if (reader && !options->show_secrets)
        recording_mask_secrets(reader, options->view.filter);
    return reader;
}
