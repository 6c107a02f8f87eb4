/* Sets a paused VM's RAM to a checkpoint's.
 *
 * Mapped pages load lazily and are shared with every other VM that maps them, but each mapping
 * counts toward vm.max_map_count, beyond which QEMU crashes. So the longest runs are mapped, within
 * a budget, and the rest are copied.
 *
 * Collection relies on one rule here: a page that is still backed by a pack is backed by the very
 * slot that the VM's base names for it. */
#include "daemon/helpers/ram/protocol.h"
#include "daemon/store/map.h"
#include "daemon/util/bitmap.h"
#include "daemon/util/fault.h"
#include "daemon/util/io.h"
#include "daemon/vm/internal.h"
#include "daemon/vm/spans.h"

#include <signal.h>

#define MAX_MAPPINGS 16384

/* Pages that the guest wrote are in memory already, so copying over a few beats mapping them. */
#define MIN_REMAPPED_PAGES 32

/* Mapping a run takes as long as one capture needs to read this many pages. */
#define MIN_GIVEN_BACK_PAGES 8

static bool list_extents(const Vm *vm, const Checkpoint *target, const uint64_t *wanted,
                         GArray *extents, GError **error)
{
    g_autoptr(Map) map =
        map_open(store_source(target->store), target->manifest.parts[PART_RAM].root);
    Extent extent;
    FOR_EACH_RUN (first, end, wanted, ram_pages(vm), true)
        for (uint64_t page = first; page < end; page += extent.count) {
            if (!map_find(map, page, end - page, &extent, error))
                return false;
            g_array_append_val(extents, extent);
        }
    return true;
}

/* The shortest run to map, from `shortest` up, that stays within `budget`. A run may split the
 * mapping around it, and so costs two. */
static uint64_t choose_threshold(const GArray *extents, uint64_t shortest, uint64_t budget)
{
    for (;; shortest += shortest / 2 + 1) {
        uint64_t cost = 0;
        for (guint i = 0; i < extents->len; i++)
            cost += g_array_index(extents, Extent, i).count >= shortest ? 2 : 0;
        if (cost <= budget)
            return shortest;
    }
}

static bool send_placements(Vm *vm, PackId pack, const RamPlacement *placements, size_t count,
                            GError **error)
{
    auto_fd int fd = pack ? store_open_pack(vm->hypervisor->store, pack, error) : -1;
    Call call = { .operation = RAM_PLACE,
                  .body = placements,
                  .size = count * sizeof *placements,
                  .fds = &fd,
                  .n_fds = pack != 0 };
    return (!pack || fd >= 0) && link_call(vm->ram, &call, NULL, 0, error);
}

static bool place_extents(Vm *vm, GArray *extents, uint64_t threshold, GError **error)
{
    g_array_sort(extents, extent_compare_refs);
    g_autofree RamPlacement *placements = g_new(RamPlacement, extents->len);
    for (guint i = 0, first = 0; i < extents->len; i++) {
        const Extent *extent = &g_array_index(extents, Extent, i);
        placements[i] = (RamPlacement){ (uint32_t)extent->page, (uint32_t)extent->count,
                                        ref_slot(extent->ref), extent->count >= threshold };
        if (i + 1 < extents->len && ref_pack(extent[1].ref) == ref_pack(extent->ref))
            continue;
        if (!send_placements(vm, ref_pack(extent->ref), placements + first, i + 1 - first, error))
            return false;
        first = i + 1;
    }
    return true;
}

/* Drops the zeros from `extents`. */
static bool place_over_zeros(Vm *vm, GArray *extents, GError **error)
{
    for (guint i = extents->len; i-- > 0;)
        if (!g_array_index(extents, Extent, i).ref)
            g_array_remove_index_fast(extents, i);
    RamPlacement zeros = { .count = (uint32_t)ram_pages(vm), .mapped = true };
    return send_placements(vm, 0, &zeros, 1, error) &&
           place_extents(vm, extents, choose_threshold(extents, 1, MAX_MAPPINGS / 2), error);
}

