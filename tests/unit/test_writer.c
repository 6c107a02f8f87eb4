#include "daemon/store/layer.h"
#include "daemon/store/map.h"
#include "daemon/util/files.h"
#include "tests/unit/support/layers.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* A manifest, and a trailer for its pack. */
#define EMPTY_CHECKPOINT_BYTES (2 * PAGE_BYTES)

static uint64_t finish_and_measure(CheckpointWriter *writer)
{
    uint64_t added;
    checkpoint_release(MUST(writer_finish(writer, "", &added, &no_error)));
    writer_free(writer);
    return added;
}

static void unchanged_pages_and_zeros_take_no_space(void)
{
    Contents ram = { 0 };
    g_autoptr(Store) store = open_store();
    g_autoptr(Checkpoint) base = change(store, NULL, PART_RAM, &ram, 100, 600);
    uint64_t before = store_space(store);
    CheckpointWriter *writer = begin(store, base);
    put(writer, PART_RAM, &ram, 0, MODEL_PAGES);
    g_assert_cmpuint(finish_and_measure(writer), ==, EMPTY_CHECKPOINT_BYTES);
    g_assert_cmpuint(store_space(store) - before, ==, EMPTY_CHECKPOINT_BYTES);
}

static void reports_the_space_that_it_added(void)
{
    Contents ram = { 0 };
    g_autoptr(Store) store = open_store();
    CheckpointWriter *writer = begin(store, NULL);
    stamp_anew(ram.pages, 700);
    put(writer, PART_RAM, &ram, 0, 700);
    uint64_t added = finish_and_measure(writer);
    g_assert_cmpuint(added, ==, store_space(store));
}

static void bytes_replace_a_whole_part(void)
{
    const size_t sizes[] = { 3 * PAGE_BYTES + 1, 2 * PAGE_BYTES, PAGE_BYTES - 1, 0, 1 };
    g_autoptr(Store) store = open_store();
    g_autoptr(Checkpoint) last = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        g_autoptr(Checkpoint) base = last;
        g_autoptr(GBytes) bytes = g_bytes_new_take(g_strnfill(sizes[i], (char)('a' + i)), sizes[i]);
        CheckpointWriter *writer = begin(store, base);
        MUST(writer_put_bytes(writer, PART_DEVICES, bytes, &no_error));
        last = finish(writer);

        g_autoptr(GBytes) read = MUST(checkpoint_read_all(last, PART_DEVICES, &no_error));
        g_assert_true(g_bytes_equal(read, bytes));
        g_assert_cmpint(last->manifest.parts[PART_DEVICES].root != 0, ==, sizes[i] != 0);
    }
}

static void an_emptied_part_is_zeros(void)
{
    Contents ram = { 0 };
    g_autoptr(Store) store = open_store();
    g_autoptr(Checkpoint) base = change(store, NULL, PART_RAM, &ram, 0, 10);
    CheckpointWriter *writer = begin(store, base);
    writer_empty_part(writer, PART_RAM);
    g_autoptr(Checkpoint) emptied = finish(writer);
    assert_part(emptied, PART_RAM, &(Contents){ 0 });
}

static void refuses_a_description_that_does_not_fit(void)
{
    GError *error = NULL;
    g_autoptr(Store) store = open_store();
    g_autoptr(CheckpointWriter) writer = begin(store, NULL);
    g_autofree char *machine = g_strnfill(sizeof((Manifest *)NULL)->machine, 'x');
    g_assert_null(writer_finish(writer, machine, NULL, &error));
    assert_failure(&error, "too long");
}

/* Reads the disk as its server does: from the packs that the manifest lists, and no others. */
typedef struct {
    PageSource source;
    const Checkpoint *checkpoint;
} ListedPacks;

