#include "os/cgroups.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mem.h"
#include "os/file.h"
#include "os/mounts.h"
#include "os/procfs_parse.h"

#define SHORTEST_CONTAINER_ID 6
#define CONTAINER_ID_LENGTH 64
#define HEX_DIGITS "0123456789abcdef"

void cgroups_init(struct cgroups *cgroups, const struct os *os)
{
    *cgroups = (struct cgroups){.os = os};
    cgroups->mounted = mounts_find(os, "cgroup2", &cgroups->place, &cgroups->root);
    if (strcmp(strbuf_text(&cgroups->root), "/") == 0)
        strbuf_clear(&cgroups->root);
    struct strbuf own = {0};
    file_read(os, &own, "%s/self/cgroup", os->proc_root);
    cgroups->named_by_samples = !strstr(strbuf_text(&own), "perf_event");
    strbuf_free(&own);
}

void cgroups_init_for(struct cgroups *cgroups, const struct os *os, const char *controller)
{
    *cgroups = (struct cgroups){.os = os};
    cgroups->v1 = mounts_find_controller(os, controller, &cgroups->place, &cgroups->root);
    snprintf(cgroups->controller, sizeof cgroups->controller, "%s", controller);
    cgroups->mounted = cgroups->v1 || mounts_find(os, "cgroup2", &cgroups->place, &cgroups->root);
    if (strcmp(strbuf_text(&cgroups->root), "/") == 0)
        strbuf_clear(&cgroups->root);
}

void cgroups_free(struct cgroups *cgroups)
{
    strbuf_free(&cgroups->place);
    strbuf_free(&cgroups->root);
}

bool cgroup_contains(const char *ancestor, const char *path)
{
    size_t length = strcmp(ancestor, "/") == 0 ? 0 : strlen(ancestor);
    return strncmp(ancestor, path, length) == 0 && (!path[length] || path[length] == '/');
}

bool cgroup_names_container(const char *path)
{
    for (const char *at = path; at && *at;) {
        size_t length = strspn(at, HEX_DIGITS);
        if (length == CONTAINER_ID_LENGTH)
            return true;
        at += length ? length : 1;
    }
    return false;
}

static size_t depth_of(const char *path)
{
    size_t depth = 0;
    for (const char *at = path; *at; at++)
        depth += *at == '/' && at[1];
    return depth;
}

bool cgroup_says_more(const char *path, const char *other)
{
    if (!path || !other)
        return path;
    bool container = cgroup_names_container(path);
    return container != cgroup_names_container(other) ? container
                                                      : depth_of(path) > depth_of(other);
}

bool cgroup_ascend(char *path)
{
    char *slash = strrchr(path, '/');
    if (!slash || !path[1])
        return false;
    slash[slash == path] = '\0';
    return true;
}

bool cgroups_read(const struct cgroups *cgroups, const char *path, const char *name,
                  struct strbuf *text)
{
    return cgroups->mounted && cgroup_contains(strbuf_text(&cgroups->root), path) &&
           !file_read_record(cgroups->os, text, "%s%s/%s", strbuf_text(&cgroups->place),
                             path + cgroups->root.length, name);
}

static int open_directory(const struct cgroups *cgroups, const char *path)
{
    if (!cgroups->mounted || !cgroup_contains(strbuf_text(&cgroups->root), path))
        return -1;
    return file_open(cgroups->os, O_RDONLY | O_DIRECTORY, "%s%s", strbuf_text(&cgroups->place),
                     path + cgroups->root.length);
}

uint64_t cgroups_id_of(const struct cgroups *cgroups, const char *path)
{
    int fd = open_directory(cgroups, path);
    if (fd < 0)
        return 0;
    struct stat status;
    uint64_t id = fstat(fd, &status) == 0 ? status.st_ino : 0;
    close(fd);
    return id;
}

typedef bool matcher(const struct dirent *entry, const void *wanted);

/* Appends the path of each child to `found` if it matches, and otherwise to `others`. */
static void sort_children(const struct cgroups *cgroups, const char *parent, matcher *matches,
                          const void *wanted, name_list *found, name_list *others)
{
    int fd = open_directory(cgroups, parent);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
            continue;
        struct strbuf path = {0};
        strbuf_printf(&path, "%s/%s", strcmp(parent, "/") == 0 ? "" : parent, entry->d_name);
        name_list *list = matches && matches(entry, wanted) ? found : others;
        vec_push(list, strbuf_take(&path));
    }
    if (directory)
        closedir(directory);
}

