/* What actions do that is no one pane's business. `argument` comes from the table of actions. */
#pragma once

struct ui;

/* The view. */
void handle_page(struct ui *ui, int page);
void handle_move(struct ui *ui, int motion);
void handle_back(struct ui *ui, int unused);
void handle_focus(struct ui *ui, int step);
void handle_repaint(struct ui *ui, int unused);
void handle_find(struct ui *ui, int unused);
void handle_search(struct ui *ui, int unused);
void handle_sort_by_memory(struct ui *ui, int unused);
void handle_sort(struct ui *ui, int step);
void handle_reverse(struct ui *ui, int unused);
void handle_threads(struct ui *ui, int unused);
void handle_group(struct ui *ui, int unused);
void handle_idle(struct ui *ui, int unused);
void handle_tree(struct ui *ui, int unused);
void handle_commands(struct ui *ui, int unused);
void handle_baseline(struct ui *ui, int unused);
void handle_end_baseline(struct ui *ui, int unused);
void handle_totals(struct ui *ui, int unused);
void handle_basis(struct ui *ui, int unused);
void handle_hide_kernel(struct ui *ui, int unused);
void handle_hide_user(struct ui *ui, int unused);
void handle_window(struct ui *ui, int unused);

/* The measurement. */
void handle_command(struct ui *ui, int kind);
void handle_question(struct ui *ui, int kind);
void handle_probe(struct ui *ui, int probe);
void handle_off_cpu(struct ui *ui, int unused);
void handle_profile_column(struct ui *ui, int unused);
void handle_call_stacks(struct ui *ui, int unused);
void handle_preset(struct ui *ui, int unused);
void handle_counting(struct ui *ui, int unused);
void handle_zero(struct ui *ui, int unused);
