#include "ui/panes/machine.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "table/reading.h"
#include "ui/ui.h"
#include "ui/widgets/chart.h"

#define GAP 2
#define ALARMING_PERCENT 10
#define BUSY_DISK_PERCENT 80
#define NOTABLE_LOOPBACK_BYTES_PER_S 1e6

/* What the items take at most. The memory bar has the rest, so that nothing moves. */
#define MEMORY_AND_SWAP_WIDTH 33
#define CONTAINER_WIDTH 29
#define LOAD_AND_STALLS_WIDTH 87
#define BRIEF_DEVICES_WIDTH 32
#define FULL_DEVICES_WIDTH 72
#define BAR_LEAST_WIDTH 8

/* Three digits and a power of 1024: "3.1G". */
static struct units_text short_bytes(uint64_t bytes)
{
    const char *unit = "KMGTPE";
    double amount = (double)bytes / 1024;
    for (; amount >= 999.5; unit++)
        amount /= 1024;
    struct units_text text = {"0"};
    if (bytes > 0)
        snprintf(text.text, sizeof text.text, "%.*f%c", amount < 9.95, amount, *unit);
    return text;
}

static bool read_value(const struct frame *frame, enum field_id id, uint64_t *value)
{
    struct cell cell = frame_get_machine(frame, id);
    *value = cell.value;
    return quality_has_value(cell.quality);
}

static bool draw_item(struct pen *pen, const char *label, style look, const char *text)
{
    if (pen_measure(pen, label) + 1 + pen_measure(pen, text) > pen->room.width)
        return false;
    pen_printf(pen, INK_DIM, "%s ", label);
    pen_text(pen, look, text);
    pen_skip(pen, GAP);
    return true;
}

static void draw_amount(struct pen *pen, const char *label, uint64_t used, uint64_t total,
                        int bar_width)
{
    double share = (double)used / (double)u64_max(total, 1);
    struct units_text text;
    snprintf(text.text, sizeof text.text, "%.8s/%.8s", short_bytes(used).text,
             short_bytes(total).text);
    if (bar_width > 0 && pen->room.width >= bar_width + 20) {
        pen_printf(pen, INK_DIM, "%-4s ", label);
        chart_meter(pen_cut_left(pen, bar_width), share, 0);
        label = "";
    }
    draw_item(pen, label, used > 0 ? STYLE_BOLD : INK_DIM, text.text);
}

static void draw_memory(const struct frame *frame, struct pen *pen, int bar_width)
{
    uint64_t total, available;
    if (read_value(frame, FIELD_MEMORY_TOTAL_BYTES, &total) &&
        read_value(frame, FIELD_MEMORY_AVAILABLE_BYTES, &available))
        draw_amount(pen, "mem", u64_excess(total, available), total, bar_width);
}

static void draw_swap(const struct frame *frame, struct pen *pen)
{
    uint64_t total, used;
    if (!read_value(frame, FIELD_SWAP_TOTAL_BYTES, &total) ||
        !read_value(frame, FIELD_SWAP_USED_BYTES, &used))
        return;
    if (total > 0)
        draw_amount(pen, "swap", used, total, 0);
    else
        draw_item(pen, "swap", INK_DIM, "none");
}

static void draw_limits(const struct frame *frame, struct pen *pen)
{
    uint64_t limit, charged;
    struct strbuf text = {0};
    style look = STYLE_BOLD;
    if (read_value(frame, FIELD_MEMORY_LIMIT_BYTES, &limit)) {
        bool known = read_value(frame, FIELD_MEMORY_CHARGED_BYTES, &charged);
        strbuf_printf(&text, "%s/%s", known ? short_bytes(charged).text : "-",
                      short_bytes(limit).text);
        if (theme_load_ink((double)charged / (double)u64_max(limit, 1)) == INK_HIGH)
            look |= INK_HIGH;
    }
    if (read_value(frame, FIELD_CPU_LIMIT_MILLICPUS, &limit))
        strbuf_printf(&text, "%s%g CPU%s", text.length ? ", " : "", (double)limit / 1000,
                      limit == 1000 ? "" : "s");
    if (text.length)
        draw_item(pen, "container", look, strbuf_text(&text));
    strbuf_free(&text);
}