/* Appends the path of each cgroup that matches, without looking inside those. */
static void search(const struct cgroups *cgroups, matcher *matches, const void *wanted,
                   name_list *found)
{
    name_list waiting = {0};
    vec_push(&waiting, mem_strdup(strbuf_text(&cgroups->root)));
    while (waiting.count) {
        char *parent = waiting.items[--waiting.count];
        sort_children(cgroups, parent, matches, wanted, found, &waiting);
        free(parent);
    }
    vec_free(&waiting);
}

void cgroups_list(const struct cgroups *cgroups, size_t limit, name_list *paths)
{
    size_t next = paths->count;
    vec_push(paths, mem_strdup(cgroups->root.length ? cgroups->root.bytes : "/"));
    for (; next < paths->count && paths->count < limit; next++)
        sort_children(cgroups, paths->items[next], NULL, NULL, paths, paths);
}

static bool has_id(const struct dirent *entry, const void *id)
{
    return entry->d_ino == *(const uint64_t *)id;
}

bool cgroups_find_id(const struct cgroups *cgroups, uint64_t id, struct strbuf *path)
{
    name_list found = {0};
    search(cgroups, has_id, &id, &found);
    bool exists = found.count > 0;
    if (exists)
        strbuf_puts(path, found.items[0]);
    name_list_free(&found);
    return exists;
}

static bool has_short_name(const struct dirent *entry, const void *wanted)
{
    static const char *const unit_kinds[] = {"", ".service", ".scope", ".slice"};
    const char *name = wanted;
    size_t length = strlen(name);
    for (size_t i = 0; i < ARRAY_COUNT(unit_kinds); i++)
        if (!strncmp(entry->d_name, name, length) && !strcmp(entry->d_name + length, unit_kinds[i]))
            return true;
    const char *id = entry->d_name; /* ID, docker-ID.scope, or SLICE:cri-containerd:ID */
    for (const char *at = id; *at; at++)
        id = *at == '-' || *at == ':' ? at + 1 : id;
    /* CRI-O and Podman keep a container's monitor beside it, under the same id. */
    return length >= SHORTEST_CONTAINER_ID && strspn(name, HEX_DIGITS) == length &&
           strncmp(id, name, length) == 0 && !strstr(entry->d_name, "-conmon-");
}

static void spell_as_path(const struct cgroups *cgroups, const char *typed, struct strbuf *path)
{
    if (cgroup_contains(strbuf_text(&cgroups->place), typed)) {
        strbuf_puts(path, strbuf_text(&cgroups->root));
        typed += cgroups->place.length;
    }
    while (*typed) {
        size_t length = strcspn(typed, "/");
        if (length == 2 && strncmp(typed, "..", 2) == 0) {
            const char *slash = strrchr(strbuf_text(path), '/');
            strbuf_set_length(path, slash ? (size_t)(slash - path->bytes) : 0);
        } else if (length > 1 || (length && *typed != '.')) {
            strbuf_printf(path, "/%.*s", (int)length, typed);
        }
        typed += length + (typed[length] == '/');
    }
    if (!path->length)
        strbuf_putc(path, '/');
}

void cgroups_list_v1_controllers(const struct os *os, name_list *controllers)
{
    struct strbuf text = {0};
    struct proc_cgroups own = {0};
    if (!file_read(os, &text, "%s/self/cgroup", os->proc_root) && text.length)
        procfs_parse_cgroups(text.bytes, &own);
    if (own.cpu)
        vec_push(controllers, mem_strdup("cpu"));
    for (size_t i = 0; i < own.v1_count; i++)
        if (own.v1[i].path != own.cpu)
            vec_push(controllers, mem_strdup(own.v1[i].controller));
    strbuf_free(&text);
}

enum resolution {
    RESOLVED,
    NOT_IN_TREE,
    AMBIGUOUS,
};

