/* The kernel's counters for network interfaces and block devices, and what each device is. */
#pragma once

#include "os/file.h"

#define DEVICE_NAME_SIZE 33

enum interface_counter {
    INTERFACE_RECEIVED_BYTES,
    INTERFACE_RECEIVED_PACKETS,
    INTERFACE_RECEIVE_ERRORS,
    INTERFACE_RECEIVE_DROPS,
    INTERFACE_SENT_BYTES,
    INTERFACE_SENT_PACKETS,
    INTERFACE_SEND_ERRORS,
    INTERFACE_SEND_DROPS,
    DEVICE_COUNTER_COUNT,
};

enum disk_counter {
    DISK_READS,
    DISK_READ_SECTORS, /* of 512 bytes, whatever the device's own */
    DISK_READ_MS,
    DISK_WRITES,
    DISK_WRITE_SECTORS,
    DISK_WRITE_MS,
    DISK_BUSY_MS,
    DISK_QUEUE_MS,
};

struct device_counters {
    char name[DEVICE_NAME_SIZE];
    uint64_t of[DEVICE_COUNTER_COUNT];
};

typedef VEC(struct device_counters) device_list;

/* Both replace the content of `devices`. */
void devices_parse_interfaces(const char *net_dev, device_list *devices);
/* Partitions are left out. */
void devices_parse_disks(const char *diskstats, device_list *devices);

enum device_class {
    DEVICE_HARDWARE,
    DEVICE_VIRTUAL_LINK, /* a veth or the like, which may be a container's way out */
    DEVICE_LAYERED,      /* lo, a tunnel, bridge, bond or VLAN; a loop device */
    DEVICE_VOLUME,       /* a block device that is made of others */
};

enum device_class devices_classify_interface(const struct os *os, const char *name);
/* `all` is the list that holds the disk. */
enum device_class devices_classify_disk(const struct os *os, const char *name,
                                        const device_list *all);
/* Sets `below[i]` for each device of `all` that the volume lies on, at any depth. */
void devices_find_below(const struct os *os, const char *volume, const device_list *all,
                        bool *below);
/* It stays when the interface is renamed, and is new when it is made again. 0 if unknown. */
int64_t devices_interface_index(const struct os *os, const char *name);
/* False for a loop device without a file, or a drive without a medium. */
bool devices_disk_has_size(const struct os *os, const char *name);
