#include "diagnose/descriptions.h"

#include "base/units.h"

void party_describe(const struct party *party, struct strbuf *out)
{
    strbuf_puts(out, party->name ? party->name : "The target");
    if (party->pid > 0 && party->tid > 0 && party->tid != party->pid)
        strbuf_printf(out, " (%d, thread %d)", party->pid, party->tid);
    else if (party->pid > 0)
        strbuf_printf(out, " (%d)", party->pid);
}

void hop_describe_means(const struct hop *hop, struct strbuf *out)
{
    static const struct {
        const char *via, *alone, *before_what;
    } means[] = {
        {"futex", "on a lock", "on "},          {"file-lock", "on a file lock", "on the lock of "},
        {"pipe", "on a pipe", "on the pipe "},  {"socket", "over a socket", "over "},
        {"child", "as its parent", NULL},       {"timer", "on a timer", NULL},
        {"disk", "on a disk", "on the disk "},  {"network", "on the network", "on a reply from "},
        {"interrupt", "on an interrupt", NULL}, {"other", "on a signal or event", "on "},
    };
    for (size_t i = 0; i < ARRAY_COUNT(means); i++) {
        if (strcmp(hop->via, means[i].via) != 0)
            continue;
        bool named = *hop->what && means[i].before_what;
        /* A Unix socket's path can be any word. */
        bool is_path = strcmp(hop->via, "socket") == 0 && !strchr(hop->what, ' ');
        strbuf_printf(out, "%s%s%s", named ? means[i].before_what : means[i].alone,
                      named && is_path ? "the socket " : "", named ? hop->what : "");
        return;
    }
    strbuf_printf(out, "on %s", *hop->what ? hop->what : "something unknown");
}

void hop_describe(const struct hop *hop, struct strbuf *out)
{
    strbuf_printf(out, "%.0f%% ", hop->share_pct);
    if (hop->task.name) {
        strbuf_puts(out, "for ");
        party_describe(&hop->task, out);
        strbuf_putc(out, ' ');
    }
    hop_describe_means(hop, out);
}

/* Cuts the unit off the name of some evidence, if it has that one. */
static bool cut_unit(const char *name, size_t *length, const char *unit)
{
    size_t unit_length = strlen(unit);
    bool has_it = *length > unit_length && strcmp(name + *length - unit_length, unit) == 0;
    *length -= has_it ? unit_length : 0;
    return has_it;
}

void finding_describe_evidence(const struct finding *finding, bool ascii, struct strbuf *out)
{
    size_t start = out->length;
    for (enum evidence_id id = 0; id < EVIDENCE_ID_COUNT; id++) {
        const struct evidence *evidence = &finding->evidence[id];
        if (!evidence->known || id == EVIDENCE_FUNCTIONS)
            continue;
        const char *name = evidence_name(id);
        size_t length = strlen(name);
        bool is_time = cut_unit(name, &length, "_ns"), is_size = cut_unit(name, &length, "_bytes");
        bool is_share = cut_unit(name, &length, "_pct");
        strbuf_puts(out, out->length > start ? ", " : "");
        for (size_t i = 0; i < length; i++)
            strbuf_putc(out, (char)(name[i] == '_' ? ' ' : name[i]));
        if (evidence->text)
            strbuf_printf(out, " %s", evidence->text);
        else if (is_time)
            strbuf_printf(out, " %s", units_duration(finding_whole(evidence->number), ascii).text);
        else if (is_size)
            strbuf_printf(out, " %s", units_bytes(finding_whole(evidence->number)).text);
        else
            strbuf_printf(out, " %.15g%s", evidence->number, is_share ? "%" : "");
    }
}
