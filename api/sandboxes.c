#include "api/auth.h"
#include "api/handlers.h"
#include "api/upkeep.h"
#include "api/views.h"
#include "daemon/util/names.h"
#include "daemon/vm/machine.h"

#define MAX_GIT_REPO 512
#define MAX_GIT_BRANCH 255
#define MAX_NAME_BYTES 255

static void options_clear(SandboxOptions *options)
{
    session_clear(&options->session);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SandboxOptions, options_clear)

static bool read_network(const Call *call, NetworkWish *wish, GError **error)
{
    const char *name = NULL;
    if (!body_text(call, "network", SIZE_MAX, &name, error))
        return false;
    *wish = g_strcmp0(name, "outbound") == 0 ? NETWORK_OUTBOUND
            : g_strcmp0(name, "none") == 0   ? NETWORK_NONE
                                             : NETWORK_UNSAID;
    return !name || *wish || fail(error, ERROR_INVALID_REQUEST, "network must be outbound or none");
}

/* The route has already refused the fields that it does not take. */
static bool read_options(const Call *call, SandboxOptions *options, GError **error)
{
    if (body_has(call, "max_cost_micros"))
        return fail(error, ERROR_INVALID_REQUEST,
                    "max_cost_micros must be null or left out: nothing is billed here");
    return body_text(call, "name", SIZE_MAX, &options->name, error) &&
           short_name_check(options->name, "name", error) &&
           body_text(call, "git_repo", SIZE_MAX, &options->git_repo, error) &&
           label_check(options->git_repo, "git_repo", MAX_GIT_REPO, error) &&
           body_text(call, "git_branch", SIZE_MAX, &options->git_branch, error) &&
           label_check(options->git_branch, "git_branch", MAX_GIT_BRANCH, error) &&
           body_integer(call, "pr_number", 1, INT32_MAX, &options->pr_number, error) &&
           body_integer(call, "vcpus", 1, MAX_VCPUS, &options->vcpus, error) &&
           body_integer(call, "ram_mb", MIN_RAM_MB, MAX_RAM_MB, &options->ram_mb, error) &&
           body_integer(call, "disk_gb", 1, MAX_DISK_GB, &options->disk_gb, error) &&
           body_text(call, "region", MAX_NAME_BYTES, &options->region, error) &&
           body_text(call, "image", MAX_NAME_BYTES, &options->image, error) &&
           body_id(call, "snapshot_id", "snp_", &options->snapshot_id, error) &&
           body_policy(call, &options->policy, error) &&
           read_network(call, &options->network, error) &&
           body_session(call, &options->session, error);
}

static bool reply_sandbox(Call *call, Sandbox *taken)
{
    g_autoptr(Sandbox) sandbox = taken;
    call->reply = sandbox ? view_sandbox(sandbox, call->caller) : NULL;
    return sandbox != NULL;
}

static Sandbox *get(const Call *call, const char *id, GError **error)
{
    return db_sandbox_get(service_db(call->service), call->caller, id, error);
}

static bool read_statuses(const Call *call, unsigned *statuses, GError **error)
{
    const char *list = "";
    if (!query_text(call, "status", &list, error))
        return false;

    *statuses = *list ? 0 : ANY_STATUS;
    g_auto(GStrv) names = g_strsplit(list, ",", -1);
    for (char **name = names; *name; name++) {
        Status status = status_from_name(g_strstrip(*name));
        if (status == STATUS_COUNT || status == STATUS_DELETED)
            return fail(error, ERROR_INVALID_REQUEST,
                        "status '%.32s' is not one of creating, running, stopping, stopped, "
                        "starting, deleting and error",
                        *name);
        *statuses |= STATUS_BIT(status);
    }
    return true;
}

bool handle_sandbox_list(Call *call, GError **error)
{
    Page page;
    unsigned statuses;
    if (!query_page(call, &page, error) || !read_statuses(call, &statuses, error))
        return false;
    g_autoptr(GPtrArray) sandboxes =
        db_sandbox_list(service_db(call->service), call->caller, statuses, page, error);
    if (!sandboxes)
        return false;

    json_t *views = json_array();
    int64_t last = 0;
    for (guint i = 0; i < sandboxes->len; i++) {
        const Sandbox *sandbox = sandboxes->pdata[i];
        json_array_append_new(views, view_sandbox(sandbox, call->caller));
        last = sandbox->sequence;
    }
    call->reply = json_pack("{s:o}", "sandboxes", views);
    view_add_cursor(call->reply, page, sandboxes->len, last);
    return true;
}

bool handle_sandbox_create(Call *call, GError **error)
{
    g_auto(SandboxOptions) options = { 0 };
    g_auto(GStrv) ids = read_options(call, &options, error)
                            ? sandbox_create(call->service, call->caller, &options, error)
                            : NULL;
    return ids && reply_sandbox(call, get(call, ids[0], error));
}

bool handle_sandbox_get(Call *call, GError **error)
{
    return reply_sandbox(call, get(call, call->id, error));
}

bool replay_sandbox(Call *call, GError **error)
{
    return reply_sandbox(call, get(call, call->subject, error));
}

bool handle_sandbox_patch(Call *call, GError **error)
{
    g_auto(SandboxOptions) options = { 0 };
    return read_options(call, &options, error) &&
           reply_sandbox(call,
                         sandbox_update(call->service, call->caller, call->id, &options, error));
}

bool handle_sandbox_stop(Call *call, GError **error)
{
    return reply_sandbox(call, sandbox_stop(call->service, call->caller, call->id, error));
}

bool handle_sandbox_start(Call *call, GError **error)
{
    bool cold = false;
    return body_boolean(call, "cold", &cold, error) &&
           reply_sandbox(call, sandbox_start(call->service, call->caller, call->id, cold, error));
}

bool handle_sandbox_delete(Call *call, GError **error)
{
    bool force = false;
    return query_boolean(call, "force", &force, error) &&
           (!force || auth_may_touch_snapshots(call->caller, "force", error)) &&
           reply_sandbox(call, sandbox_delete(call->service, call->caller, call->id, force, error));
}

static GStrv fork_sandbox(const Call *call, guint count, GError **error)
{
    g_auto(SandboxOptions) options = { 0 };
    return read_options(call, &options, error)
               ? sandbox_fork(call->service, call->caller, call->id, count, &options, error)
               : NULL;
}

bool handle_fork(Call *call, GError **error)
{
    g_auto(GStrv) ids = fork_sandbox(call, 1, error);
    return ids && reply_sandbox(call, get(call, ids[0], error));
}

static bool reply_sandboxes(Call *call, char *const *ids, GError **error)
{
    json_auto_t *views = json_array();
    for (; *ids; ids++) {
        g_autoptr(Sandbox) sandbox = get(call, *ids, error);
        if (!sandbox)
            return false;
        json_array_append_new(views, view_sandbox(sandbox, call->caller));
    }
    call->reply = json_pack("{s:O}", "sandboxes", views);
    return true;
}

bool handle_forks(Call *call, GError **error)
{
    int64_t count = 0;
    if (!body_require(call, "count", error) ||
        !body_integer(call, "count", 1, MAX_FORKS, &count, error))
        return false;
    g_auto(GStrv) ids = fork_sandbox(call, (guint)count, error);
    return ids && reply_sandboxes(call, ids, error);
}

bool replay_forks(Call *call, GError **error)
{
    g_auto(GStrv) ids = g_strsplit(call->subject, " ", -1);
    return reply_sandboxes(call, ids, error);
}
