/* Counts the reads and writes of io_uring as they complete. No task spends time in them. */
#pragma once

#include "collect/probes/io_slots.h"

/* Bits for io_uring's operations, by their numbers. */
#define URING_RECEIVES (1ULL << 10 | 1ULL << 27)
#define URING_READS (1ULL << 1 | 1ULL << 4 | 1ULL << 22 | 1ULL << 49 | 1ULL << 60 | URING_RECEIVES)
#define URING_WRITES                                                                               \
    (1ULL << 2 | 1ULL << 5 | 1ULL << 9 | 1ULL << 23 | 1ULL << 26 | 1ULL << 30 | 1ULL << 33 |       \
     1ULL << 47 | 1ULL << 48 | 1ULL << 61)
#define URING_SYNCS (1ULL << 3 | 1ULL << 8)

#define URING_RECV 27
#define URING_READ_MULTISHOT 49
#define URING_RECV_MULTISHOT 0x2
#define URING_RESULT_HAS_BUFFER 0x1

struct uring_result {
    __u64 user_data;
    __s32 result;
    __u32 flags;
};

/* A multishot request has many results, and those name only their ring and the user's own tag. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 16384);
    __type(key, __u64);
    __type(value, __u64);
} io_multishots SEC(".maps");

static __always_inline __u64 io_tag_of(struct io_kiocb___probe *request)
{
    return io_mix(io_mix(0, (__u64)BPF_CORE_READ(request, ctx)),
                  BPF_CORE_READ(request, cqe.user_data));
}

static __always_inline int io_note_multishot(struct io_kiocb___probe *request)
{
    struct io_sr_msg___probe *message = (void *)request;
    if (!bpf_core_field_exists(request->cqe) || !bpf_core_field_exists(message->flags))
        return 0;
    __u8 operation = BPF_CORE_READ(request, opcode);
    if (operation == URING_READ_MULTISHOT ||
        (operation == URING_RECV && (BPF_CORE_READ(message, flags) & URING_RECV_MULTISHOT))) {
        __u64 tag = io_tag_of(request);
        bpf_map_update_elem(&io_multishots, &tag, &request, BPF_ANY);
    }
    return 0;
}

/* One tracepoint, before and after it was renamed. */
SEC("raw_tp/io_uring_submit_sqe")
int io_old_submission_if_present(const __u64 *arguments)
{
    return io_note_multishot((void *)arguments[0]);
}

SEC("raw_tp/io_uring_submit_req")
int io_submission_if_present(const __u64 *arguments)
{
    return io_note_multishot((void *)arguments[0]);
}

/* Linux 6.13, which also took `task` out of a request, began to pass the result as a whole. */
static __always_inline struct uring_result io_result_of(const __u64 *arguments)
{
    struct uring_result result = {0};
    if (bpf_core_field_exists(((struct io_kiocb___probe *)0)->task)) {
        result.user_data = arguments[2];
        result.result = arguments[3];
        result.flags = arguments[4];
    } else {
        bpf_probe_read_kernel(&result, sizeof result, (const void *)arguments[2]);
    }
    return result;
}

/* NULL if it is not known, as for recvmsg, whose result counts more than the data. */
static __always_inline struct io_kiocb___probe *io_multishot_of(__u64 uring, __u64 user_data)
{
    __u64 tag = io_mix(io_mix(0, uring), user_data);
    struct io_kiocb___probe **known = find_record(&io_multishots, tag);
    struct io_kiocb___probe *request = known ? *known : NULL;
    __u8 operation = BPF_CORE_READ(request, opcode);
    if ((operation == URING_RECV || operation == URING_READ_MULTISHOT) && io_tag_of(request) == tag)
        return request;
    note_miss(MISS_OF_PROBE + PROBE_IO);
    return NULL;
}

/* A request ends in the thread that made it, or in one that io_uring has added to its process. */
SEC("raw_tp/io_uring_complete")
int io_completion_if_present(const __u64 *arguments)
{
    struct io_kiocb___probe *request = (void *)arguments[1];
    if (!bpf_core_field_exists(request->cqe))
        return 0;
    struct uring_result result = io_result_of(arguments);
    if (!request && (result.flags & URING_RESULT_HAS_BUFFER))
        request = io_multishot_of(arguments[0], result.user_data);
    if (!request)
        return 0;
    __u64 number = BPF_CORE_READ(request, opcode), operation = number < 64 ? 1ULL << number : 0;
    struct file___probe *file = BPF_CORE_READ(request, file);
    if (!file || !(operation & (URING_READS | URING_WRITES | URING_SYNCS)))
        return 0;
    struct io_draft *draft = io_draft_of(IO_HOOK_URING);
    struct task_io *own = draft ? io_of_current_task() : NULL;
    if (!own)
        return 0;
    __u32 index = io_slot_of(own, draft, file);
    io_count(own, index, IO_CALLS, 1);
    struct io_sr_msg___probe *message = (void *)request;
    bool peeks = bpf_core_field_exists(message->msg_flags) && (operation & URING_RECEIVES) &&
                 (BPF_CORE_READ(message, msg_flags) & IO_LEAVES_DATA);
    if (result.result > 0 && !peeks)
        io_count(own, index, operation & URING_READS ? IO_READ_BYTES : IO_WRITE_BYTES,
                 result.result);
    return 0;
}
