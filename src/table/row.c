#include "table/row.h"

#include <string.h>

#include "base/hash.h"

#define HEX_DIGITS "0123456789abcdef"

enum {
    CONTAINER_ID_LENGTH = 64,
    SHORT_CONTAINER_ID_LENGTH = 12,
};

uint64_t table_row_key(const struct task_info *task, enum group_by group_by)
{
    uint64_t identity = task->process_id;
    if (group_by == GROUP_BY_THREAD)
        identity = task->id;
    else if (group_by == GROUP_BY_NAME)
        identity = hash_text(0, task_process_name(task));
    else if (group_by == GROUP_BY_USER)
        identity = task->uid;
    else if (group_by == GROUP_BY_CGROUP)
        identity = hash_text(0, task->cgroup);
    return hash_mix(hash_mix(ROW_TASKS, group_by), identity) | 1;
}

struct table_row table_row_of_sum(enum table_row_kind kind, const struct row *row,
                                  size_t event_count)
{
    return (struct table_row){
        .kind = kind,
        .key = hash_mix(kind, 0) | 1,
        .name = row_kind_word(kind),
        .ppid = -1,
        .active = row_is_active(row, event_count),
        .row = *row,
    };
}

struct table_row table_row_of_cpu(const struct keyed_row *cpu)
{
    struct table_row row = table_row_of_sum(ROW_CPU, &cpu->row, 0);
    row.key = hash_mix(ROW_CPU, (uint64_t)cpu->cpu) | 1;
    row.active = !cpu->offline;
    row.cpu = cpu;
    return row;
}

const char *row_kind_word(enum table_row_kind kind)
{
    static const char *const words[] = {
        [ROW_TASKS] = "task",  [ROW_OTHERS] = "others",
        [ROW_IDLE] = "idle",   [ROW_UNATTRIBUTED] = "unattributed",
        [ROW_TOTAL] = "total", [ROW_CPU] = "cpu",
    };
    return words[kind];
}

/*
 * Finds "RUNTIME-ID.scope", "RUNTIME/ID" or "SLICE:RUNTIME:ID" anywhere, since containers have
 * cgroups inside.
 */
static bool shorten_container(struct strbuf *out, const char *path)
{
    const char *id = NULL;
    for (const char *at = path; *at;) {
        size_t length = strspn(at, HEX_DIGITS);
        if (length == CONTAINER_ID_LENGTH && at > path && strchr("/-:", at[-1]))
            id = at;
        at += length ? length : 1;
    }
    if (!id)
        return false;
    const char *runtime = id - 1;
    while (runtime > path && runtime[-1] != '/' && runtime[-1] != ':')
        runtime--;
    if (strncmp(runtime, "cri-containerd", strlen("cri-containerd")) == 0)
        runtime += strlen("cri-");
    int runtime_length = (int)(id - 1 - runtime);
    if (runtime_length == 0 || runtime_length > 16) /* a pod's uid says no more than the id */
        strbuf_printf(out, "container:%.*s", SHORT_CONTAINER_ID_LENGTH, id);
    else
        strbuf_printf(out, "%.*s:%.*s", runtime_length, runtime, SHORT_CONTAINER_ID_LENGTH, id);
    return true;
}

void table_row_shorten_cgroup(struct strbuf *out, const char *path)
{
    if (shorten_container(out, path))
        return;
    const char *slash = strrchr(path, '/');
    const char *name = slash && slash[1] ? slash + 1 : path;
    const char *dot = strrchr(name, '.');
    const char *end = dot && dot > name && strcmp(dot, ".service") == 0 ? dot : strchr(name, '\0');
    while (name < end) {
        bool escaped_hyphen = strncmp(name, "\\x2d", 4) == 0; /* as systemd writes it */
        strbuf_append(out, escaped_hyphen ? "-" : name, 1);
        name += escaped_hyphen ? 4 : 1;
    }
}
