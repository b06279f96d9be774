#include "collect/cpu/group.h"

#include <errno.h>

static int fd_of(const struct cpu_group *group, enum fixed_member member)
{
    return group->members.items[member].fd;
}

int cpu_group_add(struct cpu_group *group, const struct perf_event_attr *attr, size_t slot)
{
    const struct perf_port *port = group->stream->port;
    int leader_fd = group->members.count ? fd_of(group, MEMBER_CLOCK) : -1;
    struct member member = {.fd = perf_open(port, attr, -1, group->cpu, leader_fd), .slot = slot};
    int status = member.fd < 0 ? member.fd : perf_get_id(port, member.fd, &member.id);
    if (status == 0 && attr->sample_period)
        status = stream_connect(group->stream, CHANNEL_TASKS, group->cpu, member.fd);
    if (status < 0)
        perf_close(port, &member.fd);
    else
        vec_push(&group->members, member);
    return status;
}

void cpu_group_remove(struct cpu_group *group, size_t index)
{
    perf_close(group->stream->port, &group->members.items[index].fd);
    for (size_t i = index + 1; i < group->members.count; i++)
        group->members.items[i - 1] = group->members.items[i];
    group->members.count--;
}

static int add_samplers(struct cpu_group *group, uint64_t timer_ns)
{
    struct perf_event_attr *attr = &group->sampler_attr;
    *attr = perf_software_attr(PERF_COUNT_SW_CONTEXT_SWITCHES);
    attr->sample_period = 1;
    attr->sample_type = RECORD_SAMPLE_BASE | PERF_SAMPLE_READ | PERF_SAMPLE_CGROUP;
    attr->read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID;
    attr->sample_id_all = 1;
    int status = cpu_group_add(group, attr, SLOT_NONE);
    if (status == -EINVAL) { /* before Linux 5.7, or built without it */
        attr->sample_type &= ~(uint64_t)PERF_SAMPLE_CGROUP;
        status = cpu_group_add(group, attr, SLOT_NONE);
    }
    struct perf_event_attr timer = *attr;
    timer.config = PERF_COUNT_SW_CPU_CLOCK;
    timer.sample_period = timer_ns;
    /* On a tickless idle CPU the timer would be throttled, which freezes the whole group. */
    timer.exclude_idle = 1;
    return status < 0 ? status : cpu_group_add(group, &timer, SLOT_NONE);
}

int cpu_group_open(struct cpu_group *group, const struct stream *stream, int cpu, uint64_t timer_ns)
{
    *group = (struct cpu_group){.stream = stream, .cpu = cpu};
    struct perf_event_attr clock = perf_software_attr(PERF_COUNT_SW_CPU_CLOCK);
    clock.disabled = 1;
    clock.pinned = 1;
    clock.read_format = PERF_GROUP_FORMAT;
    struct perf_event_attr switches = perf_software_attr(PERF_COUNT_SW_CONTEXT_SWITCHES);
    int status = cpu_group_add(group, &clock, SLOT_NONE);
    if (status == 0)
        status = add_samplers(group, timer_ns);
    if (status == 0)
        status = cpu_group_add(group, &switches, SLOT_NONE);
    if (status < 0)
        cpu_group_close(group);
    return status;
}

void cpu_group_close(struct cpu_group *group)
{
    while (group->members.count)
        cpu_group_remove(group, group->members.count - 1);
    vec_free(&group->members);
}

void cpu_group_set_enabled(const struct cpu_group *group, bool enabled)
{
    perf_set_enabled(group->stream->port, fd_of(group, MEMBER_CLOCK), enabled);
}

void cpu_group_restart(const struct cpu_group *group)
{
    cpu_group_set_enabled(group, false);
    cpu_group_set_enabled(group, true);
}

void cpu_group_set_timer(const struct cpu_group *group, uint64_t period_ns)
{
    perf_set_period(group->stream->port, fd_of(group, MEMBER_TIMER), period_ns);
}

void cpu_group_sample_switches(const struct cpu_group *group, bool wanted)
{
    perf_set_enabled(group->stream->port, fd_of(group, MEMBER_SWITCH_SAMPLER), wanted);
}

int cpu_group_read(const struct cpu_group *group, uint64_t counts[PERF_GROUP_LIMIT])
{
    struct perf_group_reading reading;
    int status = perf_read_group(group->stream->port, fd_of(group, MEMBER_CLOCK), &reading);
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
    for (size_t i = 0; i < value_count; i++)
        if (values[i].id == member->id)
            return values[i].count;
    return 0;
}

void cpu_group_match(const struct cpu_group *group, const struct perf_value *values,
                     size_t value_count, uint64_t counts[PERF_GROUP_LIMIT])
{
    for (size_t i = 0; i < group->members.count; i++) {
        const struct member *member = &group->members.items[i];
        bool in_place = i < value_count && values[i].id == member->id;
        counts[i] = u64_max(member->charged,
                            in_place ? values[i].count : count_of(member, values, value_count));
    }
}
