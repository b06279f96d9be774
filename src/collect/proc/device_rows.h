/* The rows of interfaces, disks and volumes: what each device's counters gained in an interval. */
#pragma once

#include "model/frame.h"
#include "os/devices.h"

struct watched_device {
    struct device_counters total;
    uint64_t gained[DEVICE_COUNTER_COUNT];
    enum quality quality; /* of `gained` */
    enum device_class class;
    int64_t index; /* of an interface */
    bool listed;
};

struct watched_devices {
    VEC(struct watched_device) list;
    bool known; /* the list is that of the last interval's end */
};

/* Both are indexes of the disks. */
struct device_stacking {
    size_t volume, disk;
};

/* All zeroes is one that has read nothing. */
struct device_rows {
    struct watched_devices interfaces, disks;
    VEC(struct device_stacking) stackings; /* of the active volumes */
    device_list parsed;
    struct strbuf text;
};

/* Ends an interval. Reads only what `fields` needs. */
void device_rows_read(struct device_rows *rows, const struct os *os, field_set fields);
/* The frame must have its elapsed time. */
void device_rows_add(const struct device_rows *rows, struct frame *frame);
void device_rows_free(struct device_rows *rows);
