/* try: a command that leaves the sandbox as it was unless it succeeds. */
#include "cli/exec.h"
#include "cli/output.h"
#include "cli/sandboxes.h"
#include "cli/signals.h"
#include "cli/snapshots.h"
#include "daemon/util/random.h"

/* A retention rule must neither delete it nor count it. A name is enough for most rules; a pin,
 * were this program killed, would stand in the way of deleting the sandbox. */
static json_t *take_spared_snapshot(Client *client, const char *sandbox_id, GError **error)
{
    json_auto_t *sandbox = sandbox_get(client, sandbox_id, error);
    if (!sandbox)
        return NULL;

    const json_t *rule = json_object_get(sandbox, "retention");
    bool needs_pin = record_flag(rule, "include_named");
    if (needs_pin && record_flag(rule, "include_pinned")) {
        fail(error, ERROR_INVALID_STATE,
             "the sandbox's retention rule deletes named and pinned snapshots, so it could delete "
             "the one to roll back to; change it with 'cairn update --also-delete'");
        return NULL;
    }

    g_autofree char *name = random_name("try-", 8);
    json_auto_t *body =
        json_pack("{s:s, s:b, s:b}", "name", name, "pinned", needs_pin, "auto_push", false);
    return snapshot_take(client, sandbox_id, body, error);
}

static bool roll_back(Client *client, const char *id, const char *reason, GError **error)
{
    g_autoptr(GError) failure = NULL;
    json_auto_t *reply = snapshot_roll_back(client, id, &failure);
    if (!reply)
        return fail(error, ERROR_INTERNAL,
                    "%s, and the rollback failed: %s; the snapshot is kept: "
                    "cairn snapshot restore %s",
                    reason, failure->message, id);
    output_notice("%s; the sandbox is rolled back", reason);
    return true;
}

static bool run_or_roll_back(Client *client, const Attachment *attachment, int *exit_code,
                             GError **error)
{
    /* Throughout, so that an impatient Ctrl-C cannot skip the rollback. */
    signals_hold();
    json_auto_t *snapshot = take_spared_snapshot(client, attachment->sandbox_id, error);
    if (!snapshot)
        return false;
    const char *id = record_text(snapshot, "id");

    g_autoptr(GError) failure = NULL;
    if (!attach_run(client, attachment, exit_code, &failure))
        *exit_code = EXIT_NOT_THE_PROGRAM;
    g_autofree char *reason = failure ? g_strdup(failure->message)
                                      : g_strdup_printf("the command exited with %d", *exit_code);
    if (*exit_code && !roll_back(client, id, reason, error))
        return false;

    g_clear_error(&failure);
    json_auto_t *deleted = snapshot_discard(client, id, record_flag(snapshot, "pinned"), &failure);
    if (!deleted)
        output_notice("cannot delete the snapshot %s: %s", id, failure->message);
    return true;
}

bool handle_try(Invocation *call, GError **error)
{
    return run_with(run_or_roll_back, call, false, error);
}
