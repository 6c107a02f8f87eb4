/* Any upload as a portable archive, with its manifest. The guest must be able to trust the tree
 * that it gets, and the session what the manifest gives it.
 *
 * Input: a byte that asks for right checksums in the tar's headers (1) and for gzip (2), without
 * which few changes would get past either; the upload. */
#include "daemon/archive/gzip.h"
#include "daemon/archive/manifest.h"
#include "tests/fuzz/support/fuzz.h"
#include "tests/unit/support/archives.h"

#define RECORD_BYTES 512
#define CHECKSUM_AT 148
#define CHECKSUM_BYTES 8
#define MAGIC_AT 257

void fuzz_set_up(void)
{
}

static void mend_checksum(char *header)
{
    memset(header + CHECKSUM_AT, ' ', CHECKSUM_BYTES);
    unsigned sum = 0;
    for (size_t i = 0; i < RECORD_BYTES; i++)
        sum += (uint8_t)header[i];
    g_snprintf(header + CHECKSUM_AT, CHECKSUM_BYTES - 1, "%06o", sum);
}

static GString *input_tar(Input input)
{
    uint8_t wishes = input_byte(&input);
    g_autoptr(GString) tar = input_string(input);
    for (size_t at = 0; wishes & 1 && at + RECORD_BYTES <= tar->len; at += RECORD_BYTES)
        if (memcmp(tar->str + at + MAGIC_AT, "ustar", strlen("ustar")) == 0)
            mend_checksum(tar->str + at);
    if (!(wishes & 2) || !tar->len)
        return g_steal_pointer(&tar);

    GString *packed = g_string_new(NULL);
    Gzip *gzip = gzip_new();
    gzip_compress(gzip, tar->str, tar->len, packed);
    gzip_compress(gzip, NULL, 0, packed);
    gzip_free(gzip);
    return packed;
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
