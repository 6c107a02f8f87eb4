#include "api/handlers.h"
#include "api/views.h"

static json_t *view_component(const char *id, const char *name, const char *state,
                              const char *detail)
{
    return json_pack("{s:s, s:s, s:s, s:s*}", "id", id, "name", name, "state", state, "detail",
                     *detail ? detail : NULL);
}

bool handle_status(Call *call, GError **error)
{
    Health health = service_health(call->service);
    const char *hypervisor = health.hypervisor_answers ? "operational" : "down";
    const char *store = health.store_has_room ? "operational" : "degraded";

    call->reply = json_pack(
        "{s:s, s:[oooo], s:o, s:s, s:s, s:s, s:i}", "state",
        health.hypervisor_answers ? store : hypervisor, "components",
        view_component("api", "API", "operational", ""),
        view_component("nodes", "Hypervisor", hypervisor, ""),
        view_component("store", "Store", store, health.store_has_room ? "" : "The disk is full"),
        view_component("image", "Default image", "operational", health.activity), "checked_at",
        view_time(time(NULL)), "version", CAIRN_VERSION, "accelerator", health.kvm ? "kvm" : "tcg",
        "page_tracking", health.exact_tracking ? "exact" : "pagemap", "spares_ready",
        health.spares_ready);

    g_autofree char *trouble = service_network_trouble(call->service);
    json_object_set_new(call->reply, "network", json_string(trouble ? "none" : "outbound"));
    json_object_set_new(call->reply, "network_reason", json_pack("s?", trouble));
    return true;
}

bool handle_whoami(Call *call, GError **error)
{
    const Caller *caller = call->caller;
    call->reply = json_pack("{s:{s:s, s:s, s:s}, s:{s:s, s:s, s:s}, s:s, s:s, s:b}", "org", "id",
                            caller->workspace_id, "name", caller->workspace_name, "plan",
                            "self_hosted", "member", "id", caller->member_id, "email",
                            caller->email, "role", caller->role, "token_id", caller->key_id,
                            "scope", caller->scope, "operator", caller->is_operator);
    return true;
}
