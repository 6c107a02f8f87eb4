#include "api/download.h"
#include "api/handlers.h"
#include "daemon/util/names.h"

static bool read_metadata(const Call *call, json_t **metadata, GError **error)
{
    const char *text = "true";
    if (!query_text(call, "metadata", &text, error))
        return false;

    json_auto_t *value = json_loads(text, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, NULL);
    *metadata = json_is_true(value)     ? json_object()
                : json_is_object(value) ? json_incref(value)
                                        : NULL;
    return *metadata || json_is_false(value) ||
           fail(error, ERROR_INVALID_REQUEST, "metadata must be false or a JSON object");
}

static bool send_archive(Call *call, SubjectKind kind, GError **error)
{
    g_auto(GStrv) excluded = NULL;
    json_auto_t *metadata = NULL;
    bool whole_root = false;
    Source archive;
    if (!query_texts(call, "exclude", &excluded, error) ||
        !file_names_check(excluded, "exclude", error) || !read_metadata(call, &metadata, error) ||
        !query_boolean(call, "whole_root", &whole_root, error) ||
        !export_archive(call->service, call->caller, kind, call->id,
                        &(ExportOptions){ excluded, metadata, whole_root }, &archive, error))
        return false;

    download_start(call, "application/gzip", archive);
    return true;
}

bool handle_sandbox_export(Call *call, GError **error)
{
    return send_archive(call, SUBJECT_SANDBOX, error);
}

bool handle_snapshot_export(Call *call, GError **error)
{
    return send_archive(call, SUBJECT_SNAPSHOT, error);
}

static bool write_archive(void *unpacking, const void *data, size_t size, GError **error)
{
    return unpacking_write(unpacking, data, size, error);
}

bool begin_import(Call *call, GError **error)
{
    if (!query_boolean(call, "apply_deletions", &(bool){ false }, error))
        return false;

    call->upload = (Sink){ unpacking_start(call->service, call->caller, call->id, error),
                           write_archive, (GDestroyNotify)unpacking_free };
    return call->upload.context != NULL;
}

bool handle_import(Call *call, GError **error)
{
    bool deletes = false;
    json_t *manifest;
    if (!query_boolean(call, "apply_deletions", &deletes, error) ||
        !unpacking_finish(call->upload.context, deletes, &manifest, error))
        return false;

    call->reply = json_pack("{s:O?}", "manifest", manifest);
    return true;
}
