#include "daemon/vm/draft.h"

#include "daemon/helpers/ram/protocol.h"
#include "daemon/util/bitmap.h"

Draft *draft_new(Vm *vm, GError **error)
{
    g_autoptr(Draft) draft = g_new(Draft, 1);
    *draft = (Draft){ .vm = vm,
                      .writer = writer_new(vm->hypervisor->store, vm->base, error),
                      .faults = vm->faults_at_base,
                      .first_layer = vm->record.first_layer };
    if (!draft->writer || !(draft->next_layer = layer_create(vm, error)) ||
        !ram_get_state(vm, &draft->ram, error))
        return NULL;
    draft->pending = ram_bitmap_new(vm, !draft->ram.on_base);
    return g_steal_pointer(&draft);
}

void draft_free(Draft *draft)
{
    g_clear_pointer(&draft->writer, writer_free);
    g_clear_pointer(&draft->next_layer, layer_close);
    g_free(draft->pending);
    g_free(draft);
}

bool draft_may_lack_many_pages(const Draft *draft)
{
    return !draft->ram.exact || ram_may_have_changed(draft->vm, draft->faults, FEW_PAGES) ||
           draft_count_pending(draft) > FEW_PAGES;
}

bool draft_scan(Draft *draft, GError **error)
{
    RamScan kind = draft->scanned ? RAM_SCAN_SINCE_SCAN : RAM_SCAN_SINCE_BASE;
    bool scanned = ram_scan(draft->vm, kind, draft->pending, error);
    draft->scanned = true;
    draft->faults = draft->vm->faults_at_scan;
    return scanned;
}

uint64_t draft_count_pending(const Draft *draft)
{
    return bitmap_count(draft->pending, ram_pages(draft->vm));
}

static bool store_run(void *context, uint64_t page, uint64_t count, const void *pages,
                      GError **error)
{
    Draft *draft = context;
    bitmap_fill(draft->pending, page, count, false);
    return writer_put_pages(draft->writer, PART_RAM, page, count, pages, error);
}

bool draft_store_pages(Draft *draft, uint64_t limit, GError **error)
{
    g_autofree uint64_t *chosen = ram_bitmap_new(draft->vm, false);
    FOR_EACH_RUN (first, end, draft->pending, ram_pages(draft->vm), true) {
        uint64_t count = MIN(end - first, limit);
        bitmap_fill(chosen, first, count, true);
        limit -= count;
    }
    if (!ram_read(draft->vm, chosen, store_run, draft, error))
        return false;
    writer_begin_sync(draft->writer);
    return true;
}

bool draft_seal_layer(Draft *draft, GError **error)
{
    g_autoptr(NewLayer) layer = g_steal_pointer(&draft->next_layer);
    return layer_begin(draft->vm, layer, error);
}

bool draft_store_layers(Draft *draft, GError **error)
{
    VmRecord lacking = draft->vm->record;
    lacking.first_layer = draft->first_layer;
    draft->first_layer = draft->vm->next_layer - 1;
    return layers_apply(draft->vm->hypervisor, &lacking, draft->first_layer, draft->writer, error);
}
