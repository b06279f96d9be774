#include "ui/panes/probe_list.h"

#include "ui/ui.h"

/* Only the active pane's handlers are called. */
static struct list *list_of(const struct ui *ui)
{
    return ui->probe_panes[probe_of_pane(ui_active_pane(ui))];
}

void probe_list_move(struct ui *ui, enum motion motion)
{
    list_move(list_of(ui), motion);
}

bool probe_list_click(struct ui *ui, int x, int y)
{
    list_click(list_of(ui), x, y);
    return false;
}

bool probe_list_back(struct ui *ui)
{
    probe_list_move(ui, MOTION_FIRST);
    return false;
}
