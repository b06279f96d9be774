/* The selected row's network traffic by interface, its retransmits and its dropped connections. */
#include "ui/panes/probe_list.h"
#include "ui/ui.h"
#include "ui/widgets/chart.h"
#include "ui/widgets/chrome.h"

#define NUMBER_WIDTH 12
#define NAME_WIDTH 17
#define BAR_MOST_WIDTH 40

enum part {
    SENT,
    RECEIVED,
    PART_COUNT
};

static struct list *list_of(const struct ui *ui)
{
    return ui->probe_panes[PROBE_NET];
}

/* A rate, unless the table shows totals. */
static double shown(const struct ui *ui, enum field_id id, uint64_t value)
{
    double elapsed_ns = (double)u64_max(frame_field_ns(ui->tasks.table.frame, id), 1);
    return ui->tasks.totals ? (double)value : (double)value * (double)NS_PER_S / elapsed_ns;
}

static const char *basis(const struct ui *ui)
{
    return ui->tasks.totals ? "" : "/s";
}

static uint64_t both_ways(const struct breakdown_entry *interface)
{
    return interface->values[SENT] + interface->values[RECEIVED];
}

static int busiest_first(const void *a, const void *b)
{
    return (both_ways(a) < both_ways(b)) - (both_ways(a) > both_ways(b));
}

static void draw_interface(const struct ui *ui, struct pen pen,
                           const struct breakdown_entry *interface, const char *mark, uint64_t most)
{
    for (enum part part = 0; part < PART_COUNT; part++) {
        struct pen cell = pen_cut_left(&pen, NUMBER_WIDTH);
        uint64_t bytes = interface->values[part];
        pen_right(&cell, bytes ? INK_TEXT : INK_DIM, "%s%s", mark,
                  units_bytes((uint64_t)shown(ui, FIELD_NET_BY_INTERFACE, bytes)).text);
    }
    pen_skip(&pen, 2);
    struct pen name = pen_cut_left(&pen, NAME_WIDTH);
    pen_text(&name, INK_TEXT, *interface->key.text ? interface->key.text : "(not known)");
    chart_bar(pen_cut_left(&pen, int_min(pen.room.width - 1, BAR_MOST_WIDTH)),
              (double)both_ways(interface) / (double)u64_max(most, 1), INK_KERNEL);
}

static void draw_interfaces(struct ui *ui, const struct row *row, struct rect area)
{
    struct list *list = list_of(ui);
    const struct breakdown *breakdown = row_breakdown(row, FIELD_NET_BY_INTERFACE);
    const char *mark =
        value_mark(row_get(ui->tasks.table.frame, row, FIELD_NET_BY_INTERFACE).quality);
    struct breakdown_entry *interfaces = breakdown_ranked(breakdown, SENT);
    qsort(interfaces, breakdown_count(breakdown), sizeof *interfaces, busiest_first);
    struct pen headings = pen_at(&ui->canvas, rect_cut_top(&area, area.height > 1));
    pen_printf(&headings, CHROME_HEADING, " %*s%*s  INTERFACE", NUMBER_WIDTH,
               ui->tasks.totals ? "SENT" : "SENT/s", NUMBER_WIDTH,
               ui->tasks.totals ? "RECEIVED" : "RECEIVED/s");
    list_place(list, breakdown_count(breakdown), area);
    for (int line = list->top; line < list_end(list); line++)
        draw_interface(ui, chrome_row(&ui->canvas, list, line), &interfaces[line], mark,
                       both_ways(&interfaces[0]));
    if (ui->focus == PANE_NET)
        chrome_selection(&ui->canvas, list, area.width, true);
    free(interfaces);
}

static void draw_retransmits(struct ui *ui, const struct row *row, struct rect *area)
{
    struct cell again = row_get(ui->tasks.table.frame, row, FIELD_NET_RETRANSMITS);
    uint64_t segments = row_get(ui->tasks.table.frame, row, FIELD_NET_SEGMENTS).value;
    if (!again.value)
        return;
    struct pen pen = pen_next_line(&ui->canvas, area);
    pen_printf(&pen, INK_HIGH, " TCP retransmits: %s%s%s", value_mark(again.quality),
               units_compact(shown(ui, FIELD_NET_RETRANSMITS, again.value)).text, basis(ui));
    if (segments >= again.value)
        pen_printf(&pen, INK_HIGH, ", %s%% of its segments",
                   units_grouped(100 * (double)again.value / (double)segments, 1).text);
}

static void draw_overflows(struct ui *ui, const struct row *row, struct rect *area)
{
    const struct breakdown *ports = row_breakdown(row, FIELD_NET_OVERFLOWS);
    if (!breakdown_count(ports))
        return;
    struct breakdown_entry *ranked = breakdown_ranked(ports, 0);
    struct pen pen = pen_next_line(&ui->canvas, area);
    pen_text(&pen, INK_HIGH, " Dropped by a full accept queue:");
    for (size_t i = 0; i < breakdown_count(ports) && ranked[i].key.number >= 0; i++)
        pen_whole(&pen, INK_HIGH, "%s %s%s on port %d", i ? "," : "",
                  units_compact(shown(ui, FIELD_NET_OVERFLOWS, ranked[i].values[0])).text,
                  basis(ui), ranked[i].key.number);
    free(ranked);
}

static void draw_row(struct ui *ui, const struct row *row, struct rect area)
{
    draw_overflows(ui, row, &area);
    draw_retransmits(ui, row, &area);
    if (breakdown_count(row_breakdown(row, FIELD_NET_BY_INTERFACE)))
        draw_interfaces(ui, row, area);
    else if (quality_has_value(row_get(ui->tasks.table.frame, row, FIELD_NET_SENT_BYTES).quality))
        chrome_empty(&ui->canvas, area, "This row sent and received nothing in this time.");
    else
        chrome_empty(&ui->canvas, area, "No traffic was counted for this row.");
}

static void draw(struct ui *ui, struct rect area)
{
    struct pen title = chrome_title_about(&ui->canvas, &area, ui->focus == PANE_NET, "network",
                                          ui->samples.subset.label);
    const char *absence = ui_absence_of(ui, PROBE_NET);
    if (absence)
        chrome_empty(&ui->canvas, area, absence);
    else
        draw_row(ui, &task_view_selected(&ui->tasks)->row, area);
    chrome_rule(&title);
}

const struct pane net_pane = {
    .draw = draw,
    .move = probe_list_move,
    .click = probe_list_click,
    .state_size = sizeof(struct list),
};
