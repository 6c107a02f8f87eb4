#include "daemon/ops/image_job.h"

#include "daemon/image/disk.h"
#include "daemon/util/io.h"

#define MAX_JOBS 4 /* of a workspace, at once */
#define DEFAULT_DIRECTORY "/workspace"

/* Work on images gives way before any guest has to wait for room. */
#define MARGIN_BYTES (64 * MIB)

static bool may_go_on(void *context, GError **error)
{
    Service *service = context;
    return store_check_room(service->store, MARGIN_BYTES, error) &&
           permit_holds(service_permit(service), error);
}

Permit image_permit(Service *service)
{
    return (Permit){ may_go_on, service };
}

static bool enrol(ImageJob *job, GError **error)
{
    Service *service = job->service;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&service->lock);
    guint others = 0;
    for (const GSList *item = service->image_jobs; item; item = item->next)
        others += g_str_equal(((const ImageJob *)item->data)->caller->workspace_id,
                              job->caller->workspace_id);
    if (others == MAX_JOBS)
        return fail(error, ERROR_CONCURRENCY_LIMIT,
                    "a workspace makes at most %d images at once; wait for one", MAX_JOBS);
    service->image_jobs = g_slist_prepend(service->image_jobs, job);
    return true;
}

ImageJob *image_job_new(Service *service, const Caller *caller, GError **error)
{
    g_autoptr(ImageJob) job = g_new(ImageJob, 1);
    *job = (ImageJob){ service, caller, .awaits_client = true };
    return enrol(job, error) &&
                   (job->workshop = workshop_new(service->hypervisor, image_permit(service), error))
               ? g_steal_pointer(&job)
               : NULL;
}

void image_job_free(ImageJob *job)
{
    Service *service = job->service;
    g_clear_pointer(&job->workshop, workshop_free);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&service->lock);
    service->image_jobs = g_slist_remove(service->image_jobs, job);
    g_cond_broadcast(&service->changed);
    g_free(job);
}

bool image_job_begin(ImageJob *job, const char *name, GError **error)
{
    g_mutex_lock(&job->service->lock);
    job->awaits_client = false;
    g_mutex_unlock(&job->service->lock);
    return may_go_on(job->service, error) &&
           db_image_check_room(job->service->db, job->caller, name, error);
}

/* With the lock held. */
static bool is_any_at_work(const Service *service)
{
    for (const GSList *item = service->image_jobs; item; item = item->next)
        if (!((const ImageJob *)item->data)->awaits_client)
            return true;
    return false;
}

void image_jobs_end(Service *service)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&service->lock);
    while (is_any_at_work(service))
        g_cond_wait(&service->changed, &service->lock);
}

Image *image_record(Service *service, const Caller *caller, Image pattern,
                    const Checkpoint *checkpoint, GError **error)
{
    pattern.checkpoint = checkpoint->id;
    pattern.size_bytes = image_disk_bytes(checkpoint);
    if (!pattern.session.directory)
        pattern.session.directory = DEFAULT_DIRECTORY;
    return db_image_insert(service->db, caller, &pattern, error);
}
