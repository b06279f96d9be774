/* What panes have in common: a title on a rule, the pointer of the selected line, an empty state.
 */
#pragma once

#include "ui/canvas.h"
#include "ui/widgets/list.h"

#define CHROME_HEADING (INK_DIM | STYLE_BOLD)

/* Takes the first line of `area`, and starts a rule with the name. End it with chrome_rule. */
struct pen chrome_title(struct canvas *canvas, struct rect *area, bool focused, const char *name);
/* The same as "name: subject". The subject may be empty. */
struct pen chrome_title_about(struct canvas *canvas, struct rect *area, bool focused,
                              const char *name, const char *subject);
/* Adds a part to a title, at its left or its right end, if all of it fits. */
bool chrome_tag(struct pen *title, style look, const char *format, ...) PRINTF_LIKE(3, 4);
bool chrome_tag_right(struct pen *title, style look, const char *format, ...) PRINTF_LIKE(3, 4);
/* "row 12 of 340" at the right end, if the list is longer than its room. */
void chrome_tag_position(struct pen *title, const struct list *list);
void chrome_rule(struct pen *title);

/* The line of a row, past the column that is kept for the selection's pointer. */
struct pen chrome_row(struct canvas *canvas, const struct list *list, int row);
/* Call it after drawing the rows. In focus, `width` cells of the line are lit. */
void chrome_selection(struct canvas *canvas, const struct list *list, int width, bool focused);
/* Says why there is nothing to show. */
void chrome_empty(struct canvas *canvas, struct rect area, const char *text);
/* Takes as many lines of `area` as the text needs. */
void chrome_hint(struct canvas *canvas, struct rect *area, style look, const char *text);
