#include "ui/panes/device_tasks.h"

#include <string.h>

#include "table/column.h"
#include "table/field_column.h"
#include "ui/panes/cells.h"
#include "ui/ui.h"
#include "ui/widgets/chart.h"
#include "ui/widgets/chrome.h"

#define ID_WIDTH 8
#define NAME_MOST_WIDTH 32
#define CELL_WIDTH 10
#define BAR_MOST_WIDTH 40

/* What tells how much a task moved through a device. Pairs are in, then out. */
static const struct load_source {
    enum row_kind_id kind;
    enum probe_id probe;
    enum field_id by_device; /* a breakdown by the device's name */
    unsigned parts[2];
    enum field_id overall[2]; /* the task's bytes over all devices */
    const char *overall_words;
} sources[] = {
    {ROWS_OF_INTERFACES,
     PROBE_NET,
     FIELD_NET_BY_INTERFACE,
     {1, 0},
     {FIELD_NET_RECEIVED_BYTES, FIELD_NET_SENT_BYTES},
     "all interfaces"},
    {ROWS_OF_DISKS,
     PROBE_IO,
     FIELD_DISK_IO,
     {IO_READ_BYTES, IO_WRITE_BYTES},
     {FIELD_READ_BYTES, FIELD_WRITE_BYTES},
     "all disks"},
    {ROWS_OF_VOLUMES,
     PROBE_IO,
     FIELD_DISK_IO,
     {IO_READ_BYTES, IO_WRITE_BYTES},
     {FIELD_READ_BYTES, FIELD_WRITE_BYTES},
     "all disks"},
};

static bool is_measuring(const struct ui *ui)
{
    return ui->state->origin == ORIGIN_LIVE && ui->state->phase != PHASE_ENDED;
}

bool device_tasks_open(struct ui *ui, struct device_tasks *tasks, enum row_kind_id kind)
{
    tasks->source = NULL;
    for (size_t i = 0; i < ARRAY_COUNT(sources); i++)
        if (sources[i].kind == kind)
            tasks->source = &sources[i];
    if (!tasks->source) {
        ui_say(ui, INK_TEXT, "tasks are not counted by %s", row_kind_table[kind].noun);
        return false;
    }
    enum probe_id probe = tasks->source->probe;
    tasks->list = (struct list){0};
    tasks->lines.count = 0;
    tasks->selected_key = 0;
    tasks->detail_before = ui->detail;
    tasks->turned_on = is_measuring(ui) && !(ui->state->probes & PROBE_BIT(probe)) &&
                       ui_command(ui, COMMAND_OF_PROBE + probe, "on");
    if (tasks->turned_on) /* it costs the watched tasks, so it stays in sight */
        ui->detail = pane_of_probe(probe);
    return true;
}

void device_tasks_close(struct ui *ui, struct device_tasks *tasks)
{
    enum probe_id probe = tasks->source->probe;
    if (tasks->turned_on && ui->detail == pane_of_probe(probe) && is_measuring(ui) &&
        ui_command(ui, COMMAND_OF_PROBE + probe, "off"))
        ui->detail = tasks->detail_before;
    tasks->turned_on = false;
}

/* Without hooks there may be bytes, but none with a device's name. */
static bool tells_devices_apart(const struct load_source *source, const struct frame *frame)
{
    const struct breakdown *all = row_breakdown(&frame->total, source->by_device);
    return quality_has_value(row_get(frame, &frame->total, source->by_device).quality) &&
           (breakdown_count(all) != 1 || *all->entries[0].key.text);
}

/* Tasks are counted at the device that they use, which may be a volume on the chosen disk. */
struct device_names {
    const char *own;
    const struct breakdown *volumes; /* or NULL */
};

static struct device_names names_of(const struct device *device, const struct frame *frame)
{
    struct device_names names = {.own = strbuf_text(&device->name)};
    VEC_FOREACH (row, &frame->keyed[device->kind])
        if (strcmp(row->key.text, names.own) == 0)
            names.volumes = row_breakdown(&row->row, FIELD_DISK_VOLUMES);
    return names;
}

static bool is_volume_of(const struct device_names *names, const char *name)
{
    for (size_t i = 0; i < breakdown_count(names->volumes); i++)
        if (strcmp(names->volumes->entries[i].key.text, name) == 0)
            return true;
    return false;
}

