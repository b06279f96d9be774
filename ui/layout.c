#include "ui/layout.h"

#define METER_LEAST_WIDTH 19
#define METER_ROOMY_WIDTH 38
#define METER_FULL_WIDTH 80
#define DETAIL_ROOMY_ROWS 18
#define MACHINE_ONE_LINE_WIDTH 150
#define LIST_HEADING_ROWS 2
#define LIST_LEAST_ROWS 6
#define TALL_ROWS 28
#define EVIDENCE_ROOMY_ROWS 34
#define TASKS_FAIR_ROWS (LIST_HEADING_ROWS + 1 + 10) /* the total, and ten tasks */

static int divide_up(int amount, int parts)
{
    return (amount + parts - 1) / int_max(parts, 1);
}

static struct cpu_grid heat_grid(int cpu_count, int width, int most_rows)
{
    struct cpu_grid grid = {.heat = true, .cell_width = 2, .cpus_per_cell = 1};
    int room = int_max(width - HEAT_LABEL_WIDTH, 1);
    if (room / 2 * most_rows < cpu_count)
        grid.cell_width = 1;
    grid.columns = room / grid.cell_width;
    while (grid.columns * most_rows * grid.cpus_per_cell < cpu_count)
        grid.cpus_per_cell *= 2;
    int cells = divide_up(cpu_count, grid.cpus_per_cell);
    /* Rows that start at round numbers are easier to count along. */
    for (int round = 32; round >= 8; round /= 2) {
        int columns = grid.columns / round * round;
        if (columns * most_rows >= cells) {
            grid.columns = columns;
            break;
        }
    }
    grid.rows = divide_up(cells, grid.columns);
    return grid;
}

struct cpu_grid layout_cpu_grid(int cpu_count, int width, int most_rows)
{
    if (cpu_count <= 0 || width <= 0 || most_rows <= 0)
        return (struct cpu_grid){0};
    int columns = divide_up(cpu_count, most_rows);
    if (columns > 1 && width / columns < METER_LEAST_WIDTH)
        return heat_grid(cpu_count, width, most_rows);
    /* Spread out while the meters stay roomy: rows are scarcer than columns. */
    while (divide_up(cpu_count, columns) > 4 && width / (columns + 1) >= METER_ROOMY_WIDTH)
        columns++;
    while (columns < cpu_count && width / (columns + 1) >= METER_FULL_WIDTH)
        columns++;
    int rows = divide_up(cpu_count, columns);
    columns = divide_up(cpu_count, rows);
    return (struct cpu_grid){
        .columns = columns, .rows = rows, .cell_width = width / columns, .cpus_per_cell = 1};
}

static int machine_rows(const struct layout_request *request, int height)
{
    if (!request->machine || request->plot || height < 7)
        return 0;
    return request->width < MACHINE_ONE_LINE_WIDTH && height >= 17 ? 2 : 1;
}

/* The lines that are left when the machine, the most findings and ten tasks have theirs. */
static int spare_rows(const struct layout_request *request, int height)
{
    return height - machine_rows(request, height) - LAYOUT_FINDING_ROWS - TASKS_FAIR_ROWS;
}

static int meter_rows(const struct layout_request *request, int height)
{
    if (request->plot)
        return height >= 12 ? int_min(height * 3 / 10, 12) : 0;
    int cpus = int_max(request->cpu_count, 1);
    int most_rows = height >= 7 ? int_clamp((height + 1) / 5, 1, 8) : 0;
    if (!request->tasks_first || most_rows == 0)
        return layout_cpu_grid(cpus, request->width, most_rows).rows;
    int spare = spare_rows(request, height);
    struct cpu_grid grid =
        layout_cpu_grid(cpus, request->width, int_clamp(spare - LAYOUT_BRIEF_ROWS, 1, most_rows));
    /* Meters in place of a heat grid are worth the profile's second line. */
    struct cpu_grid taller =
        layout_cpu_grid(cpus, request->width, int_clamp(spare - 1, 1, most_rows));
    return grid.heat && !taller.heat ? taller.rows : grid.rows;
}