static bool place_everything(Vm *vm, const Checkpoint *target, GError **error)
{
    g_autofree uint64_t *all = ram_bitmap_new(vm, true);
    g_autoptr(GArray) extents = g_array_new(FALSE, FALSE, sizeof(Extent));
    g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(Extent));
    g_autoptr(GArray) patches = g_array_new(FALSE, FALSE, sizeof(Extent));
    if (!list_extents(vm, target, all, extents, error))
        return false;

    /* The kernel reads the slot beneath a patch, which is another's and may be unreadable. */
    spans_join(extents, spans, patches);
    return (place_over_zeros(vm, spans, NULL) && fault_point("rewind.joined", NULL) &&
            place_extents(vm, patches, UINT64_MAX, NULL)) ||
           place_over_zeros(vm, extents, error);
}

static bool place_differences(Vm *vm, const Checkpoint *target, uint64_t budget, GError **error)
{
    g_autofree uint64_t *differing = ram_bitmap_new(vm, false);
    g_autoptr(GArray) extents = g_array_new(FALSE, FALSE, sizeof(Extent));
    return ram_scan(vm, RAM_SCAN_BEFORE_PLACING, differing, error) &&
           map_diff(store_source(target->store), vm->base->manifest.parts[PART_RAM].root,
                    target->manifest.parts[PART_RAM].root, differing, ram_pages(vm), error) &&
           list_extents(vm, target, differing, extents, error) &&
           place_extents(vm, extents, choose_threshold(extents, MIN_REMAPPED_PAGES, budget), error);
}

bool ram_place(Vm *vm, const Checkpoint *target, GError **error)
{
    RamState state;
    if (!ram_get_state(vm, &state, error))
        return false;

    vm->old_candidates = 0;
    return (state.on_base && state.mappings < MAX_MAPPINGS * 7 / 8
                ? place_differences(vm, target, MAX_MAPPINGS - state.mappings, error)
                : place_everything(vm, target, error)) &&
           fault_point("rewind.placed", error) && ram_set_base(vm, target, error);
}

static bool list_unchanged(const GArray *based, Map *captured, GArray *unchanged, GError **error)
{
    for (guint i = 0; i < based->len; i++) {
        const Extent *old = &g_array_index(based, Extent, i);
        Extent now;
        for (uint64_t done = 0; done < old->count; done += now.count) {
            if (!map_find(captured, old->page + done, old->count - done, &now, error))
                return false;
            if (now.ref == (old->ref ? old->ref + done : 0))
                g_array_append_val(unchanged, now);
        }
    }
    return true;
}

bool ram_give_back(Vm *vm, const uint64_t *candidates, Map *captured, GError **error)
{
    RamState state;
    g_autoptr(GArray) based = g_array_new(FALSE, FALSE, sizeof(Extent));
    g_autoptr(GArray) runs = g_array_new(FALSE, FALSE, sizeof(Extent));
    if (!ram_get_state(vm, &state, error) ||
        !list_extents(vm, vm->base, candidates, based, error) ||
        !list_unchanged(based, captured, runs, error))
        return false;

    /* Half of what is left, so that a long run still finds room next time. */
    uint64_t budget = (MAX_MAPPINGS / 2 - MIN(state.mappings, MAX_MAPPINGS / 2)) / 2;
    uint64_t threshold = choose_threshold(runs, MIN_GIVEN_BACK_PAGES, budget);
    for (guint i = runs->len; i-- > 0;) {
        uint64_t count = g_array_index(runs, Extent, i).count;
        if (count < threshold)
            g_array_remove_index_fast(runs, i);
        else
            vm->old_candidates -= MIN(count, vm->old_candidates);
    }
    if (!runs->len || (place_extents(vm, runs, threshold, error) &&
                       fault_point("capture.mapped", error) && ram_set_base(vm, vm->base, error)))
        return true;

    /* RAM holds what it held. But a helper that is still at work would map over new writes. */
    if (!ram_ping(vm, NULL))
        link_signal(vm->ram, SIGKILL);
    return false;
}