static struct device_load load_on_all(const struct load_source *source, const struct frame *frame,
                                      const struct table_row *row)
{
    struct device_load load = {.key = row->key, .row = row};
    for (size_t way = 0; way < 2; way++) {
        struct cell cell = row_get(frame, &row->row, source->overall[way]);
        load.bytes[way] = cell.value;
        if (cell.value)
            load.quality = quality_worse(load.quality, cell.quality);
    }
    return load;
}

static struct device_load load_on(const struct load_source *source,
                                  const struct device_names *names, const struct frame *frame,
                                  const struct table_row *row)
{
    struct device_load load = {.key = row->key,
                               .row = row,
                               .quality = row_get(frame, &row->row, source->by_device).quality};
    const struct breakdown *devices = row_breakdown(&row->row, source->by_device);
    for (size_t i = 0; i < breakdown_count(devices); i++) {
        const struct breakdown_entry *entry = &devices->entries[i];
        if (is_volume_of(names, entry->key.text)) /* it may lie on other disks too */
            load.quality = quality_worse(load.quality, QUALITY_ESTIMATED);
        else if (strcmp(entry->key.text, names->own) != 0)
            continue;
        for (size_t way = 0; way < 2; way++)
            load.bytes[way] += entry->values[source->parts[way]];
    }
    return load;
}

static uint64_t both_ways(const struct device_load *load)
{
    return u64_sum(load->bytes[0], load->bytes[1]);
}

static int heaviest_first(const void *left, const void *right)
{
    const struct device_load *a = left, *b = right;
    return both_ways(a) != both_ways(b) ? ORDER(both_ways(b), both_ways(a)) : ORDER(a->key, b->key);
}

/* `names` is NULL for all devices of the kind. */
static void list_loads(struct device_tasks *tasks, const struct device_names *names,
                       const struct table *table)
{
    tasks->lines.count = 0;
    VEC_FOREACH (row, &table->rows) {
        struct device_load load = names ? load_on(tasks->source, names, table->frame, row)
                                        : load_on_all(tasks->source, table->frame, row);
        if (both_ways(&load))
            vec_push(&tasks->lines, load);
    }
    vec_sort(&tasks->lines, heaviest_first);
    for (size_t i = 0; i < tasks->lines.count; i++)
        if (tasks->lines.items[i].key == tasks->selected_key)
            tasks->list.cursor = (int)i;
}

struct sheet_of_loads {
    const struct table *table;
    struct columns columns; /* the device's: its first two give the titles and the units */
    uint64_t measured_ns, most_bytes;
};

/* `load` is NULL for the heading. */
static void draw_load(struct ui *ui, const struct sheet_of_loads *sheet,
                      const struct device_load *load, struct pen pen)
{
    const struct columns *of_tasks = &sheet->table->columns;
    int name_width = int_clamp(pen.room.width - ID_WIDTH - 2 * CELL_WIDTH - 1, 0, NAME_MOST_WIDTH);
    for (size_t column = COLUMN_ID; column <= COLUMN_NAME; column++) {
        struct pen cell = pen_cut_left(&pen, column == COLUMN_ID ? ID_WIDTH : name_width);
        strbuf_clear(&ui->scratch);
        if (load)
            columns_format(of_tasks, column, load->row, ui->canvas.ascii, &ui->scratch);
        else
            strbuf_puts(&ui->scratch, of_tasks->list.items[column].title);
        if (column == COLUMN_ID)
            pen_right(&cell, load ? INK_DIM : CHROME_HEADING, "%s ", strbuf_text(&ui->scratch));
        else
            pen_text(&cell, load ? INK_TEXT : CHROME_HEADING, strbuf_text(&ui->scratch));
    }
    for (size_t way = 0; way < 2 && way < sheet->columns.list.count; way++) {
        const struct column *column = &sheet->columns.list.items[way];
        struct pen cell = pen_cut_left(&pen, CELL_WIDTH);
        if (!load) {
            pen_right(&cell, CHROME_HEADING, "%s", column->title);
            continue;
        }
        struct value value = {.number = (double)load->bytes[way], .quality = load->quality};
        if (!ui->tasks.totals)
            value.number *= (double)NS_PER_S / (double)u64_max(sheet->measured_ns, 1);
        pen_right(&cell, cells_value_style(column, value), "%s",
                  column_format_value(column, value, ui->canvas.ascii).text);
    }
    pen_skip(&pen, 2);
    if (load)
        chart_bar(pen_cut_left(&pen, int_min(pen.room.width - 1, BAR_MOST_WIDTH)),
                  (double)both_ways(load) / (double)sheet->most_bytes, INK_KERNEL);
}

