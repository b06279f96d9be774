#include "ui/handlers.h"
#include "ui/ui.h"

void handle_command(struct ui *ui, int kind)
{
    ui_command(ui, (enum command_kind)kind, NULL);
}

void handle_question(struct ui *ui, int kind)
{
    static const struct {
        enum command_kind command;
        const char *label, *hint;
    } questions[] = {
        {COMMAND_INTERVAL, "interval", "seconds, or a time such as 250ms"},
        {COMMAND_SEEK_TIME, "go to", "03:12, 10m ago, 2026-12-30 03:12:05"},
        {COMMAND_FREQUENCY, "frequency", "samples for each second on CPU, such as 99 or 4k"},
        {COMMAND_PERIOD, "period", "events for each sample, or for a clock a time such as 1ms"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(questions); i++)
        if ((int)questions[i].command == kind)
            ui->question = (struct question){.label = questions[i].label,
                                             .hint = questions[i].hint,
                                             .command = questions[i].command};
}

/* Switches the probe on and shows its pane under the tasks; once that shows, undoes both. */
void handle_probe(struct ui *ui, int probe)
{
    enum pane_id pane = pane_of_probe((enum probe_id)probe);
    bool show = ui->detail != pane || ui->page_count > 0;
    bool is_on = ui->state->probes & PROBE_BIT(probe);
    bool live = ui->state->origin == ORIGIN_LIVE && ui->state->phase != PHASE_ENDED;
    if (live && show != is_on && !ui_command(ui, COMMAND_OF_PROBE + probe, show ? "on" : "off"))
        return;
    /* A probe that is still on stays in sight, since it costs the watched tasks. */
    ui->detail = show ? pane : ui_detail_for(live ? ui->state->probes & ~PROBE_BIT(probe) : 0);
    ui->page_count = 0;
    task_view_level(&ui->tasks)->list.shift = 0;
}

void handle_off_cpu(struct ui *ui, UNUSED int unused)
{
    bool wanted = !ui->state->off_cpu;
    if (!ui_command(ui, COMMAND_OFF_CPU, wanted ? "on" : "off"))
        return;
    ui->detour.turned_on_off_cpu = ui->detour.turned_off_off_cpu = false;
    ui->detail = PANE_PROFILE;
    ui_say(ui, INK_TEXT,
           wanted ? "profiling time off the CPU; O goes back" : "profiling time on the CPU");
}

void handle_profile_column(struct ui *ui, UNUSED int unused)
{
    const struct table *table = &ui->tasks.table;
    if (!table->frame)
        return;
    const struct column *column = &table->columns.list.items[table->sort_column];
    if (column->kind == COLUMN_METRIC)
        ui_say(ui, INK_WARNING, "%s is a formula; sort by one of its events, or press e",
               column->name);
    else if (ui_command(ui, COMMAND_SAMPLE_EVENT,
                        column->event >= 0 ? table->frame->events[column->event].name : "default"))
        ui->detail = PANE_PROFILE;
}

void handle_call_stacks(struct ui *ui, UNUSED int unused)
{
    static const struct {
        const char *argument, *said;
    } ways[] = {
        [CALL_GRAPH_NONE] = {"none", "call stacks are off"},
        [CALL_GRAPH_FP] = {"fp", "call stacks by frame pointers; C again for code without them"},
        [CALL_GRAPH_DWARF] = {"dwarf", "call stacks by DWARF, which costs more; C turns them off"},
    };
    size_t next = (ui->call_graph + 1) % ARRAY_COUNT(ways);
    bool done = ui_command(ui, COMMAND_CALL_GRAPH, ways[next].argument);
    if (done)
        ui_say(ui, INK_TEXT, "%s", ways[next].said);
    /* Where DWARF cannot be had, the next press must still reach "off". */
    if (done || next == CALL_GRAPH_DWARF)
        ui->call_graph = (enum call_graph)next;
}

void handle_preset(struct ui *ui, UNUSED int unused)
{
    if (ui_command(ui, COMMAND_NEXT_PRESET, NULL) && ui->state->preset)
        ui_say(ui, INK_TEXT, "preset: %s", ui->state->preset);
}

void handle_counting(struct ui *ui, UNUSED int unused)
{
    ui_command(ui, ui->state->phase == PHASE_COUNTING ? COMMAND_DISABLE : COMMAND_ENABLE, NULL);
}

void handle_zero(struct ui *ui, UNUSED int unused)
{
    if (ui_command(ui, COMMAND_ZERO, NULL))
        ui_say(ui, INK_TEXT, "totals start again from zero");
}
