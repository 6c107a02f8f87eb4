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

/* The environment travels with every command, and must leave room for that. */
static bool check_room(GStrv environment, GError **error)
{
    g_autofree char *all = g_strjoinv(" ", environment);
    return strlen(all) <= MAX_COMMAND_BYTES / 2 ||
           fail(error, ERROR_TOO_LARGE,
                "the manifest's env and the sandbox's pass 512 KiB together");
}

/* Under the lease, so that no snapshot, restore or new command meets half of the change. */
static bool merge(const Unpacking *unpacking, json_t *manifest, GStrv environment, GError **error)
{
    g_autoptr(Lease) lease = lease_acquire(unpacking->service, unpacking->caller, unpacking->id,
                                           STATUS_BIT(STATUS_RUNNING), error);
    if (!lease)
        return false;

    Session *session = &lease->sandbox->session;
    char has_directory = false;
    session->environment = environment_overlay(session->environment, environment);
    if (!check_room(session->environment, error) || !import_commit(unpacking->import, error) ||
        transfer_read(unpacking->transfer, &has_directory, 1, error) < 0)
        return false;

    if (has_directory && manifest_directory(manifest))
        record_set_text(&session->directory, manifest_directory(manifest));
    return lease_save(lease, unpacking->caller, STATUS_RUNNING, error);
}

bool unpacking_finish(Unpacking *unpacking, bool deletes, json_t **manifest, GError **error)
{
    g_auto(GStrv) environment = NULL;
    bool merged = import_finish(unpacking->import, manifest, error) &&
                  (environment = manifest_environment(*manifest, error)) &&
                  (!deletes || import_send_deletions(unpacking->import, error)) &&
                  merge(unpacking, *manifest, environment, error);
    return tidy_up(unpacking, merged);
}
