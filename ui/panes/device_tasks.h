/* The tasks that load one disk or interface, heaviest first. A part of the devices pane. */
#pragma once

#include "table/row.h"
#include "ui/pane.h"

struct device {
    enum row_kind_id kind;
    uint64_t key; /* see device_key */
    struct strbuf name;
};

struct device_load {
    uint64_t key; /* of the task's row */
    uint64_t bytes[2];
    enum quality quality;
    const struct table_row *row; /* valid only while the list is drawn */
};

/* All zeroes is a closed one. */
struct device_tasks {
    const struct load_source *source;
    struct list list;
    VEC(struct device_load) lines;
    uint64_t selected_key; /* 0 until a key has chosen a task */
    bool turned_on;        /* the probe, so closing turns it off */
    enum pane_id detail_before;
};

/* Turns on the probe that tells who uses such a device. False for a kind that tasks do not use. */
bool device_tasks_open(struct ui *ui, struct device_tasks *tasks, enum row_kind_id kind);
void device_tasks_close(struct ui *ui, struct device_tasks *tasks);
void device_tasks_draw(struct ui *ui, struct device_tasks *tasks, const struct device *device,
                       const struct frame *frame, struct rect area);
void device_tasks_move(struct device_tasks *tasks, enum motion motion);
bool device_tasks_click(struct device_tasks *tasks, int x, int y);
/* Selects the task on the main screen, above the probe's pane. False if no task is listed. */
bool device_tasks_follow(struct ui *ui, struct device_tasks *tasks);
