#include "collect/proc/device_rows.h"

#include <string.h>

#include "base/hash.h"
#include "base/mem.h"

enum {
    IDLE_LISTED_LIMIT = 64, /* of more devices than this, only hardware gets a row while idle */
    INDEX_CHECK_LIMIT = 256,
    STACKING_LIMIT = 256, /* volumes that are traced to their disks in an interval */
    SECTOR_BYTES = 512,
    MOST_BYTES_PER_NS = 50, /* 400 Gbit/s */
};

#define WRAP (UINT64_C(1) << 32)

static bool is_zero(const uint64_t counters[DEVICE_COUNTER_COUNT])
{
    uint64_t bits = 0;
    for (size_t i = 0; i < DEVICE_COUNTER_COUNT; i++)
        bits |= counters[i];
    return bits == 0;
}

/* What a device did between the last read and its reset or removal is lost. */
static void count_from_zero(struct watched_device *device, enum quality quality)
{
    memcpy(device->gained, device->total.of, sizeof device->gained);
    device->quality = quality;
}

/* A disk's times have 32 bits, and so have some drivers' counts. Any other fall is a reset. */
static void count_since(struct watched_device *device, const struct watched_device *before)
{
    device->class = before->class;
    device->quality = QUALITY_EXACT;
    for (size_t i = 0; i < DEVICE_COUNTER_COUNT; i++) {
        uint64_t now = device->total.of[i], then = before->total.of[i];
        device->gained[i] = now >= then ? now - then : now + WRAP - then;
        if (now < then && (then >= WRAP || device->gained[i] >= WRAP / 2)) {
            count_from_zero(device, QUALITY_ESTIMATED);
            return;
        }
    }
}

/* One read of a file, against the devices of the read before. */
struct comparison {
    const struct os *os;
    const device_list *all;
    struct map by_name, by_index;
    size_t index_checks, hardware_count;
};

static const struct watched_device *find(const struct map *map, uint64_t key)
{
    const struct map_entry *entry = map_find(map, key);
    return entry ? entry->pointer : NULL;
}

static bool is_listed_when_idle(struct comparison *comparison, const struct watched_device *device)
{
    return comparison->all->count <= IDLE_LISTED_LIMIT ||
           (device->class == DEVICE_HARDWARE && comparison->hardware_count++ < IDLE_LISTED_LIMIT);
}

static void follow_interface(struct comparison *comparison, struct watched_device *device)
{
    const char *name = device->total.name;
    const struct watched_device *before = find(&comparison->by_name, hash_text(0, name));
    bool changed =
        before && memcmp(before->total.of, device->total.of, sizeof device->total.of) != 0;
    device->index = before ? before->index : 0;
    if (!before || (changed && comparison->index_checks++ < INDEX_CHECK_LIMIT))
        device->index = devices_interface_index(comparison->os, name);
    if (device->index && (!before || (before->index && before->index != device->index)))
        before = find(&comparison->by_index, (uint64_t)device->index);
    if (before) {
        count_since(device, before);
    } else {
        device->class = devices_classify_interface(comparison->os, name);
        /* It may have brought its counts from another namespace. */
        count_from_zero(device, is_zero(device->total.of) ? QUALITY_EXACT : QUALITY_ESTIMATED);
    }
    device->listed = !is_zero(device->gained) || is_listed_when_idle(comparison, device);
}

static void follow_disk(struct comparison *comparison, struct watched_device *device)
{
    const char *name = device->total.name;
    const struct watched_device *before = find(&comparison->by_name, hash_text(0, name));
    if (before)
        count_since(device, before);
    else
        count_from_zero(device, QUALITY_EXACT);
    if (!before || (is_zero(before->total.of) && !is_zero(device->total.of)))
        device->class = devices_classify_disk(comparison->os, name, comparison->all);
    device->listed = !is_zero(device->gained) ||
                     (is_listed_when_idle(comparison, device) &&
                      (!is_zero(device->total.of) || devices_disk_has_size(comparison->os, name)));
}

