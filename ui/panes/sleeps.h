/* The stacks of the selected row's stuck threads, which profile panes show for want of samples. */
#pragma once

#include "table/sleep_groups.h"
#include "ui/canvas.h"

struct ui;

/* Each returns false, with nothing drawn, if there are none. The first draws one line. */
bool sleeps_draw_brief(struct ui *ui, struct pen *pen);
bool sleeps_draw(struct ui *ui, struct rect area);
void sleeps_draw_groups(struct ui *ui, const sleep_group_list *groups, struct rect area);
