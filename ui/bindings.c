#include "ui/bindings.h"

#include <string.h>

#include "ui/handlers.h"
#include "ui/panes/annotate.h"
#include "ui/panes/calls.h"
#include "ui/panes/choosers.h"
#include "ui/panes/cpus.h"
#include "ui/panes/devices.h"
#include "ui/panes/events.h"
#include "ui/panes/findings.h"
#include "ui/panes/flame.h"
#include "ui/panes/meters.h"
#include "ui/panes/overview.h"
#include "ui/panes/profile.h"
#include "ui/panes/signal.h"
#include "ui/panes/tasks.h"
#include "ui/panes/timeline.h"
#include "ui/ui.h"

#define MAIN ((1U << PANE_TILE_COUNT) - 1)
#define PROFILES (IN(PROFILE) | IN(CALLS) | IN(FLAME) | IN(ANNOTATE))
#define ALL 0
#define PAGES (~MAIN)

// clang-format off
static const struct action actions[] = {
    {{'?', 'h', INPUT_F1}, "? h F1", "this help", handle_page, PANE_HELP,
     .bar = {"help", 1, ~IN(HELP)}, .section = "Moving around"},
    {{INPUT_UP, 'k'}, "↑ ↓ j k", "move; also PgUp, PgDn, Home, End and the mouse", handle_move,
     .argument = MOTION_UP},
    {{INPUT_DOWN, 'j'}, .run = handle_move, MOTION_DOWN},
    {{INPUT_PAGE_UP}, .run = handle_move, MOTION_PAGE_UP},
    {{INPUT_PAGE_DOWN}, .run = handle_move, MOTION_PAGE_DOWN},
    {{INPUT_HOME}, .run = handle_move, MOTION_FIRST},
    {{INPUT_END}, .run = handle_move, MOTION_LAST},
    {{INPUT_LEFT}, "← →", "move the columns; fold and unfold a branch of the tree", handle_move, .argument = MOTION_LEFT},
    {{INPUT_RIGHT}, .run = handle_move, MOTION_RIGHT},
    {{INPUT_ENTER}, "Enter", "zoom into a process, thread, CPU or function", tasks_zoom,
     .panes = IN(TASKS), {"zoom", 2, ALL}},
    {{INPUT_ENTER}, "Enter", .run = findings_open, .panes = IN(FINDINGS), {"go to it", 1, ALL}},
    {{INPUT_ENTER}, "Enter", .run = meters_zoom, .panes = IN(METERS), {"zoom", 2, ALL}},
    {{INPUT_ENTER}, "Enter", .run = cpus_zoom, .panes = IN(CPUS), {"zoom", 2, ALL}},
    {{INPUT_ENTER}, "Enter", .run = devices_zoom, .panes = IN(DEVICES), {"tasks", 2, ALL}},
    {{INPUT_ENTER}, "Enter", .run = profile_zoom, .panes = IN(PROFILE), {"callers", 2, ALL}},
    {{INPUT_ENTER}, "Enter", .run = calls_follow, .panes = IN(CALLS), {"follow", 2, ALL}},
    {{INPUT_ENTER}, "Enter", .run = flame_zoom, .panes = IN(FLAME), {"zoom", 2, ALL}},
    {{INPUT_ENTER}, "Enter", .run = events_count, .panes = IN(EVENTS),
     {"add/drop column", 2, ALL}},
    {{INPUT_ENTER}, "Enter", .run = signal_pick, .panes = IN(SIGNAL), {"send", 1, ALL}},
    {{INPUT_ENTER, ' '}, "Enter", .run = chooser_toggle_column, .panes = IN(COLUMNS),
     {"show/hide", 1, ALL}},
    {{'a'}, "a", .run = chooser_reset_columns, .panes = IN(COLUMNS), {"all automatic", 2, ALL}},
    {{INPUT_ENTER}, "Enter", .run = chooser_sort, .panes = IN(SORT), {"sort", 1, ALL}},
    {{INPUT_ENTER}, "Enter", .run = chooser_pick_user, .panes = IN(USERS), {"choose", 1, ALL}},
    {{INPUT_TAB}, "Tab", .run = events_sample, .panes = IN(EVENTS), {"profile it", 2, ALL}},
    {{INPUT_ESCAPE, INPUT_BACKSPACE}, "Esc", "back", handle_back,
     .bar = {"back", 1, PAGES | IN(FINDINGS)}},
    {{INPUT_TAB}, "Tab", "next pane; Shift-Tab: the one before", handle_focus, 1, MAIN,
     .bar = {"pane", 4, ALL}},
    {{INPUT_BACK_TAB}, .run = handle_focus, -1, MAIN},
    {{'1'}, "1", "a table of the CPUs", handle_page, PANE_CPUS, .bar = {"CPUs", 3, IN(METERS)}},
    {{'D'}, "D", "disks and interfaces; Enter shows the tasks that load one", handle_page,
     PANE_DEVICES, .bar = {"devices", 5, IN(TASKS) | IN(METERS)}},
    {{'o'}, "o", "the command's output", handle_page, PANE_OUTPUT,
     .bar = {"full/small", 2, IN(OUTPUT)}},
    {{INPUT_CONTROL('l')}, "Ctrl-L", "redraw", .run = handle_repaint},

    {{'/', INPUT_F4}, "/ F4", "filter by name, command line or pid; search a flame graph", handle_find,
     .bar = {"find", 2, IN(TASKS) | IN(PROFILE) | IN(FLAME)}, .section = "Tasks"},
    {{INPUT_F3}, "F3", "search: select the next task that matches, and hide none", .run = handle_search},
    {{'u'}, "u", "only the tasks of one user", chooser_open, PANE_USERS,
     .bar = {"user", 9, IN(TASKS)}},
    {{INPUT_F2}, "F2", "choose the columns", chooser_open, PANE_COLUMNS,
     .bar = {"columns", 5, IN(TASKS)}},
    {{INPUT_F6}, "F6", "choose the sort column from a list", chooser_open, .argument = PANE_SORT},
    {{'M'}, "M", "sort by memory; again, by CPU", .run = handle_sort_by_memory},
    {{'<', '>'}, "<>", .run = profile_flip_order, .panes = IN(PROFILE),
     {"self/incl", 8, ALL}},
    {{'<'}, "<>", "sort by the column to the left, to the right", handle_sort, -1,
     .bar = {"sort", 2, IN(TASKS) | IN(CPUS)}},
    {{'>'}, .run = handle_sort, 1},
    {{'R'}, "R", "reverse the order", .run = handle_reverse},
    {{'H'}, "H", "threads or processes", handle_threads, .bar = {"threads", 8, IN(TASKS)}},
    {{'g'}, "g", .run = profile_regroup, .panes = IN(PROFILE), {"group", 5, ALL}},
    {{'g'}, "g", "group by name, user, cgroup; a profile by object, thread", handle_group,
     .bar = {"group", 8, IN(TASKS)}},
    {{'t', INPUT_F5}, "t F5", "tree of processes", handle_tree, .bar = {"tree", 3, IN(TASKS)}},
    {{'l'}, "l", "names or whole command lines", handle_commands, .bar = {"commands", 7, IN(TASKS)}},
    {{'x', INPUT_F9}, "x F9", "send a signal to the selected process", signal_open,
     .bar = {"signal", 6, IN(TASKS)}},
    {{INPUT_F7}, "F7 F8", "lower its nice value, which gives it more CPU; raise it", signal_renice,
     .argument = -1},
    {{INPUT_F8}, .run = signal_renice, 1},
    {{'i'}, "i", "list idle tasks too", .run = handle_idle},
    {{'T'}, "T", "rates, or totals since the start", handle_totals,
     .bar = {"totals", 9, IN(TASKS)}},
    {{'w'}, "w", "rates per wall second or per CPU second", .run = handle_basis},

    {{'!'}, "!", "the findings; Enter on one goes to the culprit and the evidence", findings_focus,
     .bar = {"findings", 5, IN(TASKS)}, .section = "Why is it slow?"},
    /* Stands for the key of each probe in model/probe_table.h. */
    {.run = handle_probe},
    {{'O'}, "O", "profile time off the CPU, or on it", handle_off_cpu,
     .bar = {"off-CPU", 6, IN(WAITS) | IN(PROFILE) | IN(FLAME)}},

    {{'m'}, "m", "sample by frequency or by period", handle_command, COMMAND_TOGGLE_SAMPLING,
     .bar = {"freq/period", 4, IN(TASKS) | IN(PROFILE)}, .section = "Profile"},
    {{'F'}, "F", "type a frequency", handle_question, .argument = COMMAND_FREQUENCY},
    {{'c'}, "c", "type a period", handle_question, .argument = COMMAND_PERIOD},
    {{'+', '='}, "+ -", "sample more, less densely", handle_command, .argument = COMMAND_DENSER},
    {{'-'}, .run = handle_command, COMMAND_SPARSER},
    {{'p'}, "p", "profile the sort column's event", handle_profile_column,
     .bar = {"profile", 7, IN(TASKS)}},
    {{'C'}, "C", "call stacks: by frame pointers, by DWARF, off", handle_call_stacks,
     .bar = {"stacks", 5, IN(PROFILE) | IN(CALLS) | IN(FLAME)}},
    {{'f'}, "f", "flame graph", handle_page, PANE_FLAME,
     .bar = {"flame", 2, IN(TASKS) | IN(PROFILE) | IN(CALLS)}},
    {{'v'}, "v", "save the flame graph as an SVG file", flame_save, .bar = {"save", 2, IN(FLAME)}},
    {{'a'}, "a", "annotate: a function's source lines and instructions", annotate_open,
     .bar = {"annotate", 3, IN(PROFILE) | IN(CALLS) | IN(FLAME)}},
    {{'#'}, "#", "count the calls of the profile's function; again, stop", profile_count_calls,
     .panes = IN(PROFILE), {"count calls", 4, ALL}},
    {{'n'}, "n", "next match in a flame graph, next hot instruction", flame_next_match,
     .panes = IN(FLAME), {"next", 6, ALL}},
    {{'n'}, "n", .run = annotate_next_hot, .panes = IN(ANNOTATE), {"next hot", 2, ALL}},
    {{'K'}, "K", "hide kernel functions", handle_hide_kernel, .bar = {"kernel", 7, PROFILES}},
    {{'U'}, "U", "hide user functions", handle_hide_user, .bar = {"user", 9, PROFILES}},
    {{'W'}, "W", "profile the last seconds, or since the start", handle_window,
     .bar = {"window", 6, PROFILES}},

    {{'e'}, "e", "browse events: add or drop a column, or profile one", events_open,
     .bar = {"events", 3, IN(TASKS)}, .section = "Counting"},
    {{'P'}, "P", "next preset of columns", handle_preset, .bar = {"preset", 7, IN(TASKS)}},
    {{'d'}, "d", "set the interval", handle_question, .argument = COMMAND_INTERVAL},
    {{'S'}, "S", "start or stop the counters, or a replay; ends a delay", .run = handle_counting},
    {{'z'}, "z", "zero the totals", .run = handle_zero},

    {{' '}, "Space", "pause the view, while counting goes on; back to live", timeline_pause,
     .bar = {"pause", 6, MAIN | IN(FLAME)}, .section = "Time"},
    {{'['}, "[]", "one interval back, forth", timeline_step, -1, .bar = {"rewind", 5, MAIN}},
    {{']'}, .run = timeline_step, 1},
    {{'{'}, "{}", "to the finding before, after; without any, to the peak", timeline_seek_finding, -1,
     .bar = {"earlier/later", 2, IN(FINDINGS)}},
    {{'}'}, .run = timeline_seek_finding, 1},
    {{'('}, "()", "to the peak before, after", timeline_seek_peak, .argument = -1},
    {{')'}, .run = timeline_seek_peak, 1},
    {{'@'}, "@", "go to a time", handle_question, .argument = COMMAND_SEEK_TIME},
    {{'b'}, "b B", "baseline: show the change from the moment on screen; end that", handle_baseline,
     .bar = {"baseline", 8, IN(TASKS) | PROFILES}},
    {{'B'}, .run = handle_end_baseline},
    {{'L'}, "L", "back to live, or to the end of a recording", .run = timeline_to_end},

    {{'q', INPUT_F10}, "q F10", "quit", handle_command, COMMAND_QUIT,
     .bar = {"quit", 1, ALL}, .section = "Leaving"},
};

