#include "collect/route.h"

#include <string.h>

#include "collect/rig.h"

static bool wants_symbols(const struct rig *rig, pid_t pid)
{
    const struct collection *collection = &rig->collection;
    if (!follower_tracks_mappings(&rig->follower) || pid <= 0)
        return false;
    if (collection->kind != SOURCE_CPU || !scope_is_named(&collection->scope) ||
        collection->scope.target->tids.count)
        return true;
    const struct task *leader = registry_find(&collection->registry, pid);
    return leader && leader->chosen;
}

static void on_fork(struct rig *rig, const struct record *record)
{
    struct collection *collection = &rig->collection;
    bool is_process = record->pid == record->tid;
    /* Nothing more will be heard of a child that does not inherit our events. */
    if (is_process && collection->kind == SOURCE_TASK && scope_is_named(&collection->scope) &&
        !collection->scope.target->follow_children)
        return;
    struct task *creator;
    struct task *child = registry_apply_fork(&collection->registry, record, &creator);
    if (!child || child->birth_handled)
        return;
    child->birth_handled = true;
    if (creator) {
        identity_inherit(&collection->identity, creator, child, record->time_ns);
        scope_note_birth(&collection->scope, creator, child);
    }
    if (collection->kind == SOURCE_TASK)
        follower_inherit(&rig->follower, child);
    if (is_process && creator && wants_symbols(rig, record->pid))
        symbols_note_fork(rig->sampler.symbols, record->creator.pid, record->pid);
    struct ledger *ledger = collection_ledger_at(collection, record->time_ns);
    if (is_process && ledger && collection_sees_births(collection))
        ledger->spawns.value += scope_contains(&collection->scope, child, record->time_ns);
}

static void on_name(struct rig *rig, const struct record *record)
{
    struct task *task = registry_apply_name(&rig->collection.registry, record);
    if (!task || !record->name.exec)
        return;
    if (wants_symbols(rig, record->pid))
        symbols_note_exec(rig->sampler.symbols, record->pid);
    if (rig->collection.kind == SOURCE_TASK) { /* it may be another thread under the leader's id */
        follower_inherit(&rig->follower, task);
        rig->follower.changed = true;
    }
    if (rig->collection.kind == SOURCE_TASK && task->exit_recorded) {
        task->exit_recorded = false;
        task->succeeded = true;
        task->adopted = false;
        memset(task->tap_claims, 0, sizeof task->tap_claims);
    }
}

static void on_mapping(struct rig *rig, const struct record_mapping *record, uint64_t time_ns)
{
    struct mapping mapping = {
        .start = record->start,
        .length = record->length,
        .file_offset = record->file_offset,
        .device_major = record->device_major,
        .device_minor = record->device_minor,
        .inode = record->inode,
        .inode_generation = record->inode_generation,
        .path = record->path,
        .time_ns = time_ns,
    };
    if (wants_symbols(rig, (pid_t)record->pid))
        symbols_note_mapping(rig->sampler.symbols, (pid_t)record->pid, &mapping);
}

static void on_exit_record(struct rig *rig, const struct record *record, int cpu)
{
    struct task *task = registry_apply_exit(&rig->collection.registry, record, cpu);
    if (!task)
        return;
    task->exit_recorded = true;
    follower_note_exit(&rig->follower, task);
    rig->member_exited |= task->chosen;
}

static void on_loss(struct rig *rig, const struct record *record)
{
    struct ledger *ledger = collection_ledger_at(&rig->collection, record->time_ns);
    rig->records_lost = true;
    if (ledger) {
        ledger_add(&ledger->spawns, CELL_DOUBT);
        ledger->remarks |= REMARK_LOST;
        ledger->missed_by |= FROM_THREADS | FROM_PROC;
    }
    if (follower_tracks_mappings(&rig->follower))
        symbols_note_loss(rig->sampler.symbols);
}

void route_record(void *context, const struct record *record, int cpu, enum channel channel)
{
    struct rig *rig = context;
    if (channel == CHANNEL_SAMPLES) {
        sampler_on_record(&rig->sampler, record, cpu);
        return;
    }
    switch (record->kind) {
    case RECORD_FORK:
        on_fork(rig, record);
        break;
    case RECORD_NAME:
        on_name(rig, record);
        break;
    case RECORD_MAPPING:
        on_mapping(rig, record->mapping, record->time_ns);
        break;
    case RECORD_EXIT:
        on_exit_record(rig, record, cpu);
        break;
    case RECORD_LOST:
        on_loss(rig, record);
        __attribute__((fallthrough));
    case RECORD_SAMPLE:
    case RECORD_THROTTLE:
        RIG_CALL(rig, on_record, record, cpu);
        break;
    default:
        break;
    }
}
