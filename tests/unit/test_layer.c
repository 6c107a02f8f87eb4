#include "daemon/store/layer.h"
#include "daemon/util/files.h"
#include "tests/unit/support/model.h"

#include <fcntl.h>
#include <unistd.h>

#define DISK_PAGES 64
#define RECORD_BYTES 32
#define FEW_RECORDS 24
#define MANY_RECORDS 1500

/* What a disk shows at a page that no record mentions. */
#define UNTOUCHED UINT64_MAX

static int write_log(const Extent *records, size_t count)
{
    int log = file_open("log", O_RDWR | O_CREAT | O_TRUNC, &no_error);
    size_t half = count / 2;
    MUST(layer_log_write(log, 0, records, half));
    MUST(layer_log_write(log, half, records + half, count - half));
    return log;
}

static int write_random_log(Extent *records, size_t count)
{
    uint32_t slots = 0;
    for (size_t i = 0; i < count; i++) {
        records[i] = random_range(DISK_PAGES);
        if (random_below(4)) {
            records[i].ref = page_ref(LAYER_PACK, slots);
            slots += records[i].count;
        }
    }
    return write_log(records, count);
}

/* Gives the number of slots that the extents take. */
static uint64_t paint(PageRef disk[DISK_PAGES], const Extent *extents, size_t count)
{
    uint64_t slots = 0;
    for (uint64_t page = 0; page < DISK_PAGES; page++)
        disk[page] = UNTOUCHED;
    for (const Extent *extent = extents; count--; extent++)
        for (uint64_t i = 0; i < extent->count; i++) {
            disk[extent->page + i] = extent->ref ? extent->ref + i : 0;
            slots += extent->ref != 0;
        }
    return slots;
}

static void assert_log_amounts_to(int log, const Extent *records, size_t count)
{
    uint64_t slots;
    PageRef expected[DISK_PAGES];
    PageRef actual[DISK_PAGES];
    g_autoptr(GArray) extents = MUST(layer_log_read(log, DISK_PAGES, &slots, &no_error));
    g_assert_cmpuint(slots, ==, paint(expected, records, count));
    paint(actual, (const void *)extents->data, extents->len);
    g_assert_cmpmem(actual, sizeof actual, expected, sizeof expected);
}

static void later_records_win(void)
{
    Extent records[MANY_RECORDS];
    auto_fd int log = write_random_log(records, MANY_RECORDS);
    assert_log_amounts_to(log, records, MANY_RECORDS);
}

static void a_long_log_comes_to_no_more_than_the_disk(void)
{
    Extent records[MANY_RECORDS];
    auto_fd int log = write_random_log(records, MANY_RECORDS);
    g_autoptr(GArray) extents = MUST(layer_log_read(log, DISK_PAGES, &(uint64_t){ 0 }, &no_error));
    uint64_t pages = 0;
    for (guint i = 0; i < extents->len; i++)
        pages += g_array_index(extents, Extent, i).count;
    g_assert_cmpuint(pages, <=, DISK_PAGES);
}

static void a_log_cut_at_any_byte_keeps_its_whole_records(void)
{
    Extent records[FEW_RECORDS];
    auto_fd int log = write_random_log(records, FEW_RECORDS);
    for (off_t size = (off_t)file_size("log"); size >= 0; size--) {
        MUST(ftruncate(log, size) == 0);
        assert_log_amounts_to(log, records, (size_t)size / RECORD_BYTES);
    }
}

static void a_record_torn_at_any_byte_ends_the_log(void)
{
    Extent records[FEW_RECORDS];
    auto_fd int log = write_random_log(records, FEW_RECORDS);
    for (uint64_t at = file_size("log"); at-- > 0;) {
        int bit = (int)random_below(8);
        flip_bit("log", at, bit);
        assert_log_amounts_to(log, records, at / RECORD_BYTES);
        flip_bit("log", at, bit);
    }
}

/* Two confirmed batches, and the first records of a third. Gives the bytes that are confirmed. */
static uint64_t write_batches(int log, const Extent records[6])
{
    MUST(layer_log_write(log, 0, records, 2) && layer_log_confirm(log, 2));
    MUST(layer_log_write(log, 3, records + 2, 1) && layer_log_confirm(log, 4));
    MUST(layer_log_write(log, 5, records + 3, 3));
    return UINT64_C(4) * RECORD_BYTES;
}

static void rot_in_a_confirmed_record_is_no_torn_tail(void)
{
    Extent records[6];
    close(write_random_log(records, 6));
    auto_fd int log = file_open("log", O_RDWR | O_TRUNC, &no_error);
    uint64_t confirmed = write_batches(log, records);
    assert_log_amounts_to(log, records, 6);

    for (uint64_t at = 0; at < file_size("log"); at++) {
        int bit = (int)random_below(8);
        flip_bit("log", at, bit);
        if (at < confirmed) {
            GError *error = NULL;
            g_assert_null(layer_log_read(log, DISK_PAGES, &(uint64_t){ 0 }, &error));
            assert_failure(&error, "of a disk layer is damaged");
        } else {
            assert_log_amounts_to(log, records, MAX(at / RECORD_BYTES - 2, 3));
        }
        flip_bit("log", at, bit);
    }
}

