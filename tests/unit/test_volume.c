#include "daemon/helpers/disk/volume.h"
#include "daemon/util/files.h"
#include "tests/unit/support/layers.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

/* A volume, driven as the daemon drives it. */
typedef struct {
    Store *store;
    Volume *volume;
    Checkpoint *base;
    uint64_t first_layer;
    uint64_t next_layer;
    Contents contents;
} Disk;

static bool begin_layer(Disk *disk)
{
    uint64_t number = disk->next_layer++;
    int fds[DISK_FD_COUNT] = { [DISK_FD_READ_PAGES] = open_layer_file(number, "pages", O_RDONLY),
                               [DISK_FD_WRITE_PAGES] = open_layer_file(number, "pages", O_WRONLY),
                               [DISK_FD_LOG] = open_layer_file(number, "log", O_WRONLY) };
    bool begun = volume_next_layer(disk->volume, number, fds);
    for (int i = 0; i < DISK_FD_COUNT; i++)
        fd_close(&fds[i]);
    return begun;
}

/* Takes `base`, and keeps only the layers from `first_layer` on. */
static void rebase(Disk *disk, Checkpoint *base, uint64_t first_layer)
{
    const Manifest *manifest = &base->manifest;
    int fds[MAX_DISK_PACKS];
    g_autofree DiskBase *body = g_malloc(sizeof(DiskBase) + MAX_DISK_PACKS * sizeof(PackId));
    body->root = manifest->parts[PART_DISK].root;
    for (uint32_t i = 0; i < manifest->n_disk_packs; i++) {
        body->packs[i] = manifest->disk_packs[i].pack;
        fds[i] = store_open_pack(disk->store, body->packs[i], &no_error);
    }
    MUST(volume_rebase(disk->volume, body, fds, manifest->n_disk_packs, first_layer));

    while (disk->first_layer < first_layer)
        remove_layer(disk->first_layer++);
    g_autoptr(Checkpoint) old = disk->base;
    disk->base = base;
}

/* The first 100 pages of its base hold data. */
static Disk *disk_new(void)
{
    Disk *disk = g_new0(Disk, 1);
    disk->store = open_store();
    disk->volume = volume_new();
    MUST(begin_layer(disk));
    rebase(disk, change(disk->store, NULL, PART_DISK, &disk->contents, 0, 100), 0);
    return disk;
}

static void disk_free(Disk *disk)
{
    volume_free(disk->volume);
    checkpoint_release(disk->base);
    store_close(disk->store);
    g_free(disk);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Disk, disk_free)

/* Writes these pages of the model as they are. */
static bool write_out(Disk *disk, uint64_t page, uint64_t count)
{
    g_autofree char *pages = pages_of(disk->contents.pages + page, count);
    return volume_write(disk->volume, page, count, pages);
}

static void write_anew(Disk *disk, uint64_t page, uint64_t count)
{
    stamp_anew(disk->contents.pages + page, count);
    MUST(write_out(disk, page, count));
}

static void trim(Disk *disk, uint64_t page, uint64_t count)
{
    memset(disk->contents.pages + page, 0, count * sizeof(Stamp));
    MUST(volume_write(disk->volume, page, count, NULL));
}

static void assert_reads(Disk *disk, uint64_t page, uint64_t count)
{
    g_autofree char *pages = g_malloc(count * PAGE_BYTES);
    MUST(volume_read(disk->volume, page, count, pages));
    assert_pages(pages, disk->contents.pages + page, count);
}

static void act_as_a_guest(Disk *disk)
{
    for (int i = 0; i < 12; i++) {
        Extent range = random_range(MODEL_PAGES);
        (random_below(4) ? write_anew : trim)(disk, range.page, range.count);
        if (!random_below(5))
            MUST(volume_flush(disk->volume));
        range = random_range(MODEL_PAGES);
        assert_reads(disk, range.page, range.count);
    }
}

/* Checks what the files would give if the volume's process died now. */
static void assert_rescued(Disk *disk, const Contents *expected)
{
    g_autoptr(Checkpoint) rescued =
        commit_layers(disk->store, disk->base, disk->first_layer, disk->next_layer);
    assert_part(rescued, PART_DISK, expected);
}

static Checkpoint *commit_sealed_layers(Disk *disk)
{
    return commit_layers(disk->store, disk->base, disk->first_layer, disk->next_layer - 1);
}

