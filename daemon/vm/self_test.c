#include "daemon/vm/internal.h"

#define RUNNING_TIME (50 * G_TIME_SPAN_MILLISECOND)

/* The agent is never contacted, so the workload stays frozen and only the kernel runs. */
static bool run_briefly(Vm *vm, GError **error)
{
    bool resumed = domain_resume(vm->domain, error);
    g_usleep(RUNNING_TIME);
    return resumed;
}

static bool save_and_load(Vm *vm, Checkpoint *start, GError **error)
{
    if (!vm_rewind(vm, start, error))
        return false;
    vm_commit_rewind(vm, start);

    CaptureCost cost;
    g_autoptr(Checkpoint) saved =
        run_briefly(vm, error) ? vm_capture(vm, CAPTURE_AND_STAY_PAUSED, &cost, error) : NULL;
    if (!saved)
        return false;
    vm_commit_capture(vm, saved);
    return run_briefly(vm, error) && vm_rewind(vm, saved, error) && run_briefly(vm, error);
}

bool vm_self_test(Hypervisor *hypervisor, const Machine *machine, Checkpoint *start, GError **error)
{
    g_autoptr(Vm) vm = vm_launch(hypervisor, machine, error);
    if (!vm)
        return false;
    vm->audited = true;
    if (save_and_load(vm, start, error))
        return true;
    g_prefix_error(error, "this build of QEMU failed the save-and-load test: ");
    return false;
}
