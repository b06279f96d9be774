#include "os/cgroups.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mem.h"
#include "os/file.h"
#include "os/mounts.h"

#define SHORTEST_CONTAINER_ID 6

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
    const char *dash = strrchr(entry->d_name, '-'); /* docker-ID.scope, or a bare ID */
    return length >= SHORTEST_CONTAINER_ID && strspn(name, "0123456789abcdef") == length &&
           strncmp(dash ? dash + 1 : entry->d_name, name, length) == 0;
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

bool cgroups_resolve(const struct cgroups *cgroups, const char *typed, struct strbuf *path,
                     struct error *error)
{
    if (!cgroups->mounted)
        return error_fail(error,
                          "no cgroup v2 tree is mounted; as root: mount -t cgroup2 none DIR");
    if (cgroup_contains("/..", strbuf_text(&cgroups->root))) /* /proc would spell paths otherwise */
        return error_fail(error,
                          "the cgroup tree was mounted outside this cgroup namespace; run in "
                          "the host's (docker run --cgroupns host)");
    spell_as_path(cgroups, typed, path);
    if (cgroups_id_of(cgroups, path->bytes))
        return true;
    name_list found = {0};
    search(cgroups, has_short_name, typed, &found);
    bool unique = found.count == 1;
    strbuf_clear(path);
    if (unique)
        strbuf_puts(path, found.items[0]);
    else if (found.count)
        error_usage(error, "cgroup '%s' could be %s or %s; give its whole path", typed,
                    found.items[0], found.items[1]);
    else
        error_fail(error, "no cgroup '%s' under %s; /proc/PID/cgroup names a process's cgroup",
                   typed, strbuf_text(&cgroups->place));
    name_list_free(&found);
    return unique;
}

bool cgroups_has_outsiders(const struct cgroups *cgroups, const char *path)
{
    const char *place = strbuf_text(&cgroups->place), *below = path + cgroups->root.length;
    struct strbuf text = {0};
    if (file_read(cgroups->os, &text, "%s%s/cgroup.procs", place, below) != 0) {
        strbuf_free(&text);
        return false;
    }
    bool found = strbuf_text(&text)[0] == '0' || strstr(strbuf_text(&text), "\n0\n");
    name_list names = {0};
    file_list_names(cgroups->os, &names, "%s%s", place, below);
    VEC_FOREACH (name, &names) {
        strbuf_clear(&text);
        strbuf_printf(&text, "%s/%s", path, *name);
        found = found || cgroups_has_outsiders(cgroups, text.bytes);
    }
    name_list_free(&names);
    strbuf_free(&text);
    return found;
}
