/* An image boots once for each size of machine. Every sandbox starts from that checkpoint. */
#include "daemon/ops/internal.h"
#include "daemon/vm/image.h"
#include "daemon/vm/index.h"

#define DEFAULT_IMAGE "default"
#define WARM_UP_TIMEOUT_MS 60000

static void report(void *context, const char *activity)
{
    Service *service = context;
    if (*activity)
        g_message("default image: %s", activity);
    g_autofree char *valid = g_strescape(activity, "\"");
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&service->lock);
    g_strlcpy(service->activity, valid, sizeof service->activity);
}

typedef struct {
    Image *image;
    Checkpoint *unbooted; /* NULL if the default image is missing or out of date */
    char *machine;
    Checkpoint *booted;
} Lookup;

static void lookup_clear(Lookup *lookup)
{
    g_clear_pointer(&lookup->image, image_free);
    g_clear_pointer(&lookup->unbooted, checkpoint_release);
    g_clear_pointer(&lookup->machine, g_free);
    g_clear_pointer(&lookup->booted, checkpoint_release);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Lookup, lookup_clear)

static bool look_up(Service *service, const char *name, MachineSize size, Lookup *lookup,
                    GError **error)
{
    lookup_clear(lookup);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&service->image_lock);
    lookup->image = db_image_get(service->db, name, NULL);
    if (!lookup->image && !g_str_equal(name, DEFAULT_IMAGE))
        return fail(error, ERROR_INVALID_REQUEST,
                    "image '%s' does not exist; this host has '" DEFAULT_IMAGE "'", name);
    if (!lookup->image || !g_str_equal(lookup->image->fingerprint, service->image_fingerprint))
        return true;

    uint64_t booted;
    Machine machine = hypervisor_machine(service->hypervisor, size, "");
    lookup->machine = machine_describe(&machine, true);
    return (lookup->unbooted = checkpoint_open(service->store, lookup->image->checkpoint, error)) &&
           db_booted_image_get(service->db, lookup->image, lookup->machine, &booted, error) &&
           (!booted || (lookup->booted = checkpoint_open(service->store, booted, error)));
}

static bool import_default(Service *service, GError **error)
{
    g_autoptr(Checkpoint) imported = image_import(service->hypervisor, report, service, error);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&service->image_lock);
    return imported && db_image_put(service->db, DEFAULT_IMAGE, service->image_fingerprint,
                                    imported->id, error);
}

/* Brings a shell into the guest's cache, which every sandbox then shares. */
static bool warm_up(Vm *vm, GError **error)
{
    Command command = { PROGRAM_SHELL, "/", (char *[]){ "sync", NULL }, NULL, { 0, 0 } };
    g_autoptr(Stream) stream = channel_run(vm_channel(vm), &command, error);
    g_autoptr(ExecResult) result =
        stream ? exec_collect(stream, NULL, WARM_UP_TIMEOUT_MS, error) : NULL;
    return result != NULL;
}

static bool boot(Service *service, MachineSize size, Lookup *lookup, GError **error)
{
    report(service, "Booting it for this size of sandbox");
    g_autoptr(Checkpoint) disk = vm_rescue_disk(service->hypervisor, lookup->unbooted,
                                                &(VmRecord){ .first_layer = 0 }, size, error);
    g_autoptr(Vm) vm = disk ? bring_up(service, disk, DEFAULT_IMAGE, error) : NULL;
    g_autoptr(GBytes) index = vm && warm_up(vm, error) ? index_make(vm_channel(vm), error) : NULL;
    CaptureCost cost;
    g_autoptr(Checkpoint) captured =
        index ? vm_capture(vm, CAPTURE_AND_STAY_PAUSED, &cost, error) : NULL;
    if (!captured || !(lookup->booted = index_attach(captured, index, error)))
        return false;

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&service->image_lock);
    return db_booted_image_put(service->db, lookup->image, lookup->machine, lookup->booted->id,
                               error);
}

static bool prepare(Service *service, const char *name, MachineSize size, Lookup *lookup,
                    GError **error)
{
    /* A lease, so that shutting down waits for it. Whoever held it may have done the work. */
    g_autoptr(Lease) turn = lease_reserve(service, DEFAULT_IMAGE, error);
    bool prepared = turn && look_up(service, name, size, lookup, error) &&
                    (lookup->unbooted || (import_default(service, error) &&
                                          look_up(service, name, size, lookup, error))) &&
                    (lookup->booted || boot(service, size, lookup, error));
    report(service, "");
    return prepared;
}

Checkpoint *booted_image(Service *service, const char *name, MachineSize size, char **image_id,
                         GError **error)
{
    g_auto(Lookup) lookup = { 0 };
    name = name ? name : DEFAULT_IMAGE;
    if (!look_up(service, name, size, &lookup, error) ||
        (!lookup.booted && !prepare(service, name, size, &lookup, error)))
        return NULL;
    *image_id = g_strdup(lookup.image->id);
    return g_steal_pointer(&lookup.booted);
}
