/* Listing the bucket and removing from it, and what this host notes of its blobs. */
#include "db/bucket.h"

#include "daemon/bucket/record.h"
#include "daemon/bucket/sweep.h"
#include "daemon/ops/passage.h"
#include "daemon/store/pack.h"
#include "daemon/util/pipeline.h"
#include "daemon/util/random.h"
#include "db/blobs.h"

static Shelf *open_shelf(Service *service, const char *workspace, GError **error)
{
    return shelf_open(service->config, workspace, service_permit(service), error);
}

Shelf *bucket_open_at(Service *service, const Caller *caller, const char *id, GError **error)
{
    if (id_is_valid(id, "snp_"))
        return open_shelf(service, caller->workspace_name, error);
    fail(error, ERROR_NOT_FOUND, NOT_IN_BUCKET);
    return NULL;
}

static void entry_free(gpointer data)
{
    g_autofree BucketEntry *entry = data;
    g_clear_pointer(&entry->description, description_free);
    g_free(entry->id);
    g_free(entry->problem);
}

typedef struct {
    Shelf *shelf;
    GPtrArray *entries;
} Listing;

/* Leaves both the description and the problem unset if it has just been removed. */
static GBytes *read_entry(void *context, guint number, GBytes *unused, GError **error)
{
    const Listing *listing = context;
    BucketEntry *entry = listing->entries->pdata[number];
    g_autoptr(GError) failure = NULL;
    g_autoptr(Record) record = record_get(listing->shelf, entry->id, &failure);
    if (record) {
        entry->sent_bytes = record->sent_bytes;
        entry->description = record_take_summary(record);
    } else if (error_is(failure, ERROR_UNREADABLE)) {
        entry->problem = g_strdup(failure->message);
        return stage_result(true);
    }
    return stage_result(error_forgive(g_steal_pointer(&failure), ERROR_NOT_FOUND, error));
}

GPtrArray *bucket_list(Service *service, const Caller *caller, const char *after, guint limit,
                       GError **error)
{
    /* Each takes many threads and sockets. */
    g_autoptr(Lease) turn = lease_queue(service, "list", caller->workspace_name, error);
    g_autoptr(Shelf) shelf = turn ? open_shelf(service, caller->workspace_name, error) : NULL;
    g_autoptr(GArray) objects =
        shelf ? shelf_list(shelf, SHELF_RECORDS, after, limit, error) : NULL;
    if (!objects)
        return NULL;

    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(entry_free);
    for (guint i = 0; i < objects->len; i++) {
        BucketEntry entry = { g_strdup(g_array_index(objects, S3Object, i).name) };
        g_ptr_array_add(entries, g_memdup2(&entry, sizeof entry));
    }
    return pipeline_run(REQUEST_DEPTH, entries->len, read_entry, NULL, &(Listing){ shelf, entries },
                        error)
               ? g_steal_pointer(&entries)
               : NULL;
}

gint bucket_entry_compare(gconstpointer a, gconstpointer b)
{
    const Description *left = (*(BucketEntry *const *)a)->description;
    const Description *right = (*(BucketEntry *const *)b)->description;
    if (!left || !right)
        return !right - !left;
    int by_time = strcmp(left->created_at, right->created_at);
    return by_time ? by_time
                   : (left->sequence > right->sequence) - (left->sequence < right->sequence);
}

/* A sweep is asked for before it too, in case the daemon dies just after. */
bool bucket_remove(Service *service, const Caller *caller, const char *id, GError **error)
{
    bool exists = false;
    g_autoptr(Shelf) shelf = bucket_open_at(service, caller, id, error);
    return shelf && shelf_has(shelf, SHELF_RECORDS, id, &exists, error) &&
           (exists || fail(error, ERROR_NOT_FOUND, NOT_IN_BUCKET)) &&
           db_note_removal(service->db, caller, NULL, error) &&
           shelf_delete(shelf, SHELF_RECORDS, id, error) &&
           db_note_removal(service->db, caller, id, error);
}

bool bucket_sweep_if_due(Service *service, GError **error)
{
    int64_t removals;
    g_autofree char *workspace =
        service->config->bucket_url ? db_next_sweep(service->db, &removals, NULL) : NULL;
    g_autoptr(Shelf) shelf = workspace ? open_shelf(service, workspace, error) : NULL;
    return !workspace || (shelf && shelf_sweep(shelf, error) &&
                          db_note_sweep(service->db, workspace, removals, error));
}

bool bucket_note_blob(Db *db, const Shelf *shelf, BlobName blob, const Piece *pieces, guint count,
                      GError **error)
{
    g_autofree BlobSlots *slots = g_new(BlobSlots, count);
    for (guint i = 0; i < count; i++)
        slots[i] = (BlobSlots){ pieces[i].ref, pieces[i].run.position, pieces[i].run.count };
    return !count ||
           db_blob_note(db, shelf_realm(shelf), blob.name, blob.sha256, slots, count, error);
}

bool bucket_forget_the_stale(Service *service, GError **error)
{
    g_autoptr(GArray) packs = pack_list(service->store, error);
    if (!packs)
        return false;

    json_auto_t *numbers = json_array();
    for (guint i = 0; i < packs->len; i++)
        json_array_append_new(numbers, json_integer(g_array_index(packs, PackId, i)));
    g_autofree char *text = json_dumps(numbers, JSON_COMPACT);
    bool forgotten = db_partial_pulls_expire(service->db, error) &&
                     db_blobs_forget_packs(service->db, text, error);
    store_note_garbage(service->store);
    return forgotten;
}
