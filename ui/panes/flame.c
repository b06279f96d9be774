#include "ui/panes/flame.h"

#include <math.h>
#include <string.h>

#include "base/hash.h"
#include "base/mem.h"
#include "ui/panes/samples.h"
#include "ui/ui.h"
#include "ui/widgets/chrome.h"

#define SLIGHT_CHANGE 0.1
#define LARGE_CHANGE 0.4

static struct flame_pane *synced(struct ui *ui)
{
    struct flame_pane *pane = ui->flame;
    if (pane->stamp != ui->samples.stamp) {
        pane->stamp = ui->samples.stamp;
        profile_tree_free(&pane->tree);
        if (ui->samples.compares)
            profile_tree_compare(&pane->tree, &(struct profile_side){ui->samples.baseline_query, 0},
                                 &(struct profile_side){ui->samples.query, 0}, true);
        else
            profile_tree_build(&pane->tree, &ui->samples.query, true);
    }
    return pane;
}

static const struct profile_node *node_of(const struct flame_pane *pane, uint64_t path)
{
    return &pane->tree.nodes.items[profile_tree_find(&pane->tree, path)];
}

static const char *name_of(const struct profile_node *node)
{
    if (node->depth == 0)
        return "all";
    if (node->process_name)
        return node->process_name;
    return node->function.label ? node->function.label : node->function.object->name;
}

static bool matches(const struct flame_pane *pane, const struct profile_node *node)
{
    return pane->search.text[0] && node->depth > 0 && strcasestr(name_of(node), pane->search.text);
}

/* Its cells when `zoomed` fills the width: none for a node outside that, or too thin to see. */
static struct rect place_node(const struct flame_pane *pane, const struct profile_node *zoomed,
                              const struct profile_node *node)
{
    struct rect line = list_row_area(&pane->levels, (int)node->depth);
    double scale = line.width / fmax((double)zoomed->weight, 1);
    double start = (double)node->start_weight - (double)zoomed->start_weight;
    int left = (int)lround(fmin(fmax(start * scale, 0), line.width));
    int right = (int)lround(fmin(fmax((start + (double)node->weight) * scale, 0), line.width));
    return (struct rect){line.x + left, line.y, right - left, 1};
}

/* From -1 for a path that is gone to 1 for a new one. */
static double change_of(const struct profile_node *node)
{
    return ((double)node->weight - node->before) /
           fmax(fmax((double)node->weight, node->before), 1);
}

static style look_of_change(const struct profile_node *node)
{
    double change = change_of(node);
    if (fabs(change) < SLIGHT_CHANGE)
        return INK_ON_GREY;
    if (change > 0)
        return change < LARGE_CHANGE ? INK_ON_PALE_RED : INK_ON_RED;
    return change > -LARGE_CHANGE ? INK_ON_PALE_BLUE : INK_ON_BLUE;
}

static style look_of(const struct flame_pane *pane, const struct profile_node *node)
{
    if (matches(pane, node))
        return INK_FLAME_MATCH;
    if (pane->tree.compared)
        return look_of_change(node);
    if (!node->function.object)
        return INK_DIM | STYLE_REVERSE;
    unsigned shade = (unsigned)(hash_text(0, name_of(node)) % FLAME_SHADES);
    return (style)((node->function.object->kernel ? INK_FLAME_KERNEL : INK_FLAME_USER) + shade);
}

static void draw_node(struct canvas *canvas, const struct profile_node *node, struct rect place,
                      style look, bool compared)
{
    struct pen pen = pen_at(canvas, place);
    pen_restyle(pen, look);
    if (canvas->colorless || place.width > 3)
        pen_text(&pen, look, "▏");
    if (pen.room.width < 2)
        return;
    if (compared && fabs(change_of(node)) >= SLIGHT_CHANGE)
        pen_text(&pen, look, change_of(node) > 0 ? "+" : "-");
    if (node->function.symbol)
        samples_draw_name(&pen, look, &node->function);
    else
        pen_text(&pen, look, name_of(node));
}

