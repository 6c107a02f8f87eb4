#include "daemon/archive/gzip.h"
#include "daemon/archive/import.h"
#include "daemon/archive/manifest.h"
#include "daemon/util/io.h"
#include "tests/unit/support/archives.h"

#include <archive.h>
#include <archive_entry.h>
#include <sys/stat.h>

#define RECORD 512
#define SIZE_FIELD 124
#define CHECKSUM_FIELD 148
#define TYPE_FIELD 156
#define LINK_FIELD 157
#define MAGIC_FIELD 257

static void seal_header(char *header)
{
    unsigned sum = 0;
    memset(header + CHECKSUM_FIELD, ' ', 8);
    for (int i = 0; i < RECORD; i++)
        sum += (uint8_t)header[i];
    g_snprintf(header + CHECKSUM_FIELD, 7, "%06o", sum);
}

static void add_zeros(GString *tar, size_t size)
{
    g_string_set_size(tar, tar->len + size);
    memset(tar->str + tar->len - size, 0, size);
}

/* `text` is a link's target, or else the contents. */
static void add_member(GString *tar, char type, const char *name, const char *text)
{
    bool is_link = type == '1' || type == '2';
    char header[RECORD] = { [TYPE_FIELD] = type };
    stpcpy(header, name);
    stpcpy(header + LINK_FIELD, is_link ? text : "");
    stpcpy(stpcpy(header + MAGIC_FIELD, "ustar") + 1, "00");
    g_snprintf(header + SIZE_FIELD, 12, "%011zo", is_link ? 0 : strlen(text));
    seal_header(header);

    g_string_append_len(tar, header, RECORD);
    g_string_append(tar, is_link ? "" : text);
    add_zeros(tar, -tar->len % RECORD);
}

static void add_gzip(GString *output, const char *data, size_t size)
{
    Gzip *gzip = gzip_new();
    if (size)
        gzip_compress(gzip, data, size, output);
    gzip_compress(gzip, NULL, 0, output);
    gzip_free(gzip);
}

static la_ssize_t append(struct archive *writer, void *tar, const void *data, size_t size)
{
    g_string_append_len(tar, data, (gssize)size);
    return (la_ssize_t)size;
}

/* Has the extra records of its dialect: long names, attributes and a map of holes. */
static GString *sample_tar(const char *dialect)
{
    GString *tar = g_string_new(NULL);
    struct archive *writer = archive_write_new();
    archive_write_set_format_by_name(writer, dialect);
    archive_write_set_bytes_per_block(writer, 0);
    archive_write_open2(writer, tar, NULL, append, NULL, NULL);

    g_autofree char *name = g_strnfill(120, 'n');
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, name);
    archive_entry_set_mode(entry, S_IFREG | 0644);
    archive_entry_set_size(entry, 5000);
    archive_entry_sparse_add_entry(entry, 0, 100);
    archive_entry_sparse_add_entry(entry, 4000, 100);
    archive_entry_xattr_add_entry(entry, "user.note", "text", 4);
    g_assert_cmpint(archive_write_header(writer, entry), ==, ARCHIVE_OK);
    archive_write_data(writer, name, strlen(name));
    archive_write_finish_entry(writer);
    archive_entry_free(entry);

    add_member(tar, '5', "./d/", "");
    add_member(tar, '0', "/d/file", "text");
    add_member(tar, '1', "d/twin", "d/file");
    add_member(tar, '2', "d/link", "../outside");
    add_member(tar, '0', MANIFEST_NAME, "{\"cwd\": \"/d\", \"env\": {\"A\": \"1\"}}");
    archive_write_free(writer);
    return tar;
}

/* Gives NULL for an archive that is refused, which must be as the user's mistake. */
static char *try_import(const GString *archive)
{
    g_autoptr(GError) error = NULL;
    char *tree = import_all(archive, NULL, &error);
    g_assert_true(tree ? !error
                       : error->code == ERROR_INVALID_REQUEST || error->code == ERROR_TOO_LARGE);
    return tree;
}

static void assert_refused(const GString *archive, const char *why)
{
    GError *error = NULL;
    g_assert_null(import_all(archive, NULL, &error));
    assert_failure(&error, why);
}

