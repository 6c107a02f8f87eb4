#include "cli/record.h"

const char *record_text(const json_t *record, const char *field)
{
    const char *text = json_string_value(json_object_get(record, field));
    return text ? text : "";
}

json_int_t record_number(const json_t *record, const char *field)
{
    return json_integer_value(json_object_get(record, field));
}

bool record_flag(const json_t *record, const char *field)
{
    return json_is_true(json_object_get(record, field));
}

bool record_is(const json_t *record, const char *field, const char *text)
{
    return g_str_equal(record_text(record, field), text);
}

char *record_bytes(const json_t *record, const char *field, gsize *size)
{
    g_autofree char *exact_field = g_strconcat(field, "_base64", NULL);
    const char *base64 = record_text(record, exact_field);
    gsize length = json_string_length(json_object_get(record, field));
    g_autofree guchar *bytes = *base64 ? g_base64_decode(base64, &length) : NULL;
    if (size)
        *size = length;
    return g_strndup(bytes ? (char *)bytes : record_text(record, field), length);
}

json_t *record_find(const json_t *records, const char *id)
{
    size_t i;
    json_t *record;
    json_array_foreach (records, i, record)
        if (record_is(record, "id", id))
            return record;
    return NULL;
}

const json_t *status_component(const json_t *status, const char *id)
{
    return record_find(json_object_get(status, "components"), id);
}

bool text_starts_id(const char *text, const char *prefix)
{
    return g_str_has_prefix(text, prefix) && strlen(text) > strlen(prefix);
}

bool text_abbreviates_id(const char *text, const char *id, const char *prefix)
{
    return text_starts_id(text, prefix) && g_str_has_prefix(id, text);
}
