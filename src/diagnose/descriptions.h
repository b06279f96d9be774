/* The parts of a finding in words, for its sentences and for the outputs. */
#pragma once

#include <math.h>

#include "base/strbuf.h"
#include "diagnose/finding.h"

/* A damaged recording can hold any number. */
static inline uint64_t finding_whole(double number)
{
    return (uint64_t)fmin(fmax(number, 0), 0x1p62);
}

/* "nginx (41)", "java (41, thread 45)", or "cc1" for folded processes. */
void party_describe(const struct party *party, struct strbuf *out);
/* "92% for gunicorn (77) over TCP port 8000" */
void hop_describe(const struct hop *hop, struct strbuf *out);
/* "cpu 0, mean wait 3ms": the evidence for people. */
void finding_describe_evidence(const struct finding *finding, bool ascii, struct strbuf *out);
/* "over TCP port 8000", "on the lock of /var/lock/x", "on a timer". */
void hop_describe_means(const struct hop *hop, struct strbuf *out);
