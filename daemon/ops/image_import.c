/* Images from an archive or a registry. */
#include "daemon/ops/image_job.h"
#include "daemon/util/io.h"

struct ImageUpload {
    ImageJob *job;
    int fd;
    uint64_t size;
};

static Image *import(ImageJob *job, const char *name, const Pull *pull, GError **error)
{
    Service *service = job->service;
    g_autofree char *directory = NULL;
    g_auto(GStrv) environment = NULL;
    if (!image_job_begin(job, name, error) ||
        !container_unpack(job->workshop, service->config, pull, error) ||
        !container_read_session(job->workshop, &directory, &environment, error))
        return NULL;

    g_autoptr(Checkpoint) disk =
        container_store(job->workshop, service->store, image_permit(service), error);
    Image pattern = { .name = (char *)name,
                      .kind = IMAGE_IMPORTED,
                      .source = pull ? (char *)pull->reference : NULL,
                      .session = { directory, environment } };
    return disk ? image_record(service, job->caller, pattern, disk, error) : NULL;
}

Image *image_pull(Service *service, const Caller *caller, const char *name, const Pull *pull,
                  GError **error)
{
    g_autoptr(ImageJob) job = image_job_new(service, caller, error);
    return job ? import(job, name, pull, error) : NULL;
}

ImageUpload *image_upload_start(Service *service, const Caller *caller, GError **error)
{
    g_autoptr(ImageJob) job = image_job_new(service, caller, error);
    int fd = job ? workshop_create(job->workshop, CONTAINER_ARCHIVE, error) : -1;
    if (fd < 0)
        return NULL;
    ImageUpload upload = { g_steal_pointer(&job), fd, 0 };
    return g_memdup2(&upload, sizeof upload);
}

bool image_upload_fits(Service *service, uint64_t size, GError **error)
{
    int limit = service->config->image_limit_mb;
    return size <= limit * MIB || fail(error, ERROR_TOO_LARGE,
                                       "the archive is larger than %d MiB (image-limit-mb)", limit);
}

bool image_upload_write(ImageUpload *upload, const void *data, size_t size, GError **error)
{
    Service *service = upload->job->service;
    return image_upload_fits(service, upload->size += size, error) &&
           permit_holds(image_permit(service), error) &&
           (io_write(upload->fd, data, size) || fail_errno(error, "cannot keep the archive"));
}

/* All is cleared away before the reply. */
Image *image_upload_finish(ImageUpload *upload, const char *name, GError **error)
{
    fd_close(&upload->fd);
    g_autoptr(ImageJob) job = g_steal_pointer(&upload->job);
    return import(job, name, NULL, error);
}

void image_upload_free(ImageUpload *upload)
{
    fd_close(&upload->fd);
    g_clear_pointer(&upload->job, image_job_free);
    g_free(upload);
}