/* In the replay of a folder these come first, and so take the place of the same keys above. */
static const struct action folder_actions[] = {
    {{'@'}, "@", "go to a time", handle_question, COMMAND_SEEK_TIME, .bar = {"time", 1, MAIN},
     .section = "In a recorder's folder"},
    {{'+', '='}, "+-", "zoom the timeline in, out; so does the wheel over it", overview_zoom, 1,
     .bar = {"span", 1, MAIN}},
    {{'-'}, .run = overview_zoom, -1},
    {{','}, ",.", "one column of the timeline back, forth", overview_step_column, -1,
     .bar = {"move", 1, MAIN}},
    {{'.'}, .run = overview_step_column, 1},
    {{'{'}, "{}", "to the finding before, after, in the whole folder", overview_seek_finding, -1,
     .bar = {"findings", 1, MAIN}},
    {{'}'}, .run = overview_seek_finding, 1},
    {{' '}, "Space", "stop; play on from the moment on screen", overview_pause,
     .bar = {"pause", 6, MAIN | IN(FLAME)}},
    {{'['}, "[]", .run = overview_step, -1, .bar = {"step", 5, MAIN}},
    {{']'}, .run = overview_step, 1},
    {{'('}, .run = overview_seek_peak, -1},
    {{')'}, .run = overview_seek_peak, 1},
    {{'L'}, .run = overview_to_end},
};
// clang-format on

