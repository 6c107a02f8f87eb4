#include "cli/sandboxes.h"

#include "cli/body.h"
#include "cli/collection.h"
#include "cli/exec.h"
#include "cli/output.h"
#include "cli/policy.h"
#include "daemon/util/io.h"

static char *format_mebibytes(json_int_t count)
{
    return table_format_bytes(count * (json_int_t)MIB);
}

static char *format_gibibytes(json_int_t count)
{
    return table_format_bytes(count * (json_int_t)GIB);
}

bool handle_list(Invocation *call, GError **error)
{
    static const Column columns[] = {
        { "ID", "id" },
        { "NAME", "name" },
        { "STATUS", "status" },
        { "VCPUS", "vcpus", table_format_count },
        { "RAM", "ram_mb", format_mebibytes },
        { "DISK", "disk_gb", format_gibibytes },
        { "CREATED", "created_at" },
        { "UPKEEP", .describe = policy_describe, .is_optional = true },
        { "", "status_reason" },
        { NULL },
    };
    return collection_list(call, &kind_sandbox, columns, error);
}

static bool set_origin(const Invocation *call, json_t *body, GError **error)
{
    const char *from = invocation_option(call, OPTION_FROM);
    g_autofree char *id = from ? resolve_snapshot(call->client, NULL, from, error) : NULL;
    return (id || !from) && body_set_text(body, "snapshot_id", id, error);
}

/* What a new sandbox and a fork can both be given. */
static bool set_traits(json_t *body, const Invocation *call, GError **error)
{
    return body_set_option(body, call, OPTION_NAME, error) &&
           body_set_option(body, call, OPTION_NETWORK, error) &&
           body_set_policy(body, call, NULL, error);
}

json_t *sandbox_create(const Invocation *call, const char *image, GError **error)
{
    json_auto_t *body = json_object();
    if (!set_traits(body, call, error) || !body_set_number(body, call, OPTION_VCPUS, error) ||
        !body_set_number(body, call, OPTION_RAM_MB, error) ||
        !body_set_number(body, call, OPTION_DISK_GB, error) ||
        !body_set_text(body, "image", image, error) || !body_set_session(body, call, error) ||
        !set_origin(call, body, error))
        return NULL;

    Request request = { "POST", "/v1/sandboxes", body, "Creating", .may_build_image = true };
    return client_send(call->client, &request, error);
}

bool handle_create(Invocation *call, GError **error)
{
    g_autofree char *directory = NULL;
    json_auto_t *sandbox = NULL;
    if (!shell_check_mount(call, &directory, error) ||
        !(sandbox = sandbox_create(call, invocation_option(call, OPTION_IMAGE), error)))
        return false;

    invocation_announce(call, sandbox);
    return !directory || shell_open(call, record_text(sandbox, "id"), directory, false, error);
}

json_t *sandbox_send(Client *client, const char *id, Request request, GError **error)
{
    return client_send_to(client, "sandboxes", id, request, error);
}

json_t *sandbox_get(Client *client, const char *text, GError **error)
{
    g_autofree char *id = resolve_sandbox(client, text, error);
    return id ? sandbox_send(client, id, (Request){ .path = "" }, error) : NULL;
}

bool sandbox_discard(Client *client, const char *id)
{
    g_autoptr(GError) failure = NULL;
    json_auto_t *deleted =
        sandbox_send(client, id, (Request){ "DELETE", FORCED, NULL, "Deleting" }, &failure);
    if (!deleted)
        output_notice("cannot delete the sandbox %s: %s", id, failure->message);
    return deleted != NULL;
}

bool handle_update(Invocation *call, GError **error)
{
    json_auto_t *old = sandbox_get(call->client, invocation_operand(call, 0), error);
    json_auto_t *body = json_object();
    if (!old || !body_set_policy(body, call, old, error))
        return false;

    json_auto_t *sandbox = sandbox_send(call->client, record_text(old, "id"),
                                        (Request){ "PATCH", "", body, "Updating" }, error);
    g_autofree char *policy = policy_describe(sandbox);
    if (sandbox && !invocation_print_json(call, sandbox))
        output_line("%s (%s) has %s", record_text(sandbox, "name"), record_text(sandbox, "id"),
                    *policy ? policy : "no upkeep");
    return sandbox != NULL;
}

bool handle_fork(Invocation *call, GError **error)
{
    json_auto_t *body = json_pack("{s:i}", "count", 1);
    g_autofree char *id = NULL;
    if (!set_traits(body, call, error) || !body_set_number(body, call, OPTION_COUNT, error) ||
        !(id = resolve_sandbox(call->client, invocation_operand(call, 0), error)))
        return false;

    json_auto_t *reply =
        sandbox_send(call->client, id, (Request){ "POST", "/forks", body, "Forking" }, error);
    if (reply && !invocation_print_json(call, reply)) {
        size_t i;
        const json_t *fork;
        json_array_foreach (json_object_get(reply, "sandboxes"), i, fork)
            output_line("%s", record_text(fork, "id"));
    }
    return reply != NULL;
}

static bool change_each(const Invocation *call, Request request, GError **error)
{
    g_autoptr(GPtrArray) ids = resolve_each(call, &kind_sandbox, error);
    for (guint i = 0; ids && i < ids->len; i++) {
        json_auto_t *sandbox = sandbox_send(call->client, ids->pdata[i], request, error);
        if (!sandbox)
            return false;
        if (!invocation_print_json(call, sandbox))
            output_line("%s (%s) is %s", record_text(sandbox, "name"), record_text(sandbox, "id"),
                        record_text(sandbox, "status"));
    }
    return ids != NULL;
}

bool handle_stop(Invocation *call, GError **error)
{
    return change_each(call, (Request){ "POST", "/stop", NULL, "Stopping" }, error);
}

bool handle_start(Invocation *call, GError **error)
{
    json_auto_t *body = json_pack("{s:b}", "cold", invocation_option(call, OPTION_COLD) != NULL);
    return change_each(call, (Request){ "POST", "/start", body, "Starting" }, error);
}

bool handle_delete(Invocation *call, GError **error)
{
    const char *query = invocation_option(call, OPTION_FORCE) ? FORCED : "";
    return change_each(call, (Request){ "DELETE", query, NULL, "Deleting" }, error);
}