static void follows_a_model_through_captures_failures_and_rewinds(void)
{
    g_autoptr(Disk) disk = disk_new();
    g_autoptr(Checkpoint) snapshot = checkpoint_ref(disk->base);
    Contents snapshot_contents = disk->contents;
    for (int round = 0; round < 60; round++) {
        act_as_a_guest(disk);
        MUST(begin_layer(disk));
        if (!random_below(6)) {
            rebase(disk, checkpoint_ref(snapshot), disk->next_layer - 1);
            disk->contents = snapshot_contents;
        } else {
            Contents sealed = disk->contents;
            g_autoptr(Checkpoint) captured = commit_sealed_layers(disk);
            assert_part(captured, PART_DISK, &sealed);
            act_as_a_guest(disk);
            if (random_below(3))
                rebase(disk, checkpoint_ref(captured), disk->next_layer - 1);
            if (!random_below(4)) {
                checkpoint_release(snapshot);
                snapshot = checkpoint_ref(captured);
                snapshot_contents = sealed;
            }
        }
        MUST(collect(disk->store, &no_error));
        assert_reads(disk, 0, MODEL_PAGES);
    }
}

static void all_that_was_flushed_can_be_rescued(void)
{
    g_autoptr(Disk) disk = disk_new();
    for (int round = 0; round < 12; round++) {
        act_as_a_guest(disk);
        MUST(random_below(3) ? volume_flush(disk->volume) : begin_layer(disk));
        assert_rescued(disk, &disk->contents);
    }
}

static void a_rebase_onto_the_same_base_changes_nothing(void)
{
    g_autoptr(Disk) disk = disk_new();
    act_as_a_guest(disk);
    MUST(begin_layer(disk));
    act_as_a_guest(disk);
    rebase(disk, checkpoint_ref(disk->base), 0);
    assert_reads(disk, 0, MODEL_PAGES);
}

static gint guest_is_done;

static gpointer run_guest(gpointer disk)
{
    for (int round = 0; round < 100; round++)
        act_as_a_guest(disk);
    g_atomic_int_set(&guest_is_done, true);
    return NULL;
}

static void captures_lose_nothing_of_a_busy_guest(void)
{
    g_autoptr(Disk) disk = disk_new();
    GThread *guest = g_thread_new("guest", run_guest, disk);
    while (!g_atomic_int_get(&guest_is_done)) {
        MUST(volume_flush(disk->volume) && begin_layer(disk));
        rebase(disk, commit_sealed_layers(disk), disk->next_layer - 1);
        MUST(collect(disk->store, &no_error));
    }
    g_thread_join(guest);
    MUST(volume_flush(disk->volume));
    assert_rescued(disk, &disk->contents);
}

static void rewrites_and_trims_give_space_back(void)
{
    g_autoptr(Disk) disk = disk_new();
    write_anew(disk, 0, 30);
    write_anew(disk, 0, 30);
    trim(disk, 10, 10);
    g_assert_cmpuint(file_space("0.pages"), ==, 20 * PAGE_BYTES);
}

static void endless_writes_and_trims_take_no_more_slots_or_records(void)
{
    g_autoptr(Disk) disk = disk_new();
    for (int round = 0; round < 500; round++) {
        uint64_t page = 95 + random_below(10);
        (random_below(2) ? write_anew : trim)(disk, page, 1 + random_below(105 - page));
        MUST(volume_flush(disk->volume));
    }
    g_assert_cmpuint(file_size("0.pages"), <=, 10 * PAGE_BYTES);
    g_assert_cmpuint(file_size("0.log"), <=, UINT64_C(10) * 4 * 32);
    assert_reads(disk, 0, MODEL_PAGES);
    assert_rescued(disk, &disk->contents);
}

static void within_the_reserve_only_what_takes_no_space_is_done(void)
{
    g_autoptr(Disk) disk = disk_new();
    write_anew(disk, 0, 3);
    volume_set_reserve(disk->volume, UINT64_MAX);
    write_anew(disk, 0, 3);
    trim(disk, 2, 2);

    for (uint64_t page = 2; page < 5; page++) {
        g_assert_false(write_out(disk, page, 1));
        g_assert_cmpint(errno, ==, ENOSPC);
    }
    MUST(volume_flush(disk->volume));
    assert_rescued(disk, &disk->contents);

    volume_set_reserve(disk->volume, 0);
    write_anew(disk, 2, 3);
    assert_reads(disk, 0, MODEL_PAGES);
}

static void rot_in_the_last_flush_is_noticed(void)
{
    GError *error = NULL;
    g_autoptr(Disk) disk = disk_new();
    write_anew(disk, 0, 1);
    MUST(volume_flush(disk->volume));
    flip_bit("0.log", 0, 0);

    g_autoptr(CheckpointWriter) writer = begin(disk->store, disk->base);
    g_assert_false(put_layer(writer, 0, &error));
    assert_failure(&error, "record 0 of a disk layer is damaged");
}

