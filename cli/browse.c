/* snapshot ls and snapshot cat. */
#include "cli/output.h"
#include "cli/resolve.h"
#include "cli/snapshots.h"
#include "cli/table.h"

#include <unistd.h>

/* The request's path is what follows "/files". */
static json_t *ask_about(Client *client, const char *id, Request request, const char *path,
                         GError **error)
{
    g_autoptr(GString) route = g_string_new("/files");
    query_add(g_string_append(route, request.path), "path", path);
    request.path = route->str;
    return snapshot_send(client, id, request, error);
}

static char *describe_name(const json_t *entry)
{
    g_autofree char *name = record_bytes(entry, "name", NULL);
    g_autofree char *target = record_bytes(entry, "target", NULL);
    return g_strconcat(name, record_is(entry, "type", "directory") ? "/" : "",
                       *target ? " -> " : "", target, NULL);
}

/* As ls(1) does, it looks into a link that leads to a directory, and describes any other. */
static json_t *list(Client *client, const char *id, const char *path, GError **error)
{
    json_auto_t *entry =
        ask_about(client, id, (Request){ .path = "/stat", .doing = "Opening" }, path, error);
    if (!entry)
        return NULL;

    json_auto_t *target =
        record_is(entry, "type", "symlink")
            ? ask_about(client, id, (Request){ .path = "/stat?follow=true" }, path, NULL)
            : json_incref(entry);
    if (!record_is(target, "type", "directory"))
        return json_pack("{s:[O]}", "entries", entry);
    return ask_about(client, id, (Request){ .path = "/list", .doing = "Listing" }, path, error);
}

bool handle_snapshot_ls(Invocation *call, GError **error)
{
    static const Column columns[] = {
        { "TYPE", "type" },
        { "MODE", "mode" },
        { "SIZE", "size", table_format_bytes },
        { "MODIFIED", "modified_at" },
        { "NAME", .describe = describe_name },
        { NULL },
    };
    guint next;
    g_autofree char *id = resolve_leading_snapshot(call, 0, 1, &next, error);
    const char *path = invocation_operand(call, next);
    json_auto_t *reply = id ? list(call->client, id, path ? path : ".", error) : NULL;
    if (reply && !invocation_print_json(call, reply))
        table_print(columns, json_object_get(reply, "entries"));
    return reply != NULL;
}

static bool write_for_terminal(void *context, const char *data, size_t size, GError **error)
{
    GString *unshown = g_string_append_len(context, data, (gssize)size);
    size_t settled = output_settled_size(unshown->str, unshown->len);
    output_text(unshown->str, settled);
    g_string_erase(unshown, 0, (gssize)settled);
    return output_flush(error);
}

static bool print_file(Client *client, const char *id, const char *path, GError **error)
{
    g_autoptr(GString) unshown = g_string_new(NULL);
    Request request = { .path = "",
                        .context = unshown,
                        .receive = isatty(STDOUT_FILENO) ? write_for_terminal : output_exactly };
    json_auto_t *reply = ask_about(client, id, request, path, error);
    output_text(unshown->str, unshown->len);
    return reply != NULL;
}

bool handle_snapshot_cat(Invocation *call, GError **error)
{
    guint next;
    g_autofree char *id = resolve_leading_snapshot(call, 1, G_MAXUINT, &next, error);
    for (; id && next < call->operands->len; next++)
        if (!print_file(call->client, id, invocation_operand(call, next), error))
            return false;
    return id != NULL;
}
