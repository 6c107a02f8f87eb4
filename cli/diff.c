#include "cli/output.h"
#include "cli/resolve.h"
#include "cli/snapshots.h"
#include "cli/table.h"

static char *describe_size(const json_t *version)
{
    return record_is(version, "type", "file") ? table_format_bytes(record_number(version, "size"))
                                              : g_strdup("");
}

static char *describe_type(const json_t *version)
{
    g_autofree char *target = record_bytes(version, "target", NULL);
    if (*target)
        return g_strconcat("link to ", target, NULL);
    return g_strdup(record_text(version, "type"));
}

static char *describe_mode(const json_t *version)
{
    return g_strconcat("mode ", record_text(version, "mode"), NULL);
}

static char *describe_owner(const json_t *version)
{
    return g_strdup_printf("owner %lld:%lld", record_number(version, "uid"),
                           record_number(version, "gid"));
}

/* What the one side is, or how the two differ. */
static char *describe_change(const json_t *change)
{
    static char *(*const aspects[])(const json_t *) = { describe_type, describe_size, describe_mode,
                                                        describe_owner };
    const json_t *before = json_object_get(change, "before");
    const json_t *after = json_object_get(change, "after");
    bool has_both = json_is_object(before) && json_is_object(after);

    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(aspects); i++) {
        g_autofree char *old = aspects[i](json_is_object(before) ? before : after);
        g_autofree char *new = aspects[i](json_is_object(after) ? after : before);
        if (*old && *new && !g_str_equal(old, new))
            g_string_append_printf(table_next_item(text), "%s -> %s", old, new);
        else if (*new &&
                 (aspects[i] == describe_size || (!has_both && aspects[i] != describe_owner)))
            g_string_append(table_next_item(text), new);
    }
    if (*record_text(change, "patch_omitted"))
        g_string_append(table_next_item(text), record_is(change, "patch_omitted", "binary")
                                                   ? "binary"
                                                   : "too large for a patch");
    return g_string_free(text, FALSE);
}

static void print_change(const json_t *change)
{
    g_autofree char *path = record_bytes(change, "path", NULL);
    g_autofree char *details = describe_change(change);
    output_line("%-8s  %s  (%s)", record_text(change, "change"), path, details);
    output_text(record_text(change, "patch"), json_string_length(json_object_get(change, "patch")));
}

static void print_processes(const json_t *processes, const char *fate)
{
    size_t i;
    const json_t *process;
    json_array_foreach (json_object_get(processes, fate), i, process)
        output_line("%-8s  process %lld: %s", fate, record_number(process, "pid"),
                    record_text(process, "command"));
}

/* Only --json keeps the files, to print them as one result. */
static bool read_pages(const Invocation *call, const char *path, json_t *whole, GError **error)
{
    g_autofree char *cursor = NULL;
    do {
        Request request = { .path = path, .doing = "Comparing" };
        json_auto_t *page = client_get_page(call->client, &request, &cursor, error);
        if (!page)
            return false;

        json_t *files = json_object_get(page, "files");
        json_object_set(whole, "processes", json_object_get(page, "processes"));
        if (invocation_option(call, OPTION_JSON))
            json_array_extend(json_object_get(whole, "files"), files);
        else
            for (size_t i = 0; i < json_array_size(files); i++)
                print_change(json_array_get(files, i));
        if (!output_flush(error))
            return false;
    } while (cursor);
    return true;
}

/* A name is looked for beside the first snapshot before it is taken for SANDBOX:NAME. */
static char *resolve_other(Client *client, const char *first_id, const char *text, GError **error)
{
    json_auto_t *first = snapshot_send(client, first_id, (Request){ .path = "" }, error);
    if (!first)
        return NULL;

    bool may_be_elsewhere = resolve_means_snapshot(text);
    char *id = resolve_snapshot(client, record_text(first, "sandbox_id"), text,
                                may_be_elsewhere ? NULL : error);
    return id || !may_be_elsewhere ? id : resolve_snapshot(client, NULL, text, error);
}

bool handle_snapshot_diff(Invocation *call, GError **error)
{
    if (call->values[OPTION_PATH]->len > 1)
        return fail(error, ERROR_BAD_REQUEST, "snapshot diff takes one --path");

    guint next;
    g_autofree char *id = resolve_leading_snapshot(call, 0, 1, &next, error);
    g_autofree char *other_id = NULL;
    const char *other = invocation_operand(call, next);
    if (!id || (other && !(other_id = resolve_other(call->client, id, other, error))))
        return false;

    g_autoptr(GString) path = g_string_new(NULL);
    g_string_printf(path, "/v1/snapshots/%s/diff", id);
    query_add(path, "to", other_id);
    query_add(path, "path", invocation_option(call, OPTION_PATH));
    query_add(path, "patch", invocation_flag(call, OPTION_PATCH));
    json_auto_t *whole = json_pack("{s:[]}", "files");
    if (!read_pages(call, path->str, whole, error))
        return false;

    if (!invocation_print_json(call, whole)) {
        print_processes(json_object_get(whole, "processes"), "started");
        print_processes(json_object_get(whole, "processes"), "ended");
    }
    return true;
}
