#include "collect/cpu/group.h"

#include <errno.h>
#include <string.h>

static int fd_of(const struct cpu_group *group, enum fixed_member member)
{
    return group->members.items[member].fd;
}

/* The first member leads. */
static int add_member(struct cpu_group *group, struct perf_event_attr attr, struct member member)
{
    const struct perf_port *port = group->stream->port;
    if (group->leader_fd < 0) {
        attr.disabled = attr.pinned = 1;
        attr.read_format = PERF_GROUP_FORMAT;
    }
    if (attr.sample_period)
        record_set_format(&attr);
    member.place = group->members.count;
    member.fd = perf_open(port, &attr, -1, group->cpu, group->leader_fd);
    int status = member.fd < 0 ? member.fd : perf_get_id(port, member.fd, &member.id);
    if (status == 0 && attr.sample_period)
        status = stream_connect(group->stream, CHANNEL_TASKS, group->cpu, member.fd);
    if (status < 0) {
        perf_close(port, &member.fd);
        return status;
    }
    group->leader_fd = group->leader_fd < 0 ? member.fd : group->leader_fd;
    vec_push(&group->members, member);
    return 0;
}

int cpu_group_add(struct cpu_group *group, const struct perf_event_attr *attr, size_t slot)
{
    return add_member(group, *attr, (struct member){.slot = slot});
}

void cpu_group_remove(struct cpu_group *group, size_t index)
{
    perf_close(group->stream->port, &group->members.items[index].fd);
    for (size_t i = index + 1; i < group->members.count; i++) {
        group->members.items[i - 1] = group->members.items[i];
        group->members.items[i - 1].place--;
    }
    group->members.count--;
}

static int add_fixed_members(struct cpu_group *group, uint64_t timer_ns)
{
    struct perf_event_attr clock = perf_software_attr(PERF_COUNT_SW_CPU_CLOCK);
    struct perf_event_attr switches = perf_software_attr(PERF_COUNT_SW_CONTEXT_SWITCHES);
    int status = cpu_group_add(group, &clock, SLOT_NONE);
    if (status < 0)
        return status;
    struct perf_event_attr *attr = &group->sampler_attr;
    *attr = switches;
    attr->sample_period = 1;
    attr->sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_CGROUP;
    attr->read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID;
    status = cpu_group_add(group, attr, SLOT_NONE);
    if (status == -EINVAL) { /* before Linux 5.7, or built without it */
        attr->sample_type &= ~(uint64_t)PERF_SAMPLE_CGROUP;
        status = cpu_group_add(group, attr, SLOT_NONE);
    }
    struct perf_event_attr timer = *attr;
    timer.config = PERF_COUNT_SW_CPU_CLOCK;
    timer.sample_period = timer_ns;
    /* On a tickless idle CPU the timer would be throttled, which freezes the whole group. */
    timer.exclude_idle = 1;
    status = status < 0 ? status : cpu_group_add(group, &timer, SLOT_NONE);
    return status < 0 ? status : cpu_group_add(group, &switches, SLOT_NONE);
}

/* The kernel leaves disabled members out when it checks that a group fits. */
static int add_hardware(struct cpu_group *group, const struct event_table *events, slot_set set,
                        size_t clock)
{
    int status = 0;
    SLOT_SET_FOREACH (slot, set) {
        struct perf_event_attr attr = layout_attr(events, slot, group->cpu);
        attr.disabled = clock != MEMBER_CLOCK;
        struct member member = {.slot = slot, .hardware = true, .clock = clock};
        status = status < 0 ? status : add_member(group, attr, member);
    }
    return status;
}

static int add_turn(struct cpu_group *group, const struct event_table *events, slot_set set)
{
    struct perf_event_attr attr = perf_software_attr(PERF_COUNT_SW_CPU_CLOCK);
    attr.disabled = 1;
    size_t clock = group->members.count;
    int status = add_member(group, attr, (struct member){.slot = SLOT_NONE, .clock = clock});
    return status < 0 ? status : add_hardware(group, events, set, clock);
}

static void set_turn_enabled(const struct cpu_group *group, bool enabled)
{
    size_t clock = MEMBER_CLOCK;
    VEC_FOREACH (member, &group->members)
        if (member->hardware && member->slot != SLOT_NONE &&
            slot_set_has(group->layout.turns[group->turn], member->slot))
            clock = member->clock;
    VEC_FOREACH (member, &group->members)
        if (member->clock == clock)
            perf_set_enabled(group->stream->port, member->fd, enabled);
}

/*
 * A hardware event leads if there is one. Top-down needs that, and up to Linux 6.1 the kernel waits
 * for an RCU grace period whenever a hardware event joins a group of software ones.
 */
static int add_members(struct cpu_group *group, const struct event_table *events, uint64_t timer_ns)
{
    slot_set always = group->layout.always;
    int status = 0;
    if (always) {
        struct member leader = {.hardware = true};
        struct perf_event_attr attr = layout_leader(events, always, group->cpu, &leader.slot);
        always &= leader.slot == SLOT_NONE ? always : ~slot_set_of(leader.slot);
        status = add_member(group, attr, leader);
    }
    status = status < 0 ? status : add_fixed_members(group, timer_ns);
    if (status == 0 && group->layout.always) { /* the fixed members keep their indexes */
        struct member *members = group->members.items, leader = members[0];
        memmove(members, members + 1, MEMBER_FIRST_EVENT * sizeof *members);
        members[MEMBER_FIRST_EVENT] = leader;
    }
    status = status < 0 ? status : add_hardware(group, events, always, MEMBER_CLOCK);
    for (size_t turn = 0; turn < group->layout.turn_count && status == 0; turn++)
        status = add_turn(group, events, group->layout.turns[turn]);
    return status;
}

