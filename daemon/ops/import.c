/* The guest unpacks to one side while its work goes on, and merges only at our word. */
#include "daemon/archive/import.h"

#include "daemon/archive/manifest.h"
#include "daemon/ops/internal.h"
#include "daemon/util/environment.h"
#include "daemon/util/io.h"
#include "daemon/vm/transfer.h"

struct Unpacking {
    Service *service;
    const Caller *caller;
    const char *id;
    Transfer *transfer;
    Import *import;
};

Unpacking *unpacking_start(Service *service, const Caller *caller, const char *id, GError **error)
{
    Command command = { .program = PROGRAM_IMPORT, .directory = "/" };
    g_autoptr(Sandbox) sandbox = db_sandbox_get(service->db, caller, id, error);
    g_autoptr(Transfer) transfer =
        sandbox ? transfer_new(sandbox_run(service, caller, id, &command, error), "the import")
                : NULL;
    Import *import =
        transfer ? import_new(transfer_sink(transfer), sandbox->disk_gb * GIB, error) : NULL;
    if (!import)
        return NULL;

    Unpacking unpacking = { service, caller, id, g_steal_pointer(&transfer), import };
    return g_memdup2(&unpacking, sizeof unpacking);
}

void unpacking_free(Unpacking *unpacking)
{
    import_free(unpacking->import);
    transfer_free(unpacking->transfer);
    g_free(unpacking);
}

/* Waits for the guest to clear away what it has unpacked, or displaced. Gives `outcome`. */
static bool tidy_up(Unpacking *unpacking, bool outcome)
{
    transfer_finish(unpacking->transfer, NULL);
    return outcome;
}

bool unpacking_write(Unpacking *unpacking, const void *data, size_t size, GError **error)
{
    return import_write(unpacking->import, data, size, error) || tidy_up(unpacking, false);
}

static bool merge_session(const Unpacking *unpacking, const char *directory, GStrv environment,
                          GError **error)
{
    g_autoptr(Lease) lease = lease_acquire(unpacking->service, unpacking->caller, unpacking->id,
                                           RUNNING_OR_STOPPED, error);
    if (!lease)
        return false;

    Session *session = &lease->sandbox->session;
    if (directory)
        record_set_text(&session->directory, directory);
    session->environment = environment_overlay(session->environment, environment);
    return lease_save(lease, unpacking->caller, lease->sandbox->status, error);
}

bool unpacking_finish(Unpacking *unpacking, bool deletes, json_t **manifest, GError **error)
{
    g_auto(GStrv) environment = NULL;
    char has_directory = false;

    bool merged = import_finish(unpacking->import, manifest, error) &&
                  (environment = manifest_environment(*manifest, error)) &&
                  import_commit(unpacking->import, deletes, error) &&
                  transfer_read(unpacking->transfer, &has_directory, 1, error) >= 0 &&
                  merge_session(unpacking, has_directory ? manifest_directory(*manifest) : NULL,
                                environment, error);
    return tidy_up(unpacking, merged);
}
