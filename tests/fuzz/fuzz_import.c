/* Any upload as a portable archive, with its manifest. The guest must be able to trust the tree
 * that it gets, and the session what the manifest gives it.
 *
 * Input: see support/tar.h. */
#include "daemon/archive/manifest.h"
#include "tests/fuzz/support/tar.h"
#include "tests/unit/support/archives.h"

void fuzz_set_up(void)
{
}

static void check_session(json_t *manifest)
{
    const char *directory = manifest_directory(manifest);
    g_assert_true(!directory || g_path_is_absolute(directory));

    g_auto(GStrv) environment = manifest_environment(manifest, NULL);
    for (char **entry = environment; entry && *entry; entry++)
        g_assert_true(**entry != '=' && strchr(*entry, '=') && g_utf8_validate(*entry, -1, NULL));
}

void fuzz_one(Input input)
{
    g_autoptr(GString) archive = input_tar(input);
    g_autoptr(GError) error = NULL;
    json_auto_t *manifest = NULL;
    g_autofree char *tree = import_all(archive, &manifest, &error);
    if (tree)
        check_session(manifest);
    else
        g_assert_true(error->code == ERROR_INVALID_REQUEST || error->code == ERROR_TOO_LARGE);
}
