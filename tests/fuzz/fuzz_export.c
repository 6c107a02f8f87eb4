/* Any tree from the guest. What comes out must be safe to unpack, even if it breaks off.
 *
 * Input: a byte that asks for a manifest; the tree. */
#include "daemon/archive/manifest.h"
#include "daemon/util/io.h"
#include "tests/fuzz/support/fuzz.h"
#include "tests/unit/support/archives.h"

#include <archive.h>
#include <archive_entry.h>

/* A hole of any size shrinks about a thousand times, so this also bounds the time. */
#define MAX_ARCHIVE_BYTES (8 * KIB)

void fuzz_set_up(void)
{
}

static void check_place(const char *name, GHashTable *names, GHashTable *directories)
{
    g_autofree char *enclosed = g_strconcat("/", name, "/", NULL);
    g_assert_false(strstr(enclosed, "//") || strstr(enclosed, "/../") || strstr(enclosed, "/./"));

    g_autofree char *parent = g_path_get_dirname(name);
    g_assert_true(g_str_equal(parent, ".") || g_hash_table_contains(directories, parent));
    g_assert_true(g_hash_table_add(names, g_strdup(name)));
}

static void check_archive(const GString *bytes)
{
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) directories =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct archive *tar = archive_read_new();
    archive_read_support_filter_gzip(tar);
    archive_read_support_format_tar(tar);

    struct archive_entry *entry;
    bool opened = archive_read_open_memory(tar, bytes->str, bytes->len) == ARCHIVE_OK;
    g_assert_true(opened || bytes->len >= MAX_ARCHIVE_BYTES);
    while (opened && archive_read_next_header(tar, &entry) == ARCHIVE_OK) {
        mode_t type = archive_entry_filetype(entry);
        g_assert_true(type == AE_IFREG || type == AE_IFDIR || type == AE_IFLNK);
        g_assert_null(archive_entry_hardlink(entry));

        g_autofree char *name = g_strdup(archive_entry_pathname(entry));
        if (type == AE_IFDIR && g_str_has_suffix(name, "/"))
            name[strlen(name) - 1] = '\0';
        check_place(name, names, directories);
        if (type == AE_IFDIR)
            g_hash_table_add(directories, g_steal_pointer(&name));
    }
    archive_read_free(tar);
}

void fuzz_one(Input input)
{
    json_auto_t *manifest =
        input_byte(&input) % 2 ? manifest_new("/", (char *[]){ "A=b", NULL }, "image") : NULL;
    g_autoptr(GString) tree = input_string(input);
    g_autoptr(GError) error = NULL;
    g_autoptr(GString) archive = export_all(tree, manifest, MAX_ARCHIVE_BYTES, &error);
    if (archive)
        check_archive(archive);
    else
        g_assert_cmpint(error->code, !=, ERROR_INTERNAL);
}
