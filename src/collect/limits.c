/*
 * A limit is read once for each frame in which a task under it has a row. Its counters are running
 * totals, so the start of a run reads the whole tree once, for their baselines.
 */
#include "collect/limits.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/mem.h"
#include "model/cgroup_rows.h"

#define DISCOVERY_LIMIT 512
#define CGROUPS_KEPT 8192
/* Cgroups without a limit are looked at again in turn, at this pace. */
#define RECHECK_STEP_NS (20 * NS_PER_MS)
#define MOST_RECHECK_AGE_NS (5 * NS_PER_S)

#define FIELDS_OF_LIMITS                                                                           \
    fields_union(FIELDS_MEMORY_LIMIT, FIELDS(FIELD_IO_CGROUP, FIELD_PIDS_CGROUP))

struct counter {
    uint64_t total;
    uint64_t round; /* in which it was read; 0 if never */
};

struct io_counter {
    uint64_t key; /* the device and the kind of limit */
    struct counter used;
};

/* One cgroup in one controller's tree. */
struct cgroup {
    char *path;
    uint64_t id;
    uint64_t round, read_ns; /* when it was last needed, and when its files were last read */
    bool limited, was_unlimited, hits_by_forker;
    struct counter hits, refaults, refusals;
    VEC(struct io_counter) io;
    /* Of this round. */
    uint64_t limit;
    struct cell used, anon_bytes, new_hits, new_refaults;
    struct breakdown *io_use; /* in the round's arena */
    struct cell io_share;     /* of its most used limit, as FIELD_CGROUP_IO_PCT has it */
    bool listed;
};

struct limits {
    struct source base;
    struct map cgroups; /* by controller and path */
    struct arena arena;
    uint64_t round, now_ns, elapsed_ns;
    size_t needed_count, last_needed_count;
    bool had_frame; /* the last round was a frame's, not a start's */
    bool knows_all; /* a cgroup that it does not know was made after the start */
};

/* Whether work in a cgroup between two readings would have had a row, and so a reading. */
static bool sees_all_work(const struct limits *limits)
{
    const struct scope *scope = &limits->base.context->scope;
    return scope_is_machine(scope) || scope_is_named(scope) || scope->target->kind == TARGET_CGROUP;
}

/* `from_zero`: a counter that was never read can only have begun to count of late. */
static struct cell advance(const struct limits *limits, struct counter *counter, struct cell now,
                           bool from_zero)
{
    struct counter before = *counter;
    if (!quality_has_value(now.quality))
        return now;
    *counter = (struct counter){now.value, limits->round};
    bool remade = now.value < before.total;
    struct cell added = {remade ? now.value : now.value - before.total, QUALITY_EXACT};
    if (!added.value || (before.round && before.round + 1 == limits->round && !remade))
        return added;
    return sees_all_work(limits) && (before.round || from_zero)
               ? (struct cell){added.value, QUALITY_ESTIMATED}
               : CELL_GAP;
}

static struct counter *io_counter_of(struct cgroup *cgroup, const struct io_limit *limit)
{
    uint64_t key = hash_text(hash_text(0, limit->device), limit->kind);
    VEC_FOREACH (counter, &cgroup->io)
        if (counter->key == key)
            return &counter->used;
    return &vec_push(&cgroup->io, (struct io_counter){.key = key})->used;
}

static void take_io(struct limits *limits, struct cgroup *cgroup, struct limit_reading *reading,
                    bool is_new)
{
    struct procfs *procfs = &limits->base.context->procfs;
    cgroup->io_use = NULL;
    cgroup->io_share = (struct cell){0, QUALITY_EXACT};
    for (struct io_limit *limit = reading->io; limit < reading->io + reading->io_count; limit++) {
        struct cell used = advance(limits, io_counter_of(cgroup, limit), limit->used, is_new);
        double allowed = (double)limit->per_second * (double)limits->elapsed_ns / NS_PER_S;
        cgroup->io_share.quality = quality_worse(cgroup->io_share.quality, used.quality);
        if (!limits->elapsed_ns || allowed >= 0x1p63)
            continue;
        cgroup->io_share.value =
            u64_max(cgroup->io_share.value, (uint64_t)(1e4 * (double)used.value / allowed));
        char spelled[32];
        snprintf(spelled, sizeof spelled, "%s=%" PRIu64, limit->kind, limit->per_second);
        cgroup_name_device(procfs->os, limit->device, &procfs->text);
        struct breakdown_entry entry = {KEY_OF({.text = limit->device}, {.text = spelled}),
                                        {(uint64_t)(allowed + .5), used.value}};
        cgroup->io_use = breakdown_add(cgroup->io_use, &limits->arena,
                                       &field_table[FIELD_CGROUP_IO_LIMITS].key, &entry);
    }
}

