#include "output/text_chains.h"

#include <math.h>
#include <stdio.h>

#include "base/text.h"
#include "diagnose/wait_lines.h"
#include "diagnose/wording.h"

#define CYCLE_HOP_LIMIT 16

struct ranked_row {
    const struct table_row *row;
    int rank; /* 2 for one that is blocked or blocks another, 1 for other waits that hold it up */
    uint64_t ns;
};

typedef VEC(struct ranked_row) ranked_list;

static int by_rank(const void *untyped_a, const void *untyped_b)
{
    const struct ranked_row *a = untyped_a, *b = untyped_b;
    int order = ORDER(b->rank, a->rank);
    order = order ? order : ORDER(b->ns, a->ns);
    return order ? order : ORDER(a->row, b->row);
}

/*
 * A machine is full of idle waits, and its chains name those who hold others up. So both get
 * lines of their own only in a chosen target.
 */
static ranked_list rank_rows(struct wait_graph *graph, const struct table *table, bool has_target)
{
    ranked_list rows = {0};
    VEC_FOREACH (row, &table->rows) {
        struct row_waits waits;
        wait_graph_read_tasks(graph, row->tasks, row->task_count, &waits);
        struct ranked_row ranked = {row, row_waits_is_held_up(&waits), waits.chain.hops->ns};
        if (ranked.rank && (waits.start == CHAIN_FROM_BLOCKED || waits.start == CHAIN_FROM_DISK))
            ranked.rank = 2;
        else if (has_target && waits.waiter_count && waiter_group_is_blocked(waits.waiters))
            ranked = (struct ranked_row){row, 2, waits.waiters->blocked_ns / 2};
        if (has_target ? ranked.rank || waits.end || waits.waiter_count : ranked.rank == 2)
            vec_push(&rows, ranked);
        row_waits_free(&waits);
    }
    vec_sort(&rows, by_rank);
    return rows;
}

static void write_safely(const struct writer_context *context, struct strbuf *line)
{
    text_append_safe(context->text, strbuf_text(line), context->config->ascii);
    strbuf_putc(context->text, '\n');
    strbuf_free(line);
}

static void write_row(const struct writer_context *context, struct wait_graph *graph,
                      const struct table_row *row)
{
    struct row_waits waits;
    struct wait_lines lines = {0};
    struct strbuf text = {0};
    wait_graph_read_tasks(graph, row->tasks, row->task_count, &waits);
    wait_lines_add_chain(&lines, wait_graph_survey(graph), &waits, context->config->ascii);
    wait_lines_add_waiters(&lines, wait_graph_survey(graph), &waits);
    strbuf_puts(&text, "  ");
    party_describe(&(struct party){row->name, row->pid, row->tid, 0}, &text);
    write_safely(context, &text);
    VEC_FOREACH (line, &lines.list) {
        char share[sizeof "~100%"] = "";
        if (!isnan(line->share_pct))
            snprintf(share, sizeof share, "%s%.0f%%", line->mark, line->share_pct);
        strbuf_printf(&text, "    %-*s %5s %s%s%s", WAIT_LABEL_WIDTH, line->label, share,
                      line->subject, *line->detail ? " " : "", line->detail);
        write_safely(context, &text);
    }
    wait_lines_free(&lines);
    row_waits_free(&waits);
}

static void write_cycle(const struct writer_context *context, const wait_cycle *cycle)
{
    struct strbuf text = {0};
    strbuf_puts(&text, "  deadlock: ");
    party_describe(&cycle->items[cycle->count - 1].task, &text);
    for (size_t i = 0; i < cycle->count && i < CYCLE_HOP_LIMIT; i++) {
        strbuf_puts(&text, " -> ");
        party_describe(&cycle->items[i].task, &text);
    }
    if (cycle->count > CYCLE_HOP_LIMIT)
        strbuf_printf(&text, " and %zu more", cycle->count - CYCLE_HOP_LIMIT - 1);
    write_safely(context, &text);
}

void text_write_chains(const struct writer_context *context, struct frame *frame,
                       const struct table *table, size_t limit)
{
    struct wait_graph *graph = wait_graph_create(frame, &frame, 1);
    if (!graph)
        return;
    const wait_cycle_list *cycles = wait_graph_cycles(graph);
    ranked_list rows = rank_rows(graph, table, !context->run->whole_machine);
    if (rows.count || cycles->count)
        strbuf_puts(context->text, "\n  Who waits for whom\n");
    for (size_t i = 0; i < cycles->count && i < limit; i++)
        write_cycle(context, &cycles->items[i]);
    if (cycles->count > limit)
        strbuf_printf(context->text, "  and %zu more deadlocks\n", cycles->count - limit);
    for (size_t i = 0; i < rows.count && i < limit; i++)
        write_row(context, graph, rows.items[i].row);
    if (rows.count > limit)
        strbuf_printf(context->text, "  and %zu more\n", rows.count - limit);
    vec_free(&rows);
    wait_graph_destroy(graph);
}
