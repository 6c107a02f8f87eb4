#include "guest/workload.h"

#include "daemon/util/io.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CGROUP "/sys/fs/cgroup/workload"

static int cgroup = -1;
static int freezer = -1;
static int memory_events = -1;

bool workload_create(void)
{
    auto_fd int controllers = open("/sys/fs/cgroup/cgroup.subtree_control", O_WRONLY);
    if (!io_write(controllers, "+memory", strlen("+memory")) || mkdir(CGROUP, 0755) < 0)
        return false;
    cgroup = open(CGROUP, O_RDONLY | O_CLOEXEC);
    freezer = open(CGROUP "/cgroup.freeze", O_WRONLY | O_CLOEXEC);
    memory_events = open(CGROUP "/memory.events", O_RDONLY | O_CLOEXEC);
    return cgroup >= 0 && freezer >= 0 && memory_events >= 0;
}

void workload_freeze(bool frozen)
{
    io_write(freezer, frozen ? "1" : "0", 1);
}

void workload_abandon(void)
{
    workload_freeze(true);
    fd_close(&freezer);
    cgroup = open(CGROUP "/..", O_RDONLY | O_CLOEXEC);
}

pid_t workload_fork(void)
{
    struct clone_args arguments = { .flags = CLONE_INTO_CGROUP,
                                    .exit_signal = SIGCHLD,
                                    .cgroup = (uint64_t)cgroup };
    return (pid_t)syscall(SYS_clone3, &arguments, sizeof arguments);
}

uint64_t workload_oom_kills(void)
{
    char events[256] = "";
    const char *line =
        pread(memory_events, events, sizeof events - 1, 0) > 0 ? strstr(events, "oom_kill ") : NULL;
    return line ? strtoull(line + strlen("oom_kill "), NULL, 10) : 0;
}
