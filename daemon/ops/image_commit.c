/* A template is one more name for a snapshot's checkpoint, and so costs nothing to make. */
#include "daemon/ops/image_job.h"

Image *image_commit(Service *service, const Caller *caller, const char *name,
                    const char *snapshot_id, GError **error)
{
    g_autoptr(Snapshot) snapshot = NULL;
    g_autoptr(Lease) lease =
        lease_acquire_for_snapshot(service, caller, snapshot_id, &snapshot, error);
    g_autoptr(Checkpoint) checkpoint =
        lease ? checkpoint_open(service->store, snapshot->checkpoint, error) : NULL;
    if (!checkpoint || !checkpoint_verify(checkpoint, error))
        return NULL;

    Image pattern = { .name = (char *)name,
                      .kind = IMAGE_TEMPLATE,
                      .source = snapshot->id,
                      .session = snapshot->session,
                      .sandbox_id = snapshot->sandbox_id };
    return image_record(service, caller, pattern, checkpoint, error);
}
