#include "cli/tags.h"

#include "cli/body.h"
#include "cli/table.h"

static bool set_labels(json_t *body, const Invocation *call, const json_t *snapshot, GError **error)
{
    const GPtrArray *removed = call->values[OPTION_UNLABEL];
    json_auto_t *added = json_array();
    if (!invocation_pairs(call, OPTION_LABEL, added, error))
        return false;
    if (!json_array_size(added) && !removed->len)
        return true;

    json_t *labels = json_object();
    json_object_set_new(body, "labels", labels);
    json_object_update(labels, json_object_get(snapshot, "labels"));
    for (guint i = 0; i < removed->len; i++)
        if (json_object_del(labels, removed->pdata[i]) < 0)
            return fail(error, ERROR_NOT_FOUND, "the snapshot has no label '%s'",
                        (char *)removed->pdata[i]);

    for (size_t i = 0; i < json_array_size(added); i++) {
        g_auto(GStrv) pair = g_strsplit(json_string_value(json_array_get(added, i)), "=", 2);
        json_object_set_new(labels, pair[0], json_string(pair[1]));
    }
    return true;
}

bool body_set_tags(json_t *body, const Invocation *call, const json_t *snapshot, GError **error)
{
    return body_set_switch(body, "pinned", call, OPTION_PIN, OPTION_UNPIN, error) &&
           set_labels(body, call, snapshot, error) && body_set_expiry(body, call, error);
}

char *tags_describe_notes(const json_t *snapshot)
{
    GString *notes = g_string_new(*record_text(snapshot, "damage") ? "DAMAGED" : "");
    if (record_flag(snapshot, "pinned"))
        g_string_append(table_next_item(notes), "pinned");
    if (*record_text(snapshot, "expires_at"))
        g_string_append_printf(table_next_item(notes), "expires %s",
                               record_text(snapshot, "expires_at"));

    const json_t *bucket = json_object_get(snapshot, "bucket");
    if (record_is(bucket, "state", "pushed"))
        g_string_append(table_next_item(notes), "pushed");
    else if (record_is(bucket, "state", "pending"))
        g_string_append(table_next_item(notes),
                        *record_text(bucket, "error") ? "PUSH FAILING" : "push pending");
    return g_string_free(notes, FALSE);
}

char *tags_describe_labels(const json_t *snapshot)
{
    GString *text = g_string_new(NULL);
    const char *key;
    const json_t *value;
    json_t *labels = json_object_get(snapshot, "labels");
    json_object_foreach (labels, key, value)
        g_string_append_printf(table_next_item(text), "%s=%s", key, json_string_value(value));
    return g_string_free(text, FALSE);
}
