#include "daemon/bucket/shelf.h"
#include "daemon/image/default.h"
#include "daemon/image/workshop.h"
#include "daemon/ops/internal.h"
#include "daemon/util/files.h"
#include "db/roots.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#define LOCK_WAIT (3 * G_TIME_SPAN_SECOND)
#define CLOSED UINT64_MAX /* as a count of commits */

/* The lock lasts as long as the process. A daemon that was just killed may hold it a moment more.
 */
static bool lock_state_directory(const char *directory, GError **error)
{
    if (g_mkdir_with_parents(directory, 0700) < 0)
        return fail_errno(error, "cannot create %s", directory);

    /* A test for a file's existence, ours or SQLite's, ignores a service user's capabilities. */
    if (access(directory, R_OK | W_OK | X_OK) < 0)
        return fail_errno(error, "state-dir %s is closed to the daemon's user", directory);

    int fd = file_open(directory, O_RDONLY | O_DIRECTORY, error);
    gint64 deadline = g_get_monotonic_time() + LOCK_WAIT;
    while (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0) {
        if (g_get_monotonic_time() > deadline)
            return fail(error, ERROR_INVALID_STATE, "another cairnd is using %s", directory);
        g_usleep(10 * G_TIME_SPAN_MILLISECOND);
    }
    return fd >= 0;
}

static void wake_listeners(Service *service, uint64_t commits)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&service->commit_lock);
    service->commits = MAX(service->commits, commits);
    g_cond_broadcast(&service->committed);
}

static void note_commit(void *context, uint64_t generation)
{
    Service *service = context;
    store_advance(service->store, generation);
    wake_listeners(service, generation);
}

bool service_await_commit(Service *service, uint64_t *seen, GTimeSpan time)
{
    gint64 deadline = g_get_monotonic_time() + time;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&service->commit_lock);
    while (service->commits == *seen && *seen != CLOSED &&
           g_cond_wait_until(&service->committed, &service->commit_lock, deadline))
        continue;
    *seen = service->commits;
    return *seen != CLOSED;
}

bool service_rest(Service *service, GTimeSpan time)
{
    gint64 deadline = g_get_monotonic_time() + time;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&service->lock);
    while (time && !service->closing &&
           g_cond_wait_until(&service->changed, &service->lock, deadline))
        continue;
    return !service->closing;
}

static bool is_open(void *service, GError **error)
{
    return service_rest(service, 0) ||
           fail(error, ERROR_NO_CAPACITY, "the daemon is shutting down");
}

Permit service_permit(Service *service)
{
    return (Permit){ is_open, service };
}

static bool open_state(Service *service, GError **error)
{
    const Config *config = service->config;
    g_autofree char *db_dir = g_build_filename(config->state_dir, STATE_DB, NULL);
    g_autofree char *store_dir = g_build_filename(config->state_dir, STATE_STORE, NULL);
    g_autofree char *backup_dir = g_build_filename(config->state_dir, STATE_BACKUP, NULL);
    tree_remove(backup_dir);
    if (store_exists(store_dir) && !db_exists(db_dir))
        return fail(error, ERROR_INTERNAL, "%s has a store, but its database is missing from %s",
                    config->state_dir, db_dir);
    if (!(service->db = db_open(db_dir, error)))
        return false;

    StoreStamp stamp = { .generation = db_generation(service->db) };
    g_strlcpy(stamp.id, db_store_id(service->db), sizeof stamp.id);
    if (!db_newest_checkpoint(service->db, &stamp.newest, error) ||
        !(service->store = store_open(store_dir, &stamp, config->disk_reserve_mb * MIB, error)))
        return false;
    db_observe(service->db, note_commit, service);
    return directory_sync(config->state_dir, error) &&
           db_set_snapshot_limit(service->db, config->snapshot_limit, error);
}

Service *service_open(const Config *config, GError **error)
{
    static Service service;
    service = (Service){ .config = config, .seats = g_hash_table_new(g_str_hash, g_str_equal) };
    if (!shelves_init(config, error) || !lock_state_directory(config->state_dir, error) ||
        !open_state(&service, error) ||
        !(service.image_fingerprint = default_image_fingerprint(config, error)) ||
        !(service.hypervisor =
              hypervisor_open(config, service.store, db_store_id(service.db), error)))
        return NULL;

    workshops_clear(config);
    service.spares = spares_new(service.hypervisor, (guint)config->spares);
    service.kept_forks = inspections_keeper(service.db);
    service.kept_diffs = diffs_keeper(service.db);
    if (!recover(&service, error))
        return NULL;
    upkeep_start(&service);
    return &service;
}

void service_close(Service *service, Parting parting)
{
    g_mutex_lock(&service->lock);
    service->closing = true;
    g_cond_broadcast(&service->changed);
    while (service->leases)
        g_cond_wait(&service->changed, &service->lock);
    g_mutex_unlock(&service->lock);

    keeper_close(service->kept_diffs);
    keeper_close(service->kept_forks);
    inspections_abort(service);
    image_jobs_end(service);
    upkeep_stop(service);
    if (parting == GUESTS_SUSPEND)
        suspend_all(service);
    wake_listeners(service, CLOSED);
    spares_close(service->spares);
    hypervisor_close(service->hypervisor);
}

Db *service_db(Service *service)
{
    return service->db;
}

const Config *service_config(Service *service)
{
    return service->config;
}

Health service_health(Service *service)
{
    Health health = { .kvm = service->hypervisor->host.kvm,
                      .exact_tracking = service->hypervisor->host.exact_tracking,
                      .hypervisor_answers = connection_is_up(service->hypervisor->connection),
                      .store_has_room = store_check_room(service->store, 0, NULL),
                      .spares_ready = spares_ready(service->spares) };
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&service->lock);
    memcpy(health.activity, service->activity, sizeof health.activity);
    return health;
}
