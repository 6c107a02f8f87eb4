#include "daemon/bucket/blobs.h"

#include "daemon/parcel/layout.h"
#include "daemon/util/pipeline.h"

/* A page of a list costs about as much as asking for so many blobs by name. */
#define PAGE_PRICE 12

char *blob_name_new(const char *maker, guint number)
{
    return g_strdup_printf("%s-%u", maker, number);
}

char *blob_maker(const char *name)
{
    return g_strndup(name, strcspn(name, "-"));
}

/* Adds to `listed` the blobs of those pushes that made enough of `blobs` to pay for a list. */
static bool list_large_pushes(Shelf *shelf, const BlobName *blobs, guint count, GHashTable *listed,
                              GError **error)
{
    g_autoptr(GHashTable) shares = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < count; i++) {
        char *maker = blob_maker(blobs[i].name);
        guint share = GPOINTER_TO_UINT(g_hash_table_lookup(shares, maker));
        g_hash_table_insert(shares, maker, GUINT_TO_POINTER(share + 1));
    }

    GHashTableIter iter;
    g_hash_table_iter_init(&iter, shares);
    for (gpointer maker, share; g_hash_table_iter_next(&iter, &maker, &share);) {
        guint pages = GPOINTER_TO_UINT(share) / PAGE_PRICE;
        if (!pages)
            continue;
        g_autoptr(GArray) rests = shelf_list_blobs(shelf, maker, pages * S3_PAGE_KEYS, error);
        if (!rests)
            return false;
        for (guint i = 0; i < rests->len; i++)
            g_hash_table_add(listed,
                             g_strconcat(maker, g_array_index(rests, S3Object, i).name, NULL));
    }
    return true;
}

typedef struct {
    Shelf *shelf;
    const BlobName *blobs;
    GHashTable *listed;
    bool *are_sound;
} Roll;

static GBytes *find_blob(void *context, guint number, GBytes *unused, GError **error)
{
    const Roll *roll = context;
    const char *name = roll->blobs[number].name;
    bool *exists = &roll->are_sound[number];
    *exists = g_hash_table_contains(roll->listed, name);
    return stage_result(*exists || shelf_has(roll->shelf, SHELF_BLOBS, name, exists, error));
}

static GBytes *verify_blob(void *context, guint number, GBytes *unused, GError **error)
{
    const Roll *roll = context;
    const BlobName *blob = &roll->blobs[number];
    GError *failure = NULL;
    g_autoptr(GBytes) contents =
        shelf_get(roll->shelf, SHELF_BLOBS, blob->name, blob->sha256, MAX_LAYOUT_BYTES, &failure);
    roll->are_sound[number] = contents != NULL;
    return stage_result(error_forgive(
        failure, error_is(failure, ERROR_NOT_FOUND) ? ERROR_NOT_FOUND : ERROR_UNREADABLE, error));
}

bool *blobs_check(Shelf *shelf, const BlobName *blobs, guint count, bool verifies, GError **error)
{
    g_autoptr(GHashTable) listed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree bool *are_sound = g_new0(bool, MAX(count, 1));
    Roll roll = { shelf, blobs, listed, are_sound };
    bool checked = verifies ? pipeline_run(BLOB_DEPTH, count, verify_blob, NULL, &roll, error)
                            : list_large_pushes(shelf, blobs, count, listed, error) &&
                                  pipeline_run(REQUEST_DEPTH, count, find_blob, NULL, &roll, error);
    return checked ? g_steal_pointer(&are_sound) : NULL;
}
