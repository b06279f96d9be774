#include "model/exits.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "base/text.h"

#define SIGNAL_NAME_SIZE 24
#define ENDS_DESCRIBED 3

struct exit_entry exit_entry_of(const struct breakdown_entry *entry)
{
    const union key *members = entry->key.members;
    int32_t oom = members[2].number;
    return (struct exit_entry){members[0].number, members[1].text,
                               oom < 0 ? OOM_UNKNOWN : (enum oom_kill)(oom > 0), entry->values[0]};
}

static void name_signal(int number, char name[SIGNAL_NAME_SIZE])
{
    if (sigabbrev_np(number))
        snprintf(name, SIGNAL_NAME_SIZE, "SIG%s", sigabbrev_np(number));
    else if (number == SIGRTMIN)
        snprintf(name, SIGNAL_NAME_SIZE, "SIGRTMIN");
    else
        snprintf(name, SIGNAL_NAME_SIZE, "SIGRTMIN%+d", number - SIGRTMIN);
}

void row_add_exit(struct frame *frame, struct row *row, int wait_status, enum oom_kill oom)
{
    char signal_name[SIGNAL_NAME_SIZE] = "";
    int32_t status = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : -1;
    if (status < 0)
        name_signal(WTERMSIG(wait_status), signal_name);
    row_add_entry(frame, row, FIELD_EXITS,
                  KEY_OF({.number = status}, {.text = signal_name}, {.number = oom}),
                  (uint64_t[]){1});
}

enum gravity {
    CLEAN,
    FAILED,
    KILLED,
    OUT_OF_MEMORY,
};

static enum gravity gravity(struct exit_entry end)
{
    return end.oom == OOM_YES ? OUT_OF_MEMORY
           : *end.signal      ? KILLED
           : end.status > 0   ? FAILED
                              : CLEAN;
}

static enum gravity gravest_of(const struct row *row)
{
    const struct breakdown *ends = row_breakdown(row, FIELD_EXITS);
    enum gravity gravest = CLEAN;
    for (size_t i = 0; i < breakdown_count(ends); i++) {
        enum gravity each = gravity(exit_entry_of(&ends->entries[i]));
        gravest = each > gravest ? each : gravest;
    }
    return gravest;
}

bool row_has_failed_exits(const struct row *row)
{
    return gravest_of(row) >= FAILED;
}

bool row_has_killed_exits(const struct row *row)
{
    return gravest_of(row) >= KILLED;
}

static int gravest_first(const void *left, const void *right)
{
    struct exit_entry a = exit_entry_of(left), b = exit_entry_of(right);
    if (gravity(a) != gravity(b))
        return ORDER(gravity(b), gravity(a));
    if (a.count != b.count)
        return ORDER(b.count, a.count);
    return a.status != b.status ? ORDER(a.status, b.status) : strcmp(a.signal, b.signal);
}

void row_describe_exits(const struct row *row, bool counted, bool ascii, struct strbuf *out)
{
    if (!row_has_failed_exits(row))
        return;
    const struct breakdown *ends = row_breakdown(row, FIELD_EXITS);
    struct breakdown_entry *ranked = breakdown_ranked(ends, 0);
    qsort(ranked, ends->count, sizeof *ranked, gravest_first);
    for (size_t i = 0; i < ends->count && gravity(exit_entry_of(&ranked[i])); i++) {
        struct exit_entry end = exit_entry_of(&ranked[i]);
        strbuf_puts(out, i ? ", " : "");
        if (i == ENDS_DESCRIBED) {
            strbuf_puts(out, "...");
            break;
        }
        if (counted)
            strbuf_printf(out, "%" PRIu64 " ", end.count);
        if (end.oom == OOM_YES)
            strbuf_puts(out, "OOM-killed");
        else if (*end.signal)
            text_append_safe(out, end.signal, ascii);
        else
            strbuf_printf(out, "exit %d", end.status);
    }
    free(ranked);
}
