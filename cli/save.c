/* snapshot save: a portable archive of files, a whole snapshot, or its disk, on this host. */
#include "cli/draft.h"
#include "cli/invocation.h"
#include "cli/output.h"
#include "cli/resolve.h"
#include "cli/state.h"
#include "daemon/util/files.h"

#include <fcntl.h>
#include <unistd.h>

typedef struct {
    char *id;
    GString *route;
    const char *extension;
    char *mounted; /* NULL if the manifest is to name no directory */
} Source;

static void source_clear(Source *source)
{
    g_free(source->id);
    g_string_free(source->route, TRUE);
    g_free(source->mounted);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Source, source_clear)

static bool names_snapshot(const Invocation *call)
{
    return call->operands->len > 1 || resolve_means_snapshot(invocation_operand(call, 0));
}

/* `form` is --full or --disk, and its route has the same name. */
static bool find_whole(const Invocation *call, OptionId form, Source *source, GError **error)
{
    if (!invocation_excludes(call, OPTION_FULL, OPTION_DISK, error) ||
        !invocation_excludes(call, form, OPTION_EXCLUDE, error) ||
        !invocation_excludes(call, form, OPTION_FILES_ONLY, error) ||
        !invocation_excludes(call, form, OPTION_WHOLE_ROOT, error))
        return false;
    if (!names_snapshot(call))
        return fail(error, ERROR_BAD_REQUEST,
                    "--%s needs a snapshot; name one, or take one with 'cairn snapshot create %s'",
                    options[form].name, invocation_operand(call, 0));
    if (!(source->id = resolve_sole_snapshot(call, error)))
        return false;

    g_string_printf(source->route, "/v1/snapshots/%s/%s", source->id, options[form].name);
    source->extension = form == OPTION_FULL ? "snapshot" : "qcow2";
    return true;
}

static bool find_files(const Invocation *call, Source *source, GError **error)
{
    bool is_snapshot = names_snapshot(call);
    source->id = is_snapshot ? resolve_sole_snapshot(call, error)
                             : resolve_sandbox(call->client, invocation_operand(call, 0), error);
    if (!source->id)
        return false;

    g_string_printf(source->route, "/v1/%s/%s", is_snapshot ? "snapshots" : "sandboxes",
                    source->id);
    json_auto_t *record = client_get(call->client, source->route->str, error);
    if (record && !invocation_option(call, OPTION_FILES_ONLY))
        source->mounted = state_find_mount(record_text(record, is_snapshot ? "sandbox_id" : "id"));
    return record != NULL;
}

static void finish_route(const Invocation *call, Source *source)
{
    g_string_append(source->route, "/archive");
    query_add(source->route, "whole_root", invocation_flag(call, OPTION_WHOLE_ROOT));
    const GPtrArray *excluded = call->values[OPTION_EXCLUDE];
    for (guint i = 0; i < excluded->len; i++)
        query_add(source->route, "exclude", excluded->pdata[i]);

    json_auto_t *fields = json_pack("{s:s}", "mountPath", source->mounted);
    g_autofree char *metadata = json_dumps(fields, JSON_COMPACT);
    if (invocation_option(call, OPTION_FILES_ONLY))
        query_add(source->route, "metadata", "false");
    else if (metadata)
        query_add(source->route, "metadata", metadata);
    else if (source->mounted)
        output_notice("%s is not UTF-8, so the archive does not name it", source->mounted);
}

static bool find_source(const Invocation *call, Source *source, GError **error)
{
    OptionId form = invocation_option(call, OPTION_FULL) ? OPTION_FULL : OPTION_DISK;
    if (invocation_option(call, form))
        return find_whole(call, form, source, error);
    if (!find_files(call, source, error))
        return false;
    finish_route(call, source);
    source->extension = "tar.gz";
    return true;
}

static char *choose_path(const Invocation *call, const Source *source, GError **error)
{
    if (invocation_option(call, OPTION_OUTPUT))
        return g_strdup(invocation_option(call, OPTION_OUTPUT));

    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *time = g_date_time_format(now, "%Y%m%dT%H%M%S.%fZ");
    g_autofree char *name = g_strdup_printf("%s-%s.%s", source->id, time, source->extension);
    return state_path("snapshots", name, error);
}

static bool download(Client *client, const Source *source, const Place *place, GError **error)
{
    auto_fd int fd = draft_file(place, error);
    Request request = { .path = source->route->str, .doing = "Saving", .file = &fd };
    json_auto_t *reply = fd < 0 ? NULL : client_send(client, &request, error);
    return reply && file_sync(fd, place->shown, error) &&
           (!source->mounted || state_note_saved(fd, source->mounted, error));
}

static bool save_to_output(Client *client, const Source *source, GError **error)
{
    if (isatty(STDOUT_FILENO))
        return fail(error, ERROR_BAD_REQUEST, "standard output is a terminal; redirect it");

    Request request = { .path = source->route->str, .doing = "Saving", .receive = output_exactly };
    json_auto_t *reply = client_send(client, &request, error);
    return reply != NULL;
}

bool handle_snapshot_save(Invocation *call, GError **error)
{
    g_auto(Source) source = { .route = g_string_new(NULL) };
    g_autofree char *path = NULL;
    if (!find_source(call, &source, error) || !(path = choose_path(call, &source, error)))
        return false;
    if (g_str_equal(path, "-"))
        return save_to_output(call->client, &source, error);

    g_autofree char *parent = g_path_get_dirname(path);
    auto_fd int directory = file_open(parent, O_RDONLY | O_DIRECTORY, error);
    Place place = { directory, *basename(path) ? basename(path) : ".", path };
    if (directory < 0 ||
        !draft_end(&place, download(call->client, &source, &place, error), error) ||
        !directory_sync(parent, error))
        return false;
    output_line("%s", path);
    return true;
}
