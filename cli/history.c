#include "cli/history.h"

#include "cli/resolve.h"
#include "cli/sandboxes.h"

#define MAX_READINGS 3

static bool read_once(History *history, Client *client, const char *sandbox, GError **error)
{
    history_clear(history);
    history->by_id = g_hash_table_new(g_str_hash, g_str_equal);
    json_auto_t *reply = NULL;
    if (!(history->sandbox = sandbox_get(client, sandbox, error)) ||
        !(reply = resolve_list_snapshots(client, record_text(history->sandbox, "id"), NULL, error)))
        return false;

    size_t i;
    json_t *snapshot;
    history->snapshots = json_incref(json_object_get(reply, "snapshots"));
    json_array_foreach (history->snapshots, i, snapshot)
        g_hash_table_insert(history->by_id, (char *)record_text(snapshot, "id"), snapshot);
    return true;
}

/* The head may be deleted between the two calls. */
bool history_read(History *history, Client *client, const char *sandbox, GError **error)
{
    for (int readings = 1; read_once(history, client, sandbox, error); readings++)
        if (history_head(history) || !*record_text(history->sandbox, "head_snapshot_id") ||
            readings == MAX_READINGS)
            return true;
    return false;
}

void history_clear(History *history)
{
    json_decref(history->sandbox);
    json_decref(history->snapshots);
    g_clear_pointer(&history->by_id, g_hash_table_unref);
    *history = (History){ 0 };
}

json_t *history_find(const History *history, const char *id)
{
    return g_hash_table_lookup(history->by_id, id);
}

json_t *history_head(const History *history)
{
    return history_find(history, record_text(history->sandbox, "head_snapshot_id"));
}

json_t *history_parent(const History *history, const json_t *snapshot)
{
    return history_find(history, record_text(snapshot, "parent_id"));
}
