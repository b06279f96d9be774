#include "collect/bpf/peers.h"

#include <string.h>

#include "base/hash.h"
#include "model/fold.h"

/* The registry counts its ids from 1, and those of folded rows have the top bit. */
static uint64_t outside_id(uint64_t hash)
{
    return hash >> 2 | UINT64_C(1) << 62;
}

void peers_init(struct peers *peers, const struct rows *rows, const struct frame *frame)
{
    *peers = (struct peers){.rows = rows, .frame = frame};
    VEC_FOREACH (task, &frame->tasks)
        if (task->info.tid)
            map_insert(&peers->rows_by_tid, (uint64_t)task->info.tid, NULL)->pointer = &task->info;
}

void peers_free(struct peers *peers)
{
    map_free(&peers->rows_by_tid);
    map_free(&peers->known_by_tid);
    map_free(&peers->outsiders_by_id);
    vec_free(&peers->outsiders);
    arena_free(&peers->arena);
}

/* While the probe is on, every task of the machine is listed, also one that has just ended. */
static struct known_task *find_known(struct peers *peers, uint32_t tid)
{
    if (!peers->known_by_tid.count) {
        VEC_FOREACH (known, &peers->rows->listed)
            if ((*known)->last.tid)
                map_insert(&peers->known_by_tid, (*known)->last.tid, NULL)->pointer = *known;
    }
    return tid ? map_pointer(&peers->known_by_tid, tid) : NULL;
}

static const char *keep_name(struct peers *peers, const char name[NAME_BYTES])
{
    return memcpy(arena_alloc(&peers->arena, NAME_BYTES), name, NAME_BYTES - 1);
}

static struct task_key enter(struct peers *peers, const struct outsider *outsider)
{
    bool added;
    struct map_entry *place = map_insert(&peers->outsiders_by_id, outsider->key.id, &added);
    if (added) {
        place->number = peers->outsiders.count;
        vec_push(&peers->outsiders, *outsider);
    } else {
        peers->outsiders.items[place->number].weight_ns += outsider->weight_ns;
        peers->outsiders.items[place->number].awaited |= outsider->awaited;
    }
    return peers->outsiders.items[place->number].key;
}

/* The first of them that lives, or 0. */
static uint32_t living_ancestor(struct peers *peers, const __u32 ancestors[ANCESTOR_LIMIT])
{
    uint32_t pid = 0;
    for (size_t i = 0; i < ANCESTOR_LIMIT && !pid; i++) {
        const struct known_task *known = find_known(peers, ancestors[i]);
        pid = known && !known->exited_ns ? ancestors[i] : 0;
    }
    return pid;
}

static struct outsider describe_known(struct peers *peers, struct known_task *known,
                                      uint64_t weight_ns)
{
    const struct totals *last = &known->last;
    const struct known_task *leader = find_known(peers, last->pid);
    /* A sleeper of the target has a row in other frames, and a sum must know it for the same. */
    const struct task *task = identities_task_in_scope(peers->rows->identities, known);
    return (struct outsider){
        .key = {task ? task->id : outside_id(hash_mix(last->born_ns, last->tid)),
                (int32_t)last->pid, (int32_t)last->tid, keep_name(peers, last->name)},
        .process_name = keep_name(peers, (leader ? leader : known)->last.name),
        .known = known,
        .ppid = last->ppid,
        .ended = known->exited_ns,
        .weight_ns = weight_ns,
    };
}

static struct task_key name_thread(struct peers *peers, uint32_t tid, uint64_t weight_ns,
                                   bool awaited)
{
    const struct task_info *info = tid ? map_pointer(&peers->rows_by_tid, tid) : NULL;
    if (info)
        return task_key_of(info);
    struct known_task *known = find_known(peers, tid);
    if (!known)
        return (struct task_key){.name = ""};
    struct outsider outsider = describe_known(peers, known, weight_ns);
    outsider.awaited = awaited;
    return enter(peers, &outsider);
}

struct task_key peers_name_thread(struct peers *peers, uint32_t tid, uint64_t weight_ns)
{
    return name_thread(peers, tid, weight_ns, true);
}

bool peers_have_row(const struct peers *peers, uint32_t tid)
{
    return tid && map_find(&peers->rows_by_tid, tid);
}

void peers_name_waiter(struct peers *peers, uint32_t tid, uint64_t weight_ns)
{
    name_thread(peers, tid, weight_ns, false);
}

void peers_name_parent(struct peers *peers, const struct outsider *child)
{
    name_thread(peers, child->ppid, child->weight_ns, child->awaited);
}

/* One of several brief processes like these, whose key will become that of their folded row. */
static const struct task_info *find_folded(const struct frame *frame, const struct peer *group)
{
    size_t count = 0;
    VEC_FOREACH (task, &frame->tasks) {
        const struct task_info *info = &task->info;
        if (info->process_exited && info->tid == info->pid && info->born_ns >= frame->start_ns &&
            info->ended_ns - info->born_ns < FOLD_LIFETIME_NS &&
            (!group->ancestors[0] || info->ppid == (int32_t)group->ancestors[0]) &&
            strncmp(info->process_name, group->name.text, NAME_BYTES) == 0 && ++count == 2)
            return info;
    }
    return NULL;
}

struct task_key peers_name(struct peers *peers, const struct edge *edge, uint64_t weight_ns)
{
    const struct peer *peer = &edge->peer;
    bool young = !(edge->flags & EDGE_LONG_LIVED);
    const struct task_info *info = peer->tid ? map_pointer(&peers->rows_by_tid, peer->tid)
                                   : young && !peer->pid ? find_folded(peers->frame, peer)
                                                         : NULL;
    if (info && (!peer->pid || info->pid == (int32_t)peer->pid))
        return task_key_of(info);
    struct known_task *known = find_known(peers, peer->tid ? peer->tid : peer->pid);
    known = known && known->last.pid == peer->pid ? known : NULL;
    uint32_t ancestor = living_ancestor(peers, peer->ancestors);
    struct outsider outsider = {.ended = young && !known, .weight_ns = weight_ns};
    if (known && peer->tid) {
        outsider = describe_known(peers, known, weight_ns);
    } else {
        const char *name = keep_name(peers, peer->name.text);
        uint64_t hash = hash_text(hash_mix(peer->pid ? peer->pid : ancestor, peer->tid), name);
        outsider.key =
            (struct task_key){outside_id(hash), (int32_t)peer->pid, (int32_t)peer->tid, name};
        outsider.process_name = name;
        outsider.ppid = known ? known->last.ppid : 0;
    }
    if (ancestor)
        outsider.ppid = ancestor;
    outsider.awaited = edge->via != VIA_CPU;
    return enter(peers, &outsider);
}

bool peers_take_outsider(struct peers *peers, uint64_t least_ns, struct outsider *taken)
{
    struct outsider *heaviest = NULL;
    VEC_FOREACH (outsider, &peers->outsiders)
        if (!outsider->has_row && (!heaviest || outsider->weight_ns > heaviest->weight_ns))
            heaviest = outsider;
    if (!heaviest || heaviest->weight_ns < least_ns)
        return false;
    heaviest->has_row = true;
    *taken = *heaviest;
    return true;
}
