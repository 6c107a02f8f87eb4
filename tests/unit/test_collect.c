#include "daemon/util/io.h"
#include "tests/unit/support/layers.h"

#include <sys/mman.h>

#define MAX_VERSIONS 8

/* Room for a few map nodes, a manifest and checksums. */
#define OVERHEAD_BYTES (16 * PAGE_BYTES)

typedef struct {
    Checkpoint *checkpoint;
    Contents parts[PART_DISK + 1];
} Version;

static void assert_version(const Version *version)
{
    for (Part part = 0; part <= PART_DISK; part++)
        assert_part(version->checkpoint, part, &version->parts[part]);
}

static void edit_at_random(CheckpointWriter *writer, Version *version)
{
    Part part = random_below(2) ? PART_RAM : PART_DISK;
    Contents *contents = &version->parts[part];
    Extent range = random_range(MODEL_PAGES);
    uint64_t kind = random_below(5); /* 1 rewrites the pages as they are */
    if (kind == 0)
        memset(contents->pages + range.page, 0, range.count * sizeof(Stamp));
    else if (kind > 1)
        stamp_anew(contents->pages + range.page, range.count);

    if (part == PART_RAM) {
        put(writer, part, contents, range.page, range.count);
        return;
    }
    write_layer(0, contents, range.page, range.count);
    MUST(put_layer(writer, 0, &no_error));
    remove_layer(0);
}

/* Derives checkpoints from random others, and lets go of one for each: perhaps its own base, before
 * it is written. Calls `pause` wherever a collection could come between. */
static void grow_random_tree(Store *store, int steps, void (*pause)(Store *store))
{
    g_autofree Version *versions = g_new0(Version, MAX_VERSIONS);
    for (int step = 0; step < steps; step++) {
        Version child = versions[random_below(MAX_VERSIONS)];
        CheckpointWriter *writer = begin(store, child.checkpoint);
        Version *place = &versions[random_below(MAX_VERSIONS)];
        if (place->checkpoint) {
            assert_version(place);
            checkpoint_release(place->checkpoint);
        }
        for (int edit = 0; edit < 6; edit++)
            edit_at_random(writer, &child);
        pause(store);
        child.checkpoint = finish(writer);
        *place = child;
        pause(store);
    }

    for (int i = 0; i < MAX_VERSIONS; i++)
        if (versions[i].checkpoint) {
            assert_version(&versions[i]);
            checkpoint_release(versions[i].checkpoint);
            pause(store);
        }
}

static void collect_now(Store *store)
{
    MUST(collect(store, &no_error));
}

static void a_random_tree_keeps_its_survivors_and_leaves_nothing(void)
{
    g_autoptr(Store) store = open_store();
    grow_random_tree(store, 100, collect_now);
    g_assert_cmpuint(count_packs(store), ==, 0);
}

static gint stopping;

static gpointer collect_without_rest(gpointer store)
{
    while (!g_atomic_int_get(&stopping))
        collect_now(store);
    return NULL;
}

static void yield(Store *store)
{
    g_thread_yield();
}

static void collection_on_another_thread_harms_no_writer(void)
{
    g_autoptr(Store) store = open_store();
    GThread *collector = g_thread_new("collector", collect_without_rest, store);
    grow_random_tree(store, 100, yield);
    g_atomic_int_set(&stopping, true);
    g_thread_join(collector);
    collect_now(store);
    g_assert_cmpuint(count_packs(store), ==, 0);
}

/* Replaces `*checkpoint`, and collects. */
static void overwrite(Checkpoint **checkpoint, Contents *ram, uint64_t page, uint64_t count)
{
    Checkpoint *old = *checkpoint;
    *checkpoint = change(old->store, old, PART_RAM, ram, page, count);
    checkpoint_release(old);
    collect_now((*checkpoint)->store);
}

static void dead_slots_of_a_live_pack_return_each_time(void)
{
    Contents ram = { 0 };
    g_autoptr(Store) store = open_store();
    g_autoptr(Checkpoint) checkpoint = change(store, NULL, PART_RAM, &ram, 0, 900);
    g_autofree char *path = pack_path(ref_pack(checkpoint->id));
    for (uint64_t dead = 290; dead < 900; dead += 290) {
        overwrite(&checkpoint, &ram, dead - 289, 289);
        g_assert_cmpuint(file_space(path), <, (900 - dead) * PAGE_BYTES + OVERHEAD_BYTES);
        assert_part(checkpoint, PART_RAM, &ram);
    }
}

static void a_guest_keeps_the_pages_that_it_wrote_over_a_dead_pack(void)
{
    Contents ram = { 0 };
    g_autoptr(Store) store = open_store();
    g_autoptr(Checkpoint) checkpoint = change(store, NULL, PART_RAM, &ram, 0, 1);
    auto_fd int pack = store_open_pack(store, ref_pack(checkpoint->id), &no_error);
    char *mapped = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE, pack, 0);
    MUST(mapped != MAP_FAILED);
    Stamp written = ram.pages[0];
    *(volatile char *)mapped = mapped[0];

    overwrite(&checkpoint, &ram, 0, 1);
    g_assert_cmpuint(count_packs(store), ==, 1);
    assert_pages(mapped, &written, 1);
    munmap(mapped, PAGE_BYTES);
}

