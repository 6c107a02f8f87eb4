/* Keys, and the audit log of what was done with them. */
#include "api/client_file.h"
#include "api/connections.h"
#include "api/handlers.h"
#include "api/views.h"
#include "daemon/util/names.h"
#include "db/audit.h"

#define MAX_KEY_NAME 64
#define MAX_EMAIL 254

static json_t *view_key(const Caller *key)
{
    return json_pack("{s:s, s:s, s:s, s:b, s:{s:s, s:s}, s:{s:s, s:s, s:s}, s:s, s:s?}", "id",
                     key->key_id, "name", key->key_name, "scope", key->scope, "operator",
                     key->is_operator, "workspace", "id", key->workspace_id, "name",
                     key->workspace_name, "member", "id", key->member_id, "email", key->email,
                     "role", key->role, "created_at", key->created_at, "expires_at",
                     key->expires_at);
}

bool handle_key_list(Call *call, GError **error)
{
    g_autoptr(GPtrArray) keys = db_key_list(service_db(call->service), call->caller, error);
    if (!keys)
        return false;

    json_t *views = json_array();
    for (guint i = 0; i < keys->len; i++)
        json_array_append_new(views, view_key(keys->pdata[i]));
    call->reply = json_pack("{s:o}", "keys", views);
    return true;
}

static bool check_email(const char *email, GError **error)
{
    return label_check(email, "email", MAX_EMAIL, error) &&
           (g_regex_match_simple("^[^@\\s]+@[^@\\s]+$", email, 0, 0) ||
            fail(error, ERROR_INVALID_REQUEST, "email must be an address such as ci@example.com"));
}

static bool read_order(const Call *call, KeyOrder *order, GError **error)
{
    *order = (KeyOrder){ call->caller->workspace_name, call->caller->email, NULL, "", "full" };
    return body_text(call, "workspace", SIZE_MAX, &order->workspace, error) &&
           short_name_check(order->workspace, "workspace", error) &&
           body_text(call, "email", SIZE_MAX, &order->email, error) &&
           check_email(order->email, error) &&
           body_choice(call, "role", "owner member", &order->role, error) &&
           body_text(call, "name", SIZE_MAX, &order->name, error) &&
           label_check(order->name, "name", MAX_KEY_NAME, error) &&
           body_choice(call, "scope", "full read_only sandboxes fleet", &order->scope, error) &&
           body_boolean(call, "operator", &order->is_operator, error);
}

/* No one can hand out more than they have. */
static bool may_order(const Caller *caller, const KeyOrder *order, GError **error)
{
    if (!caller->is_operator && (order->is_operator || g_str_equal(order->scope, "fleet") ||
                                 !g_str_equal(order->workspace, caller->workspace_name)))
        return fail(
            error, ERROR_FORBIDDEN,
            "only an operator can make an operator's or a fleet key, or one for another workspace");
    if (!caller_is_owner(caller) &&
        (!g_str_equal(order->email, caller->email) || g_strcmp0(order->role, "owner") == 0))
        return fail(error, ERROR_FORBIDDEN,
                    "only an owner can make a key for another member, or change a role");
    return !caller->expires_at || strcmp(order->expires_at, caller->expires_at) <= 0 ||
           fail(error, ERROR_FORBIDDEN, "expires_at cannot be later than your own key's, %s",
                caller->expires_at);
}

bool handle_key_create(Call *call, GError **error)
{
    Db *db = service_db(call->service);
    KeyOrder order;
    g_autofree char *expires_at = NULL;
    if (!read_order(call, &order, error) || !body_deadline(call, "expires_at", &expires_at, error))
        return false;
    order.expires_at = expires_at ? expires_at : call->caller->expires_at;

    g_autofree char *secret = may_order(call->caller, &order, error)
                                  ? db_key_create(db, call->caller, &order, error)
                                  : NULL;
    g_autoptr(Caller) key = secret ? db_caller_for_key(db, secret, error) : NULL;
    if (!key)
        return false;

    call->reply = view_key(key);
    call->reply_is_secret = true;
    json_object_set_new(call->reply, "key", json_string(secret));
    return true;
}

bool handle_key_revoke(Call *call, GError **error)
{
    Db *db = service_db(call->service);
    g_autoptr(Caller) key = db_key_get(db, call->caller, call->id, error);
    if (!key)
        return false;
    if (key->is_operator && !call->caller->is_operator)
        return fail(error, ERROR_FORBIDDEN, "only an operator can revoke an operator's key");
    if (!db_key_delete(db, call->caller, call->id, error))
        return false;

    connections_cut(call->id, call->connection);
    return !key->is_operator || client_file_renew(call->service, error);
}

bool handle_audit(Call *call, GError **error)
{
    Page page;
    if (!query_page(call, &page, error))
        return false;
    page.limit = page.limit ? page.limit : MAX_PAGE;

    g_autoptr(GPtrArray) entries =
        db_audit_list(service_db(call->service), call->caller, page, error);
    if (!entries)
        return false;

    json_t *views = json_array();
    int64_t last = 0;
    for (guint i = 0; i < entries->len; i++) {
        const AuditEntry *entry = entries->pdata[i];
        json_array_append_new(views, json_pack("{s:s, s:s, s:s?, s:s?, s:s?, s:s?, s:s?, s:s?}",
                                               "at", entry->at, "action", entry->action, "target",
                                               entry->target, "result", entry->result, "outcome",
                                               entry->outcome, "key_id", entry->key_id, "email",
                                               entry->email, "address", entry->address));
        last = entry->sequence;
    }
    call->reply = json_pack("{s:o}", "entries", views);
    view_add_cursor(call->reply, page, entries->len, last);
    return true;
}
