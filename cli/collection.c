#include "cli/collection.h"

bool collection_list(const Invocation *call, const Kind *kind, const Column *columns,
                     GError **error)
{
    json_auto_t *reply = resolve_list(call->client, kind, error);
    if (reply && !invocation_print_json(call, reply))
        table_print(columns, json_object_get(reply, kind->collection));
    return reply != NULL;
}

bool collection_delete(const Invocation *call, const Kind *kind, const char *fate, GError **error)
{
    g_autoptr(GPtrArray) ids = resolve_each(call, kind, error);
    for (guint i = 0; ids && i < ids->len; i++) {
        Request request = { "DELETE", "", NULL, "Deleting" };
        json_auto_t *reply =
            client_send_to(call->client, kind->collection, ids->pdata[i], request, error);
        if (!reply)
            return false;
        invocation_announce_end(call, ids->pdata[i], fate);
    }
    return ids != NULL;
}
