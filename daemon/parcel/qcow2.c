/* The image's clusters come in sections, each of whose size is known from the start. */
#include "daemon/parcel/qcow2.h"

#include "daemon/store/map.h"
#include "daemon/util/bitmap.h"
#include "daemon/util/qcow2.h"

#include <endian.h>

#define CLUSTER_BYTES (UINT64_C(1) << CLUSTER_BITS)
#define CLUSTER_PAGES (CLUSTER_BYTES / PAGE_BYTES)
#define ENTRIES (CLUSTER_BYTES / sizeof(uint64_t))
#define REFCOUNTS (CLUSTER_BYTES / sizeof(uint16_t))
#define USED_ONCE (UINT64_C(1) << 63)

typedef enum {
    HEADER,
    L1,
    REFCOUNT_TABLE,
    REFCOUNT_BLOCKS,
    L2,
    DATA,
    END
} Section;

typedef struct {
    Checkpoint *checkpoint;
    Map *map;
    uint64_t disk_clusters;
    uint64_t *has_data; /* a bit for each of those */
    uint64_t starts[END + 1];

    uint64_t next; /* cluster of the image */
    uint64_t next_table;
    uint64_t next_data;
    uint64_t tables_named;
    uint64_t data_named;
    size_t sent;
    union {
        char bytes[CLUSTER_BYTES];
        Qcow2Header header;
        uint64_t entries[ENTRIES];
        uint16_t refcounts[REFCOUNTS];
    } cluster;
} Image;

static uint64_t divide_up(uint64_t count, uint64_t each)
{
    return (count + each - 1) / each;
}

static uint64_t offset_of(const Image *image, Section section, uint64_t cluster)
{
    return (image->starts[section] + cluster) << CLUSTER_BITS;
}

static uint64_t first_with_data(const Image *image, uint64_t from)
{
    return bitmap_find(image->has_data, image->disk_clusters, from, true);
}

static bool needs_table(const Image *image, uint64_t table)
{
    uint64_t end = MIN((table + 1) * ENTRIES, image->disk_clusters);
    return bitmap_find(image->has_data, end, table * ENTRIES, true) < end;
}

static bool find_data(Image *image, GError **error)
{
    uint64_t pages = image->disk_clusters * CLUSTER_PAGES;
    Extent extent;
    for (uint64_t page = 0; page < pages; page += extent.count) {
        if (!map_find(image->map, page, pages - page, &extent, error))
            return false;
        uint64_t first = page / CLUSTER_PAGES;
        if (extent.ref)
            bitmap_fill(image->has_data, first,
                        divide_up(page + extent.count, CLUSTER_PAGES) - first, true);
    }
    return true;
}

static void place_sections(Image *image)
{
    uint64_t tables = divide_up(image->disk_clusters, ENTRIES);
    uint64_t sizes[END] = { [HEADER] = 1,
                            [L1] = divide_up(tables, ENTRIES),
                            [DATA] = bitmap_count(image->has_data, image->disk_clusters) };
    for (uint64_t table = 0; table < tables; table++)
        sizes[L2] += needs_table(image, table);

    /* The reference counts must count their own clusters too. */
    do {
        sizes[REFCOUNT_TABLE] = divide_up(++sizes[REFCOUNT_BLOCKS], ENTRIES);
        for (Section section = HEADER; section < END; section++)
            image->starts[section + 1] = image->starts[section] + sizes[section];
    } while (sizes[REFCOUNT_BLOCKS] * REFCOUNTS < image->starts[END]);
}

static Qcow2Header make_header(const Image *image)
{
    uint64_t table_clusters = image->starts[REFCOUNT_BLOCKS] - image->starts[REFCOUNT_TABLE];
    return (Qcow2Header){ .magic = QCOW2_MAGIC,
                          .version = htobe32(2),
                          .cluster_bits = htobe32(CLUSTER_BITS),
                          .disk_size = htobe64(image->disk_clusters << CLUSTER_BITS),
                          .l1_size = htobe32(divide_up(image->disk_clusters, ENTRIES)),
                          .l1_offset = htobe64(offset_of(image, L1, 0)),
                          .refcount_table_offset = htobe64(offset_of(image, REFCOUNT_TABLE, 0)),
                          .refcount_table_clusters = htobe32(table_clusters) };
}