static void draw_load(const struct frame *frame, struct pen *pen)
{
    uint64_t one, five, fifteen;
    if (!read_value(frame, FIELD_LOAD_1, &one) || !read_value(frame, FIELD_LOAD_5, &five) ||
        !read_value(frame, FIELD_LOAD_15, &fifteen) ||
        !draw_item(pen, "load", STYLE_BOLD, units_grouped((double)one / 100, 2).text))
        return;
    struct pen rest = *pen;
    rest.room.x -= GAP - 1;
    if (pen_whole(&rest, INK_TEXT, "%.2f %.2f", (double)five / 100, (double)fifteen / 100))
        pen_skip(pen, rest.room.x - pen->room.x + GAP);
}

static bool draw_percent(const struct frame *frame, struct pen *pen, const char *label,
                         enum field_id id)
{
    struct figure rate = rate_over(frame_get_machine(frame, id), frame_field_ns(frame, id));
    double percent = 100 * rate.value / (double)NS_PER_S;
    if (!quality_has_value(rate.quality))
        return false;
    struct units_text text;
    if (percent < 0.5 && *value_mark(rate.quality))
        snprintf(text.text, sizeof text.text, "<1%%");
    else
        snprintf(text.text, sizeof text.text, "%s%.0f%%", value_mark(rate.quality), percent);
    style look = percent >= ALARMING_PERCENT ? INK_HIGH | STYLE_BOLD
                 : percent >= 0.5            ? STYLE_BOLD
                                             : INK_DIM;
    return draw_item(pen, label, look, text.text);
}

static void draw_stalls(const struct frame *frame, struct pen *pen)
{
    draw_percent(frame, pen, "iowait", FIELD_IOWAIT_NS);
    draw_percent(frame, pen, "steal", FIELD_STEAL_NS);
    const char *label = pen->room.width >= 34 ? "pressure: cpu" : "psi: cpu";
    if (draw_percent(frame, pen, label, FIELD_PRESSURE_CPU_NS)) {
        draw_percent(frame, pen, "mem", FIELD_PRESSURE_MEMORY_NS);
        draw_percent(frame, pen, "io", FIELD_PRESSURE_IO_NS);
    }
}

/* Over the devices that are not stacked, unless one is named. */
static struct value device_value(const struct frame *frame, enum row_kind_id kind, enum field_id id,
                                 const char *name)
{
    struct reading reading = reading_shown(id);
    reading.of_kind = true;
    reading.kind = kind;
    reading.row_name = name;
    reading.row_name_length = name ? strlen(name) : 0;
    return reading_value(reading, frame, NULL);
}

static void append_rate(struct strbuf *text, const char *word, struct value bytes_per_s)
{
    uint64_t bytes = (uint64_t)fmin(bytes_per_s.number, 0x1p62);
    strbuf_printf(text, "%s%s%s%s", word, value_mark(bytes_per_s.quality),
                  bytes && bytes < 100 ? "0.1K" : short_bytes(bytes).text, bytes ? "/s" : "");
}

static struct value both_ways(struct value in, struct value out)
{
    return (struct value){.number = in.number + out.number,
                          .quality = quality_worse(in.quality, out.quality)};
}

