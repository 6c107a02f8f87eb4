#include "tests/unit/support/model.h"

#include "daemon/store/pack.h"

void stamp_anew(Stamp *stamps, uint64_t count)
{
    static Stamp last;
    for (uint64_t i = 0; i < count; i++)
        stamps[i] = ++last;
}

static void fill_page(char *page, Stamp stamp)
{
    memset(page, (uint8_t)stamp, PAGE_BYTES);
    memcpy(page + PAGE_BYTES - sizeof stamp, &stamp, sizeof stamp);
}

char *pages_of(const Stamp *stamps, uint64_t count)
{
    char *pages = g_malloc(count * PAGE_BYTES);
    for (uint64_t i = 0; i < count; i++)
        fill_page(pages + i * PAGE_BYTES, stamps[i]);
    return pages;
}

void assert_pages(const void *pages, const Stamp *stamps, uint64_t count)
{
    char expected[PAGE_BYTES];
    for (uint64_t i = 0; i < count; i++) {
        fill_page(expected, stamps[i]);
        if (memcmp((const char *)pages + i * PAGE_BYTES, expected, PAGE_BYTES) != 0)
            g_error("page %" G_GUINT64_FORMAT " does not hold stamp %u", i, stamps[i]);
    }
}

Extent random_range(uint64_t pages)
{
    uint64_t page = random_below(pages);
    uint64_t longest = random_below(10) ? 8 : pages / 2;
    return (Extent){ page, 1 + random_below(MIN(longest, pages - page)), 0 };
}

Store *open_store(void)
{
    return MUST(store_open("store", &(StoreStamp){ .id = "0123456789ab" }, 0, &no_error));
}

char *pack_path(PackId id)
{
    return g_strdup_printf("store/packs/%08x", id);
}

guint count_packs(Store *store)
{
    g_autoptr(GArray) packs = MUST(pack_list(store, &no_error));
    return packs->len;
}

uint64_t store_space(Store *store)
{
    g_autoptr(GArray) packs = MUST(pack_list(store, &no_error));
    uint64_t bytes = 0;
    for (guint i = 0; i < packs->len; i++) {
        g_autofree char *path = pack_path(g_array_index(packs, PackId, i));
        bytes += file_space(path);
    }
    return bytes;
}

static GArray *list_no_roots(void *context, GError **error)
{
    return g_array_new(FALSE, FALSE, sizeof(CheckpointId));
}

bool collect(Store *store, GError **error)
{
    return store_collect(store, list_no_roots, NULL, error);
}

CheckpointWriter *begin(Store *store, Checkpoint *base)
{
    CheckpointWriter *writer = MUST(writer_new(store, base, &no_error));
    writer_set_size(writer, PART_RAM, MODEL_PAGES * PAGE_BYTES);
    writer_set_size(writer, PART_DISK, MODEL_PAGES * PAGE_BYTES);
    return writer;
}

Checkpoint *finish(CheckpointWriter *writer)
{
    Checkpoint *checkpoint = MUST(writer_finish(writer, "a machine", NULL, &no_error));
    writer_free(writer);
    return checkpoint;
}

void put(CheckpointWriter *writer, Part part, const Contents *contents, uint64_t page,
         uint64_t count)
{
    g_autofree char *pages = pages_of(contents->pages + page, count);
    MUST(writer_put_pages(writer, part, page, count, pages, &no_error));
}

Checkpoint *change(Store *store, Checkpoint *base, Part part, Contents *contents, uint64_t page,
                   uint64_t count)
{
    CheckpointWriter *writer = begin(store, base);
    stamp_anew(contents->pages + page, count);
    put(writer, part, contents, page, count);
    return finish(writer);
}

void assert_part(const Checkpoint *checkpoint, Part part, const Contents *contents)
{
    static char pages[MODEL_PAGES][PAGE_BYTES];
    MUST(checkpoint_read(checkpoint, part, 0, MODEL_PAGES, pages, &no_error));
    assert_pages(pages, contents->pages, MODEL_PAGES);
}
