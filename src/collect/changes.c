#include "collect/changes.h"

#include <string.h>

/* With more, the screen would be too far ahead of what is measured, so the caller waits. */
#define MOST_QUEUED 4

static bool holds_command(struct context *context)
{
    struct proc_stat stat;
    return context->scope.target->kind == TARGET_COMMAND && context->scope.named.count &&
           procfs_read_stat(&context->procfs, context->scope.named.items[0]->tid, 0, &stat) &&
           stat.forked_only;
}

static void start(struct pipeline *pipeline)
{
    struct context *context = pipeline->context;
    context_drain(context);
    pipeline->run->command_held = holds_command(context);
    pipeline_start(pipeline);
    SLOTS_FOREACH (slot, &context->events)
        context->events.slots[slot].excess = 0;
}

/* The new events and those that go, in groups that stay apart. It borrows them all. */
static event_list join_events(const struct event_table *table, const event_list *events)
{
    event_list both = {0};
    uint32_t last_group = 0;
    VEC_FOREACH (event, events)
        last_group = (uint32_t)u64_max(last_group, event->group);
    for (size_t i = 0; i < table->shown_count; i++) {
        struct event *old = vec_push(&both, table->slots[table->shown_slots[i]].event);
        old->group += old->group ? last_group : 0;
    }
    VEC_FOREACH (event, events) {
        size_t i = 0;
        while (i < table->shown_count && strcmp(both.items[i].name, event->name) != 0)
            i++;
        *(i < table->shown_count ? &both.items[i] : vec_push(&both, *event)) = *event;
    }
    return both;
}

/* One read ends the events that go, and is the baseline of those that come. */
static bool add_events(struct pipeline *pipeline, const event_list *events)
{
    struct context *context = pipeline->context;
    event_list both = join_events(&context->events, events);
    bool overlap =
        context->run->open && both.count > events->count && both.count <= FRAME_EVENT_LIMIT;
    planner_set_events(pipeline->plan, context, overlap ? &both : events);
    vec_free(&both);
    pipeline_cut(pipeline, true);
    return overlap;
}

/* Returns whether the change is complete. */
static bool make(struct pipeline *pipeline, struct queued_change *change)
{
    if (change->kind == CHANGE_START) {
        start(pipeline);
    } else if (change->kind == CHANGE_STOP || change->kind == CHANGE_CUT) {
        pipeline_cut(pipeline, change->kind == CHANGE_CUT);
    } else if (change->kind == CHANGE_EVENTS) {
        bool some_go = add_events(pipeline, &change->events);
        event_table_show(&pipeline->context->events, &change->events);
        *change = (struct queued_change){CHANGE_DROP_EVENTS, .events = change->events};
        return !some_go;
    } else {
        planner_set_events(pipeline->plan, pipeline->context, &change->events);
    }
    return true;
}

void changes_make(struct changes *changes)
{
    struct queued_change *first = changes->queue.items;
    while (changes->queue.count && !changes->pipeline->run->closing) {
        if (!make(changes->pipeline, first))
            continue;
        event_list_free(&first->events);
        memmove(first, first + 1, --changes->queue.count * sizeof *first);
    }
}

/* A key that is held down must not cost a scan for each repeat. */
static void enqueue(struct changes *changes, struct queued_change change)
{
    struct queued_change *last =
        changes->queue.count ? &changes->queue.items[changes->queue.count - 1] : NULL;
    if (last && last->kind == CHANGE_START && change.kind == CHANGE_STOP) {
        changes->queue.count--;
    } else if (last && last->kind == CHANGE_EVENTS && change.kind == CHANGE_EVENTS) {
        event_list_free(&last->events);
        last->events = change.events;
    } else if (!last || last->kind == CHANGE_DROP_EVENTS || change.kind != CHANGE_CUT) {
        vec_push(&changes->queue, change); /* any other would make that cut */
    }
}

void changes_flush(struct changes *changes)
{
    while (changes->pipeline->run->closing) {
        pipeline_flush(changes->pipeline);
        changes_make(changes);
    }
}

void changes_ask(struct changes *changes, enum change_kind kind, const event_list *events)
{
    struct queued_change change = {kind, .ends_interval = changes->counting};
    for (size_t i = 0; events && i < events->count; i++)
        event_copy(vec_push(&change.events, (struct event){0}), &events->items[i]);
    enqueue(changes, change);
    changes->counting = kind == CHANGE_START || (changes->counting && kind != CHANGE_STOP);
    changes_make(changes);
    if (changes->queue.count > MOST_QUEUED)
        changes_flush(changes);
}

size_t changes_count_cuts(const struct changes *changes)
{
    size_t count = 0;
    VEC_FOREACH (change, &changes->queue)
        count += change->ends_interval;
    return count;
}

void changes_free(struct changes *changes)
{
    VEC_FOREACH (change, &changes->queue)
        event_list_free(&change->events);
    vec_free(&changes->queue);
}
