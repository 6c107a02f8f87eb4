/* Turns an OCI or Docker image into a disk, by way of guest/unpack-image. */
#pragma once

#include "daemon/image/workshop.h"

/* Where in the workshop an archive must lie. */
#define CONTAINER_ARCHIVE "archive"

typedef struct {
    const char *reference;
    const char *username; /* both, or neither */
    const char *password;
} Pull;

/* With no `pull`, reads the archive. */
bool container_unpack(Workshop *workshop, const Config *config, const Pull *pull, GError **error);

/* What the unpacked image asks for. The caller frees both, also after a failure. */
bool container_read_session(const Workshop *workshop, char **directory, GStrv *environment,
                            GError **error);

Checkpoint *container_store(const Workshop *workshop, Store *store, Permit permit, GError **error);