int cpu_group_open(struct cpu_group *group, const struct context *context, int cpu,
                   const struct layout *layout, uint64_t timer_ns)
{
    *group = (struct cpu_group){
        .stream = &context->stream, .cpu = cpu, .leader_fd = -1, .layout = *layout};
    int status = add_members(group, &context->events, timer_ns);
    if (status < 0)
        cpu_group_close(group);
    else if (layout->turn_count)
        set_turn_enabled(group, true);
    return status;
}

void cpu_group_close(struct cpu_group *group)
{
    /* Last, or its members would for a moment count as groups of their own. */
    VEC_FOREACH (member, &group->members)
        if (member->fd != group->leader_fd)
            perf_close(group->stream->port, &member->fd);
    if (group->members.count)
        perf_close(group->stream->port, &group->leader_fd);
    vec_free(&group->members);
}

uint64_t cpu_group_seen_ns(const struct cpu_group *group, const struct member *member,
                           const uint64_t *counts)
{
    uint64_t clock_ns =
        u64_excess(counts[member->clock], group->members.items[member->clock].charged);
    int64_t seen_ns = (int64_t)clock_ns + member->correction_ns;
    return seen_ns > 0 ? (uint64_t)seen_ns : 0;
}

void cpu_group_continue(struct cpu_group *group, const struct cpu_group *old,
                        const uint64_t *counts)
{
    uint64_t uncharged_ns = counts[MEMBER_CLOCK] - old->members.items[MEMBER_CLOCK].charged;
    for (size_t i = 0; i < group->members.count; i++) {
        struct member *member = &group->members.items[i];
        if (member->hardware && member->clock == MEMBER_CLOCK)
            member->correction_ns = -(int64_t)uncharged_ns;
        for (size_t j = 0; j < old->members.count; j++) {
            const struct member *before = &old->members.items[j];
            if (i < MEMBER_FIRST_EVENT ? i != j
                                       : member->slot == SLOT_NONE || member->slot != before->slot)
                continue;
            member->carried = counts[j];
            member->charged = before->charged;
            member->at_cut = before->at_cut;
            if (member->hardware)
                member->correction_ns += (int64_t)cpu_group_seen_ns(old, before, counts);
        }
    }
}

void cpu_group_set_enabled(struct cpu_group *group, bool enabled)
{
    group->anchor = (struct clock_anchor){0};
    perf_set_enabled(group->stream->port, group->leader_fd, enabled);
}

void cpu_group_restart(struct cpu_group *group)
{
    cpu_group_set_enabled(group, false);
    cpu_group_set_enabled(group, true);
}

void cpu_group_next_turn(struct cpu_group *group)
{
    set_turn_enabled(group, false);
    group->turn = (group->turn + 1) % group->layout.turn_count;
    set_turn_enabled(group, true);
    cpu_group_restart(group);
}

void cpu_group_set_timer(const struct cpu_group *group, uint64_t period_ns)
{
    perf_set_period(group->stream->port, fd_of(group, MEMBER_TIMER), period_ns);
}

void cpu_group_sample_switches(const struct cpu_group *group, bool wanted)
{
    perf_set_enabled(group->stream->port, fd_of(group, MEMBER_SWITCH_SAMPLER), wanted);
}

size_t cpu_group_counters_in_use(const struct cpu_group *group)
{
    const struct layout *layout = &group->layout;
    return (size_t)__builtin_popcountll(layout->always |
                                        (layout->turn_count ? layout->turns[group->turn] : 0));
}

int cpu_group_read(const struct cpu_group *group, uint64_t counts[PERF_GROUP_LIMIT])
{
    struct perf_group_reading reading;
    int status = perf_read_group(group->stream->port, group->leader_fd, &reading);
    if (status < 0)
        return status;
    if (reading.member_count != group->members.count)
        return -ENODEV;
    cpu_group_match(group, reading.values, reading.member_count, counts);
    return 0;
}

static uint64_t count_of(const struct member *member, const struct perf_value *values,
                         size_t value_count)
{
    if (member->place < value_count && values[member->place].id == member->id)
        return values[member->place].count;
    for (size_t i = 0; i < value_count; i++)
        if (values[i].id == member->id)
            return values[i].count;
    return 0;
}

bool cpu_group_parse(const struct cpu_group *group, const struct record *record,
                     struct sample *sample)
{
    const struct member *clock = &group->members.items[MEMBER_CLOCK];
    return record_parse_sample(record, &group->sampler_attr, sample) &&
           clock->place < sample->value_count && sample->values[clock->place].id == clock->id;
}

void cpu_group_restamp(const struct cpu_group *group, struct record *record)
{
    const struct member *clock = &group->members.items[MEMBER_CLOCK];
    struct sample sample;
    if (record->writer_id != group->members.items[MEMBER_TIMER].id &&
        cpu_group_parse(group, record, &sample))
        record->time_ns = stream_check_stamp(group->stream, record->time_ns, group->anchor,
                                             clock->carried + sample.values[clock->place].count);
}

void cpu_group_match(const struct cpu_group *group, const struct perf_value *values,
                     size_t value_count, uint64_t counts[PERF_GROUP_LIMIT])
{
    for (size_t i = 0; i < group->members.count; i++) {
        const struct member *member = &group->members.items[i];
        counts[i] =
            u64_max(member->charged, member->carried + count_of(member, values, value_count));
    }
}
