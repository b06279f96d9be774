/* The disks, the interfaces and any other kind of row with columns; and the tasks that load one. */
#pragma once

#include "ui/panes/device_tasks.h"
#include "ui/state/device_history.h"

struct device_line {
    enum row_kind_id kind;
    uint64_t key;                /* 0 for the heading of a kind */
    const struct keyed_row *row; /* valid only while the pane is drawn */
};

struct devices_pane {
    struct list list;
    VEC(struct device_line) lines;
    struct device chosen; /* the selection follows it when others come and go */
    bool follows_cursor;  /* a key has moved the cursor since the last drawing */
    bool shows_tasks;
    struct device_tasks tasks;
    struct device_history history;
};

extern const struct pane devices_pane;

/* From a device to its tasks, and from one of those to its row on the main screen. */
void devices_zoom(struct ui *ui, int unused);
