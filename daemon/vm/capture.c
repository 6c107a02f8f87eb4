/* Captures a running VM.
 *
 * Changed pages are stored while the guest runs. The pause takes only the device state and the
 * pages written since, and holds them in memory; checksums, writes and syncs come after it. */
#include "daemon/helpers/ram/protocol.h"
#include "daemon/util/bitmap.h"
#include "daemon/util/fault.h"
#include "daemon/util/io.h"
#include "daemon/vm/internal.h"

#define PAGES_IN(bytes) ((bytes) / PAGE_BYTES)

/* So few pages are quicker taken in the pause than twice. */
#define FEW_PAGES PAGES_IN(1 * MIB)

/* A pass over this many takes long enough for the guest to write much again. */
#define MANY_PAGES PAGES_IN(32 * MIB)
#define MAX_PASSES 5

#define MAX_HELD_PAGES PAGES_IN(32 * MIB)
#define MAX_SETTLING_TRIES 20

typedef struct {
    Vm *vm;
    CaptureMode mode;
    CheckpointWriter *writer;
    NewLayer *layer;
    uint64_t *pending; /* pages that the writer lacks */
    GByteArray *held;  /* their contents, once taken in the pause */
    GBytes *devices;
    GArray *digests;
    bool responsive;
} Capture;

