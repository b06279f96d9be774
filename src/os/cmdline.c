#include "os/cmdline.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/mem.h"
#include "os/file.h"
#include "os/procfs_parse.h"

/* A script's name follows its interpreter and that one's option. */
#define WORDS_WITH_A_NAME 3
#define DELETED_SUFFIX " (deleted)"

bool cmdline_read(const struct os *os, pid_t pid, struct strbuf *words)
{
    if (file_read(os, words, "%s/%d/cmdline", os->proc_root, pid) != 0) {
        strbuf_clear(words);
        return false;
    }
    if (words->length)
        return true;
    /* A main thread that has exited no longer leads to the process's memory, but the others do. */
    pid_list tids = {0};
    file_list_ids(os, &tids, "%s/%d/task", os->proc_root, pid);
    for (size_t i = 1; i < tids.count && !words->length; i++)
        if (file_read(os, words, "%s/%d/task/%d/cmdline", os->proc_root, pid, tids.items[i]) != 0)
            strbuf_clear(words);
    vec_free(&tids);
    return true;
}

void cmdline_join(struct strbuf *words)
{
    while (words->length && !words->bytes[words->length - 1])
        words->length--;
    for (size_t i = 0; i < words->length; i++)
        if (!words->bytes[i])
            words->bytes[i] = ' ';
}

static bool extends(const char *name, const char *short_name)
{
    return strncmp(name, short_name, PROCFS_SHORT_NAME_LENGTH) == 0 && strlen(name) <= NAME_MAX;
}

/* A word with a space may be a title that a server wrote, of which the name is only the start. */
static char *name_in_words(const char *short_name, const struct strbuf *words)
{
    size_t at = 0;
    for (int i = 0; i < WORDS_WITH_A_NAME && at < words->length; i++) {
        const char *name = basename(words->bytes + at);
        if (extends(name, short_name) && !strchr(name + strlen(short_name), ' '))
            return mem_strdup(name);
        at += strlen(words->bytes + at) + 1;
    }
    return NULL;
}

static char *name_of_kernel_thread(const struct os *os, pid_t pid, const char *short_name)
{
    struct strbuf name = {0};
    if (!file_read_record(os, &name, "%s/%d/comm", os->proc_root, pid) &&
        name.length > PROCFS_SHORT_NAME_LENGTH + 1 && extends(name.bytes, short_name)) {
        strbuf_set_length(&name, name.length - 1); /* the newline */
        return strbuf_take(&name);
    }
    strbuf_free(&name);
    return NULL;
}

static char *name_of_file(const struct os *os, pid_t pid, const char *short_name)
{
    char link[PATH_MAX], path[PATH_MAX];
    snprintf(link, sizeof link, "%s/%d/exe", os->proc_root, pid);
    ssize_t length = readlink(link, path, sizeof path - 1);
    if (length <= 0)
        return NULL;
    path[length] = '\0';
    char *suffix = path + u64_excess((size_t)length, strlen(DELETED_SUFFIX));
    if (strcmp(suffix, DELETED_SUFFIX) == 0)
        *suffix = '\0';
    return extends(basename(path), short_name) ? mem_strdup(basename(path)) : NULL;
}

char *cmdline_whole_name(const struct os *os, pid_t pid, const char *short_name,
                         const struct strbuf *words)
{
    if (strlen(short_name) != PROCFS_SHORT_NAME_LENGTH)
        return NULL;
    if (!words->length)
        return name_of_kernel_thread(os, pid, short_name);
    char *name = name_in_words(short_name, words);
    return name ? name : name_of_file(os, pid, short_name);
}
