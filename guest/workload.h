/* The cgroup in which all of the user's processes live. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

bool workload_create(void);

/* Does not wait: from here on no process runs its own code, even one still in a system call. */
void workload_freeze(bool frozen);

/* Freezes it for good. Later children are born outside. */
void workload_abandon(void);

/* fork(2), with the child born inside. */
pid_t workload_fork(void);

/* How many of its processes the kernel has killed for want of memory. */
uint64_t workload_oom_kills(void);