static void read_cgroup(struct limits *limits, enum limit_controller controller,
                        struct cgroup *cgroup)
{
    struct context *context = limits->base.context;
    struct limit_reading reading;
    bool is_new = limits->knows_all && !cgroup->read_ns;
    cgroup->read_ns = limits->now_ns;
    cgroup->limited = cgroup_read_limit(&context->labels.limit_trees[controller], controller,
                                        cgroup->path, &context->procfs.text, &reading);
    if (!cgroup->limited) { /* these go on counting unread */
        cgroup->was_unlimited = true;
        cgroup->refaults = (struct counter){0};
        cgroup->io.count = 0;
        return;
    }
    cgroup->limit = reading.limit;
    cgroup->used = reading.used;
    cgroup->anon_bytes = reading.anon_bytes;
    cgroup->hits_by_forker = reading.hits_by_forker;
    cgroup->new_hits = reading.hits_by_forker ? (struct cell){0, QUALITY_EXACT}
                                              : advance(limits, &cgroup->hits, reading.hits,
                                                        is_new || cgroup->was_unlimited);
    cgroup->new_refaults = advance(limits, &cgroup->refaults, reading.refaults, is_new);
    take_io(limits, cgroup, &reading, is_new);
}

static struct cgroup *get_cgroup(struct limits *limits, enum limit_controller controller,
                                 const char *path)
{
    struct map_entry *entry = map_insert(&limits->cgroups, hash_text(controller, path), NULL);
    struct cgroup *cgroup = entry->pointer;
    if (!cgroup) {
        cgroup = entry->pointer = mem_zeroed(1, sizeof *cgroup);
        *cgroup = (struct cgroup){.path = mem_strdup(path), .id = cgroup_row_id(path)};
    }
    if (cgroup->round == limits->round)
        return cgroup;
    uint64_t age_ns = u64_min(limits->last_needed_count * RECHECK_STEP_NS, MOST_RECHECK_AGE_NS);
    /* One that has just got a task may have just got its limit. */
    if (cgroup->limited || cgroup->round + 1 != limits->round ||
        limits->now_ns - cgroup->read_ns >= age_ns)
        read_cgroup(limits, controller, cgroup);
    cgroup->round = limits->round;
    cgroup->listed = false;
    limits->needed_count++;
    return cgroup;
}

static bool binds_more(enum limit_controller controller, const struct cgroup *a,
                       const struct cgroup *b)
{
    if (controller == CONTROLLER_IO)
        return a->io_share.value > b->io_share.value;
    if (!a->new_hits.value != !b->new_hits.value)
        return a->new_hits.value;
    return u64_excess(a->limit, a->used.value) < u64_excess(b->limit, b->used.value);
}

/* The forks of a v2 cgroup that lacks the controller count in the nearest ancestor that has it. */
static void add_refusals(struct limits *limits, const char *path, struct cgroup *limiter)
{
    struct context *context = limits->base.context;
    char *ancestor = mem_strdup(path);
    for (bool done = false; !done;) {
        struct cgroup *forker = get_cgroup(limits, CONTROLLER_PIDS, ancestor);
        if (forker->refusals.round == limits->round)
            break;
        struct cell total = cgroup_read_refusals(&context->labels.limit_trees[CONTROLLER_PIDS],
                                                 ancestor, &context->procfs.text);
        done = quality_has_value(total.quality) || forker == limiter || !cgroup_ascend(ancestor);
        if (done)
            cell_merge(&limiter->new_hits,
                       advance(limits, &forker->refusals, total, limits->knows_all));
    }
    free(ancestor);
}