static void a_mutated_tar_gives_a_sound_tree_or_none(void)
{
    guint accepted = 0;
    for (int round = 0; round < 2500; round++) {
        g_autoptr(GString) tar = sample_tar(round % 3 ? "pax" : "gnutar");
        for (size_t at = 0; at < tar->len; at += RECORD) {
            /* Most of a record is unused, and a header with a wrong sum is never looked into. */
            bool is_header = g_str_has_prefix(tar->str + at + MAGIC_FIELD, "ustar");
            g_autoptr(GString) start = g_string_new_len(tar->str + at, random_below(2) ? 20 : 270);
            if (random_below(8) == 0)
                mutate(start);
            memcpy(tar->str + at, start->str, start->len);
            if (is_header)
                seal_header(tar->str + at);
        }
        g_autofree char *tree = try_import(tar);
        accepted += tree != NULL;
    }
    g_assert_true(accepted > 0 && accepted < 2500);
}

static void a_mutated_gzip_gives_the_same_tree_or_none(void)
{
    g_autoptr(GString) tar = sample_tar("pax");
    g_autofree char *expected = MUST(try_import(tar));
    for (int round = 0; round < 500; round++) {
        g_autoptr(GString) archive = g_string_new(NULL);
        size_t split = random_below(tar->len);
        add_gzip(archive, tar->str, split);
        add_gzip(archive, tar->str + split, tar->len - split);
        mutate(archive);
        g_autofree char *tree = try_import(archive);
        g_assert_true(!tree || g_str_equal(tree, expected));
    }
}

static GString *small_export(void)
{
    g_autoptr(GString) tree = g_string_new(NULL);
    tree_add(tree, S_IFREG | 0644, "file", "some text");
    return MUST(export_all(tree, NULL, SIZE_MAX, &no_error));
}

/* A few bits, such as padding, change nothing that is unpacked. */
static void no_flipped_bit_changes_the_tree(void)
{
    g_autoptr(GString) archive = small_export();
    g_autofree char *expected = MUST(try_import(archive));
    for (size_t bit = 0; bit < archive->len * 8; bit++) {
        archive->str[bit / 8] ^= (char)(1 << bit % 8);
        g_autofree char *tree = try_import(archive);
        g_assert_true(!tree || g_str_equal(tree, expected));
        archive->str[bit / 8] ^= (char)(1 << bit % 8);
    }
}

static void a_gzip_cut_at_any_byte_is_refused(void)
{
    g_autoptr(GString) archive = small_export();
    while (archive->len)
        g_assert_null(try_import(g_string_truncate(archive, archive->len - 1)));
}

static void a_tar_cut_before_its_end_record_is_refused(void)
{
    g_autoptr(GString) tar = sample_tar("pax");
    g_string_truncate(tar, tar->len - RECORD);
    g_free(MUST(try_import(tar)));

    while (tar->len) {
        g_autoptr(GString) member = g_string_new(NULL);
        g_string_truncate(tar, tar->len - RECORD / 4);
        add_gzip(member, tar->str, tar->len);
        g_assert_null(try_import(tar));
        g_assert_null(try_import(member));
    }
}

static void entries_behind_an_empty_record_are_not_just_lost(void)
{
    g_autoptr(GString) tar = sample_tar("gnutar");
    add_member(tar, '0', "more", "");
    add_zeros(tar, RECORD);
    assert_refused(tar, "follows its end");
}

static void assert_adds_nothing(GString *tar, size_t split)
{
    g_autoptr(GString) archive = g_string_new(NULL);
    add_zeros(tar, RECORD);
    add_gzip(archive, tar->str, split);
    add_gzip(archive, tar->str + split, tar->len - split);
    g_autofree char *tree = MUST(import_all(archive, NULL, &no_error));
    g_assert_cmpstr(tree, ==, "");
}

static void lifos_profile_is_known_wherever_the_input_breaks(void)
{
    g_autoptr(GString) tar = g_string_new(NULL);
    add_member(tar, '0', "etc/profile", "export PATH=/usr/bin:/bin\nexport EDITOR=nano\n");
    assert_adds_nothing(tar, RECORD + 10);
}

static void links_to_themselves_and_the_guests_workplace_are_left_out(void)
{
    g_autoptr(GString) tar = g_string_new(NULL);
    add_member(tar, '1', "file", "./file");
    add_member(tar, '2', IMPORTS_DIRECTORY, "/tmp");
    add_member(tar, '0', IMPORTS_DIRECTORY "/a/new/file", "text");
    assert_adds_nothing(tar, 0);
}

