#include "daemon/store/pack.h"

#include "daemon/util/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <xxh_x86dispatch.h>

#define MAX_OPEN_PACKS 512

Checksum page_checksum(const Store *store, const void *page)
{
    return XXH3_128bits_withSecret(page, PAGE_BYTES, store->header.secret,
                                   sizeof store->header.secret);
}

uint64_t pack_trailer_pages(uint64_t slots)
{
    return (slots * sizeof(Checksum) + sizeof(PackFooter) + PAGE_BYTES - 1) / PAGE_BYTES;
}

GArray *pack_list(Store *store, GError **error)
{
    g_auto(GStrv) names = directory_list(store->packs_directory, error);
    if (!names)
        return NULL;

    GArray *packs = g_array_new(FALSE, FALSE, sizeof(PackId));
    for (char **name = names; *name; name++) {
        guint64 number;
        if (strspn(*name, "0123456789abcdef") == 8 && strlen(*name) == 8 &&
            g_ascii_string_to_unsigned(*name, 16, 1, LAST_PACK, &number, NULL))
            g_array_append_vals(packs, &(PackId){ (PackId)number }, 1);
    }
    return packs;
}

void pack_list_drop_unfinished(Store *store, GArray *packs)
{
    for (guint i = packs->len; i-- > 0;)
        if (g_hash_table_contains(store->unfinished,
                                  GUINT_TO_POINTER(g_array_index(packs, PackId, i))))
            g_array_remove_index_fast(packs, i);
}

bool pack_read_at(const Pack *pack, void *data, size_t size, uint64_t offset, GError **error)
{
    return io_read_at(pack->fd, data, size, offset) ||
           fail_damaged(error, pack->id, "%s", g_strerror(errno));
}

static bool read_footer(Pack *pack, const char *path, GError **error)
{
    struct stat status;
    PackFooter footer = { 0 };
    if (pack->fd < 0 && errno == ENOENT)
        return fail_damaged(error, pack->id, "its file is missing");
    if (pack->fd < 0 || fstat(pack->fd, &status) < 0)
        return fail_errno(error, "cannot open %s", path);
    if ((size_t)status.st_size >= sizeof footer &&
        !pack_read_at(pack, &footer, sizeof footer, status.st_size - sizeof footer, error))
        return false;

    pack->slots = footer.slots;
    return (memcmp(footer.magic, PACK_MAGIC, sizeof footer.magic) == 0 &&
            footer.version == PACK_VERSION && footer.id == pack->id && footer.slots <= UINT32_MAX &&
            (footer.slots + pack_trailer_pages(footer.slots)) * PAGE_BYTES ==
                (uint64_t)status.st_size) ||
           fail_damaged(error, pack->id, "bad footer");
}

Pack *pack_open(Store *store, PackId id, GError **error)
{
    g_mutex_lock(&store->lock);
    Pack *cached = g_hash_table_lookup(store->open_packs, GUINT_TO_POINTER(id));
    if (cached)
        g_atomic_rc_box_acquire(cached);
    g_mutex_unlock(&store->lock);
    if (cached)
        return cached;

    g_autofree char *path = store_pack_path(store, id);
    g_autoptr(Pack) pack = g_atomic_rc_box_new(Pack);
    *pack = (Pack){ .store = store, .id = id, .fd = open(path, O_RDONLY | O_CLOEXEC) };
    if (!read_footer(pack, path, error))
        return NULL;

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&store->lock);
    if (g_hash_table_size(store->open_packs) >= MAX_OPEN_PACKS)
        g_hash_table_remove_all(store->open_packs);
    g_hash_table_insert(store->open_packs, GUINT_TO_POINTER(id), g_atomic_rc_box_acquire(pack));
    return g_steal_pointer(&pack);
}

static void pack_clear(gpointer pack)
{
    fd_close(&((Pack *)pack)->fd);
}

void pack_unref(Pack *pack)
{
    g_atomic_rc_box_release_full(pack, pack_clear);
}

bool pack_read_checksums(Pack *pack, uint64_t slot, size_t count, Checksum *checksums,
                         GError **error)
{
    if (slot + count > pack->slots)
        return fail_damaged(error, pack->id, "too short");
    return pack_read_at(pack, checksums, count * sizeof(Checksum),
                        pack->slots * PAGE_BYTES + slot * sizeof(Checksum), error);
}

bool pack_read(Pack *pack, uint64_t slot, size_t count, void *pages, GError **error)
{
    g_autofree Checksum *checksums = g_new(Checksum, count);
    if (!pack_read_checksums(pack, slot, count, checksums, error) ||
        !pack_read_at(pack, pages, count * PAGE_BYTES, slot * PAGE_BYTES, error))
        return false;

    for (size_t i = 0; i < count; i++)
        if (!XXH128_isEqual(checksums[i],
                            page_checksum(pack->store, (char *)pages + i * PAGE_BYTES)))
            return fail_damaged(error, pack->id, "slot %" PRIu64 " fails its checksum", slot + i);
    return true;
}