static bool read_listed(PageSource *source, PageRef first, size_t count, void *pages,
                        GError **error)
{
    const Checkpoint *checkpoint = ((ListedPacks *)source)->checkpoint;
    PageSource *store = store_source(checkpoint->store);
    for (uint32_t i = 0; i < checkpoint->manifest.n_disk_packs; i++)
        if (checkpoint->manifest.disk_packs[i].pack == ref_pack(first))
            return store->read(store, first, count, pages, error);
    return fail(error, ERROR_INTERNAL, "pack %u is not listed", ref_pack(first));
}

static void assert_disk_is_servable(const Checkpoint *checkpoint, const Contents *disk)
{
    ListedPacks listed = { { read_listed }, checkpoint };
    g_autoptr(Map) map = map_open(&listed.source, checkpoint->manifest.parts[PART_DISK].root);
    for (uint64_t page = 0; page < MODEL_PAGES; page++) {
        Extent extent;
        char data[PAGE_BYTES];
        MUST(map_find(map, page, 1, &extent, &no_error));
        MUST(extent_read(&listed.source, &extent, data, &no_error));
        assert_pages(data, disk->pages + page, 1);
    }
}

/* Each generation leaves a live page in a pack of its own. */
static Checkpoint *grow_disk(Store *store, Contents *disk, uint64_t generations)
{
    Checkpoint *last = NULL;
    for (uint64_t i = 0; i < generations; i++) {
        g_autoptr(Checkpoint) base = last;
        last = change(store, base, PART_DISK, disk, i * 7 % MODEL_PAGES, 1);
        g_assert_cmpuint(last->manifest.n_disk_packs, <=, MAX_DISK_PACKS);
    }
    return last;
}

static void a_disk_of_many_generations_stays_within_its_packs(void)
{
    Contents disk = { 0 };
    g_autoptr(Store) store = open_store();
    g_autoptr(Checkpoint) last = grow_disk(store, &disk, 2 * MAX_DISK_PACKS + 20);
    MUST(collect(store, &no_error));
    g_assert_cmpuint(count_packs(store), ==, last->manifest.n_disk_packs);
    assert_disk_is_servable(last, &disk);
}

static void a_fold_moves_map_nodes_too(void)
{
    Stamp stamps[2];
    stamp_anew(stamps, 2);
    g_autofree char *pages = pages_of(stamps, 2);
    g_autoptr(Store) store = open_store();
    g_autoptr(Checkpoint) last = NULL;

    /* Each later pack keeps just a leaf, whose data is in a first pack too large to fold. */
    const uint64_t leaf_pages = PAGE_BYTES / sizeof(PageRef);
    const uint64_t leaves = 2 * MAX_DISK_PACKS + 100;
    CheckpointWriter *writer = begin(store, NULL);
    writer_set_size(writer, PART_DISK, leaves * leaf_pages * PAGE_BYTES);
    for (uint64_t leaf = 0; leaf < leaves; leaf++)
        MUST(writer_put_pages(writer, PART_DISK, leaf * leaf_pages, 2, pages, &no_error));
    last = finish(writer);

    memset(pages, 0, PAGE_BYTES);
    for (uint64_t leaf = 0; leaf < MAX_DISK_PACKS + 10; leaf++) {
        g_autoptr(Checkpoint) base = last;
        writer = MUST(writer_new(store, base, &no_error));
        MUST(writer_put_pages(writer, PART_DISK, leaf * leaf_pages, 1, pages, &no_error));
        last = finish(writer);
    }
    g_assert_cmpuint(last->manifest.n_disk_packs, <, MAX_DISK_PACKS);
    assert_disk_is_servable(
        last, &(Contents){ .pages = { [1] = stamps[1], [513] = stamps[1], [1025] = stamps[1] } });
}

