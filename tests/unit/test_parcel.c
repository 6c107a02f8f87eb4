/* Checkpoints that leave as a file or a qcow2, and come back. */
#include "daemon/parcel/assembly.h"
#include "daemon/parcel/file.h"
#include "daemon/parcel/file_format.h"
#include "daemon/parcel/layout.h"
#include "daemon/parcel/qcow2.h"
#include "daemon/util/files.h"
#include "daemon/util/io.h"
#include "tests/unit/support/model.h"

#include <fcntl.h>

static Checkpoint *make_machine(Store *store, const Contents *ram, const Contents *disk,
                                int disk_gb)
{
    Machine machine = { { 1, MIN_RAM_MB, disk_gb }, "pc-i440fx-7.2", "tcg", "Westmere" };
    g_autoptr(CheckpointWriter) writer = begin(store, NULL);
    writer_set_size(writer, PART_RAM, MIN_RAM_MB * MIB);
    writer_set_size(writer, PART_DISK, disk_gb * GIB);
    put(writer, PART_RAM, ram, 0, MODEL_PAGES);
    put(writer, PART_DISK, disk, 0, MODEL_PAGES);

    g_autoptr(GBytes) text = g_bytes_new_static("some bytes", strlen("some bytes"));
    for (Part part = PART_DEVICES; part <= PART_INITRD; part++)
        MUST(writer_put_bytes(writer, part, text, &no_error));
    g_autofree char *described = machine_describe(&machine, true);
    return MUST(writer_finish(writer, described, NULL, &no_error));
}

static GString *read_all(Source source)
{
    GString *all = g_string_new(NULL);
    char block[70000];
    for (gssize size;
         (size = source.read(source.context, block, 1 + random_below(sizeof block), &no_error));) {
        g_assert_no_error(no_error);
        g_string_append_len(all, block, size);
    }
    source.free(source.context);
    return all;
}

static bool begin_save(Checkpoint *checkpoint, GStrv environment, Source *file, GError **error)
{
    json_auto_t *labels = json_pack("{s:s}", "step", "1");
    Description description = { .id = "snp_aaaaaaaaaaaaaaaa",
                                .name = "first",
                                .created_at = "2030-01-01T00:00:00Z",
                                .labels = labels,
                                .origin = "named",
                                .sandbox_id = "sbx_aaaaaaaaaaaaaaaa",
                                .sandbox_name = "box",
                                .region = "local",
                                .image = "default",
                                .directory = "/workspace",
                                .environment = environment };
    return file_save(checkpoint, &description, file, error);
}

static GString *save(Checkpoint *checkpoint)
{
    Source file;
    MUST(begin_save(checkpoint, (char *[]){ "A=b", NULL }, &file, &no_error));
    return read_all(file);
}

static bool admit(void *unused, const Description *description, GError **error)
{
    g_assert_cmpstr(description->name, ==, "first");
    g_assert_cmpstr(description->environment[0], ==, "A=b");
    return true;
}

static Checkpoint *load(Store *store, const char *file, size_t size, GError **error)
{
    g_autoptr(Loader) loader = loader_new(store, true, admit, NULL);
    for (size_t at = 0, count; at < size; at += count) {
        count = 1 + random_below(random_below(2) ? 50 : 500000);
        if (!loader_write(loader, file + at, MIN(count, size - at), error))
            return NULL;
    }
    return loader_finish(loader, &(const Description *){ NULL }, &(uint64_t){ 0 }, error);
}

/* Some of RAM repeats the disk, as a page cache does. */
static void fill_at_random(Contents *ram, Contents *disk)
{
    for (int edit = 0; edit < 12; edit++) {
        Extent range = random_range(MODEL_PAGES);
        Contents *edited = edit % 2 ? ram : disk;
        stamp_anew(edited->pages + range.page, range.count);
        if (random_below(2))
            memmove((random_below(4) ? ram : disk)->pages +
                        random_below(MODEL_PAGES - range.count + 1),
                    disk->pages + range.page, range.count * sizeof(Stamp));
    }
}

