#include "daemon/util/json.h"

size_t json_count_values(const char *text, size_t size)
{
    size_t values = 0;
    bool quoted = false;
    for (size_t i = 0; i < size; i++)
        if (text[i] == '\\')
            i++;
        else if (text[i] == '"')
            quoted = !quoted;
        else
            values += !quoted && (text[i] == ',' || text[i] == '[' || text[i] == '{');
    return values;
}

json_t *json_from_bytes(GBytes *bytes, size_t max_values, GError **error)
{
    gsize size;
    const char *text = g_bytes_get_data(bytes, &size);
    if (json_count_values(text, size) > max_values) {
        fail(error, ERROR_TOO_LARGE, "has over %zu values", max_values);
        return NULL;
    }

    json_t *json = json_loadb(text, size, JSON_REJECT_DUPLICATES, NULL);
    if (!json)
        fail(error, ERROR_INVALID_REQUEST, "is not JSON");
    return json;
}

GBytes *json_to_bytes(const json_t *json)
{
    char *text = json_dumps(json, JSON_COMPACT);
    return g_bytes_new_take(text, strlen(text));
}
