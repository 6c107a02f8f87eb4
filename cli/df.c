#include "cli/output.h"
#include "cli/resolve.h"
#include "cli/table.h"

static void print_usage(const json_t *usage)
{
    static const Column columns[] = {
        { "ID", "id" },
        { "FREES", "frees_bytes", table_format_bytes },
        { "SANDBOX", "sandbox_name" },
        { "SNAPSHOT", "name" },
        { NULL },
    };
    json_auto_t *rows = json_array();
    size_t i;
    json_t *sandbox;
    json_array_foreach (json_object_get(usage, "sandboxes"), i, sandbox) {
        size_t first = json_array_size(rows);
        json_array_append_new(rows,
                              json_pack("{s:s, s:I}", "id", record_text(sandbox, "id"),
                                        "frees_bytes", record_number(sandbox, "frees_bytes")));
        json_array_extend(rows, json_object_get(sandbox, "snapshots"));
        for (size_t row = first; row < json_array_size(rows); row++)
            json_object_set(json_array_get(rows, row), "sandbox_name",
                            json_object_get(sandbox, "name"));
    }
    table_print(columns, rows);

    g_autofree char *used = table_format_bytes(record_number(usage, "used_bytes"));
    g_autofree char *room = table_format_bytes(record_number(usage, "free_bytes"));
    output_line("the workspace uses %s, and the host has %s free", used, room);
}

static bool keep_only(json_t *usage, Client *client, const char *text, GError **error)
{
    g_autofree char *id = resolve_sandbox(client, text, error);
    if (!id)
        return false;

    json_t *sandbox = record_find(json_object_get(usage, "sandboxes"), id);
    json_object_set_new(usage, "sandboxes", json_pack("[O*]", sandbox));
    return sandbox || fail(error, ERROR_NOT_FOUND, "there is no sandbox '%s'", text);
}

bool handle_df(Invocation *call, GError **error)
{
    const char *sandbox = invocation_operand(call, 0);
    json_auto_t *usage =
        client_send(call->client, &(Request){ .path = "/v1/usage", .doing = "Measuring" }, error);
    if (!usage || (sandbox && !keep_only(usage, call->client, sandbox, error)))
        return false;
    if (!invocation_print_json(call, usage))
        print_usage(usage);
    return true;
}
