#include "daemon/util/environment.h"

/* g_environ_setenv would take quadratic time. */
static void add_entries(GPtrArray *entries, GHashTable *places, char *const *more)
{
    for (; more && *more; more++) {
        char *key = g_strndup(*more, strcspn(*more, "="));
        guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, key));
        if (place)
            entries->pdata[place - 1] = *more;
        else
            g_ptr_array_add(entries, *more);
        g_hash_table_insert(places, key, GUINT_TO_POINTER(place ? place : entries->len));
    }
}

GStrv environment_overlay(GStrv base, char *const *overlay)
{
    g_auto(GStrv) taken = base;
    g_autoptr(GPtrArray) entries = g_ptr_array_new();
    g_autoptr(GHashTable) places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    add_entries(entries, places, taken);
    add_entries(entries, places, overlay);
    g_ptr_array_add(entries, NULL);
    return g_strdupv((char **)entries->pdata);
}

bool environment_check(char *const *entries, const char *field, GError **error)
{
    return environment_check_within(entries, MAX_LIST_BYTES, field, error);
}

bool environment_check_within(char *const *entries, size_t max_bytes, const char *field,
                              GError **error)
{
    for (size_t i = 0, total = 0; entries && entries[i]; i++) {
        if (entries[i][0] == '=' || !strchr(entries[i], '='))
            return fail(error, ERROR_INVALID_REQUEST, "%s[%zu] must have the form KEY=VALUE", field,
                        i);
        total += strlen(entries[i]) + 1;
        if (strlen(entries[i]) > MAX_STRING_BYTES || total > max_bytes)
            return fail(error, ERROR_TOO_LARGE,
                        "%s passes 128 KiB for a variable, or %zu KiB in all", field,
                        max_bytes / 1024);
    }
    return true;
}

GStrv environment_from_json(const json_t *array)
{
    GStrv entries = g_new0(char *, json_array_size(array) + 1);
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *entry = json_string_value(json_array_get(array, i));
        entries[i] = g_strdup(entry ? entry : "");
    }
    return entries;
}

json_t *environment_to_json(char *const *entries)
{
    json_t *array = json_array();
    for (; entries && *entries; entries++)
        json_array_append_new(array, json_string(*entries));
    return array;
}
