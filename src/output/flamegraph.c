/*
 * Each frame is a nested <svg>, which clips its own label. Places are percentages, so the graph
 * fills any window, and is whole even where scripts do not run.
 */
#include "output/flamegraph.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"
#include "base/units.h"
#include "output/flamegraph_script.h"
#include "output/text_profile.h"
#include "profile/tree.h"

enum {
    ROW_PIXELS = 16,
    HEADING_PIXELS = 92,
    FRAME_LIMIT = 50000, /* browsers crawl with more */
};

struct graph {
    struct strbuf *out;
    struct profile_tree tree;
    uint64_t least_weight; /* lighter frames are not drawn */
    size_t left_out;
};

static void append_xml(struct strbuf *out, const char *text)
{
    struct strbuf inert = {0};
    text_append_inert(&inert, text);
    for (const char *at = strbuf_text(&inert), *start = at; *at; start = at) {
        uint32_t point = text_decode(&at);
        if (point == '&' || point == '<' || point == '>')
            strbuf_puts(out, point == '&' ? "&amp;" : point == '<' ? "&lt;" : "&gt;");
        else if (point == 0xfffe || point == 0xffff) /* XML forbids them */
            strbuf_putc(out, '?');
        else
            strbuf_append(out, start, (size_t)(at - start));
    }
    strbuf_free(&inert);
}

static bool is_pseudo_frame(const struct profile_function *function)
{
    return function->symbol && function->symbol[0] == '[' &&
           strcmp(function->symbol, function->object->name) == 0;
}

static void append_name(struct strbuf *out, const struct profile_node *node, bool whole)
{
    const struct profile_function *function = &node->function;
    if (node->process_name) {
        append_xml(out, *node->process_name ? node->process_name : "[unnamed]");
    } else if (!function->object) {
        strbuf_puts(out, "all");
    } else if (!function->signature) {
        bool bracketed = function->object->name[0] == '[';
        strbuf_puts(out, bracketed ? "" : "[");
        append_xml(out, function->object->name);
        strbuf_puts(out, bracketed ? "" : "]");
    } else {
        append_xml(out, whole ? function->signature : function->label);
    }
}

static void append_weight(const struct graph *graph, double weight)
{
    if (graph->tree.totals.setup->unit == WEIGHT_EVENTS)
        strbuf_printf(graph->out, "%s events", units_grouped(weight, 0).text);
    else
        strbuf_puts(graph->out, units_duration((uint64_t)fmin(weight, 0x1p63), false).text);
}

static void write_tooltip(const struct graph *graph, const struct profile_node *node)
{
    struct strbuf *out = graph->out;
    const struct profile_function *function = &node->function;
    strbuf_puts(out, "<title>");
    append_name(out, node, true);
    if (function->symbol && !is_pseudo_frame(function)) {
        strbuf_puts(out, function->inlined ? ", inlined, in " : " in ");
        append_xml(out, function->object->name);
    }
    strbuf_printf(out, ": %.2f%%, ", 100 * profile_share(&graph->tree.totals, node->weight));
    append_weight(graph, (double)node->weight);
    strbuf_printf(out, ", %s samples", units_grouped_count(node->samples).text);
    if (graph->tree.compared && node->before > 0) {
        strbuf_printf(out, "; %+.1f%% from ", 100 * ((double)node->weight / node->before - 1));
        append_weight(graph, node->before);
    } else if (graph->tree.compared) {
        strbuf_puts(out, "; not in the baseline");
    }
    if (!function->symbol && function->object && function->object->hint) {
        strbuf_puts(out, "; ");
        append_xml(out, function->object->hint);
    }
    strbuf_puts(out, "</title>");
}

struct colour {
    int hue, saturation, lightness;
};

/* Red grew and blue shrank; full colour is twice or half as much. */
static struct colour colour_by_change(const struct profile_node *node)
{
    double doublings = node->before > 0 ? log2((double)node->weight / node->before) : 1;
    int strength = (int)lround(30 * fmin(fabs(doublings), 1));
    return (struct colour){doublings > 0 ? 0 : 215, strength ? 90 : 0, 92 - strength};
}

/* A name has the same shade wherever it stands. */
static struct colour colour_by_kind(const struct profile_node *node, enum weight_unit unit)
{
    const struct profile_function *function = &node->function;
    if (!function->symbol || is_pseudo_frame(function))
        return (struct colour){0, 0, function->object ? 76 : 86};
    int shade = (int)(hash_text(0, function->symbol) % 24);
    if (function->object->kernel)
        return (struct colour){95 + shade, 45, 70};
    return (struct colour){(unit == WEIGHT_WAIT_NS ? 195 : 16) + shade, 88,
                           function->inlined ? 82 : 68};
}

/* Recurses no deeper than PROFILE_WALK_DEPTH_LIMIT and the process. */
static void write_frames(const struct graph *graph, const struct profile_node *node,
                         uint32_t deepest)
{
    const struct profile_tree *tree = &graph->tree;
    if (node->weight < graph->least_weight)
        return;
    struct strbuf *out = graph->out;
    strbuf_printf(out,
                  "<svg x=\"%.4f%%\" width=\"%.4f%%\" y=\"%u\" height=\"%d\" data-at=\"%" PRIu64
                  " %" PRIu64 " %u\">",
                  100 * profile_share(&tree->totals, node->start_weight),
                  100 * profile_share(&tree->totals, node->weight),
                  (deepest - node->depth) * ROW_PIXELS, ROW_PIXELS, node->start_weight,
                  node->weight, node->depth);
    write_tooltip(graph, node);
    struct colour colour =
        tree->compared ? colour_by_change(node) : colour_by_kind(node, tree->totals.setup->unit);
    strbuf_printf(out, "<rect width=\"100%%\" height=\"%d\" fill=\"hsl(%d,%d%%,%d%%)\"/>",
                  ROW_PIXELS, colour.hue, colour.saturation, colour.lightness);
    strbuf_puts(out, "<text x=\"4\" y=\"12\">");
    append_name(out, node, false);
    strbuf_puts(out, "</text></svg>\n");
    for (uint32_t child = node->first_child; child; child = tree->nodes.items[child].next_sibling)
        write_frames(graph, &tree->nodes.items[child], deepest);
}

