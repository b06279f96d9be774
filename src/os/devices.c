#include "os/devices.h"

#include <ctype.h>
#include <net/if_arp.h>
#include <stdio.h>
#include <string.h>

#define DIGITS "0123456789"

enum {
    NET_DEV_COLUMNS = 12, /* up to the last that is used */
    DISKSTATS_COLUMNS = 11,
};

/* Stays within the line. */
static bool take_numbers(const char **at, uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        *at += strspn(*at, " ");
        if (!isdigit((unsigned char)**at))
            return false;
        char *end;
        numbers[i] = strtoull(*at, &end, 10);
        *at = end;
    }
    return true;
}

static bool take_name(const char **at, const char *enders, char name[DEVICE_NAME_SIZE])
{
    *at += strspn(*at, " ");
    size_t length = strcspn(*at, enders);
    if (length == 0 || length >= DEVICE_NAME_SIZE || (*at)[length] != enders[0])
        return false;
    memcpy(name, *at, length);
    name[length] = '\0';
    *at += length + 1;
    return true;
}

static const char *next_line(const char *at)
{
    at += strcspn(at, "\n");
    return at + (*at == '\n');
}

void devices_parse_interfaces(const char *net_dev, device_list *devices)
{
    static const size_t columns[DEVICE_COUNTER_COUNT] = {0, 1, 2, 3, 8, 9, 10, 11};
    devices->count = 0;
    for (const char *at = net_dev; *at; at = next_line(at)) {
        struct device_counters device;
        uint64_t numbers[NET_DEV_COLUMNS];
        if (!take_name(&at, ":\n", device.name) || !take_numbers(&at, numbers, NET_DEV_COLUMNS))
            continue;
        for (size_t i = 0; i < DEVICE_COUNTER_COUNT; i++)
            device.of[i] = numbers[columns[i]];
        vec_push(devices, device);
    }
}

/* The kernel lists a disk's partitions after it, and names them sda1 or nvme0n1p1. */
static bool is_partition_of(const char *name, const char *disk)
{
    size_t length = strlen(disk);
    if (strncmp(name, disk, length) != 0)
        return false;
    const char *number = name + length;
    if (isdigit((unsigned char)disk[length - 1]) && *number++ != 'p')
        return false;
    return *number && !number[strspn(number, DIGITS)];
}

void devices_parse_disks(const char *diskstats, device_list *devices)
{
    static const size_t columns[DEVICE_COUNTER_COUNT] = {0, 2, 3, 4, 6, 7, 9, 10};
    devices->count = 0;
    for (const char *at = diskstats; *at; at = next_line(at)) {
        struct device_counters device;
        uint64_t major_and_minor[2], numbers[DISKSTATS_COLUMNS];
        if (!take_numbers(&at, major_and_minor, 2) || !take_name(&at, " \n", device.name) ||
            !take_numbers(&at, numbers, DISKSTATS_COLUMNS))
            continue;
        if (devices->count && is_partition_of(device.name, devices->items[devices->count - 1].name))
            continue;
        for (size_t i = 0; i < DEVICE_COUNTER_COUNT; i++)
            device.of[i] = numbers[columns[i]];
        vec_push(devices, device);
    }
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

enum device_class devices_classify_interface(const struct os *os, const char *name)
{
    int64_t type = ARPHRD_ETHER;
    bool layered = strcmp(name, "lo") == 0, hardware = false;
    name_list entries = {0};
    file_list_names(os, &entries, "%s/class/net/%s", os->sys_root, name);
    VEC_FOREACH (entry, &entries) {
        layered |= starts_with(*entry, "lower_") || strcmp(*entry, "bridge") == 0 ||
                   strcmp(*entry, "bonding") == 0;
        hardware |= strcmp(*entry, "device") == 0;
    }
    name_list_free(&entries);
    if (layered || hardware)
        return layered ? DEVICE_LAYERED : DEVICE_HARDWARE;
    file_read_number(os, &type, "%s/class/net/%s/type", os->sys_root, name);
    return type == ARPHRD_ETHER ? DEVICE_VIRTUAL_LINK : DEVICE_LAYERED;
}

/* With multipath, nvme0n1 counts again what its paths nvme0c0n1 and nvme0c1n1 do. */
static bool is_nvme_path_of(const char *path, const char *head)
{
    const char *controller = starts_with(path, "nvme") ? strchr(path, 'c') : NULL;
    size_t length = controller ? (size_t)(controller - path) : 0;
    return controller && strncmp(head, path, length) == 0 &&
           strcmp(head + length, controller + 1 + strspn(controller + 1, DIGITS)) == 0;
}

static bool has_nvme_paths(const char *name, const device_list *all)
{
    VEC_FOREACH (other, all)
        if (is_nvme_path_of(other->name, name))
            return true;
    return false;
}

/* sysfs spells cciss/c0d0 as cciss!c0d0. */
static void name_in_sysfs(const char *name, char spelled[DEVICE_NAME_SIZE])
{
    snprintf(spelled, DEVICE_NAME_SIZE, "%s", name);
    for (char *slash = spelled; (slash = strchr(slash, '/'));)
        *slash = '!';
}

static name_list list_parts(const struct os *os, const char *volume)
{
    char spelled[DEVICE_NAME_SIZE];
    name_in_sysfs(volume, spelled);
    name_list parts = {0};
    file_list_names(os, &parts, "%s/block/%s/slaves", os->sys_root, spelled);
    return parts;
}

void devices_find_below(const struct os *os, const char *volume, const device_list *all,
                        bool *below)
{
    name_list parts = list_parts(os, volume);
    for (size_t i = 0; i < all->count; i++) {
        const char *name = all->items[i].name;
        bool is_part = is_nvme_path_of(name, volume);
        VEC_FOREACH (part, &parts)
            is_part |= strcmp(*part, name) == 0 || is_partition_of(*part, name);
        if (is_part && !below[i]) {
            below[i] = true;
            devices_find_below(os, name, all, below);
        }
    }
    name_list_free(&parts);
}

enum device_class devices_classify_disk(const struct os *os, const char *name,
                                        const device_list *all)
{
    if (starts_with(name, "loop"))
        return DEVICE_LAYERED;
    /* By name too, since a volume has no parts until it is set up, and sysfs may be absent. */
    if (starts_with(name, "dm-") || starts_with(name, "md") || starts_with(name, "drbd") ||
        has_nvme_paths(name, all))
        return DEVICE_VOLUME;
    name_list parts = list_parts(os, name);
    enum device_class class = parts.count ? DEVICE_VOLUME : DEVICE_HARDWARE;
    name_list_free(&parts);
    return class;
}

int64_t devices_interface_index(const struct os *os, const char *name)
{
    int64_t index;
    return file_read_number(os, &index, "%s/class/net/%s/ifindex", os->sys_root, name) ? 0 : index;
}

bool devices_disk_has_size(const struct os *os, const char *name)
{
    char spelled[DEVICE_NAME_SIZE];
    name_in_sysfs(name, spelled);
    int64_t sectors;
    return !file_read_number(os, &sectors, "%s/block/%s/size", os->sys_root, spelled) &&
           sectors > 0;
}