/* Of the limits on that cgroup and its ancestors, the one that binds it; or NULL. */
static struct cgroup *find_limit(struct limits *limits, enum limit_controller controller,
                                 const char *path)
{
    const struct cgroups *tree = &limits->base.context->labels.limit_trees[controller];
    bool inherits = !(controller == CONTROLLER_IO && tree->v1);
    struct cgroup *best = NULL;
    char *ancestor = mem_strdup(path);
    do {
        struct cgroup *cgroup = get_cgroup(limits, controller, ancestor);
        if (cgroup->limited && (!best || binds_more(controller, cgroup, best)))
            best = cgroup;
    } while (inherits && cgroup_ascend(ancestor));
    free(ancestor);
    if (best && best->hits_by_forker)
        add_refusals(limits, path, best);
    return best;
}

static void set_memory_limit(struct frame *frame, struct row *row, const struct cgroup *cgroup)
{
    row_set(frame, row, FIELD_CGROUP_MEMORY_LIMIT_BYTES,
            (struct cell){cgroup->limit, QUALITY_EXACT});
    row_set(frame, row, FIELD_CGROUP_MEMORY_CHARGED_BYTES, cgroup->used);
}

static void list_cgroup(struct frame *frame, enum limit_controller controller,
                        const struct cgroup *cgroup)
{
    struct row *row = frame_cgroup_row(frame, cgroup->path);
    if (controller == CONTROLLER_MEMORY) {
        set_memory_limit(frame, row, cgroup);
        row_set(frame, row, FIELD_CGROUP_MEMORY_HITS, cgroup->new_hits);
        row_set(frame, row, FIELD_CGROUP_ANON_BYTES, cgroup->anon_bytes);
        row_set(frame, row, FIELD_CGROUP_REFAULTS, cgroup->new_refaults);
    } else if (controller == CONTROLLER_IO) {
        row_set(frame, row, FIELD_CGROUP_IO_PCT, cgroup->io_share);
        row_set(frame, row, FIELD_CGROUP_IO_LIMITS, (struct cell){0, cgroup->io_share.quality});
        for (size_t i = 0; i < breakdown_count(cgroup->io_use); i++) {
            const struct breakdown_entry *entry = &cgroup->io_use->entries[i];
            if (quality_has_value(cgroup->io_share.quality))
                row_add_entry(frame, row, FIELD_CGROUP_IO_LIMITS, entry->key, entry->values);
        }
    } else {
        row_set(frame, row, FIELD_CGROUP_PIDS_LIMIT, (struct cell){cgroup->limit, QUALITY_EXACT});
        row_set(frame, row, FIELD_CGROUP_PIDS, cgroup->used);
        row_set(frame, row, FIELD_CGROUP_FORKS_REFUSED, cell_close(cgroup->new_hits));
    }
}

static void add_controller(struct limits *limits, enum limit_controller controller,
                           const struct interval *interval, struct frame *frame)
{
    static const enum field_id links[CONTROLLER_COUNT] = {[CONTROLLER_MEMORY] = FIELD_MEMORY_CGROUP,
                                                          [CONTROLLER_IO] = FIELD_IO_CGROUP,
                                                          [CONTROLLER_PIDS] = FIELD_PIDS_CGROUP};
    const struct labels *labels = &limits->base.context->labels;
    VEC(struct cgroup *) binding = {0};
    const char *last_path = NULL;
    struct cgroup *cgroup = NULL;
    for (size_t i = 0; i < interval->tasks.count; i++) {
        const char *path = labels_limit_cgroup(labels, interval->tasks.items[i], controller);
        if (!path)
            continue;
        if (!last_path || strcmp(path, last_path) != 0) /* neighbours mostly share it */
            cgroup = find_limit(limits, controller, path);
        last_path = path;
        if (!cgroup)
            continue;
        struct row *row = &frame->tasks.items[i].row;
        row_set(frame, row, links[controller], (struct cell){cgroup->id, QUALITY_EXACT});
        if (controller == CONTROLLER_MEMORY)
            set_memory_limit(frame, row, cgroup);
        if (!cgroup->listed)
            vec_push(&binding, cgroup);
        cgroup->listed = true;
    }
    VEC_FOREACH (each, &binding)
        list_cgroup(frame, controller, *each);
    vec_free(&binding);
}

