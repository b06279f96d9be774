#include "collect/bpf/refusal.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "os/perf.h"
#include "os/refusal.h"

#define KERNEL_TYPES "/sys/kernel/btf/vmlinux"
#define OLDEST_KERNEL "5.15"
#define FIRST_USER_NAMESPACE_INODE 0xeffffffd

static bool has_capability(int capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capget, &header, sets);
    return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

/* The number alone refuses nothing: Red Hat's kernels have much of what came after theirs. */
static bool kernel_is_old(struct utsname *system)
{
    return uname(system) == 0 && strverscmp(system->release, OLDEST_KERNEL) < 0;
}

/* The source needs perf's events too. Levels above 2 are a patch that not every kernel has. */
static bool level_refuses_perf(void)
{
    const struct os *os = os_real();
    if (!refusal_level_wants_admin(os))
        return false;
    struct perf_event_attr attr = perf_software_attr(PERF_COUNT_SW_DUMMY);
    int fd = os->perf_open(os->context, &attr, 0, -1, -1);
    if (fd >= 0)
        os->perf_close(os->context, fd);
    return fd == -EACCES;
}

static bool explain_capabilities(bool bpf, bool perfmon, struct error *error)
{
    bool wants_admin = refusal_level_wants_admin(os_real());
    const char *missing = wants_admin ? "CAP_SYS_ADMIN (perf_event_paranoid is above 2)"
                          : perfmon   ? "CAP_BPF"
                          : bpf       ? "CAP_PERFMON"
                                      : "CAP_BPF and CAP_PERFMON";
    struct utsname system;
    if (kernel_is_old(&system))
        return error_fail(error,
                          "BPF needs root, and Linux " OLDEST_KERNEL " or its backports; "
                          "this is %s",
                          system.release);
    if (geteuid() != 0)
        return error_fail(error, "BPF needs %s; run with sudo", missing);
    return error_fail(error,
                      "BPF needs %s, which this root lacks; in a container, use --cap-add %s",
                      missing, wants_admin ? "SYS_ADMIN" : "BPF --cap-add PERFMON");
}

bool bpf_check_requirements(struct error *error)
{
    struct stat users;
    if (stat("/proc/self/ns/user", &users) == 0 && users.st_ino != FIRST_USER_NAMESPACE_INODE)
        return error_fail(error, "BPF is closed to a user namespace; run as root on the host");
    bool bpf = has_capability(CAP_BPF), perfmon = has_capability(CAP_PERFMON);
    if (!has_capability(CAP_SYS_ADMIN) && (!bpf || !perfmon || level_refuses_perf()))
        return explain_capabilities(bpf, perfmon, error);
    if (access(KERNEL_TYPES, R_OK) == 0)
        return true;
    return error_fail(error, "BPF needs the kernel's types in " KERNEL_TYPES "; %s",
                      errno == EACCES
                          ? "a security policy (SELinux, AppArmor) hides them: see dmesg"
                          : "mount /sys, or use a kernel with CONFIG_DEBUG_INFO_BTF");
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

/*
 * The errno for a map and a tracing program that no verifier objects to, or 0. The verifier answers
 * EACCES just as SELinux does, and only this tells the two apart.
 */
static int try_simplest_use(void)
{
    static const struct bpf_insn return_zero[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                                  {.code = BPF_JMP | BPF_EXIT}};
    int fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, sizeof(__u32), sizeof(__u32), 1, NULL);
    if (fd < 0)
        return -fd;
    close(fd);
    fd = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "Dual MIT/GPL", return_zero,
                       ARRAY_COUNT(return_zero), NULL);
    if (fd < 0)
        return -fd;
    close(fd);
    return 0;
}

/* NULL where BPF as such is open to this process. */
static const char *general_obstacle(void)
{
    int code = try_simplest_use();
    if ((code == EPERM || code == ENOSYS) && prctl(PR_GET_SECCOMP) == SECCOMP_MODE_FILTER)
        return "seccomp blocks the bpf system call; allow it, or run on the host";
    if (code == EPERM || code == EACCES)
        return "a security policy (SELinux, AppArmor) refuses BPF; see dmesg or the audit log";
    if (code == ENOSYS || code == EINVAL)
        return "this kernel was built without BPF (CONFIG_BPF_SYSCALL, CONFIG_BPF_EVENTS)";
    return is_locked_down() ? "the kernel's lockdown forbids BPF to read its memory; boot with "
                              "lockdown=integrity"
                            : NULL;
}

void bpf_explain_refusal(int code, struct error *error)
{
    struct utsname system = {0};
    bool old = kernel_is_old(&system);
    /* Until 5.11 a map was locked memory, and EPERM meant ulimit -l. Raising that would not help.
     */
    bool may_be_memlock = code == EPERM && strverscmp(system.release, "5.11") < 0;
    const char *obstacle = may_be_memlock ? NULL : general_obstacle();
    if (code == EMFILE || code == ENFILE)
        error_fail(error, "BPF needs about 50 descriptors; raise ulimit -n");
    else if (code == ENOMEM)
        error_fail(error, "BPF needs about 3 MiB of the kernel's memory; raise the memory limit");
    else if (obstacle)
        error_fail(error, "%s", obstacle);
    else if (old)
        error_fail(error, "BPF needs Linux " OLDEST_KERNEL " or its backports; this is %s",
                   system.release);
    else
        error_fail(error,
                   "this kernel does not accept the BPF program (%s); it may lack "
                   "CONFIG_SCHED_INFO or CONFIG_FAIR_GROUP_SCHED, and RATETOP_BPF_LOG=1 shows the "
                   "details",
                   strerror(code));
}