/* A stack counts once, however many of its functions match. */
static uint64_t matched_weight(const struct flame_pane *pane)
{
    bool *covered = mem_zeroed(pane->tree.nodes.count, sizeof *covered);
    uint64_t weight = 0;
    for (size_t i = 1; i < pane->tree.nodes.count; i++) {
        const struct profile_node *node = &pane->tree.nodes.items[i];
        covered[i] = covered[node->parent] || matches(pane, node);
        if (covered[i] && !covered[node->parent])
            weight = u64_sum(weight, node->weight);
    }
    free(covered);
    return weight;
}

static void draw_detail(const struct flame_pane *pane, const struct profile_node *node,
                        struct pen pen)
{
    const struct profile_totals *totals = &pane->tree.totals;
    if (pane->search.text[0])
        pen_right(&pen, INK_ACCENT, "  \"%s\" in %.1f%% ", pane->search.text,
                  100 * profile_share(totals, matched_weight(pane)));
    pen_printf(&pen, STYLE_BOLD, " %.1f%%", 100 * profile_share(totals, node->weight));
    pen_whole(&pen, INK_DIM, " (self %.1f%%)", 100 * profile_share(totals, node->self_weight));
    if (pane->tree.compared && node->before < 0.5)
        pen_whole(&pen, INK_HIGH, " new");
    else if (pane->tree.compared)
        pen_whole(&pen, STYLE_BOLD, " change %+.0f%%",
                  100 * ((double)node->weight / node->before - 1));
    pen_printf(&pen, INK_ACCENT | STYLE_BOLD, " %s%s", name_of(node),
               node->function.inlined ? " [inlined]" : "");
    if (node->function.symbol)
        pen_printf(&pen, INK_DIM, "  %s", node->function.object->name);
}

static void draw(struct ui *ui, struct rect area)
{
    struct flame_pane *pane = synced(ui);
    if (!samples_draw_heading(ui, &area, true, "flame graph", &pane->tree.totals))
        return;
    samples_offer_stacks(ui, &area, &pane->tree.totals);
    samples_tell_baseline(ui, &area, pane->tree.compared);
    const struct profile_node *selected = node_of(pane, pane->selected_path);
    const struct profile_node *zoomed = node_of(pane, pane->zoomed_path);
    draw_detail(pane, selected, pen_next_line(&ui->canvas, &area));
    pane->levels.cursor = (int)selected->depth;
    list_place(&pane->levels, pane->tree.depth + 1, area);
    VEC_FOREACH (node, &pane->tree.nodes) {
        if ((int)node->depth < pane->levels.top || (int)node->depth >= list_end(&pane->levels))
            continue;
        struct rect place = place_node(pane, zoomed, node);
        if (place.width > 0)
            draw_node(&ui->canvas, node, place,
                      node == selected ? INK_SELECTED | STYLE_BOLD : look_of(pane, node),
                      pane->tree.compared);
    }
}

static const struct profile_node *heaviest_child(const struct flame_pane *pane,
                                                 const struct profile_node *zoomed,
                                                 const struct profile_node *parent)
{
    const struct profile_node *nodes = pane->tree.nodes.items;
    const struct profile_node *best = parent;
    for (uint32_t i = parent->first_child; i; i = nodes[i].next_sibling)
        if (place_node(pane, zoomed, &nodes[i]).width > 0 &&
            (best == parent || nodes[i].weight > best->weight))
            best = &nodes[i];
    return best;
}

/* The nearest visible node of the same depth on that side. */
static const struct profile_node *neighbour(const struct flame_pane *pane,
                                            const struct profile_node *zoomed,
                                            const struct profile_node *from, bool right)
{
    const struct profile_node *best = from;
    VEC_FOREACH (node, &pane->tree.nodes) {
        if (node == from || node->depth != from->depth ||
            (node->start_weight > from->start_weight) != right ||
            place_node(pane, zoomed, node).width == 0)
            continue;
        if (best == from || (node->start_weight < best->start_weight) == right)
            best = node;
    }
    return best;
}

