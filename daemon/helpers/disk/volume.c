/* A page keeps its slot for as long as its layer lasts: a trim only punches a hole there. So
 * however long a guest writes and trims, a layer has one slot and two records for a page at most.
 *
 * Locks, in the order taken:
 *   flush_lock  one flush at a time, and none while layers change
 *   shape_lock  shared for I/O; exclusive to change the base or the layers
 *   map_lock    the map, and what the working layer has gathered
 */
#include "daemon/helpers/disk/volume.h"

#include "daemon/store/layer.h"
#include "daemon/store/map.h"
#include "daemon/util/io.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* Writing back as we go keeps a flush, and so a pause, short. */
#define WRITEBACK_PAGES 256

typedef struct {
    uint64_t number;
    int fds[DISK_FD_COUNT];
    GArray *extents; /* the log */
    guint frozen;    /* extents that a flush has taken, and which can no longer grow */
    guint logged;
    uint64_t records; /* in the log's file, with the confirmations */
    uint32_t slots;
    uint32_t written_back;
    bool dirty;
} Layer;

struct Volume {
    PageSource source;
    GMutex flush_lock;
    GRWLock shape_lock;
    GMutex map_lock;
    Map *map;
    GHashTable *packs; /* PackId -> descriptor + 1 */
    GPtrArray *layers;
    uint64_t reserve;
    int sync_error; /* after a failed sync, the kernel may have dropped the data */
};

static PackId layer_pack(const Layer *layer)
{
    return LAST_PACK + 1 + (PackId)(layer->number % LAST_PACK);
}

static void layer_free(gpointer data)
{
    Layer *layer = data;
    for (int i = 0; i < DISK_FD_COUNT; i++)
        fd_close(&layer->fds[i]);
    g_array_unref(layer->extents);
    g_free(layer);
}

static Layer *working_layer(const Volume *volume)
{
    return volume->layers->len ? volume->layers->pdata[volume->layers->len - 1] : NULL;
}

static int fd_of(const Volume *volume, PackId pack)
{
    for (guint i = 0; i < volume->layers->len; i++) {
        const Layer *layer = volume->layers->pdata[i];
        if (layer_pack(layer) == pack)
            return layer->fds[DISK_FD_READ_PAGES];
    }
    return GPOINTER_TO_INT(g_hash_table_lookup(volume->packs, GUINT_TO_POINTER(pack))) - 1;
}

static bool read_slots(PageSource *source, PageRef first, size_t count, void *pages, GError **error)
{
    return io_read_at(fd_of((Volume *)source, ref_pack(first)), pages, count * PAGE_BYTES,
                      ref_slot(first) * PAGE_BYTES);
}

static void close_pack(gpointer fd)
{
    close(GPOINTER_TO_INT(fd) - 1);
}

Volume *volume_new(void)
{
    Volume *volume = g_new0(Volume, 1);
    volume->source.read = read_slots;
    volume->map = map_open(&volume->source, 0);
    volume->packs = g_hash_table_new_full(NULL, NULL, NULL, close_pack);
    volume->layers = g_ptr_array_new_with_free_func(layer_free);
    return volume;
}

void volume_free(Volume *volume)
{
    map_free(volume->map);
    g_hash_table_unref(volume->packs);
    g_ptr_array_unref(volume->layers);
    g_rw_lock_clear(&volume->shape_lock);
    g_free(volume);
}

void volume_set_reserve(Volume *volume, uint64_t bytes)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&volume->map_lock);
    volume->reserve = bytes;
}

static bool find(Volume *volume, uint64_t page, uint64_t limit, Extent *extent)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&volume->map_lock);
    return map_find(volume->map, page, limit, extent, NULL);
}

bool volume_read(Volume *volume, uint64_t page, uint64_t count, void *pages)
{
    g_autoptr(GRWLockReaderLocker) shared = g_rw_lock_reader_locker_new(&volume->shape_lock);
    Extent extent;
    for (uint64_t done = 0; done < count; done += extent.count)
        if (!find(volume, page + done, count - done, &extent) ||
            !extent_read(&volume->source, &extent, (char *)pages + done * PAGE_BYTES, NULL))
            return false;
    return true;
}

static bool apply(Volume *volume, const Layer *layer, Extent logged)
{
    if (logged.ref)
        logged.ref = page_ref(layer_pack(layer), ref_slot(logged.ref));
    return map_set(volume->map, &logged, NULL);
}

static bool record(Volume *volume, Layer *layer, Extent extent)
{
    guint count = layer->extents->len;
    Extent *last = count > layer->frozen ? &g_array_index(layer->extents, Extent, count - 1) : NULL;
    if (last && extent_continues(last, extent.page, extent.ref))
        last->count += extent.count;
    else
        g_array_append_val(layer->extents, extent);
    return apply(volume, layer, extent);
}

/* Only a write over slots that have no holes takes no space. */
static bool has_room(const Volume *volume, const Layer *layer, const Extent *old)
{
    struct statvfs space;
    int fd = layer->fds[DISK_FD_WRITE_PAGES];
    if (fstatvfs(fd, &space) < 0)
        return false;

    off_t start = (off_t)(ref_slot(old->ref) * PAGE_BYTES);
    bool fits = (uint64_t)space.f_bavail * space.f_frsize >= volume->reserve ||
                (ref_pack(old->ref) == layer_pack(layer) &&
                 lseek(fd, start, SEEK_HOLE) >= start + (off_t)(old->count * PAGE_BYTES));
    errno = ENOSPC;
    return fits;
}

