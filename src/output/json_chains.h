/* Who waits for whom, as members of JSON objects. docs/reference/waits-for.md lists them. */
#pragma once

#include "diagnose/wait_graph.h"
#include "table/row.h"

/* `chain`, `chain_end`, `deadlock` and `waiters`. The row is of a table of the graph's frame. */
void json_chain_write(struct strbuf *out, struct wait_graph *graph, const struct table_row *row);
void json_cycles_write(struct strbuf *out, struct wait_graph *graph);
