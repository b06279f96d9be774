#include "collect/calls/tally.h"

#include <errno.h>
#include <linux/bpf.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    BASE_ENTRIES = 16384,
    ENTRIES_PER_CPU = 1024,
    BATCH_ENTRIES = 1024,
    KEY_AT = -16, /* on the program's stack */
    ZERO_AT = -24,
};

typedef VEC(struct bpf_insn) instruction_list;

static int call_bpf(enum bpf_cmd command, union bpf_attr *attr)
{
    int result = (int)syscall(SYS_bpf, command, attr, sizeof *attr);
    return result < 0 ? -errno : result;
}

static void emit(instruction_list *code, uint8_t opcode, uint8_t to, uint8_t from, int16_t offset,
                 int32_t value)
{
    vec_push(code, (struct bpf_insn){opcode, to & 0xf, from & 0xf, offset, value});
}

static void emit_load(instruction_list *code, uint8_t to, uint8_t kind, uint64_t value)
{
    emit(code, BPF_LD | BPF_DW, to, kind, 0, (int32_t)value);
    emit(code, 0, 0, 0, 0, (int32_t)(value >> 32));
}

static void emit_stack_address(instruction_list *code, uint8_t to, int at)
{
    emit(code, BPF_ALU64 | BPF_MOV | BPF_X, to, BPF_REG_10, 0, 0);
    emit(code, BPF_ALU64 | BPF_ADD, to, 0, 0, at);
}

static void emit_call(instruction_list *code, enum bpf_func_id helper)
{
    emit(code, BPF_JMP | BPF_CALL, 0, 0, 0, (int32_t)helper);
}

static void emit_map_call(instruction_list *code, enum bpf_func_id helper, int map_fd)
{
    emit_load(code, BPF_REG_1, BPF_PSEUDO_MAP_FD, (uint64_t)map_fd);
    emit_stack_address(code, BPF_REG_2, KEY_AT);
    emit_call(code, helper);
}

