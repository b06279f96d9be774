#include "ui/panes/sleeps.h"

#include "table/sleep_groups.h"
#include "ui/ui.h"
#include "ui/widgets/chrome.h"

#define LABEL_WIDTH 9

static sleep_group_list list_groups(struct ui *ui)
{
    const struct frame *frame = ui_frame(ui);
    sleep_group_list groups = {0};
    struct subset subset = {0};
    if (!frame || !task_view_selected_subset(&ui->tasks, &subset) || subset.by_cpu)
        return groups;
    VEC_FOREACH (task, &frame->tasks)
        if (row_breakdown(&task->row, FIELD_ASLEEP_AT) && subset_has_task(&subset, &task->info))
            sleep_groups_add(&groups, frame, &task->row, task_key_of(&task->info));
    sleep_groups_sort(&groups);
    return groups;
}

bool sleeps_exist(struct ui *ui)
{
    sleep_group_list groups = list_groups(ui);
    bool any = groups.count;
    vec_free(&groups);
    return any;
}

bool sleeps_draw_brief(struct ui *ui, struct pen *pen)
{
    sleep_group_list groups = list_groups(ui);
    struct strbuf frames = {0};
    bool any = groups.count;
    if (any) {
        sleep_group_append_frames(&frames, &groups.items[0], false);
        if (!frames.length)
            sleep_group_append_frames(&frames, &groups.items[0], true);
        pen_text(pen, INK_DIM, " asleep in ");
        pen_text(pen, INK_TEXT, strbuf_text(&frames));
    }
    strbuf_free(&frames);
    vec_free(&groups);
    return any;
}

static void draw_frames(struct ui *ui, struct rect *area, const struct sleep_group *group,
                        bool kernel)
{
    struct strbuf text = {0};
    sleep_group_append_frames(&text, group, kernel);
    if (text.length && area->height > 0) {
        struct rect right = *area;
        struct pen label = pen_at(&ui->canvas, rect_cut_left(&right, LABEL_WIDTH));
        pen_text(&label, INK_DIM, kernel ? "  kernel" : "  user");
        chrome_hint(&ui->canvas, &right, kernel ? INK_DIM : INK_TEXT, strbuf_text(&text));
        rect_cut_top(area, area->height - right.height);
    }
    strbuf_free(&text);
}

bool sleeps_draw(struct ui *ui, struct rect area)
{
    sleep_group_list groups = list_groups(ui);
    struct strbuf title = {0};
    bool any = groups.count;
    for (size_t i = 0; i < groups.count && area.height > 0; i++) {
        struct pen pen = pen_next_line(&ui->canvas, &area);
        strbuf_clear(&title);
        sleep_group_append_title(&title, &groups.items[i], ui->canvas.ascii);
        pen_text(&pen, INK_TEXT | STYLE_BOLD, strbuf_text(&title));
        if (groups.count > 1)
            pen_right(&pen, INK_DIM, "stack %zu of %zu", i + 1, groups.count);
        draw_frames(ui, &area, &groups.items[i], false);
        draw_frames(ui, &area, &groups.items[i], true);
    }
    strbuf_free(&title);
    vec_free(&groups);
    return any;
}
