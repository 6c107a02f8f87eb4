/* The one way in which a VM comes to run: for create, fork, start, and restore after a loss. */
#include "daemon/ops/internal.h"

/* A QEMU build that we have not seen must first save and load a machine exactly. */
static bool ensure_self_test(Service *service, Checkpoint *target, const Machine *machine,
                             GError **error)
{
    const char *build = service->hypervisor->build;
    if (!checkpoint_has_ram(target) || db_build_is_tested(service->db, build))
        return true;

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&service->self_test_lock);
    return db_build_is_tested(service->db, build) ||
           (vm_self_test(service->hypervisor, machine, target, error) &&
            db_set_tested_build(service->db, build, error));
}

Vm *bring_up_paused(Service *service, Checkpoint *target, GError **error)
{
    Machine machine;
    if (!hypervisor_prepare(service->hypervisor, target, &machine, error) ||
        !ensure_self_test(service, target, &machine, error))
        return NULL;

    g_autoptr(Vm) vm = spares_take(service->spares, &machine, error);
    if (!vm || !vm_rewind(vm, target, error))
        return NULL;
    vm_commit_rewind(vm, target);
    return g_steal_pointer(&vm);
}

Vm *bring_up(Service *service, Checkpoint *target, const char *sandbox_id, GError **error)
{
    g_autoptr(Vm) vm = bring_up_paused(service, target, error);
    g_autoptr(Sandbox) sandbox = db_sandbox_get(service->db, NULL, sandbox_id, NULL);
    if (vm && sandbox)
        vm_want_network(vm, sandbox->networked);
    return vm && vm_run(vm, sandbox_id, error) && vm_await_guest(vm, VM_NEW, error)
               ? g_steal_pointer(&vm)
               : NULL;
}

bool bring_up_sandbox(Lease *lease, const Caller *caller, Checkpoint *target, GError **error)
{
    Service *service = lease->service;
    Sandbox *sandbox = lease->sandbox;
    VmRecord replaced = record_get_vm(sandbox);

    /* Recorded last, so that after a failure or a crash the sandbox still has all that it had. */
    g_autoptr(Vm) vm = bring_up(service, target, sandbox->id, error);
    if (!vm)
        return false;
    record_set_machine(sandbox, target, vm);
    if (!lease_save(lease, caller, STATUS_RUNNING, error))
        return false;

    Vm *old = lease_swap_vm(lease, g_steal_pointer(&vm));
    if (old) {
        channel_disconnect(vm_channel(old), ERROR_INVALID_STATE, "the sandbox was restored");
        vm_kill(old);
    }
    vm_remove_layers(service->hypervisor, &replaced);
    return true;
}