static void emit_return(instruction_list *code, bool shares)
{
    emit(code, BPF_ALU64 | BPF_MOV, BPF_REG_0, 0, 0, shares);
    emit(code, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

/* if ((count = lookup(key))) { ++*count; return; } */
static void emit_count(instruction_list *code, int map_fd, bool shares)
{
    emit_map_call(code, BPF_FUNC_map_lookup_elem, map_fd);
    emit(code, BPF_JMP | BPF_JEQ, BPF_REG_0, 0, 4, 0);
    emit(code, BPF_ALU64 | BPF_MOV, BPF_REG_1, 0, 0, 1);
    emit(code, BPF_STX | BPF_DW | BPF_XADD, BPF_REG_0, BPF_REG_1, 0, 0);
    emit_return(code, shares);
}

static void emit_key(instruction_list *code, const struct procfs *procfs)
{
    char path[256];
    struct stat space;
    snprintf(path, sizeof path, "%s/self/ns/pid", procfs->os->proc_root);
    if (procfs_in_pid_namespace(procfs) && stat(path, &space) == 0) {
        emit_load(code, BPF_REG_1, 0, space.st_dev);
        emit_load(code, BPF_REG_2, 0, space.st_ino);
        emit_stack_address(code, BPF_REG_3, KEY_AT);
        emit(code, BPF_ALU64 | BPF_MOV, BPF_REG_4, 0, 0, sizeof(struct bpf_pidns_info));
        emit_call(code, BPF_FUNC_get_ns_current_pid_tgid);
    } else {
        emit_call(code, BPF_FUNC_get_current_pid_tgid);
        emit(code, BPF_STX | BPF_DW | BPF_MEM, BPF_REG_10, BPF_REG_0, KEY_AT, 0);
    }
    emit_call(code, BPF_FUNC_get_smp_processor_id);
    emit(code, BPF_STX | BPF_W | BPF_MEM, BPF_REG_10, BPF_REG_0,
         KEY_AT + (int)offsetof(struct tally_key, cpu), 0);
}

static void emit_zero(instruction_list *code, int16_t at)
{
    emit(code, BPF_ST | BPF_DW | BPF_MEM, BPF_REG_10, 0, at, 0);
}

static int load_program(int map_fd, const struct procfs *procfs, bool shares)
{
    instruction_list code = {0};
    emit_zero(&code, KEY_AT);
    emit_key(&code, procfs);
    emit_count(&code, map_fd, shares);
    /* The thread's first hit on this CPU. */
    emit_zero(&code, ZERO_AT);
    emit_stack_address(&code, BPF_REG_3, ZERO_AT);
    emit(&code, BPF_ALU64 | BPF_MOV, BPF_REG_4, 0, 0, BPF_NOEXIST);
    emit_map_call(&code, BPF_FUNC_map_update_elem, map_fd);
    emit_count(&code, map_fd, shares);
    /* The table is full. */
    emit_zero(&code, KEY_AT);
    emit_zero(&code, KEY_AT + (int)sizeof(uint64_t));
    emit_count(&code, map_fd, shares);
    emit_return(&code, shares);

    union bpf_attr attr;
    memset(&attr, 0, sizeof attr);
    attr.prog_type = BPF_PROG_TYPE_KPROBE;
    attr.insns = (uintptr_t)code.items;
    attr.insn_cnt = (uint32_t)code.count;
    attr.license = (uintptr_t) "";
    snprintf(attr.prog_name, sizeof attr.prog_name, "ratetop_calls");
    int fd = call_bpf(BPF_PROG_LOAD, &attr);
    vec_free(&code);
    return fd;
}

static int change_entry(const struct tally *tally, enum bpf_cmd command, struct tally_key key,
                        const uint64_t *value)
{
    union bpf_attr attr;
    memset(&attr, 0, sizeof attr);
    attr.map_fd = (uint32_t)tally->map_fd;
    attr.key = (uintptr_t)&key;
    attr.value = (uintptr_t)value;
    return call_bpf(command, &attr);
}

bool tally_open(struct tally *tally, const struct procfs *procfs, int event_fd, size_t cpu_count,
                bool shares, struct error *error)
{
    *tally = (struct tally){.program_fd = -1};
    union bpf_attr attr;
    memset(&attr, 0, sizeof attr);
    attr.map_type = BPF_MAP_TYPE_HASH;
    attr.key_size = sizeof(struct tally_key);
    attr.value_size = sizeof(uint64_t);
    attr.max_entries = BASE_ENTRIES + ENTRIES_PER_CPU * (uint32_t)cpu_count;
    int status = tally->map_fd = call_bpf(BPF_MAP_CREATE, &attr);
    if (status >= 0)
        status = change_entry(tally, BPF_MAP_UPDATE_ELEM, (struct tally_key){0}, &(uint64_t){0});
    if (status >= 0)
        status = tally->program_fd = load_program(tally->map_fd, procfs, shares);
    if (status >= 0 && ioctl(event_fd, PERF_EVENT_IOC_SET_BPF, tally->program_fd) != 0)
        status = -errno;
    tally->denied = status == -EPERM;
    if (tally->denied)
        return error_fail(error, "counting calls needs BPF, which takes CAP_BPF and CAP_PERFMON, "
                                 "or CAP_SYS_ADMIN; before Linux 5.11, also a higher ulimit -l");
    return status >= 0 ||
           error_fail(error, "the kernel refuses the BPF program that counts calls: %s",
                      strerror(-status));
}

void tally_close(struct tally *tally)
{
    if (tally->program_fd >= 0)
        close(tally->program_fd);
    if (tally->map_fd >= 0)
        close(tally->map_fd);
    vec_free(&tally->keys);
    vec_free(&tally->totals);
}

bool tally_read(struct tally *tally)
{
    uint64_t position = 0;
    int status = 0;
    tally->keys.count = tally->totals.count = 0;
    for (bool first = true; status == 0; first = false) {
        size_t known = tally->keys.count;
        vec_reserve(&tally->keys, known + BATCH_ENTRIES);
        vec_reserve(&tally->totals, known + BATCH_ENTRIES);
        union bpf_attr attr;
        memset(&attr, 0, sizeof attr);
        attr.batch.map_fd = (uint32_t)tally->map_fd;
        attr.batch.in_batch = first ? 0 : (uintptr_t)&position;
        attr.batch.out_batch = (uintptr_t)&position;
        attr.batch.keys = (uintptr_t)(tally->keys.items + known);
        attr.batch.values = (uintptr_t)(tally->totals.items + known);
        attr.batch.count = BATCH_ENTRIES;
        status = call_bpf(BPF_MAP_LOOKUP_BATCH, &attr);
        if (status == 0 || status == -ENOENT) /* which marks the last batch */
            tally->keys.count = tally->totals.count = known + attr.batch.count;
    }
    return status == -ENOENT;
}

void tally_forget(const struct tally *tally, struct tally_key key)
{
    change_entry(tally, BPF_MAP_DELETE_ELEM, key, NULL);
}