static enum resolution resolve_in(const struct cgroups *cgroups, const char *typed,
                                  struct strbuf *path, struct error *error)
{
    strbuf_clear(path);
    spell_as_path(cgroups, typed, path);
    if (cgroups_id_of(cgroups, path->bytes))
        return RESOLVED;
    /* systemd links /sys/fs/cgroup/cpu to cpu,cpuacct. */
    char *place = *typed == '/' ? realpath(typed, NULL) : NULL;
    strbuf_clear(path);
    if (place && cgroup_contains(strbuf_text(&cgroups->place), place))
        spell_as_path(cgroups, place, path);
    free(place);
    if (path->length && cgroups_id_of(cgroups, path->bytes))
        return RESOLVED;
    name_list found = {0};
    if (!strchr(typed, '/'))
        search(cgroups, has_short_name, typed, &found);
    enum resolution resolution = found.count == 1 ? RESOLVED
                                 : found.count    ? AMBIGUOUS
                                                  : NOT_IN_TREE;
    strbuf_clear(path);
    if (resolution == RESOLVED)
        strbuf_puts(path, found.items[0]);
    else if (resolution == AMBIGUOUS)
        error_usage(error, "cgroup '%s' could be %s or %s; give its whole path", typed,
                    found.items[0], found.items[1]);
    name_list_free(&found);
    return resolution;
}

bool cgroups_resolve(struct cgroups *tree, const struct os *os, const char *typed,
                     struct strbuf *path, struct error *error)
{
    name_list controllers = {0};
    cgroups_list_v1_controllers(os, &controllers);
    enum resolution resolution = NOT_IN_TREE;
    bool any_mounted = false, any_foreign = false;
    *tree = (struct cgroups){0};
    for (size_t i = 0; i <= controllers.count && resolution == NOT_IN_TREE; i++) {
        cgroups_free(tree);
        if (i == 0)
            cgroups_init(tree, os);
        else
            cgroups_init_for(tree, os, controllers.items[i - 1]);
        if (!tree->mounted || (i && !tree->v1))
            continue;
        any_mounted = true;
        if (cgroup_contains("/..",
                            strbuf_text(&tree->root))) /* /proc would spell paths otherwise */
            any_foreign = true;
        else
            resolution = resolve_in(tree, typed, path, error);
    }
    name_list_free(&controllers);
    if (resolution != NOT_IN_TREE)
        return resolution == RESOLVED;
    if (!any_mounted)
        return error_fail(error, "no cgroup tree is mounted; as root: mount -t cgroup2 none DIR");
    if (any_foreign)
        return error_fail(error,
                          "the cgroup tree was mounted outside this cgroup namespace; run in "
                          "the host's (docker run --cgroupns host)");
    return error_fail(
        error, "no cgroup '%s' in any mounted tree; /proc/PID/cgroup names a process's cgroup",
        typed);
}

void cgroups_list_threads(const struct cgroups *cgroups, const char *path, pid_list *tids)
{
    name_list paths = {0};
    struct strbuf text = {0};
    vec_push(&paths, mem_strdup(path));
    for (size_t i = 0; i < paths.count; i++) {
        sort_children(cgroups, paths.items[i], NULL, NULL, &paths, &paths);
        if (file_read(cgroups->os, &text, "%s%s/%s", strbuf_text(&cgroups->place),
                      paths.items[i] + cgroups->root.length,
                      cgroups->v1 ? "tasks" : "cgroup.threads") != 0)
            continue;
        char *end;
        for (const char *at = strbuf_text(&text);; at = end) {
            long tid = strtol(at, &end, 10);
            if (end == at)
                break;
            vec_push(tids, (pid_t)tid);
        }
    }
    strbuf_free(&text);
    name_list_free(&paths);
}

bool cgroups_is_threaded(const struct cgroups *cgroups, const char *path)
{
    struct strbuf type = {0};
    bool threaded = !cgroups->v1 && cgroups_read(cgroups, path, "cgroup.type", &type) &&
                    strcmp(strbuf_text(&type), "threaded\n") == 0;
    strbuf_free(&type);
    return threaded;
}

bool cgroups_has_outsiders(const struct cgroups *cgroups, const char *path)
{
    pid_list tids = {0};
    cgroups_list_threads(cgroups, path, &tids);
    bool found = false;
    VEC_FOREACH (tid, &tids)
        found |= *tid == 0;
    vec_free(&tids);
    return found;
}
