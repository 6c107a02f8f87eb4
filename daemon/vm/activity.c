/* Signs of work in a VM, none of which relies on what its guest says. */
#include "daemon/vm/channel_internal.h"
#include "daemon/vm/internal.h"

#include <time.h>

GTimeSpan vm_cpu_time(const Vm *vm)
{
    clockid_t clock;
    struct timespec used;
    if (clock_getcpuclockid(vm->ram->pid, &clock) != 0 || clock_gettime(clock, &used) < 0)
        return 0;
    return used.tv_sec * G_USEC_PER_SEC + used.tv_nsec / 1000;
}

bool vm_runs_commands(const Vm *vm)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&vm->channel->lock);
    return g_hash_table_size(vm->channel->streams) != 0;
}