static void fill_l1(Image *image, uint64_t cluster)
{
    for (uint64_t i = 0; i < ENTRIES; i++)
        if (needs_table(image, cluster * ENTRIES + i))
            image->cluster.entries[i] =
                htobe64(USED_ONCE | offset_of(image, L2, image->tables_named++));
}

static void fill_refcount_table(Image *image, uint64_t cluster)
{
    uint64_t blocks = image->starts[L2] - image->starts[REFCOUNT_BLOCKS];
    for (uint64_t i = 0; i < ENTRIES && cluster * ENTRIES + i < blocks; i++)
        image->cluster.entries[i] =
            htobe64(offset_of(image, REFCOUNT_BLOCKS, cluster * ENTRIES + i));
}

static void fill_refcounts(Image *image, uint64_t block)
{
    for (uint64_t i = 0; i < REFCOUNTS && block * REFCOUNTS + i < image->starts[END]; i++)
        image->cluster.refcounts[i] = htobe16(1);
}

static void fill_l2(Image *image)
{
    uint64_t first = first_with_data(image, image->next_table * ENTRIES) / ENTRIES * ENTRIES;
    for (uint64_t i = 0; i < ENTRIES && first + i < image->disk_clusters; i++)
        if (bitmap_has(image->has_data, first + i))
            image->cluster.entries[i] =
                htobe64(USED_ONCE | offset_of(image, DATA, image->data_named++));
    image->next_table = first / ENTRIES + 1;
}

static bool fill_data(Image *image, GError **error)
{
    uint64_t cluster = first_with_data(image, image->next_data);
    image->next_data = cluster + 1;
    return map_read(image->map, cluster * CLUSTER_PAGES, CLUSTER_PAGES, image->cluster.bytes,
                    error);
}

static bool make_cluster(Image *image, GError **error)
{
    Section section = HEADER;
    while (image->next >= image->starts[section + 1])
        section++;
    uint64_t cluster = image->next++ - image->starts[section];
    image->sent = 0;
    if (section == DATA)
        return fill_data(image, error);

    memset(&image->cluster, 0, sizeof image->cluster);
    if (section == HEADER)
        image->cluster.header = make_header(image);
    else if (section == L1)
        fill_l1(image, cluster);
    else if (section == REFCOUNT_TABLE)
        fill_refcount_table(image, cluster);
    else if (section == REFCOUNT_BLOCKS)
        fill_refcounts(image, cluster);
    else
        fill_l2(image);
    return true;
}

static gssize image_read(void *context, void *data, size_t size, GError **error)
{
    Image *image = context;
    if (image->sent == CLUSTER_BYTES && image->next < image->starts[END] &&
        !make_cluster(image, error))
        return -1;

    size = MIN(size, CLUSTER_BYTES - image->sent);
    memcpy(data, image->cluster.bytes + image->sent, size);
    image->sent += size;
    return (gssize)size;
}

static void image_free(void *context)
{
    g_autofree Image *image = context;
    g_free(image->has_data);
    map_free(image->map);
    checkpoint_release(image->checkpoint);
}

bool qcow2_save(Checkpoint *checkpoint, Source *source, GError **error)
{
    Image *image = g_new0(Image, 1);
    image->checkpoint = checkpoint_ref(checkpoint);
    image->map =
        map_open(store_source(checkpoint->store), checkpoint->manifest.parts[PART_DISK].root);
    image->disk_clusters = checkpoint->manifest.parts[PART_DISK].bytes >> CLUSTER_BITS;
    image->has_data = g_malloc0(bitmap_bytes(image->disk_clusters));
    image->sent = CLUSTER_BYTES;
    if (!find_data(image, error)) {
        image_free(image);
        return false;
    }

    place_sections(image);
    *source = (Source){ image, image_read, image_free };
    return true;
}