static void move(struct ui *ui, enum motion motion)
{
    struct flame_pane *pane = synced(ui);
    const struct profile_node *zoomed = node_of(pane, pane->zoomed_path);
    const struct profile_node *node = node_of(pane, pane->selected_path);
    if (motion == MOTION_LEFT || motion == MOTION_RIGHT)
        node = neighbour(pane, zoomed, node, motion == MOTION_RIGHT);
    pane->levels.cursor = (int)node->depth;
    list_move(&pane->levels, motion);
    for (int depth = (int)node->depth; depth < pane->levels.cursor; depth++)
        node = heaviest_child(pane, zoomed, node);
    while ((int)node->depth > pane->levels.cursor)
        node = &pane->tree.nodes.items[node->parent];
    pane->selected_path = node->path_key;
}

static bool click(struct ui *ui, int x, int y)
{
    struct flame_pane *pane = synced(ui);
    const struct profile_node *zoomed = node_of(pane, pane->zoomed_path);
    uint64_t before = pane->selected_path;
    VEC_FOREACH (node, &pane->tree.nodes) {
        if (rect_contains(pane->levels.area, x, y) &&
            rect_contains(place_node(pane, zoomed, node), x, y)) {
            pane->selected_path = node->path_key;
            return node->path_key == before;
        }
    }
    return false;
}

static bool back(struct ui *ui)
{
    struct flame_pane *pane = synced(ui);
    if (node_of(pane, pane->zoomed_path)->depth > 0)
        pane->zoomed_path = 0;
    else if (pane->search.text[0])
        pane->search = (struct prompt){0};
    else
        return false;
    return true;
}

void flame_zoom(struct ui *ui, UNUSED int unused)
{
    ui->flame->zoomed_path = ui->flame->selected_path;
}

void flame_next_match(struct ui *ui, UNUSED int unused)
{
    struct flame_pane *pane = synced(ui);
    size_t count = pane->tree.nodes.count;
    size_t from = profile_tree_find(&pane->tree, pane->selected_path);
    for (size_t step = 1; step <= count; step++) {
        const struct profile_node *node = &pane->tree.nodes.items[(from + step) % count];
        if (!matches(pane, node))
            continue;
        pane->selected_path = node->path_key;
        if (place_node(pane, node_of(pane, pane->zoomed_path), node).width == 0)
            pane->zoomed_path = node->path_key;
        return;
    }
    ui_say(ui, INK_TEXT, pane->search.text[0] ? "nothing matches" : "/ starts a search");
}

const struct profile_function *flame_selected_function(struct ui *ui)
{
    const struct profile_node *node = node_of(synced(ui), ui->flame->selected_path);
    return node->function.key ? &node->function : NULL;
}

void flame_save(struct ui *ui, UNUSED int unused)
{
    const struct sample_filter *samples = &ui->samples;
    if (profile_is_empty(&synced(ui)->tree.totals)) {
        ui_say(ui, INK_TEXT, "there are no samples to save");
        return;
    }
    struct profile_side before = {samples->baseline_query, 0};
    struct strbuf path = {0};
    struct error error = {0};
    if (!session_save_flamegraph(ui->session, &(struct profile_side){samples->query, 0},
                                 ui->flame->tree.compared ? &before : NULL, &path, &error))
        ui_say(ui, INK_ERROR, "%s", error.message);
    else if (path.length)
        ui_say(ui, INK_TEXT, "saved %s", path.bytes);
    else
        ui_say(ui, INK_TEXT, "still saving to a slow directory; the outcome is printed at the end");
    strbuf_free(&path);
}

static void free_pane(struct ui *ui)
{
    profile_tree_free(&ui->flame->tree);
}

const struct pane flame_pane = {
    .draw = draw, .move = move, .click = click, .back = back, .free = free_pane};
