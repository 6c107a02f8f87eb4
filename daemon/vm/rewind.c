/* Moves a VM onto a checkpoint, and sets it running. */
#include "daemon/util/fault.h"
#include "daemon/vm/exec.h"
#include "daemon/vm/internal.h"

#include <signal.h>

#define GUEST_TIMEOUT (120 * G_TIME_SPAN_SECOND)

/* A QEMU that has run before can be replaced by a new one, which beats waiting for it. */
#define REUSED_VM_TIMEOUT (10 * G_TIME_SPAN_SECOND)

#define HUNG_GUEST_TIMEOUT (1 * G_TIME_SPAN_SECOND)
#define INSPECTION_TIMEOUT (15 * G_TIME_SPAN_SECOND)
#define RESUME_HOOKS_TIMEOUT_MS 10000

bool vm_rewind(Vm *vm, Checkpoint *target, GError **error)
{
    if (!ahead_cancel(vm, error))
        return false;

    g_autoptr(GBytes) devices = checkpoint_read_all(target, PART_DEVICES, error);
    g_autoptr(NewLayer) layer = devices ? layer_create(vm, error) : NULL;
    if (!layer || (vm->base && !vm_ping(vm, error)))
        return false;

    /* Hanging up makes QEMU drop what we sent and the guest has not read. It sees the hang-up
     * before the pause, and so touches no RAM once we place it. */
    channel_disconnect(vm->channel, ERROR_INVALID_STATE, "the sandbox was restored");
    nic_unplug(vm);

    /* RAM comes first: virtio checks its rings in it during the load. */
    return (!vm->base || domain_pause(vm->domain, error)) && fault_point("rewind.paused", error) &&
           ram_place(vm, target, error) && (!vm->audited || audit_ram(vm, target, error)) &&
           layer_begin(vm, layer, error) && disk_rebase(vm, target, vm->next_layer - 1, error) &&
           (!checkpoint_has_ram(target) || devices_load(vm, devices, error)) &&
           fault_point("rewind.loaded", error);
}

VmRecord vm_next_record(const Vm *vm)
{
    VmRecord record = vm->record;
    record.first_layer = vm->next_layer - 1;
    return record;
}

static void set_base(Vm *vm, Checkpoint *base)
{
    VmRecord record = vm_next_record(vm);
    layers_remove(vm->hypervisor, &vm->record, record.first_layer);
    vm->record = record;
    g_autoptr(Checkpoint) old = vm->base;
    vm->base = checkpoint_ref(base);
}

void vm_commit_rewind(Vm *vm, Checkpoint *target)
{
    set_base(vm, target);
}

void vm_commit_capture(Vm *vm, Checkpoint *captured)
{
    g_autoptr(GError) error = NULL;
    fault_point("capture.recorded", NULL);

    /* If this fails, the next capture looks at every page. */
    ram_set_base(vm, captured, &error);
    error_log(&error, "confirming a capture");

    /* The old base is about to be collected, so a disk that still reads it must not go on. */
    if (!disk_rebase(vm, captured, vm_next_record(vm).first_layer, &error))
        link_signal(vm->disk, SIGKILL);
    error_log(&error, "moving a disk to its new base");
    set_base(vm, captured);
}

bool vm_run(Vm *vm, const char *sandbox_id, GError **error)
{
    /* A guest is better run without its network, which upkeep then tries again. */
    g_autoptr(GError) failure = NULL;
    vm_connect_network(vm, &failure);
    error_log(&failure, "giving a guest its network");
    if (!channel_connect(vm->channel, sandbox_id, error) || !domain_resume(vm->domain, error))
        return false;
    devices_tidy(vm); /* while the guest wakes */
    return true;
}

bool vm_run_adopted(Vm *vm, const char *sandbox_id, GError **error)
{
    /* The last daemon may have died while pages were being placed, or between recording a capture
     * and telling the disk. */
    return ram_ping(vm, error) && disk_rebase(vm, vm->base, vm->record.first_layer, error) &&
           vm_run(vm, sandbox_id, error);
}

bool vm_run_frozen(Vm *vm, const char *sandbox_id, GError **error)
{
    channel_inspect(vm->channel);
    return vm_run(vm, sandbox_id, error) &&
           (channel_await_ready(vm->channel, INSPECTION_TIMEOUT, &(ReadyMessage){ 0 }) ||
            fail(error, ERROR_INVALID_STATE, "the guest had hung, so its files cannot be read"));
}

static void run_resume_hooks(Vm *vm)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Stream) stream = channel_run(
        vm->channel, &(Command){ .program = PROGRAM_RESUME_HOOKS, .directory = "/" }, &error);
    g_autoptr(ExecResult) result =
        stream ? exec_collect(stream, NULL, RESUME_HOOKS_TIMEOUT_MS, &error) : NULL;
    if (result && (result->timed_out || result->exit.status != 0))
        fail(&error, ERROR_NODE, result->timed_out ? "they took too long" : "one of them failed");
    error_log(&error, "running a guest's resume hooks");
}

bool vm_await_guest(Vm *vm, VmAge age, GError **error)
{
    Machine machine;
    bool responsive;
    if (!machine_parse(vm->base->manifest.machine, &machine, &responsive, error))
        return false;

    ReadyMessage ready;
    GTimeSpan patience = age == VM_REUSED ? REUSED_VM_TIMEOUT : GUEST_TIMEOUT;
    if (!channel_await_ready(vm->channel, responsive ? patience : HUNG_GUEST_TIMEOUT, &ready))
        return !responsive || fail(error, ERROR_NODE, "the guest does not answer");
    if (ready.boot_failure[0]) {
        g_autofree char *failure = g_strndup(ready.boot_failure, sizeof ready.boot_failure);
        g_autofree char *printable = g_strescape(failure, NULL);
        return fail(error, ERROR_NODE, "the guest cannot boot: %s", printable);
    }
    if (ready.has_resume_hooks && checkpoint_has_ram(vm->base))
        run_resume_hooks(vm);
    return true;
}
