/* Looks at each VM a few times a second, and sends a thread to any that needs its lease taken. */
#include "daemon/ops/internal.h"
#include "daemon/util/files.h"

#define RETRY_DELAY (2 * G_TIME_SPAN_SECOND)

/* With this much room, a guest's write did not fail for the lack of it. */
#define AMPLE_ROOM (64 * MIB)
#define MAX_DISK_RETRIES 20
#define DISK_RETRY_MEMORY (10 * G_TIME_SPAN_SECOND)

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

    g_warning("%s: stopping it, since the host is short of memory", lease->seat->id);
    return stop_unasked(lease, STOP_FOR_MEMORY, error);
}

static bool stop_if_still_idle(Lease *lease, GError **error)
{
    g_mutex_lock(&lease->service->lock);
    bool is_idle = routine_has_been_idle(&lease->seat->routine) &&
                   lease->seat->next_turn == lease->seat->current_turn + 1;
    g_mutex_unlock(&lease->service->lock);
    return !is_idle || stop_unasked(lease, STOP_FOR_IDLENESS, error);
}

/* QEMU has paused the guest at a failed read or write, which it tries again when resumed. */
static bool retry_disk(Lease *lease, GError **error)
{
    Seat *seat = lease->seat;
    if (!vm_may_be_stalled(seat->vm))
        return true;

    gint64 now = g_get_monotonic_time();
    bool keeps_failing = now - seat->disk_retried_at < DISK_RETRY_MEMORY &&
                         store_check_room(lease->service->store, AMPLE_ROOM, NULL);
    seat->disk_retries = keeps_failing ? seat->disk_retries + 1 : 0;
    seat->disk_retried_at = now;
    if (seat->disk_retries < MAX_DISK_RETRIES)
        return vm_go_on(seat->vm, error);

    lease_lose_vm(lease, "the host's disk keeps failing the guest's reads or writes");
    return true;
}

/* Taking the lease is itself what records a death, or any other true status. */
static bool only_settle(Lease *lease, GError **error)
{
    return true;
}

typedef bool (*Errand)(Lease *lease, GError **error);

typedef struct {
    char *id;
    Errand errand;
} Visit;

static bool pay_visit(Service *service, const Visit *visit, GError **error)
{
    g_autoptr(Lease) lease = lease_acquire(service, NULL, visit->id, ANY_STATUS, NULL);
    return lease && (!lease_vm(lease) || visit->errand(lease, error));
}

void watch_tend(gpointer data, gpointer context)
{
    g_autofree Visit *visit = data;
    g_autofree char *id = visit->id;
    Service *service = context;

    g_autoptr(GError) error = NULL;
    bool succeeded = pay_visit(service, visit, &error);
    error_log(&error, id);
    if (!succeeded)
        service_rest(service, RETRY_DELAY);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&service->lock);
    Seat *seat = g_hash_table_lookup(service->seats, id);
    if (seat)
        seat->being_tended = false;
    if (visit->errand == stop_if_still_hog)
        service->relieving = false;
}

static void send_tender(Service *service, Seat *seat, Errand errand)
{
    seat->being_tended = true;
    service->relieving |= errand == stop_if_still_hog;
    Visit visit = { g_strdup(seat->id), errand };
    g_thread_pool_push(service->tenders, g_memdup2(&visit, sizeof visit), NULL);
}

static bool mend_network(Lease *lease, GError **error)
{
    return !vm_network_is_stale(lease_vm(lease)) || vm_connect_network(lease_vm(lease), error);
}

/* One that has never had a snapshot, like most forks, probably never will. */
static bool write_ahead(Lease *lease, GError **error)
{
    Vm *vm = lease_vm(lease);
    return (!lease->sandbox->head_snapshot_id && !vm_draft_is_in_the_way(vm)) ||
           vm_write_ahead(vm, error);
}

static Errand choose_errand(Service *service, Seat *seat)
{
    if (seat->unsettled || (seat->vm && vm_cause_of_death(seat->vm)))
        return only_settle;
    if (!seat->vm)
        return NULL;
    if (vm_draft_is_in_the_way(seat->vm))
        return write_ahead;
    if (vm_may_be_stalled(seat->vm))
        return store_check_room(service->store, 0, NULL) ? retry_disk : NULL;
    if (routine_is_idle(&seat->routine, seat->vm))
        return stop_if_still_idle;
    if (routine_snapshot_is_due(&seat->routine))
        return snapshot_on_schedule;
    if (vm_network_is_stale(seat->vm))
        return mend_network;
    return service->config->write_ahead_mb && routine_is_in_lull(&seat->routine, seat->vm)
               ? write_ahead
               : NULL;
}

bool watch_vms(Service *service, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&service->lock);
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, service->seats);
    for (Seat *seat; g_hash_table_iter_next(&iter, NULL, (gpointer *)&seat);) {
        if (seat->vm) {
            vm_kill_if_stuck(seat->vm);
            seat->private_bytes = vm_private_bytes(seat->vm);
        }
        Errand errand = seat->being_tended ? NULL : choose_errand(service, seat);
        if (errand)
            send_tender(service, seat, errand);
    }

    Seat *hog = service->relieving ? NULL : find_memory_hog(service);
    if (hog)
        send_tender(service, hog, stop_if_still_hog);
    return true;
}
