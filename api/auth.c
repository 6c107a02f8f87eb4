#include "api/auth.h"

#include "api/routes.h"
#include "api/tickets.h"
#include "db/sign_ins.h"

#define BEARER "Bearer "

bool auth_is_read_only(const Caller *caller)
{
    return g_str_equal(caller->scope, "read_only");
}

bool auth_may_touch_snapshots(const Caller *caller, const char *field, GError **error)
{
    return !g_str_equal(caller->scope, "sandboxes") ||
           fail(error, ERROR_TOKEN_SCOPE, "a key of the scope 'sandboxes' cannot use %s", field);
}

static bool read_bearer(Call *call, GError **error)
{
    const char *header = call_header(call, MHD_HTTP_HEADER_AUTHORIZATION);
    if (!header || g_ascii_strncasecmp(header, BEARER, strlen(BEARER)) != 0)
        return fail(error, ERROR_UNAUTHORIZED, "send an API key as 'Authorization: Bearer KEY'");

    g_autofree char *key = g_strstrip(g_strdup(header + strlen(BEARER)));
    g_autoptr(GError) failure = NULL;
    Db *db = service_db(call->service);
    call->caller = g_str_has_prefix(key, SIGN_IN_TOKEN_PREFIX)
                       ? db_caller_for_token(db, key, &failure)
                       : db_caller_for_key(db, key, &failure);
    if (call->caller)
        return true;
    if (failure->code == ERROR_NOT_FOUND)
        return fail(error, ERROR_UNAUTHORIZED, "the API key is not valid");
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

static bool check_still_valid(Call *call, GError **error)
{
    Db *db = service_db(call->service);
    const Caller *shown = call->caller;
    g_autoptr(Caller) key = shown->sign_in_id ? db_caller_for_sign_in(db, shown->sign_in_id, NULL)
                                              : db_key_get(db, NULL, shown->key_id, NULL);
    if (!key)
        g_clear_pointer(&call->caller, caller_free);
    return key || fail(error, ERROR_UNAUTHORIZED, "the ticket's key is no longer valid");
}

bool auth_identify(Call *call, GError **error)
{
    unsigned access = call->route->access;
    if (access & ACCESS_PUBLIC)
        return true;
    const char *ticket = NULL;
    if (access & ACCESS_TICKET && query_text(call, "ticket", &ticket, NULL) && ticket)
        return ticket_redeem(call, ticket, error) && check_still_valid(call, error);
    return read_bearer(call, error);
}

bool auth_permit(const Call *call, GError **error)
{
    unsigned access = call->route->access;
    const Caller *caller = call->caller;
    if (access & ACCESS_OPERATOR && !caller->is_operator)
        return fail(error, ERROR_FORBIDDEN, "only an operator's key can make this call");
    if (access & ACCESS_KEY && caller->sign_in_id)
        return fail(error, ERROR_FORBIDDEN, "this call takes an API key, not a console's token");
    bool is_fleet = g_str_equal(caller->scope, "fleet");
    bool is_full = is_fleet || g_str_equal(caller->scope, "full");
    if (access & ACCESS_FLEET && !(is_fleet || (is_full && caller->is_operator)))
        return fail(error, ERROR_TOKEN_SCOPE,
                    "loading another machine's state needs a key of the scope 'fleet', which an "
                    "operator can make");
    return is_full || access & (auth_is_read_only(caller) ? ACCESS_READ_ONLY : ACCESS_SANDBOXES) ||
           fail(error, ERROR_TOKEN_SCOPE, "a key of the scope '%s' cannot make this call",
                caller->scope);
}
