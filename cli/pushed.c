#include "cli/pushed.h"

static gint compare_newest_first(gconstpointer one, gconstpointer other)
{
    const json_t *a = *(json_t *const *)one;
    const json_t *b = *(json_t *const *)other;
    int by_time = strcmp(record_text(b, "created_at"), record_text(a, "created_at"));
    json_int_t first = record_number(a, "sequence");
    json_int_t second = record_number(b, "sequence");
    return by_time ? by_time : (second > first) - (second < first);
}

static bool is_of(const json_t *snapshot, const char *sandbox)
{
    return !sandbox || record_is(snapshot, "sandbox_name", sandbox) ||
           text_abbreviates_id(sandbox, record_text(snapshot, "sandbox_id"), "sbx_");
}

static bool gather(Client *client, json_t *snapshots, json_t *unreadable, GError **error)
{
    Request request = { .path = "/v1/" PUSHED "?limit=200", .doing = "Reading the bucket" };
    g_autofree char *cursor = NULL;
    do {
        json_auto_t *page = client_get_page(client, &request, &cursor, error);
        if (!page)
            return false;
        json_array_extend(snapshots, json_object_get(page, "snapshots"));
        json_array_extend(unreadable, json_object_get(page, "unreadable"));
    } while (cursor);
    return true;
}

json_t *pushed_list(Client *client, const char *sandbox, GError **error)
{
    json_auto_t *all = json_array();
    json_auto_t *unreadable = json_array();
    if (!gather(client, all, unreadable, error))
        return NULL;

    g_autoptr(GPtrArray) wanted = g_ptr_array_new();
    for (size_t i = 0; i < json_array_size(all); i++)
        if (is_of(json_array_get(all, i), sandbox))
            g_ptr_array_add(wanted, json_array_get(all, i));
    g_ptr_array_sort(wanted, compare_newest_first);

    json_t *snapshots = json_array();
    for (guint i = 0; i < wanted->len; i++)
        json_array_append(snapshots, wanted->pdata[i]);
    return json_pack("{s:o, s:O}", "snapshots", snapshots, "unreadable", unreadable);
}
