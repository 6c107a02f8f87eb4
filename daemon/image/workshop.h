/* A scratch directory, and scripts that work in it on what a tenant supplied.
 *
 * A script runs in namespaces of its own. It sees the directory as /work, the host's programs, and
 * no other file; it is root only over that directory, and never on the host. What it leaves there
 * is not trusted. One thread at a time. */
#pragma once

#include "daemon/util/permit.h"
#include "daemon/vm/hypervisor.h"

typedef struct Workshop Workshop;

Workshop *workshop_new(Hypervisor *hypervisor, Permit permit, GError **error);
void workshop_free(Workshop *workshop);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Workshop, workshop_free)

/* Removes those that an earlier daemon left. */
void workshops_clear(const Config *config);

/* These give descriptors, or -1. Create files only before a script has run. */
int workshop_directory(const Workshop *workshop);
int workshop_create(const Workshop *workshop, const char *name, GError **error);
int workshop_open(const Workshop *workshop, const char *name, GError **error);

GBytes *workshop_map(const Workshop *workshop, const char *name, GError **error);

typedef struct {
    const char *name; /* beside the daemon's program */
    const char *argument;
    const char *input; /* may be NULL; unlike an argument, no other process can see it */
    bool uses_apt;     /* and so gets the host's network and package sources */
} Script;

/* The script also gets IMAGE_LIMIT_MB. It refuses its input with a line that begins with "E: ", and
 * then exits with 3 if the reason is its size. */
bool workshop_run(Workshop *workshop, const Script *script, GError **error);
