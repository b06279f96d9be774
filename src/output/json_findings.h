/* Findings in JSON. docs/reference/findings.md lists their members. */
#pragma once

#include "base/strbuf.h"
#include "diagnose/finding.h"

/* Adds "findings" to an open object, and "findings_unknown" if something could not be seen. */
void json_findings_write(struct strbuf *out, const struct findings *findings);
/* The members of a hop, into an open object. */
void json_hop_write(struct strbuf *out, const struct hop *hop);
