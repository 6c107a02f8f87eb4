/* Work that no call asks for: noticing dead VMs, relieving memory pressure, and collection. */
#include "daemon/ops/internal.h"
#include "daemon/util/files.h"

#define TICK (250 * G_TIME_SPAN_MILLISECOND)
#define RETRY_DELAY (2 * G_TIME_SPAN_SECOND)
#define EXPIRY_INTERVAL (60 * G_TIME_SPAN_SECOND)
#define COLLECTION_INTERVAL (1 * G_TIME_SPAN_SECOND)

/* Collection rests for this many times as long as it ran. */
#define COLLECTION_REST 10
#define MAX_COLLECTION_INTERVAL (15 * G_TIME_SPAN_SECOND)

#define PRESSURE_REASON "stopped because the host ran short of memory; its RAM is kept"

/* With the lock held. Gives false when the service closes. */
static bool rest(Service *service, GTimeSpan time)
{
    gint64 deadline = g_get_monotonic_time() + time;
    while (!service->closing && g_cond_wait_until(&service->changed, &service->lock, deadline))
        continue;
    return !service->closing;
}

/* With the lock held. Gives the seat that uses the most memory, if the host is short of it. */
static Seat *find_memory_hog(Service *service)
{
    uint64_t used = 0;
    Seat *largest = NULL;
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, service->seats);
    for (Seat *seat; g_hash_table_iter_next(&iter, NULL, (gpointer *)&seat);) {
        used += seat->private_bytes;
        if (seat->vm && (!largest || seat->private_bytes > largest->private_bytes))
            largest = seat;
    }

    const Config *config = service->config;
    bool is_short =
        used > config->memory_limit_mb * MIB ||
        proc_read_bytes("/proc/meminfo", "MemAvailable:") < config->memory_reserve_mb * MIB;
    return is_short ? largest : NULL;
}

/* What held the lease before may have been a restore or a delete, which ended the shortage. */
static bool stop_if_still_hog(Lease *lease, GError **error)
{
    uint64_t private_bytes = vm_private_bytes(lease_vm(lease));
    g_mutex_lock(&lease->service->lock);
    lease->seat->private_bytes = private_bytes;
    bool is_hog = find_memory_hog(lease->service) == lease->seat;
    g_mutex_unlock(&lease->service->lock);
    if (!is_hog)
        return true;

    if (!stop_leased(lease, NULL, PRESSURE_REASON, error))
        return false;
    g_warning("%s: " PRESSURE_REASON, lease->seat->id);
    return true;
}

typedef struct {
    char *id;
    bool relieves;
} Visit;

/* Taking the lease is itself what records a death, or any other true status. */
static bool pay_visit(Service *service, const Visit *visit, GError **error)
{
    g_autoptr(Lease) lease = lease_acquire(service, NULL, visit->id, ANY_STATUS, NULL);
    Vm *vm = lease ? lease_vm(lease) : NULL;
    if (!vm)
        return lease != NULL;
    if (visit->relieves)
        return stop_if_still_hog(lease, error);
    return !vm_waits_for_disk(vm) || vm_go_on(vm, error);
}

static void tend(gpointer data, gpointer context)
{
    g_autofree Visit *visit = data;
    g_autofree char *id = visit->id;
    Service *service = context;

    g_autoptr(GError) error = NULL;
    bool succeeded = pay_visit(service, visit, &error);
    error_log(&error, id);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&service->lock);
    if (!succeeded)
        rest(service, RETRY_DELAY);
    Seat *seat = g_hash_table_lookup(service->seats, id);
    if (seat)
        seat->being_tended = false;
    if (visit->relieves)
        service->relieving = false;
}

static void send_tender(Service *service, Seat *seat, bool relieves)
{
    seat->being_tended = true;
    service->relieving |= relieves;
    Visit visit = { g_strdup(seat->id), relieves };
    g_thread_pool_push(service->tenders, g_memdup2(&visit, sizeof visit), NULL);
}

static bool needs_tending(Service *service, const Seat *seat)
{
    return seat->unsettled ||
           (seat->vm &&
            (vm_cause_of_death(seat->vm) ||
             (vm_waits_for_disk(seat->vm) && store_check_room(service->store, 0, NULL))));
}

static void inspect_vms(Service *service)
{
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, service->seats);
    for (Seat *seat; g_hash_table_iter_next(&iter, NULL, (gpointer *)&seat);) {
        if (seat->vm) {
            vm_kill_if_stuck(seat->vm);
            seat->private_bytes = vm_private_bytes(seat->vm);
        }
        if (!seat->being_tended && needs_tending(service, seat))
            send_tender(service, seat, false);
    }

    Seat *hog = service->relieving ? NULL : find_memory_hog(service);
    if (hog)
        send_tender(service, hog, true);
}

static gpointer watch(gpointer data)
{
    Service *service = data;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&service->lock);
    while (rest(service, TICK))
        inspect_vms(service);
    return NULL;
}

static GArray *list_roots(void *db, GError **error)
{
    return db_list_checkpoints(db, error);
}

static gpointer collect(gpointer data)
{
    Service *service = data;
    gint64 next_expiry = 0;
    for (bool open = true; open;) {
        g_autoptr(GError) error = NULL;
        gint64 start = g_get_monotonic_time();
        if (store_has_garbage(service->store))
            store_collect(service->store, list_roots, service->db, &error);
        error_log(&error, "collecting");
        if (start >= next_expiry && db_requests_expire(service->db, &error))
            next_expiry = start + EXPIRY_INTERVAL;
        error_log(&error, "forgetting old requests");
        db_restore_reserve(service->db);

        g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&service->lock);
        GTimeSpan earned = COLLECTION_REST * (g_get_monotonic_time() - start);
        open = rest(service, CLAMP(earned, COLLECTION_INTERVAL, MAX_COLLECTION_INTERVAL));
    }
    return NULL;
}

void upkeep_start(Service *service)
{
    service->tenders = g_thread_pool_new(tend, service, -1, FALSE, NULL);
    service->watcher = g_thread_new("watcher", watch, service);
    service->collector = g_thread_new("collector", collect, service);
}

void upkeep_stop(Service *service)
{
    g_thread_join(service->watcher);
    g_thread_join(service->collector);
    g_thread_pool_free(service->tenders, FALSE, TRUE);
}
