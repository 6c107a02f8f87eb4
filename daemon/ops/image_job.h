/* The making of one image. It can take minutes, so it holds no lease: it keeps no spare from being
 * started, and a shutdown ends it. Nothing is recorded until its end. */
#pragma once

#include "daemon/ops/images.h"
#include "daemon/ops/internal.h"

/* Refused once the service closes, or the disk is nearly full. */
Permit image_permit(Service *service);

typedef struct {
    Service *service;
    const Caller *caller;
    Workshop *workshop;
    bool awaits_client; /* and so a shutdown does not wait for it; guarded by the service's lock */
} ImageJob;

ImageJob *image_job_new(Service *service, const Caller *caller, GError **error);
void image_job_free(ImageJob *job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ImageJob, image_job_free)

/* Ends the wait for the client. Fails if an image of that name could not be recorded. */
bool image_job_begin(ImageJob *job, const char *name, GError **error);

/* Adds an image like `pattern` that holds `checkpoint`. */
Image *image_record(Service *service, const Caller *caller, Image pattern,
                    const Checkpoint *checkpoint, GError **error);
