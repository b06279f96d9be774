/* A profile's stacks merged from the outermost caller in: a flame graph, or folded stacks. */
#pragma once

#include "profile/diff.h"

/* Links are indices into the tree's nodes. Node 0 is the root, so as a link 0 means none. */
struct profile_node {
    uint64_t path_key;        /* the same for the same path at every refresh; 0 for the root */
    const char *process_name; /* set in the nodes of processes alone; untrusted */
    struct profile_function function; /* all zeroes in the root and in the nodes of processes */
    uint32_t parent;
    uint32_t first_child; /* siblings go by name, so a graph holds still between refreshes */
    uint32_t next_sibling;
    uint32_t depth;        /* 0 for the root */
    uint64_t self_samples; /* of the stacks that end here, like `self_weight` */
    uint64_t self_weight;
    uint64_t samples; /* of the stacks that pass through or end here, like `weight` */
    uint64_t weight;
    uint64_t start_weight; /* its left edge in a flame graph whose width is the root's weight */
    /* Only from profile_tree_compare: the baseline's `weight` and `self_weight`, on this basis. */
    double before, self_before;
};

struct profile_tree {
    struct profile_totals totals;
    VEC(struct profile_node) nodes; /* at least the root; parents come before their children */
    uint32_t depth;                 /* of the deepest node */
    bool compared;                  /* with a baseline that sampled the same event */
};

/* Overwrites `tree`. With `by_process` the root's children are process names, as in perf. */
void profile_tree_build(struct profile_tree *tree, const struct profile_query *query,
                        bool by_process);
/*
 * The tree of `after`, with what each path weighed in `before`. A path that only the baseline has
 * is a node of no weight.
 */
void profile_tree_compare(struct profile_tree *tree, const struct profile_side *before,
                          const struct profile_side *after, bool by_process);
/* The node of that path, or the root if it is gone. */
uint32_t profile_tree_find(const struct profile_tree *tree, uint64_t path_key);
void profile_tree_free(struct profile_tree *tree);
