#include "cli/body.h"
#include "cli/collection.h"
#include "cli/output.h"

bool handle_key_create(Invocation *call, GError **error)
{
    json_auto_t *body =
        json_pack("{s:b}", "operator", invocation_option(call, OPTION_OPERATOR) != NULL);
    if (!body_set_text(body, "name", invocation_operand(call, 0), error) ||
        !body_set_option(body, call, OPTION_SCOPE, error) ||
        !body_set_option(body, call, OPTION_EMAIL, error) ||
        !body_set_option(body, call, OPTION_ROLE, error) ||
        !body_set_option(body, call, OPTION_WORKSPACE, error) ||
        !body_set_expiry(body, call, error))
        return false;

    json_auto_t *key = client_send(call->client, &(Request){ "POST", "/v1/keys", body }, error);
    if (key && !invocation_print_json(call, key)) {
        output_notice("made %s, whose key is not shown again", record_text(key, "id"));
        output_line("%s", record_text(key, "key"));
    }
    return key != NULL;
}

static char *describe_workspace(const json_t *key)
{
    return g_strdup(record_text(json_object_get(key, "workspace"), "name"));
}

static char *describe_member(const json_t *key)
{
    const json_t *member = json_object_get(key, "member");
    return g_strdup_printf("%s (%s)", record_text(member, "email"), record_text(member, "role"));
}

static char *describe_scope(const json_t *key)
{
    return g_strconcat(record_text(key, "scope"), record_flag(key, "operator") ? ", operator" : "",
                       NULL);
}

bool handle_key_list(Invocation *call, GError **error)
{
    static const Column columns[] = {
        { "ID", "id" },
        { "WORKSPACE", .describe = describe_workspace },
        { "MEMBER", .describe = describe_member },
        { "SCOPE", .describe = describe_scope },
        { "CREATED", "created_at" },
        { "EXPIRES", "expires_at", .is_optional = true },
        { "NAME", "name" },
        { NULL },
    };
    return collection_list(call, &kind_key, columns, error);
}

bool handle_key_revoke(Invocation *call, GError **error)
{
    return collection_delete(call, &kind_key, "revoked", error);
}
