#include "cli/snapshots.h"

#include "cli/invocation.h"
#include "cli/output.h"
#include "cli/resolve.h"
#include "cli/table.h"

json_t *snapshot_take(Client *client, const char *sandbox_id, const char *name, GError **error)
{
    json_auto_t *body = json_pack("{s:s}", "sandbox_id", sandbox_id);
    Request request = { "POST", "/v1/snapshots", body, "Taking a snapshot" };
    return body_set_text(body, "name", name, error) ? client_send(client, &request, error) : NULL;
}

json_t *snapshot_roll_back(Client *client, const char *id, GError **error)
{
    g_autofree char *path = g_strdup_printf("/v1/snapshots/%s/restore", id);
    return client_send(client, &(Request){ "POST", path, NULL, "Rolling back" }, error);
}

json_t *snapshot_discard(Client *client, const char *id, GError **error)
{
    g_autofree char *path = g_strdup_printf("/v1/snapshots/%s", id);
    return client_send(client, &(Request){ "DELETE", path, NULL, "Deleting" }, error);
}

bool handle_snapshot_create(Invocation *call, GError **error)
{
    g_autofree char *id = resolve_sandbox(call->client, invocation_operand(call, 0), error);
    json_auto_t *snapshot =
        id ? snapshot_take(call->client, id, invocation_operand(call, 1), error) : NULL;
    if (snapshot && !invocation_print_json(call, snapshot))
        output_line("%s", record_text(snapshot, "id"));
    return snapshot != NULL;
}

bool handle_snapshot_list(Invocation *call, GError **error)
{
    static const Column columns[] = {
        { "ID", "id" },
        { "SANDBOX", "sandbox_name" },
        { "SIZE", "size_bytes", table_format_bytes },
        { "CREATED", "created_at" },
        { "NAME", "name" },
        { NULL },
    };
    json_auto_t *reply = resolve_list_snapshots(call->client, invocation_operand(call, 0), error);
    if (reply && !invocation_print_json(call, reply))
        table_print(columns, json_object_get(reply, "snapshots"));
    return reply != NULL;
}

static char *resolve_operands(const Invocation *call, GError **error)
{
    guint last = call->operands->len - 1;
    return resolve_snapshot(call->client, last ? invocation_operand(call, 0) : NULL,
                            invocation_operand(call, last), error);
}

bool handle_snapshot_restore(Invocation *call, GError **error)
{
    g_autofree char *id = resolve_operands(call, error);
    json_auto_t *reply = id ? snapshot_roll_back(call->client, id, error) : NULL;
    const json_t *snapshot = json_object_get(reply, "snapshot");
    if (reply && !invocation_print_json(call, reply))
        output_line("%s (%s) is back at '%s'", record_text(snapshot, "sandbox_name"),
                    record_text(snapshot, "sandbox_id"), record_text(snapshot, "name"));
    return reply != NULL;
}

bool handle_snapshot_delete(Invocation *call, GError **error)
{
    g_autofree char *id = resolve_operands(call, error);
    json_auto_t *reply = id ? snapshot_discard(call->client, id, error) : NULL;
    json_auto_t *deleted = json_pack("{s:s?}", "id", id);
    if (reply && !invocation_print_json(call, deleted))
        output_line("%s is deleted", id);
    return reply != NULL;
}
