#include "daemon/vm/host.h"

#include "daemon/helpers/ram/tracker.h"
#include "daemon/util/files.h"
#include "daemon/vm/machine.h"

#include <cpuid.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define KVM_DEVICE "/dev/kvm"
#define CPUID_VMX (1U << 5)
#define CPUID_SVM (1U << 2)

/* To start a VM's processes under its user id, give them files, reach their sockets and end them.
 */
#define ISOLATING_CAPABILITIES \
    (CAP_TO_MASK(CAP_SETUID) | CAP_TO_MASK(CAP_SETGID) | CAP_TO_MASK(CAP_CHOWN) | \
     CAP_TO_MASK(CAP_DAC_OVERRIDE) | CAP_TO_MASK(CAP_KILL))

/* The oldest model with x86-64-v2 and AES, which much prebuilt software assumes. */
#define EMULATED_CPU "Westmere"

/* The device can exist, and even create VMs, where no guest ever boots. */
static bool cpu_can_virtualize(void)
{
    unsigned a, b, c, d;
    return (__get_cpuid(1, &a, &b, &c, &d) && c & CPUID_VMX) ||
           (__get_cpuid(0x80000001, &a, &b, &c, &d) && c & CPUID_SVM);
}

bool host_isolates(const Config *config)
{
    return geteuid() == 0 || config->libvirt_uri;
}

/* Ambient capabilities outlast both setuid and exec, and so would reach nbdkit. */
static bool keep_capabilities_to_ourselves(GError **error)
{
    return prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0) == 0 ||
           fail_errno(error, "cannot clear the ambient capabilities");
}

static bool check_capabilities(const Config *config, GError **error)
{
    struct __user_cap_header_struct self = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = { 0 };
    syscall(SYS_capget, &self, held);
    bool capable = (held[0].effective & ISOLATING_CAPABILITIES) == ISOLATING_CAPABILITIES;
    if (config->libvirt_uri && !capable)
        return fail(error, ERROR_INVALID_REQUEST,
                    "libvirt-uri needs root, or the capabilities CAP_SETUID, CAP_SETGID, "
                    "CAP_CHOWN, CAP_DAC_OVERRIDE and CAP_KILL");

    /* A service that lost that setting must not go on to run every sandbox under its own id. */
    return !capable || host_isolates(config) ||
           fail(error, ERROR_INVALID_REQUEST,
                "a service user keeps sandboxes apart only through a libvirtd; set libvirt-uri");
}

static bool qemu_can_open_kvm(const Config *config, gid_t *group)
{
    struct stat device;
    auto_fd int fd = open(KVM_DEVICE, O_RDWR | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &device) < 0)
        return false;
    if (!host_isolates(config) || device.st_mode & S_IWOTH)
        return true;
    *group = device.st_gid;
    return device.st_gid != 0 && device.st_mode & S_IWGRP;
}

bool host_probe(const Config *config, Host *host, GError **error)
{
    if (!check_capabilities(config, error) || !keep_capabilities_to_ourselves(error))
        return false;

    *host = (Host){ 0 };
    host->kvm = !g_str_equal(config->accelerator, "tcg") && cpu_can_virtualize() &&
                qemu_can_open_kvm(config, &host->kvm_group);
    if (!host->kvm && g_str_equal(config->accelerator, "kvm"))
        return fail(error, ERROR_NODE,
                    "accelerator is kvm, but that needs vmx or svm in the CPU, and a " KVM_DEVICE
                    " that QEMU's user may open");

    host->exact_tracking = !g_str_equal(config->page_tracking, "pagemap") && tracker_exact_works();
    if (!host->exact_tracking && g_str_equal(config->page_tracking, "exact"))
        return fail(error, ERROR_NODE,
                    "page-tracking is exact, but that needs Linux 6.7 or later, with userfaultfd");

    unsigned signature = 0, b, c, d;
    __get_cpuid(1, &signature, &b, &c, &d);
    if (host->kvm && !config->cpu_model)
        g_snprintf(host->cpu, sizeof host->cpu, HOST_CPU_PREFIX "%x", signature);
    else
        g_strlcpy(host->cpu, config->cpu_model ? config->cpu_model : EMULATED_CPU,
                  sizeof host->cpu);
    return true;
}

void host_hide_kvm(const char *blank)
{
    if (geteuid() != 0 || access(KVM_DEVICE, F_OK) < 0)
        return;
    auto_fd int fd = file_open(blank, O_WRONLY | O_CREAT, NULL);
    if (fd < 0 || unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0 ||
        mount(blank, KVM_DEVICE, NULL, MS_BIND, NULL) < 0)
        g_warning("cannot hide the unusable " KVM_DEVICE ", so sandboxes may start slowly: %s",
                  g_strerror(errno));
}
