/* Captures a running VM.
 *
 * Changed pages are stored while the guest runs. The pause takes only the device state and the
 * pages written since, and holds them in memory; checksums, writes and syncs come after it. */
#include "daemon/util/bitmap.h"
#include "daemon/util/fault.h"
#include "daemon/util/io.h"
#include "daemon/vm/draft.h"

/* A pass over this many takes long enough for the guest to write much again. */
#define MANY_PAGES (32 * MIB / PAGE_BYTES)
#define MAX_PASSES 5

#define MAX_HELD_PAGES (32 * MIB / PAGE_BYTES)
#define MAX_SETTLING_TRIES 20

typedef struct {
    Vm *vm;
    CaptureMode mode;
    Draft *draft;
    GByteArray *held; /* the draft's pending pages, once taken in the pause */
    GBytes *devices;
    GArray *digests;
    bool responsive;
    bool base_is_sound; /* so that the guest may run on its packs */
} Capture;

static void capture_clear(Capture *capture)
{
    g_clear_pointer(&capture->draft, draft_free);
    g_clear_pointer(&capture->held, g_byte_array_unref);
    g_clear_pointer(&capture->devices, g_bytes_unref);
    g_clear_pointer(&capture->digests, g_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Capture, capture_clear)

/* The pause reads every candidate anyway, so a pass before it pays only if much must be written. */
static bool catch_up_inexactly(Capture *capture, GError **error)
{
    Vm *vm = capture->vm;
    uint64_t count = draft_count_pending(capture->draft);
    bool much_is_new = count > vm->old_candidates + MANY_PAGES;
    vm->old_candidates = count;
    capture->base_is_sound =
        count > MAX_HELD_PAGES && capture->draft->ram.on_base && checkpoint_verify(vm->base, NULL);
    return !much_is_new || draft_store_pages(capture->draft, count, error);
}

static bool catch_up(Capture *capture, GError **error)
{
    Draft *draft = capture->draft;
    /* A guest that is being stopped gains nothing by running, and may be eating memory. */
    if (capture->mode == CAPTURE_AND_STAY_PAUSED || !draft_may_lack_many_pages(draft))
        return true;
    if (!draft_scan(draft, error))
        return false;
    if (!draft->ram.exact)
        return catch_up_inexactly(capture, error);

    uint64_t count = draft_count_pending(draft);
    for (int pass = 0; pass < MAX_PASSES && count > FEW_PAGES; pass++) {
        if (!draft_store_pages(draft, count, error))
            return false;
        if (count < MANY_PAGES && !draft_may_lack_many_pages(draft))
            break;
        if (!draft_scan(draft, error))
            return false;
        uint64_t before = count;
        count = draft_count_pending(draft);
        if (count > before * 3 / 4)
            break; /* the guest writes as fast as we read */
    }
    return true;
}

static bool prepare(Capture *capture, GError **error)
{
    Vm *vm = capture->vm;
    capture->draft = ahead_take(vm);
    /* A hung QEMU is noticed much sooner by its helper than by libvirt. */
    bool has_draft = capture->draft ? ram_get_state(vm, &capture->draft->ram, error)
                                    : (capture->draft = draft_new(vm, error)) != NULL;
    if (!has_draft || !disk_begin_flush(vm, error))
        return false;
    bool stored = catch_up(capture, error);
    return disk_end_flush(vm, stored ? error : NULL) && stored &&
           layer_await(capture->draft->next_layer, error) && fault_point("capture.ahead", error);
}

static bool hold_pages(void *held, uint64_t page, uint64_t count, const void *pages, GError **error)
{
    g_byte_array_append(held, pages, (guint)(count * PAGE_BYTES));
    return true;
}

static bool store_in_pause(Capture *capture, GError **error)
{
    Vm *vm = capture->vm;
    Draft *draft = capture->draft;
    g_autofree uint64_t *candidates = g_memdup2(draft->pending, bitmap_bytes(ram_pages(vm)));
    return draft_store_pages(draft, UINT64_MAX, error) &&
           (!capture->base_is_sound || !capture->responsive ||
            ram_give_back(vm, candidates, writer_map(draft->writer, PART_RAM), error));
}

static bool take_ram(Capture *capture, GError **error)
{
    Draft *draft = capture->draft;
    if (!draft_scan(draft, error))
        return false;

    g_clear_pointer(&capture->held, g_byte_array_unref);
    uint64_t count = draft_count_pending(draft);
    if (count > MAX_HELD_PAGES)
        return store_in_pause(capture, error);
    capture->held = g_byte_array_sized_new((guint)(count * PAGE_BYTES));
    return ram_read(capture->vm, draft->pending, hold_pages, capture->held, error);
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
           take_state(capture, error) && draft_seal_layer(capture->draft, error) &&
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
    Draft *draft = capture->draft;
    const guint8 *held = capture->held ? capture->held->data : NULL;
    FOR_EACH_RUN (first, end, draft->pending, ram_pages(vm), true) {
        if (!writer_put_pages(draft->writer, PART_RAM, first, end - first, held, error))
            return NULL;
        held += (end - first) * PAGE_BYTES;
    }
    if (!writer_put_bytes(draft->writer, PART_DEVICES, capture->devices, error) ||
        !draft_store_layers(draft, error))
        return NULL;

    g_autofree char *description = machine_describe(&vm->machine, capture->responsive);
    g_autoptr(Checkpoint) checkpoint = writer_finish(draft->writer, description, added, error);
    if (!checkpoint || (capture->digests && !audit_compare(capture->digests, checkpoint, error)))
        return NULL;
    return g_steal_pointer(&checkpoint);
}

Checkpoint *vm_capture(Vm *vm, CaptureMode mode, CaptureCost *cost, GError **error)
{
    g_auto(Capture) capture = { .vm = vm, .mode = mode };
    if (!prepare(&capture, error))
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
