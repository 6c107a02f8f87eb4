#include "daemon/helpers/ram/tracker.h"
#include "daemon/util/bitmap.h"
#include "daemon/util/files.h"
#include "tests/unit/support/model.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

/* Enough for several threads, and for more runs than one system call lists. */
#define PAGES 135500
#define WORDS ((PAGES + 63) / 64)

typedef struct {
    Tracker tracker;
    uint64_t written[WORDS];
} Ram;

static void touch(Ram *ram, uint64_t page)
{
    ram->tracker.ram[page * PAGE_BYTES + random_below(PAGE_BYTES)] = 1;
    bitmap_fill(ram->written, page, 1, true);
}

static void touch_at_random(Ram *ram)
{
    for (int i = 0; i < 200; i++)
        touch(ram, random_below(PAGES));
}

/* Maps a file over the second half, as a rewind does. */
static void place_file(Ram *ram)
{
    auto_fd int fd = file_open("pack", O_RDWR | O_CREAT, &no_error);
    size_t half = PAGES / 2 * PAGE_BYTES;
    MUST(ftruncate(fd, (off_t)half) == 0);
    MUST(mmap(ram->tracker.ram + half, half, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED, fd,
              0) != MAP_FAILED);
    MUST(tracker_watch(&ram->tracker));
    bitmap_fill(ram->written, PAGES / 2, PAGES / 2, false);
}

static void assert_scan(Ram *ram, bool rearm)
{
    uint64_t found[WORDS] = { 0 };
    MUST(tracker_scan(&ram->tracker, rearm, found));
    g_assert_cmpmem(found, sizeof found, ram->written, sizeof ram->written);
    if (rearm && ram->tracker.userfault >= 0)
        bitmap_fill(ram->written, 0, PAGES, false);
}

static void run_in_mode(bool exact, void (*check)(Ram *ram))
{
    if (exact && !tracker_exact_works()) {
        g_test_skip("exact tracking needs Linux 6.7 and userfaultfd");
        return;
    }

    Ram ram = { 0 };
    void *memory =
        mmap(NULL, PAGES * PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MUST(memory != MAP_FAILED && tracker_open(&ram.tracker, memory, PAGES, exact));
    place_file(&ram);
    check(&ram);
    fd_close(&ram.tracker.pagemap);
    fd_close(&ram.tracker.userfault);
    munmap(memory, PAGES * PAGE_BYTES);
}

/* Defines a test for each mode; the body follows. */
#define IN_BOTH_MODES(name) \
    static void name(Ram *ram); \
    static void exact_##name(void) \
    { \
        run_in_mode(true, name); \
    } \
    static void inexact_##name(void) \
    { \
        run_in_mode(false, name); \
    } \
    static void name(Ram *ram)
#define BOTH_TESTS(name) TEST(exact_##name), TEST(inexact_##name)

IN_BOTH_MODES(lists_written_pages_until_rearmed)
{
    for (int round = 0; round < 20; round++) {
        assert_scan(ram, random_below(2));
        touch_at_random(ram);
    }
}

IN_BOTH_MODES(lists_very_many_runs)
{
    for (uint64_t page = 0; page < PAGES; page++)
        touch(ram, page);
    assert_scan(ram, true);
    for (uint64_t page = 0; page < PAGES; page += 2)
        touch(ram, page);
    assert_scan(ram, true);
}

IN_BOTH_MODES(leaves_out_file_pages_that_were_only_read)
{
    for (uint64_t page = PAGES / 2; page < PAGES; page++)
        g_assert_cmpint(ram->tracker.ram[page * PAGE_BYTES], ==, 0);
    assert_scan(ram, true);
    touch_at_random(ram);
    assert_scan(ram, true);
}

IN_BOTH_MODES(sees_writes_by_the_kernel)
{
    touch(ram, 5);
    assert_scan(ram, true);
    auto_fd int fd = file_open("pack", O_RDONLY, &no_error);
    MUST(io_read(fd, ram->tracker.ram + 5 * PAGE_BYTES, 2 * PAGE_BYTES));
    bitmap_fill(ram->written, 5, 2, true);
    assert_scan(ram, true);
}

IN_BOTH_MODES(starts_afresh_on_a_new_mapping)
{
    touch_at_random(ram);
    place_file(ram);
    assert_scan(ram, true);
    touch_at_random(ram);
    assert_scan(ram, true);
}

IN_BOTH_MODES(rearms_only_near_candidates)
{
    uint64_t candidates[WORDS] = { 0 };
    uint64_t found[WORDS] = { 0 };
    touch(ram, 5);
    touch(ram, 1000);
    bitmap_fill(candidates, 5, 1, true);
    MUST(tracker_rearm(&ram->tracker, candidates, found));
    bitmap_fill(ram->written, 5, 1, ram->tracker.userfault < 0);
    assert_scan(ram, true);
}

RUN_TESTS(BOTH_TESTS(rearms_only_near_candidates), BOTH_TESTS(lists_written_pages_until_rearmed),
          BOTH_TESTS(lists_very_many_runs), BOTH_TESTS(leaves_out_file_pages_that_were_only_read),
          BOTH_TESTS(sees_writes_by_the_kernel), BOTH_TESTS(starts_afresh_on_a_new_mapping))
