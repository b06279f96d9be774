#include "output/text_sleeps.h"

#include "base/text.h"
#include "table/sleep_groups.h"

static void write_line(const struct writer_context *context, const char *lead, struct strbuf *line)
{
    if (!line->length)
        return;
    strbuf_puts(context->text, lead);
    text_append_safe(context->text, strbuf_text(line), context->config->ascii);
    strbuf_putc(context->text, '\n');
    strbuf_clear(line);
}

void text_write_sleeps(const struct writer_context *context, const struct table *table,
                       size_t limit)
{
    const struct frame *frame = table->frame;
    if (fields_have(frame->unasked, FIELD_ASLEEP_AT))
        return;
    sleep_group_list groups = {0};
    VEC_FOREACH (row, &table->rows) {
        for (size_t i = 0; i < row->task_count; i++) {
            const struct task_row *task = &frame->tasks.items[row->tasks[i]];
            sleep_groups_add(&groups, frame, &task->row, task_key_of(&task->info));
        }
    }
    VEC_FOREACH (row, &frame->keyed[ROWS_OUTSIDE])
        sleep_groups_add(&groups, frame, &row->row, *row->key.members[0].task);
    sleep_groups_sort(&groups);

    struct strbuf line = {0};
    strbuf_puts(context->text, groups.count ? "\n  Where they sleep\n" : "");
    for (size_t i = 0; i < groups.count && i < limit; i++) {
        sleep_group_append_title(&line, &groups.items[i], context->config->ascii);
        write_line(context, "  ", &line);
        sleep_group_append_frames(&line, &groups.items[i], false);
        write_line(context, "    user    ", &line);
        sleep_group_append_frames(&line, &groups.items[i], true);
        write_line(context, "    kernel  ", &line);
    }
    if (groups.count > limit)
        strbuf_printf(context->text, "  and %zu more\n", groups.count - limit);
    strbuf_free(&line);
    vec_free(&groups);
}
