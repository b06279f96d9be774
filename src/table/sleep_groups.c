#include "table/sleep_groups.h"

#include "base/units.h"
#include "model/earlier_edges.h"

/* A sum also has the stacks of sleeps that have ended. The present one's time tells it from those.
 */
static const char *present_frames(const struct row *row, uint64_t asleep_ns)
{
    const struct breakdown *stacks = row_breakdown(row, FIELD_ASLEEP_AT);
    struct sleep_stack nearest = {.ns = UINT64_MAX};
    for (size_t i = 0; i < breakdown_count(stacks); i++) {
        struct sleep_stack stack = sleep_stack_of(&stacks->entries[i]);
        stack.ns = u64_max(stack.ns, asleep_ns) - u64_min(stack.ns, asleep_ns);
        nearest = stack.ns < nearest.ns ? stack : nearest;
    }
    return nearest.frames;
}

void sleep_groups_add(sleep_group_list *groups, const struct frame *frame, const struct row *row,
                      struct task_key task)
{
    struct cell asleep_ns = row_get(frame, row, FIELD_ASLEEP_FOR_NS);
    const char *frames = present_frames(row, u64_min(asleep_ns.value, frame->elapsed_ns));
    if (!frames || asleep_ns.value < u64_min(frame->elapsed_ns, NS_PER_S))
        return;
    bool blocked = breakdown_total(row_breakdown(row, FIELD_WAITS_FOR), EDGE_PART_BLOCKED_NS) > 0;
    struct sleep_group added = {task.name, task.tid, asleep_ns, 1, blocked, frames};
    VEC_FOREACH (group, groups) {
        if (group->blocked != blocked || strcmp(group->frames, frames) != 0)
            continue;
        added.count = ++group->count;
        if (asleep_ns.value > group->asleep_ns.value)
            *group = added;
        return;
    }
    vec_push(groups, added);
}

static int compare_groups(const void *left, const void *right)
{
    const struct sleep_group *a = left, *b = right;
    if (a->blocked != b->blocked)
        return a->blocked ? -1 : 1;
    int order = ORDER(b->asleep_ns.value, a->asleep_ns.value);
    return order ? order : ORDER(a->tid, b->tid);
}

void sleep_groups_sort(sleep_group_list *groups)
{
    vec_sort(groups, compare_groups);
}

void sleep_group_append_title(struct strbuf *out, const struct sleep_group *group, bool ascii)
{
    strbuf_printf(out, "%s (%d)", group->name, group->tid);
    if (group->count > 1)
        strbuf_printf(out, " and %zu more, the longest", group->count - 1);
    strbuf_printf(out, "%s asleep for %s%s", group->count > 1 ? "" : ",",
                  group->asleep_ns.quality == QUALITY_EXACT ? "" : "at least ",
                  units_duration(group->asleep_ns.value, ascii).text);
}

void sleep_group_append_frames(struct strbuf *out, const struct sleep_group *group, bool kernel)
{
    const size_t mark = strlen(SLEEP_STACK_KERNEL_MARK);
    const char *joint = "";
    for (size_t end = strlen(group->frames); end > 0;) {
        const char *gap = memrchr(group->frames, SLEEP_STACK_SEPARATOR, end);
        const char *name = gap ? gap + 1 : group->frames;
        size_t length = (size_t)(group->frames + end - name);
        bool marked =
            length > mark && memcmp(name + length - mark, SLEEP_STACK_KERNEL_MARK, mark) == 0;
        if (marked == kernel) {
            strbuf_printf(out, "%s%.*s", joint, (int)(marked ? length - mark : length), name);
            joint = " < ";
        }
        end = gap ? (size_t)(gap - group->frames) : 0;
    }
}
