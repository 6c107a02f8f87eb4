/* What changed since a snapshot, and undoing it for one path. */
#include "api/handlers.h"
#include "api/views.h"
#include "daemon/ops/inside.h"
#include "daemon/util/names.h"

#include <sys/stat.h>

static json_t *view_path(const char *path)
{
    return json_pack("{s:o, s:o*}", "path", view_text(path, strlen(path)), "path_base64",
                     view_unless_text(path));
}

static json_t *view_version(const Version *version)
{
    FileEntry entry = version->entry;
    if (!entry.mode)
        return json_null();

    entry.name_size = 0;
    if (S_ISCHR(entry.mode) || S_ISBLK(entry.mode))
        entry.size = 0;
    json_t *view = view_entry(&entry, "", version->target ? version->target : "");
    json_object_del(view, "name");
    json_object_set_new(view, "uid", json_integer(entry.uid));
    json_object_set_new(view, "gid", json_integer(entry.gid));
    return view;
}

static json_t *view_change(const Change *change, const Patch *patch)
{
    static const char *const omissions[] = {
        [PATCH_BINARY] = "binary",
        [PATCH_TOO_LARGE] = "too_large",
    };
    const Version *before = &change->sides[SIDE_BEFORE];
    const Version *after = &change->sides[SIDE_AFTER];
    const char *kind = !before->entry.mode ? "added" : !after->entry.mode ? "deleted" : "modified";

    json_t *view = view_path(change->path);
    json_object_update_new(view,
                           json_pack("{s:s, s:o, s:o, s:s*, s:s*}", "change", kind, "before",
                                     view_version(before), "after", view_version(after), "patch",
                                     patch->text, "patch_omitted", omissions[patch->kind]));
    return view;
}

static json_t *view_processes(const GPtrArray *processes)
{
    json_t *views = json_array();
    for (guint i = 0; i < processes->len; i++) {
        const Process *process = processes->pdata[i];
        json_array_append_new(views,
                              json_pack("{s:I, s:o}", "pid", (json_int_t)process->pid, "command",
                                        view_text(process->command, strlen(process->command))));
    }
    return views;
}

static json_t *view_page(const DiffPage *page)
{
    json_t *files = json_array();
    for (guint i = 0; i < page->count; i++)
        json_array_append_new(
            files,
            view_change(page->changes[i], page->patches ? &g_array_index(page->patches, Patch, i)
                                                        : &(Patch){ PATCH_NONE, NULL }));
    return json_pack("{s:o, s:{s:o, s:o}, s:s?}", "files", files, "processes", "started",
                     view_processes(page->started), "ended", view_processes(page->ended),
                     "next_cursor", page->next_cursor);
}

bool handle_snapshot_diff(Call *call, GError **error)
{
    DiffOptions options = { .path = "/" };
    int64_t limit = MAX_PAGE;
    if (!query_text(call, "to", &options.to, error) || !check_id(options.to, "to", "snp_", error) ||
        !query_text(call, "path", &options.path, error) || !path_check(options.path, error) ||
        !query_text(call, "cursor", &options.cursor, error) ||
        !query_integer(call, "limit", 1, MAX_PAGE, &limit, error) ||
        !query_boolean(call, "patch", &options.has_patches, error))
        return false;

    options.limit = (guint)limit;
    g_autoptr(DiffPage) page =
        snapshot_diff(call->service, call->caller, call->id, &options, error);
    call->reply = page ? view_page(page) : NULL;
    return page != NULL;
}

static char *decode_path(const char *base64, GError **error)
{
    gsize size;
    g_autofree guchar *bytes = g_base64_decode(base64, &size);
    g_autofree char *path = g_strndup((const char *)bytes, size);
    g_autofree char *again = g_base64_encode((const guchar *)path, strlen(path));
    if (g_str_equal(again, base64))
        return g_steal_pointer(&path);
    fail(error, ERROR_INVALID_REQUEST,
         "path_base64 must be padded base64, of bytes other than NUL");
    return NULL;
}

static char *read_path(const Call *call, GError **error)
{
    const char *text = NULL;
    const char *base64 = NULL;
    if (!body_text(call, "path", PATH_MAX, &text, error) ||
        !body_text(call, "path_base64", 2 * (size_t)PATH_MAX, &base64, error))
        return NULL;
    if (base64)
        return decode_path(base64, error);
    return body_require(call, "path", error) ? g_strdup(text) : NULL;
}

bool handle_snapshot_file_restore(Call *call, GError **error)
{
    RevertCounts counts;
    g_autofree char *path = read_path(call, error);
    g_autofree char *restored =
        path && path_check(path, error)
            ? snapshot_restore_path(call->service, call->caller, call->id, path, &counts, error)
            : NULL;
    if (!restored)
        return false;

    call->reply = view_path(restored);
    json_object_set_new(call->reply, "restored", json_integer((json_int_t)counts.restored));
    json_object_set_new(call->reply, "removed", json_integer((json_int_t)counts.removed));
    return true;
}
