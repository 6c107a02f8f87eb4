/* All that two domains must have in common for one to load the other's state. */
#pragma once

#include "daemon/util/error.h"

#include <stdint.h>

#define MAX_VCPUS 64
#define MIN_RAM_MB 256
#define MAX_RAM_MB 1048576
#define MAX_DISK_GB 4096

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

/* For `boot`, which keeps only the start of it. */
char *machine_name_boot(GBytes *kernel, GBytes *initrd);

/* The text that a checkpoint keeps. `responsive` says that the agent answered at the capture. */
char *machine_describe(const Machine *machine, bool responsive);
bool machine_parse(const char *description, Machine *machine, bool *responsive, GError **error);
