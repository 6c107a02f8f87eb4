/* The making of one image. It can take minutes, so it holds no lease: it keeps no spare from being
 * started, and a shutdown ends it. Nothing is recorded until its end. */
#pragma once

#include "daemon/ops/images.h"
#include "daemon/ops/internal.h"

typedef struct {
    Service *service;
    const Caller *caller;
    Permit permit;
    Workshop *workshop;

    /* Guarded by the service's lock. */
    bool awaits_client; /* and so a shutdown does not wait for it */
    Vm *vm;             /* for a shutdown to abort */
} ImageJob;

ImageJob *image_job_new(Service *service, const Caller *caller, GError **error);
void image_job_free(ImageJob *job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ImageJob, image_job_free)

/* Ends the wait for the client. Fails if an image of that name could not be recorded. */
bool image_job_begin(ImageJob *job, const char *name, GError **error);

/* `vm` may be NULL. Fails if the job must end. */
bool image_job_set_vm(ImageJob *job, Vm *vm, GError **error);

/* Adds an image like `pattern` that holds `checkpoint`. */
Image *image_record(Service *service, const Caller *caller, Image pattern,
                    const Checkpoint *checkpoint, GError **error);