static void a_fold_makes_room_for_linked_layers(void)
{
    Contents disk = { 0 };
    g_autoptr(Store) store = open_store();
    g_autoptr(Checkpoint) base = grow_disk(store, &disk, MAX_DISK_PACKS - 1);
    g_assert_cmpuint(base->manifest.n_disk_packs, ==, MAX_DISK_PACKS - 1);

    /* Each layer rewrites the base's pages as they are, so that the base's packs stay in use. */
    for (uint64_t number = 0; number < 3; number++) {
        uint64_t first = number * LARGE_LAYER_PAGES;
        for (uint64_t page = first; page < first + LARGE_LAYER_PAGES; page++)
            if (!disk.pages[page])
                stamp_anew(disk.pages + page, 1);
        write_layer(number, &disk, first, LARGE_LAYER_PAGES);
    }
    g_autoptr(Checkpoint) folded = commit_layers(store, base, 0, 3);
    g_assert_true(layer_is_in_store(2));
    g_assert_cmpuint(folded->manifest.n_disk_packs, <, MAX_DISK_PACKS);
    assert_disk_is_servable(folded, &disk);
}

static Contents write_large_layer(void)
{
    Contents disk = { 0 };
    stamp_anew(disk.pages, LARGE_LAYER_PAGES);
    write_layer(0, &disk, 0, LARGE_LAYER_PAGES);
    return disk;
}

static void a_large_layer_is_linked(void)
{
    Contents disk = write_large_layer();
    g_autoptr(Store) store = open_store();
    g_autoptr(Checkpoint) checkpoint = commit_layers(store, NULL, 0, 1);
    g_assert_true(layer_is_in_store(0));
    remove_layer(0);
    assert_part(checkpoint, PART_DISK, &disk);
}

static void a_layer_that_someone_can_still_write_is_copied(void)
{
    Contents disk = write_large_layer();
    auto_fd int kept = open_layer_file(0, "pages", O_WRONLY);
    g_autoptr(Store) store = open_store();
    g_autoptr(Checkpoint) checkpoint = commit_layers(store, NULL, 0, 1);
    MUST(io_write(kept, "changed", 7));
    assert_part(checkpoint, PART_DISK, &disk);
}

static void a_layer_of_mostly_dead_slots_costs_only_the_live(void)
{
    const uint32_t rewrites = 200;
    auto_fd int log = open_layer_file(0, "log", O_WRONLY);
    for (uint32_t i = 0; i <= rewrites; i++) {
        Extent all = { 0, MODEL_PAGES, page_ref(LAYER_PACK, i * MODEL_PAGES) };
        MUST(layer_log_write(log, i, &all, 1));
    }

    Contents disk;
    stamp_anew(disk.pages, MODEL_PAGES);
    g_autofree char *data = pages_of(disk.pages, MODEL_PAGES);
    int pages = open_layer_file(0, "pages", O_WRONLY);
    MUST(io_write_at(pages, data, MODEL_PAGES * PAGE_BYTES, rewrites * MODEL_PAGES * PAGE_BYTES));
    close(pages);

    g_autoptr(Store) store = open_store();
    g_autoptr(Checkpoint) checkpoint = commit_layers(store, NULL, 0, 1);
    assert_part(checkpoint, PART_DISK, &disk);
    g_assert_cmpuint(store_space(store), <, (MODEL_PAGES + 20) * PAGE_BYTES);
}

static void refuses_a_layer_shorter_than_its_log(void)
{
    GError *error = NULL;
    write_large_layer();
    MUST(truncate("0.pages", (LARGE_LAYER_PAGES - 1) * PAGE_BYTES) == 0);
    g_autoptr(Store) store = open_store();
    g_autoptr(CheckpointWriter) writer = begin(store, NULL);
    g_assert_false(put_layer(writer, 0, &error));
    assert_failure(&error, "cannot read a disk layer");
}

static void a_half_made_layer_does_not_block_those_before_it(void)
{
    Contents disk = write_large_layer();
    close(open_layer_file(1, "log", O_WRONLY));
    g_autoptr(Store) store = open_store();
    g_autoptr(Checkpoint) checkpoint = commit_layers(store, NULL, 0, 2);
    assert_part(checkpoint, PART_DISK, &disk);
}

