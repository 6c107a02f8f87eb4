/* QEMU loads state into a live process only from an internal snapshot of a qcow2. This is the
 * smallest such image: one snapshot, whose state lies in one plain run that we overwrite. */
#pragma once

#include "daemon/util/io.h"

#define SCRATCH_SNAPSHOT "s"
#define SCRATCH_STATE_OFFSET (7 * (64 * KIB))
#define SCRATCH_STATE_BYTES (4 * MIB)

/* Gives false with errno set. */
bool scratch_format(int fd);
