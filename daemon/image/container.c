#include "daemon/image/container.h"

#include "daemon/image/disk.h"
#include "daemon/image/gate.h"
#include "daemon/util/environment.h"
#include "daemon/util/io.h"
#include "daemon/util/json.h"

#define UNPACKER "unpack-image"
#define MAX_CONFIG_BYTES (4 * MIB)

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

bool container_read_session(const Workshop *workshop, char **directory, GStrv *environment,
                            GError **error)
{
    g_autoptr(GBytes) text = workshop_map(workshop, "config.json", error);
    if (!text)
        return false;
    gsize size;
    const char *bytes = g_bytes_get_data(text, &size);
    bool fits = size <= MAX_CONFIG_BYTES && json_count_values(bytes, size) <= JSON_MAX_VALUES;
    json_auto_t *image = fits ? json_loadb(bytes, size, 0, NULL) : NULL;
    if (!image)
        return fail(
            error, ERROR_INVALID_REQUEST,
            "the image's configuration must be JSON of at most 4 MiB and %d values, with no NUL",
            JSON_MAX_VALUES);

    const json_t *config = json_object_get(image, "config");
    const char *wanted = json_string_value(json_object_get(config, "WorkingDir"));
    if (wanted && strlen(wanted) >= PATH_MAX - 1)
        return fail(error, ERROR_INVALID_REQUEST, "the image's WorkingDir is too long");
    *directory = wanted && *wanted ? g_canonicalize_filename(wanted, "/") : NULL;
    g_auto(GStrv) listed = environment_from_json(json_object_get(config, "Env"));
    return environment_check(listed, "the image's Env", error) &&
           (*environment = environment_overlay(NULL, listed));
}

Checkpoint *container_store(const Workshop *workshop, Store *store, Permit permit, GError **error)
{
    auto_fd int disk = workshop_open(workshop, "root.ext4", error);
    g_autoptr(CheckpointWriter) writer = disk < 0 ? NULL : writer_new(store, NULL, error);
    return writer && image_disk_put(writer, disk, &permit, error)
               ? writer_finish(writer, "", NULL, error)
               : NULL;
}
