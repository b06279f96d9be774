#include "ui/panes/sleeps.h"

#include "ui/state/stuck_threads.h"
#include "ui/ui.h"
#include "ui/widgets/chrome.h"

#define LABEL_WIDTH 9

bool sleeps_draw_brief(struct ui *ui, struct pen *pen)
{
    sleep_group_list groups = stuck_threads_list(&ui->tasks, ui_frame(ui));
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

void sleeps_draw_groups(struct ui *ui, const sleep_group_list *groups, struct rect area)
{
    struct strbuf title = {0};
    for (size_t i = 0; i < groups->count && area.height > 0; i++) {
        struct pen pen = pen_next_line(&ui->canvas, &area);
        strbuf_clear(&title);
        sleep_group_append_title(&title, &groups->items[i], ui->canvas.ascii);
        pen_text(&pen, INK_TEXT | STYLE_BOLD, strbuf_text(&title));
        if (groups->count > 1)
            pen_right(&pen, INK_DIM, "stack %zu of %zu", i + 1, groups->count);
        draw_frames(ui, &area, &groups->items[i], false);
        draw_frames(ui, &area, &groups->items[i], true);
    }
    strbuf_free(&title);
}

bool sleeps_draw(struct ui *ui, struct rect area)
{
    sleep_group_list groups = stuck_threads_list(&ui->tasks, ui_frame(ui));
    bool any = groups.count;
    sleeps_draw_groups(ui, &groups, area);
    vec_free(&groups);
    return any;
}
