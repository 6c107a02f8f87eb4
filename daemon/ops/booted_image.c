/* An image boots once for each size of machine, with the default image's kernel and agent. Every
 * sandbox starts from that checkpoint. */
#include "daemon/image/default.h"
#include "daemon/image/disk.h"
#include "daemon/image/sentinel.h"
#include "daemon/ops/image_job.h"
#include "daemon/util/io.h"
#include "daemon/vm/index.h"

#include <inttypes.h>

#define WARM_UP_TIMEOUT_MS 20000

static void report(void *context, const char *activity)
{
    Service *service = context;
    if (*activity)
        g_message("default image: %s", activity);
    g_autofree char *valid = g_strescape(activity, "\"");
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&service->lock);
    g_strlcpy(service->activity, valid, sizeof service->activity);
}

/* Reads the record again, since the image may have been deleted. */
static Checkpoint *open_stored(Service *service, const char *id, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&service->image_lock);
    g_autoptr(Image) image = db_image_get(service->db, NULL, id, error);
    return image ? checkpoint_open(service->store, image->checkpoint, error) : NULL;
}

static Checkpoint *import_default(Service *service, GError **error)
{
    g_autoptr(Checkpoint) imported =
        default_image_import(service->hypervisor, report, service, error);
    report(service, "");
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&service->image_lock);
    return imported && db_default_image_replace(service->db, service->image_fingerprint,
                                                imported->id, image_disk_bytes(imported), error)
               ? g_steal_pointer(&imported)
               : NULL;
}

Checkpoint *default_image_open(Service *service, GError **error)
{
    /* A lease, so that shutting down waits for it. Whoever held it may have done the work. */
    g_autoptr(Lease) turn = lease_reserve(service, DEFAULT_IMAGE, error);
    g_autoptr(Image) image = turn ? db_image_get(service->db, NULL, DEFAULT_IMAGE, error) : NULL;
    if (!image)
        return NULL;
    return g_strcmp0(image->fingerprint, service->image_fingerprint) == 0
               ? open_stored(service, image->id, error)
               : import_default(service, error);
}

static bool fits(const Checkpoint *image, MachineSize size, GError **error)
{
    uint64_t needed = (image->manifest.parts[PART_DISK].bytes + GIB - 1) / GIB;
    return needed <= (uint64_t)size.disk_gb ||
           fail(error, ERROR_INVALID_REQUEST, "disk_gb is %d, and the image needs %" PRIu64,
                size.disk_gb, needed);
}

static Checkpoint *make_bootable(Service *service, const Image *image, MachineSize size,
                                 GError **error)
{
    g_autoptr(Checkpoint) donor = default_image_open(service, error);
    g_autoptr(Checkpoint) stored = donor ? open_stored(service, image->id, error) : NULL;
    if (!stored || !fits(stored, size, error))
        return NULL;

    g_autoptr(Checkpoint) equipped =
        image->kind == IMAGE_DEFAULT ? checkpoint_ref(donor) : image_equip(stored, donor, error);
    return equipped ? vm_rescue_disk(service->hypervisor, equipped, &(VmRecord){ .first_layer = 0 },
                                     size, error)
                    : NULL;
}

/* Whatever its outcome: an image with a broken shell can still run commands. */
static bool attempt(Vm *vm, Program program, char **arguments, GError **error)
{
    g_autoptr(Stream) stream =
        channel_run(vm_channel(vm), &(Command){ program, "/", arguments }, error);
    g_autoptr(ExecResult) result =
        stream ? exec_collect(stream, NULL, WARM_UP_TIMEOUT_MS, error) : NULL;
    return result != NULL;
}

/* Also brings a shell into the guest's cache, which every sandbox then shares. */
static bool warm_up(Vm *vm, const Image *image, GError **error)
{
    return attempt(vm, PROGRAM_MAKE_DIRECTORY, (char *[]){ image->session.directory, "", NULL },
                   error) &&
           attempt(vm, PROGRAM_SHELL, (char *[]){ "sync", NULL }, error);
}

static Checkpoint *boot(Service *service, const Image *image, Checkpoint *disk, GError **error)
{
    g_autoptr(Vm) vm = bring_up(service, disk, DEFAULT_IMAGE, error);
    if (!vm)
        return NULL;

    /* From here on it is up to the image how long this takes. */
    Sentinel *sentinel = sentinel_post(vm, image_permit(service));
    g_autoptr(GBytes) index = warm_up(vm, image, error) ? index_make(vm_channel(vm), error) : NULL;
    sentinel_dismiss(sentinel, error);

    CaptureCost cost;
    g_autoptr(Checkpoint) captured =
        index ? vm_capture(vm, CAPTURE_AND_STAY_PAUSED, &cost, error) : NULL;
    return captured ? index_attach(captured, index, error) : NULL;
}

static Checkpoint *boot_and_keep(Service *service, const Image *image, MachineSize size,
                                 const char *machine, GError **error)
{
    g_autoptr(Checkpoint) disk = make_bootable(service, image, size, error);
    if (!disk)
        return NULL;

    /* The status is public, and so tells nothing of a workspace's own images. */
    if (image->kind == IMAGE_DEFAULT)
        report(service, "Booting it for this size of sandbox");
    g_autoptr(Checkpoint) booted = boot(service, image, disk, error);
    if (image->kind == IMAGE_DEFAULT)
        report(service, "");

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&service->image_lock);
    return booted && db_booted_image_put(service->db, image, machine, booted->id, error)
               ? g_steal_pointer(&booted)
               : NULL;
}

/* Leaves `*booted` NULL if the image has not booted on that machine. */
static bool open_booted(Service *service, const Image *image, const char *machine,
                        Checkpoint **booted, GError **error)
{
    uint64_t id;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&service->image_lock);
    return db_booted_image_get(service->db, image, machine, &id, error) &&
           (!id || (*booted = checkpoint_open(service->store, id, error)));
}

Checkpoint *booted_image(Service *service, const Image *image, MachineSize size, GError **error)
{
    if (image->kind == IMAGE_TEMPLATE)
        return open_stored(service, image->id, error);

    /* With the fingerprint in its name, an upgrade makes every machine a new one. */
    Machine wanted = hypervisor_machine(service->hypervisor, size, service->image_fingerprint);
    g_autofree char *machine = machine_describe(&wanted, true);
    Checkpoint *booted = NULL;
    if (!open_booted(service, image, machine, &booted, error) || booted)
        return booted;

    g_autoptr(Lease) turn = lease_reserve(service, image->id, error);
    if (!turn || !open_booted(service, image, machine, &booted, error) || booted)
        return booted;
    return boot_and_keep(service, image, size, machine, error);
}
