#include "diagnose/growth.h"

#include <math.h>

/* Growth is steady from this many steps on, if none of them is half of it... */
#define LEAST_STEPS 4
/* ...and less than this share was given back. */
#define GIVEN_BACK_SHARE 0.25
#define RECENT_NS (5.0 * NS_PER_S)

static double change_of(const struct frame *frame, const struct row *row)
{
    return (double)(int64_t)row_get(frame, row, FIELD_ANON_CHANGE_BYTES).value;
}

static void add_change(struct growths *growths, const struct frame *frame, uint64_t process_id,
                       double bytes)
{
    double ns = (double)frame->elapsed_ns;
    double rate = bytes * (double)NS_PER_S / ns;
    if (!map_find(&growths->index, process_id)) {
        if (bytes < 0)
            return;
        map_insert(&growths->index, process_id, NULL)->number = growths->list.count;
        uint64_t began = u64_excess(frame->clocks[FRAME_CLOCK_WALL].value_ns, frame->elapsed_ns);
        vec_push(&growths->list,
                 (struct growth){process_id, began, .elapsed_ns = ns,
                                 .recent_bytes_per_s = rate * exp(-ns / RECENT_NS)});
    }
    struct growth *growth = &growths->list.items[map_find(&growths->index, process_id)->number];
    growth->recent_bytes_per_s += rate * (1 - exp(-ns / RECENT_NS));
    growth->grown_bytes += bytes;
    growth->given_back_bytes += fmax(-bytes, 0);
    growth->largest_step_bytes = fmax(growth->largest_step_bytes, bytes);
    if (bytes > 0) {
        growth->steps++;
        growth->quiet_ns = 0;
    }
}

/* A pause ends it once that is three times as long as the usual one. */
static bool has_ended(const struct growth *growth)
{
    double usual_pause_ns = (growth->elapsed_ns - growth->quiet_ns) / growth->steps;
    return growth->quiet_ns > 2.5 * usual_pause_ns ||
           growth->given_back_bytes > GIVEN_BACK_SHARE * growth->grown_bytes;
}

void growths_add(struct growths *growths, const struct frame *frame)
{
    double ns = (double)frame->elapsed_ns;
    if (ns <= 0)
        return;
    VEC_FOREACH (growth, &growths->list) {
        growth->elapsed_ns += ns;
        growth->quiet_ns += ns;
        growth->recent_bytes_per_s *= exp(-ns / RECENT_NS);
    }
    struct map seen = {0};
    VEC_FOREACH (task, &frame->tasks) {
        double bytes = task->info.pid ? change_of(frame, &task->row) : 0;
        if (bytes != 0 && row_brings_process(&task->row, &seen))
            add_change(growths, frame, task->info.process_id, bytes);
    }
    map_free(&seen);
    map_clear(&growths->index);
    size_t kept = 0;
    VEC_FOREACH (growth, &growths->list) {
        if (has_ended(growth))
            continue;
        map_insert(&growths->index, growth->process_id, NULL)->number = kept;
        growths->list.items[kept++] = *growth;
    }
    growths->list.count = kept;
}

void growths_free(struct growths *growths)
{
    vec_free(&growths->list);
    map_free(&growths->index);
}

const struct growth *growths_find_steady(const struct growths *growths, uint64_t process_id)
{
    const struct map_entry *entry = growths ? map_find(&growths->index, process_id) : NULL;
    const struct growth *growth = entry ? &growths->list.items[entry->number] : NULL;
    return growth && growth->steps >= LEAST_STEPS &&
                   growth->largest_step_bytes < growth->grown_bytes / 2
               ? growth
               : NULL;
}
