/* The routes that concern the store or the daemon as a whole. */
#include "daemon/ops/host.h"

#include "api/download.h"
#include "api/handlers.h"
#include "daemon/ops/metrics.h"

bool handle_verify(Call *call, GError **error)
{
    g_autoptr(Findings) findings = host_verify(call->service, error);
    if (!findings)
        return false;

    json_t *problems = json_array();
    for (guint i = 0; i < findings->problems->len; i++) {
        const Problem *problem = &g_array_index(findings->problems, Problem, i);
        json_array_append_new(problems, json_pack("{s:s, s:s?, s:s?, s:s}", "kind", problem->kind,
                                                  "id", problem->id, "name", problem->name,
                                                  "message", problem->message));
    }
    call->reply = json_pack("{s:b, s:I, s:o}", "ok", !findings->problems->len, "checked_bytes",
                            (json_int_t)findings->checked_bytes, "problems", problems);
    return true;
}

bool handle_backup(Call *call, GError **error)
{
    Source tar;
    if (!host_backup(call->service, &tar, error))
        return false;
    download_start(call, "application/x-tar", tar);
    return true;
}

bool handle_usage(Call *call, GError **error)
{
    g_autoptr(Usage) usage = host_usage(call->service, call->caller, error);
    if (!usage)
        return false;

    json_t *sandboxes = json_array();
    json_t *snapshots = NULL;
    for (guint i = 0; i < usage->roots->len; i++) {
        const Root *root = usage->roots->pdata[i];
        if (g_strcmp0(root->workspace_id, call->caller->workspace_id) != 0)
            continue;

        json_t *view = json_pack("{s:s, s:s, s:I}", "id", root->id, "name", root->name,
                                 "frees_bytes", (json_int_t)usage->frees[i]);
        if (root->kind == ROOT_SANDBOX)
            json_object_set_new(view, "snapshots", snapshots = json_array());
        json_array_append_new(root->kind == ROOT_SANDBOX ? sandboxes : snapshots, view);
    }
    call->reply = json_pack("{s:I, s:I, s:o}", "used_bytes", (json_int_t)usage->used_bytes,
                            "free_bytes", (json_int_t)usage->free_bytes, "sandboxes", sandboxes);
    return true;
}

bool handle_metrics(Call *call, GError **error)
{
    char *text = metrics_render(call->service, error);
    if (text)
        call->response = text_response("text/plain; version=0.0.4; charset=utf-8", text);
    return text != NULL;
}