/* A chosen target is as near a limit as the nearest of its tasks. */
static void set_total(struct frame *frame)
{
    const field_set of_process = FIELDS(FIELD_FD_LIMIT, FIELD_FD_PCT);
    VEC_FOREACH (task, &frame->tasks) {
        const struct field_values *process = row_values_of(&task->row, FIELD_FD_LIMIT);
        row_combine_fields(frame, &frame->total, task->row.fields, FIELDS_MEMORY_LIMIT, OVER_TASKS);
        row_combine_fields(frame, &frame->total, process,
                           fields_common(of_process, field_values_given(process)), OVER_TASKS);
    }
}

static void free_cgroup(struct cgroup *cgroup)
{
    free(cgroup->path);
    vec_free(&cgroup->io);
    free(cgroup);
}

static void forget_unneeded(struct limits *limits)
{
    struct map kept = {0};
    MAP_FOREACH (entry, &limits->cgroups) {
        if (((struct cgroup *)entry->pointer)->round == limits->round)
            map_insert(&kept, entry->key, NULL)->pointer = entry->pointer;
        else
            free_cgroup(entry->pointer);
    }
    map_free(&limits->cgroups);
    limits->cgroups = kept;
    limits->knows_all = false;
}

static void begin_round(struct limits *limits, uint64_t elapsed_ns)
{
    if (limits->cgroups.count > CGROUPS_KEPT)
        forget_unneeded(limits);
    arena_free(&limits->arena);
    limits->arena = (struct arena){0};
    limits->round++;
    limits->now_ns = u64_max(context_now_ns(limits->base.context), 1);
    limits->elapsed_ns = elapsed_ns;
    limits->last_needed_count = elapsed_ns && limits->had_frame ? limits->needed_count : 0;
    limits->had_frame = elapsed_ns;
    limits->needed_count = 0;
}

static void add_fields(struct source *source, struct interval *interval, struct frame *frame)
{
    struct limits *limits = (struct limits *)source;
    if (!fields_overlap(frame->fields, FIELDS_OF_LIMITS))
        return;
    begin_round(limits, frame->elapsed_ns);
    for (enum limit_controller controller = 0; controller < CONTROLLER_COUNT; controller++)
        if (source->context->labels.limit_trees[controller].mounted)
            add_controller(limits, controller, interval, frame);
    if (!scope_is_machine(&source->context->scope))
        set_total(frame);
}

static void take_baselines(struct source *source)
{
    struct limits *limits = (struct limits *)source;
    const struct context *context = source->context;
    if (!context->run->running || !fields_overlap(context->run->fields, FIELDS_OF_LIMITS))
        return;
    begin_round(limits, 0);
    limits->knows_all = false;
    bool whole = true;
    for (enum limit_controller controller = 0; controller < CONTROLLER_COUNT; controller++) {
        name_list paths = {0};
        if (context->labels.limit_trees[controller].mounted)
            cgroups_list(&context->labels.limit_trees[controller], DISCOVERY_LIMIT, &paths);
        whole &= paths.count < DISCOVERY_LIMIT;
        for (size_t i = 0; i < u64_min(paths.count, DISCOVERY_LIMIT); i++)
            find_limit(limits, controller, paths.items[i]);
        name_list_free(&paths);
    }
    limits->knows_all = whole;
}

static void close_limits(struct source *source)
{
    struct limits *limits = (struct limits *)source;
    MAP_FOREACH (entry, &limits->cgroups)
        free_cgroup(entry->pointer);
    map_free(&limits->cgroups);
    arena_free(&limits->arena);
    free(limits);
}

struct source *limits_open(struct context *context)
{
    static const struct source_ops ops = {
        .close = close_limits,
        .set_running = take_baselines,
        .add_fields = add_fields,
    };
    struct limits *limits = mem_zeroed(1, sizeof *limits);
    limits->base = (struct source){.ops = &ops, .context = context};
    return &limits->base;
}
