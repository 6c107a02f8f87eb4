/* An image in the store is a checkpoint with a disk and no RAM. */
#pragma once

#include "daemon/store/writer.h"
#include "daemon/util/permit.h"

/* Copies a sparse filesystem image. `permit` may be NULL. */
bool image_disk_put(CheckpointWriter *writer, int fd, const Permit *permit, GError **error);

/* What the disk's contents take in the store. */
int64_t image_disk_bytes(const Checkpoint *image);

/* The disk of `image` with the kernel and the initramfs of `donor`. */
Checkpoint *image_equip(Checkpoint *image, const Checkpoint *donor, GError **error);