/* Of the `height` that the findings, the tasks and the detail share. */
static int detail_rows(const struct layout_request *request, int height)
{
    if (request->detail == PANE_TASKS || height < 2 * LIST_LEAST_ROWS - 1)
        return 0;
    int rows = height - int_clamp(request->task_rows + LIST_HEADING_ROWS + request->finding_rows,
                                  LIST_HEADING_ROWS + 1,
                                  int_max(height * 11 / 20, height - DETAIL_ROOMY_ROWS));
    if (request->evidence_rows) /* it is about one row, so the detail comes first */
        return int_max(rows, int_min(height - LIST_LEAST_ROWS + 1, DETAIL_ROOMY_ROWS));
    if (!request->tasks_first || request->detail_wanted)
        return rows;
    rows = int_clamp(height - LAYOUT_FINDING_ROWS - TASKS_FAIR_ROWS, 0, rows);
    return rows < LIST_LEAST_ROWS ? int_min(rows, LAYOUT_BRIEF_ROWS) : rows;
}

/* Returns the lowest tile. */
static struct rect *place_tiles(struct layout *layout, const struct layout_request *request)
{
    struct rect rest = layout->body;
    struct rect *tiles = layout->tiles;
    struct rect *lowest = &tiles[PANE_TASKS];
    int height = rest.height;
    if (!request->evidence_rows || height >= EVIDENCE_ROOMY_ROWS) {
        tiles[PANE_METERS] = rect_cut_top(&rest, meter_rows(request, height));
        layout->machine = rect_cut_top(&rest, machine_rows(request, height));
    }
    if (request->evidence_rows)
        tiles[PANE_FINDINGS] = rect_cut_top(
            &rest, int_clamp(int_min(rest.height / 2, rest.height - LIST_HEADING_ROWS - 1), 0,
                             request->evidence_rows));
    if (request->output && rest.height >= LIST_LEAST_ROWS)
        tiles[PANE_OUTPUT] = rect_cut_bottom(&rest, int_max(rest.height / 4, 3));
    if (detail_rows(request, rest.height) > 0) {
        lowest = &tiles[request->detail];
        *lowest = rect_cut_bottom(&rest, detail_rows(request, rest.height));
    }
    int finding_rows = int_min(request->finding_rows, LAYOUT_FINDING_ROWS);
    if (!request->evidence_rows)
        tiles[PANE_FINDINGS] =
            rect_cut_top(&rest, int_clamp(rest.height - LIST_HEADING_ROWS - 1, 0, finding_rows));
    tiles[PANE_TASKS] = rest;
    return tiles[PANE_OUTPUT].height > 0 ? &tiles[PANE_OUTPUT] : lowest;
}

/* The status takes the lines that the tasks have beyond ten, and then those of a brief profile. */
static void fit_status_under_brief(struct layout *layout, struct rect *brief, int status_rows)
{
    struct rect *tasks = &layout->tiles[PANE_TASKS];
    int from_brief =
        int_clamp(status_rows - int_max(tasks->height - TASKS_FAIR_ROWS, 0), 0, brief->height);
    tasks->height -= status_rows - from_brief;
    brief->y -= status_rows - from_brief;
    brief->height -= from_brief;
    layout->status = rect_cut_bottom(&layout->body, status_rows);
}

struct layout layout_compute(const struct layout_request *request)
{
    struct layout layout = {
        .body = {0, 0, int_max(request->width, 0), int_max(request->height, 0)}};
    struct rect *body = &layout.body;
    layout.header = rect_cut_top(body, body->height >= 2);
    layout.bar = rect_cut_bottom(body, body->height >= 3);
    int timeline_rows = TIMELINE_ROWS + (request->timeline_marks && body->height >= TALL_ROWS);
    layout.timeline =
        rect_cut_top(body, request->timeline && body->height >= 7 ? timeline_rows : 0);
    int status_rows = int_clamp(request->status_rows, 0, (body->height - 2) / 2);

    /* The status comes and goes, so where it can it takes from the lowest tile and moves none. */
    struct layout steady = layout;
    struct rect *lowest = place_tiles(&steady, request);
    if (lowest == &steady.tiles[PANE_PROFILE] && lowest->height <= LAYOUT_BRIEF_ROWS) {
        fit_status_under_brief(&steady, lowest, status_rows);
        return steady;
    }
    if (lowest->height - status_rows >= LIST_LEAST_ROWS - 2) {
        rect_cut_bottom(lowest, status_rows);
        steady.status = rect_cut_bottom(&steady.body, status_rows);
        return steady;
    }
    layout.status = rect_cut_bottom(body, status_rows);
    place_tiles(&layout, request);
    return layout;
}
