#include "daemon/ops/passage.h"

void departure_free(Departure *departure)
{
    g_clear_pointer(&departure->snapshot, snapshot_free);
    g_clear_pointer(&departure->parent, snapshot_free);
    g_clear_pointer(&departure->sandbox, sandbox_free);
    g_clear_pointer(&departure->checkpoint, checkpoint_release);
    json_decref(departure->description.labels);
    g_free(departure->image);
    g_free(departure);
}

static Description describe(const Departure *departure, const char *region)
{
    const Snapshot *snapshot = departure->snapshot;
    return (Description){ .id = snapshot->original_id,
                          .name = snapshot->name,
                          .parent_id = departure->parent ? departure->parent->original_id : NULL,
                          .created_at = snapshot->created_at,
                          .sequence = snapshot->sequence,
                          .labels = json_loads(snapshot->tags.labels, 0, NULL),
                          .pinned = snapshot->tags.pinned,
                          .origin = snapshot->origin,
                          .sandbox_id = snapshot->sandbox_id,
                          .sandbox_name = snapshot->sandbox_name,
                          .region = region,
                          .image = departure->image,
                          .networked = departure->sandbox->networked,
                          .directory = snapshot->session.directory,
                          .environment = snapshot->session.environment };
}

Departure *departure_open(Service *service, const Caller *caller, const char *id, GError **error)
{
    g_autoptr(Departure) departure = g_new0(Departure, 1);
    g_autoptr(Lease) lease =
        lease_acquire_for_snapshot(service, caller, id, &departure->snapshot, error);
    if (!lease)
        return NULL;

    const Snapshot *snapshot = departure->snapshot;
    departure->sandbox = g_steal_pointer(&lease->sandbox);
    if (!(departure->image =
              db_image_base_name(service->db, departure->sandbox->image_id, error)) ||
        !(departure->checkpoint = checkpoint_open(service->store, snapshot->checkpoint, error)) ||
        (snapshot->parent_id &&
         !(departure->parent = db_snapshot_get(service->db, NULL, snapshot->parent_id, error))))
        return NULL;

    departure->description = describe(departure, service->config->region);
    return g_steal_pointer(&departure);
}