static void a_layer_can_be_committed_twice(void)
{
    Contents disk = write_large_layer();
    g_autoptr(Store) store = open_store();
    g_autoptr(Checkpoint) first = commit_layers(store, NULL, 0, 1);
    g_autoptr(Checkpoint) second = commit_layers(store, NULL, 0, 1);
    assert_part(first, PART_DISK, &disk);
    assert_part(second, PART_DISK, &disk);
}

static int syncs_until_failure;

static bool count_down_to_failure(int fd)
{
    return !g_atomic_int_dec_and_test(&syncs_until_failure);
}

static void a_commit_that_fails_at_any_sync_can_be_repeated(void)
{
    Contents disk = write_large_layer();
    g_autoptr(Store) store = open_store();
    g_autoptr(Checkpoint) checkpoint = NULL;
    for (int step = 1; !checkpoint; step++) {
        MUST(collect(store, &no_error));
        g_assert_cmpuint(count_packs(store), ==, 0);

        GError *error = NULL;
        syncs_until_failure = step;
        on_sync = count_down_to_failure;
        CheckpointWriter *writer = begin(store, NULL);
        MUST(put_layer(writer, 0, &no_error));
        checkpoint = writer_finish(writer, "", NULL, &error);
        writer_free(writer);
        on_sync = NULL;
        g_assert_cmpint(checkpoint != NULL, ==, syncs_until_failure > 0);
        if (!checkpoint)
            assert_failure(&error, "cannot sync");
    }
    assert_part(checkpoint, PART_DISK, &disk);
}

static void a_failed_write_fails_the_checkpoint(void)
{
    GError *error = NULL;
    Contents ram = { 0 };
    stamp_anew(ram.pages, 100);
    g_autoptr(Store) store = open_store();
    g_autoptr(CheckpointWriter) writer = begin(store, NULL);
    put(writer, PART_RAM, &ram, 0, 100);
    limit_file_size(50 * PAGE_BYTES);
    Checkpoint *checkpoint = writer_finish(writer, "", NULL, &error);
    limit_file_size(RLIM_INFINITY);
    g_assert_null(checkpoint);
    assert_failure(&error, "cannot write to the store");
}

static Store *synced_store;
static _Atomic uint64_t synced_bytes;
static _Atomic bool both_named;

static bool add_up_synced_bytes(int fd)
{
    struct stat status;
    MUST(fstat(fd, &status) == 0);
    if (S_ISDIR(status.st_mode))
        both_named |= count_packs(synced_store) == 2;
    else
        synced_bytes += (uint64_t)status.st_size;
    return true;
}

static void every_pack_is_synced_whole_and_so_is_its_name(void)
{
    write_large_layer();
    g_autoptr(Store) store = open_store();
    synced_store = store;
    on_sync = add_up_synced_bytes;
    g_autoptr(Checkpoint) checkpoint = commit_layers(store, NULL, 0, 1);
    g_assert_cmpuint(count_packs(store), ==, 2);
    g_assert_true(both_named);
    g_assert_cmpuint(synced_bytes, ==, store_space(store));
}

RUN_TESTS(TEST(unchanged_pages_and_zeros_take_no_space), TEST(reports_the_space_that_it_added),
          TEST(bytes_replace_a_whole_part), TEST(an_emptied_part_is_zeros),
          TEST(refuses_a_description_that_does_not_fit),
          TEST(a_disk_of_many_generations_stays_within_its_packs), TEST(a_fold_moves_map_nodes_too),
          TEST(a_fold_makes_room_for_linked_layers), TEST(a_large_layer_is_linked),
          TEST(a_layer_that_someone_can_still_write_is_copied),
          TEST(a_layer_of_mostly_dead_slots_costs_only_the_live),
          TEST(refuses_a_layer_shorter_than_its_log),
          TEST(a_half_made_layer_does_not_block_those_before_it),
          TEST(a_layer_can_be_committed_twice),
          TEST(a_commit_that_fails_at_any_sync_can_be_repeated),
          TEST(a_failed_write_fails_the_checkpoint),
          TEST(every_pack_is_synced_whole_and_so_is_its_name))
