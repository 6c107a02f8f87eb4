#include "daemon/image/reference.h"

#define DIGEST "@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static void test_parts(void)
{
    static const char *const cases[][4] = {
        { "node", "docker.io", "", "node" },
        { "node:22.1", "docker.io", "", "node:22.1" },
        { "team/my__app-2:V_1", "docker.io", "", "team/my__app-2:V_1" },
        { "docker://GHCR.io/a/b", "ghcr.io", "", "a/b" },
        { "localhost/a", "localhost", "", "a" },
        { "registry:5000/a:1", "registry", ":5000", "a:1" },
        { "a.b/c:1" DIGEST, "a.b", "", "c" DIGEST },
        { "team/app" DIGEST, "docker.io", "", "team/app" DIGEST },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Reference) reference = reference_parse(cases[i][0], NULL);
        g_assert_nonnull(reference);
        g_assert_cmpstr(reference->host, ==, cases[i][1]);
        g_assert_cmpstr(reference->port, ==, cases[i][2]);
        g_assert_cmpstr(reference->image, ==, cases[i][3]);
    }
}

static void test_only_a_registry_can_be_named(void)
{
    static const char *const cases[] = {
        "",
        "dir:/srv/a",
        "oci:./a:1",
        "docker-archive:/a.tar",
        "docker-daemon:a:1",
        "/a",
        "../a",
        "a.b/../c",
        "--help",
        "https://a.b/c",
        "me:secret@a.b/c",
        "a b",
        "a\n",
        "Node",
        "a:",
        "a@sha256:12",
        "a.b/",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_assert_null(reference_parse(cases[i], &error));
        g_assert_error(error, CAIRN_ERROR, ERROR_INVALID_REQUEST);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/reference/parts", test_parts);
    g_test_add_func("/reference/only-a-registry-can-be-named", test_only_a_registry_can_be_named);
    return g_test_run();
}
