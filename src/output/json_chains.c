#include "output/json_chains.h"

#include <math.h>

#include "output/json.h"
#include "output/json_findings.h"

static void write_hop(struct strbuf *out, const struct hop *hop, uint64_t blocked_ns,
                      size_t threads)
{
    json_open(out, NULL, '{');
    json_hop_write(out, hop);
    json_count(out, "blocked_ns", blocked_ns);
    json_count(out, "threads", threads);
    json_close(out, '}');
}

static void write_known(struct strbuf *out, const char *key, double number, bool known)
{
    if (known)
        json_count(out, key, (uint64_t)fmin(number, 0x1p62));
    else
        json_literal(out, key, "");
}

static void write_end(struct strbuf *out, const struct row_waits *waits)
{
    const struct party *party = &waits->end->party;
    struct activity activity = waits->activity;
    bool has_state = activity.state != FIELD_COUNT;
    json_open(out, "chain_end", '{');
    write_known(out, "pid", party->pid, party->pid > 0);
    write_known(out, "tid", party->tid, party->tid > 0);
    json_string(out, "name", party->name);
    json_string(out, "state", has_state ? strchr(field_table[activity.state].name, '.') + 1 : NULL);
    write_known(out, "state_pct", round(100 * activity.share), has_state);
    write_known(out, "asleep_for_ns", activity.asleep_for_ns, !isnan(activity.asleep_for_ns));
    json_string(out, "syscall", activity.state == FIELD_WAIT_RUNNING ? NULL : activity.syscall);
    json_string(out, "function", waits->function);
    json_close(out, '}');
}

void json_chain_write(struct strbuf *out, struct wait_graph *graph, const struct table_row *row)
{
    struct row_waits waits;
    wait_graph_read_tasks(graph, row->tasks, row->task_count, &waits);
    const struct chain *chain = &waits.chain;
    json_open(out, "chain", '[');
    for (size_t i = 0; i < chain->count; i++)
        write_hop(out, &chain->hops[i], chain->links[i].blocked_ns, chain->links[i].thread_count);
    json_close(out, ']');
    if (waits.end)
        write_end(out, &waits);
    if (chain->deadlock)
        json_bool(out, "deadlock", true);
    json_open(out, "waiters", '[');
    for (size_t i = 0; i < waits.waiter_count; i++)
        write_hop(out, &waits.waiters[i].hop, waits.waiters[i].blocked_ns,
                  waits.waiters[i].thread_count);
    json_close(out, ']');
    if (waits.waiters_left_out)
        json_count(out, "waiters_left_out", waits.waiters_left_out);
    row_waits_free(&waits);
}

void json_cycles_write(struct strbuf *out, struct wait_graph *graph)
{
    const wait_cycle_list *cycles = wait_graph_cycles(graph);
    json_open(out, "wait_cycles", '[');
    VEC_FOREACH (cycle, cycles) {
        json_open(out, NULL, '[');
        VEC_FOREACH (hop, cycle) {
            json_open(out, NULL, '{');
            json_hop_write(out, hop);
            json_close(out, '}');
        }
        json_close(out, ']');
    }
    json_close(out, ']');
}
