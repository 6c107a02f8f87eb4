/* Fetches the blobs whose pages this host lacks. What has come is saved now and then, and after a
 * failure, so that the next try goes on from there. */
#include "daemon/bucket/record.h"
#include "daemon/ops/passage.h"
#include "daemon/parcel/assembly.h"
#include "daemon/store/mark.h"
#include "daemon/util/pipeline.h"
#include "db/blobs.h"
#include "db/bucket.h"

#define BLOBS_BETWEEN_SAVES 64

typedef struct {
    Service *service;
    const Caller *caller;
    Shelf *shelf;
    Record *record;
    Assembly *assembly;
    GPtrArray *donors; /* Checkpoints, held so that their slots can be shared */
    SlotSet *offered;
    guint unsaved;  /* blobs */
    bool is_spoilt; /* the assembly has failed */
} Pull;

static void pull_clear(Pull *pull)
{
    g_clear_pointer(&pull->assembly, assembly_free);
    g_clear_pointer(&pull->record, record_free);
    g_clear_pointer(&pull->donors, g_ptr_array_unref);
    g_clear_pointer(&pull->offered, slots_free);
    g_clear_pointer(&pull->shelf, shelf_close);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pull, pull_clear)

static bool find_donors(Pull *pull, const char *sandbox_id, GError **error)
{
    const Description *description = pull->record->description;
    g_autoptr(StorePin) store = store_pin(pull->service->store);
    g_autoptr(GPtrArray) ids = db_list_donors(pull->service->db, pull->caller, description->id,
                                              description->parent_id, sandbox_id, error);
    pull->donors = g_ptr_array_new_with_free_func((GDestroyNotify)checkpoint_release);
    pull->offered = slots_new();
    for (guint i = 0; ids && i < ids->len; i++) {
        /* A damaged one offers nothing: the pull may be meant to replace it. */
        g_autoptr(Checkpoint) donor = checkpoint_open(store, *(CheckpointId *)ids->pdata[i], NULL);
        if (!donor || !checkpoint_verify(donor, NULL))
            continue;
        if (!mark(store, donor->id, pull->offered, NULL, error))
            return false;
        g_ptr_array_add(pull->donors, g_steal_pointer(&donor));
    }
    return ids != NULL;
}

static bool try_to_link(Pull *pull, guint blob, bool *linked, GError **error)
{
    const BlobName *name = &pull->record->blobs[blob];
    g_autoptr(GPtrArray) rows =
        db_blob_slots(pull->service->db, shelf_realm(pull->shelf), name->name, name->sha256, error);
    PageRef slots[BLOB_PAGES] = { 0 };
    for (guint i = 0; rows && i < rows->len; i++) {
        BlobSlots known = ((BlobRow *)rows->pdata[i])->slots;
        for (uint32_t j = 0; j < known.count; j++)
            if (slots_has(pull->offered, known.ref + j))
                slots[known.position + j] = known.ref + j;
    }
    return rows && assembly_link(pull->assembly, blob, slots, linked, error);
}

static GBytes *fetch_blob(void *context, guint blob, GBytes *unused, GError **error)
{
    const Pull *pull = context;
    const BlobName *name = &pull->record->blobs[blob];
    size_t max_size = blob < pull->record->description->blobs ? BLOB_BYTES : MAX_LAYOUT_BYTES;
    g_autoptr(GError) failure = NULL;
    GBytes *contents =
        shelf_get(pull->shelf, SHELF_BLOBS, name->name, name->sha256, max_size, &failure);
    if (error_is(failure, ERROR_NOT_FOUND) || error_is(failure, ERROR_UNREADABLE))
        fail(error, ERROR_NODE,
             "%s; a host that has the snapshot can push it again with \"verify\"",
             failure->message);
    else if (failure)
        g_propagate_error(error, g_steal_pointer(&failure));
    return contents;
}

