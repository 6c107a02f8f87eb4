#include "cli/collection.h"

bool collection_list(const Invocation *call, const char *collection, const Column *columns,
                     GError **error)
{
    g_autofree char *path = g_strconcat("/v1/", collection, NULL);
    json_auto_t *reply = client_get(call->client, path, error);
    if (reply && !invocation_print_json(call, reply))
        table_print(columns, json_object_get(reply, collection));
    return reply != NULL;
}

bool collection_delete(const Invocation *call, const char *collection, Resolver *resolve,
                       const char *fate, GError **error)
{
    g_autoptr(GPtrArray) ids = resolve_each(call, resolve, error);
    for (guint i = 0; ids && i < ids->len; i++) {
        Request request = { "DELETE", "", NULL, "Deleting" };
        json_auto_t *reply =
            client_send_to(call->client, collection, ids->pdata[i], request, error);
        if (!reply)
            return false;
        invocation_announce_end(call, ids->pdata[i], fate);
    }
    return ids != NULL;
}
