/* Works on a VM's draft in the background, so that the next capture finds little left to do.
 *
 * A round seals and checksums the disk's layer, stores the written pages, and syncs. The guest may
 * change both again, so all rounds between two captures share one budget. */
#include "daemon/util/fault.h"
#include "daemon/util/io.h"
#include "daemon/vm/draft.h"

/* The disk server holds each layer open until the next capture. */
#define MAX_LAYERS 32

#define CANCEL_TIMEOUT (5 * G_TIME_SPAN_SECOND)
#define CANCEL_POLL_US 200

static uint64_t budget(const Vm *vm)
{
    return vm->hypervisor->config->write_ahead_mb * MIB;
}

static uint64_t unstored_layer_bytes(const Vm *vm)
{
    VmRecord unstored = vm->record;
    if (vm->ahead.draft)
        unstored.first_layer = vm->ahead.draft->first_layer;
    return vm_layer_bytes(vm->hypervisor, &unstored);
}

static bool layer_is_worth_sealing(const Vm *vm)
{
    uint64_t bytes = unstored_layer_bytes(vm);
    return vm->next_layer - vm->record.first_layer < MAX_LAYERS &&
           bytes >= FEW_PAGES * PAGE_BYTES && vm->ahead.spent + bytes <= budget(vm);
}

/* Without exact tracking, the pause would read each page again. */
static bool store_ram(Vm *vm, GError **error)
{
    Draft *draft = vm->ahead.draft;
    if (!draft->ram.exact)
        return true;
    if (!draft_scan(draft, error))
        return false;
    uint64_t count = MIN(draft_count_pending(draft), (budget(vm) - vm->ahead.spent) / PAGE_BYTES);
    vm->ahead.spent += count * PAGE_BYTES;
    return draft_store_pages(draft, count, error);
}

/* A layer stays where it is, but what the guest writes over it now needs space of its own. */
static bool store_disk(Vm *vm, GError **error)
{
    Draft *draft = vm->ahead.draft;
    if (!layer_is_worth_sealing(vm))
        return true;
    vm->ahead.spent = MIN(vm->ahead.spent + unstored_layer_bytes(vm), budget(vm));

    /* Flushed first, since the guest's I/O waits while the layers change. */
    return disk_begin_flush(vm, error) && disk_end_flush(vm, error) &&
           draft_seal_layer(draft, error) && draft_store_layers(draft, error) &&
           (draft->next_layer = layer_create(vm, error));
}

static gpointer work_round(gpointer data)
{
    Vm *vm = data;
    GError *error = NULL;
    fault_count_apart("ahead");
    if (store_disk(vm, &error) && store_ram(vm, &error))
        writer_await_sync(vm->ahead.draft->writer, &error);
    g_atomic_int_set(&vm->ahead.busy, false);
    return error;
}

/* Only a capture is worth reporting a failure to, and it will meet the same cause itself. */
static void finish_round(Vm *vm)
{
    g_autoptr(GError) failure =
        vm->ahead.thread ? g_thread_join(g_steal_pointer(&vm->ahead.thread)) : NULL;
    if (failure) {
        g_clear_pointer(&vm->ahead.draft, draft_free);
        vm->ahead.spent = budget(vm);
    }
}

Draft *ahead_take(Vm *vm)
{
    finish_round(vm);
    vm->ahead.spent = 0;
    return g_steal_pointer(&vm->ahead.draft);
}

bool ahead_cancel(Vm *vm, GError **error)
{
    if (vm->ahead.draft)
        writer_cancel(vm->ahead.draft->writer);
    for (gint64 deadline = g_get_monotonic_time() + CANCEL_TIMEOUT; vm_is_writing_ahead(vm);) {
        if (g_get_monotonic_time() > deadline)
            return fail(error, ERROR_NODE, "QEMU or the disk server does not answer");
        g_usleep(CANCEL_POLL_US);
    }
    g_autoptr(Draft) dropped = ahead_take(vm);
    return true;
}

static bool has_work(const Vm *vm)
{
    uint64_t faults = vm->ahead.draft ? vm->ahead.draft->faults : vm->faults_at_base;
    return vm->ahead.spent < budget(vm) &&
           (layer_is_worth_sealing(vm) ||
            (vm->hypervisor->host.exact_tracking && ram_may_have_changed(vm, faults, FEW_PAGES)));
}

/* Until the next capture, or the room that this makes would be filled again at once. */
static bool give_way(Vm *vm, GError **error)
{
    if (!ahead_cancel(vm, error))
        return false;
    vm->ahead.spent = budget(vm);
    return true;
}

bool vm_write_ahead(Vm *vm, GError **error)
{
    if (!store_check_room(vm->hypervisor->store, budget(vm), NULL))
        return !vm->ahead.draft || give_way(vm, error);
    if (vm_is_writing_ahead(vm))
        return true;

    finish_round(vm);
    if (!has_work(vm))
        return true;
    fault_count_apart("ahead");
    bool ready =
        vm_ping(vm, error) && (vm->ahead.draft || (vm->ahead.draft = draft_new(vm, error)));
    fault_count_apart(NULL);
    if (!ready)
        return false;

    g_atomic_int_set(&vm->ahead.busy, true);
    vm->ahead.thread = g_thread_new("ahead", work_round, vm);
    return true;
}

bool vm_is_writing_ahead(const Vm *vm)
{
    return g_atomic_int_get(&vm->ahead.busy);
}

bool vm_draft_is_in_the_way(const Vm *vm)
{
    return g_atomic_pointer_get(&vm->ahead.draft) &&
           !store_check_room(vm->hypervisor->store, budget(vm), NULL);
}