static bool save_progress(Pull *pull, GError **error)
{
    Db *db = pull->service->db;
    g_autoptr(GArray) placed = g_array_new(FALSE, FALSE, sizeof(Piece));
    g_autoptr(Checkpoint) saved = assembly_save(pull->assembly, placed, error);
    pull->unsaved = 0;
    if (!saved)
        return false;

    for (guint first = 0, end = 0; first < placed->len; first = end) {
        const Piece *pieces = &g_array_index(placed, Piece, first);
        while (end < placed->len && g_array_index(placed, Piece, end).run.blob == pieces->run.blob)
            end++;
        if (!bucket_note_blob(db, pull->shelf, pull->record->blobs[pieces->run.blob], pieces,
                              end - first, error))
            return false;
    }
    return db_partial_pull_set(db, pull->caller, pull->record->description->id, saved->id, error);
}

static bool place_blob(void *context, guint blob, GBytes *pages, GError **error)
{
    Pull *pull = context;
    pull->is_spoilt = !assembly_put(pull->assembly, blob, pages, error) ||
                      (++pull->unsaved == BLOBS_BETWEEN_SAVES && !save_progress(pull, error));
    return !pull->is_spoilt;
}

/* Links come first, so that no save drops what an earlier try had saved. */
static GArray *link_what_is_here(Pull *pull, GError **error)
{
    g_autoptr(GArray) lacking = g_array_new(FALSE, FALSE, sizeof(guint));
    for (guint blob = 0; blob < pull->record->description->blobs; blob++) {
        bool linked;
        if (!try_to_link(pull, blob, &linked, error))
            return NULL;
        if (!linked)
            g_array_append_val(lacking, blob);
    }
    return g_steal_pointer(&lacking);
}

static bool fetch_blobs(Pull *pull, const GArray *blobs, GError **error)
{
    g_autoptr(Pipeline) pipeline = pipeline_new(BLOB_DEPTH, fetch_blob, place_blob, pull);
    for (guint i = 0; i < blobs->len; i++)
        if (!pipeline_add(pipeline, g_array_index(blobs, guint, i), NULL, error))
            return false;
    return pipeline_drain(pipeline, 0, error);
}

static Checkpoint *assemble(Pull *pull, const ArrivalOptions *options, uint64_t *added,
                            GError **error)
{
    const Description *description = pull->record->description;
    g_autoptr(GBytes) layout = fetch_blob(pull, description->blobs, NULL, error);
    pull->assembly =
        layout ? assembly_new(pull->service->store, description, layout, !options->cold, error)
               : NULL;
    g_autoptr(GArray) lacking = pull->assembly && find_donors(pull, options->sandbox_id, error)
                                    ? link_what_is_here(pull, error)
                                    : NULL;
    if (!lacking)
        return NULL;

    if (fetch_blobs(pull, lacking, error))
        return save_progress(pull, error) ? assembly_finish(pull->assembly, added, error) : NULL;
    if (pull->unsaved && !pull->is_spoilt)
        save_progress(pull, NULL);
    return NULL;
}

/* A workspace's pulls take turns, so that each finds what the one before it fetched. */
Arrival *bucket_pull(Service *service, const Caller *caller, const char *id, ArrivalOptions options,
                     GError **error)
{
    g_auto(Pull) pull = { service, caller };

    if (!arrival_check_options(&options, error) ||
        !(pull.shelf = bucket_open_at(service, caller, id, error)) ||
        !(pull.record = record_get(pull.shelf, id, error)) ||
        !arrival_check(service, caller, pull.record->description, &options, error))
        return NULL;

    Cargo cargo = { pull.record->description, .is_in_bucket = true };
    g_autoptr(Lease) turn = lease_queue(service, "pull", caller->workspace_name, error);
    g_autoptr(Checkpoint) checkpoint = cargo.checkpoint =
        turn ? assemble(&pull, &options, &cargo.added_bytes, error) : NULL;
    Arrival *arrival = checkpoint ? arrive(service, caller, &cargo, &options, error) : NULL;
    if (!arrival)
        return NULL;

    g_autoptr(GError) failure = NULL;
    db_partial_pull_set(service->db, caller, id, 0, &failure);
    error_log(&failure, "ending a pull");
    arrival->received_bytes = shelf_bytes_got(pull.shelf);
    return arrival;
}
