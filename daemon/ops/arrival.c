/* Gives a snapshot from another host a sandbox here. */
#include "daemon/ops/passage.h"
#include "daemon/util/random.h"

void arrival_free(Arrival *arrival)
{
    g_clear_pointer(&arrival->sandbox, sandbox_free);
    g_clear_pointer(&arrival->snapshot, snapshot_free);
    g_free(arrival);
}

bool arrival_check_options(const ArrivalOptions *options, GError **error)
{
    if (options->sandbox_id && (options->cold || options->name))
        return fail(error, ERROR_INVALID_REQUEST, "sandbox_id goes with neither cold nor name");
    return !options->cold || options->starts ||
           fail(error, ERROR_INVALID_REQUEST, "cold boots the disk, so start cannot be false");
}

static bool fits_sandbox(Db *db, const Sandbox *sandbox, MachineSize size, GError **error)
{
    if (sandbox->vcpus != size.vcpus || sandbox->ram_mb != size.ram_mb ||
        sandbox->disk_gb != size.disk_gb)
        return fail(error, ERROR_INVALID_REQUEST,
                    "sandbox_id: the snapshot needs a sandbox of %d vCPUs, %d MB and %d GB",
                    size.vcpus, size.ram_mb, size.disk_gb);
    if (sandbox->networked && !size.nics)
        return fail(error, ERROR_INVALID_REQUEST,
                    "sandbox_id: the snapshot has no network card, and the sandbox has a network");

    g_autoptr(GPtrArray) none = g_ptr_array_new();
    return db_snapshot_check_room(db, sandbox->id, &(NewSnapshot){ .name = "", .displaced = none },
                                  error);
}

static Lease *lease_host(Service *service, const Caller *caller, const char *id, MachineSize size,
                         GError **error)
{
    g_autoptr(Lease) lease =
        lease_acquire(service, caller, id, RUNNING_OR_STOPPED | STATUS_BIT(STATUS_ERROR), error);
    return lease && fits_sandbox(service->db, lease->sandbox, size, error) ? g_steal_pointer(&lease)
                                                                           : NULL;
}

bool arrival_check(Service *service, const Caller *caller, const Description *description,
                   const ArrivalOptions *options, GError **error)
{
    const Machine *machine = &description->machine;
    if (!admission_allows_size(service, machine->size, error) ||
        (!options->cold && !hypervisor_can_run(service->hypervisor, machine, error)))
        return false;

    if (options->sandbox_id) {
        g_autoptr(Lease) lease =
            lease_host(service, caller, options->sandbox_id, machine->size, error);
        return lease != NULL;
    }
    g_autoptr(Admission) admission = options->starts ? admission_request(service, 1, error) : NULL;
    return admission || !options->starts;
}

static Snapshot *adopt(Lease *lease, const Caller *caller, const Cargo *cargo, GError **error)
{
    const Description *description = cargo->description;
    g_autofree char *labels = json_dumps(description->labels, JSON_COMPACT);
    Snapshot pattern = { .name = (char *)description->name,
                         .parent_id = (char *)description->parent_id,
                         .checkpoint = cargo->checkpoint->id,
                         .session = { (char *)description->directory, description->environment },
                         .size_bytes = (int64_t)cargo->added_bytes,
                         .created_at = (char *)description->created_at,
                         .origin = (char *)description->origin,
                         .tags = { labels, description->pinned },
                         .original_id = (char *)description->id,
                         .push_state = cargo->is_in_bucket ? "pushed" : NULL };
    return db_snapshot_adopt(lease->service->db, caller, lease->sandbox, &pattern, error);
}

/* Releasing the lease removes the record, unless it has been saved since. */
static Lease *lease_new_sandbox(Service *service, const Caller *caller, const Cargo *cargo,
                                const char *name, GError **error)
{
    const Description *description = cargo->description;
    MachineSize size = description->machine.size;
    g_autofree char *id = id_new("sbx_");
    g_autofree char *image_id = db_image_stand_in(service->db, caller, description->image, error);
    Sandbox pattern = { .name = (char *)(name ? name : description->sandbox_name),
                        .vcpus = size.vcpus,
                        .ram_mb = size.ram_mb,
                        .disk_gb = size.disk_gb,
                        .networked = description->networked,
                        .image_id = image_id,
                        .region = service->config->region,
                        .git_repo = "",
                        .git_branch = "",
                        .session = { (char *)description->directory, description->environment },
                        .checkpoint = cargo->checkpoint->id };

    g_autoptr(Lease) lease = image_id ? lease_reserve(service, id, error) : NULL;
    return lease && network_choose(service, NETWORK_UNSAID, cargo->checkpoint, &pattern, error) &&
                   db_sandboxes_insert(service->db, caller, &pattern, (char *[]){ id, NULL },
                                       error) &&
                   lease_reload(lease, error)
               ? g_steal_pointer(&lease)
               : NULL;
}

static bool boot_disk(Lease *lease, const Caller *caller, GError **error)
{
    g_autoptr(Checkpoint) disk = lease_rescue_disk(lease, error);
    return disk && bring_up_sandbox(lease, caller, disk, error);
}

/* The sandbox and its snapshot are recorded together, once the guest has answered. */
static Snapshot *resume(Lease *lease, const Caller *caller, const Cargo *cargo, GError **error)
{
    g_autoptr(Vm) vm = bring_up(lease->service, cargo->checkpoint, lease->sandbox->id, error);
    if (!vm)
        return NULL;

    record_set_machine(lease->sandbox, cargo->checkpoint, vm);
    lease->sandbox->status = STATUS_RUNNING;
    Snapshot *snapshot = adopt(lease, caller, cargo, error);
    if (snapshot)
        lease_swap_vm(lease, g_steal_pointer(&vm));
    return snapshot;
}

Arrival *arrive(Service *service, const Caller *caller, const Cargo *cargo,
                const ArrivalOptions *options, GError **error)
{
    bool starts = options->starts && !options->sandbox_id;
    g_autoptr(Admission) admission = starts ? admission_request(service, 1, error) : NULL;
    if ((starts && !admission) || !checkpoint_verify(cargo->checkpoint, error))
        return NULL;

    g_autoptr(Lease) lease = options->sandbox_id
                                 ? lease_host(service, caller, options->sandbox_id,
                                              cargo->description->machine.size, error)
                                 : lease_new_sandbox(service, caller, cargo, options->name, error);
    if (!lease)
        return NULL;
    if (!options->sandbox_id)
        lease->sandbox->status = STATUS_STOPPED;

    g_autoptr(Arrival) arrival = g_new0(Arrival, 1);
    bool landed = options->cold
                      ? boot_disk(lease, caller, error)
                      : (arrival->snapshot = starts ? resume(lease, caller, cargo, error)
                                                    : adopt(lease, caller, cargo, error)) != NULL;
    return landed && (arrival->sandbox = lease_result(lease, error)) ? g_steal_pointer(&arrival)
                                                                     : NULL;
}
