#include "daemon/image/container.h"

#include "daemon/image/disk.h"
#include "daemon/image/gate.h"
#include "daemon/util/environment.h"
#include "daemon/util/io.h"

#include <jansson.h>

#define UNPACKER "unpack-image"
#define MAX_CONFIG_BYTES (4 * MIB)
#define MAX_ENVIRONMENT_BYTES (256 * KIB)
#define MAX_VARIABLE_BYTES (128 * KIB) /* what execve(2) takes */

/* In the form of containers-auth.json(5). */
static char *write_credentials(const char *registry, const Pull *pull)
{
    json_auto_t *logins = json_object();
    if (pull->username) {
        g_autofree char *login = g_strconcat(pull->username, ":", pull->password, NULL);
        g_autofree char *encoded = g_base64_encode((const guchar *)login, strlen(login));
        json_object_set_new(logins, registry, json_pack("{s:s}", "auth", encoded));
    }
    json_auto_t *file = json_pack("{s:O}", "auths", logins);
    return json_dumps(file, JSON_COMPACT);
}

static bool unpack_from_registry(Workshop *workshop, const Config *config, const Pull *pull,
                                 GError **error)
{
    g_autoptr(Reference) reference = reference_parse(pull->reference, error);
    g_autoptr(Gate) gate = reference ? gate_open(workshop_directory(workshop),
                                                 config->private_registries, reference, error)
                                     : NULL;
    if (!gate)
        return false;

    g_autofree char *credentials = write_credentials(gate_registry(gate), pull);
    g_autofree char *url =
        g_strdup_printf("%s://%s/%s", gate_allows_plain_http(gate) ? "http" : "https",
                        gate_registry(gate), reference->image);
    g_autoptr(GError) failure = NULL;
    if (workshop_run(workshop, &(Script){ UNPACKER, url, credentials }, &failure))
        return true;

    /* skopeo knows only that its proxy said no. */
    bool was_refused = gate_refusal(gate) && strstr(failure->message, "socks connect");
    if (was_refused)
        return fail(error, ERROR_INVALID_REQUEST, "%s", gate_refusal(gate));
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

bool container_unpack(Workshop *workshop, const Config *config, const Pull *pull, GError **error)
{
    return pull ? unpack_from_registry(workshop, config, pull, error)
                : workshop_run(workshop, &(Script){ UNPACKER, CONTAINER_ARCHIVE }, error);
}

static bool read_environment(const json_t *entries, GStrv *environment, GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    size_t total = 0;
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const char *entry = json_string_value(json_array_get(entries, i));
        if (!entry || entry[0] == '=' || !strchr(entry, '='))
            return fail(error, ERROR_INVALID_REQUEST,
                        "the image's Env[%zu] does not have the form KEY=VALUE", i);
        if (strlen(entry) >= MAX_VARIABLE_BYTES ||
            (total += strlen(entry) + 1) > MAX_ENVIRONMENT_BYTES)
            return fail(error, ERROR_TOO_LARGE,
                        "the image's Env passes 256 KiB, or one entry of it 128 KiB");
        g_strv_builder_add(builder, entry);
    }
    g_auto(GStrv) listed = g_strv_builder_end(builder);
    *environment = environment_overlay(NULL, listed);
    return true;
}

bool container_read_session(const Workshop *workshop, char **directory, GStrv *environment,
                            GError **error)
{
    g_autoptr(GBytes) text = workshop_map(workshop, "config.json", error);
    if (!text)
        return false;
    gsize size = g_bytes_get_size(text);
    json_auto_t *image =
        size <= MAX_CONFIG_BYTES ? json_loadb(g_bytes_get_data(text, NULL), size, 0, NULL) : NULL;
    if (!image)
        return fail(error, ERROR_INVALID_REQUEST,
                    "the image's configuration must be JSON of at most 4 MiB, with no NUL");

    const json_t *config = json_object_get(image, "config");
    const char *wanted = json_string_value(json_object_get(config, "WorkingDir"));
    if (wanted && strlen(wanted) >= PATH_MAX - 1)
        return fail(error, ERROR_INVALID_REQUEST, "the image's WorkingDir is too long");
    *directory = wanted && *wanted ? g_canonicalize_filename(wanted, "/") : NULL;
    return read_environment(json_object_get(config, "Env"), environment, error);
}

Checkpoint *container_store(const Workshop *workshop, Store *store, const Permit *permit,
                            GError **error)
{
    auto_fd int disk = workshop_open(workshop, "root.ext4", error);
    g_autoptr(CheckpointWriter) writer = disk < 0 ? NULL : writer_new(store, NULL, error);
    return writer && image_disk_put(writer, disk, permit, error)
               ? writer_finish(writer, "", NULL, error)
               : NULL;
}
