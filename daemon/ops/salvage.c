/* Brings a lost host's snapshots back from the bucket. Run again, it goes on with what is left. */
#include "daemon/ops/passage.h"
#include "db/bucket.h"

/* The snapshots of one sandbox that was. */
typedef struct {
    char *sandbox_id; /* here; NULL until it has one */
    guint count;      /* that it has here, or is to get */
} Family;

static void family_free(gpointer data)
{
    g_autofree Family *family = data;
    g_free(family->sandbox_id);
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
    if (here && !family->sandbox_id) {
        g_autoptr(GPtrArray) held = db_snapshot_list(
            db, caller, &(SnapshotFilter){ here->sandbox_id }, (Page){ 0, 0 }, NULL);
        *family = (Family){ g_strdup(here->sandbox_id), held ? held->len : 0 };
    }
    return !here;
}

typedef enum {
    WORTH_NEWEST,
    WORTH_PINNED,
    WORTH_NAMED,
    WORTH_LEAST
} Worth;

static Worth worth_of(const Description *description)
{
    return description->pinned                         ? WORTH_PINNED
           : g_str_equal(description->origin, "named") ? WORTH_NAMED
                                                       : WORTH_LEAST;
}

/* `entries` are from the oldest. Gives a problem to those that their sandboxes have no room for. */
static void choose_within_cap(GPtrArray *entries, GHashTable *families, guint cap)
{
    g_autoptr(GHashTable) chosen = g_hash_table_new(NULL, NULL);
    for (Worth worth = WORTH_NEWEST; worth <= WORTH_LEAST; worth++)
        for (guint i = entries->len; i-- > 0;) {
            BucketEntry *entry = entries->pdata[i];
            Family *family = entry->problem ? NULL : family_of(families, entry->description);
            bool is_next =
                family &&
                (worth == WORTH_NEWEST ? !family->count : worth == worth_of(entry->description));
            if (is_next && g_hash_table_add(chosen, entry) && ++family->count > cap)
                entry->problem =
                    g_strdup("its sandbox has room only for newer or pinned snapshots");
        }
}

/* Moves a sandbox that is stopped at an older snapshot on to this one. Any other has work in it. */
static bool catch_up(Service *service, const Caller *caller, const char *id, GError **error)
{
    g_autoptr(Snapshot) arrived = NULL;
    g_autoptr(Lease) lease = lease_acquire_for_snapshot(service, caller, id, &arrived, error);
    if (!lease)
        return false;

    const Sandbox *sandbox = lease->sandbox;
    g_autoptr(Snapshot) head =
        db_snapshot_get(service->db, caller, sandbox->head_snapshot_id, NULL);
    bool is_behind = head && sandbox->status == STATUS_STOPPED &&
                     sandbox->checkpoint == head->checkpoint &&
                     (strcmp(arrived->created_at, head->created_at) > 0 ||
                      g_strcmp0(arrived->parent_id, head->id) == 0);
    return !is_behind || restore_leased(lease, NULL, arrived, error);
}

static bool pull_into(Service *service, const Caller *caller, const char *id, Family *family,
                      Salvage *salvage, GError **error)
{
    g_autoptr(Arrival) arrival =
        bucket_pull(service, caller, id, (ArrivalOptions){ family->sandbox_id }, error);
    if (!arrival)
        return false;

    salvage->received_bytes += arrival->received_bytes;
    if (!g_ptr_array_find_with_equal_func(salvage->sandbox_ids, arrival->sandbox->id, g_str_equal,
                                          NULL))
        g_ptr_array_add(salvage->sandbox_ids, g_strdup(arrival->sandbox->id));
    record_set_text(&family->sandbox_id, arrival->sandbox->id);
    return catch_up(service, caller, arrival->snapshot->id, error);
}

Salvage *bucket_recover(Service *service, const Caller *caller, const char *region, GError **error)
{
    g_autoptr(Lease) turn = lease_queue(service, "recover", caller->workspace_name, error);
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
    choose_within_cap(entries, families, (guint)service->config->snapshot_limit);

    for (guint i = 0; i < entries->len; i++) {
        BucketEntry *entry = entries->pdata[i];
        g_autoptr(GError) failure = NULL;
        if (!permit_holds(service_permit(service), error))
            return NULL;
        if (!entry->problem &&
            !pull_into(service, caller, entry->id, family_of(families, entry->description), salvage,
                       &failure))
            entry->problem = g_strdup(failure->message);
    }
    return g_steal_pointer(&salvage);
}
