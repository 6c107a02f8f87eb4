#include "api/auth.h"

#include "api/routes.h"
#include "api/tickets.h"
#include "daemon/util/files.h"

#define BEARER "Bearer "
#define KEY_VARIABLE "CAIRN_API_KEY"

bool auth_is_read_only(const Caller *caller)
{
    return g_str_equal(caller->scope, "read_only");
}

static bool identify(Call *call, GError **error)
{
    const char *header = call_header(call, MHD_HTTP_HEADER_AUTHORIZATION);
    if (!header || g_ascii_strncasecmp(header, BEARER, strlen(BEARER)) != 0)
        return fail(error, ERROR_UNAUTHORIZED, "send an API key as 'Authorization: Bearer KEY'");

    g_autofree char *key = g_strstrip(g_strdup(header + strlen(BEARER)));
    g_autoptr(GError) failure = NULL;
    if ((call->caller = db_caller_for_key(service_db(call->service), key, &failure)))
        return true;
    if (failure->code == ERROR_NOT_FOUND)
        return fail(error, ERROR_UNAUTHORIZED, "the API key is not valid");
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

bool auth_check(Call *call, GError **error)
{
    unsigned access = call->route->access;
    if (access & ACCESS_PUBLIC)
        return true;
    const char *ticket = NULL;
    if (access & ACCESS_TICKET && query_text(call, "ticket", &ticket, NULL) && ticket)
        return ticket_redeem(call, ticket, error);
    if (!identify(call, error))
        return false;

    const char *scope = call->caller->scope;
    return g_str_equal(scope, "full") ||
           access & (auth_is_read_only(call->caller) ? ACCESS_READ_ONLY : ACCESS_SANDBOXES) ||
           fail(error, ERROR_TOKEN_SCOPE, "a key of the scope '%s' cannot make this call", scope);
}

static char *read_valid_key(Db *db, const char *path)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        return NULL;
    g_auto(GStrv) lines = g_strsplit_set(text, "\r\n", -1);
    const char *key = g_environ_getenv(lines, KEY_VARIABLE);
    g_autoptr(Caller) caller = key ? db_caller_for_key(db, key, NULL) : NULL;
    return caller ? g_strdup(key) : NULL;
}

bool auth_write_client_file(Service *service, const char *url, GError **error)
{
    Db *db = service_db(service);
    g_autofree char *path =
        g_build_filename(service_config(service)->state_dir, "client.env", NULL);
    g_autofree char *email = g_strconcat(g_get_user_name(), "@localhost", NULL);
    g_autofree char *key = read_valid_key(db, path);
    if (!key && !(key = db_key_create(db, "default", email, "full", error)))
        return false;

    g_autofree char *text = g_strdup_printf("CAIRN_API_URL=%s\n" KEY_VARIABLE "=%s\n", url, key);
    return file_replace(path, text, strlen(text), 0600, error);
}