static GString *sparse_tar(const char *map, int copies)
{
    GString *tar = g_string_new(NULL);
    g_autoptr(GString) contents = g_string_new(NULL);
    g_string_printf(contents, "%d\n", copies);
    for (int i = 0; i < copies; i++)
        g_string_append(contents, map);
    g_autofree char *padding = g_strnfill(-contents->len % RECORD + (size_t)copies, 'x');

    add_member(tar, 'x', "header",
               "22 GNU.sparse.major=1\n22 GNU.sparse.minor=0\n26 GNU.sparse.realsize=10\n");
    add_member(tar, '0', "file", g_string_append(contents, padding)->str);
    add_zeros(tar, RECORD);
    return tar;
}

static void a_map_of_holes_must_be_small_and_fit_its_file(void)
{
    g_autoptr(GString) sound = sparse_tar("9\n1\n", 1);
    g_autoptr(GString) beyond = sparse_tar("10\n1\n", 1);
    g_autoptr(GString) overlapping = sparse_tar("5\n1\n", 2);
    g_autoptr(GString) endless = sparse_tar("0\n0\n", 700000);
    g_free(MUST(try_import(sound)));
    assert_refused(beyond, "do not fit");
    assert_refused(overlapping, "do not fit");
    assert_refused(endless, "of headers");
}

static void a_manifest_of_too_many_values_is_refused(void)
{
    g_autoptr(GString) text = g_string_new("{\"a\": [");
    for (int i = 0; i < MANIFEST_MAX_VALUES; i++)
        g_string_append(text, "{},");
    g_autoptr(GString) tar = g_string_new(NULL);
    add_member(tar, '0', MANIFEST_NAME, g_string_append(text, "{}]}")->str);
    add_zeros(tar, RECORD);
    assert_refused(tar, "values");
}

static void too_many_entries_are_refused(void)
{
    const int batch = 1000;
    g_autoptr(GString) tar = g_string_new(NULL);
    for (int i = 0; i < batch; i++)
        add_member(tar, '6', "pipe", "");

    GError *error = NULL;
    g_autoptr(Import) import = MUST(import_new((Sink){ 0 }, 0, &no_error));
    for (int sent = 0; sent < IMPORT_MAX_ENTRIES; sent += batch)
        MUST(import_write(import, tar->str, tar->len, &no_error));
    MUST(import_write(import, tar->str, RECORD, &no_error));
    g_assert_false(import_finish(import, &(json_t *){ NULL }, &error));
    assert_failure(&error, "entries");
}

static void paths_are_cleaned_as_by_splitting_them(void)
{
    for (int round = 0; round < 20000; round++) {
        char path[12] = "";
        for (size_t i = random_below(sizeof path); i; i--)
            path[i - 1] = "a./"[random_below(3)];

        g_auto(GStrv) parts = g_strsplit(path, "/", -1);
        g_autoptr(GString) expected = g_string_new(NULL);
        for (char **part = parts; *part; part++)
            if (**part && !g_str_equal(*part, "."))
                g_string_append_printf(expected, "%s%s", expected->len ? "/" : "", *part);

        char clean[PATH_MAX];
        bool climbs = g_strv_contains((const char *const *)parts, "..");
        g_assert_cmpint(entry_clean_path(path, clean, NULL), ==, !climbs);
        g_assert_true(climbs || g_str_equal(clean, expected->str));
    }
}

static void the_longest_path_fits(void)
{
    char clean[PATH_MAX];
    g_autofree char *path = g_strnfill(PATH_MAX, 'a');
    g_assert_false(entry_clean_path(path, clean, NULL));
    MUST(entry_clean_path(path + 1, clean, &no_error));
    g_assert_cmpstr(clean, ==, path + 1);
}

RUN_TESTS(TEST(a_mutated_tar_gives_a_sound_tree_or_none),
          TEST(a_mutated_gzip_gives_the_same_tree_or_none), TEST(no_flipped_bit_changes_the_tree),
          TEST(a_gzip_cut_at_any_byte_is_refused), TEST(a_tar_cut_before_its_end_record_is_refused),
          TEST(entries_behind_an_empty_record_are_not_just_lost),
          TEST(lifos_profile_is_known_wherever_the_input_breaks),
          TEST(links_to_themselves_and_the_guests_workplace_are_left_out),
          TEST(a_map_of_holes_must_be_small_and_fit_its_file),
          TEST(a_manifest_of_too_many_values_is_refused), TEST(too_many_entries_are_refused),
          TEST(paths_are_cleaned_as_by_splitting_them), TEST(the_longest_path_fits))