static const struct counter_file {
    enum row_kind_id kind;
    const char *path;
    void (*parse)(const char *text, device_list *devices);
    void (*follow)(struct comparison *comparison, struct watched_device *device);
} net_dev = {ROWS_OF_INTERFACES, "net/dev", devices_parse_interfaces, follow_interface},
  diskstats = {ROWS_OF_DISKS, "diskstats", devices_parse_disks, follow_disk};

static void read_devices(struct device_rows *rows, struct watched_devices *devices,
                         const struct counter_file *file, const struct os *os, field_set fields)
{
    struct watched_devices before = *devices;
    *devices = (struct watched_devices){
        .known = fields_overlap(fields, row_kind_fields(file->kind)) &&
                 !file_read(os, &rows->text, "%s/%s", os->proc_root, file->path)};
    file->parse(devices->known ? strbuf_text(&rows->text) : "", &rows->parsed);
    struct comparison comparison = {.os = os, .all = &rows->parsed};
    VEC_FOREACH (device, &before.list) {
        map_insert(&comparison.by_name, hash_text(0, device->total.name), NULL)->pointer = device;
        if (device->index)
            map_insert(&comparison.by_index, (uint64_t)device->index, NULL)->pointer = device;
    }
    VEC_FOREACH (counters, &rows->parsed) {
        struct watched_device *device =
            vec_push(&devices->list, (struct watched_device){.total = *counters});
        file->follow(&comparison, device);
        device->listed &= before.known;
    }
    map_free(&comparison.by_name);
    map_free(&comparison.by_index);
    vec_free(&before.list);
}

static uint64_t disk_bytes(const struct watched_device *device)
{
    return (device->gained[DISK_READ_SECTORS] + device->gained[DISK_WRITE_SECTORS]) * SECTOR_BYTES;
}

/* `parsed` holds the disks, in the order of their list. */
static void trace_volumes(struct device_rows *rows, const struct os *os)
{
    const struct watched_device *disks = rows->disks.list.items;
    size_t count = rows->disks.list.count;
    rows->stackings.count = 0;
    for (size_t volume = 0, traced = 0; volume < count && traced < STACKING_LIMIT; volume++) {
        if (disks[volume].class != DEVICE_VOLUME || !disks[volume].listed ||
            !disk_bytes(&disks[volume]))
            continue;
        traced++;
        bool *below = mem_zeroed(count, sizeof *below);
        devices_find_below(os, disks[volume].total.name, &rows->parsed, below);
        for (size_t disk = 0; disk < count; disk++)
            if (below[disk] && disks[disk].class != DEVICE_VOLUME)
                vec_push(&rows->stackings, (struct device_stacking){volume, disk});
        free(below);
    }
}

void device_rows_read(struct device_rows *rows, const struct os *os, field_set fields)
{
    read_devices(rows, &rows->interfaces, &net_dev, os, fields);
    read_devices(rows, &rows->disks, &diskstats, os, fields);
    trace_volumes(rows, os);
}

struct amount {
    enum field_id id;
    uint64_t value;
};

static struct row *add_row(struct frame *frame, enum row_kind_id kind, const char *name,
                           enum quality quality, const struct amount *amounts, size_t count)
{
    struct row *row = &frame_add_row(frame, kind, KEY_TEXT(name))->row;
    for (size_t i = 0; i < count; i++)
        row_set(frame, row, amounts[i].id, (struct cell){amounts[i].value, quality});
    return row;
}

