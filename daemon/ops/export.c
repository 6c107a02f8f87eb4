#include "daemon/archive/export.h"
#include "daemon/archive/entries.h"
#include "daemon/archive/manifest.h"
#include "daemon/ops/internal.h"
#include "daemon/vm/index.h"
#include "db/images.h"

typedef struct {
    Inspection *inspection;
    Transfer *transfer;
} Reading;

static gssize read_tree(void *reading, void *data, size_t size, GError **error)
{
    return transfer_read(((Reading *)reading)->transfer, data, size, error);
}

static void end_reading(void *context)
{
    g_autofree Reading *reading = context;
    transfer_free(reading->transfer);
    inspection_close(reading->inspection);
}

static Transfer *start_walk(const Inspection *inspection, const ExportOptions *options,
                            GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, IMPORTS_DIRECTORY, "/lost+found", "/" MANIFEST_NAME, NULL);
    g_strv_builder_addv(builder, (const char **)identity_paths);
    if (options->excluded)
        g_strv_builder_addv(builder, (const char **)options->excluded);
    g_auto(GStrv) excluded = g_strv_builder_end(builder);

    Command command = { .program = PROGRAM_EXPORT, .directory = "/", .arguments = excluded };
    g_autoptr(Transfer) transfer =
        transfer_new(channel_run(inspection_channel(inspection), &command, error), "the export");
    return transfer && (options->whole_root ||
                        index_send(inspection_subject(inspection)->checkpoint, transfer, error))
               ? g_steal_pointer(&transfer)
               : NULL;
}

static json_t *describe(Service *service, const Sandbox *sandbox, json_t *overrides, GError **error)
{
    g_autofree char *image = db_image_base_name(service->db, sandbox->image_id, error);
    if (!image)
        return NULL;

    json_t *manifest =
        manifest_new(sandbox->session.directory, sandbox->session.environment, image);
    json_object_update(manifest, overrides);
    return manifest;
}

bool export_archive(Service *service, const Caller *caller, SubjectKind kind, const char *id,
                    const ExportOptions *options, Source *archive, GError **error)
{
    g_autoptr(Inspection) inspection = inspection_open(service, caller, kind, id, error);
    if (!inspection)
        return false;

    json_auto_t *manifest = NULL;
    if (options->metadata && !(manifest = describe(service, inspection_subject(inspection)->sandbox,
                                                   options->metadata, error)))
        return false;
    Transfer *transfer = start_walk(inspection, options, error);
    if (!transfer)
        return false;

    Reading reading = { g_steal_pointer(&inspection), transfer };
    Source tree = { g_memdup2(&reading, sizeof reading), read_tree, end_reading };
    return archive_export(tree, manifest, archive, error);
}
