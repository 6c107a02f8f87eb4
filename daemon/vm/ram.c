#include "daemon/helpers/ram/protocol.h"
#include "daemon/util/bitmap.h"
#include "daemon/util/io.h"
#include "daemon/vm/internal.h"

#define TIMEOUT_S 30
#define BATCH_PAGES 32

/* Fields of /proc/PID/stat, counted from the program's name. */
#define STAT_MINOR_FAULTS 8
#define STAT_MAJOR_FAULTS 10

uint64_t ram_pages(const Vm *vm)
{
    return vm->machine.size.ram_mb * MIB / PAGE_BYTES;
}

uint64_t *ram_bitmap_new(const Vm *vm, bool value)
{
    uint64_t *bitmap = g_malloc0(bitmap_bytes(ram_pages(vm)));
    if (value)
        bitmap_fill(bitmap, 0, ram_pages(vm), true);
    return bitmap;
}

bool ram_connect(Vm *vm, GError **error)
{
    vm->ram = link_open("QEMU's RAM helper", vm->directory, VM_RAM_SOCKET, RAM_PROTOCOL_VERSION,
                        TIMEOUT_S, 0, error);
    return vm->ram != NULL;
}

bool ram_get_state(Vm *vm, RamState *state, GError **error)
{
    RamStatus status;
    if (!link_call(vm->ram, &(Call){ .operation = RAM_STATUS }, &status, sizeof status, error))
        return false;
    *state = (RamState){ vm->base && status.base == vm->base->id, status.exact, status.mappings };
    return true;
}

bool ram_ping(Vm *vm, GError **error)
{
    return link_call(vm->ram, &(Call){ .operation = RAM_STATUS, .is_prompt = true },
                     &(RamStatus){ 0 }, sizeof(RamStatus), error);
}

static uint64_t count_faults(const Vm *vm)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/stat", vm->ram->pid);
    g_autofree char *text = NULL;
    const char *name_end = g_file_get_contents(path, &text, NULL, NULL) ? strrchr(text, ')') : NULL;
    g_auto(GStrv) fields = g_strsplit(name_end ? name_end : "", " ", STAT_MAJOR_FAULTS + 2);
    return g_strv_length(fields) > STAT_MAJOR_FAULTS
               ? g_ascii_strtoull(fields[STAT_MINOR_FAULTS], NULL, 10) +
                     g_ascii_strtoull(fields[STAT_MAJOR_FAULTS], NULL, 10)
               : 0;
}

bool ram_may_have_changed(const Vm *vm, uint64_t faults, uint64_t pages)
{
    return !faults || count_faults(vm) - faults > pages;
}

bool ram_scan(Vm *vm, int kind, uint64_t *bitmap, GError **error)
{
    vm->faults_at_scan = count_faults(vm);
    g_autofree uint64_t *found = ram_bitmap_new(vm, false);
    if (!link_call(vm->ram, &(Call){ .operation = RAM_SCAN, .argument = kind }, found,
                   bitmap_bytes(ram_pages(vm)), error))
        return false;
    bitmap_merge(bitmap, found, ram_pages(vm));
    return true;
}

bool ram_read(Vm *vm, const uint64_t *bitmap, RamConsumer consume, void *context, GError **error)
{
    uint64_t pages = ram_pages(vm);
    Call call = { .operation = RAM_READ, .body = bitmap, .size = bitmap_bytes(pages) };
    if (!link_call(vm->ram, &call, NULL, 0, error))
        return false;

    /* A batch spans runs, so that scattered pages do not take a system call each. */
    char batch[BATCH_PAGES][PAGE_BYTES];
    uint64_t unread = bitmap_count(bitmap, pages);
    uint64_t held = 0;
    uint64_t used = 0;
    FOR_EACH_RUN (first, end, bitmap, pages, true)
        for (uint64_t page = first, count; page < end; page += count, used += count) {
            if (used == held) {
                used = 0;
                held = MIN(unread, BATCH_PAGES);
                unread -= held;
                if (!link_read(vm->ram, batch, held * PAGE_BYTES, error))
                    return false;
            }
            count = MIN(end - page, held - used);
            if (!consume(context, page, count, batch[used], error)) {
                link_abandon(vm->ram);
                return false;
            }
        }
    return true;
}

bool ram_set_base(Vm *vm, const Checkpoint *base, GError **error)
{
    vm->faults_at_base = vm->faults_at_scan;
    Call call = { .operation = RAM_SET_BASE, .argument = base->id };
    return link_call(vm->ram, &call, NULL, 0, error);
}
