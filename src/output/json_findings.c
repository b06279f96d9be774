#include "output/json_findings.h"

#include <math.h>

#include "base/units.h"
#include "output/json.h"

static void write_id(struct strbuf *out, const char *key, int32_t id)
{
    if (id > 0)
        json_count(out, key, (uint64_t)id);
    else
        json_literal(out, key, "");
}

static void write_party(struct strbuf *out, const char *key, const struct party *party)
{
    if (!party->name) {
        json_literal(out, key, "");
        return;
    }
    json_open(out, key, '{');
    write_id(out, "pid", party->pid);
    if (party->tid > 0)
        write_id(out, "tid", party->tid);
    json_string(out, "name", party->name);
    json_close(out, '}');
}

void json_hop_write(struct strbuf *out, const struct hop *hop)
{
    write_id(out, "pid", hop->task.pid);
    write_id(out, "tid", hop->task.tid);
    json_string(out, "name", hop->task.name);
    json_string(out, "via", hop->via);
    json_string(out, "what", *hop->what ? hop->what : NULL);
    json_number(out, "share_pct", round(hop->share_pct));
    json_count(out, "count", hop->count);
    json_count(out, "ns", hop->ns);
}

/* To the second, which is all that is known. */
static void write_time(struct strbuf *out, const char *key, uint64_t wall_ns)
{
    struct units_text time = units_timestamp(wall_ns);
    memcpy(time.text + strcspn(time.text, "."), "Z", sizeof "Z");
    json_string(out, key, time.text);
}

static void write_evidence(struct strbuf *out, const struct finding *finding)
{
    json_open(out, "evidence", '{');
    for (enum evidence_id id = 0; id < EVIDENCE_ID_COUNT; id++) {
        const struct evidence *evidence = &finding->evidence[id];
        double number = evidence->number;
        if (evidence->text)
            json_string(out, evidence_name(id), evidence->text);
        else if (evidence->known && number >= 0 && number < 0x1p63 && number == floor(number))
            json_count(out, evidence_name(id), (uint64_t)number);
        else if (evidence->known)
            json_number(out, evidence_name(id), number);
    }
    json_close(out, '}');
}

static void write_finding(struct strbuf *out, const struct finding *finding)
{
    json_open(out, NULL, '{');
    json_string(out, "cause", cause_word(finding->cause));
    write_party(out, "victim", &finding->victim);
    write_party(out, "culprit", &finding->culprit);
    if (isnan(finding->lost_pct))
        json_literal(out, "lost_pct", "");
    else
        json_number(out, "lost_pct", round(finding->lost_pct));
    if (finding->estimated && !isnan(finding->lost_pct))
        json_literal(out, "quality", "{\"lost_pct\":\"estimated\"}");
    write_time(out, "since", finding->since_ns);
    if (finding->over)
        write_time(out, "until", finding->until_ns);
    json_open(out, "chain", '[');
    for (size_t i = 0; i < finding->hop_count; i++) {
        json_open(out, NULL, '{');
        json_hop_write(out, &finding->chain[i]);
        json_close(out, '}');
    }
    json_close(out, ']');
    write_evidence(out, finding);
    json_string(out, "text", finding->text);
    json_string(out, "advice", finding->advice);
    json_close(out, '}');
}

void json_findings_write(struct strbuf *out, const struct findings *findings)
{
    json_open(out, "findings", '[');
    for (size_t i = 0; findings && i < findings->list.count; i++)
        write_finding(out, &findings->list.items[i]);
    json_close(out, ']');
    if (findings && findings->unknown)
        json_string(out, "findings_unknown", findings->unknown);
}