/* `old` says where the pages lie now. */
static bool write_extent(Volume *volume, Layer *layer, const Extent *old, const void *pages)
{
    int fd = layer->fds[DISK_FD_WRITE_PAGES];
    uint64_t size = old->count * PAGE_BYTES;
    bool in_layer = ref_pack(old->ref) == layer_pack(layer);
    layer->dirty |= pages || old->ref;

    if (!pages && in_layer)
        return io_punch(fd, ref_slot(old->ref) * PAGE_BYTES, size);
    if (!pages)
        return !old->ref || record(volume, layer, (Extent){ old->page, old->count, 0 });
    if (!has_room(volume, layer, old))
        return false;
    if (in_layer)
        return io_write_at(fd, pages, size, ref_slot(old->ref) * PAGE_BYTES);

    if (old->count > UINT32_MAX - layer->slots) {
        errno = ENOSPC;
        return false;
    }
    if (!io_write_at(fd, pages, size, layer->slots * PAGE_BYTES))
        return false;
    Extent added = { old->page, old->count, page_ref(LAYER_PACK, layer->slots) };
    layer->slots += old->count;
    return record(volume, layer, added);
}

bool volume_write(Volume *volume, uint64_t page, uint64_t count, const void *pages)
{
    g_autoptr(GRWLockReaderLocker) shared = g_rw_lock_reader_locker_new(&volume->shape_lock);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&volume->map_lock);
    Layer *layer = working_layer(volume);
    errno = EROFS;
    if (!layer)
        return false;

    Extent old;
    for (uint64_t done = 0; done < count; done += old.count)
        if (!map_find(volume->map, page + done, count - done, &old, NULL) ||
            !write_extent(volume, layer, &old,
                          pages ? (const char *)pages + done * PAGE_BYTES : NULL))
            return false;

    uint64_t start = layer->written_back;
    uint64_t waiting = layer->slots - start;
    if (waiting >= WRITEBACK_PAGES) {
        layer->written_back = layer->slots;
        g_clear_pointer(&locked, g_mutex_locker_free);
        sync_file_range(layer->fds[DISK_FD_WRITE_PAGES], (off_t)(start * PAGE_BYTES),
                        (off_t)(waiting * PAGE_BYTES), SYNC_FILE_RANGE_WRITE);
    }
    return true;
}

static bool sync_file(Volume *volume, int fd)
{
    if (!volume->sync_error && fdatasync(fd) < 0)
        volume->sync_error = errno;
    errno = volume->sync_error;
    return !volume->sync_error;
}

/* With flush_lock held. */
static bool flush(Volume *volume)
{
    Layer *layer = working_layer(volume);
    if (!layer)
        return true;

    g_mutex_lock(&volume->map_lock);
    bool dirty = layer->dirty;
    guint count = layer->extents->len - layer->logged;
    g_autofree Extent *extents =
        count ? g_memdup2(&g_array_index(layer->extents, Extent, layer->logged),
                          count * sizeof(Extent))
              : NULL;
    layer->frozen = layer->extents->len;
    layer->dirty = false;
    g_mutex_unlock(&volume->map_lock);

    int log = layer->fds[DISK_FD_LOG];
    if ((dirty || volume->sync_error) && !sync_file(volume, layer->fds[DISK_FD_WRITE_PAGES]))
        return false;
    if (!count)
        return true;
    if (!layer_log_write(log, layer->records, extents, count) || !sync_file(volume, log))
        return false;
    layer->logged += count;
    layer->records += count;

    /* The flush holds without it, and the next one confirms this batch too. */
    layer->records += layer_log_confirm(log, layer->records);
    return true;
}

bool volume_flush(Volume *volume)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&volume->flush_lock);
    return flush(volume);
}

bool volume_next_layer(Volume *volume, uint64_t number, int fds[DISK_FD_COUNT])
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&volume->flush_lock);
    g_autoptr(GRWLockWriterLocker) alone = g_rw_lock_writer_locker_new(&volume->shape_lock);
    if (!flush(volume))
        return false;

    Layer *sealed = working_layer(volume);
    if (sealed) {
        fd_close(&sealed->fds[DISK_FD_WRITE_PAGES]);
        fd_close(&sealed->fds[DISK_FD_LOG]);
    }

    Layer *layer = g_new(Layer, 1);
    *layer = (Layer){ .number = number, .extents = g_array_new(FALSE, FALSE, sizeof(Extent)) };
    for (int i = 0; i < DISK_FD_COUNT; i++)
        layer->fds[i] = g_steal_fd(&fds[i]);
    g_ptr_array_add(volume->layers, layer);
    return true;
}

bool volume_rebase(Volume *volume, const DiskBase *base, int *pack_fds, size_t n_packs,
                   uint64_t first_layer)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&volume->flush_lock);
    g_autoptr(GRWLockWriterLocker) alone = g_rw_lock_writer_locker_new(&volume->shape_lock);
    g_hash_table_remove_all(volume->packs);
    for (size_t i = 0; i < n_packs; i++)
        g_hash_table_insert(volume->packs, GUINT_TO_POINTER(base->packs[i]),
                            GINT_TO_POINTER(g_steal_fd(&pack_fds[i]) + 1));
    while (volume->layers->len && ((Layer *)volume->layers->pdata[0])->number < first_layer)
        g_ptr_array_remove_index(volume->layers, 0);

    map_free(volume->map);
    volume->map = map_open(&volume->source, base->root);
    for (guint i = 0; i < volume->layers->len; i++) {
        const Layer *layer = volume->layers->pdata[i];
        for (guint j = 0; j < layer->extents->len; j++)
            /* Half a disk must never be served. What was flushed is safe in the layers. */
            if (!apply(volume, layer, g_array_index(layer->extents, Extent, j)))
                g_error("cannot read the disk's map: %s", g_strerror(errno));
    }
    return true;
}
