#include "cli/copy.h"

#include "cli/output.h"
#include "cli/resolve.h"
#include "cli/sandboxes.h"

json_t *guest_send(const Guest *guest, Request request, const char *path, GError **error)
{
    g_autofree char *escaped = g_uri_escape_string(path, "/", FALSE);
    g_autofree char *route = g_strdup_printf("/files%spath=%s", request.path, escaped);
    g_autofree char *doing = g_strconcat("Copying ", path, NULL);
    request.path = route;
    request.doing = doing;
    return sandbox_send(guest->client, guest->sandbox_id, request, error);
}

json_t *guest_stat(const Guest *guest, const char *path, GError **error)
{
    return guest_send(guest, (Request){ .path = "/stat?follow=true&" }, path, error);
}

bool entry_is(const json_t *entry, const char *type)
{
    return record_is(entry, "type", type);
}

char *copy_name(const char *source)
{
    g_autofree char *name = g_path_get_basename(source);
    return g_strdup(g_str_equal(name, "..") || g_str_equal(name, "/") ? "." : name);
}

void copy_note_skipped(const char *path)
{
    output_notice("skipped %s, which is not a file, a directory or a link", path);
}

/* Gives the sandbox of SANDBOX:PATH, or NULL for a local path, such as ./a:b. */
static char *split_place(const char *place, const char **path)
{
    size_t length = strcspn(place, ":/");
    *path = place;
    if (!length || place[length] != ':')
        return NULL;
    *path = place[length + 1] ? place + length + 1 : ".";
    return g_strndup(place, length);
}

bool handle_copy(Invocation *call, GError **error)
{
    guint count = call->operands->len - 1;
    const char *destination;
    g_autofree const char **sources = g_new0(const char *, count + 1);
    g_autofree char *to = split_place(invocation_operand(call, count), &destination);
    g_autofree char *from = split_place(invocation_operand(call, 0), &sources[0]);

    bool is_one_way = !from != !to;
    for (guint i = 1; i < count; i++) {
        g_autofree char *also_from = split_place(invocation_operand(call, i), &sources[i]);
        is_one_way &= g_strcmp0(also_from, from) == 0;
    }
    if (!is_one_way || !*destination)
        return fail(error, ERROR_BAD_REQUEST,
                    "cp copies between this host and one sandbox, whose side is SANDBOX:PATH; "
                    "write a local a:b as ./a:b");

    g_autofree char *id = resolve_sandbox(call->client, to ? to : from, error);
    return id && (to ? copy_in : copy_out)(&(Guest){ call->client, id }, (char **)sources,
                                           destination, error);
}
