#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "ui/layout.h"

static void assert_tiling(const struct layout_request *request)
{
    struct layout layout = layout_compute(request);
    const struct rect downwards[] = {
        layout.header,
        layout.timeline,
        layout.tiles[PANE_METERS],
        layout.machine,
        layout.tiles[PANE_FINDINGS],
        layout.tiles[PANE_TASKS],
        layout.tiles[PANE_PROFILE],
        layout.tiles[PANE_OUTPUT],
        layout.status,
        layout.bar,
    };
    int y = 0;
    for (size_t i = 0; i < ARRAY_COUNT(downwards); i++) {
        assert_true(downwards[i].height >= 0);
        if (downwards[i].height > 0)
            assert_true(downwards[i].y == y && downwards[i].x == 0 &&
                        downwards[i].width == request->width);
        y += downwards[i].height;
    }
    assert_int_equal(y, request->height);
    assert_true(layout.tiles[PANE_TASKS].height >= int_min(request->height - 2, 3));
    assert_true(request->height == 0 || layout.tiles[PANE_TASKS].height > 0);
}

static void panes_fill_every_size_without_overlap(void **state)
{
    (void)state;
    static const int cpu_counts[] = {0, 2, 24, 256};
    for (int width = 0; width <= 200; width += width < 24 ? 1 : 8)
        for (int height = 0; height <= 60; height++)
            for (unsigned choice = 0; choice < 128; choice++)
                assert_tiling(&(struct layout_request){
                    width, height, choice & 1, choice & 2, choice & 4 ? PANE_PROFILE : PANE_TASKS,
                    choice & 8, .finding_rows = width % 4, .evidence_rows = width % 5 ? 0 : 9,
                    .tasks_first = width % 3, .machine = width % 2, .status_rows = width % 5,
                    .cpu_count = cpu_counts[choice >> 5], .task_rows = choice & 16 ? 1 : 500});
}

static void a_small_screen_has_ten_tasks_under_the_findings(void **state)
{
    (void)state;
    const int title_heading_and_total = 3;
    for (int cpus = 1; cpus <= 1024; cpus += 1 + cpus / 4) {
        struct layout_request request = {.width = 80,
                                         .height = 24,
                                         .detail = PANE_PROFILE,
                                         .cpu_count = cpus,
                                         .machine = true,
                                         .tasks_first = true,
                                         .task_rows = 500};
        struct layout plain = layout_compute(&request);
        assert_true(plain.tiles[PANE_TASKS].height - title_heading_and_total >= 13);
        request.finding_rows = LAYOUT_FINDING_ROWS;
        request.status_rows = 1;
        struct layout full = layout_compute(&request);
        assert_int_equal(full.tiles[PANE_FINDINGS].height, LAYOUT_FINDING_ROWS);
        assert_int_equal(full.tiles[PANE_FINDINGS].y, plain.tiles[PANE_TASKS].y);
        assert_true(full.tiles[PANE_TASKS].height - title_heading_and_total >= 10);
    }
}

static void every_cpu_has_a_place(void **state)
{
    (void)state;
    for (int count = 1; count <= 8192; count += 1 + count / 8) {
        for (int width = HEAT_LABEL_WIDTH + 1; width <= 200; width++) {
            for (int rows = 1; rows <= 8; rows++) {
                struct cpu_grid grid = layout_cpu_grid(count, width, rows);
                assert_in_range(grid.rows, 1, rows);
                assert_true(grid.columns * grid.rows * grid.cpus_per_cell >= count);
                assert_true(grid.columns * grid.cell_width + grid.heat * HEAT_LABEL_WIDTH <= width);
            }
        }
    }
}

static void few_cpus_get_meters_and_hundreds_a_cell_each(void **state)
{
    (void)state;
    assert_false(layout_cpu_grid(16, 80, 4).heat);
    struct cpu_grid grid = layout_cpu_grid(256, 80, 4);
    assert_true(grid.heat);
    assert_int_equal(grid.cpus_per_cell, 1);
    assert_int_equal(grid.columns, 64);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(panes_fill_every_size_without_overlap),
        cmocka_unit_test(a_small_screen_has_ten_tasks_under_the_findings),
        cmocka_unit_test(every_cpu_has_a_place),
        cmocka_unit_test(few_cpus_get_meters_and_hundreds_a_cell_each),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
