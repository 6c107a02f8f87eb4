#include "cli/snapshots.h"

#include "cli/body.h"
#include "cli/output.h"
#include "cli/resolve.h"
#include "cli/table.h"
#include "cli/tags.h"

json_t *snapshot_send(Client *client, const char *id, Request request, GError **error)
{
    return client_send_to(client, "snapshots", id, request, error);
}

json_t *snapshot_take(Client *client, const char *sandbox_id, json_t *body, GError **error)
{
    json_object_set_new(body, "sandbox_id", json_string(sandbox_id));
    return client_send(client, &(Request){ "POST", "/v1/snapshots", body, "Taking a snapshot" },
                       error);
}

json_t *snapshot_roll_back(Client *client, const char *id, GError **error)
{
    return snapshot_send(client, id, (Request){ "POST", "/restore", NULL, "Rolling back" }, error);
}

json_t *snapshot_discard(Client *client, const char *id, bool is_forced, GError **error)
{
    return snapshot_send(client, id,
                         (Request){ "DELETE", is_forced ? FORCED : "", NULL, "Deleting" }, error);
}

/* One is enough, since a bucket that fails does so for all alike. */
static void explain_failing_push(const json_t *snapshots)
{
    size_t i;
    const json_t *snapshot;
    json_array_foreach (snapshots, i, snapshot) {
        const char *reason = record_text(json_object_get(snapshot, "bucket"), "error");
        if (*reason) {
            output_notice("%s is not pushed yet: %s", record_text(snapshot, "id"), reason);
            return;
        }
    }
}

static void print_snapshots(const json_t *snapshots)
{
    static const Column columns[] = {
        { "ID", "id" },
        { "SANDBOX", "sandbox_name" },
        { "SIZE", "size_bytes", table_format_bytes },
        { "CREATED", "created_at" },
        { "NOTES", .describe = tags_describe_notes, .is_optional = true },
        { "NAME", "name" },
        { "LABELS", .describe = tags_describe_labels, .is_optional = true },
        { NULL },
    };
    table_print(columns, snapshots);
    explain_failing_push(snapshots);
}

bool handle_snapshot_create(Invocation *call, GError **error)
{
    json_auto_t *body = json_object();
    g_autofree char *id = NULL;
    if (!body_set_text(body, "name", invocation_operand(call, 1), error) ||
        !body_set_tags(body, call, NULL, error) ||
        !(id = resolve_sandbox(call->client, invocation_operand(call, 0), error)))
        return false;

    json_auto_t *snapshot = snapshot_take(call->client, id, body, error);
    return invocation_announce(call, snapshot);
}

bool handle_snapshot_list(Invocation *call, GError **error)
{
    json_auto_t *labels = json_array();
    if (!invocation_pairs(call, OPTION_LABEL, labels, error))
        return false;

    json_auto_t *reply =
        resolve_list_snapshots(call->client, invocation_operand(call, 0), labels, error);
    if (reply && !invocation_print_json(call, reply))
        print_snapshots(json_object_get(reply, "snapshots"));
    return reply != NULL;
}

bool handle_snapshot_update(Invocation *call, GError **error)
{
    g_autofree char *id = resolve_sole_snapshot(call, error);
    json_auto_t *old = id ? snapshot_send(call->client, id, (Request){ .path = "" }, error) : NULL;
    json_auto_t *body = json_object();
    if (!old || !body_set_tags(body, call, old, error))
        return false;

    json_auto_t *snapshot = snapshot_send(call->client, id, (Request){ "PATCH", "", body }, error);
    json_auto_t *rows = json_pack("[O*]", snapshot);
    if (snapshot && !invocation_print_json(call, snapshot))
        print_snapshots(rows);
    return snapshot != NULL;
}

bool handle_snapshot_delete(Invocation *call, GError **error)
{
    bool is_forced = invocation_option(call, OPTION_FORCE);
    g_autofree char *id = resolve_sole_snapshot(call, error);
    json_auto_t *reply = id ? snapshot_discard(call->client, id, is_forced, error) : NULL;
    if (reply)
        invocation_announce_end(call, id, "deleted");
    return reply != NULL;
}
