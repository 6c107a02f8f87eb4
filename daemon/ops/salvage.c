/* Brings a lost host's snapshots back from the bucket. Run again, it goes on with what is left. */
#include "daemon/ops/passage.h"
#include "db/bucket.h"

/* The snapshots of one sandbox that was. */
typedef struct {
    char *sandbox_id; /* here; NULL until it has one */
    char *newest_id;
    bool is_new;
    guint left; /* that are still to be pulled */
} Family;

static void family_free(gpointer data)
{
    g_autofree Family *family = data;
    g_free(family->sandbox_id);
    g_free(family->newest_id);
}

void salvage_free(Salvage *salvage)
{
    g_clear_pointer(&salvage->entries, g_ptr_array_unref);
    g_ptr_array_unref(salvage->sandbox_ids);
    g_free(salvage);
}

static Family *family_of(GHashTable *families, const Description *description)
{
    if (!g_hash_table_contains(families, description->sandbox_id))
        g_hash_table_insert(families, g_strdup(description->sandbox_id), g_new0(Family, 1));
    return g_hash_table_lookup(families, description->sandbox_id);
}

static bool is_wanted(Db *db, const Caller *caller, const BucketEntry *entry, const char *region,
                      GHashTable *families)
{
    if (!entry->description)
        return entry->problem != NULL;
    if (region && !g_str_equal(region, entry->description->region))
        return false;

    Family *family = family_of(families, entry->description);
    g_autofree char *id = db_snapshot_by_original(db, caller, entry->id, NULL);
    g_autoptr(Snapshot) here = id ? db_snapshot_get(db, caller, id, NULL) : NULL;
    if (here)
        record_set_text(&family->sandbox_id, here->sandbox_id);
    family->left += !here;
    return !here;
}

static bool has_room_for_all(Service *service, const Caller *caller, const Family *family,
                             GError **error)
{
    g_autoptr(GPtrArray) held =
        family->sandbox_id
            ? db_snapshot_list(service->db, caller, &(SnapshotFilter){ family->sandbox_id },
                               (Page){ 0, 0 }, error)
            : g_ptr_array_new();
    return held &&
           (held->len + family->left <= (guint)service->config->snapshot_limit ||
            fail(error, ERROR_LIMIT_REACHED, "its sandbox has room only for newer snapshots"));
}

static bool pull_into(Service *service, const Caller *caller, const char *id, Family *family,
                      Salvage *salvage, GError **error)
{
    g_autoptr(Arrival) arrival =
        has_room_for_all(service, caller, family, error)
            ? bucket_pull(service, caller, id, (ArrivalOptions){ family->sandbox_id }, error)
            : NULL;
    family->left--;
    if (!arrival)
        return false;

    salvage->received_bytes += arrival->received_bytes;
    if (!g_ptr_array_find_with_equal_func(salvage->sandbox_ids, arrival->sandbox->id, g_str_equal,
                                          NULL))
        g_ptr_array_add(salvage->sandbox_ids, g_strdup(arrival->sandbox->id));
    family->is_new |= !family->sandbox_id;
    record_set_text(&family->sandbox_id, arrival->sandbox->id);
    record_set_text(&family->newest_id, arrival->snapshot->id);
    return true;
}

/* Unless someone has started it meanwhile. */
static bool stand_at_newest(Service *service, const Caller *caller, const Family *family,
                            GError **error)
{
    g_autoptr(Snapshot) snapshot = NULL;
    g_autoptr(Lease) lease =
        lease_acquire_for_snapshot(service, caller, family->newest_id, &snapshot, error);
    return lease && (lease->sandbox->status != STATUS_STOPPED ||
                     restore_leased(lease, NULL, snapshot, error));
}

Salvage *bucket_recover(Service *service, const Caller *caller, const char *region, GError **error)
{
    g_autofree char *queue = g_strconcat("recoveries of ", caller->workspace_name, NULL);
    g_autoptr(Lease) turn = lease_reserve(service, queue, error);
    g_autoptr(Salvage) salvage = g_new0(Salvage, 1);
    salvage->sandbox_ids = g_ptr_array_new_with_free_func(g_free);
    GPtrArray *entries = salvage->entries =
        turn ? bucket_list(service, caller, NULL, 0, error) : NULL;
    if (!entries)
        return NULL;

    g_autoptr(GHashTable) families =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, family_free);
    for (guint i = entries->len; i-- > 0;)
        if (!is_wanted(service->db, caller, entries->pdata[i], region, families))
            g_ptr_array_remove_index_fast(entries, i);
    g_ptr_array_sort(entries, bucket_entry_compare);

    for (guint i = 0; i < entries->len; i++) {
        if (!permit_holds(service_permit(service), error))
            return NULL;
        BucketEntry *entry = entries->pdata[i];
        Family *family = entry->description ? family_of(families, entry->description) : NULL;
        g_autoptr(GError) failure = NULL;
        if (family && !(pull_into(service, caller, entry->id, family, salvage, &failure) &&
                        (!family->is_new || stand_at_newest(service, caller, family, &failure))))
            entry->problem = g_strdup(failure->message);
    }
    return g_steal_pointer(&salvage);
}
