/* Sends the pages that the bucket lacks, then the layout, and last the record. Each blob is noted
 * as it arrives, so that a push that was cut goes on where it stopped. */
#include "daemon/bucket/record.h"
#include "daemon/bucket/sweep.h"
#include "daemon/ops/passage.h"
#include "daemon/store/mark.h"
#include "daemon/util/fault.h"
#include "daemon/util/pipeline.h"
#include "db/blobs.h"
#include "db/bucket.h"

/* A blob that held some of the snapshot's pages, when this host last knew. */
typedef struct {
    char *name;
    char *sha256;
    GArray *slots; /* of BlobSlots */
} Candidate;

typedef struct {
    Db *db;
    Shelf *shelf;
    Departure *departure;
    bool verifies;
    GPtrArray *candidates;
    Claim *claim;

    Layout *layout;
    guint reused;    /* the blobs that come first in it */
    json_t *objects; /* for the record */
} Push;

static void candidate_free(gpointer data)
{
    g_autofree Candidate *candidate = data;
    g_free(candidate->name);
    g_free(candidate->sha256);
    g_array_unref(candidate->slots);
}

static void push_clear(Push *push)
{
    g_clear_pointer(&push->candidates, g_ptr_array_unref);
    g_clear_pointer(&push->claim, claim_free);
    g_clear_pointer(&push->layout, layout_free);
    g_clear_pointer(&push->shelf, shelf_close);
    json_decref(push->objects);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Push, push_clear)

static bool is_used(SlotSet *used, const BlobSlots *slots)
{
    for (uint32_t i = 0; i < slots->count; i++)
        if (slots_has(used, slots->ref + i))
            return true;
    return false;
}

static void add_candidate(Push *push, GHashTable *by_name, const BlobRow *row)
{
    Candidate *candidate = g_hash_table_lookup(by_name, row->name);
    if (!candidate) {
        candidate = g_new(Candidate, 1);
        *candidate = (Candidate){ g_strdup(row->name), g_strdup(row->sha256),
                                  g_array_new(FALSE, FALSE, sizeof(BlobSlots)) };
        g_ptr_array_add(push->candidates, candidate);
        g_hash_table_insert(by_name, candidate->name, candidate);
    }
    g_array_append_val(candidate->slots, row->slots);
}

static bool find_candidates(Push *push, GError **error)
{
    const Checkpoint *checkpoint = push->departure->checkpoint;
    g_autoptr(SlotSet) used = slots_new();
    if (!mark(checkpoint->store, checkpoint->id, used, NULL, error))
        return false;

    push->candidates = g_ptr_array_new_with_free_func(candidate_free);
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GArray) packs = slots_list_packs(used);
    for (guint i = 0; i < packs->len; i++) {
        g_autoptr(GPtrArray) rows = db_blobs_in_pack(push->db, shelf_realm(push->shelf),
                                                     g_array_index(packs, PackId, i), error);
        if (!rows)
            return false;
        for (guint j = 0; j < rows->len; j++)
            if (is_used(used, &((BlobRow *)rows->pdata[j])->slots))
                add_candidate(push, by_name, rows->pdata[j]);
    }
    return true;
}

static bool stake_claim(Push *push, GError **error)
{
    json_auto_t *names = json_array();
    for (guint i = 0; i < push->candidates->len; i++)
        json_array_append_new(names, json_string(((Candidate *)push->candidates->pdata[i])->name));
    return (push->claim = claim_make(push->shelf, names, error));
}

static bool *check_candidates(const Push *push, GError **error)
{
    guint count = push->candidates->len;
    g_autofree BlobName *blobs = g_new(BlobName, count);
    for (guint i = 0; i < count; i++) {
        const Candidate *candidate = push->candidates->pdata[i];
        blobs[i] = (BlobName){ candidate->name, candidate->sha256 };
    }
    return blobs_check(push->shelf, blobs, count, push->verifies, error);
}

static void add_object(Push *push, const char *name, const char *sha256)
{
    json_array_append_new(push->objects, json_pack("[ss]", name, sha256));
}

static void reuse(Push *push, const Candidate *candidate, GArray *pieces)
{
    for (guint i = 0; i < candidate->slots->len; i++) {
        BlobSlots slots = g_array_index(candidate->slots, BlobSlots, i);
        Piece piece = { { push->reused, (uint16_t)slots.position, (uint16_t)slots.count },
                        slots.ref };
        g_array_append_val(pieces, piece);
    }
    add_object(push, candidate->name, candidate->sha256);
    push->reused++;
}

