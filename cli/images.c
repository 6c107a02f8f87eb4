#include "cli/body.h"
#include "cli/collection.h"
#include "cli/upload.h"

#include <unistd.h>

#define TRANSPORT "docker://"
#define ARCHIVE_SUFFIX "\\.(tar|tgz|tar\\.[a-z0-9]+)$"

static bool add_image(const Invocation *call, Request request, GError **error)
{
    json_auto_t *image = client_send(call->client, &request, error);
    return invocation_announce(call, image);
}

/* Also a missing one, so that a mistyped file's name goes to no registry. */
static bool means_file(const char *source)
{
    return !g_str_has_prefix(source, TRANSPORT) &&
           (strchr("/.-", *source) || g_file_test(source, G_FILE_TEST_IS_REGULAR) ||
            g_regex_match_simple(ARCHIVE_SUFFIX, source, G_REGEX_RAW, 0));
}

/* app for ./app.tar.gz, and node-20 for docker.io/library/node:20. */
static char *derive_name(const char *source)
{
    g_autofree char *last = g_path_get_basename(source);
    g_auto(GStrv) parts = g_regex_split_simple("@|" ARCHIVE_SUFFIX, last, G_REGEX_RAW, 0);
    return g_strcanon(g_ascii_strdown(*parts ? *parts : "", -1), G_CSET_a_2_z G_CSET_DIGITS "._-",
                      '-');
}

static bool upload(const Invocation *call, const char *source, const char *name, GError **error)
{
    bool is_input = g_str_equal(source, "-");
    if (invocation_option(call, OPTION_USERNAME))
        return fail(error, ERROR_BAD_REQUEST, "--username is for a registry, and '%s' is a file",
                    source);
    if (is_input && (!invocation_operand(call, 1) || isatty(STDIN_FILENO)))
        return fail(error, ERROR_BAD_REQUEST,
                    "give an archive on standard input and a name, as in "
                    "'docker save app | cairn image import - app'");

    g_autoptr(GString) path = g_string_new("/v1/images/archive");
    query_add(path, "name", name);
    json_auto_t *image = upload_file(call->client, source, path->str, "Importing", error);
    return invocation_announce(call, image);
}

/* Not an option, which other users could read in the list of processes. */
static bool set_password(json_t *body, GError **error)
{
    g_autofree char *line = NULL;
    if (isatty(STDIN_FILENO))
        line = g_strdup(getpass("Password: "));
    else if (getline(&line, &(size_t){ 0 }, stdin) < 0)
        g_clear_pointer(&line, g_free);

    size_t length = line ? strcspn(line, "\r\n") : 0;
    return (length && json_object_set_new(body, "password", json_stringn(line, length)) == 0) ||
           fail(error, ERROR_BAD_REQUEST,
                "--username needs a password, in UTF-8, on standard input");
}

static bool pull(const Invocation *call, const char *source, const char *name, GError **error)
{
    json_auto_t *body = json_object();
    const char *reference = source + (g_str_has_prefix(source, TRANSPORT) ? strlen(TRANSPORT) : 0);
    return body_set_text(body, "reference", reference, error) &&
           body_set_text(body, "name", name, error) &&
           body_set_option(body, call, OPTION_USERNAME, error) &&
           (!invocation_option(call, OPTION_USERNAME) || set_password(body, error)) &&
           add_image(call, (Request){ "POST", "/v1/images/pull", body, "Pulling" }, error);
}

bool handle_image_import(Invocation *call, GError **error)
{
    const char *source = invocation_operand(call, 0);
    const char *given = invocation_operand(call, 1);
    g_autofree char *name = given ? g_strdup(given) : derive_name(source);
    return (means_file(source) ? upload : pull)(call, source, name, error);
}

bool handle_image_build(Invocation *call, GError **error)
{
    const GPtrArray *lists = call->values[OPTION_PACKAGES];
    g_autoptr(GPtrArray) packages = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < lists->len; i++) {
        g_auto(GStrv) names = g_strsplit_set(lists->pdata[i], ", \t\n", -1);
        for (char **name = names; *name; name++)
            if (**name)
                g_ptr_array_add(packages, g_strdup(*name));
    }
    if (!packages->len)
        return fail(error, ERROR_BAD_REQUEST,
                    "image build needs --packages, as in --packages git,make");

    json_auto_t *body = json_object();
    Request request = { "POST", "/v1/images/build", body, "Building", .may_build_image = true };
    return body_set_text(body, "name", invocation_operand(call, 0), error) &&
           body_set_words(body, "packages", packages, 0, error) && add_image(call, request, error);
}

bool handle_image_commit(Invocation *call, GError **error)
{
    guint next;
    g_autofree char *id = resolve_leading_snapshot(call, 1, 1, &next, error);
    json_auto_t *body = json_pack("{s:s?}", "snapshot_id", id);
    return id && body_set_text(body, "name", invocation_operand(call, next), error) &&
           add_image(call, (Request){ "POST", "/v1/images/commit", body, "Committing" }, error);
}

bool handle_image_list(Invocation *call, GError **error)
{
    static const Column columns[] = {
        { "ID", "id" },
        { "NAME", "name" },
        { "KIND", "kind" },
        { "SIZE", "size_bytes", table_format_bytes },
        { "CREATED", "created_at" },
        { "SOURCE", "source" },
        { NULL },
    };
    return collection_list(call, &kind_image, columns, error);
}

bool handle_image_delete(Invocation *call, GError **error)
{
    return collection_delete(call, &kind_image, "deleted", error);
}
