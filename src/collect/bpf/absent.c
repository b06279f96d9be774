/* Takes the place of the source in a build without libbpf. */
#include "collect/bpf/source.h"

bool bpf_source_probe(struct error *error)
{
    return error_fail(error, "this ratetop was built without BPF; build it again with libbpf 1.0 "
                             "or later and clang, which `make deps` installs");
}

bool bpf_source_may_open(const struct os *os, struct error *error)
{
    (void)os;
    return bpf_source_probe(error);
}

struct source *bpf_source_open(struct context *context, const event_list *events,
                               struct error *error)
{
    (void)context;
    (void)events;
    bpf_source_probe(error);
    return NULL;
}
