#include "cli/snapshots.h"

#include "cli/exec.h"
#include "cli/output.h"
#include "cli/resolve.h"
#include "cli/table.h"
#include "cli/unpack.h"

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

static bool takes_no_new_sandbox(const Invocation *call, GError **error)
{
    static const OptionId unfit[] = { OPTION_NAME, OPTION_VCPUS, OPTION_RAM_MB, OPTION_DISK_GB };
    for (size_t i = 0; i < G_N_ELEMENTS(unfit); i++)
        if (invocation_option(call, unfit[i]))
            return fail(error, ERROR_BAD_REQUEST, "--%s is for restoring a file, not a snapshot",
                        options[unfit[i]].name);
    return true;
}

static bool restore_snapshot(Invocation *call, const char *directory, GError **error)
{
    g_autofree char *id = takes_no_new_sandbox(call, error) ? resolve_operands(call, error) : NULL;
    json_auto_t *reply = id ? snapshot_roll_back(call->client, id, error) : NULL;
    const json_t *snapshot = json_object_get(reply, "snapshot");
    if (reply && !invocation_print_json(call, reply))
        output_line("%s (%s) is back at '%s'", record_text(snapshot, "sandbox_name"),
                    record_text(snapshot, "sandbox_id"), record_text(snapshot, "name"));
    return reply && (!directory || shell_open(call, record_text(snapshot, "sandbox_id"), directory,
                                              false, error));
}

/* A file that `save` named after a snapshot begins as an id does, and is none. */
static bool could_roll_back(Client *client, const char *word)
{
    g_autoptr(GError) failure = NULL;
    g_autofree char *id = resolve_snapshot(client, NULL, word, &failure);
    return id || g_error_matches(failure, CAIRN_ERROR, ERROR_INVALID_REQUEST);
}

bool handle_snapshot_restore(Invocation *call, GError **error)
{
    g_autofree char *directory = NULL;
    if (!shell_check_mount(call, &directory, error))
        return false;

    const char *word = invocation_operand(call, 0);
    bool may_be_snapshot = resolve_means_snapshot(word);
    bool exists = g_file_test(word, G_FILE_TEST_EXISTS);
    if (call->operands->len > 1 || (may_be_snapshot && !exists))
        return restore_snapshot(call, directory, error);
    if (!exists)
        return fail(error, ERROR_BAD_REQUEST,
                    "there is no file '%s', and a snapshot's name needs its sandbox, as in "
                    "'SANDBOX:NAME'",
                    word);
    if (may_be_snapshot && could_roll_back(call->client, word))
        return fail(error, ERROR_BAD_REQUEST,
                    "'%s' could be a file or a snapshot; write './%s' for the file, or give "
                    "SANDBOX and SNAPSHOT as two words",
                    word, word);
    return unpack_archive(call, word, directory, error);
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
