#include "daemon/archive/manifest.h"

#include "daemon/util/environment.h"
#include "daemon/util/json.h"
#include "daemon/util/text.h"

#include <limits.h>

#define ARCHIVE_VERSION 1

static const char *const lifo_environment[] = {
    "PATH=/usr/bin:/bin", "HOME=/home/user", "USER=user", "HOSTNAME=lifo", "SHELL=/bin/sh", NULL,
};

static const struct {
    const char *path;
    const char *mark;
} lifo_files[] = {
    { "etc/profile", "export PATH=/usr/bin:/bin\nexport EDITOR=nano\n" },
    { "etc/motd", "running natively in your browser" },
};

json_t *manifest_new(const char *directory, char *const *environment, const char *image)
{
    json_t *variables = json_object();
    for (; *environment; environment++) {
        size_t length = strcspn(*environment, "=");
        json_object_setn_new(variables, *environment, length,
                             json_string(*environment + length + 1));
    }

    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *seconds = g_date_time_format(now, "%Y-%m-%dT%H:%M:%S");
    return json_pack("{s:i, s:o, s:s, s:o, s:s}", "version", ARCHIVE_VERSION, "savedAt",
                     json_sprintf("%s.%03dZ", seconds, g_date_time_get_microsecond(now) / 1000),
                     "cwd", directory, "env", variables, "image", image);
}

bool manifest_check_size(const char *text, size_t size, GError **error)
{
    return (size <= MANIFEST_MAX_BYTES && json_count_values(text, size) <= MANIFEST_MAX_VALUES) ||
           fail(error, ERROR_TOO_LARGE, MANIFEST_NAME " is larger than 8 MiB or %d values",
                MANIFEST_MAX_VALUES);
}

json_t *manifest_parse(const char *text, size_t size)
{
    size_t skipped = (size_t)(text_skip_mark(text, size) - text);
    json_auto_t *manifest = json_loadb(text + skipped, size - skipped, 0, NULL);
    return json_is_object(manifest) ? json_incref(manifest) : NULL;
}

bool manifest_is_ours(const json_t *manifest)
{
    return json_is_string(json_object_get(manifest, "image"));
}

const char *manifest_directory(const json_t *manifest)
{
    const char *directory = json_string_value(json_object_get(manifest, "cwd"));
    return directory && *directory == '/' && strlen(directory) < PATH_MAX ? directory : NULL;
}

GStrv manifest_environment(json_t *manifest, GError **error)
{
    g_autoptr(GStrvBuilder) entries = g_strv_builder_new();
    const char *key;
    json_t *value;

    json_object_foreach (json_object_get(manifest, "env"), key, value) {
        g_autofree char *entry = g_strconcat(key, "=", json_string_value(value), NULL);

        if (!*key || strchr(key, '=') || !json_is_string(value)) {
            fail(error, ERROR_INVALID_REQUEST,
                 "the manifest's env '%.64s' must be a variable's name with a string", key);
            return NULL;
        }

        /* A shell sets PWD for itself. */
        if (manifest_is_ours(manifest) ||
            (!g_strv_contains(lifo_environment, entry) && !g_str_equal(key, "PWD")))
            g_strv_builder_add(entries, entry);
    }
    g_auto(GStrv) environment = g_strv_builder_end(entries);
    return environment_check(environment, "the manifest's env", error)
               ? g_steal_pointer(&environment)
               : NULL;
}

bool lifo_owns_file(const char *path, const void *start, size_t size)
{
    for (size_t i = 0; size && i < G_N_ELEMENTS(lifo_files); i++)
        if (g_str_equal(path, lifo_files[i].path))
            return memmem(start, size, lifo_files[i].mark, strlen(lifo_files[i].mark));
    return false;
}
