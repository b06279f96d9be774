#include "os/cgroup_limits.h"

#include <stdio.h>
#include <string.h>

#include "os/procfs_parse.h"

/* v1 spells "no limit" as a number near 2^63. */
#define LEAST_UNLIMITED_BYTES (UINT64_C(1) << 62)

static const struct cell none = {0, QUALITY_NOT_COUNTED};

static const struct io_kind {
    const char *name;
    const char *v2_used;                       /* its key in io.stat */
    const char *v1_limit, *v1_used, *v1_lines; /* two files, and the word on the second's lines */
} io_kinds[] = {
    {"rbps", " rbytes=", "blkio.throttle.read_bps_device", "blkio.throttle.io_service_bytes",
     " Read"},
    {"wbps", " wbytes=", "blkio.throttle.write_bps_device", "blkio.throttle.io_service_bytes",
     " Write"},
    {"riops", " rios=", "blkio.throttle.read_iops_device", "blkio.throttle.io_serviced", " Read"},
    {"wiops", " wios=", "blkio.throttle.write_iops_device", "blkio.throttle.io_serviced", " Write"},
};

/* The files of one cgroup. */
struct files {
    const struct cgroups *tree;
    const char *path;
    struct strbuf *text;
};

const char *controller_v1_name(enum limit_controller controller)
{
    static const char *const names[CONTROLLER_COUNT] = {
        [CONTROLLER_MEMORY] = "memory", [CONTROLLER_IO] = "blkio", [CONTROLLER_PIDS] = "pids"};
    return names[controller];
}

static bool load(const struct files *files, const char *name)
{
    return cgroups_read(files->tree, files->path, name, files->text);
}

/* "max" is no number. */
static struct cell find(const char *text, const char *key)
{
    uint64_t number;
    return procfs_parse_field(text, key, &number, 1) ? (struct cell){number, QUALITY_EXACT} : none;
}

/* In the file that was loaded last, the number on the line that starts with the word `key`. */
static struct cell find_line(const struct files *files, const char *key)
{
    size_t length = strlen(key);
    for (const char *line = strbuf_text(files->text); *line;) {
        if (strncmp(line, key, length) == 0 && line[length] == ' ')
            return find(line + length, "");
        line = strchrnul(line, '\n');
        line += *line == '\n';
    }
    return none;
}

/* With no `key`, the file is one number. */
static struct cell read_number(const struct files *files, const char *name, const char *key)
{
    return !load(files, name) ? none
           : key              ? find_line(files, key)
                              : find(strbuf_text(files->text), "");
}

static uint64_t read_byte_limit(const struct files *files, const char *name)
{
    struct cell limit = read_number(files, name, NULL);
    return quality_has_value(limit.quality) ? limit.value : UINT64_MAX;
}

static struct cell read_memory_hits(const struct files *files)
{
    if (files->tree->v1) { /* the limit on memory and swap together is tried first */
        struct cell hits = read_number(files, "memory.failcnt", NULL);
        hits.value += read_number(files, "memory.memsw.failcnt", NULL).value;
        return hits;
    }
    /* memory.events also counts the hits of the limits below this cgroup. */
    struct cell hits = read_number(files, "memory.events.local", "max");
    hits.value += quality_has_value(hits.quality) ? find_line(files, "high").value : 0;
    return hits;
}

static bool read_memory(const struct files *files, struct limit_reading *reading)
{
    bool v1 = files->tree->v1;
    reading->limit =
        v1 ? read_byte_limit(files, "memory.limit_in_bytes")
           : u64_min(read_byte_limit(files, "memory.max"), read_byte_limit(files, "memory.high"));
    if (reading->limit >= LEAST_UNLIMITED_BYTES)
        return false;
    reading->hits = read_memory_hits(files);
    reading->used = read_number(files, v1 ? "memory.usage_in_bytes" : "memory.current", NULL);
    if (!load(files, "memory.stat"))
        return true;
    /* The kernel drops these pages first, so they bring the limit no nearer. */
    reading->used.value = u64_excess(
        reading->used.value, find_line(files, v1 ? "total_inactive_file" : "inactive_file").value);
    reading->anon_bytes = find_line(files, v1 ? "total_rss" : "anon");
    reading->refaults =
        find_line(files, v1 ? "total_workingset_refault_file" : "workingset_refault_file");
    reading->refaults.value +=
        find_line(files, v1 ? "total_workingset_refault_anon" : "workingset_refault_anon").value;
    return true;
}