static void a_file_gives_back_every_page(void)
{
    g_autoptr(Store) store = open_store();
    g_autofree Contents *parts = g_new0(Contents, 2);
    for (int round = 0; round < 10; round++) {
        fill_at_random(&parts[0], &parts[1]);
        g_autoptr(Checkpoint) original = make_machine(store, &parts[0], &parts[1], 1);
        g_autoptr(GString) file = save(original);
        g_autoptr(Checkpoint) loaded = MUST(load(store, file->str, file->len, &no_error));
        assert_part(loaded, PART_RAM, &parts[0]);
        assert_part(loaded, PART_DISK, &parts[1]);
    }
}

static void any_flipped_bit_or_cut_is_refused(void)
{
    g_autoptr(Store) store = open_store();
    g_autofree Contents *parts = g_new0(Contents, 2);
    stamp_anew(parts[0].pages, 1);
    g_autoptr(Checkpoint) original = make_machine(store, &parts[0], &parts[1], 1);
    g_autoptr(GString) file = save(original);
    for (size_t at = 0; at < file->len; at += at < 700 ? 1 : 97) {
        g_autoptr(GError) flipped = NULL;
        g_autoptr(GError) cut = NULL;
        char bit = (char)(1 << random_below(8));
        file->str[at] ^= bit;
        g_assert_null(load(store, file->str, file->len, &flipped));
        file->str[at] ^= bit;
        g_assert_null(load(store, file->str, at, &cut));
        g_assert_true(error_is(flipped, ERROR_INVALID_REQUEST) &&
                      error_is(cut, ERROR_INVALID_REQUEST));
    }
}

static void a_layout_cannot_reach_outside_or_multiply(void)
{
    const uint64_t sizes[PART_COUNT] = { 8 * PAGE_BYTES };
    const Run sound = { 1, 0, 8, PART_RAM, 0 };
    const Run faults[] = { { 2, 0, 1, PART_RAM, 0 },          { 0, 0, 1, PART_COUNT, 0 },
                           { 0, BLOB_PAGES, 1, PART_RAM, 0 }, { 0, 0, 2, PART_RAM, 7 },
                           { 0, 0, 1, PART_RAM, UINT32_MAX }, { 0, 0, 1, PART_DISK, 0 } };
    for (size_t i = 0; i <= G_N_ELEMENTS(faults); i++) {
        GError *error = NULL;
        Run runs[] = { i < G_N_ELEMENTS(faults) ? faults[i] : sound, sound };
        g_autoptr(GBytes) bytes = g_bytes_new_static(runs, sizeof runs);
        g_assert_null(layout_decode(bytes, 2, sizes, &error));
        assert_failure(&error, i < G_N_ELEMENTS(faults) ? "run 0" : "run 1");
    }
}

static void scattered_pages_are_assembled_a_bounded_number_at_a_time(void)
{
    enum {
        RUNS = 20000,
        STRIDE = 3
    };
    g_autofree Run *runs = g_new(Run, RUNS);
    for (uint32_t i = 0; i < RUNS; i++)
        runs[i] = (Run){ 0, 0, 1, PART_RAM, i * STRIDE };
    g_autoptr(GBytes) layout = g_bytes_new_static(runs, RUNS * sizeof(Run));
    g_autoptr(GBytes) blob = g_bytes_new_take(pages_of(&(Stamp){ 7 }, 1), PAGE_BYTES);
    Description description = { .part_bytes = { MIN_RAM_MB * MIB }, .blobs = 1 };

    g_autoptr(Store) store = open_store();
    g_autoptr(Assembly) assembly = MUST(assembly_new(store, &description, layout, true, &no_error));
    MUST(assembly_put(assembly, 0, blob, &no_error));
    g_assert_cmpuint(count_packs(store), >, 2);

    g_autoptr(GArray) placed = g_array_new(FALSE, FALSE, sizeof(Piece));
    g_autoptr(Checkpoint) saved = MUST(assembly_save(assembly, placed, &no_error));
    g_assert_cmpuint(placed->len, ==, RUNS);
    g_autofree Contents *expected = g_new0(Contents, 1);
    for (int page = 0; page < MODEL_PAGES; page += STRIDE)
        expected->pages[page] = 7;
    assert_part(saved, PART_RAM, expected);
}

static void a_file_of_version_1_loads(void)
{
    g_autoptr(Store) store = open_store();
    copy_expected("version-1.snapshot", "file");
    g_autoptr(GBytes) file = MUST(file_map("file", &no_error));
    g_autoptr(Checkpoint) loaded =
        MUST(load(store, g_bytes_get_data(file, NULL), g_bytes_get_size(file), &no_error));

    g_autofree Contents *parts = g_new0(Contents, 2);
    parts[0].pages[3] = parts[1].pages[700] = 7;
    assert_part(loaded, PART_RAM, &parts[0]);
    assert_part(loaded, PART_DISK, &parts[1]);
}

