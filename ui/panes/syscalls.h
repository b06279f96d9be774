/* The selected row's system calls: how many, how many failed, and the time in them. */
#pragma once

#include "ui/pane.h"

struct syscalls_pane {
    int sort_part; /* of the breakdown: calls, errors or time */
    struct list list;
};

extern const struct pane syscalls_pane;

void syscalls_sort(struct ui *ui, int step);
