/* A VM's layers are the files NAME.NUMBER.pages and NAME.NUMBER.log, numbered without gaps. The log
 * is made last, and a layer exists if its log does. */
#include "daemon/helpers/disk/protocol.h"
#include "daemon/store/layer.h"
#include "daemon/util/bitmap.h"
#include "daemon/util/fault.h"
#include "daemon/util/files.h"
#include "daemon/vm/internal.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

G_STATIC_ASSERT(G_N_ELEMENTS(((NewLayer *)NULL)->fds) == DISK_FD_COUNT);

static char *layer_path(const Hypervisor *hypervisor, const VmRecord *record, uint64_t number,
                        const char *kind)
{
    return g_strdup_printf("%s/%s.%" PRIu64 ".%s", hypervisor->layers_dir, record->name, number,
                           kind);
}

static gpointer sync_names(gpointer directory)
{
    GError *error = NULL;
    directory_sync(directory, &error);
    return error;
}

NewLayer *layer_create(Vm *vm, GError **error)
{
    g_autofree char *pages = layer_path(vm->hypervisor, &vm->record, vm->next_layer, "pages");
    g_autofree char *log = layer_path(vm->hypervisor, &vm->record, vm->next_layer, "log");
    g_autoptr(NewLayer) layer = g_new(NewLayer, 1);
    *layer = (NewLayer){ { -1, -1, -1 } };

    /* The files may be there already, empty, from an operation that failed. */
    int *fds = layer->fds;
    if ((fds[DISK_FD_WRITE_PAGES] = file_open(pages, O_WRONLY | O_CREAT, error)) < 0 ||
        (fds[DISK_FD_READ_PAGES] = file_open(pages, O_RDONLY, error)) < 0 ||
        (fds[DISK_FD_LOG] = file_open(log, O_WRONLY | O_CREAT, error)) < 0 ||
        !fault_point("layer.created", error))
        return NULL;
    layer->syncer = g_thread_new("layer", sync_names, vm->hypervisor->layers_dir);
    return g_steal_pointer(&layer);
}

bool layer_await(NewLayer *layer, GError **error)
{
    GError *failure = layer->syncer ? g_thread_join(g_steal_pointer(&layer->syncer)) : NULL;
    if (failure)
        g_propagate_error(error, failure);
    return !failure;
}

static void close_fds(NewLayer *layer)
{
    for (int i = 0; i < DISK_FD_COUNT; i++)
        fd_close(&layer->fds[i]);
}

void layer_close(NewLayer *layer)
{
    layer_await(layer, NULL);
    close_fds(layer);
    g_free(layer);
}

bool layer_begin(Vm *vm, NewLayer *layer, GError **error)
{
    if (!layer_await(layer, error))
        return false;

    /* Without an answer the plugin may still have taken it, so the number is spent either way. */
    Call call = { .operation = DISK_NEXT_LAYER,
                  .argument = vm->next_layer++,
                  .fds = layer->fds,
                  .n_fds = DISK_FD_COUNT };
    bool begun = link_call(vm->disk, &call, NULL, 0, error);
    close_fds(layer);
    return begun;
}

uint64_t layers_end(const Hypervisor *hypervisor, const VmRecord *record)
{
    for (uint64_t number = record->first_layer;; number++) {
        g_autofree char *log = layer_path(hypervisor, record, number, "log");
        if (!g_file_test(log, G_FILE_TEST_EXISTS))
            return number;
    }
}

bool layers_apply(const Hypervisor *hypervisor, const VmRecord *record, uint64_t end,
                  CheckpointWriter *writer, GError **error)
{
    for (uint64_t number = record->first_layer; number < end; number++) {
        g_autofree char *pages = layer_path(hypervisor, record, number, "pages");
        g_autofree char *log = layer_path(hypervisor, record, number, "log");
        if (!writer_put_layer(writer, pages, log, error))
            return false;
    }
    return true;
}

