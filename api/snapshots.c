#include "api/handlers.h"
#include "api/upkeep.h"
#include "api/views.h"
#include "daemon/util/names.h"

static void tags_change_clear(TagsChange *change)
{
    tags_clear(&change->to);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TagsChange, tags_change_clear)

static bool reply_snapshot(Call *call, Snapshot *taken)
{
    g_autoptr(Snapshot) snapshot = taken;
    call->reply = snapshot ? view_snapshot(snapshot) : NULL;
    return snapshot != NULL;
}

bool handle_snapshot_list(Call *call, GError **error)
{
    Db *db = service_db(call->service);
    Page page;
    const char *sandbox_id = NULL;
    g_autofree char *labels = NULL;
    if (!query_page(call, &page, error) || !query_labels(call, &labels, error) ||
        !query_text(call, "sandbox", &sandbox_id, error) ||
        !check_id(sandbox_id, "sandbox", "sbx_", error))
        return false;

    g_autoptr(Sandbox) sandbox =
        sandbox_id ? db_sandbox_get(db, call->caller, sandbox_id, error) : NULL;
    g_autoptr(GPtrArray) snapshots =
        sandbox || !sandbox_id
            ? db_snapshot_list(db, call->caller, &(SnapshotFilter){ sandbox_id, labels }, page,
                               error)
            : NULL;
    if (!snapshots)
        return false;

    json_t *views = json_array();
    int64_t last = 0;
    for (guint i = 0; i < snapshots->len; i++) {
        const Snapshot *snapshot = snapshots->pdata[i];
        json_array_append_new(views, view_snapshot(snapshot));
        last = snapshot->sequence;
    }
    call->reply = json_pack("{s:o, s:b, s:i}", "snapshots", views, "available", true,
                            "max_per_sandbox", service_config(call->service)->snapshot_limit);
    view_add_cursor(call->reply, page, snapshots->len, last);
    return true;
}

bool handle_snapshot_create(Call *call, GError **error)
{
    const char *sandbox_id = NULL;
    const char *name = NULL;
    bool include_ram = true;
    bool auto_push = true;
    g_auto(TagsChange) tags = { 0 };
    if (!body_tags(call, &tags, error) || !body_require(call, "sandbox_id", error) ||
        !body_id(call, "sandbox_id", "sbx_", &sandbox_id, error) ||
        !body_text(call, "name", SIZE_MAX, &name, error) ||
        !body_boolean(call, "auto_push", &auto_push, error) ||
        !body_boolean(call, "include_ram", &include_ram, error))
        return false;
    if (!include_ram)
        return fail(error, ERROR_INVALID_REQUEST,
                    "include_ram cannot be false: every snapshot includes RAM");

    g_autofree char *normal = name ? snapshot_name_normalize(name, error) : NULL;
    return (normal || !name) &&
           reply_snapshot(call, snapshot_create(call->service, call->caller, sandbox_id, normal,
                                                &tags.to, !auto_push, error));
}

bool handle_snapshot_get(Call *call, GError **error)
{
    return reply_snapshot(
        call, db_snapshot_get(service_db(call->service), call->caller, call->id, error));
}

bool handle_snapshot_patch(Call *call, GError **error)
{
    g_auto(TagsChange) tags = { 0 };
    return body_tags(call, &tags, error) &&
           reply_snapshot(call,
                          snapshot_update(call->service, call->caller, call->id, &tags, error));
}

bool replay_snapshot(Call *call, GError **error)
{
    return reply_snapshot(
        call, db_snapshot_get(service_db(call->service), call->caller, call->subject, error));
}

static bool reply_restored(Call *call, bool restores, GError **error)
{
    Db *db = service_db(call->service);
    g_autoptr(Snapshot) snapshot = db_snapshot_get(db, call->caller, call->id, error);
    if (!snapshot)
        return false;

    g_autoptr(Sandbox) sandbox =
        restores ? snapshot_restore(call->service, call->caller, call->id, error)
                 : db_sandbox_get(db, call->caller, snapshot->sandbox_id, error);
    if (sandbox)
        call->reply = json_pack("{s:o, s:o}", "snapshot", view_snapshot(snapshot), "sandbox",
                                view_sandbox(sandbox, call->caller));
    return sandbox != NULL;
}

bool handle_snapshot_restore(Call *call, GError **error)
{
    return reply_restored(call, true, error);
}

bool replay_snapshot_restore(Call *call, GError **error)
{
    return reply_restored(call, false, error);
}

bool handle_snapshot_delete(Call *call, GError **error)
{
    bool force = false;
    return query_boolean(call, "force", &force, error) &&
           snapshot_delete(call->service, call->caller, call->id, force, error);
}
