#include "daemon/ops/internal.h"

#include <inttypes.h>

#define DEFAULT_VCPUS 2
#define DEFAULT_RAM_MB 4096
#define DEFAULT_DISK_GB 50
#define DEFAULT_DIRECTORY "/workspace"

static bool within_host_limit(const char *field, int value, int limit, GError **error)
{
    return value <= limit || fail(error, ERROR_INVALID_REQUEST,
                                  "%s is %d, and this host allows at most %d", field, value, limit);
}

static Checkpoint *from_image(Service *service, const SandboxOptions *options, Sandbox **pattern,
                              GError **error)
{
    MachineSize size = { options->vcpus ? (int)options->vcpus : DEFAULT_VCPUS,
                         options->ram_mb ? (int)options->ram_mb : DEFAULT_RAM_MB,
                         options->disk_gb ? (int)options->disk_gb : DEFAULT_DISK_GB };
    if (!within_host_limit("vcpus", size.vcpus, 4 * (int)g_get_num_processors(), error) ||
        !within_host_limit("ram_mb", size.ram_mb, service->config->memory_limit_mb, error))
        return NULL;

    *pattern = g_new(Sandbox, 1);
    **pattern = (Sandbox){ .vcpus = size.vcpus,
                           .ram_mb = size.ram_mb,
                           .disk_gb = size.disk_gb,
                           .region = g_strdup(service->config->region),
                           .git_repo = g_strdup(""),
                           .git_branch = g_strdup(""),
                           .session.directory = g_strdup(DEFAULT_DIRECTORY) };
    return booted_image(service, options->image, size, &(*pattern)->image_id, error);
}

static bool matches_snapshot(const char *field, int64_t asked, int actual, GError **error)
{
    return !asked || asked == actual ||
           fail(error, ERROR_INVALID_REQUEST,
                "%s is %" PRId64 ", but the snapshot has %d; leave it out", field, asked, actual);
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
    return matches_snapshot("vcpus", options->vcpus, source->vcpus, error) &&
                   matches_snapshot("ram_mb", options->ram_mb, source->ram_mb, error) &&
                   matches_snapshot("disk_gb", options->disk_gb, source->disk_gb, error)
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
                                       : from_image(service, options, &pattern, error);
    return origin ? spawn(admission, caller, pattern, options, origin, error) : NULL;
}
