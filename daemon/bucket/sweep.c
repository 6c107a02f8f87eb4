#include "daemon/bucket/sweep.h"

#include "daemon/bucket/record.h"
#include "daemon/util/pipeline.h"
#include "daemon/util/random.h"

#define NAME_LENGTH 16
#define LONGEST_WORK G_TIME_SPAN_DAY
#define ABANDONED_AFTER (7 * G_TIME_SPAN_DAY)

static GHashTable *name_set_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static bool is_in_time(gint64 start, GError **error)
{
    return g_get_real_time() - start < LONGEST_WORK ||
           fail(error, ERROR_NODE, "the work on the bucket has taken more than a day");
}

/* Adds to `names` the blobs that the claims, or the notices, list, and their own names too. */
static bool read_intentions(Shelf *shelf, const char *folder, GHashTable *names, GError **error)
{
    g_autoptr(GArray) objects = shelf_list(shelf, folder, NULL, 0, error);
    for (guint i = 0; objects && i < objects->len; i++) {
        const S3Object *object = &g_array_index(objects, S3Object, i);
        if (g_get_real_time() - object->modified > ABANDONED_AFTER) {
            shelf_delete(shelf, folder, object->name, NULL);
            continue;
        }

        GError *failure = NULL;
        json_auto_t *blobs = shelf_get_json(shelf, folder, object->name, &failure);
        if (!error_forgive(failure, ERROR_NOT_FOUND, error))
            return false;
        g_hash_table_add(names, g_strdup(object->name));
        for (size_t j = 0; j < json_array_size(blobs); j++)
            if (json_is_string(json_array_get(blobs, j)))
                g_hash_table_add(names, g_strdup(json_string_value(json_array_get(blobs, j))));
    }
    return objects != NULL;
}

Claim *claim_make(Shelf *shelf, json_t *reused, GError **error)
{
    g_autoptr(Claim) claim = g_new(Claim, 1);
    *claim = (Claim){ random_name("", NAME_LENGTH), g_get_real_time(), name_set_new() };
    if (shelf_put_json(shelf, SHELF_CLAIMS, claim->name, reused, error) &&
        read_intentions(shelf, SHELF_NOTICES, claim->doomed, error))
        return g_steal_pointer(&claim);
    return NULL;
}

void claim_free(Claim *claim)
{
    g_hash_table_unref(claim->doomed);
    g_free(claim->name);
    g_free(claim);
}

bool claim_still_holds(const Claim *claim, GError **error)
{
    return is_in_time(claim->made_at, error);
}

void claim_withdraw(Shelf *shelf, const Claim *claim)
{
    g_autoptr(GError) error = NULL;
    shelf_delete(shelf, SHELF_CLAIMS, claim->name, &error);
    error_log(&error, "withdrawing a claim");
}

typedef struct {
    Shelf *shelf;
    gint64 start;
    GHashTable *seen;  /* the records that were read, each by its name and ETag */
    GPtrArray *unread; /* names */
    const char **doomed;

    GMutex lock;
    GHashTable *unused; /* blobs */
} Sweep;

static GBytes *spare_for_record(void *context, guint number, GBytes *unused, GError **error)
{
    Sweep *sweep = context;
    GError *failure = NULL;
    g_autoptr(Record) record = record_get(sweep->shelf, sweep->unread->pdata[number], &failure);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sweep->lock);
    for (guint i = 0; record && i <= record->description->blobs; i++)
        g_hash_table_remove(sweep->unused, record->blobs[i].name);
    return stage_result(error_forgive(failure, ERROR_NOT_FOUND, error));
}

static gboolean is_claimed(gpointer blob, gpointer unused, gpointer claimed)
{
    g_autofree char *maker = blob_maker(blob);
    return g_hash_table_contains(claimed, blob) || g_hash_table_contains(claimed, maker);
}

/* Claims first: a push withdraws its claim only once its record is there. */
static bool spare_what_is_needed(Sweep *sweep, GError **error)
{
    g_autoptr(GHashTable) claimed = name_set_new();
    g_autoptr(GArray) records = read_intentions(sweep->shelf, SHELF_CLAIMS, claimed, error)
                                    ? shelf_list(sweep->shelf, SHELF_RECORDS, NULL, 0, error)
                                    : NULL;
    if (!records)
        return false;
    g_hash_table_foreach_remove(sweep->unused, is_claimed, claimed);

    g_autoptr(GPtrArray) unread = sweep->unread = g_ptr_array_new();
    for (guint i = 0; i < records->len; i++) {
        const S3Object *record = &g_array_index(records, S3Object, i);
        if (g_hash_table_add(sweep->seen, g_strconcat(record->name, record->etag, NULL)) ||
            !*record->etag)
            g_ptr_array_add(unread, record->name);
    }
    return pipeline_run(REQUEST_DEPTH, unread->len, spare_for_record, NULL, sweep, error);
}

static bool give_notice(const Sweep *sweep, const char *name, GError **error)
{
    json_auto_t *blobs = json_array();
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, sweep->unused);
    for (gpointer blob; g_hash_table_iter_next(&iter, &blob, NULL);)
        json_array_append_new(blobs, json_string(blob));
    return shelf_put_json(sweep->shelf, SHELF_NOTICES, name, blobs, error);
}

static GBytes *delete_blob(void *context, guint number, GBytes *unused, GError **error)
{
    const Sweep *sweep = context;
    return stage_result(is_in_time(sweep->start, error) &&
                        shelf_delete(sweep->shelf, SHELF_BLOBS, sweep->doomed[number], error));
}

static bool delete_unused(Sweep *sweep, GError **error)
{
    guint count;
    g_autofree gpointer *doomed = g_hash_table_get_keys_as_array(sweep->unused, &count);
    sweep->doomed = (const char **)doomed;
    return pipeline_run(REQUEST_DEPTH, count, delete_blob, NULL, sweep, error);
}

/* After a failure the notice stays, since a delete that got no answer may still happen. */
bool shelf_sweep(Shelf *shelf, GError **error)
{
    g_autoptr(GArray) blobs = shelf_list(shelf, SHELF_BLOBS, NULL, 0, error);
    if (!blobs)
        return false;

    g_autoptr(GHashTable) seen = name_set_new();
    g_autoptr(GHashTable) unused = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < blobs->len; i++)
        g_hash_table_add(unused, g_array_index(blobs, S3Object, i).name);
    Sweep sweep = { shelf, g_get_real_time(), seen, .unused = unused };
    if (!spare_what_is_needed(&sweep, error))
        return false;

    g_autofree char *notice = random_name("", NAME_LENGTH);
    return !g_hash_table_size(unused) ||
           (give_notice(&sweep, notice, error) && spare_what_is_needed(&sweep, error) &&
            delete_unused(&sweep, error) && shelf_delete(shelf, SHELF_NOTICES, notice, error));
}
