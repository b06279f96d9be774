#include "collect/bpf/refusal.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define KERNEL_TYPES "/sys/kernel/btf/vmlinux"
#define FIRST_USER_NAMESPACE_INODE 0xeffffffd

static bool has_capability(int capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capget, &header, sets);
    return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

bool bpf_check_requirements(struct error *error)
{
    struct stat users;
    if (stat("/proc/self/ns/user", &users) == 0 && users.st_ino != FIRST_USER_NAMESPACE_INODE)
        return error_fail(error, "BPF is closed to a user namespace; run as root on the host");
    bool bpf = has_capability(CAP_BPF), perfmon = has_capability(CAP_PERFMON);
    if (!(bpf && perfmon) && !has_capability(CAP_SYS_ADMIN))
        return error_fail(error,
                          "BPF needs %s; run with sudo, or with CAP_BPF and CAP_PERFMON (in a "
                          "container: --cap-add BPF --cap-add PERFMON)",
                          perfmon ? "CAP_BPF"
                          : bpf   ? "CAP_PERFMON"
                                  : "privilege");
    if (access(KERNEL_TYPES, R_OK) != 0)
        return error_fail(error, "BPF needs the kernel's types in " KERNEL_TYPES
                                 "; mount /sys, or use a kernel with CONFIG_DEBUG_INFO_BTF");
    return true;
}

static bool is_locked_down(void)
{
    char modes[64] = "";
    FILE *file = fopen("/sys/kernel/security/lockdown", "re");
    if (!file)
        return false;
    bool locked = fgets(modes, sizeof modes, file) && strstr(modes, "[confidentiality]");
    fclose(file);
    return locked;
}

void bpf_explain_refusal(int code, struct error *error)
{
    if (code == EMFILE || code == ENFILE)
        error_fail(error, "BPF needs about 50 descriptors; raise ulimit -n");
    else if (code == ENOMEM)
        error_fail(error, "BPF needs about 3 MiB of the kernel's memory; raise the memory limit");
    else if (is_locked_down())
        error_fail(error, "the kernel's lockdown forbids BPF to read its memory; boot with "
                          "lockdown=integrity");
    else if (code == EPERM || code == ENOSYS)
        error_fail(error, "the bpf system call is refused: by seccomp, a security module "
                          "or a kernel without it; run on the host, or allow that call");
    else
        error_fail(error,
                   "this kernel does not accept the BPF program (%s); it needs Linux 5.15 with "
                   "CONFIG_BPF_EVENTS, CONFIG_SCHED_INFO and CONFIG_FAIR_GROUP_SCHED, and "
                   "RATETOP_BPF_LOG=1 shows the details",
                   strerror(code));
}
