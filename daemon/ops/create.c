#include "daemon/ops/internal.h"

#include <inttypes.h>

#define DEFAULT_VCPUS 2
#define DEFAULT_RAM_MB 4096
#define DEFAULT_DISK_GB 50

static bool matches_saved(const char *field, int64_t asked, int actual, GError **error)
{
    return !asked || asked == actual ||
           fail(error, ERROR_INVALID_REQUEST,
                "%s is %" PRId64 ", but the snapshot has %d; leave it out", field, asked, actual);
}

/* RAM fits only the machine that it was saved from. */
static bool matches_machine(const SandboxOptions *options, const Sandbox *source, GError **error)
{
    return matches_saved("vcpus", options->vcpus, source->vcpus, error) &&
           matches_saved("ram_mb", options->ram_mb, source->ram_mb, error) &&
           matches_saved("disk_gb", options->disk_gb, source->disk_gb, error);
}

static bool choose_size(Service *service, const Image *image, const SandboxOptions *options,
                        MachineSize *size, GError **error)
{
    if (image->kind == IMAGE_TEMPLATE) {
        g_autoptr(Sandbox) source = db_sandbox_get(service->db, NULL, image->sandbox_id, error);
        if (source)
            *size =
                (MachineSize){ source->vcpus, source->ram_mb, source->disk_gb, source->networked };
        return source && matches_machine(options, source, error);
    }

    *size = (MachineSize){ options->vcpus ? (int)options->vcpus : DEFAULT_VCPUS,
                           options->ram_mb ? (int)options->ram_mb : DEFAULT_RAM_MB,
                           options->disk_gb ? (int)options->disk_gb : DEFAULT_DISK_GB,
                           network_wants_card(service, options->network) };
    return admission_allows_size(service, *size, error);
}

static Checkpoint *from_image(Service *service, const Caller *caller, const SandboxOptions *options,
                              Sandbox **pattern, GError **error)
{
    const char *name = options->image ? options->image : DEFAULT_IMAGE;
    g_autoptr(Image) image = db_image_get(service->db, caller, name, NULL);
    if (!image) {
        fail(error, ERROR_INVALID_REQUEST, "image '%s' does not exist", name);
        return NULL;
    }
    MachineSize size;
    if (!choose_size(service, image, options, &size, error))
        return NULL;

    *pattern = g_new(Sandbox, 1);
    **pattern = (Sandbox){ .vcpus = size.vcpus,
                           .ram_mb = size.ram_mb,
                           .disk_gb = size.disk_gb,
                           .networked = size.nics,
                           .image_id = g_strdup(image->id),
                           .region = g_strdup(service->config->region),
                           .git_repo = g_strdup(""),
                           .git_branch = g_strdup("") };
    session_set(&(*pattern)->session, &image->session);
    return booted_image(service, image, size, error);
}

static Checkpoint *from_snapshot(Service *service, const Caller *caller,
                                 const SandboxOptions *options, Sandbox **pattern, GError **error)
{
    if (options->image) {
        fail(error, ERROR_INVALID_REQUEST, "give either image or snapshot_id, not both");
        return NULL;
    }

    g_autoptr(Snapshot) snapshot = NULL;
    g_autoptr(Lease) lease =
        lease_acquire_for_snapshot(service, caller, options->snapshot_id, &snapshot, error);
    if (!lease) {
        g_prefix_error(error, "snapshot_id: ");
        return NULL;
    }

    Sandbox *source = *pattern = g_steal_pointer(&lease->sandbox);
    record_set_text(&source->parent_id, source->id);
    session_set(&source->session, &snapshot->session);
    return matches_machine(options, source, error)
               ? checkpoint_open(service->store, snapshot->checkpoint, error)
               : NULL;
}

GStrv sandbox_create(Service *service, const Caller *caller, const SandboxOptions *options,
                     GError **error)
{
    if (options->region && !g_str_equal(options->region, service->config->region)) {
        fail(error, ERROR_INVALID_REQUEST, "region must be '%s', this host's, or be left out",
             service->config->region);
        return NULL;
    }

    g_autoptr(Admission) admission = admission_request(service, 1, error);
    if (!admission)
        return NULL;

    g_autoptr(Sandbox) pattern = NULL;
    g_autoptr(Checkpoint) origin = options->snapshot_id
                                       ? from_snapshot(service, caller, options, &pattern, error)
                                       : from_image(service, caller, options, &pattern, error);
    return origin ? spawn(admission, caller, pattern, options, origin, error) : NULL;
}
