#include "daemon/ops/images.h"
#include "api/handlers.h"
#include "api/views.h"
#include "daemon/image/reference.h"
#include "daemon/util/names.h"

#define MAX_PACKAGES 256
#define MAX_CREDENTIAL_BYTES 16384

static json_t *view_image(const Image *image, const Caller *caller)
{
    json_t *view =
        json_pack("{s:s, s:s, s:s, s:s?, s:I, s:s, s:o?}", "id", image->id, "name", image->name,
                  "kind", image_kind_name(image->kind), "source", image->source, "size_bytes",
                  (json_int_t)image->size_bytes, "created_at", image->created_at, "created_by",
                  image->member_id ? view_creator(image->member_id, image->email) : NULL);
    view_add_session(view, &image->session, caller);
    return view;
}

static bool reply_image(Call *call, Image *taken)
{
    g_autoptr(Image) image = taken;
    call->reply = image ? view_image(image, call->caller) : NULL;
    return image != NULL;
}

static bool check_name(const char *name, GError **error)
{
    return text_matches(name, "^(?!img_)[a-z0-9][a-z0-9._-]{0,62}$") ||
           fail(error, ERROR_INVALID_REQUEST,
                "name must be 1 to 63 of a-z, 0-9, '.', '_' and '-'; it must begin with a letter "
                "or a digit, and not with img_");
}

static bool body_name(const Call *call, const char **name, GError **error)
{
    return body_require(call, "name", error) && body_text(call, "name", SIZE_MAX, name, error) &&
           check_name(*name, error);
}

bool handle_image_list(Call *call, GError **error)
{
    g_autoptr(GPtrArray) images = db_image_list(service_db(call->service), call->caller, error);
    if (!images)
        return false;

    json_t *views = json_array();
    for (guint i = 0; i < images->len; i++)
        json_array_append_new(views, view_image(images->pdata[i], call->caller));
    call->reply = json_pack("{s:o}", "images", views);
    return true;
}

bool handle_image_get(Call *call, GError **error)
{
    return reply_image(call,
                       db_image_get(service_db(call->service), call->caller, call->id, error));
}

bool replay_image(Call *call, GError **error)
{
    return reply_image(call,
                       db_image_get(service_db(call->service), call->caller, call->subject, error));
}

bool handle_image_delete(Call *call, GError **error)
{
    return image_delete(call->service, call->caller, call->id, error);
}

static bool write_upload(void *upload, const void *data, size_t size, GError **error)
{
    return image_upload_write(upload, data, size, error);
}

bool begin_image_import(Call *call, GError **error)
{
    const char *name = "";
    const char *length = call_header(call, MHD_HTTP_HEADER_CONTENT_LENGTH);
    if (!query_text(call, "name", &name, error) || !check_name(name, error) ||
        !image_upload_fits(call->service, length ? g_ascii_strtoull(length, NULL, 10) : 0, error))
        return false;

    /* A repeated call finds its name taken, and must get the first one's answer all the same. */
    if (!call_header(call, "Idempotency-Key") &&
        !db_image_check_room(service_db(call->service), call->caller, name, error))
        return false;

    call->upload = (Sink){ image_upload_start(call->service, call->caller, error), write_upload,
                           (GDestroyNotify)image_upload_free };
    return call->upload.context != NULL;
}

bool handle_image_import(Call *call, GError **error)
{
    const char *name = NULL;
    return query_text(call, "name", &name, error) &&
           reply_image(call, image_upload_finish(call->upload.context, name, error));
}

bool handle_image_pull(Call *call, GError **error)
{
    const char *name = NULL;
    Pull pull = { NULL };
    if (!body_name(call, &name, error) || !body_require(call, "reference", error) ||
        !body_text(call, "reference", MAX_REFERENCE_BYTES, &pull.reference, error) ||
        !body_text(call, "username", MAX_CREDENTIAL_BYTES, &pull.username, error) ||
        !body_text(call, "password", MAX_CREDENTIAL_BYTES, &pull.password, error))
        return false;
    if (!pull.username != !pull.password)
        return fail(error, ERROR_INVALID_REQUEST, "give both username and password, or neither");
    return reply_image(call, image_pull(call->service, call->caller, name, &pull, error));
}

static bool check_packages(GStrv packages, GError **error)
{
    if (!*packages || g_strv_length(packages) > MAX_PACKAGES)
        return fail(error, ERROR_INVALID_REQUEST, "packages must have 1 to %d names", MAX_PACKAGES);

    /* To apt, a hyphen at the end means removal. */
    for (guint i = 0; packages[i]; i++)
        if (!text_matches(packages[i], "^[a-z0-9][a-z0-9+.-]{0,126}[a-z0-9+]$"))
            return fail(error, ERROR_INVALID_REQUEST,
                        "packages[%u] is not the name of a Debian package", i);
    return true;
}

bool handle_image_build(Call *call, GError **error)
{
    const char *name = NULL;
    g_auto(GStrv) packages = NULL;
    return body_name(call, &name, error) && body_require(call, "packages", error) &&
           body_texts(call, "packages", &packages, error) && check_packages(packages, error) &&
           reply_image(call, image_build(call->service, call->caller, name, packages, error));
}

bool handle_image_commit(Call *call, GError **error)
{
    const char *name = NULL;
    const char *snapshot_id = NULL;
    return body_name(call, &name, error) && body_require(call, "snapshot_id", error) &&
           body_id(call, "snapshot_id", "snp_", &snapshot_id, error) &&
           reply_image(call, image_commit(call->service, call->caller, name, snapshot_id, error));
}