static void refuses_writes_without_a_layer(void)
{
    g_autoptr(Volume) volume = volume_new();
    g_assert_false(volume_write(volume, 0, 1, NULL));
    g_assert_cmpint(errno, ==, EROFS);
}

/* One entry for each sync: which file, and how long the log was by then. */
static char syncs[100];

static bool note_sync(int fd)
{
    struct stat synced;
    struct stat log;
    MUST(fstat(fd, &synced) == 0 && stat("0.log", &log) == 0);
    g_autofree char *entry =
        g_strdup_printf("%s:%d ", synced.st_ino == log.st_ino ? "log" : "pages", (int)log.st_size);
    g_strlcat(syncs, entry, sizeof syncs);
    return true;
}

static const char *syncs_of_a_flush(Disk *disk)
{
    syncs[0] = '\0';
    on_sync = note_sync;
    MUST(volume_flush(disk->volume));
    on_sync = NULL;
    return syncs;
}

static void data_is_durable_before_its_record_is_written(void)
{
    g_autoptr(Disk) disk = disk_new();
    write_anew(disk, 0, 1);
    g_assert_cmpstr(syncs_of_a_flush(disk), ==, "pages:0 log:32 ");
}

static void a_rewrite_in_place_is_synced_once(void)
{
    g_autoptr(Disk) disk = disk_new();
    write_anew(disk, 0, 1);
    MUST(volume_flush(disk->volume));
    write_anew(disk, 0, 1);
    g_assert_cmpstr(syncs_of_a_flush(disk), ==, "pages:64 ");
    g_assert_cmpstr(syncs_of_a_flush(disk), ==, "");
}

static Disk *flushing;

static bool write_the_next_page(int fd)
{
    on_sync = NULL;
    write_anew(flushing, 1, 1);
    return true;
}

static void a_write_during_a_flush_is_in_the_next(void)
{
    g_autoptr(Disk) disk = flushing = disk_new();
    write_anew(disk, 0, 1);
    on_sync = write_the_next_page;
    MUST(volume_flush(disk->volume));
    g_assert_cmpstr(syncs_of_a_flush(disk), ==, "pages:64 log:96 ");
    assert_rescued(disk, &disk->contents);
}

static void a_write_cut_short_can_be_repeated(void)
{
    g_autoptr(Disk) disk = disk_new();
    write_anew(disk, 95, 2);
    stamp_anew(disk->contents.pages + 90, 20);
    limit_file_size(8 * PAGE_BYTES + 100);
    bool written = write_out(disk, 90, 20);
    limit_file_size(RLIM_INFINITY);
    g_assert_false(written);

    MUST(write_out(disk, 90, 20) && volume_flush(disk->volume));
    assert_reads(disk, 0, MODEL_PAGES);
    assert_rescued(disk, &disk->contents);
}

static void a_seal_cut_short_leaves_the_layer_working(void)
{
    g_autoptr(Disk) disk = disk_new();
    for (uint64_t page = 0; page < 10; page += 2)
        write_anew(disk, page, 1);
    limit_file_size(50);
    bool sealed = begin_layer(disk);
    limit_file_size(RLIM_INFINITY);
    g_assert_false(sealed);

    write_anew(disk, 9, 1);
    MUST(begin_layer(disk));
    assert_rescued(disk, &disk->contents);
}

static void after_a_failed_sync_no_flush_succeeds(void)
{
    g_autoptr(Disk) disk = disk_new();
    Contents flushed = disk->contents;
    write_anew(disk, 0, 1);
    on_sync = refuse_sync;
    g_assert_false(volume_flush(disk->volume));
    on_sync = NULL;

    g_assert_false(volume_flush(disk->volume));
    g_assert_cmpint(errno, ==, EIO);
    g_assert_false(begin_layer(disk));
    assert_rescued(disk, &flushed);
}

RUN_TESTS(TEST(follows_a_model_through_captures_failures_and_rewinds),
          TEST(all_that_was_flushed_can_be_rescued),
          TEST(a_rebase_onto_the_same_base_changes_nothing),
          TEST(captures_lose_nothing_of_a_busy_guest), TEST(rewrites_and_trims_give_space_back),
          TEST(endless_writes_and_trims_take_no_more_slots_or_records),
          TEST(within_the_reserve_only_what_takes_no_space_is_done),
          TEST(rot_in_the_last_flush_is_noticed), TEST(refuses_writes_without_a_layer),
          TEST(data_is_durable_before_its_record_is_written),
          TEST(a_rewrite_in_place_is_synced_once), TEST(a_write_during_a_flush_is_in_the_next),
          TEST(a_write_cut_short_can_be_repeated), TEST(a_seal_cut_short_leaves_the_layer_working),
          TEST(after_a_failed_sync_no_flush_succeeds))