static void capture_clear(Capture *capture)
{
    g_clear_pointer(&capture->writer, writer_free);
    g_clear_pointer(&capture->layer, layer_close);
    g_clear_pointer(&capture->pending, g_free);
    g_clear_pointer(&capture->held, g_byte_array_unref);
    g_clear_pointer(&capture->devices, g_bytes_unref);
    g_clear_pointer(&capture->digests, g_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Capture, capture_clear)

static uint64_t count_pending(const Capture *capture)
{
    return bitmap_count(capture->pending, ram_pages(capture->vm));
}

static bool store_pages(void *writer, uint64_t page, uint64_t count, const void *pages,
                        GError **error)
{
    return writer_put_pages(writer, PART_RAM, page, count, pages, error);
}

static bool store_pending(Capture *capture, GError **error)
{
    if (!ram_read(capture->vm, capture->pending, store_pages, capture->writer, error))
        return false;
    bitmap_fill(capture->pending, 0, ram_pages(capture->vm), false);
    return true;
}

static bool store_ahead(Capture *capture, GError **error)
{
    Vm *vm = capture->vm;
    RamState state;
    if (!ram_get_state(vm, &state, error))
        return false;
    capture->pending = ram_bitmap_new(vm, !state.on_base);
    if (!ram_scan(vm, RAM_SCAN_SINCE_BASE, capture->pending, error))
        return false;

    /* A guest that is being stopped gains nothing by running, and may be eating memory. */
    if (capture->mode == CAPTURE_AND_STAY_PAUSED)
        return true;

    /* Without exact tracking the pause reads every candidate anyway, so a pass ahead of it pays
     * only when there is much to write. */
    uint64_t count = count_pending(capture);
    if (!state.exact) {
        bool much_is_new = count > vm->old_candidates + MANY_PAGES;
        vm->old_candidates = count;
        return !much_is_new || store_pending(capture, error);
    }

    for (int pass = 0; pass < MAX_PASSES && count > FEW_PAGES; pass++) {
        if (!store_pending(capture, error))
            return false;
        if (count < MANY_PAGES)
            break;
        if (!ram_scan(vm, RAM_SCAN_SINCE_SCAN, capture->pending, error))
            return false;
        uint64_t before = count;
        count = count_pending(capture);
        if (count > before * 3 / 4)
            break; /* the guest writes as fast as we read */
    }
    return true;
}

static bool work_ahead(Capture *capture, GError **error)
{
    Vm *vm = capture->vm;
    capture->writer = writer_new(vm->hypervisor->store, vm->base, error);
    if (!capture->writer || !(capture->layer = layer_create(vm, error)) ||
        !disk_begin_flush(vm, error))
        return false;
    bool stored = store_ahead(capture, error);
    return disk_end_flush(vm, stored ? error : NULL) && stored &&
           fault_point("capture.ahead", error);
}

static bool hold_pages(void *held, uint64_t page, uint64_t count, const void *pages, GError **error)
{
    g_byte_array_append(held, pages, (guint)(count * PAGE_BYTES));
    return true;
}

static bool take_ram(Capture *capture, GError **error)
{
    Vm *vm = capture->vm;
    if (!ram_scan(vm, RAM_SCAN_SINCE_SCAN, capture->pending, error))
        return false;

    g_clear_pointer(&capture->held, g_byte_array_unref);
    uint64_t count = count_pending(capture);
    if (count > MAX_HELD_PAGES)
        return store_pending(capture, error);
    capture->held = g_byte_array_sized_new((guint)(count * PAGE_BYTES));
    return ram_read(vm, capture->pending, hold_pages, capture->held, error);
}

/* QEMU goes on moving the channel's bytes in and out of a paused guest's RAM. An agent that
 * answered the freeze has left none under way. Otherwise the device state, which counts each such
 * move, must be the same before and after RAM is read. */
static bool take_state(Capture *capture, GError **error)
{
    Vm *vm = capture->vm;
    capture->devices = devices_save(vm, error);
    for (int tries = 0; capture->devices && tries < MAX_SETTLING_TRIES; tries++) {
        if (!take_ram(capture, error))
            return false;
        g_clear_pointer(&capture->digests, g_array_unref);
        if (vm->audited && !(capture->digests = audit_digest_ram(vm, error)))
            return false;
        if (capture->responsive)
            return true;

        bool drained = channel_is_drained(vm->channel);
        g_autoptr(GBytes) earlier = capture->devices;
        capture->devices = devices_save(vm, error);
        if (capture->devices && drained && g_bytes_equal(earlier, capture->devices))
            return true;
    }
    return capture->devices && fail(error, ERROR_NODE, "the paused VM's devices keep changing");
}

static bool take_instant(Capture *capture, GError **error)
{
    Vm *vm = capture->vm;
    capture->responsive = channel_freeze(vm->channel);
    return domain_pause(vm->domain, error) && fault_point("capture.paused", error) &&
           take_state(capture, error) && layer_begin(vm, capture->layer, error) &&
           fault_point("capture.sealed", error);
}

bool vm_go_on(Vm *vm, GError **error)
{
    bool resumed = domain_resume(vm->domain, error);
    channel_thaw(vm->channel);
    return resumed;
}

static Checkpoint *finish(Capture *capture, uint64_t *added, GError **error)
{
    Vm *vm = capture->vm;
    const guint8 *held = capture->held ? capture->held->data : NULL;
    FOR_EACH_RUN (first, end, capture->pending, ram_pages(vm), true) {
        if (!store_pages(capture->writer, first, end - first, held, error))
            return NULL;
        held += (end - first) * PAGE_BYTES;
    }
    if (!writer_put_bytes(capture->writer, PART_DEVICES, capture->devices, error) ||
        !layers_apply(vm->hypervisor, &vm->record, vm->next_layer - 1, capture->writer, error))
        return NULL;

    g_autofree char *description = machine_describe(&vm->machine, capture->responsive);
    g_autoptr(Checkpoint) checkpoint = writer_finish(capture->writer, description, added, error);
    if (!checkpoint || (capture->digests && !audit_compare(capture->digests, checkpoint, error)))
        return NULL;
    return g_steal_pointer(&checkpoint);
}

Checkpoint *vm_capture(Vm *vm, CaptureMode mode, CaptureCost *cost, GError **error)
{
    g_auto(Capture) capture = { .vm = vm, .mode = mode };
    if (!work_ahead(&capture, error))
        return NULL;

    gint64 start = g_get_monotonic_time();
    bool taken = take_instant(&capture, error);
    if (mode == CAPTURE_AND_GO_ON)
        taken = vm_go_on(vm, taken ? error : NULL) && taken;
    cost->pause_us = g_get_monotonic_time() - start;

    Checkpoint *checkpoint = taken ? finish(&capture, &cost->added_bytes, error) : NULL;
    if (!checkpoint && mode == CAPTURE_AND_STAY_PAUSED)
        vm_go_on(vm, NULL);
    return checkpoint;
}