static void a_huge_sparse_log_is_not_read_to_its_end(void)
{
    Extent records[FEW_RECORDS];
    auto_fd int log = write_random_log(records, FEW_RECORDS);
    MUST(layer_log_confirm(log, GIB));
    assert_log_amounts_to(log, records, FEW_RECORDS);
}

static void holes_become_zeros_but_a_missing_end_does_not(void)
{
    const char page[PAGE_BYTES] = { 1 };
    auto_fd int pages = file_open("pages", O_RDWR | O_CREAT, &no_error);
    MUST(io_write_at(pages, page, PAGE_BYTES, 1 * PAGE_BYTES));
    MUST(io_write_at(pages, page, PAGE_BYTES, 4 * PAGE_BYTES));
    MUST(ftruncate(pages, 6 * PAGE_BYTES) == 0);

    PageRef first = page_ref(LAYER_PACK, 0);
    auto_fd int log =
        write_log((Extent[]){ { 20, 3, first }, { 10, 5, first + 3 }, { 0, 2, 0 } }, 3);
    g_autoptr(GArray) logged = MUST(layer_log_read(log, DISK_PAGES, &(uint64_t){ 0 }, &no_error));
    g_autoptr(GArray) parts = layer_without_holes(logged, pages);
    Extent expected[] = { { 0, 2, 0 },  { 20, 1, 0 },        { 21, 1, first + 1 },
                          { 22, 1, 0 }, { 10, 1, 0 },        { 11, 1, first + 4 },
                          { 12, 1, 0 }, { 13, 2, first + 6 } };
    g_assert_cmpmem(parts->data, parts->len * sizeof(Extent), expected, sizeof expected);
}

static void a_record_in_the_wrong_place_ends_the_log(void)
{
    char record[RECORD_BYTES];
    Extent records[] = { { 0, 1, 0 }, { 0, 1, page_ref(LAYER_PACK, 0) } };
    auto_fd int log = write_log(records, 2);
    MUST(io_read_at(log, record, RECORD_BYTES, 0));
    MUST(io_write_at(log, record, RECORD_BYTES, file_size("log")));
    assert_log_amounts_to(log, records, 2);
}

static void assert_refused(Extent record, uint64_t disk_pages)
{
    GError *error = NULL;
    auto_fd int log = write_log((Extent[]){ { 0, 2, page_ref(LAYER_PACK, 0) }, record }, 2);
    g_assert_null(layer_log_read(log, disk_pages, &(uint64_t){ 0 }, &error));
    assert_failure(&error, "record 1 of a disk layer is invalid");
}

static void refuses_pages_outside_the_disk(void)
{
    assert_refused((Extent){ DISK_PAGES, 1, 0 }, DISK_PAGES);
    assert_refused((Extent){ DISK_PAGES - 1, 2, 0 }, DISK_PAGES);
    assert_refused((Extent){ 2, UINT64_MAX, 0 }, DISK_PAGES);
    assert_refused((Extent){ 2, 0, 0 }, DISK_PAGES);
}

static void refuses_any_slot_but_its_own_next(void)
{
    assert_refused((Extent){ 0, 1, page_ref(1, 2) }, DISK_PAGES);
    assert_refused((Extent){ 0, 1, page_ref(LAYER_PACK, 1) }, DISK_PAGES);
    assert_refused((Extent){ 0, 1, page_ref(LAYER_PACK, 3) }, DISK_PAGES);
    assert_refused((Extent){ 0, UINT32_MAX, page_ref(LAYER_PACK, 2) }, UINT32_MAX);
}

static void reads_what_version_1_logged(void)
{
    copy_expected("version-1.layer", "log");
    auto_fd int log = file_open("log", O_RDONLY, &no_error);
    assert_log_amounts_to(log, (Extent[]){ { 5, 3, page_ref(LAYER_PACK, 0) }, { 6, 1, 0 } }, 2);
}

static void reads_what_version_2_logged(void)
{
    copy_expected("version-2.layer", "log");
    auto_fd int log = file_open("log", O_RDONLY, &no_error);
    assert_log_amounts_to(log, (Extent[]){ { 5, 3, page_ref(LAYER_PACK, 0) }, { 9, 1, 0 } }, 2);
}

RUN_TESTS(TEST(reads_what_version_1_logged), TEST(reads_what_version_2_logged),
          TEST(rot_in_a_confirmed_record_is_no_torn_tail),
          TEST(a_huge_sparse_log_is_not_read_to_its_end),
          TEST(holes_become_zeros_but_a_missing_end_does_not), TEST(later_records_win),
          TEST(a_long_log_comes_to_no_more_than_the_disk),
          TEST(a_log_cut_at_any_byte_keeps_its_whole_records),
          TEST(a_record_torn_at_any_byte_ends_the_log),
          TEST(a_record_in_the_wrong_place_ends_the_log), TEST(refuses_pages_outside_the_disk),
          TEST(refuses_any_slot_but_its_own_next))
