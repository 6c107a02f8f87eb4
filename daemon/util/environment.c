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
