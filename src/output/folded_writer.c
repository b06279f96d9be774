/* Folded stacks, as flame graph tools read them: "process;outermost;...;innermost WEIGHT". */
#include <inttypes.h>

#include "base/text.h"
#include "output/writer.h"
#include "profile/tree.h"

static void append_frame_name(struct strbuf *path, const struct profile_node *node)
{
    const struct profile_function *function = &node->function;
    size_t start = path->length;
    if (node->process_name) {
        text_append_inert(path, *node->process_name ? node->process_name : "[unnamed]");
    } else if (function->symbol) {
        text_append_inert(path, function->label);
        strbuf_puts(path, function->inlined ? "_[i]" : function->object->kernel ? "_[k]" : "");
    } else {
        bool bracketed = function->object->name[0] == '[';
        strbuf_puts(path, bracketed ? "" : "[");
        text_append_inert(path, function->object->name);
        strbuf_puts(path, bracketed ? "" : "]");
    }
    for (size_t i = start; i < path->length; i++)
        if (path->bytes[i] == ';')
            path->bytes[i] = ':';
}

/* Recurses no deeper than PROFILE_WALK_DEPTH_LIMIT and the process. */
static void write_children(struct strbuf *out, const struct profile_tree *tree, uint32_t parent,
                           struct strbuf *path)
{
    size_t parent_length = path->length;
    for (uint32_t child = tree->nodes.items[parent].first_child; child;
         child = tree->nodes.items[child].next_sibling) {
        const struct profile_node *node = &tree->nodes.items[child];
        strbuf_puts(path, parent ? ";" : "");
        append_frame_name(path, node);
        if (node->self_weight)
            strbuf_printf(out, "%s %" PRIu64 "\n", strbuf_text(path), node->self_weight);
        write_children(out, tree, child, path);
        strbuf_set_length(path, parent_length);
    }
}

static void write_stacks(const struct writer_context *context, struct frame *summary)
{
    struct profile_tree tree;
    struct strbuf path = {0};
    profile_tree_build(&tree, &(struct profile_query){.frames = &summary, .frame_count = 1}, true);
    write_children(context->text, &tree, 0, &path);
    strbuf_free(&path);
    profile_tree_free(&tree);
}

const struct writer folded_writer = {.summary = write_stacks};
