/* Carries running sandboxes over a restart of the host. */
#include "daemon/ops/internal.h"

static GThreadPool *pool_for(GFunc work, Service *service)
{
    return g_thread_pool_new(work, service, 2 * (gint)g_get_num_processors(), FALSE, NULL);
}

static void suspend(gpointer data, gpointer service)
{
    const Sandbox *sandbox = data;
    g_autoptr(GError) error = NULL;
    g_autoptr(Lease) lease =
        lease_acquire(service, NULL, sandbox->id, STATUS_BIT(STATUS_RUNNING), NULL);
    if (lease)
        stop_unasked(lease, STOP_FOR_SHUTDOWN, &error);
    error_log(&error, sandbox->id);
}

void suspend_all(Service *service)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) sandboxes =
        db_sandbox_list(service->db, NULL, ANY_STATUS, (Page){ 0, 0 }, &error);
    error_log(&error, "stopping the sandboxes");

    GThreadPool *workers = pool_for(suspend, service);
    for (guint i = 0; sandboxes && i < sandboxes->len; i++)
        g_thread_pool_push(workers, sandboxes->pdata[i], NULL);
    g_thread_pool_free(workers, FALSE, TRUE);
}

/* It stays stopped, and a later daemon must not start it unasked. */
static void give_up(Lease *lease, const GError *failure)
{
    g_autoptr(GError) error = NULL;
    g_warning("%s: %s", lease->sandbox->id, failure->message);
    if (lease_reload(lease, &error)) {
        g_autofree char *reason =
            g_strdup_printf("not resumed after the host's shutdown: %s", failure->message);
        record_set_text(&lease->sandbox->reason, reason);
        lease->sandbox->resumes = false;
        lease_save(lease, NULL, STATUS_STOPPED, &error);
    }
    error_log(&error, lease->seat->id);
}

static void resume(gpointer data, gpointer service)
{
    g_autoptr(Lease) lease = data;
    if (!service_rest(service, 0))
        return;

    g_autoptr(GError) failure = NULL;
    Deed *deed = lease_begin_deed(lease, "sandbox.start", lease->sandbox->id);
    if (!start_leased(lease, NULL, false, &failure))
        give_up(lease, failure);
    deed_conclude(deed, g_steal_pointer(&failure), NULL);
}

bool resume_all(Service *service, GError **error)
{
    g_autoptr(GPtrArray) sandboxes =
        db_sandbox_list(service->db, NULL, STATUS_BIT(STATUS_STOPPED), (Page){ 0, 0 }, error);
    GThreadPool *workers = pool_for(resume, service);
    for (guint i = 0; sandboxes && i < sandboxes->len; i++) {
        const Sandbox *sandbox = sandboxes->pdata[i];
        Lease *lease =
            sandbox->resumes ? lease_acquire(service, NULL, sandbox->id, ANY_STATUS, NULL) : NULL;
        if (!lease)
            continue;
        lease_save(lease, NULL, STATUS_STARTING, NULL);
        g_thread_pool_push(workers, lease, NULL);
    }
    g_thread_pool_free(workers, FALSE, FALSE);
    return sandboxes != NULL;
}
