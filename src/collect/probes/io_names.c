#include "collect/probes/io_names.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/mem.h"
#include "base/strbuf.h"

/* What a recording keeps of a key's text. */
#define MOST_NAME_BYTES 4096
#define CUT_MARK "..."

const char *io_kind_word(enum io_kind kind)
{
    static const char *const words[IO_KINDS] = {
        [IO_FILE] = "file", [IO_PIPE] = "pipe", [IO_TCP] = "tcp",
        [IO_UDP] = "udp",   [IO_UNIX] = "unix", [IO_OTHER] = "other"};
    return words[kind];
}

static void append_path(struct strbuf *out, const struct io_name *name)
{
    size_t end = name->length;
    bool cut = name->form == NAME_PATH_END;
    if (cut || end > MOST_NAME_BYTES) {
        while (end > MOST_NAME_BYTES - strlen(CUT_MARK) || (end && name->text[end - 1]))
            end--;
        strbuf_puts(out, CUT_MARK);
    }
    while (end > 0) {
        size_t start = end - 1;
        while (start > 0 && name->text[start - 1])
            start--;
        if (name->form != NAME_PSEUDO || out->length)
            strbuf_putc(out, '/');
        /* A file outside its mount's folder leads up to the root of its file system. */
        if (name->text[start] != '/')
            strbuf_append(out, name->text + start, end - 1 - start);
        else
            strbuf_puts(out, CUT_MARK);
        end = start;
    }
    if (!out->length)
        strbuf_putc(out, '/');
}

static void append_peer(struct strbuf *out, const struct io_name *name)
{
    struct in6_addr address;
    memcpy(&address, name->text, sizeof address);
    char text[INET6_ADDRSTRLEN];
    if (IN6_IS_ADDR_V4MAPPED(&address))
        strbuf_puts(out, inet_ntop(AF_INET, &address.s6_addr[12], text, sizeof text));
    else
        strbuf_printf(out, "[%s]", inet_ntop(AF_INET6, &address, text, sizeof text));
    strbuf_printf(out, ":%" PRIu64, (uint64_t)name->number);
}

/* An abstract address starts with a NUL and may have more. ss shows them as @ too. */
static void append_unix(struct strbuf *out, const struct io_name *name)
{
    size_t length = name->text[0] ? strnlen(name->text, name->length) : name->length;
    for (size_t i = 0; i < length; i++)
        strbuf_putc(out, name->text[i] ? name->text[i] : '@');
}

static void append_family(struct strbuf *out, uint64_t family)
{
    static const char *const words[] = {[AF_INET] = "ip",
                                        [AF_INET6] = "ipv6",
                                        [AF_NETLINK] = "netlink",
                                        [AF_PACKET] = "packet",
                                        [AF_ALG] = "crypto",
                                        [AF_VSOCK] = "vsock",
                                        [AF_BLUETOOTH] = "bluetooth"};
    if (family < ARRAY_COUNT(words) && words[family])
        strbuf_printf(out, "%s socket", words[family]);
    else
        strbuf_printf(out, "socket of family %" PRIu64, family);
}

char *io_name_text(const struct io_name *name)
{
    struct strbuf out = {0};
    uint64_t number = name->number;
    if (name->form == NAME_INODE)
        strbuf_printf(&out, "%s:[%" PRIu64 "]", name->kind == IO_PIPE ? "pipe" : "socket", number);
    else if (name->form == NAME_PORT)
        strbuf_printf(&out, ":%" PRIu64, number);
    else if (name->form == NAME_FAMILY)
        append_family(&out, number);
    else if (name->form == NAME_PEER)
        append_peer(&out, name);
    else if (name->form == NAME_UNIX && name->length)
        append_unix(&out, name);
    else if (name->form != NAME_UNIX)
        append_path(&out, name);
    char *text = mem_strdup(strbuf_text(&out));
    strbuf_free(&out);
    return text;
}

/* In sysfs, a partition's folder is inside its disk's. */
char *io_disk_name(const struct disk_slot *slot)
{
    char name[DISK_NAME_BYTES + 1] = "", link[96], path[PATH_MAX];
    memcpy(name, slot->name, DISK_NAME_BYTES);
    snprintf(link, sizeof link, "/sys/class/block/%s/partition", name);
    if (slot->may_be_partition && realpath(link, path))
        return mem_strdup(basename(dirname(dirname(path))));
    return mem_strdup(name);
}
