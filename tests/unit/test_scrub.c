/* The scrub, measuring and copying, each against a plain count of who uses which slot. */
#include "daemon/store/copy.h"
#include "daemon/store/mark.h"
#include "daemon/store/pack.h"
#include "daemon/store/scrub.h"
#include "daemon/store/usage.h"
#include "daemon/util/files.h"
#include "daemon/util/io.h"
#include "tests/unit/support/model.h"

#include <fcntl.h>
#include <unistd.h>

#define VERSIONS 10

typedef struct {
    Checkpoint *checkpoints[VERSIONS];
    Contents contents[VERSIONS];
    SlotSet *slots[VERSIONS];
} Family;

static void family_free(Family *family)
{
    for (int i = 0; i < VERSIONS; i++) {
        checkpoint_release(family->checkpoints[i]);
        slots_free(family->slots[i]);
    }
    g_free(family);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Family, family_free)

/* Each version descends from a random earlier one, by way of a checkpoint that is collected. */
static Family *raise_family(Store *store)
{
    Family *family = g_new0(Family, 1);
    for (int i = 0; i < VERSIONS; i++) {
        uint64_t parent = i ? random_below(i) : 0;
        Contents *contents = &family->contents[i];
        *contents = family->contents[parent];
        Extent first = random_range(MODEL_PAGES);
        Extent second = random_range(MODEL_PAGES);
        g_autoptr(Checkpoint) between =
            change(store, family->checkpoints[parent], PART_RAM, contents, first.page, first.count);
        family->checkpoints[i] =
            change(store, between, PART_RAM, contents, second.page, second.count);
        family->slots[i] = slots_new();
        MUST(mark(store, family->checkpoints[i]->id, family->slots[i], NULL, &no_error));
    }
    MUST(collect(store, &no_error));
    return family;
}

/* Of all packs, dead or alive. */
static GArray *list_slots(Store *store)
{
    GArray *refs = g_array_new(FALSE, FALSE, sizeof(PageRef));
    g_autoptr(GArray) packs = MUST(pack_list(store, &no_error));
    for (guint i = 0; i < packs->len; i++) {
        g_autoptr(Pack) pack = MUST(pack_open(store, g_array_index(packs, PackId, i), &no_error));
        for (uint32_t slot = 0; slot < pack->slots; slot++)
            g_array_append_vals(refs, &(PageRef){ page_ref(pack->id, slot) }, 1);
    }
    return refs;
}

static bool hurry(void *context, uint64_t bytes, GError **error)
{
    return true;
}

/* 0 is no slot. */
static void assert_only_users_are_damaged(Store *store, const Family *family, PageRef bad)
{
    MUST(store_scrub(store, SCRUB_ALL, hurry, NULL, &no_error));
    g_autoptr(Survey) survey = survey_new(store);
    for (int i = 0; i < VERSIONS; i++) {
        g_autoptr(GError) error = NULL;
        bool uses_it = slots_has(family->slots[i], bad);
        survey_check(survey, family->checkpoints[i]->id, &error);
        g_assert_cmpint(error_is(error, ERROR_DAMAGED), ==, uses_it);
        g_assert_cmpint(checkpoint_verify(family->checkpoints[i], NULL), ==, !uses_it);
    }
    g_assert_false(store_has_suspects(store));
}

static void a_flipped_bit_condemns_just_the_checkpoints_that_use_it(void)
{
    g_autoptr(Store) store = open_store();
    g_autoptr(Family) family = raise_family(store);
    g_autoptr(GArray) refs = list_slots(store);
    for (int round = 0; round < 24; round++) {
        const Checkpoint *some = family->checkpoints[random_below(VERSIONS)];
        PageRef places[] = { g_array_index(refs, PageRef, random_below(refs->len)), some->id,
                             some->manifest.parts[PART_RAM].root };
        PageRef bad = places[MAX(round % 6 - 3, 0)];
        g_autofree char *path = pack_path(ref_pack(bad));
        uint64_t offset = ref_slot(bad) * PAGE_BYTES + random_below(PAGE_BYTES);
        flip_bit(path, offset, 0);
        assert_only_users_are_damaged(store, family, bad);
        flip_bit(path, offset, 0);
        assert_only_users_are_damaged(store, family, 0);
    }
}