/* Returns the depth of the deepest frame that is drawn. */
static uint32_t choose_frames(struct graph *graph)
{
    for (graph->least_weight = 1;; graph->least_weight *= 2) {
        size_t drawn = 0;
        uint32_t deepest = 0;
        graph->left_out = 0;
        VEC_FOREACH (node, &graph->tree.nodes) {
            bool heavy = node->weight >= graph->least_weight;
            drawn += heavy;
            graph->left_out += !heavy && node->weight;
            deepest = heavy && node->depth > deepest ? node->depth : deepest;
        }
        if (drawn <= FRAME_LIMIT || graph->least_weight > UINT64_MAX / 2)
            return deepest;
    }
}

static void write_legend(const struct graph *graph, bool has_baseline)
{
    const struct profile_tree *tree = &graph->tree;
    struct strbuf *out = graph->out;
    if (!tree->totals.weight) {
        const char *why = profile_why_empty(&tree->totals);
        strbuf_printf(out, "No samples%s%s.", why ? ": " : "", why ? why : "");
        return;
    }
    if (tree->compared) {
        double gone = 0;
        VEC_FOREACH (node, &tree->nodes)
            gone += node->weight ? 0 : node->self_before;
        double before = tree->nodes.items[0].before;
        strbuf_printf(
            out, "Red grew and blue shrank. %.1f%% of the baseline is in stacks that are gone.",
            before > 0 ? 100 * gone / before : 0);
    } else {
        strbuf_puts(out, has_baseline ? "Not compared: the baseline has no profile of this event. "
                                      : "");
        strbuf_puts(out, "Green is the kernel, pale is inlined, grey has no name.");
    }
    if (tree->totals.samples < PROFILE_ROUGH_SAMPLES)
        strbuf_puts(out, " Few samples, so the shares are rough.");
    if (graph->left_out)
        strbuf_printf(out, " The %zu narrowest frames are not drawn.", graph->left_out);
}

static void write_heading(const struct graph *graph, const char *subject, bool has_baseline)
{
    struct strbuf *out = graph->out, sampling = {0};
    if (graph->tree.totals.setup)
        text_profile_describe(&sampling, &graph->tree.totals, false);
    else
        strbuf_puts(&sampling, "no profile was taken");
    strbuf_puts(out, "<title>");
    append_xml(out, subject);
    strbuf_puts(out, ": ");
    append_xml(out, strbuf_text(&sampling));
    strbuf_printf(out, "</title>\n<style>\n%s</style>\n", flamegraph_style);
    strbuf_printf(out, "<svg id=\"heading\"><rect width=\"100%%\" height=\"%d\" fill=\"#fff\"/>\n",
                  HEADING_PIXELS);
    strbuf_puts(out, "<svg width=\"80%\"><text id=\"title\" x=\"10\" y=\"22\">");
    append_xml(out, subject);
    strbuf_puts(out, "</text></svg>\n<text id=\"sampling\" x=\"10\" y=\"42\">");
    append_xml(out, strbuf_text(&sampling));
    strbuf_puts(out, "</text>\n<text id=\"legend\" x=\"10\" y=\"60\">");
    write_legend(graph, has_baseline);
    strbuf_puts(out, "</text>\n<text id=\"details\" x=\"10\" y=\"82\">"
                     "Click a frame to zoom; / searches; Esc resets.</text>\n"
                     "<text id=\"reset\" class=\"hidden\" x=\"88%\" y=\"22\">Reset zoom</text>\n"
                     "<text id=\"search\" x=\"99%\" y=\"22\">Search</text>\n</svg>\n");
    strbuf_free(&sampling);
}

void flamegraph_write(struct strbuf *out, const struct profile_side *profile,
                      const struct profile_side *baseline, const char *subject)
{
    struct graph graph = {.out = out};
    if (baseline)
        profile_tree_compare(&graph.tree, baseline, profile, true);
    else
        profile_tree_build(&graph.tree, &profile->query, true);
    uint32_t deepest = choose_frames(&graph);
    strbuf_printf(out,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%u\">\n",
                  HEADING_PIXELS + (deepest + 2) * ROW_PIXELS);
    strbuf_puts(out, "<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n");
    strbuf_printf(out, "<svg id=\"frames\" x=\"0.5%%\" width=\"99%%\" y=\"%d\">\n", HEADING_PIXELS);
    write_frames(&graph, graph.tree.nodes.items, deepest);
    strbuf_puts(out, "</svg>\n");
    write_heading(&graph, subject, baseline != NULL); /* last, so that it stays on top */
    if (graph.tree.totals.weight)
        strbuf_printf(out, "<script><![CDATA[\n%s]]></script>\n", flamegraph_script);
    strbuf_puts(out, "</svg>\n");
    profile_tree_free(&graph.tree);
}
