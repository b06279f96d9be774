#include "profile/tree.h"

#include <string.h>

#include "base/hash.h"
#include "profile/match.h"
#include "profile/walk.h"

/* The child of `parent` that `step` leads to, which is made like `model` if it is new. */
static uint32_t descend(struct profile_tree *tree, struct map *paths, uint32_t parent,
                        uint64_t step, const struct profile_node *model)
{
    uint64_t path_key = hash_mix(tree->nodes.items[parent].path_key, step) | 1;
    struct map_entry *entry = map_insert(paths, path_key, NULL);
    if (!entry->number) {
        entry->number = tree->nodes.count;
        struct profile_node *node = vec_push(&tree->nodes, *model);
        node->path_key = path_key;
        node->parent = parent;
        node->depth = tree->nodes.items[parent].depth + 1;
        tree->depth = (uint32_t)u64_max(tree->depth, node->depth);
    }
    return (uint32_t)entry->number;
}

static int compare_siblings(const void *left, const void *right)
{
    const struct profile_node *a = *(struct profile_node *const *)left;
    const struct profile_node *b = *(struct profile_node *const *)right;
    if (a->parent != b->parent)
        return ORDER(a->parent, b->parent);
    return a->process_name && b->process_name
               ? strcmp(a->process_name, b->process_name)
               : profile_function_compare(&a->function, &b->function);
}

static void add_up(struct profile_tree *tree)
{
    for (size_t i = tree->nodes.count; i-- > 0;) {
        struct profile_node *node = &tree->nodes.items[i];
        struct profile_node *parent = &tree->nodes.items[node->parent];
        node->samples = u64_sum(node->samples, node->self_samples);
        node->weight = u64_sum(node->weight, node->self_weight);
        node->before += node->self_before;
        if (i > 0) {
            parent->before += node->before;
            parent->samples = u64_sum(parent->samples, node->samples);
            parent->weight = u64_sum(parent->weight, node->weight);
        }
    }
}

static void lay_out(struct profile_tree *tree)
{
    struct profile_node *nodes = tree->nodes.items;
    VEC(struct profile_node *) order = {0};
    for (size_t i = 1; i < tree->nodes.count; i++)
        vec_push(&order, &nodes[i]);
    /* By parent first, so each parent has its place before its children get theirs. */
    vec_sort(&order, compare_siblings);
    struct profile_node *previous = NULL;
    VEC_FOREACH (item, &order) {
        struct profile_node *node = *item;
        if (previous && previous->parent == node->parent) {
            previous->next_sibling = (uint32_t)(node - nodes);
            node->start_weight = u64_sum(previous->start_weight, previous->weight);
        } else {
            nodes[node->parent].first_child = (uint32_t)(node - nodes);
            node->start_weight = nodes[node->parent].start_weight;
        }
        previous = node;
    }
    vec_free(&order);
}

struct builder {
    struct profile_tree *tree;
    bool by_process;
    const struct profile_match *match; /* NULL unless two profiles are compared */
    struct map paths;
    VEC(uint64_t) steps; /* for each function of the walk */
};

static uint32_t leaf_of(struct builder *builder, const struct profile_walk *walk)
{
    const struct profile_match *match = builder->match;
    vec_reserve(&builder->steps, walk->functions.count);
    while (builder->steps.count < walk->functions.count) {
        const struct profile_function *function = &walk->functions.items[builder->steps.count];
        vec_push(&builder->steps, match ? profile_match_function(match, function) : function->key);
    }
    uint32_t at = 0;
    if (builder->by_process) {
        const char *name = task_process_name(walk->task);
        at = descend(builder->tree, &builder->paths, at,
                     match ? profile_match_process(match, name) : hash_text(0, name),
                     &(struct profile_node){.process_name = name});
    }
    for (uint32_t level = walk->depth; level-- > 0;) {
        uint32_t function = walk->stack[level];
        at = descend(builder->tree, &builder->paths, at, builder->steps.items[function],
                     &(struct profile_node){.function = walk->functions.items[function]});
    }
    return at;
}

/* With a `baseline_scale`, the weights are the baseline's. */
static void add_stacks(struct builder *builder, const struct profile_query *query,
                       const double *baseline_scale)
{
    struct profile_tree *tree = builder->tree;
    size_t first_new = tree->nodes.count;
    struct profile_walk walk;
    for (profile_walk_init(&walk, query, WALK_ALL_FRAMES); profile_walk_next(&walk);) {
        uint32_t at = leaf_of(builder, &walk);
        struct profile_node *leaf = &tree->nodes.items[at];
        if (baseline_scale) {
            leaf->self_before += (double)walk.hit->weight * *baseline_scale;
        } else {
            leaf->self_samples = u64_sum(leaf->self_samples, walk.hit->samples);
            leaf->self_weight = u64_sum(leaf->self_weight, walk.hit->weight);
        }
    }
    if (!baseline_scale)
        tree->totals = walk.totals;
    for (size_t i = first_new; i < tree->nodes.count; i++)
        profile_walk_label(&walk, &tree->nodes.items[i].function);
    profile_walk_free(&walk);
    vec_free(&builder->steps);
}

static struct builder begin(struct profile_tree *tree, bool by_process)
{
    *tree = (struct profile_tree){0};
    vec_push(&tree->nodes, (struct profile_node){0});
    return (struct builder){.tree = tree, .by_process = by_process};
}

static void finish(struct builder *builder)
{
    add_up(builder->tree);
    lay_out(builder->tree);
    map_free(&builder->paths);
}

void profile_tree_build(struct profile_tree *tree, const struct profile_query *query,
                        bool by_process)
{
    struct builder builder = begin(tree, by_process);
    add_stacks(&builder, query, NULL);
    finish(&builder);
}

void profile_tree_compare(struct profile_tree *tree, const struct profile_side *before,
                          const struct profile_side *after, bool by_process)
{
    struct profile_match match;
    profile_match_init(&match, before, after);
    struct builder builder = begin(tree, by_process);
    builder.match = &match;
    add_stacks(&builder, &after->query, NULL);
    tree->compared = match.comparable;
    if (match.comparable) {
        double scale = match.after_divisor / match.before_divisor;
        add_stacks(&builder, &before->query, &scale);
    }
    finish(&builder);
    profile_match_free(&match);
}

uint32_t profile_tree_find(const struct profile_tree *tree, uint64_t path_key)
{
    for (uint32_t i = 0; i < tree->nodes.count; i++)
        if (tree->nodes.items[i].path_key == path_key)
            return i;
    return 0;
}

void profile_tree_free(struct profile_tree *tree)
{
    vec_free(&tree->nodes);
}