bool vm_mark_disk_writes(Vm *vm, uint64_t *bitmap, GError **error)
{
    if (!disk_begin_flush(vm, error) || !disk_end_flush(vm, error))
        return false;

    uint64_t slots;
    uint64_t pages = vm->base->manifest.parts[PART_DISK].bytes / PAGE_BYTES;
    g_autofree char *path = layer_path(vm->hypervisor, &vm->record, vm->next_layer - 1, "log");
    auto_fd int log = file_open(path, O_RDONLY, error);
    g_autoptr(GArray) extents = log < 0 ? NULL : layer_log_read(log, pages, &slots, error);
    for (guint i = 0; extents && i < extents->len; i++) {
        const Extent *extent = &g_array_index(extents, Extent, i);
        bitmap_fill(bitmap, extent->page, extent->count, true);
    }
    return extents != NULL;
}

static void remove_file(char *path)
{
    tree_remove(path);
    g_free(path);
}

typedef struct {
    Hypervisor *hypervisor;
    VmRecord record;
    uint64_t end;
} Removal;

static void remove_now(gpointer data)
{
    g_autofree Removal *removal = data;
    for (uint64_t number = removal->record.first_layer; number < removal->end; number++) {
        remove_file(layer_path(removal->hypervisor, &removal->record, number, "pages"));
        remove_file(layer_path(removal->hypervisor, &removal->record, number, "log"));
    }
    /* Collection passes over a pack for as long as it is also a layer. */
    store_note_garbage(removal->hypervisor->store);
}

void layers_remove(Hypervisor *hypervisor, const VmRecord *record, uint64_t end)
{
    Removal removal = { hypervisor, *record, end };
    if (record->first_layer < end)
        hypervisor_defer(hypervisor, remove_now, g_memdup2(&removal, sizeof removal));
}

void vm_remove_layers(Hypervisor *hypervisor, const VmRecord *dead)
{
    if (dead->name[0])
        layers_remove(hypervisor, dead, layers_end(hypervisor, dead) + 1);
}

uint64_t vm_layer_bytes(const Hypervisor *hypervisor, const VmRecord *record)
{
    uint64_t bytes = 0;
    uint64_t end = layers_end(hypervisor, record);
    for (uint64_t number = record->first_layer; number < end; number++) {
        g_autofree char *pages = layer_path(hypervisor, record, number, "pages");
        struct stat status;
        if (stat(pages, &status) == 0)
            bytes += (uint64_t)status.st_blocks * 512;
    }
    return bytes;
}

bool layers_remove_orphans(Hypervisor *hypervisor, GHashTable *recorded, GError **error)
{
    g_auto(GStrv) files = directory_list(hypervisor->layers_dir, error);
    for (char **file = files; file && *file; file++) {
        g_auto(GStrv) fields = g_strsplit(*file, ".", 3);
        if (g_strv_length(fields) != 3)
            continue;
        const VmRecord *record = g_hash_table_lookup(recorded, fields[0]);
        if (!record || g_ascii_strtoull(fields[1], NULL, 10) < record->first_layer)
            remove_file(g_build_filename(hypervisor->layers_dir, *file, NULL));
    }
    return files != NULL;
}

Checkpoint *vm_rescue_disk(Hypervisor *hypervisor, Checkpoint *base, const VmRecord *dead,
                           MachineSize size, GError **error)
{
    Machine old;
    g_autoptr(CheckpointWriter) writer = writer_new(hypervisor->store, base, error);
    if (!writer || !machine_parse(base->manifest.machine, &old, NULL, error))
        return NULL;

    writer_empty_part(writer, PART_RAM);
    writer_empty_part(writer, PART_DEVICES);
    writer_set_size(writer, PART_RAM, size.ram_mb * MIB);
    writer_set_size(writer, PART_DISK, size.disk_gb * GIB);
    if (dead->name[0] &&
        !layers_apply(hypervisor, dead, layers_end(hypervisor, dead), writer, error))
        return NULL;

    Machine machine = hypervisor_machine(hypervisor, size, old.boot);
    g_autofree char *description = machine_describe(&machine, true);
    return writer_finish(writer, description, NULL, error);
}
