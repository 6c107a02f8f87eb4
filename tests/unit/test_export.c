#include "daemon/archive/manifest.h"
#include "daemon/util/io.h"
#include "tests/unit/support/archives.h"

#include <archive.h>
#include <archive_entry.h>
#include <sys/stat.h>

static void a_tree_and_its_manifest_come_back_from_an_import(void)
{
    for (int round = 0; round < 60; round++) {
        g_autoptr(GString) tree = random_tree(round % 4 ? 1500 : 100 * KIB);
        json_auto_t *manifest = manifest_new("/a b", (char *[]){ "A=\"=\\", "B=", NULL }, "image");
        g_autoptr(GString) archive = MUST(export_all(tree, manifest, SIZE_MAX, &no_error));

        json_auto_t *found = NULL;
        g_autofree char *imported = MUST(import_all(archive, &found, &no_error));
        g_autofree char *expected = describe_tree(tree);
        g_assert_cmpstr(imported, ==, expected);
        g_assert_true(json_equal(found, manifest));
    }
}

/* Safe even for a program that believes every name, and follows links. */
static void assert_safe(const GString *archive)
{
    g_autoptr(GHashTable) types = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_hash_table_insert(types, g_strdup("/top"), GUINT_TO_POINTER(S_IFDIR));
    struct archive *tar = archive_read_new();
    archive_read_support_filter_gzip(tar);
    archive_read_support_format_tar(tar);
    g_assert_cmpint(archive_read_open_memory(tar, archive->str, archive->len), ==, ARCHIVE_OK);

    for (struct archive_entry *entry; archive_read_next_header(tar, &entry) == ARCHIVE_OK;) {
        const char *name = archive_entry_pathname(entry);
        mode_t type = archive_entry_filetype(entry);
        char *path = g_canonicalize_filename(name, "/top");
        g_autofree char *parent = g_path_get_dirname(path);
        g_assert_true(S_ISREG(type) || S_ISDIR(type) || S_ISLNK(type));
        g_assert_cmpuint(GPOINTER_TO_UINT(g_hash_table_lookup(types, parent)), ==, S_IFDIR);
        g_assert_cmpuint(strlen(name), ==, strlen(path + strlen("/top/")) + S_ISDIR(type));
        g_assert_true(g_hash_table_insert(types, path, GUINT_TO_POINTER(type)));
        if (archive_entry_size(entry) > (la_int64_t)MIB)
            break;
    }
    archive_read_free(tar);
}

/* Gives whether it was accepted. A file of any size may be claimed, so it is not read out. */
static bool try_export(const GString *tree)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GString) archive = export_all(tree, NULL, 16 * KIB, &error);
    if (archive)
        assert_safe(archive);
    else
        g_assert_error(error, CAIRN_ERROR, ERROR_NODE);
    return archive != NULL;
}

static void a_mutated_tree_gives_a_safe_tar_or_none(void)
{
    guint accepted = 0;
    for (int round = 0; round < 500; round++) {
        g_autoptr(GString) tree = random_tree(100);
        mutate(tree);
        accepted += try_export(tree);
    }
    g_assert_true(accepted > 0 && accepted < 500);
}

static void entries_in_any_order_give_a_safe_tar_or_none(void)
{
    const char *const names[] = { "a",   "a",  "a",  "a/b", "a/b",  "a/b/c", "a-", "b",
                                  "b/a", "a/", "/a", "./a", "a/..", "..",    "." };
    const uint32_t types[] = { S_IFDIR, S_IFDIR, S_IFDIR, S_IFLNK, S_IFLNK, S_IFREG, S_IFCHR };
    guint accepted = 0;
    for (int round = 0; round < 2000; round++) {
        g_autoptr(GString) tree = g_string_new(NULL);
        for (uint64_t count = 2 + random_below(2); count; count--)
            tree_add(tree, types[random_below(G_N_ELEMENTS(types))],
                     names[random_below(G_N_ELEMENTS(names))], "/outside");
        accepted += try_export(tree);
    }
    g_assert_cmpuint(accepted, >, 0);
}

static void a_link_cannot_come_back_as_a_directory(void)
{
    g_autoptr(GString) tree = g_string_new(NULL);
    tree_add(tree, S_IFDIR, "a", "");
    tree_add(tree, S_IFREG, "a/z", "");
    tree_add(tree, S_IFLNK, "a-", "/outside");
    g_assert_true(try_export(tree));

    tree_add(tree, S_IFDIR, "a-", "");
    g_assert_false(try_export(tree));
}

static void assert_deletions_refused(const char *name, guint count, const char *why)
{
    g_autoptr(GString) tree = g_string_new(NULL);
    for (guint i = 0; i < count; i++)
        entry_append(tree, (FileEntry){ .kind = ENTRY_DELETED }, name, "");

    GError *error = NULL;
    json_auto_t *manifest = json_object();
    g_assert_null(export_all(tree, manifest, SIZE_MAX, &error));
    assert_failure(&error, why);
}

static void no_manifest_is_written_that_an_import_would_refuse(void)
{
    g_autofree char *escaped = g_strnfill(4000, '\1');
    assert_deletions_refused("../a", 1, "out of place");
    assert_deletions_refused("a", MANIFEST_MAX_VALUES + 1, "too many");
    assert_deletions_refused(escaped, 400, "8 MiB");
}

RUN_TESTS(TEST(a_tree_and_its_manifest_come_back_from_an_import),
          TEST(a_mutated_tree_gives_a_safe_tar_or_none),
          TEST(entries_in_any_order_give_a_safe_tar_or_none),
          TEST(a_link_cannot_come_back_as_a_directory),
          TEST(no_manifest_is_written_that_an_import_would_refuse))
