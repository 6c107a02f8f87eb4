/* snapshot load and snapshot pull: a whole snapshot comes in from another host. */
#include "cli/body.h"
#include "cli/pushed.h"
#include "cli/resolve.h"
#include "cli/upload.h"

#include <unistd.h>

/* Where the snapshot goes, in the fields that both routes take. */
static bool set_landing(json_t *landing, const Invocation *call, GError **error)
{
    if (!invocation_excludes(call, OPTION_INTO, OPTION_NAME, error) ||
        !invocation_excludes(call, OPTION_INTO, OPTION_COLD, error) ||
        !invocation_excludes(call, OPTION_INTO, OPTION_STOPPED, error) ||
        !invocation_excludes(call, OPTION_COLD, OPTION_STOPPED, error))
        return false;
    if (invocation_option(call, OPTION_COLD))
        json_object_set_new(landing, "cold", json_true());
    if (invocation_option(call, OPTION_STOPPED))
        json_object_set_new(landing, "start", json_false());

    const char *into = invocation_option(call, OPTION_INTO);
    g_autofree char *id = into ? resolve_sandbox(call->client, into, error) : NULL;
    return (id || !into) && body_set_text(landing, "sandbox_id", id, error) &&
           body_set_option(landing, call, OPTION_NAME, error);
}

static bool announce(const Invocation *call, const json_t *arrival)
{
    const char *made = invocation_option(call, OPTION_INTO) ? "snapshot" : "sandbox";
    return arrival && (invocation_print_json(call, arrival) ||
                       invocation_announce(call, json_object_get(arrival, made)));
}

bool handle_snapshot_load(Invocation *call, GError **error)
{
    const char *source = invocation_operand(call, 0);
    if (g_str_equal(source, "-") && isatty(STDIN_FILENO))
        return fail(error, ERROR_BAD_REQUEST,
                    "give a file from 'cairn snapshot save --full' on standard input");

    json_auto_t *landing = json_object();
    if (!set_landing(landing, call, error))
        return false;

    g_autoptr(GString) path = g_string_new("/v1/load");
    const char *field;
    const json_t *value;
    json_object_foreach (landing, field, value)
        query_add(path, field,
                  json_is_string(value) ? json_string_value(value)
                  : json_is_true(value) ? "true"
                                        : "false");
    json_auto_t *arrival = upload_file(call->client, source, path->str, "Loading", error);
    return announce(call, arrival);
}

bool handle_snapshot_pull(Invocation *call, GError **error)
{
    json_auto_t *landing = json_object();
    g_autofree char *id = NULL;
    if (!set_landing(landing, call, error) || !(id = resolve_pushed(call, error)))
        return false;

    Request request = { "POST", "/pull", landing, "Pulling" };
    json_auto_t *arrival = client_send_to(call->client, PUSHED, id, request, error);
    return announce(call, arrival);
}
