#include "guest/boot.h"

#include "daemon/util/io.h"
#include "guest/paths.h"
#include "guest/protocol.h"
#include "guest/tools.h"
#include "guest/workload.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <net/if.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXT4_RESIZE _IOW('f', 16, uint64_t)
#define BLOCK_BYTES 4096
#define DEVICE_WAIT_MS 30000
#define SHUTDOWN_GRACE_MS 3000

static const struct {
    const char *type;
    const char *path;
    unsigned long flags;
    const char *options;
} filesystems[] = {
    { "proc", "/proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL },
    { "sysfs", "/sys", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL },
    { "cgroup2", "/sys/fs/cgroup", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL },
    { "devtmpfs", "/dev", MS_NOSUID, NULL },
    { "devpts", "/dev/pts", MS_NOSUID | MS_NOEXEC, "gid=5,mode=620,ptmxmode=666" },
    { "tmpfs", "/dev/shm", MS_NOSUID | MS_NODEV, "size=90%" },
    { "tmpfs", "/run", MS_NOSUID | MS_NODEV, "mode=755" },
};

static const char *const links[][2] = {
    { "/proc/self/fd", "/dev/fd" },
    { "/proc/self/fd/0", "/dev/stdin" },
    { "/proc/self/fd/1", "/dev/stdout" },
    { "/proc/self/fd/2", "/dev/stderr" },
};

/* Devices appear a little after their drivers load. */
static int open_device(const char *pattern, int flags)
{
    for (int waited = 0; waited < DEVICE_WAIT_MS; waited += 2) {
        glob_t found;
        int fd = glob(pattern, 0, NULL, &found) == 0 ? open(found.gl_pathv[0], flags) : -1;
        globfree(&found);
        if (fd >= 0)
            return fd;
        usleep(2000);
    }
    return -1;
}

int boot_open_port(void)
{
    mkdir("/dev", 0755);
    mount("devtmpfs", "/dev", "devtmpfs", 0, NULL);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        dup2(open("/dev/null", O_RDWR | O_CLOEXEC), fd);

    glob_t modules;
    glob("/modules/*", 0, NULL, &modules);
    for (size_t i = 0; i < modules.gl_pathc; i++) {
        auto_fd int module = open(modules.gl_pathv[i], O_RDONLY);
        syscall(SYS_finit_module, module, "", 0);
        unlink(modules.gl_pathv[i]); /* it lies in RAM */
    }
    globfree(&modules);
    return open_device("/dev/vport*", O_RDWR | O_NONBLOCK | O_CLOEXEC);
}

static const char *mount_disk(void)
{
    uint64_t bytes;
    auto_fd int disk = open_device("/dev/vda", O_RDONLY);
    if (disk < 0 || ioctl(disk, BLKGETSIZE64, &bytes) < 0)
        return "finding the disk";

    /* Unwritten blocks read as zeros already, so inode tables need no clearing. */
    mkdir("/disk", 0755);
    if (mount("/dev/vda", "/disk", "ext4", MS_NOATIME, "discard,noinit_itable") < 0)
        return "mounting the disk";
    auto_fd int root = open("/disk", O_RDONLY);
    if (ioctl(root, EXT4_RESIZE, &(uint64_t){ bytes / BLOCK_BYTES }) < 0 && errno != EPERM)
        return "growing the filesystem"; /* EPERM: it has errors, and keeps its size */
    if (fchdir(root) < 0 || mount(".", "/", NULL, MS_MOVE, NULL) < 0 || chroot(".") < 0)
        return "changing the root";
    return NULL;
}

static bool raise_loopback(void)
{
    struct ifreq request = { .ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING };
    auto_fd int fd = socket(AF_INET, SOCK_DGRAM, 0);
    return ioctl(fd, SIOCSIFFLAGS, &request) == 0;
}

/* An image may have anything at all in that place. */
static void insist_on_directory(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return;
    unlink(path);
    mkdir(path, 0755);
}

const char *boot_enter_root(void)
{
    auto_fd int tools = tools_take();
    const char *failure = mount_disk();
    if (failure)
        return failure;

    for (size_t i = 0; i < sizeof filesystems / sizeof *filesystems; i++) {
        insist_on_directory(filesystems[i].path);
        if (mount(filesystems[i].type, filesystems[i].path, filesystems[i].type,
                  filesystems[i].flags, filesystems[i].options) < 0)
            return filesystems[i].path;
    }
    for (size_t i = 0; i < sizeof links / sizeof *links; i++)
        if (symlink(links[i][0], links[i][1]) < 0)
            return links[i][1];
    insist_on_directory("/etc");
    mkdir("/workspace", 0755);
    mkdir("/root", 0700);
    if (mkdir("/tmp", 0) == 0)
        chmod("/tmp", S_ISVTX | ACCESSPERMS);
    path_remove_tree(IMPORTS_DIRECTORY);

    if (!tools_install(tools))
        return TOOLS_DIRECTORY;
    if (!raise_loopback())
        return "raising the loopback interface";
    return workload_create() ? NULL : "creating the workload's cgroup";
}

static void end_processes(int signal)
{
    kill(-1, signal);
    for (int waited = 0; waited < SHUTDOWN_GRACE_MS;) {
        pid_t reaped = waitpid(-1, NULL, WNOHANG);
        if (reaped < 0)
            return;
        if (reaped == 0) {
            usleep(10000);
            waited += 10;
        }
    }
}

void boot_shut_down(int command)
{
    workload_freeze(false);
    end_processes(SIGTERM);
    end_processes(SIGKILL);
    sync();
    mount(NULL, "/", NULL, MS_REMOUNT | MS_RDONLY, NULL);
    reboot(command);
}