static void run(const char *command)
{
    int status;
    MUST(g_spawn_command_line_sync(command, NULL, NULL, &status, &no_error));
    g_assert_cmpint(status, ==, 0);
}

/* The last page of the largest disk is under the last entry of every table. */
static void qemu_reads_the_qcow2_as_the_disk(void)
{
    g_autoptr(Store) store = open_store();
    g_autofree Contents *parts = g_new0(Contents, 2);
    for (int disk_gb = 1; disk_gb <= MAX_DISK_GB; disk_gb *= 64) {
        fill_at_random(&parts[0], &parts[1]);
        g_autofree char *pages = pages_of(parts[1].pages, MODEL_PAGES);
        uint64_t end = disk_gb * GIB / PAGE_BYTES - MODEL_PAGES;
        g_autoptr(Checkpoint) base = make_machine(store, &parts[0], &parts[1], disk_gb);
        CheckpointWriter *writer = MUST(writer_new(store, base, &no_error));
        MUST(writer_put_pages(writer, PART_DISK, end, MODEL_PAGES, pages, &no_error));
        g_autoptr(Checkpoint) checkpoint = finish(writer);

        Source source;
        MUST(qcow2_save(checkpoint, &source, &no_error));
        g_autoptr(GString) image = read_all(source);
        MUST(g_file_set_contents("qcow2", image->str, (gssize)image->len, &no_error));
        auto_fd int raw = MUST(file_open("raw", O_WRONLY | O_CREAT | O_TRUNC, &no_error));
        MUST(io_write_at(raw, pages, MODEL_PAGES * PAGE_BYTES, 0));
        MUST(io_write_at(raw, pages, MODEL_PAGES * PAGE_BYTES, end * PAGE_BYTES));
        run("qemu-img check -q -f qcow2 qcow2");
        run("qemu-img compare -q -f qcow2 -F raw qcow2 raw");
    }
}

static void a_description_of_countless_values_is_not_parsed(void)
{
    g_autoptr(GString) text = g_string_new("[{}");
    while (text->len < MIB)
        g_string_append(text, ",{}");
    g_string_append_c(text, ']');
    g_autoptr(GBytes) plain = g_bytes_new(text->str, text->len);
    g_autoptr(GBytes) file = chunk_make(CHUNK_DESCRIPTION, plain);

    GError *error = NULL;
    g_autoptr(Store) store = open_store();
    g_assert_null(load(store, g_bytes_get_data(file, NULL), g_bytes_get_size(file), &error));
    assert_failure(&error, "description has over 250000 values");
}

/* An image's variables and a sandbox's own may together pass what one call can give. */
static void a_large_environment_loads_or_is_not_saved(void)
{
    g_autoptr(Store) store = open_store();
    g_autofree Contents *parts = g_new0(Contents, 2);
    g_autoptr(Checkpoint) original = make_machine(store, &parts[0], &parts[1], 1);
    g_autofree char *large = g_strdup_printf("B=%*s", 120000, "");

    Source source;
    char *environment[11] = { "A=b", large, large, large, large };
    MUST(begin_save(original, environment, &source, &no_error));
    g_autoptr(GString) file = read_all(source);
    g_autoptr(Checkpoint) loaded = MUST(load(store, file->str, file->len, &no_error));

    GError *error = NULL;
    for (size_t i = 1; i < G_N_ELEMENTS(environment) - 1; i++)
        environment[i] = large;
    g_assert_false(begin_save(original, environment, &source, &error));
    assert_failure(&error, "1024 KiB in all");
}

RUN_TESTS(TEST(a_large_environment_loads_or_is_not_saved),
          TEST(a_description_of_countless_values_is_not_parsed),
          TEST(scattered_pages_are_assembled_a_bounded_number_at_a_time),
          TEST(a_file_gives_back_every_page), TEST(any_flipped_bit_or_cut_is_refused),
          TEST(a_layout_cannot_reach_outside_or_multiply), TEST(a_file_of_version_1_loads),
          TEST(qemu_reads_the_qcow2_as_the_disk))
