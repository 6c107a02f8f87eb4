#include "daemon/ops/internal.h"
#include "daemon/util/environment.h"
#include "daemon/util/random.h"

typedef struct {
    Service *service;
    Checkpoint *origin;
    GStrv ids;
    Vm **vms;
    GError *failure; /* the first; set atomically */
} Litter;

static void bring_up_child(gpointer position, gpointer data)
{
    Litter *litter = data;
    guint i = GPOINTER_TO_UINT(position) - 1;
    if (g_atomic_pointer_get(&litter->failure))
        return;

    GError *error = NULL;
    litter->vms[i] = bring_up(litter->service, litter->origin, litter->ids[i], &error);
    if (error && !g_atomic_pointer_compare_and_exchange(&litter->failure, NULL, error))
        g_error_free(error);
}

static bool bring_up_all(Litter *litter, guint count, GError **error)
{
    /* The others then find the origin checked, and its kernel unpacked. */
    Machine machine;
    if (!hypervisor_prepare(litter->service->hypervisor, litter->origin, &machine, error))
        return false;

    GThreadPool *workers =
        g_thread_pool_new(bring_up_child, litter, 3 * (gint)g_get_num_processors(), FALSE, NULL);
    for (guint i = 0; i < count; i++)
        g_thread_pool_push(workers, GUINT_TO_POINTER(i + 1), NULL);
    g_thread_pool_free(workers, FALSE, TRUE);
    if (litter->failure)
        g_propagate_error(error, litter->failure);
    return !litter->failure;
}

static bool record_all(const Litter *litter, const Caller *caller, const Sandbox *pattern,
                       GError **error)
{
    Db *db = litter->service->db;
    g_autoptr(GPtrArray) sandboxes = g_ptr_array_new_with_free_func((GDestroyNotify)sandbox_free);
    for (guint i = 0; litter->ids[i]; i++) {
        Sandbox *sandbox = db_sandbox_get(db, caller, litter->ids[i], error);
        if (!sandbox)
            return false;
        sandbox->status = STATUS_RUNNING;
        sandbox->policy = pattern->policy;
        record_set_machine(sandbox, litter->origin, litter->vms[i]);
        g_ptr_array_add(sandboxes, sandbox);
    }
    return db_sandboxes_save(db, caller, sandboxes, error);
}

static void apply_options(Sandbox *pattern, const SandboxOptions *options)
{
    record_set_text(&pattern->name, options->name);
    policy_apply(&pattern->policy, &options->policy);
    if (options->git_repo)
        record_set_text(&pattern->git_repo, options->git_repo);
    if (options->git_branch)
        record_set_text(&pattern->git_branch, options->git_branch);
    if (options->pr_number)
        pattern->pr_number = options->pr_number;
    if (options->session.directory)
        record_set_text(&pattern->session.directory, options->session.directory);
    pattern->session.environment =
        environment_overlay(pattern->session.environment, options->session.environment);
}

GStrv spawn(Admission *admission, const Caller *caller, Sandbox *pattern,
            const SandboxOptions *options, Checkpoint *origin, GError **error)
{
    Service *service = admission->service;
    if (!network_choose(service, options->network, origin, pattern, error))
        return NULL;

    guint count = admission->count;
    g_auto(GStrv) ids = g_new0(char *, count + 1);

    /* Releasing a lease removes a record that is still being created. */
    g_autoptr(GPtrArray) leases = g_ptr_array_new_with_free_func((GDestroyNotify)lease_release);
    for (guint i = 0; i < count; i++) {
        Lease *lease = lease_reserve(service, ids[i] = id_new("sbx_"), error);
        if (!lease)
            return NULL;
        g_ptr_array_add(leases, lease);
    }

    apply_options(pattern, options);
    pattern->checkpoint = origin->id;
    g_autofree Vm **vms = g_new0(Vm *, count);
    Litter litter = { service, origin, ids, vms, NULL };
    bool born = db_sandboxes_insert(service->db, caller, pattern, ids, error) &&
                bring_up_all(&litter, count, error) && record_all(&litter, caller, pattern, error);
    for (guint i = 0; i < count; i++)
        if (born)
            lease_swap_vm(leases->pdata[i], vms[i]);
        else if (vms[i])
            vm_destroy(vms[i]);
    return born ? g_steal_pointer(&ids) : NULL;
}