static void add_interface(struct frame *frame, const struct watched_device *device, bool stacked)
{
    const uint64_t *gained = device->gained;
    const struct amount amounts[] = {
        {FIELD_INTERFACE_RECEIVED_BYTES, gained[INTERFACE_RECEIVED_BYTES]},
        {FIELD_INTERFACE_SENT_BYTES, gained[INTERFACE_SENT_BYTES]},
        {FIELD_INTERFACE_RECEIVED_PACKETS, gained[INTERFACE_RECEIVED_PACKETS]},
        {FIELD_INTERFACE_SENT_PACKETS, gained[INTERFACE_SENT_PACKETS]},
        {FIELD_INTERFACE_DROPS, gained[INTERFACE_RECEIVE_DROPS] + gained[INTERFACE_SEND_DROPS]},
        {FIELD_INTERFACE_ERRORS, gained[INTERFACE_RECEIVE_ERRORS] + gained[INTERFACE_SEND_ERRORS]},
    };
    bool brought_counts =
        device->quality == QUALITY_ESTIMATED &&
        u64_max(amounts[0].value, amounts[1].value) / MOST_BYTES_PER_NS > frame->elapsed_ns;
    struct row *row = add_row(frame, ROWS_OF_INTERFACES, device->total.name,
                              brought_counts ? QUALITY_NOT_COUNTED : device->quality, amounts,
                              ARRAY_COUNT(amounts));
    row_set(frame, row, FIELD_INTERFACE_STACKED, (struct cell){stacked, QUALITY_EXACT});
}

static void add_disk(struct frame *frame, const struct device_rows *rows,
                     const struct watched_device *device)
{
    const uint64_t *gained = device->gained;
    const struct amount amounts[] = {
        {FIELD_DISK_READ_BYTES, gained[DISK_READ_SECTORS] * SECTOR_BYTES},
        {FIELD_DISK_WRITE_BYTES, gained[DISK_WRITE_SECTORS] * SECTOR_BYTES},
        {FIELD_DISK_READS, gained[DISK_READS]},
        {FIELD_DISK_WRITES, gained[DISK_WRITES]},
        {FIELD_DISK_REQUESTS, gained[DISK_READS] + gained[DISK_WRITES]},
        /* It comes in steps of a tick, so it can pass the interval's length. */
        {FIELD_DISK_BUSY_NS, u64_min(gained[DISK_BUSY_MS] * NS_PER_MS, frame->elapsed_ns)},
        {FIELD_DISK_READ_WAIT_NS, gained[DISK_READ_MS] * NS_PER_MS},
        {FIELD_DISK_WRITE_WAIT_NS, gained[DISK_WRITE_MS] * NS_PER_MS},
        {FIELD_DISK_WAIT_NS, (gained[DISK_READ_MS] + gained[DISK_WRITE_MS]) * NS_PER_MS},
        {FIELD_DISK_QUEUE_NS, gained[DISK_QUEUE_MS] * NS_PER_MS},
    };
    struct row *row =
        add_row(frame, device->class == DEVICE_VOLUME ? ROWS_OF_VOLUMES : ROWS_OF_DISKS,
                device->total.name, device->quality, amounts, ARRAY_COUNT(amounts));
    row_set(frame, row, FIELD_DISK_STACKED,
            (struct cell){device->class == DEVICE_LAYERED, QUALITY_EXACT});
    row_set(frame, row, FIELD_DISK_VOLUMES, (struct cell){0, QUALITY_EXACT});
    VEC_FOREACH (stacking, &rows->stackings) {
        const struct watched_device *volume = &rows->disks.list.items[stacking->volume];
        if (&rows->disks.list.items[stacking->disk] == device)
            row_add_entry(frame, row, FIELD_DISK_VOLUMES, KEY_TEXT(volume->total.name),
                          (uint64_t[]){disk_bytes(volume)});
    }
}

void device_rows_add(const struct device_rows *rows, struct frame *frame)
{
    /* In a container, a veth is the way out. Beside hardware, it only passes traffic on. */
    enum device_class way_out = DEVICE_VIRTUAL_LINK;
    VEC_FOREACH (device, &rows->interfaces.list)
        if (device->class == DEVICE_HARDWARE)
            way_out = DEVICE_HARDWARE;
    VEC_FOREACH (device, &rows->interfaces.list)
        if (device->listed)
            add_interface(frame, device, device->class != way_out);
    VEC_FOREACH (device, &rows->disks.list)
        if (device->listed)
            add_disk(frame, rows, device);
}

void device_rows_free(struct device_rows *rows)
{
    vec_free(&rows->interfaces.list);
    vec_free(&rows->disks.list);
    vec_free(&rows->stackings);
    vec_free(&rows->parsed);
    strbuf_free(&rows->text);
}
