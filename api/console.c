/* The web console's files, which lie beside the daemon's program, and signing in to it. */
#include "api/connections.h"
#include "api/download.h"
#include "api/handlers.h"
#include "db/sign_ins.h"

#define PAGE "console.html"

#define CONTENT_POLICY \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

static const struct {
    const char *name;
    const char *media_type;
} files[] = {
    { PAGE, "text/html" },
    { "console.css", "text/css" },
    { "console.js", "text/javascript" },
    { "console.svg", "image/svg+xml" },
};

static const char *media_type_of(const char *name, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        if (g_str_equal(files[i].name, name))
            return files[i].media_type;
    fail(error, ERROR_NOT_FOUND, "the console has no file '%.128s'", name);
    return NULL;
}

bool handle_console_file(Call *call, GError **error)
{
    const char *name = call->id ? call->id : PAGE;
    const char *media_type = media_type_of(name, error);
    if (!media_type)
        return false;

    char *text;
    g_autoptr(GError) failure = NULL;
    g_autofree char *path =
        g_build_filename(service_config(call->service)->program_dir, name, NULL);
    if (!g_file_get_contents(path, &text, NULL, &failure))
        return fail(error, ERROR_INTERNAL, "the console is not installed: %s", failure->message);

    call->response = text_response(media_type, text);
    MHD_add_response_header(call->response, "Content-Security-Policy", CONTENT_POLICY);
    MHD_add_response_header(call->response, "Cross-Origin-Opener-Policy", "same-origin");
    return true;
}

/* Relative, like all of the page's addresses, for a proxy that serves Cairn under a path. */
bool handle_console_redirect(Call *call, GError **error)
{
    call->response = MHD_create_response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT);
    MHD_add_response_header(call->response, MHD_HTTP_HEADER_LOCATION, "console/");
    return true;
}

bool handle_sign_in(Call *call, GError **error)
{
    Db *db = service_db(call->service);
    g_autofree char *token = db_sign_in_create(db, call->caller, error);
    g_autoptr(Caller) holder = token ? db_caller_for_token(db, token, error) : NULL;
    if (!holder)
        return false;

    call->reply = json_pack("{s:s, s:s}", "token", token, "expires_at", holder->expires_at);
    return true;
}

bool handle_sign_out(Call *call, GError **error)
{
    const char *id = call->caller->sign_in_id;
    if (!id)
        return fail(error, ERROR_INVALID_REQUEST,
                    "only a console's token can sign out; a key ends when it is revoked");
    if (!db_sign_in_delete(service_db(call->service), id, error))
        return false;

    connections_cut(id, call->connection);
    return true;
}