/* Loopback is in no sum, and may yet be the machine's heaviest traffic. */
static void draw_network(const struct frame *frame, struct pen *pen, bool full)
{
    struct value in = device_value(frame, ROWS_OF_INTERFACES, FIELD_INTERFACE_RECEIVED_BYTES, NULL);
    struct value out = device_value(frame, ROWS_OF_INTERFACES, FIELD_INTERFACE_SENT_BYTES, NULL);
    struct value loopback =
        device_value(frame, ROWS_OF_INTERFACES, FIELD_INTERFACE_SENT_BYTES, "lo");
    struct value both = both_ways(in, out);
    if (!value_is_known(both))
        return;
    bool shows_loopback = loopback.number >= NOTABLE_LOOPBACK_BYTES_PER_S;
    struct strbuf text = {0};
    if (full) {
        append_rate(&text, "in ", in);
        append_rate(&text, " out ", out);
        if (shows_loopback)
            append_rate(&text, " lo ", loopback);
    } else if (shows_loopback && loopback.number > both.number) {
        append_rate(&text, "lo ", loopback);
    } else {
        append_rate(&text, "", both);
    }
    draw_item(pen, "net", both.number > 0 || shows_loopback ? STYLE_BOLD : INK_DIM,
              strbuf_text(&text));
    strbuf_free(&text);
}

static void draw_disks(const struct frame *frame, struct pen *pen, bool full)
{
    struct value read = device_value(frame, ROWS_OF_DISKS, FIELD_DISK_READ_BYTES, NULL);
    struct value written = device_value(frame, ROWS_OF_DISKS, FIELD_DISK_WRITE_BYTES, NULL);
    struct value busy = device_value(frame, ROWS_OF_DISKS, FIELD_DISK_BUSY_NS, NULL);
    struct value both = both_ways(read, written);
    if (!value_is_known(both))
        return;
    struct strbuf text = {0};
    append_rate(&text, full ? "read " : "", full ? read : both);
    if (full)
        append_rate(&text, " write ", written);
    if (busy.number >= 0.5)
        strbuf_printf(&text, " %s%.0f%%", value_mark(busy.quality), busy.number);
    draw_item(pen, "disk",
              busy.number >= BUSY_DISK_PERCENT ? INK_HIGH | STYLE_BOLD
              : both.number > 0                ? STYLE_BOLD
                                               : INK_DIM,
              strbuf_text(&text));
    strbuf_free(&text);
}

bool machine_is_known(const struct ui *ui)
{
    const struct frame *frame = ui_frame(ui);
    return frame && fields_overlap(frame->fields, FIELDS_MACHINE);
}

void machine_draw(struct ui *ui, struct rect area)
{
    if (rect_is_empty(area))
        return;
    const struct frame *frame = ui_frame(ui);
    bool two_lines = area.height > 1;
    bool contained =
        quality_has_value(frame_get_machine(frame, FIELD_MEMORY_LIMIT_BYTES).quality) ||
        quality_has_value(frame_get_machine(frame, FIELD_CPU_LIMIT_MILLICPUS).quality);
    rect_cut_left(&area, 1);
    struct pen pen = pen_next_line(&ui->canvas, &area);
    int spare = area.width - MEMORY_AND_SWAP_WIDTH - (contained ? CONTAINER_WIDTH : 0) -
                (two_lines ? 0 : LOAD_AND_STALLS_WIDTH);
    bool has_devices = frame->keyed[ROWS_OF_INTERFACES].count || frame->keyed[ROWS_OF_DISKS].count;
    bool full = spare >= FULL_DEVICES_WIDTH + BAR_LEAST_WIDTH;
    if (has_devices)
        spare -= full ? FULL_DEVICES_WIDTH : BRIEF_DEVICES_WIDTH;
    int bar_width = int_min(area.width * 3 / 10, spare);
    draw_memory(frame, &pen, bar_width >= BAR_LEAST_WIDTH ? bar_width : 0);
    draw_limits(frame, &pen);
    if (!two_lines)
        draw_load(frame, &pen);
    if (spare >= 0 || frame_get_machine(frame, FIELD_SWAP_USED_BYTES).value)
        draw_swap(frame, &pen);
    draw_network(frame, &pen, full);
    draw_disks(frame, &pen, full);
    if (two_lines) {
        pen = pen_next_line(&ui->canvas, &area);
        draw_load(frame, &pen);
    }
    draw_stalls(frame, &pen);
}