static bool plan(Push *push, GError **error)
{
    g_autofree bool *are_sound = check_candidates(push, error);
    if (!are_sound)
        return false;

    g_autoptr(GArray) pieces = g_array_new(FALSE, FALSE, sizeof(Piece));
    push->objects = json_array();
    for (guint i = 0; i < push->candidates->len; i++) {
        const Candidate *candidate = push->candidates->pdata[i];
        if (are_sound[i] && !g_hash_table_contains(push->claim->doomed, candidate->name))
            reuse(push, candidate, pieces);
        else if (!db_blob_forget(push->db, shelf_realm(push->shelf), candidate->name, error))
            return false;
    }
    return (push->layout =
                layout_plan(push->departure->checkpoint, &(Layout){ pieces, push->reused }, error));
}

/* The layout follows the new blobs, as if it were one more. Gives its SHA-256. */
static GBytes *send_blob(void *context, guint number, GBytes *unused, GError **error)
{
    const Push *push = context;
    guint blob = push->reused + number;
    g_autofree char *name = blob_name_new(push->claim->name, blob);
    g_autoptr(GBytes) contents =
        blob < push->layout->blobs
            ? layout_read_blob(push->layout, push->departure->checkpoint->store, blob, error)
            : layout_encode(push->layout);
    g_autofree char *sha256 =
        contents ? shelf_put(push->shelf, SHELF_BLOBS, name, contents, error) : NULL;
    guint count;
    const Piece *pieces = layout_pieces(push->layout, blob, &count);
    return sha256 && bucket_note_blob(push->db, push->shelf, (BlobName){ name, sha256 }, pieces,
                                      count, error)
               ? g_bytes_new(sha256, strlen(sha256) + 1)
               : NULL;
}

static bool list_blob(void *context, guint number, GBytes *sha256, GError **error)
{
    Push *push = context;
    g_autofree char *name = blob_name_new(push->claim->name, push->reused + number);
    add_object(push, name, g_bytes_get_data(sha256, NULL));
    return true;
}

static json_t *send_blobs(Push *push, GError **error)
{
    if (!plan(push, error) ||
        !pipeline_run(BLOB_DEPTH, push->layout->blobs - push->reused + 1, send_blob, list_blob,
                      push, error) ||
        !fault_point("push.sent", error) || !claim_still_holds(push->claim, error))
        return NULL;

    Departure *departure = push->departure;
    departure->description.blobs = push->layout->blobs;
    return description_encode(&departure->description, departure->checkpoint, error);
}

static bool send_snapshot(Push *push, GError **error)
{
    if (!find_candidates(push, error) || !stake_claim(push, error))
        return false;

    /* A record that got no answer may still arrive, so then the claim must stay. */
    json_auto_t *description = send_blobs(push, error);
    bool sent = description && record_put(push->shelf, push->departure->description.id, description,
                                          push->objects, error);
    if (sent || !description)
        claim_withdraw(push->shelf, push->claim);
    return sent;
}

/* A workspace's pushes take turns, so that each finds what the one before it sent. */
bool snapshot_push(Service *service, const Caller *caller, const char *id, bool verifies,
                   uint64_t *sent_bytes, GError **error)
{
    g_autoptr(Departure) departure = departure_open(service, caller, id, error);
    g_autofree char *workspace =
        departure ? db_workspace_name(service->db, departure->sandbox->workspace_id, error) : NULL;
    if (!workspace)
        return false;

    g_auto(Push) push = { service->db,
                          shelf_open(service->config, workspace, service_permit(service), error),
                          departure, verifies };
    g_autoptr(Lease) turn = push.shelf ? lease_queue(service, "push", workspace, error) : NULL;
    bool is_there;
    if (!turn ||
        !record_is_whole(push.shelf, departure->description.id, verifies, &is_there, error) ||
        (!is_there && !send_snapshot(&push, error)))
        return false;

    *sent_bytes = shelf_bytes_put(push.shelf);
    return db_push_succeeded(service->db, id, error);
}

static bool push_unasked(Service *service, const char *id, GError **error)
{
    g_autoptr(Snapshot) snapshot = db_snapshot_get(service->db, NULL, id, NULL);
    g_autoptr(Sandbox) sandbox =
        snapshot ? db_sandbox_get(service->db, NULL, snapshot->sandbox_id, NULL) : NULL;
    if (!sandbox)
        return true;

    GError *failure = NULL;
    Deed *deed =
        deed_begin(service, &(Actor){ .workspace_id = sandbox->workspace_id }, "snapshot.push", id);
    if (!snapshot_push(service, NULL, id, false, &(uint64_t){ 0 }, &failure))
        db_push_failed(service->db, id, failure->message, NULL);
    return deed_conclude(deed, failure, error);
}

bool push_pending(Service *service, GError **error)
{
    while (service->config->bucket_url && service_rest(service, 0)) {
        g_autofree char *id = db_next_pending_push(service->db, NULL);
        if (!id || !push_unasked(service, id, error))
            return !id;
    }
    return true;
}
