#pragma once

#include "daemon/store/checkpoint.h"
#include "daemon/util/bytes.h"

/* A checkpoint's disk as a qcow2 image with no backing file, made while it is read. */
bool qcow2_save(Checkpoint *checkpoint, Source *source, GError **error);
