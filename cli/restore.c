/* snapshot restore: a whole sandbox, some of its paths, or an archive. */
#include "cli/exec.h"
#include "cli/output.h"
#include "cli/resolve.h"
#include "cli/snapshots.h"
#include "cli/unpack.h"

static bool takes_no_new_sandbox(const Invocation *call, GError **error)
{
    for (OptionId id = 0; id < N_OPTIONS; id++)
        if (option_is_for_new_sandbox(id) && invocation_option(call, id))
            return fail(error, ERROR_BAD_REQUEST, "--%s is for restoring a file, not a snapshot",
                        options[id].name);
    return true;
}

static char *resolve_target(const Invocation *call, GError **error)
{
    return takes_no_new_sandbox(call, error) ? resolve_sole_snapshot(call, error) : NULL;
}

static bool restore_path(const Invocation *call, const char *id, const char *path, GError **error)
{
    g_autofree char *base64 = g_base64_encode((const guchar *)path, strlen(path));
    json_auto_t *body = json_pack("{s:s}", "path_base64", base64);
    json_auto_t *reply = snapshot_send(
        call->client, id, (Request){ "POST", "/files/restore", body, "Restoring" }, error);
    g_autofree char *whole_path = record_bytes(reply, "path", NULL);
    if (reply && !invocation_print_json(call, reply))
        output_line("%s is back: %lld restored, %lld removed", whole_path,
                    record_number(reply, "restored"), record_number(reply, "removed"));
    return reply != NULL;
}

static bool restore_paths(const Invocation *call, GError **error)
{
    if (!invocation_excludes(call, OPTION_PATH, OPTION_MOUNT, error))
        return false;

    const GPtrArray *paths = call->values[OPTION_PATH];
    g_autofree char *id = resolve_target(call, error);
    for (guint i = 0; id && i < paths->len; i++)
        if (!restore_path(call, id, paths->pdata[i], error))
            return false;
    return id != NULL;
}

static bool restore_snapshot(Invocation *call, const char *directory, GError **error)
{
    g_autofree char *id = resolve_target(call, error);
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
    return id || error_is(failure, ERROR_INVALID_REQUEST);
}

bool handle_snapshot_restore(Invocation *call, GError **error)
{
    if (invocation_option(call, OPTION_PATH))
        return restore_paths(call, error);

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