static void a_failed_read_leads_to_all_that_is_affected(void)
{
    g_autoptr(Store) store = open_store();
    g_autofree Contents *contents = g_new0(Contents, 1);
    g_autoptr(Checkpoint) parent = change(store, NULL, PART_RAM, contents, 0, 8);
    g_autoptr(Checkpoint) child = change(store, parent, PART_RAM, contents, 8, 8);
    g_autofree char *path = pack_path(ref_pack(parent->id));
    auto_fd int fd = MUST(file_open(path, O_WRONLY, &no_error));
    MUST(io_punch(fd, 0, PAGE_BYTES));

    g_assert_false(checkpoint_read(parent, PART_RAM, 0, 1, (char[PAGE_BYTES]){ 0 }, NULL));
    g_assert_true(store_has_suspects(store));
    MUST(store_scrub(store, SCRUB_SUSPECTS, hurry, NULL, &no_error));

    GError *error = NULL;
    g_autoptr(Survey) survey = survey_new(store);
    survey_check(survey, child->id, &error);
    assert_failure(&error, "is damaged");
}

static void a_holder_is_charged_for_the_slots_that_no_other_uses(void)
{
    g_autoptr(Store) store = open_store();
    g_autoptr(Family) family = raise_family(store);
    g_autoptr(GArray) refs = list_slots(store);
    for (guint holders = 1; holders <= VERSIONS; holders++) {
        uint64_t holder_of[VERSIONS];
        g_autoptr(GPtrArray) holdings =
            g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
        while (holdings->len < holders)
            g_ptr_array_add(holdings, g_array_new(FALSE, FALSE, sizeof(CheckpointId)));
        for (int i = 0; i < VERSIONS; i++) {
            holder_of[i] = random_below(holders);
            g_array_append_val(holdings->pdata[holder_of[i]], family->checkpoints[i]->id);
        }

        uint64_t expected[VERSIONS] = { 0 };
        for (guint i = 0; i < refs->len; i++) {
            unsigned users = 0;
            for (int j = 0; j < VERSIONS; j++)
                users |= slots_has(family->slots[j], g_array_index(refs, PageRef, i))
                         << holder_of[j];
            if (__builtin_popcount(users) == 1)
                expected[__builtin_ctz(users)] += PAGE_BYTES + sizeof(Checksum);
        }
        g_autofree uint64_t *measured = store_measure(store, holdings);
        g_assert_cmpmem(measured, holders * sizeof *measured, expected, holders * sizeof *expected);
    }
}

static int copied_file = -1;

static bool begin_copy(FileSink *sink, const char *name, const ByteRange *ranges, size_t count,
                       GError **error)
{
    fd_close(&copied_file);
    return (copied_file = file_open(name, O_WRONLY | O_CREAT | O_EXCL, error)) >= 0;
}

static bool write_copy(FileSink *sink, uint64_t offset, const void *data, size_t size,
                       GError **error)
{
    return io_write_at(copied_file, data, size, offset);
}

static void a_copy_holds_its_roots_and_nothing_else(void)
{
    g_autoptr(Store) store = open_store();
    g_autoptr(Family) family = raise_family(store);
    const Checkpoint *chosen = family->checkpoints[VERSIONS - 1];
    g_autoptr(GArray) roots = g_array_new(FALSE, FALSE, sizeof(CheckpointId));
    g_array_append_val(roots, chosen->id);

    MUST(directory_ensure("copy/store/packs", 0700, &no_error));
    MUST(store_copy(store, roots, 0, "copy/store", &(FileSink){ begin_copy, write_copy },
                    &no_error));
    fd_close(&copied_file);

    g_assert_no_errno(chdir("copy"));
    g_autoptr(Store) copy = open_store();
    g_autoptr(Checkpoint) copied = MUST(checkpoint_open(copy, chosen->id, &no_error));
    assert_part(copied, PART_RAM, &family->contents[VERSIONS - 1]);
    uint64_t space = store_space(copy);
    MUST(collect(copy, &no_error));
    g_assert_cmpuint(space - store_space(copy), <=, VERSIONS * 2 * PAGE_BYTES);
}

static void nothing_is_collected_under_a_pin(void)
{
    g_autoptr(Store) store = open_store();
    family_free(raise_family(store));
    guint packs = count_packs(store);

    StorePin *pin = store_pin(store);
    MUST(collect(store, &no_error));
    g_assert_cmpuint(count_packs(store), ==, packs);
    g_assert_true(store_has_garbage(store));
    store_unpin(pin);
    MUST(collect(store, &no_error));
    g_assert_cmpuint(count_packs(store), ==, 0);
}

RUN_TESTS(TEST(a_flipped_bit_condemns_just_the_checkpoints_that_use_it),
          TEST(a_failed_read_leads_to_all_that_is_affected),
          TEST(a_holder_is_charged_for_the_slots_that_no_other_uses),
          TEST(a_copy_holds_its_roots_and_nothing_else), TEST(nothing_is_collected_under_a_pin))
