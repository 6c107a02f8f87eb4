/* Decides whether the host has room for more VMs. Each is charged the memory that is its own, plus
 * headroom; what it shares with others is page cache, which the kernel can take back. */
#include "daemon/ops/internal.h"
#include "daemon/util/files.h"

#include <inttypes.h>

/* What a VM that has just started holds, and may soon write. */
#define NEW_VM_MEMORY (48 * MIB)
#define NEW_VM_DISK (16 * MIB)

static bool within_host_limit(const char *field, int value, int limit, GError **error)
{
    return value <= limit || fail(error, ERROR_INVALID_REQUEST,
                                  "%s is %d, and this host allows at most %d", field, value, limit);
}

bool admission_allows_size(Service *service, MachineSize size, GError **error)
{
    return within_host_limit("vcpus", size.vcpus, 4 * (int)g_get_num_processors(), error) &&
           within_host_limit("ram_mb", size.ram_mb, service->config->memory_limit_mb, error);
}

static bool has_room(Service *service, guint count, GError **error)
{
    const Config *config = service->config;
    uint64_t headroom = config->memory_headroom_mb * MIB;
    uint64_t starting = service->admitted + count;
    uint64_t running = 0;
    uint64_t charged = 0;

    GHashTableIter iter;
    g_hash_table_iter_init(&iter, service->seats);
    for (Seat *seat; g_hash_table_iter_next(&iter, NULL, (gpointer *)&seat);)
        if (seat->vm) {
            running++;
            charged += seat->private_bytes + headroom;
        }

    if (running + starting > (uint64_t)config->running_limit)
        return fail(error, ERROR_NODE_FULL,
                    "%u more sandboxes would pass this host's running-limit of %d; stop or delete "
                    "some",
                    count, config->running_limit);

    uint64_t limit = config->memory_limit_mb * MIB;
    uint64_t reserve = config->memory_reserve_mb * MIB;
    uint64_t available = proc_read_bytes("/proc/meminfo", "MemAvailable:");
    uint64_t room = MIN(limit - MIN(charged, limit), available - MIN(reserve, available));
    uint64_t needed = starting * (NEW_VM_MEMORY + headroom);
    if (needed > room)
        return fail(error, ERROR_NODE_FULL,
                    "new sandboxes need %" PRIu64 " MiB of memory and this host has %" PRIu64
                    " MiB left for them; stop or delete some",
                    needed / MIB, room / MIB);

    return store_check_room(service->store, starting * NEW_VM_DISK, NULL) ||
           fail(error, ERROR_NODE_FULL,
                "this host's disk has no room for more sandboxes; delete snapshots or sandboxes");
}

static Admission *admit(Service *service, guint count, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&service->lock);
    if (!has_room(service, count, error))
        return NULL;
    service->admitted += count;
    return g_memdup2(&(Admission){ service, count }, sizeof(Admission));
}

Admission *admission_request(Service *service, guint count, GError **error)
{
    Admission *admission = admit(service, count, NULL);
    if (admission)
        return admission;

    /* These only save time, and must not stand in the way. */
    keeper_clear(service->kept_forks);
    return admit(service, count, error);
}

void admission_release(Admission *admission)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&admission->service->lock);
    admission->service->admitted -= admission->count;
    g_free(admission);
}
