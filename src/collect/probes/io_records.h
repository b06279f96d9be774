/* The reports and the settings of the probe that counts reads and writes by what they go to. */
#pragma once

#include "collect/bpf/records.h"

#define IO_SLOTS 8
#define MORE_IO_SLOTS 128
#define DISK_SLOTS 8
#define DISK_NAME_BYTES 32
#define IO_TEXT_BYTES 4096
#define IO_COMPONENT_BYTES 256
#define IO_CALL_LIMIT 512
#define SOCKET_CALL_LIMIT 32

enum {
    REPORT_IO_NAME = PROBE_REPORT(PROBE_IO, 0),
    REPORT_IO_SLOTS, /* either struct of slots */
    REPORT_IO_IN_PROGRESS,
    REPORT_DISKS,
};

enum io_kind {
    IO_FILE,
    IO_PIPE,
    IO_TCP,
    IO_UDP,
    IO_UNIX,
    IO_OTHER,
    IO_KINDS,
};

/* A task's slots are numbered through: its first few, one for the rest of each kind, then more. */
#define FIRST_REST_SLOT IO_SLOTS
#define FIRST_MORE_SLOT (IO_SLOTS + IO_KINDS)
#define NO_IO_SLOT (FIRST_MORE_SLOT + MORE_IO_SLOTS)

/* Also the index of the part that counts its bytes. */
enum io_side {
    SIDE_READ,
    SIDE_WRITE,
    IO_SIDES,
};

enum io_call_form {
    FORM_NONE,
    FORM_BYTES,      /* it returns the bytes that it moved */
    FORM_SENDTO,     /* the same, and its fifth argument may be an address */
    FORM_SENDMSG,    /* the same, with the address in a message */
    FORM_MESSAGES,   /* it returns a number of messages, each of which has its length */
    FORM_VMSPLICE,   /* it reads or writes, as the descriptor allows */
    FORM_SYNC,       /* it only takes time */
    FORM_SOCKETCALL, /* its first argument is one of `socket_calls` */
};

/* Arguments are numbered from 1, with 0 for none. */
struct io_call {
    __u8 form;
    __u8 descriptors[IO_SIDES];
    __u8 receive_flags;
};

struct io_settings {
    struct io_call calls[2][IO_CALL_LIMIT]; /* by whether the call is 32-bit, and its number */
    struct io_call socket_calls[SOCKET_CALL_LIMIT];
};

/* The running totals of one file, pipe or socket, since it was given this slot. */
struct io_slot {
    __u64 named_ns; /* when that was; no two holders of a slot have the same */
    __u64 key;
    __u64 values[IO_PARTS];
};

struct io_slots {
    struct report report;
    struct io_slot slots[FIRST_MORE_SLOT];
};

struct more_io_slots {
    struct report report;
    struct io_slot slots[MORE_IO_SLOTS];
};

enum io_name_form {
    NAME_PATH,     /* `text` has its components, the last first, each with a NUL */
    NAME_PATH_END, /* the same, of a path that is too long */
    NAME_PSEUDO,   /* the same, of what is in no folder, such as an eventfd */
    NAME_INODE,    /* `number` */
    NAME_PORT,     /* `number` */
    NAME_FAMILY,   /* `number` */
    NAME_PEER,     /* the port in `number`, and an IPv6 address, which may be mapped, in `text` */
    NAME_UNIX,     /* `text` is a sun_path */
};

/* A slot has a new holder. Only the used part of `text` is sent. */
struct io_name {
    struct report report;
    struct io_slot evicted;
    __u64 named_ns;
    __u64 number;
    __u16 slot;
    __u8 kind, form;
    __u32 length;
    union {
        char text[IO_TEXT_BYTES + IO_COMPONENT_BYTES];
        __u64 words[(IO_TEXT_BYTES + IO_COMPONENT_BYTES) / 8];
    };
};

/* The call that a task is in, whose time no slot has yet. */
struct io_in_progress {
    struct report report;
    __u64 began_ns;
    __u32 slots[IO_SIDES];
};

struct disk_slot {
    __u64 key;
    __u64 bytes[IO_SIDES];
    __u64 may_be_partition;
    char name[DISK_NAME_BYTES];
};

/* The first slot has no name: it is for storage without a disk, and for disks without a slot. */
struct task_disks {
    struct report report;
    __u64 is_set_up;
    /* A walk copies these before `assigned`, so it never sees a byte twice. */
    struct disk_slot slots[DISK_SLOTS];
    __u64 last_dirtied;       /* the slot of the writes that are not assigned yet */
    __u64 assigned[IO_SIDES]; /* how much of the kernel's count for the task is in the slots */
    __u64 write_bytes;        /* that count, at the report */
};
