/* The operations on images; see ops.h. Each gives the new record. */
#pragma once

#include "daemon/image/container.h"
#include "daemon/ops/ops.h"
#include "db/images.h"

/* Takes an OCI or Docker archive. `caller` must outlast it. */
typedef struct ImageUpload ImageUpload;
ImageUpload *image_upload_start(Service *service, const Caller *caller, GError **error);
bool image_upload_write(ImageUpload *upload, const void *data, size_t size, GError **error);
Image *image_upload_finish(ImageUpload *upload, const char *name, GError **error);
void image_upload_free(ImageUpload *upload);

/* Whether an archive of that size may be uploaded. */
bool image_upload_fits(Service *service, uint64_t size, GError **error);

Image *image_pull(Service *service, const Caller *caller, const char *name, const Pull *pull,
                  GError **error);

/* The default image with more packages, whose names must have been checked. */
Image *image_build(Service *service, const Caller *caller, const char *name, GStrv packages,
                   GError **error);

Image *image_commit(Service *service, const Caller *caller, const char *name,
                    const char *snapshot_id, GError **error);

/* `name` may be an id. */
bool image_delete(Service *service, const Caller *caller, const char *name, GError **error);
