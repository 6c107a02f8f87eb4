/* A backup has no VMs and no disk layers: each sandbox's state is first put into a checkpoint. */
#include "daemon/archive/sparse_tar.h"
#include "daemon/ops/host.h"
#include "daemon/ops/internal.h"
#include "daemon/store/copy.h"
#include "daemon/store/scrub.h"
#include "daemon/util/files.h"

typedef struct {
    Service *service;
    char *scratch;
    StorePin *store;
    GArray *roots;
    uint64_t generation;
} Backup;

static void backup_free(void *data)
{
    g_autofree Backup *backup = data;
    g_clear_pointer(&backup->store, store_unpin);
    g_clear_pointer(&backup->roots, g_array_unref);
    tree_remove(backup->scratch);
    g_free(backup->scratch);
    g_atomic_int_set(&backup->service->backing_up, false);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Backup, backup_free)

/* A capture becomes the record's checkpoint. What a dead VM left goes into `rescued` instead. */
static bool gather(Service *service, const char *id, GHashTable *rescued, GError **error)
{
    g_autoptr(Lease) lease = lease_acquire(
        service, NULL, id, STATUS_BIT(STATUS_RUNNING) | STATUS_BIT(STATUS_ERROR), NULL);
    if (!lease)
        return true;

    g_autoptr(Checkpoint) state =
        lease_vm(lease) ? lease_checkpoint(lease, error) : lease_rescue_disk(lease, error);
    if (state && !lease_vm(lease))
        g_hash_table_insert(rescued, g_strdup(lease->sandbox->vm), checkpoint_ref(state));
    if (!state)
        g_prefix_error(error, "%s: ", id);
    return state != NULL;
}

/* With no RAM to resume, it must be in error, which is the status of any record that names a VM. */
static bool detach(Service *service, Sandbox *sandbox, GHashTable *rescued, GError **error)
{
    const Checkpoint *disk = g_hash_table_lookup(rescued, sandbox->vm);
    if (disk) {
        sandbox->checkpoint = disk->id;
        return true;
    }

    g_autoptr(Checkpoint) base = checkpoint_open(service->store, sandbox->checkpoint, error);
    if (!base)
        return false;
    if (checkpoint_has_ram(base))
        record_set_machine(sandbox, base, NULL);
    sandbox->status = sandbox->vm ? STATUS_ERROR : STATUS_STOPPED;
    record_set_text(&sandbox->reason, "it was running when the backup was made");
    record_set_text(&sandbox->restoring_id, NULL);
    return true;
}

static bool copy_records(Backup *backup, GHashTable *rescued, GError **error)
{
    g_autoptr(Db) copy = db_copy(backup->service->db, backup->scratch, error);
    g_autoptr(GPtrArray) sandboxes =
        copy ? db_sandbox_list(copy, NULL, ANY_STATUS, (Page){ 0, 0 }, error) : NULL;
    if (!sandboxes)
        return false;

    for (guint i = 0; i < sandboxes->len; i++) {
        Sandbox *sandbox = sandboxes->pdata[i];
        if (sandbox->vm && (!detach(backup->service, sandbox, rescued, error) ||
                            !db_sandbox_save(copy, NULL, sandbox, error)))
            return false;
    }
    backup->generation = db_generation(copy);
    return (backup->roots = db_list_checkpoints(copy, error));
}

/* While an error can still be the reply. */
static bool check_for_known_damage(const Backup *backup, GError **error)
{
    g_autoptr(Survey) survey = survey_new(backup->store);
    for (guint i = 0; i < backup->roots->len; i++)
        if (!survey_check(survey, g_array_index(backup->roots, CheckpointId, i), error))
            return false;
    return true;
}

static bool prepare(Backup *backup, GError **error)
{
    Service *service = backup->service;
    g_autoptr(GHashTable) rescued =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)checkpoint_release);
    g_autoptr(GPtrArray) sandboxes =
        db_sandbox_list(service->db, NULL, ANY_STATUS, (Page){ 0, 0 }, error);
    for (guint i = 0; sandboxes && i < sandboxes->len; i++)
        if (!gather(service, ((Sandbox *)sandboxes->pdata[i])->id, rescued, error))
            return false;

    backup->store = store_pin(service->store);
    return sandboxes && copy_records(backup, rescued, error) &&
           check_for_known_damage(backup, error);
}

static bool write_records(const Backup *backup, FileSink *sink, GError **error)
{
    g_autofree char *path = g_build_filename(backup->scratch, DB_FILE, NULL);
    g_autoptr(GBytes) records = file_map(path, error);
    if (!records)
        return false;

    ByteRange all = { 0, g_bytes_get_size(records) };
    return sink->begin(sink, STATE_DB "/" DB_FILE, &all, 1, error) &&
           sink->write(sink, 0, g_bytes_get_data(records, NULL), all.size, error);
}

static bool write_all(void *context, FileSink *sink, GError **error)
{
    const Backup *backup = context;
    return write_records(backup, sink, error) &&
           store_copy(backup->store, backup->roots, backup->generation, STATE_STORE, sink, error);
}

bool host_backup(Service *service, Source *tar, GError **error)
{
    if (!g_atomic_int_compare_and_exchange(&service->backing_up, false, true))
        return fail(error, ERROR_CONCURRENCY_LIMIT, "another backup is being made");

    g_autoptr(Backup) backup = g_new0(Backup, 1);
    backup->service = service;
    backup->scratch = g_build_filename(service->config->state_dir, STATE_BACKUP, NULL);
    return prepare(backup, error) &&
           sparse_tar_start(write_all, g_steal_pointer(&backup), backup_free, tar, error);
}
