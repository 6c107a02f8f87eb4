#include "daemon/bucket/record.h"

void record_free(Record *record)
{
    g_clear_pointer(&record->description, description_free);
    g_free(record->blobs);
    g_free(record);
}

static bool read_record(Record *record, json_t *json, const char *id, GError **error)
{
    if (!(record->description = description_parse(json, error)))
        return false;

    json_t *blobs = json_object_get(json, "objects");
    bool sound = g_str_equal(record->description->id, id) &&
                 json_array_size(blobs) == record->description->blobs + 1;
    record->sent_bytes = (uint64_t)MAX(json_integer_value(json_object_get(json, "sent_bytes")), 0);
    record->blobs = g_new(BlobName, json_array_size(blobs));
    for (size_t i = 0; sound && i < json_array_size(blobs); i++) {
        BlobName *blob = &record->blobs[i];
        sound = json_unpack(json_array_get(blobs, i), "[ss]", &blob->name, &blob->sha256) == 0 &&
                shelf_name_is_valid(blob->name) && shelf_name_is_valid(blob->sha256);
    }
    return sound || fail(error, ERROR_NODE, "its list of objects is not valid");
}

Record *record_get(Shelf *shelf, const char *id, GError **error)
{
    g_autoptr(GError) failure = NULL;
    json_auto_t *json = shelf_get_json(shelf, SHELF_RECORDS, id, &failure);
    g_autoptr(Record) record = g_new0(Record, 1);
    if (json && read_record(record, json, id, &failure))
        return g_steal_pointer(&record);

    if (json)
        fail(error, ERROR_UNREADABLE, "the bucket's record of %s: %s", id, failure->message);
    else if (error_is(failure, ERROR_NOT_FOUND))
        fail(error, ERROR_NOT_FOUND, NOT_IN_BUCKET);
    else
        g_propagate_error(error, g_steal_pointer(&failure));
    return NULL;
}

Description *record_take_summary(Record *record)
{
    Description *description = g_steal_pointer(&record->description);
    json_object_del(description->json, "objects");
    json_object_del(description->json, "env");
    g_clear_pointer(&description->environment, g_strfreev);
    return description;
}

bool record_is_whole(Shelf *shelf, const char *id, bool verifies, bool *is_whole, GError **error)
{
    GError *failure = NULL;
    g_autoptr(Record) record = record_get(shelf, id, &failure);
    *is_whole = false;
    if (!record)
        return error_forgive(failure, ERROR_NOT_FOUND, error);

    guint count = record->description->blobs + 1;
    g_autofree bool *are_sound = blobs_check(shelf, record->blobs, count, verifies, error);
    *is_whole = are_sound && !memchr(are_sound, false, count);
    return are_sound != NULL;
}

bool record_put(Shelf *shelf, const char *id, json_t *description, json_t *blobs, GError **error)
{
    json_object_set(description, "objects", blobs);
    json_object_set_new(description, "sent_bytes",
                        json_integer((json_int_t)shelf_bytes_put(shelf)));
    return shelf_put_json(shelf, SHELF_RECORDS, id, description, error);
}