static void draw_loads(struct ui *ui, struct device_tasks *tasks, const struct table *table,
                       enum field_id measured, struct rect area)
{
    struct sheet_of_loads sheet = {.table = table,
                                   .measured_ns = frame_field_ns(table->frame, measured),
                                   .most_bytes = both_ways(&tasks->lines.items[0])};
    field_columns_of_kind(&sheet.columns, table->frame, tasks->source->kind,
                          &(struct view){.totals = ui->tasks.totals});
    struct pen heading = pen_at(&ui->canvas, rect_cut_top(&area, area.height > 1));
    pen_skip(&heading, 1);
    draw_load(ui, &sheet, NULL, heading);
    list_place(&tasks->list, tasks->lines.count, area);
    for (int i = tasks->list.top; i < list_end(&tasks->list); i++)
        draw_load(ui, &sheet, &tasks->lines.items[i], chrome_row(&ui->canvas, &tasks->list, i));
    chrome_selection(&ui->canvas, &tasks->list, ID_WIDTH + NAME_MOST_WIDTH, true);
    columns_free(&sheet.columns);
}

static void explain_overall(struct ui *ui, const struct load_source *source,
                            const struct frame *frame, struct rect *area)
{
    bool refused =
        is_measuring(ui) && !ui->playhead.held && !(ui->state->probes & PROBE_BIT(source->probe));
    const char *absence = refused ? NULL : ui_absence_of(ui, source->probe);
    struct strbuf text = {0};
    if (fields_have(frame->fields, source->overall[0]))
        strbuf_printf(&text, "These are the tasks' bytes on %s together. ", source->overall_words);
    strbuf_puts(&text, absence ? absence : "Telling them apart needs BPF.");
    chrome_hint(&ui->canvas, area, INK_WARNING, strbuf_text(&text));
    strbuf_free(&text);
}

void device_tasks_draw(struct ui *ui, struct device_tasks *tasks, const struct device *device,
                       const struct frame *frame, struct rect area)
{
    const struct load_source *source = tasks->source;
    struct device_names names = names_of(device, frame);
    struct pen title = chrome_title_about(&ui->canvas, &area, true, "tasks", names.own);
    if (!ui->state->run->whole_machine)
        chrome_tag(&title, INK_TEXT, "only the target's");
    bool apart = tells_devices_apart(source, frame);
    if (!apart)
        explain_overall(ui, source, frame, &area);
    else if (breakdown_count(names.volumes))
        chrome_tag(&title, INK_TEXT, "with all bytes of the volumes on it");
    struct table table;
    table_build(&table, frame, &(struct view){.group_by = ui->tasks.levels[0].group_by});
    list_loads(tasks, apart ? &names : NULL, &table);
    if (tasks->lines.count) {
        draw_loads(ui, tasks, &table, apart ? source->by_device : source->overall[0], area);
        chrome_tag_position(&title, &tasks->list);
    } else if (fields_have(frame->fields, source->overall[0])) {
        chrome_empty(&ui->canvas, area, "No task was seen to use it in this time.");
    }
    table_free(&table);
    chrome_rule(&title);
}

static void select_cursor(struct device_tasks *tasks)
{
    if ((size_t)tasks->list.cursor < tasks->lines.count)
        tasks->selected_key = tasks->lines.items[tasks->list.cursor].key;
}

void device_tasks_move(struct device_tasks *tasks, enum motion motion)
{
    list_move(&tasks->list, motion);
    select_cursor(tasks);
}

bool device_tasks_click(struct device_tasks *tasks, int x, int y)
{
    int before = tasks->list.cursor;
    if (!list_click(&tasks->list, x, y))
        return false;
    select_cursor(tasks);
    return tasks->list.cursor == before;
}

bool device_tasks_follow(struct ui *ui, struct device_tasks *tasks)
{
    if (!tasks->lines.count)
        return false;
    select_cursor(tasks);
    ui->page_count = 0;
    ui->focus = PANE_TASKS;
    if (ui->state->probes & PROBE_BIT(tasks->source->probe))
        ui->detail = pane_of_probe(tasks->source->probe);
    ui->tasks.depth = 0;
    struct zoom_level *level = task_view_level(&ui->tasks);
    level->filter = (struct prompt){0};
    ui_sync(ui);
    for (size_t i = 0; i < ui->tasks.lines.count; i++)
        if (ui->tasks.lines.items[i]->key == tasks->selected_key)
            level->list.cursor = (int)i;
    task_view_select_cursor(&ui->tasks);
    return true;
}
