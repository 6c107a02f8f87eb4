#include "daemon/archive/manifest.h"
#include "tests/unit/support/archives.h"

static void a_mutated_manifest_gives_a_usable_session_or_none(void)
{
    guint accepted = 0;
    for (int round = 0; round < 20000; round++) {
        g_autoptr(GString) text = g_string_new(
            "\xef\xbb\xbf{\"cwd\":\"/a\",\"env\":{\"A\":\"1\",\"B\":\"\\u0001\",\"PWD\":\"/\"}}");
        mutate(text);

        /* With no NUL behind it, so that the sanitizer sees a read past the end. */
        g_autofree char *exact = memcpy(g_malloc(MAX(text->len, 1)), text->str, text->len);
        MUST(manifest_check_size(exact, text->len, &no_error));
        json_auto_t *manifest = manifest_parse(exact, text->len);
        const char *directory = manifest_directory(manifest);
        g_assert_true(!directory || *directory == '/');

        g_auto(GStrv) environment = manifest_environment(manifest, NULL);
        for (char **entry = environment; entry && *entry; entry++, accepted++)
            g_assert_true(strchr(*entry, '=') > *entry && g_utf8_validate(*entry, -1, NULL));
    }
    g_assert_cmpuint(accepted, >, 0);
}

static bool fits(const char *start, char filler)
{
    g_autofree char *rest = g_strnfill(MANIFEST_MAX_VALUES + 1, filler);
    g_autofree char *text = g_strconcat(start, rest, NULL);
    return manifest_check_size(text, strlen(text), NULL);
}

static void only_what_is_outside_strings_counts_as_values(void)
{
    g_assert_true(fits("\"", ',') && fits("\"\\\"", '['));
    g_assert_false(fits("\"\"", ',') || fits("\"\\\\\"", '[') || fits("", '{'));
}

static void lifos_own_variables_are_dropped_only_from_its_archives(void)
{
    json_auto_t *manifest = manifest_new("/", (char *[]){ "USER=user", "A=b=c", NULL }, "image");
    g_auto(GStrv) ours = MUST(manifest_environment(manifest, &no_error));
    g_assert_cmpstrv(ours, ((const char *[]){ "USER=user", "A=b=c", NULL }));

    json_object_del(manifest, "image");
    g_auto(GStrv) lifos = MUST(manifest_environment(manifest, &no_error));
    g_assert_cmpstrv(lifos, ((const char *[]){ "A=b=c", NULL }));
}

RUN_TESTS(TEST(a_mutated_manifest_gives_a_usable_session_or_none),
          TEST(only_what_is_outside_strings_counts_as_values),
          TEST(lifos_own_variables_are_dropped_only_from_its_archives))