static void add_probe_keys(action_vec *all)
{
    unsigned offered_in = IN(TASKS);
    for (enum probe_id id = 0; id < PROBE_COUNT; id++) {
        const struct probe *probe = &probe_table[id];
        offered_in |= 1U << pane_of_probe(id); /* so each probe's pane leads to the later ones */
        vec_push(all, (struct action){.keys = {(uint32_t)probe->key[0]},
                                      .label = probe->key,
                                      .help = probe->key_help,
                                      .run = handle_probe,
                                      .argument = (int)id,
                                      .bar = {probe->bar_word, probe->bar_rank, offered_in}});
    }
}

/*
 * A pane's own key goes before the other uses of that key, so that it wins over them and has their
 * place on the key bar. A key with no other use follows the probe's key.
 */
static void add_pane_key(action_vec *all, enum probe_id id, struct action own)
{
    size_t at = all->count, after_probe = 0;
    for (size_t i = all->count; i-- > 0;) {
        const struct action *action = &all->items[i];
        for (size_t key = 0; key < ACTION_KEY_LIMIT; key++)
            at = action->keys[key] == own.keys[0] ? i : at;
        if (action->run == handle_probe && action->argument == (int)id)
            after_probe = i + 1;
    }
    at = at < all->count ? at : after_probe;
    own.panes = 1U << pane_of_probe(id);
    vec_push(all, own);
    memmove(&all->items[at + 1], &all->items[at], (all->count - 1 - at) * sizeof own);
    all->items[at] = own;
}

action_vec bindings_build(const struct pane *const *panes, bool folder)
{
    action_vec all = {0};
    for (size_t i = 0; folder && i < ARRAY_COUNT(folder_actions); i++)
        vec_push(&all, folder_actions[i]);
    for (size_t i = 0; i < ARRAY_COUNT(actions); i++) {
        if (actions[i].run == handle_probe)
            add_probe_keys(&all);
        else
            vec_push(&all, actions[i]);
    }
    for (enum probe_id id = 0; id < PROBE_COUNT; id++) {
        const struct pane *pane = panes[pane_of_probe(id)];
        for (size_t i = 0; i < pane->action_count; i++)
            add_pane_key(&all, id, pane->actions[i]);
    }
    return all;
}
