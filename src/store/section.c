#include "store/section.h"

void section_put(struct wire_out *part, unsigned tag, struct wire_out *section)
{
    wire_put(part, tag);
    wire_put(part, section->bytes.length);
    strbuf_append(&part->bytes, strbuf_text(&section->bytes), section->bytes.length);
    if (section->fault)
        part->fault = section->fault;
    wire_out_free(section);
    *section = (struct wire_out){0};
}

bool section_open(struct wire_in *part, uint64_t *tag, struct wire_in *section)
{
    if (part->fault || part->at == part->end)
        return false;
    *tag = wire_get(part);
    size_t length = wire_get_count(part, SIZE_MAX);
    if (part->fault)
        return false;
    *section = (struct wire_in){.at = part->at, .end = part->at + length, .arena = part->arena};
    part->at += length;
    return true;
}

void section_close(struct wire_in *part, struct wire_in *section)
{
    section->at = section->end;
    const char *fault = wire_in_finish(section);
    if (fault)
        wire_refuse(part, fault);
}
