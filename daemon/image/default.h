/* The default image: built by guest/build-image into the cache, then copied into the store. */
#pragma once

#include "daemon/vm/hypervisor.h"

/* Changes when the packages, the builder or the agent do. */
char *default_image_fingerprint(const Config *config, GError **error);

/* Builds it unless it is cached, passing each line of progress to `report`. Gives a checkpoint
 * with a disk, a kernel and an initramfs, for vm_rescue_disk to give a size. */
typedef void (*ImageProgress)(void *context, const char *line);
Checkpoint *default_image_import(Hypervisor *hypervisor, ImageProgress report, void *context,
                                 GError **error);