/* Lines are "8:0 1048576" in v1, and "8:0 rbps=max wbps=1048576 ..." in v2. */
static void add_io_limits(const struct files *files, const struct io_kind *kind,
                          struct limit_reading *reading)
{
    char key[16] = " ";
    if (!files->tree->v1)
        snprintf(key, sizeof key, " %s=", kind->name);
    for (const char *line = strbuf_text(files->text);
         *line && reading->io_count < IO_LIMITS_KEPT;) {
        struct io_limit limit = {.kind = kind->name, .per_second = find(line, key).value};
        snprintf(limit.device, sizeof limit.device, "%.*s", (int)strcspn(line, " \n"), line);
        if (limit.per_second)
            reading->io[reading->io_count++] = limit;
        line = strchrnul(line, '\n');
        line += *line == '\n';
    }
}

/* A device that the cgroup has never used has no line. */
static uint64_t find_io_use(const struct files *files, const struct io_kind *kind,
                            const char *device)
{
    size_t length = strlen(device);
    for (const char *line = strbuf_text(files->text); *line;) {
        const char *end = strchrnul(line, '\n');
        const char *key = files->tree->v1 ? kind->v1_lines : kind->v2_used;
        if (strncmp(line, device, length) == 0 && line[length] == ' ' &&
            memmem(line, (size_t)(end - line), key, strlen(key)))
            return find(line, key).value;
        line = end + (*end == '\n');
    }
    return 0;
}

static bool read_io(const struct files *files, struct limit_reading *reading)
{
    bool v1 = files->tree->v1;
    size_t ends[ARRAY_COUNT(io_kinds)];
    if (!v1 && !load(files, "io.max"))
        return false;
    for (size_t i = 0; i < ARRAY_COUNT(io_kinds); i++) {
        if (!v1 || load(files, io_kinds[i].v1_limit))
            add_io_limits(files, &io_kinds[i], reading);
        ends[i] = reading->io_count;
    }
    bool loaded = !v1 && reading->io_count && load(files, "io.stat");
    for (size_t i = 0, at = 0; i < ARRAY_COUNT(io_kinds); i++) {
        if (v1 && at < ends[i])
            loaded = load(files, io_kinds[i].v1_used);
        for (; at < ends[i]; at++) {
            struct io_limit *limit = &reading->io[at];
            limit->used = none;
            if (loaded)
                limit->used =
                    (struct cell){find_io_use(files, &io_kinds[i], limit->device), QUALITY_EXACT};
        }
    }
    return reading->io_count > 0;
}

static bool read_pids(const struct files *files, struct limit_reading *reading)
{
    struct cell limit = read_number(files, "pids.max", NULL);
    if (!quality_has_value(limit.quality))
        return false;
    reading->limit = limit.value;
    reading->used = read_number(files, "pids.current", NULL);
    if (!files->tree->v1) /* from Linux 6.11 */
        reading->hits = read_number(files, "pids.events.local", "max");
    reading->hits_by_forker = !quality_has_value(reading->hits.quality);
    return true;
}

bool cgroup_read_limit(const struct cgroups *tree, enum limit_controller controller,
                       const char *path, struct strbuf *text, struct limit_reading *reading)
{
    static bool (*const readers[CONTROLLER_COUNT])(const struct files *, struct limit_reading *) = {
        [CONTROLLER_MEMORY] = read_memory,
        [CONTROLLER_IO] = read_io,
        [CONTROLLER_PIDS] = read_pids,
    };
    *reading =
        (struct limit_reading){.used = none, .anon_bytes = none, .hits = none, .refaults = none};
    return readers[controller](&(struct files){tree, path, text}, reading);
}

struct cell cgroup_read_refusals(const struct cgroups *tree, const char *path, struct strbuf *text)
{
    return read_number(&(struct files){tree, path, text}, "pids.events", "max");
}

struct cell cgroup_read_oom_kills(const struct cgroups *tree, const char *path, struct strbuf *text)
{
    return read_number(&(struct files){tree, path, text},
                       tree->v1 ? "memory.oom_control" : "memory.events", "oom_kill");
}

void cgroup_name_device(const struct os *os, char device[DEVICE_NAME_SIZE], struct strbuf *text)
{
    static const char key[] = "DEVNAME=";
    if (file_read_record(os, text, "%s/dev/block/%s/uevent", os->sys_root, device) != 0)
        return;
    const char *name = strstr(strbuf_text(text), key);
    if (name)
        snprintf(device, DEVICE_NAME_SIZE, "%.*s", (int)strcspn(name + strlen(key), "\n"),
                 name + strlen(key));
}
