/* All that two domains must have in common for one to load the other's state. */
#pragma once

#include "daemon/util/error.h"

#include <stdint.h>

typedef struct {
    int vcpus;
    int ram_mb;
    int disk_gb;
    int nics; /* network cards: 0 or 1 */
} MachineSize;

/* Unused bytes are zero, so that two can be compared whole. */
typedef struct {
    MachineSize size;
    char type[64];
    char accelerator[8];
    char cpu[64];  /* a QEMU model, or "host-" and the processor's signature */
    char boot[36]; /* a digest of the kernel and the initramfs */
} Machine;

#define HOST_CPU_PREFIX "host-"

static inline bool machine_equal(const Machine *a, const Machine *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

/* The text that a checkpoint keeps. `responsive` says that the agent answered at the capture. */
char *machine_describe(const Machine *machine, bool responsive);
bool machine_parse(const char *description, Machine *machine, bool *responsive, GError **error);
