/* What the profile panes say alike: how the samples were taken, and one function's figures. */
#pragma once

#include "profile/query.h"
#include "ui/canvas.h"
#include "ui/pane.h"

#define SHARE_WIDTH 7
#define RATE_WIDTH 9

/*
 * Takes two lines of `area` for the title and for how far the samples can be trusted. Where there
 * are none to show it says why, and is false.
 */
bool samples_draw_heading(struct ui *ui, struct rect *area, bool focused, const char *name,
                          const struct profile_totals *totals);
/* The same in a title and a few words. Returns the rest of the second line, if there are samples.
 */
struct pen samples_draw_brief_heading(struct ui *ui, struct rect *area,
                                      const struct profile_totals *totals);
/* Where call stacks are off, takes a line of `area` to say how to turn them on. */
void samples_offer_stacks(struct ui *ui, struct rect *area, const struct profile_totals *totals);
/* With a baseline, takes a line to say whether what follows is compared with it. */
void samples_tell_baseline(struct ui *ui, struct rect *area, bool compared);

/* Each takes its width of the pen. */
void samples_draw_share(struct pen *pen, double share);
void samples_draw_rate(struct pen *pen, const struct profile_totals *totals, uint64_t weight);
void samples_draw_rate_heading(struct pen *pen, const struct profile_totals *totals);

const char *samples_function_name(const struct profile_function *function);
/* Shortened to the pen's room. */
void samples_draw_name(struct pen *pen, style look, const struct profile_function *function);
enum ink samples_ink(const struct profile_object *object);
/* The rest of a row: name, bar and object. With no function, their headings. */
void samples_draw_function(struct pen pen, const struct profile_function *function, double bar);