static GArray *list_one_root(void *id, GError **error)
{
    return g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(CheckpointId)), id, 1);
}

static void a_listed_root_is_kept(void)
{
    Contents ram = { 0 };
    g_autoptr(Store) store = open_store();
    g_autoptr(Checkpoint) checkpoint = change(store, NULL, PART_RAM, &ram, 0, 10);
    CheckpointId id = checkpoint->id;
    checkpoint_release(checkpoint);
    MUST(store_collect(store, list_one_root, &id, &no_error));
    checkpoint = MUST(checkpoint_open(store, id, &no_error));
    assert_part(checkpoint, PART_RAM, &ram);
}

static Store *open_store_with_garbage(void)
{
    Store *store = open_store();
    checkpoint_release(finish(begin(store, NULL)));
    return store;
}

static void assert_frees_nothing(Store *store, StoreListRoots list, void *context, const char *why)
{
    GError *error = NULL;
    uint64_t before = store_space(store);
    g_assert_false(store_collect(store, list, context, &error));
    assert_failure(&error, why);
    g_assert_cmpuint(store_space(store), ==, before);
}

static GArray *fail_to_list(void *context, GError **error)
{
    fail(error, ERROR_INTERNAL, "no roots today");
    return NULL;
}

static void frees_nothing_without_the_roots(void)
{
    g_autoptr(Store) store = open_store_with_garbage();
    assert_frees_nothing(store, fail_to_list, NULL, "no roots today");
}

static void frees_nothing_past_a_damaged_node_or_manifest(void)
{
    Contents ram = { 0 };
    g_autoptr(Store) store = open_store_with_garbage();
    g_autoptr(Checkpoint) checkpoint = change(store, NULL, PART_RAM, &ram, 0, 10);
    g_autofree char *path = pack_path(ref_pack(checkpoint->id));
    for (uint64_t slot = 10; slot <= ref_slot(checkpoint->id); slot++) {
        uint64_t at = slot * PAGE_BYTES + random_below(PAGE_BYTES);
        flip_bit(path, at, 0);
        assert_frees_nothing(store, list_one_root, &checkpoint->id, "fails its checksum");
        flip_bit(path, at, 0);
    }
}

static void frees_nothing_until_the_generation_is_durable(void)
{
    g_autoptr(Store) store = open_store_with_garbage();
    g_autoptr(Checkpoint) checkpoint = finish(begin(store, NULL));
    on_sync = refuse_sync;
    assert_frees_nothing(store, list_one_root, &checkpoint->id, "cannot sync");
}

static void a_linked_layer_is_spared_and_tried_again(void)
{
    Contents disk = { 0 };
    stamp_anew(disk.pages, LARGE_LAYER_PAGES);
    write_layer(0, &disk, 0, LARGE_LAYER_PAGES);
    stamp_anew(disk.pages, 100);
    write_layer(1, &disk, 0, 100);
    g_autoptr(Store) store = open_store();
    g_autoptr(Checkpoint) checkpoint = commit_layers(store, NULL, 0, 2);

    uint64_t whole = store_space(store);
    collect_now(store);
    g_assert_cmpuint(store_space(store), ==, whole);

    remove_layer(0);
    g_assert_true(store_has_garbage(store));
    collect_now(store);
    g_assert_cmpuint(store_space(store), ==, whole - 100 * PAGE_BYTES);
    assert_part(checkpoint, PART_DISK, &disk);
}

static void a_release_is_noted_until_the_next_collection(void)
{
    g_autoptr(Store) store = open_store();
    Checkpoint *checkpoint = finish(begin(store, NULL));
    collect_now(store);
    g_assert_false(store_has_garbage(store));
    checkpoint_release(checkpoint);
    g_assert_true(store_has_garbage(store));
}

static void files_that_are_not_packs_are_left_alone(void)
{
    const char *paths[] = { "store/packs/notes", "store/packs/deadbeef", "store/packs/0000ABCD" };
    g_autoptr(Store) store = open_store();
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
        MUST(g_file_set_contents(paths[i], "kept", -1, &no_error));
    collect_now(store);
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
        g_assert_cmpuint(file_size(paths[i]), ==, 4);
}

RUN_TESTS(TEST(a_random_tree_keeps_its_survivors_and_leaves_nothing),
          TEST(collection_on_another_thread_harms_no_writer),
          TEST(dead_slots_of_a_live_pack_return_each_time),
          TEST(a_guest_keeps_the_pages_that_it_wrote_over_a_dead_pack), TEST(a_listed_root_is_kept),
          TEST(frees_nothing_without_the_roots),
          TEST(frees_nothing_past_a_damaged_node_or_manifest),
          TEST(frees_nothing_until_the_generation_is_durable),
          TEST(a_linked_layer_is_spared_and_tried_again),
          TEST(a_release_is_noted_until_the_next_collection),
          TEST(files_that_are_not_packs_are_left_alone))
