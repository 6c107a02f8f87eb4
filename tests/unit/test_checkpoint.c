#include "daemon/store/pack.h"
#include "tests/unit/support/model.h"

#include <unistd.h>

#define PAGES 20
#define ONLY_PACK "store/packs/00000001"

/* Leaves a closed store with one checkpoint, whose data fills the first slots of ONLY_PACK. */
static CheckpointId store_one(Contents *ram)
{
    g_autoptr(Store) store = open_store();
    g_autoptr(Checkpoint) checkpoint = change(store, NULL, PART_RAM, ram, 0, PAGES);
    return checkpoint->id;
}

static bool verifies_after_restart(CheckpointId id, GError **error)
{
    g_autoptr(Store) store = open_store();
    g_autoptr(Checkpoint) checkpoint = checkpoint_open(store, id, error);
    return checkpoint && checkpoint_verify(checkpoint, error);
}

static void assert_flip_is_found(CheckpointId id, uint64_t offset, int bit)
{
    GError *error = NULL;
    flip_bit(ONLY_PACK, offset, bit);
    g_assert_false(verifies_after_restart(id, &error));
    assert_failure(&error, "pack 00000001 is damaged");
    flip_bit(ONLY_PACK, offset, bit);
}

static void reads_back_after_a_restart(void)
{
    Contents ram = { 0 };
    CheckpointId id = store_one(&ram);
    g_autoptr(Store) store = open_store();
    g_autoptr(Checkpoint) checkpoint = MUST(checkpoint_open(store, id, &no_error));
    MUST(checkpoint_verify(checkpoint, &no_error));
    g_assert_cmpstr(checkpoint->manifest.machine, ==, "a machine");
    assert_part(checkpoint, PART_RAM, &ram);
}

static void damage_to_any_slot_or_checksum_is_found(void)
{
    CheckpointId id = store_one(&(Contents){ 0 });
    uint64_t slots = ref_slot(id) + 1;
    for (uint64_t slot = 0; slot < slots; slot++) {
        uint64_t checksum = slots * PAGE_BYTES + slot * sizeof(Checksum);
        assert_flip_is_found(id, slot * PAGE_BYTES + random_below(PAGE_BYTES), slot % 8);
        assert_flip_is_found(id, checksum + random_below(sizeof(Checksum)), slot % 8);
    }
}

static void damage_to_any_bit_of_the_footer_is_found(void)
{
    CheckpointId id = store_one(&(Contents){ 0 });
    uint64_t footer = file_size(ONLY_PACK) - sizeof(PackFooter);
    for (size_t bit = 0; bit < 8 * sizeof(PackFooter); bit++)
        assert_flip_is_found(id, footer + bit / 8, (int)(bit % 8));
}

static void a_shortened_pack_is_found(void)
{
    CheckpointId id = store_one(&(Contents){ 0 });
    for (uint64_t size = file_size(ONLY_PACK); size;) {
        GError *error = NULL;
        size = random_below(size);
        MUST(truncate(ONLY_PACK, (off_t)size) == 0);
        g_assert_false(verifies_after_restart(id, &error));
        assert_failure(&error, "bad footer");
    }
}

static void damage_that_a_read_met_undoes_an_earlier_verification(void)
{
    GError *error = NULL;
    Contents ram = { 0 };
    g_autoptr(Store) store = open_store();
    g_autoptr(Checkpoint) base = change(store, NULL, PART_RAM, &ram, 0, PAGES);
    g_autoptr(Checkpoint) derived = change(store, base, PART_RAM, &ram, 1, 1);
    MUST(checkpoint_verify(derived, &no_error));

    flip_bit(ONLY_PACK, 0, 0);
    g_assert_null(checkpoint_read_all(base, PART_RAM, &error));
    assert_failure(&error, "slot 0 fails its checksum");
    g_assert_false(checkpoint_verify(derived, &error));
    assert_failure(&error, "slot 0 fails its checksum");
}

/* Damages page 0 of a checkpoint, and verifies one derived from it in which `page` is new. */
static bool verifies_after_replacing(uint64_t page, GError **error)
{
    Contents ram = { 0 };
    CheckpointId id = store_one(&ram);
    flip_bit(ONLY_PACK, 0, 0);
    g_autoptr(Store) store = open_store();
    g_autoptr(Checkpoint) base = MUST(checkpoint_open(store, id, &no_error));
    g_autoptr(Checkpoint) derived = change(store, base, PART_RAM, &ram, page, 1);
    return checkpoint_verify(derived, error);
}

static void damage_to_a_page_that_was_replaced_does_not_matter(void)
{
    g_assert_true(verifies_after_replacing(0, NULL));
}

static void a_new_checkpoint_does_not_vouch_for_what_it_inherits(void)
{
    GError *error = NULL;
    g_assert_false(verifies_after_replacing(1, &error));
    assert_failure(&error, "slot 0 fails its checksum");
}

static void a_page_that_is_no_manifest_does_not_open(void)
{
    GError *error = NULL;
    CheckpointId id = store_one(&(Contents){ 0 });
    g_assert_false(verifies_after_restart(id - 1, &error));
    assert_failure(&error, "not a checkpoint");
}

/* The files stand for users' stores, and are never made anew. */
static void reads_what_version_1_stored(void)
{
    store_close(open_store());
    copy_expected("version-1.header", "store/header");
    copy_expected("version-1.pack", ONLY_PACK);
    g_autoptr(Store) store = open_store();
    g_autoptr(Checkpoint) checkpoint = MUST(checkpoint_open(store, page_ref(1, 11), &no_error));
    assert_part(checkpoint, PART_RAM, &(Contents){ .pages = { [3] = 101, [4] = 102 } });
    assert_part(checkpoint, PART_DISK, &(Contents){ .pages = { [1000] = 103 } });
    g_assert_cmpstr(checkpoint->manifest.machine, ==, "a machine");
    g_assert_cmpuint(checkpoint->manifest.disk_packs[0].pack, ==, 1);
    g_assert_cmpuint(checkpoint->manifest.disk_packs[0].slots, ==, 5);
}

RUN_TESTS(TEST(reads_what_version_1_stored), TEST(reads_back_after_a_restart),
          TEST(damage_to_any_slot_or_checksum_is_found),
          TEST(damage_to_any_bit_of_the_footer_is_found), TEST(a_shortened_pack_is_found),
          TEST(damage_that_a_read_met_undoes_an_earlier_verification),
          TEST(damage_to_a_page_that_was_replaced_does_not_matter),
          TEST(a_new_checkpoint_does_not_vouch_for_what_it_inherits),
          TEST(a_page_that_is_no_manifest_does_not_open))
